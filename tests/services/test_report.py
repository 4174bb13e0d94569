"""A period's report. The results and most alerts are made up."""

import re
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from services.harness import Rig, minutes_ago, row
from services.made_up import ended, made_up, put
from services.reporting_support import API, JULY, ZURICH, hourly, local, put_results, step, zurich
from spanwatch.alerts import Response
from spanwatch.commands import Dismiss, Undo
from spanwatch.monitor.ledger.decisions import Decision
from spanwatch.monitor.screening.status import SPIKE, STUCK
from spanwatch_services.console.reporting import plates
from spanwatch_services.console.reporting.sketches import HEIGHT, WIDTH, Layer, TimeAxis, sketch
from spanwatch_services.runtime.days import Days
from spanwatch_services.runtime.outputs import Output

PAGE = "/bridges/b/report"


@pytest.fixture
def summer(tmp_path):
    rig = zurich(tmp_path)
    put_results(rig, hourly("2024-06-01", "2024-09-01", J_01=10, deck=20))
    return rig


def report(rig, days=JULY):
    return rig.http.get(f"{API}/report", params=days).raise_for_status().json()


def page(rig, days=JULY):
    return rig.http.get(PAGE, params=days).raise_for_status().text.partition("<main")[2]


def points(path):
    """Of each stroke of an SVG path."""
    strokes = (re.findall(r"-?\d+", each) for each in path.split("M")[1:])
    return [np.cumsum(np.array(each, int).reshape(-1, 2), axis=0) for each in strokes]


def test_a_quiet_month_is_called_so_in_the_sites_zone_and_with_its_labels(summer):
    found = report(summer)
    assert (found["headline"], found["tone"], found["available"]) == (
        *("Behaving as expected at the end of the period", "good", 1),
    )
    assert (found["start"], found["end"]) == ("2024-06-30T22:00:00Z", "2024-07-31T22:00:00Z")
    text = page(summer)
    assert text.index(found["headline"]) < text.index("Availability")
    assert re.findall(r'role="img" aria-label="(.*?) from', text) == ["North joint", "deck"]
    assert ">J_01" not in text


def test_a_report_for_july_does_not_show_how_an_alert_grew_in_august(summer):
    put_results(summer, hourly("2024-07-20", "2024-08-01", J_01=12.5, deck=20), expected=10)
    put(summer, alert := step("2024-07-20", 2))
    in_july = page(summer)

    put_results(summer, hourly("2024-08-01", "2024-09-01", J_01=47.25, deck=20))
    grown = alert.changed(size=37.25, offset=37.25, severity="critical", stage=1)
    grown = grown.changed(summary="J_01 has moved by 37.25 mm.", evidence=("It is 37.25 mm.",))
    grown = grown.reported(local("2024-08-05"), "worsened")
    seen = Response(time=local("2024-08-06"), action="acknowledge", by="Augusta", stage=1)
    put(summer, grown.changed(responses=(seen,)).reported(local("2024-08-20"), "ended", "mended"))

    [then] = report(summer)["alerts"]
    state = [then[key] for key in ("size", "severity", "stage", "cleared", "acknowledged_by")]
    assert (state, then["offset"]) == ([2, "warning", 0, None, None], 2.5)
    assert report(summer)["headline"] == "Structural change at North joint"
    assert page(summer) == in_july  # also its plots
    assert "North joint stepped up by 2 mm on 2024-07-20 00:00 CEST" in in_july
    [now] = report(summer, {"first": "2024-08-01", "last": "2024-08-31"})["alerts"]
    assert (now["size"], now["acknowledged_by"], now["resolution"]) == (37.25, "Augusta", "mended")


def test_nor_a_size_that_was_revised_later_without_a_page(summer):
    put(summer, step("2024-07-20", 2).changed(size=3.75, offset=3.75, summary="It is 3.75 mm."))
    assert "3.75" not in page(summer)
    assert "3.75" in page(summer, {"first": "2024-08-01", "last": "2024-09-02"})


def test_a_dismissal_that_was_undone_only_later_still_stands_in_its_month(summer):
    put(summer, step("2024-07-20", 2))
    dismissal, undo = Dismiss(id="d", alert="a", by="Ann"), Undo(id="u", command="d", by="Bob")
    for offset, (command, day) in enumerate([(dismissal, "2024-07-25"), (undo, "2024-08-03")], 90):
        decision = Decision(command=command, time=local(day), alerts={"a": 0})
        received = local(day).timestamp()
        summer.store.apply(
            Output(bridge="b", offset=offset, received=received, decisions=[decision])
        )
    july, both = report(summer), report(summer, JULY | {"last": "2024-08-31"})
    assert july["alerts"][0]["resolution"] == "dismissed as false by Ann"
    assert [each["undone_by"] for each in july["actions"]] == [None]
    assert (both["alerts"][0]["cleared"], both["actions"][0]["undone_by"]) == (None, "Bob")


