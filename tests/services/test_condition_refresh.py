import shutil
import time
from datetime import date, timedelta

import pandas as pd
import pytest

from services.condition_support import (
    as_file,
    catch_up,
    conditions_in,
    message,
    ratings,
    samples,
    small_inventory,
    stored,
    structural,
)
from services.harness import eventually
from spanwatch import condition, rating
from spanwatch.common.errors import InputError
from spanwatch.formats import File
from spanwatch.rating.simulate import simulate_reports
from spanwatch_services.condition import points, ranking, service
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.threads import Jobs

NEW = {"bridge": "B000003", "date": "2001-05-01"}


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("fitted"), small_inventory()
    ids = {"B000030": "09-00162", "B000031": "09-00007", "B000032": "25-00007"}
    conditions = conditions_in(folder)
    conditions.accept(as_file(table.assign(bridge=table["bridge"].astype(str).replace(ids))), "Ana")
    assert catch_up(conditions).error is None
    conditions.close()
    return folder


@pytest.fixture
def folder(fitted, tmp_path):
    return shutil.copytree(fitted, tmp_path / "condition")


def listed(conditions, *arguments, **options):
    with conditions.ranking() as found:
        return list(found.search(*arguments, **options)[1])


def test_the_plan_is_the_one_that_the_library_gives(tmp_path):
    table = small_inventory()
    conditions = conditions_in(tmp_path, consequence="daily_traffic", cost=1e6)
    conditions.accept(as_file(table), "Ana")
    catch_up(conditions)
    expected = condition.plan(condition.fit(table), conditions.settings.policy(ranking.today()))
    found = pd.DataFrame(map(vars, listed(conditions)))
    assert found["bridge"].tolist() == expected["bridge"].tolist()
    for name in ("risk", "expected_cost"):
        assert found[name].tolist() == pytest.approx(expected[name].tolist())


def test_one_process_refreshes_in_a_child_what_another_stored(folder, monkeypatch):
    console, worker, jobs, written = conditions_in(folder), conditions_in(folder), Jobs(), []
    monkeypatch.setattr(service, "SMALL_FILE", 0)
    worker.start(jobs, written.extend)
    try:
        assert console.accept(message(NEW | {"rating": 0}), "Ana").added == 1
        eventually(lambda: console.versions.last().id == 2 and not console.versions.unexported())
    finally:
        assert jobs.stop()
    assert (listed(console, "b000003")[0].state, jobs.problems) == ("0", {})
    assert (samples(console)["model_version",], samples(console)["waiting_seconds",]) == (2, 0)
    assert {point._name for point in written} >= {points.NETWORK.name, points.RISKIEST.name}


def test_a_failed_refresh_keeps_the_last_good_plan_and_is_not_repeated_at_once(folder):
    before = listed(conditions_in(folder))
    broken = conditions_in(folder, consequence="detour")
    assert 'no column "detour"' in catch_up(broken).error
    assert (catch_up(broken).id, samples(broken)["refresh_failed",]) == (2, 1)
    assert listed(broken) == before
    mended = conditions_in(folder)
    assert (catch_up(mended).version, samples(mended)["refresh_failed",]) == (1, 0)


def test_arrivals_wait_for_quiet_but_not_for_ever(folder, monkeypatch):
    conditions, start = conditions_in(folder, quiet="60s"), time.time()
    first = catch_up(conditions).id  # for the new settings
    for step in range(14):
        monkeypatch.setattr(time, "time", lambda step=step: start + 59 * step)
        conditions.accept(message(NEW | {"rating": step % 9}), "Ana")
        assert catch_up(conditions).id == first + (step == 13)


def test_the_schedule_plans_again_without_a_new_version(folder):
    conditions = conditions_in(folder, every="1s")
    first = catch_up(conditions)
    assert eventually(lambda: (each := catch_up(conditions)).id > first.id and each).version == 1


def test_only_so_many_versions_are_kept_and_lost_files_are_made_again(folder):
    conditions = conditions_in(folder, keep=2)
    conditions.accept(message(NEW | {"rating": 3}), "Ana")
    catch_up(conditions)
    conditions.versions.model_file(2).unlink()
    conditions.versions.plan_file(2).write_bytes(b"damaged" * 100)
    assert (listed(conditions), samples(conditions)["overdue_bridges",]) == ([], 40)
    assert catch_up(conditions).version == 3
    assert [each.number for each in conditions.versions.all()] == [3, 2]
    assert not conditions.versions.model_file(1).exists()
    assert len(listed(conditions)) == len(condition.load(conditions.versions.model_file(3)).bridges)


def test_bridges_with_open_structural_alerts_go_to_the_top_without_a_refresh(folder):
    alerts = [structural(site) for site in ("b-12", "162", "7", "viaduct", "unknown")]
    alerts += [structural("B000001", category="sensor"), structural("B000002", severity="critical")]
    conditions = conditions_in(folder, alerts, inventory_ids={"viaduct": "25-00007"})
    found = listed(conditions)
    # Two states have a structure 7, so that site is matched to neither.
    top = ["B000002", "B000012", "09-00162", "7", "25-00007", "unknown"]
    assert [each.bridge for each in found if each.reason == "open structural alert"] == top
    assert [each.bridge for each in found[:6]] == top
    assert len({each.bridge for each in found}) == len(found) == 42
    pages = [listed(conditions, offset=start, limit=4) for start in range(0, 44, 4)]
    assert [each for page in pages for each in page] == found
    assert samples(conditions)["urgent", "162"] == 1


