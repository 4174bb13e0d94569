"""What a budget buys, on simulated inspections."""

import io
from dataclasses import replace
from itertools import product

import numpy as np
import openpyxl
import pandas as pd
import pytest
from typer.testing import CliRunner

from spanwatch.common.errors import InputError
from spanwatch.condition import NO_REPAIRS, Policy, fit, network_mix, parse_scale
from spanwatch.condition.budget import (
    Budget,
    Commitment,
    Target,
    Treatment,
    example_treatments,
    plan_budget,
    read_committed,
    read_treatments,
)
from spanwatch.condition.budget.export import workbook
from spanwatch.condition.budget.network import build_network
from spanwatch.condition.budget.options import find_options
from spanwatch.condition.budget.outcome import outcome_of
from spanwatch.condition.budget.settled import Job, settle
from spanwatch.condition.planning import from_now
from spanwatch.condition.simulate import simulate_inspections
from spanwatch.formats import File
from spanwatch_services.cli.app import app

PARTS = ["deck", "superstructure", "substructure"]
MARKUP = "=HYPERLINK(1)</script><img src=x>"
REPLACING = Policy(cost=100, consequence="daily_traffic")


def with_areas(bridges):
    table = simulate_inspections(bridges, 5, components=PARTS)
    areas = np.random.default_rng(0).lognormal(6, 0.7, bridges).round()
    return table.assign(deck_area=areas[table["bridge"].cat.codes])


@pytest.fixture(scope="module")
def parted():
    return fit(with_areas(60))


def example(amount, **more):
    return Budget(amount=amount, treatments=example_treatments(), **{"compare": ()} | more)


def rated(model, *states):
    return model.bridges["bridge"][model.bridges["rating"].isin(states)].tolist()


def settled_for(model, policy, treatments=()):
    treatments = Budget(amount=0, treatments=treatments).treatments_on(model.scale, policy.cost)
    return settle(build_network(model, policy, treatments, None, [], []), [], {}, [])


def test_no_money_gives_the_forecast_with_no_repairs(parted):
    study = plan_budget(parted, example(0))
    mix = network_mix(parted).query("component == 'overall' and scenario == @NO_REPAIRS")
    assert NO_REPAIRS in set(mix["scenario"])
    poor = mix[mix["state"] <= 4].groupby("year")["bridges"].sum()[1:]
    assert study.programme.empty
    assert study.years["year"].tolist() == poor.index.tolist()
    assert study.years["poor"].tolist() == pytest.approx(poor.tolist(), abs=1e-3)


def test_a_programme_warns_if_its_forecast_is_untested(model):
    brief = fit(simulate_inspections(30, 3))
    short, long = (plan_budget(each, 0, REPLACING).summary.warnings for each in (brief, model))
    assert "untested" in " ".join(short)
    assert "untested" not in " ".join(long)


def test_no_year_is_overspent_and_more_money_gives_less_risk(parted):
    risks = []
    for amount in (0, 2e5, 5e5, 1e6, 2e6, 5e6, 1e8):
        study = plan_budget(parted, example(amount, amount_in={2002: 1e5}), Policy(years=5))
        spent = study.programme.groupby("year")["cost"].sum()
        years = study.years.set_index("year")
        assert years["budget"].tolist() == [1e5 if year == 2002 else amount for year in years.index]
        assert (years["spent"] + years["reserve"] <= years["budget"] + 1e-6).all()
        assert spent.tolist() == pytest.approx(years["spent"][spent.index].tolist())
        assert years[["poor", "fair", "good"]].sum(axis=1).tolist() == pytest.approx([60] * 5)
        assert study.summary.planned.risk <= study.summary.worst_first.risk * (1 + 1e-6)
        risks.append(study.summary.planned.risk)
    assert (np.diff(risks) < 0).all()