def test_an_alert_that_has_been_withdrawn_since_says_so(summer):
    put(summer, ended(step("2024-07-20", 2), "it was corrected", True, local("2024-08-02")))
    assert "withdrawn after the period, on 2024-08-02 00:00 CEST: it was corrected" in page(summer)


def test_the_state_of_a_sensor_is_that_at_the_periods_end(summer):
    values = hourly("2024-07-31 20:00", "2024-08-01", J_01=10, deck=20)
    put_results(summer, values, [(moment, "J_01", STUCK) for moment in values.index])
    assert report(summer)["channels"][0]["state"] == "Sensor fault"
    assert report(summer)["headline"] == "No verdict: no channel is being watched"
    assert report(summer, JULY | {"last": "2024-07-30"})["tone"] == "good"


def test_a_month_with_a_red_limit_in_it_is_not_called_good_although_that_has_cleared(summer):
    put(summer, ended(made_up(channels=["J_01"], onset=(at := local("2024-07-09")), raised=at)))
    found = report(summer)
    assert (found["tone"], found["headline"].split("; ")[1]) == (
        "warning",
        "1 earlier alert now closed",
    )


@pytest.mark.parametrize(
    ("record", "caveat"),
    [
        (("2024-07-27", "2024-09-01"), "at most 16% of the period has sound readings"),
        (("2024-05-01", "2024-07-06"), "results stop on 2024-07-06 00:00 CEST"),
    ],
)
def test_availability_is_of_the_whole_month_in_which_a_record_starts_or_ends(
    tmp_path, record, caveat
):
    rig = zurich(tmp_path)
    put_results(rig, hourly(*record, J_01=10, deck=20))
    found, summary = report(rig), rig.http.get(f"{API}/summary", params=JULY).json()
    shares = [found["available"], *(each["available"] for each in found["channels"] + summary)]
    assert shares == pytest.approx([5 / 31] * 5)
    assert (found["tone"], found["headline"].split("; ")[1]) == ("warning", caveat)
    assert "<strong>16.1%<" in page(rig)


def test_an_empty_period_says_so(summer):
    for days in (
        {"first": "2023-07-01", "last": "2023-07-31"},
        {"first": "2024-10-01", "last": "2024-10-31"},
    ):
        found = report(summer, days)
        assert (found["headline"], found["available"]) == ("No readings in this period", 0)
        assert page(summer, days).count(">No readings<") == 2
    assert report(summer, {"last": "2150-01-01"})["headline"] == "This period has not begun"


def test_neither_the_future_nor_a_retired_channel_counts_as_missing(tmp_path):
    rig = zurich(tmp_path, ZURICH.replace('"°C"', '"°C", retired = 2024-07-11T00:00:00'))
    put_results(rig, hourly("2024-07-01", "2024-07-11", J_01=1, deck=1))
    assert [each["available"] for each in report(rig)["channels"]] == [pytest.approx(10 / 31), 1]
    now = pd.Timestamp.now("UTC").floor("h")
    put_results(
        rig,
        pd.DataFrame({"J_01": 1.0, "deck": np.nan}, pd.date_range(end=now, periods=99, freq="h")),
    )
    found = report(
        rig, {"first": str(now.date() - timedelta(2)), "last": str(now.date() + timedelta(9))}
    )
    assert [(each["name"], each["available"]) for each in found["channels"]] == [("J_01", 1)]
    assert found["headline"] == "Behaving as expected so far"


def test_a_reading_that_passed_a_limit_but_is_not_the_highest_is_said_to_be_set_aside(tmp_path):
    rig, values = zurich(tmp_path), hourly("2024-07-01", "2024-07-10", deck=20)
    values["J_01"] = 32 + 0.8 * np.sin(np.arange(len(values)) * np.pi / 12)
    values.loc[local("2024-07-08 12:00"), "J_01"] = 85.5
    rig.post(values.rename_axis("time").to_csv())
    found = report(rig)
    [alert] = [each for each in found["alerts"] if each["category"] == "limit"]
    assert "reached 85.5 mm" in alert["summary"]
    assert found["channels"][0]["maximum"] == pytest.approx(32.8)
    remark = (
        "The 85.5 mm was set aside as a spike. The highest sound reading of the period was 32.8 mm."
    )
    assert (found["remarks"], remark in page(rig)) == ({alert["id"]: remark}, True)


@pytest.mark.parametrize(
    ("moment", "statuses", "remark"),
    [
        ("2024-07-09", [], None),
        ("2024-06-30", [], "came before this period"),
        ("2024-07-09", [SPIKE], "was set aside as a spike"),
    ],
)
def test_an_alert_and_its_channels_highest_agree_or_the_report_says_why(
    summer, moment, statuses, remark
):
    at = local(moment)
    values = pd.DataFrame({"J_01": 85.3, "deck": 20.0}, [at])
    put_results(summer, values, [(at, "J_01", status) for status in statuses])
    put(summer, made_up(channels=["J_01"], onset=at, raised=at, size=85.3))
    found = report(summer)
    assert found["channels"][0]["maximum"] == pytest.approx(10 if remark else 85.3)
    assert [each.split(". ")[0] for each in found["remarks"].values()] == [
        f"The 85.3 mm {remark}"
    ] * bool(remark)


