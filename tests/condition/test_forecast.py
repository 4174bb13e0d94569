import json
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanwatch import InputError
from spanwatch.condition import AS_MAINTAINED, NO_REPAIRS, fit, load, network_mix, plan, save
from spanwatch.condition.covariates import find_covariates
from spanwatch.condition.features import Describer
from spanwatch.condition.inventory import take_inventory
from spanwatch.condition.simulate import simulate_inspections


def test_a_forecast_has_every_bridge_year_and_state(model):
    forecast = model.forecast(years=range(1, 11))
    assert list(forecast.columns) == ["bridge", "years", "state", "probability"]
    assert len(forecast) == 400 * 10 * 10
    assert forecast.groupby(["bridge", "years"])["probability"].sum().to_numpy() == pytest.approx(1)


def test_without_repairs_no_bridge_improves_or_does_better_than_with_them(model):
    years = np.arange(41)
    unrepaired = model.cumulative(years, NO_REPAIRS)
    assert np.diff(unrepaired, axis=1).min() > -1e-5
    assert (unrepaired >= model.cumulative(years, AS_MAINTAINED)).all()


def test_a_bridges_matrix_agrees_with_its_forecast(model):
    one = model.select(["B000007"])
    matrix = one.transitions().pivot_table("probability", "from_state", "to_state")
    assert matrix.sum(axis=1).to_numpy() == pytest.approx(1)
    forecast = model.forecast([1]).query("bridge == 'B000007'")["probability"]
    assert matrix.loc[one.bridges["rating"][0]].to_numpy() == pytest.approx(forecast, abs=1e-6)


def test_the_planted_drivers_are_found(model):
    drivers = model.findings["drivers"].set_index("driver")
    assert drivers.loc["material: timber", "lower"] > 1
    assert drivers.loc["daily_traffic", "lower"] > 1
    assert drivers.loc["age", "lower"] < 1 < drivers.loc["age", "upper"]


def test_the_blend_beats_the_count_matrix_in_its_backtest(model):
    scores = model.findings["backtest"].set_index("model")
    assert scores.loc["blend", "rps"] < scores.loc["count matrix", "rps"]
    assert scores["weight"].drop("blend").sum() == pytest.approx(1)


def test_features_do_not_change_when_later_inspections_arrive(model, inspections):
    inventory = take_inventory(inspections, model.scale, ["rating"])
    describe = Describer("overall", inventory.built, find_covariates(inventory, ["rating"]))
    history = inventory.history()
    early = history.time < 2003
    pd.testing.assert_frame_equal(
        describe(history[early]), describe(history, np.flatnonzero(early))
    )


def test_an_index_near_the_edge_of_its_band_is_likelier_to_cross_it():
    random = np.random.default_rng(0)
    index = random.uniform(70, 100, (150, 1)) - random.uniform(0.5, 1.5, (150, 7)).cumsum(1)
    index[:2] += np.array([[70.5], [79]]) - index[:2, -1:]
    bridge, year = np.indices(index.shape).reshape(2, -1)
    table = pd.DataFrame({"bridge": bridge, "date": 2000 + year, "rating": index.ravel()})
    forecast = fit(table, "index:60,70,80,90").forecast([2]).query("state == 2")
    near, far = forecast["probability"].iloc[:2]
    assert near > 0.6
    assert far < 0.1


def test_no_component_is_forecast_worse_than_its_bridge():
    table = simulate_inspections(15, 8, components=["deck", "substructure"])
    table["deck"] = table["deck"].astype(object).mask(table["bridge"] == "B000000", "N")
    model = fit(table)
    years = np.arange(20)
    overall = model.cumulative(years, AS_MAINTAINED)
    assert (model.cumulative(years, AS_MAINTAINED, "substructure") <= overall).all()
    assert model.forecast(component="deck")["bridge"].nunique() == 14


def test_ten_good_bridges_get_a_forecast_that_names_the_unknown_rates():
    rows = [(b, 2000 + 2 * n, rating) for b in range(10) for n, rating in enumerate([8, 7, 7, 6])]
    model = fit(pd.DataFrame(rows, columns=["bridge", "date", "rating"]))
    assert "from 9 to 8, 8 to 7, 6 to 5, 5 to 4, 4 to 3, 3 to 2, 2 to 1, 1 to 0:" in model.notes[-1]
    assert model.forecast([5])["probability"].sum() == pytest.approx(10)


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(st.sampled_from("abcd"), st.integers(1990, 2020), st.integers(0, 9)), max_size=25
    )
)
def test_any_small_history_gives_probabilities_and_legal_dates(rows):
    rows = [("z", 2000, 7), ("z", 2002, 7), *rows]
    model = fit(pd.DataFrame(rows, columns=["bridge", "date", "rating"]))
    for scenario in (AS_MAINTAINED, NO_REPAIRS):
        chances = model.cumulative(np.array([0, 0.5, 3, 60]), scenario)
        assert np.diff(chances, prepend=0, append=1).min() > -1e-5
    ranked = plan(model)
    assert ((ranked["inspect_by"] - ranked["inspected"]).dt.days <= 731).all()
    assert (ranked["life_low"] <= ranked["life_high"]).all()
    totals = network_mix(model).groupby(["scenario", "year"])["bridges"].sum()
    assert totals.to_numpy() == pytest.approx(len(ranked), rel=1e-5)