def test_the_programme_is_the_best_of_all_ways_to_replace_a_few_bridges(model):
    few, policy = model.select(rated(model, 3)[:4]), replace(REPLACING, years=3)
    settled, money = settled_for(few, policy), np.full(3, 150.0)
    risks = []
    for years in product([None, 0, 1, 2], repeat=4):
        jobs = [
            Job(year, at, 0, 100, "chosen") for at, year in enumerate(years) if year is not None
        ]
        if len({job.year for job in jobs}) == len(jobs):
            risks.append(outcome_of(settled, jobs, 150, money).risk)
    assert plan_budget(few, 150, policy).summary.planned.risk == pytest.approx(min(risks))


def test_money_that_can_buy_nothing_does_not_loosen_the_bound(model):
    assert plan_budget(model, Budget(amount=390, compare=()), REPLACING).summary.gap < 0.001


def test_the_risk_that_the_solver_sees_is_the_risk_that_is_reported(parted):
    settled = settled_for(parted, Policy(), example_treatments())
    options = find_options(settled)
    choice = np.random.default_rng(0).integers(options.starts[:-1], options.starts[1:])
    jobs = options.jobs(choice)
    assert len(jobs) > 60  # so some bridges have two
    reported = outcome_of(settled, jobs, 1e9, np.full(10, 1e9)).risk
    assert reported == pytest.approx(options.risk[choice].sum(), rel=1e-4)


def test_a_job_is_planned_only_for_its_states_and_says_why(model):
    repair = Treatment(name="Patch", worst=5, best=5, gain=2, cost=1)
    jobs = plan_budget(model, Budget(amount=1e6, treatments=[repair], compare=())).programme
    first = jobs.drop_duplicates("bridge")
    below = from_now(model, Policy().now(model), 10, NO_REPAIRS)
    at = pd.Index(model.bridges["bridge"]).get_indexer(first["bridge"])
    chances = below[at, first["year"] - Policy().now(model).year]
    assert len(first) > 20
    assert (chances[:, 4] < 0.5001).all()
    assert (chances[:, 5] > 0.4999).all()
    assert jobs["reason"].str.match(r"Rated \d in 20\d\d\. Without this job .*\. It \w+").all()
    assert (jobs["risk_removed"] > 0).all()
    assert (jobs.groupby("bridge")["year"].diff().dropna() >= 5).all()


def test_work_on_one_component_does_not_mend_another(parted):
    overlay = Treatment(name="Deck", components=["Deck"], worst=0, best=6, result=9, cost=1)
    jobs = plan_budget(parted, Budget(amount=1e3, treatments=[overlay], compare=())).programme
    ratings = parted.bridges.set_index("bridge")
    beyond_help = ratings.query("substructure <= 3 and deck > 6").index
    lowest_is_deck = ratings.query("deck <= 4 and superstructure > 5 and substructure > 5").index
    assert len(lowest_is_deck)
    assert set(lowest_is_deck) <= set(jobs["bridge"])
    assert len(beyond_help)
    assert not jobs[jobs["bridge"].isin(beyond_help)]["reason"].str.contains("saves").any()


def test_committed_work_is_paid_first_and_nothing_comes_before_it(model):
    poor, good = rated(model, 3)[0], rated(model, 8)[0]
    committed = [
        Commitment(bridge=poor.lower(), year=2015),
        Commitment(bridge=good, year=2012, cost=250),
        Commitment(bridge=rated(model, 3)[1], year=2040),
    ]
    study = plan_budget(model, Budget(amount=300, committed=committed), REPLACING)
    jobs = study.programme
    own = jobs[jobs["bridge"].isin([poor, good, rated(model, 3)[1]])]
    assert own[["year", "cost", "kind"]].to_numpy().tolist() == [
        [2012, 250, "committed"],
        [2015, 100, "committed"],
    ]
    assert (jobs["year"] == 2012).sum() == 1
    assert all(each.spent >= 350 for _, each in study.summary.outcomes())
    assert any("not in the plan: 1 committed job" in note for note in study.summary.notes)
    with pytest.raises(InputError, match="costs 250 in 2012, more than the budget of 200"):
        plan_budget(model, Budget(amount=200, committed=committed), REPLACING)