def test_a_reading_beyond_a_limit_whose_step_is_still_open_is_explained(rig):
    rig.post([row(minutes_ago(10 * n), joint=120 - 50 * n, deck=n) for n in range(3)])
    days = {"first": str(minutes_ago(60).date()), "last": str(minutes_ago(0).date())}
    [remark] = report(rig, days)["remarks"].values()
    assert remark.startswith("The 120 mm is in a step that has yet to close.")


def test_a_comment_keeps_its_versions_and_two_people_cannot_overwrite_each_other(summer):
    def write(text, replaces, by):
        new = {"text": text, "replaces": replaces, "by": by}
        return summer.http.post(f"{API}/report/comments", params=JULY, json=new)

    assert [write("Joint <b>reset</b>.", 0, "Ann").json()["version"] for _ in range(2)] == [1, 1]
    assert write("All well.", 0, "Bob").json()["message"] == "Ann has written version 1 meanwhile"
    form = {"text": "Bob's draft", "replaces": 0, "by": "Bob"}
    refused = summer.http.post(f"{PAGE}/comments", params=JULY, data=form)
    assert (refused.status_code, "Bob&#39;s draft</textarea>" in refused.text) == (409, True)
    assert "Joint &lt;b&gt;reset" in refused.text
    assert [write(*wrong).status_code for wrong in (("x" * 10_001, 1, "Bob"), ("x", 1, ""))] == [
        422,
        422,
    ]
    write("All well.", 1, "Bob").raise_for_status()

    summer = Rig(summer.folder.path, [ZURICH])
    versions = summer.http.get(f"{API}/report/comments", params=JULY).json()
    assert [(each["version"], each["by"]) for each in versions] == [(2, "Bob"), (1, "Ann")]
    assert datetime.now(UTC) - datetime.fromisoformat(versions[0]["time"]) < timedelta(hours=1)
    assert report(summer)["comment"] == versions[0]
    other = {"first": "2024-08-01", "last": "2024-08-31"}
    assert report(summer, other)["comment"] is None
    assert re.search("With a comment: <a[^>]*>July 2024", page(summer, other))
    write("", 2, "Ann").raise_for_status()
    assert (report(summer)["comment"], "With a comment" in page(summer)) == (None, False)


def test_a_long_period_is_plotted_from_each_days_extremes(summer, monkeypatch):
    monkeypatch.setattr(plates, "MOST_RECORDS", 100)
    for day, value in (("2024-07-01", 15), ("2024-07-16", 5), ("2024-08-01", 99)):
        put_results(summer, pd.DataFrame({"J_01": float(value), "deck": 20.0}, [local(day)]))
    text = page(summer)
    [outline] = points(re.search(r'<path class="range" d="(.*?)"', text)[1])
    highest, lowest = outline[outline[:, 1].argmin()], outline[outline[:, 1].argmax()]
    assert (highest[0] < 10, 440 < lowest[0] < 500) == (True, True)
    assert "North joint from 5 to 15 mm" in text


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.floats(), min_size=1, max_size=200), st.integers(1, 300))
def test_a_plot_of_any_values_stays_in_its_box_and_keeps_their_extremes(values, bins):
    start, values = local("2024-07-01"), np.array(values)
    axis = TimeAxis(start, start + timedelta(hours=len(values)), UTC, bins)
    times = start.value + np.arange(len(values)) * 3600 * 10**9
    drawn = sketch(axis, [Layer("line", times, values, values)], [values])
    known = values[np.isfinite(values)]
    assert bool(drawn.paths) == bool(len(known))
    if len(known):
        x, y = np.concatenate(points(drawn.paths["line"])).T
        assert 0 <= x.min() <= x.max() <= WIDTH
        assert 0 <= y.min() <= y.max() <= HEIGHT
        assert 2 <= len(drawn.levels) <= 6
        if abs(known).max() < 1e30 and np.ptp(known) > max(1e-5 * abs(known).max(), 1e-30):
            assert np.ptp(y) > 0.8 * HEIGHT


def test_a_line_is_broken_at_a_gap_but_not_between_slow_readings():
    start = local("2024-07-01")
    axis = TimeAxis(start, start + timedelta(days=31), UTC, 500)
    times = start.value + np.array([0, 1, 2, 3, 20, 21, 22]) * 86_400 * 10**9
    values = np.arange(7.0)
    path = sketch(axis, [Layer("line", times, values, values)], [values]).paths["line"]
    assert [len(each) for each in points(path)] == [4, 3]


@settings(derandomize=True, max_examples=100)
@given(
    st.dates(date(1990, 1, 1), date(2100, 1, 1)),
    st.sampled_from(["day", "week", "month", "quarter", "year"]),
)
def test_a_calendars_periods_follow_each_other_without_a_gap(day, every):
    days = Days.around(day, every)
    assert days.first <= day <= days.last
    assert Days.around(days.last, every) == days
    assert Days.around(days.last + timedelta(1), every).first == days.last + timedelta(1)