def test_bridges_fall_overdue_between_refreshes(folder, monkeypatch):
    conditions = conditions_in(folder)
    first = min(each.legal_date for each in listed(conditions))
    for day, overdue in ((first, 0), (first + timedelta(days=1), 1)):
        monkeypatch.setattr(ranking, "today", lambda day=day: day)
        assert samples(conditions)["overdue_bridges",] == overdue


def test_series_are_bounded_and_influxdb_gets_what_it_missed(folder):
    conditions, written = conditions_in(folder), []
    found = samples(conditions)
    assert sum(key[0] == "risk" for key in found) == 20
    row = [
        n for key, n in found.items() if key[:3] == ("transition_probability", "no repairs", "7")
    ]
    assert (len(row), sum(row)) == (10, pytest.approx(1))

    def refuse(_):
        raise Unavailable("it is down")

    with pytest.raises(Unavailable):
        conditions.export(refuse)
    conditions.export(written.extend)
    conditions.export(refuse)
    lines = [point.to_line_protocol() for point in written]
    assert sum(line.startswith("condition_network bridges=40,") for line in lines) == 1
    assert not any("B0000" in line.split(" ")[0] for line in lines)


@pytest.fixture(scope="module")
def reports():
    """On the scale tu1406, where 1 is best."""
    table = simulate_reports(400, slips=0).rename(columns={"grade": "rating", "text": "Remarks"})
    table["date"] = [2016, 2018] * 200
    return table.drop(columns="office")


def test_a_suggested_grade_enters_the_forecasts_only_once_confirmed(tmp_path, reports):
    conditions, words = conditions_in(tmp_path, scale="tu1406"), "The pier shows fractured steel."
    conditions.accept(as_file(reports), "Ana")
    odd = {"bridge": "odd", "date": "2020-05-01", "text": words}
    conditions.accept(message([odd | {"rating": 1}, odd | {"bridge": "new"}]), "Ana")
    catch_up(conditions)
    [first], [unrated] = (
        conditions.review.waiting(kind, 0, 1) for kind in ("disagrees", "unrated")
    )
    assert [(s.bridge, s.grade, s.suggested) for s in (first, unrated)] == [
        ("odd", "1", "4"),
        ("new", None, "4"),
    ]
    assert (listed(conditions, "new"), listed(conditions, "odd")[0].state) == ([], "1")
    assert list(stored(conditions)) == ["bridge", "date", "rating"]

    conditions.review.confirm("new", date(2020, 5, 1), "4", None, "Ben")
    conditions.review.confirm("odd", date(2020, 5, 1), "1", None, "Ben")
    catch_up(conditions)
    assert [listed(conditions, name)[0].state for name in ("new", "odd")] == ["4", "1"]
    waiting = [
        s.bridge
        for kind in ("disagrees", "unrated")
        for s in conditions.review.waiting(kind, 0, 999)
    ]
    assert not {"new", "odd"} & set(waiting)
    assert conditions.ledger.deliveries(0, 1)[0].by == "Ben"


def test_no_text_is_judged_by_a_model_that_learnt_from_it(tmp_path, reports, monkeypatch):
    learnt, judged, fit, assess = {}, [], rating.fit, rating.RatingModel.assess

    def fit_noting(texts, *rest, **options):
        model = fit(texts, *rest, **options)
        learnt[model.calibration.tobytes()] = {text.lower() for text in texts}
        return model

    def assess_noting(model, texts):
        judged.extend(text.lower() in learnt[model.calibration.tobytes()] for text in texts)
        return assess(model, texts)

    monkeypatch.setattr(rating, "fit", fit_noting)
    monkeypatch.setattr(rating.RatingModel, "assess", assess_noting)
    conditions = conditions_in(tmp_path, scale="tu1406")
    conditions.accept(as_file(reports.assign(date=2016, bridge=range(400))), "Ana")
    catch_up(conditions)
    copies = [
        {"bridge": f"c{n}", "date": 2020, "text": reports["Remarks"][n].upper()} for n in range(9)
    ]
    conditions.accept(message(copies), "Ana")
    catch_up(conditions)
    assert (len(learnt), len(judged), any(judged)) == (3, 409, False)


def test_a_named_model_grades_at_once_and_a_grade_goes_to_the_lowest_component(tmp_path, reports):
    path = tmp_path / "text.zip"
    conditions = conditions_in(tmp_path, scale="index:40,60,80", text_model=path)
    table = (
        "bridge,date,deck,substructure,notes\nA,2020-05-01,95,85,The pier shows exposed rebar.\n"
    )
    conditions.accept(File("table.csv", table.encode()), "Ana")
    catch_up(conditions)
    assert "text.zip" in conditions.review.model().note
    rating.fit(reports["Remarks"], 5 - reports["rating"], "grades:4,3,2,1").save(path)
    catch_up(conditions)
    [found] = conditions.review.waiting("disagrees", 0, 9)
    assert (found.grade, found.suggested, found.component) == ("4", "2", "substructure")
    with pytest.raises(InputError, match="component: say which"):
        conditions.review.confirm("A", found.date, "2", "culvert", "Ben")
    conditions.review.confirm("A", found.date, "2", None, "Ben")
    assert ratings(conditions, "substructure") == {("A", "2020-05-01"): "50"}

    conditions.ledger.undo(1, "Ana")
    conditions.ledger.undo(2, "Ana")
    catch_up(conditions)
    assert (conditions.review.about("A"), conditions.review.model().failed) == ([], False)
