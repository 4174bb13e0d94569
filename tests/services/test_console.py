import io
import time
from base64 import b64decode

import numpy as np
import pandas as pd
import pytest

from services.harness import SITE, Rig, minutes_ago, row

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def alert(rig):
    rig.post([row(minutes_ago(10 * n), joint=120 - 50 * n, deck=n) for n in range(3)])
    return rig.store.alerts()[0].id


def pages(rig, channel):
    parts = ["", "/sensors", "/history", "/report", f"/channel?name={channel}"]
    parts += [f"/channel?name={channel}&span=all", "/report?first=1999-01-01&last=1999-01-01"]
    alerts = [f"/alerts/{alert.id}" for alert in rig.store.alerts()]
    return [rig.http.get(p) for p in ["/", "/alerts", *alerts, *(f"/bridges/b{p}" for p in parts)]]


def test_every_page_opens_before_any_reading_and_says_that_no_one_would_be_told(rig):
    for page in pages(rig, "joint"):
        assert page.status_code == 200
        assert "No notification route is set" in page.text
    assert "Waiting for its first readings" in rig.http.get("/").text


def test_users_text_stays_text_on_every_page(tmp_path):
    channel = f'"{MARKUP}" = {{ kind = "tilt", unit = "{MARKUP}", red = {{ high = 1 }} }}'
    rig = Rig(tmp_path, [SITE.replace("Test bridge", MARKUP) + channel])
    rig.post([row(minutes_ago(10 * n), deck=n, joint=n) | {MARKUP: 2 + n} for n in range(5)])
    rig.post(f"{MARKUP}\n")
    rig.command(action="acknowledge", alert=rig.store.alerts()[0].id, by=MARKUP, note=MARKUP)
    for page in pages(rig, MARKUP):
        assert page.status_code == 200
        assert "&lt;img" in page.text
        assert "<img" not in page.text
    assert "<img" not in rig.http.get(f"/bridges/{MARKUP}").text


def test_the_fleet_has_the_worst_first_and_never_calls_a_silent_bridge_sound(tmp_path):
    sites = [SITE.replace('id = "b"', f'id = "{name}"') for name in "abc"]
    rig = Rig(tmp_path, sites, settle="0.000001s")
    rig.post([row(minutes_ago(0), joint=1, deck=1)], "a")
    rig.post([row(minutes_ago(600), joint=1, deck=1)], "b")
    rig.post([row(minutes_ago(0), joint=120, deck=1)], "c")
    assert [(each["id"], each["headline"]) for each in rig.http.get("/api/v1/bridges").json()] == [
        ("c", "Beyond a limit at joint"),
        ("b", "No current readings"),
        ("a", "No verdict yet: the monitor is still learning"),
    ]


def test_a_bridge_with_only_history_shows_its_last_values_but_is_not_called_watched(rig):
    rig.post([row(f"2024-01-01 00:{n}0", joint=n + 0.5, deck=n) for n in range(3)])
    found = rig.http.get("/api/v1/bridges/b").json()
    channels = [(each["state"], each["value"]) for each in found["channels"]]
    assert (channels, found["watched"]) == ([("History only", 1.5), ("History only", 1)], 0)
    assert "last closed step, 2024-01-01 00:10 UTC" in rig.http.get("/bridges/b").text


def test_an_open_alert_does_not_hide_that_its_sensor_has_fallen_silent(rig, alert, monkeypatch):
    tomorrow = time.time() + 86_400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    joint = rig.http.get("/api/v1/bridges/b").json()["channels"][0]
    assert (joint["state"], joint["value"]) == ("Beyond a limit", None)
    assert rig.http.get("/bridges/b/sensors").text.count(">No data<") == 2


def test_commands_go_into_a_history_that_outlasts_a_restart(rig, alert):
    dismissal = rig.command(action="dismiss", alert=alert, by="Ops", note="loose cable").json()
    assert rig.http.get("/api/v1/alerts?state=open").json() == []
    rig.command(action="undo", command=dismissal["command"], by="Chief")
    rig = Rig(rig.folder.path)
    history = rig.http.get("/api/v1/bridges/b/history").json()
    assert [(e["action"], e["by"], e["note"], e["alerts"]) for e in history] == [
        ("undo", "Chief", "", [alert]),
        ("dismiss", "Ops", "loose cable", [alert]),
    ]
    assert rig.http.get(f"/api/v1/alerts/{alert}").json()["cleared"] is None


def test_a_form_submitted_twice_acts_once(rig, alert):
    form = {"action": "dismiss", "alert": alert, "by": "Ops", "id": "1", "back": "/alerts"}
    for _ in range(2):
        response = rig.request_with_detector("/bridges/b/commands", data=form)
        assert response.headers["location"] == "/alerts?done=1"
    assert len(rig.store.events("b")) == 1


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ({"action": "dismiss", "alert": "x", "by": "Ops"}, 409, 'no open alert "x"'),
        ({"action": "dismiss", "alert": "x"}, 422, "give your name"),
        ({"action": "rebaseline", "since": "9999-01-01", "by": "Ops"}, 422, "since: the year"),
        ({"action": "maintenance", "start": "2024-02-01", "end": "2024-01-01"}, 422, "after start"),
        ({"action": "dismiss", "alert": "x", "note": "x" * 300_000}, 413, "at most"),
    ],
)
def test_a_command_that_cannot_be_done_says_why(rig, command, status, cause):
    response = rig.command(**command)
    assert response.status_code == status
    assert cause in response.json()["message"]


def test_the_band_of_extremes_has_no_hole_for_plotly_to_fill_wrongly(rig):
    rig.post([row(f"2024-01-01 0{n}:00", joint=n, deck=n) for n in range(3)])
    traces = rig.http.get("/api/v1/bridges/b/figure?channel=deck").json()["data"]
    values = [np.frombuffer(b64decode(each["y"]["bdata"]), each["y"]["dtype"]) for each in traces]
    assert [np.isnan(each[:7]).any() for each in values] == [False, False, True]  # low, high, line


def test_results_come_as_json_csv_and_a_figure(rig, alert):
    path = "/api/v1/bridges/b/results?channel=joint"
    assert [each["value"] for each in rig.http.get(path).json()] == [20, 70]
    assert rig.http.get(f"{path}&start=9999-01-01").json() == []
    as_csv = pd.read_csv(io.StringIO(rig.http.get(f"{path}&format=csv").text))
    stored = rig.store.results("b", "joint")
    for table in (as_csv, pd.DataFrame(rig.http.get(path).json())):
        assert list(table.columns) == list(stored.columns)
        assert pd.to_datetime(table["time"]).tolist() == stored["time"].tolist()
        assert (table["value"].tolist(), table["expected"].count()) == ([20, 70], 0)
    assert len(rig.http.get(f"{path}&start=9999-01-01&format=csv").text.splitlines()) == 1
    assert rig.http.get(f"{path}x").status_code == 404
    assert rig.http.get("/api/v1/bridges/b/figure?channel=joint&end=2000-01-01").json() is None
    joint = rig.http.get("/api/v1/bridges/b/summary").json()[0]
    assert (joint["minimum"], joint["maximum"], joint["available"]) == (20, 70, 1)