def test_a_large_inventory_gives_the_trees_a_say_where_covariates_act_together():
    random = np.random.default_rng(0)
    east, north = random.uniform(-1, 1, (2, 600))
    falls = random.random((600, 6)) < np.where(east * north > 0, 0.4, 0.02)[:, None]
    bridge, year = np.indices(falls.shape).reshape(2, -1)
    table = pd.DataFrame({"bridge": bridge, "date": 2000 + 2 * year})
    table = table.assign(rating=9 - falls.cumsum(1).ravel(), east=east[bridge], north=north[bridge])
    scores = fit(table).findings["backtest"].set_index("model")
    assert scores.loc["boosted trees", "weight"] > 0.1
    assert scores.loc["blend", "rps"] < scores.loc["regression", "rps"]


def test_a_small_inventory_is_fitted_without_the_libraries_that_are_slow_to_load():
    code = """if True:
        import sys
        from spanwatch.condition import fit, simulate
        assert "study_comparison" in fit(simulate.simulate_inspections(100, 12)).findings
        print([name for name in ("sklearn", "numba") if name in sys.modules])
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize("years_later", [6, 25])
def test_five_rows_long_after_the_rest_barely_move_the_forecasts(inspections, model, years_later):
    late = model.bridges.query("rating == 6").head(5)  # in a rare state they would be news
    late = late.assign(date=late["date"] + pd.DateOffset(years=years_later))
    again = fit(pd.concat([inspections, late]))
    assert again.findings["backtest"]["pairs"][0] == pytest.approx(
        model.findings["backtest"]["pairs"][0], rel=0.02
    )
    assert len(again.findings["count_check"]) == 5
    for scenario in (AS_MAINTAINED, NO_REPAIRS):
        before, after = (each.cumulative(np.arange(11), scenario) for each in (model, again))
        assert np.delete(np.abs(after - before), late.index, 0)[..., model.scale.poor].max() < 0.03


def test_one_second_inspection_barely_moves_the_forecasts_from_a_single_file(inspections):
    single = inspections.groupby("bridge").tail(1)
    late = single.query("rating == 6").head(1)
    late = late.assign(date=late["date"] + pd.DateOffset(years=8))
    first, again = fit(single), fit(pd.concat([single, late]))
    before, after = (each.cumulative(np.arange(11), NO_REPAIRS) for each in (first, again))
    is_other = first.bridges["bridge"] != late["bridge"].item()
    assert np.abs(after - before)[is_other].max() < 0.03


def test_a_loaded_model_answers_as_the_saved_one(model, tmp_path):
    save(model, tmp_path / "model.zip")
    loaded = load(tmp_path / "model.zip")
    assert loaded.scale == model.scale
    pd.testing.assert_frame_equal(loaded.forecast([3, 30]), model.forecast([3, 30]))
    pd.testing.assert_frame_equal(plan(loaded), plan(model))


def test_another_format_or_a_damaged_file_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "new.zip", "w") as archive:
        archive.writestr("model.json", json.dumps({"version": 2}))
    (tmp_path / "cut.zip").write_bytes((tmp_path / "new.zip").read_bytes()[:30])
    with pytest.raises(InputError, match="it has format 2, not 1"):
        load(tmp_path / "new.zip")
    with pytest.raises(InputError, match=r"cut\.zip: cannot read it as a condition model"):
        load(tmp_path / "cut.zip")
    with zipfile.ZipFile(tmp_path / "deep.zip", "w") as archive:
        archive.writestr("model.json", "[" * 100_000)
    with pytest.raises(InputError, match=r"deep\.zip: cannot read it"):
        load(tmp_path / "deep.zip")


def test_the_count_matrix_has_its_n_step_forecasts(model):
    def square(table):
        return table.pivot(index="from_state", columns="to_state", values="probability").to_numpy()

    yearly = square(model.findings["matrices"].query("model == 'count matrix'"))
    third = square(model.findings["count_steps"].query("years == 3"))
    assert third == pytest.approx(yearly @ yearly @ yearly)


def test_free_text_is_no_covariate_however_often_it_repeats(inspections, model):
    is_poor = inspections["rating"] < 5
    table = inspections.assign(
        Remarks=np.where(is_poor, "Repair", "Sound"),
        summary=np.where(is_poor, "The deck is spalled all over. " * 3, "Nothing was found. " * 4),
    )
    found = find_covariates(take_inventory(table, model.scale, ["rating"]), ["rating"])
    assert (found.unused, list(found.categories)) == (["Remarks", "summary"], ["material"])