def test_an_alerted_bridge_goes_first_however_good_its_rating(model):
    first, second = rated(model, 8)[:2]
    urgent = {second: "open structural alert", first: "cracked", "unknown": "moved"}
    study = plan_budget(model, Budget(amount=100, compare=()), REPLACING, urgent)
    jobs = study.programme
    assert jobs["bridge"][:2].tolist() == [second, first]
    assert jobs["year"][:2].tolist() == study.years["year"][:2].tolist()
    assert "open structural alert" in jobs["reason"][0]
    assert '"unknown"' in study.summary.notes[0]
    short = plan_budget(model, Budget(amount=99, compare=()), REPLACING, urgent)
    assert all(word in short.summary.warnings[0] for word in ("alert", first, second))


def test_the_budget_for_a_target_holds_it_and_a_little_less_does_not(model):
    def highest(study):
        return study.years.query("year >= 2016")["poor_share"].max()

    aim = Budget(target=Target(share=0.05, by=2016), compare=())
    study = plan_budget(model, aim, Policy(cost=100))
    amount = study.summary.target.amount
    assert highest(plan_budget(model, amount, Policy(cost=100))) == highest(study) <= 0.05
    assert highest(plan_budget(model, 0.97 * amount, Policy(cost=100))) > 0.05

    patch = Treatment(name="Patch", worst=6, best=6, gain=1, cost=1)
    beyond = Budget(amount=1, target=Target(share=0.001), treatments=[patch], compare=())
    assert plan_budget(model, beyond).summary.target.amount is None


def test_ample_money_also_mends_bridges_that_no_forecast_can_name(model):
    years = plan_budget(model, Budget(amount=1e6, compare=()), Policy(cost=100)).years
    assert years["reserve"].iloc[-1] > 0
    assert years["poor_share"].iloc[-1] < 0.01


def test_a_worse_state_goes_first_and_a_retired_bridge_gets_nothing(model):
    poor, critical, gone = rated(model, 4)[0], rated(model, 2)[0], rated(model, 2)[1]
    dates = model.bridges["date"].mask(model.bridges["bridge"] == gone, pd.Timestamp("1996"))
    few = replace(model, bridges=model.bridges.assign(date=dates))
    study = plan_budget(few.select([poor, critical, gone]), 100, Policy(cost=100))
    assert study.programme["bridge"][:2].tolist() == [critical, poor]
    assert study.summary.bridges == 2
    assert "retired: 1 bridge" in study.summary.notes[0]


def test_an_unknown_size_does_not_make_work_free(parted):
    areas = parted.bridges["deck_area"].mask(parted.bridges.index % 2 == 0, 0)
    study = plan_budget(
        replace(parted, bridges=parted.bridges.assign(deck_area=areas)), example(1e7)
    )
    assert (study.programme["cost"] > 0).all()
    assert study.programme["reason"].str.contains("size is unknown").any()
    assert 'No "deck_area" for 30 bridges' in study.summary.notes[0]


def read(reader, text):
    return [each.model_dump(exclude={"place"}) for each in reader(File("a.csv", text.encode()))]


def test_files_as_people_save_them_read_like_clean_ones():
    clean = "treatment,components,worst,best,result,cost\nFix,deck+culvert,3,5,7,1200.5\n"
    typed = "Prices 2025\n\nTreatment;Component;Worst state;Best state;Result;Cost (EUR);Notes\n"
    typed += ';;;;;;\nFix;deck and culvert;3;5;7;1.200,50 €;"two\nlines"\n'
    assert read(read_treatments, typed) == read(read_treatments, clean)
    assert read(read_treatments, clean)[0]["cost"] == 1200.5
    short = "Bridge\tYear\tCost\n007\t2030\nTotal\t\t5\n"
    assert read(read_committed, short) == [
        {"bridge": "007", "year": 2030, "treatment": "replace", "cost": None}
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("Fix,3,5,7,,TBD", 'a.csv, line 2, column "cost": "TBD" is not a number'),
        ("Fix,3,5,7,,", "a.csv, line 2: cost: it is missing"),
        ("Fix,3,5,7,,-1", "a.csv, line 2: cost: input should be greater"),
        ('Fix,3,5,7,,"1,200"', "may mark decimals or thousands"),
        ("Fix,3,5,7,,1,200", "a.csv, line 2: the row has more fields than headings"),
        ("Fix,3,5,7,2,1", "a.csv, line 2: give its effect as either a result or a gain"),
        ("Fix,3,15,7,,1", 'a.csv, line 2: "15" is not a state of the scale nbi'),
        ("Fix,3,5,2,,1", "a.csv, line 2: it improves none of the states"),
        ("Fix,3,5,7,,1\nfix,3,5,8,,2", "a.csv, line 3: another treatment is also named"),
        ("", "a.csv: it has headings but no treatments"),
    ],
)
def test_a_wrong_treatment_is_refused_with_its_place(rows, message):
    file = File("a.csv", f"treatment,worst,best,result,gain,cost\n{rows}\n".encode())
    with pytest.raises(InputError, match=message):
        Budget(amount=1, treatments=read_treatments(file)).treatments_on(parse_scale("nbi"), None)


