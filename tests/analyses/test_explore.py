import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from monitor_support import make_site, readings
from spanwatch import InputError, Monitor, analyses
from spanwatch.analyses.screening import screen
from spanwatch.simulate import Stuck, simulate


@pytest.fixture(scope="module")
def planted(bridge):
    """An exploration of channels whose relations are known."""
    rng, air = np.random.default_rng(0), bridge.readings["temperature_1"]
    a, b, c = rng.normal(size=(3, len(air)))
    columns = {
        "air": air * 1.8 + 32,
        "joint": -0.8 * air.shift(3) + 0.02 * rng.normal(size=len(air)),
        "a": a,
        "b": b,
        "a_and_b": a - 2 * b + 0.1 * rng.normal(size=len(air)),
        "ar2": lfilter([1], [1, -0.9, 0.5], c),
        "traffic": bridge.readings["traffic"],
    }
    channels = {name: {"kind": "other"} for name in columns}
    channels |= {"air": {"kind": "temperature", "unit": "°F"}, "traffic": {"kind": "traffic"}}
    return analyses.explore(make_site(channels), pd.DataFrame(columns), ["traffic", "ar2"])


def test_the_thermal_coefficient_is_per_degree_celsius_and_the_lag_is_found(planted):
    thermal = planted.thermal.set_index("channel")
    assert thermal.loc["joint", "per_degree"] == pytest.approx(-0.8, rel=0.1)
    assert thermal.loc["joint", "lag_hours"] == 3
    assert np.isnan(thermal.loc["a", "lag_hours"])


def test_the_best_group_is_the_channels_that_make_it_and_noise_has_none(planted):
    groups = planted.predictors.set_index("channel")
    assert groups.loc["a_and_b", "predictors"] == "b, a"
    assert groups.loc["a_and_b", "r2_later"] > 0.99
    assert groups.loc["ar2", "predictors"] == ""
    assert planted.correlations.loc["b", "a_and_b"] == pytest.approx(-2 / 5**0.5, abs=0.02)


def test_the_suggested_order_is_that_of_the_process(planted):
    found = planted.correlograms["ar2"]
    assert (found.order, found.season) == ((2, 0, 0), "")
    assert found.table["pacf"].iloc[:3].tolist() == pytest.approx([0.6, -0.5, 0], abs=0.04)
    assert planted.correlograms["traffic"].season == "weekly"


def test_the_parts_add_up_and_traffic_is_mostly_its_cycles(planted):
    parts = planted.decompositions["traffic"].dropna()
    assert np.allclose(parts.drop(columns="value").sum(axis=1), parts["value"])
    shares = planted.cycles.set_index("channel").loc["traffic"]
    assert shares["daily"] + shares["weekly"] > 0.95


def test_the_components_agree_with_scikit_learn(bridge):
    from sklearn.decomposition import PCA

    found, table = analyses.explore(bridge.site, bridge.readings), bridge.readings
    theirs = PCA(3).fit((table - table.mean()) / table.std())
    assert np.allclose(found.scree["explained"][:3], theirs.explained_variance_ratio_, atol=0.01)
    assert np.allclose(abs(found.loadings["PC1"]), abs(theirs.components_[0]), atol=0.01)
    assert found.scores["PC1"].var() == pytest.approx(theirs.explained_variance_[0], rel=0.1)


def test_a_few_irregular_readings_still_give_the_coefficient(satellite):
    assert analyses.explore(*satellite).thermal["per_degree"][0] == pytest.approx(1.1, abs=0.2)


def test_gaps_and_faults_are_counted_as_the_monitor_sees_them():
    stuck = Stuck("joint_1", "2024-01-10", "2024-01-13")
    bridge = simulate(responses=2, days=20, interval="1h", faults=[stuck])
    bridge.readings.loc["2024-01-05":"2024-01-06", "strain_1"] = np.nan
    found = analyses.explore(bridge.site, bridge.readings)
    quality = found.quality.set_index("channel")
    assert quality.loc["joint_1", "main_fault"] == "stuck"
    assert quality.loc["joint_1", "faulty"] == pytest.approx(3 / 20, abs=0.01)
    assert quality.loc["strain_1", ["missing", "longest_gap_hours"]].tolist() == [0.1, 48]
    steps = Monitor(bridge.site).process(bridge.readings).readings
    theirs = steps["value"].to_numpy().reshape(-1, len(quality))
    assert np.array_equal(found.record.measured[: len(theirs)], theirs, equal_nan=True)


def test_a_record_of_too_many_steps_is_refused_before_any_work():
    site = make_site({"joint": {"kind": "displacement"}}, "1s")
    with pytest.raises(InputError, match="longer interval"):
        screen(site, readings("7D", joint=range(50)))


def test_a_channel_is_never_predicted_from_those_that_a_formula_joins_to_it(bridge):
    formulas = {"sum": "joint_1 + crack_1", "twice": "2 * sum"}
    calculated = {name: {"kind": "other", "formula": text} for name, text in formulas.items()}
    record = screen(make_site(bridge.site.channels | calculated), bridge.readings[:100])
    left_out = {n: set(record.usable()) - set(record.others(n)) for n in ("joint_1", "twice")}
    assert left_out["joint_1"] == {"joint_1", "sum", "twice"}
    assert left_out["twice"] == {"joint_1", "crack_1", "sum", "twice"}