def test_what_the_inventory_lacks_is_named(model):
    with pytest.raises(InputError, match=r'line 3: no component "deck"'):
        plan_budget(model, example(1))
    committed = read_committed(File("c.csv", b"bridge,year\nnowhere,2015\n"))
    with pytest.raises(
        InputError, match=r'c\.csv, line 2: no rated inspection of bridge "nowhere"'
    ):
        plan_budget(model, Budget(amount=1e3, committed=committed), REPLACING)
    with pytest.raises(InputError, match=r'unknown column "cots per"'):
        read_treatments(File("a.csv", b"treatment,worst,best,gain,cost,cots per\nA,1,2,1,1,area"))


def test_the_workbook_keeps_text_as_text_and_its_sheets_can_be_read_back(model):
    odd = [MARKUP, "007", "http://a.example", "{=1}"]
    ids = dict(zip(rated(model, 3), odd, strict=False))
    bridges = model.bridges.assign(bridge=model.bridges["bridge"].astype(str).replace(ids))
    repair = Treatment(name="+Fix", worst=0, best=4, result=8, cost=1)
    study = plan_budget(replace(model, bridges=bridges), Budget(amount=1e3, treatments=[repair]))
    content = workbook(study)
    book = openpyxl.load_workbook(io.BytesIO(content))
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert not any(cell.hyperlink for cell in cells)
    assert set(odd) <= {cell.value for cell in book["Programme"]["A"]}
    file = File("budget.xlsx", content)
    assert [job.bridge for job in read_committed(file)] == study.programme["bridge"].tolist()
    assert read_treatments(file)[0].model_copy(update={"place": ""}) == repair


def test_the_command_writes_a_programme_that_can_be_committed(tmp_path):
    def forecast(*options):
        arguments = ["forecast", tmp_path / "all.csv", "--out", tmp_path / "out", *options]
        return CliRunner().invoke(app, ["condition", *map(str, arguments)])

    table = simulate_inspections(12, 5).astype({"bridge": str}).replace("B000000", MARKUP)
    table.to_csv(tmp_path / "all.csv", index=False)
    assert "needs treatments, or the cost" in forecast("--budget", 5).output
    assert "such as 10%" in forecast("--cost", 5, "--target", 0.1).output
    result = forecast("--cost", 1000, "--budget", 1500, "--alert", MARKUP, "--target", "20%")
    assert result.exit_code == 0, result.output
    jobs, years = (pd.read_csv(tmp_path / "out" / name) for name in ("programme.csv", "budget.csv"))
    assert list(jobs.columns[:4]) == ["bridge", "year", "treatment", "cost"]
    assert jobs["bridge"][0] == f"'{MARKUP}"
    assert years["spent"].sum() == jobs["cost"].sum()
    assert years["poor"].between(0, 12).all()
    assert read_committed(tmp_path / "out" / "programme.csv")[0].bridge == MARKUP
    page = (tmp_path / "out" / "budget.html").read_text("utf-8")
    assert "<img src=x>" not in page
    assert "&lt;img src=x&gt;" in page
    assert "invented" in CliRunner().invoke(app, ["condition", "example-treatments"]).output
