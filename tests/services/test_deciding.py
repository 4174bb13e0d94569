"""An alert can be decided from its page, and the console tells what people have done."""

import html
import re

import numpy as np
import pandas as pd
import pytest

from services.harness import SITE, Rig, minutes_ago, row
from services.learnt import edited, hours, order, send
from services.made_up import ended, made_up, put
from spanwatch.site.file import parse_site

LABELLED = SITE.replace("[channels]", 'timezone = "Europe/Zurich"\n[channels]').replace(
    "joint = {", 'LX_1_disp = { label = "North joint",'
)


def words(rig, path):
    """What a page says, without its markup, its plots and its styles."""
    text = rig.http.get(path).raise_for_status().text
    text = re.sub(r"<(script|style).*?</\1>", "", text, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", text)).split())


def api(rig, path):
    return rig.http.get(f"/api/v1{path}").raise_for_status().json()


def headings(figure):
    return [re.sub("</?b>", "", each["text"]) for each in figure["layout"]["annotations"]]


def clock(minutes):
    return f"{minutes_ago(-minutes):%Y-%m-%dT%H:%M}"


@pytest.fixture
def red(rig):
    rig.post([row(minutes_ago(10 * n), joint=120 - 20 * n, deck=n % 3) for n in range(6)])
    return rig.store.alerts()[0]


def test_a_change_comes_with_its_thermometer_circumstances_and_what_each_response_closes(bridge):
    onset = hours(0, 1).index[0]
    past = {"bridge": "simulated", "category": "structural", "type": "step"}
    long_ago = dict.fromkeys(("onset", "raised"), onset - pd.Timedelta(days=20))
    put(bridge, ended(made_up("before", channels=["joint_1"], **past, **long_ago)), news=False)
    works = {"start": f"{onset - pd.Timedelta('5h')}", "end": f"{onset - pd.Timedelta('3h')}"}
    order(bridge, action="maintenance", channels=["tilt_1"], note="Scaffold", **works)
    send(bridge, hours(0, 24 * 6, joint_1=20), 24)
    send(bridge, hours(24 * 6, 24 * 8, joint_1=28), 24)
    first, second = [a for a in bridge.store.open_alerts() if a.channels[0] == "joint_1"]

    briefing = api(bridge, f"/alerts/{first.id}/briefing")
    assert [each["id"] for each in briefing["earlier"]] == ["before"]
    [works] = [each["text"] for each in briefing["circumstances"] if each["kind"] == "works"]
    assert re.fullmatch("Maintenance on tilt_1, until .* Scaffold", works)
    figure = api(bridge, f"/alerts/{first.id}/figure")
    shown = [each.split(" (")[0] for each in headings(figure)]
    beside = [briefing["thermometer"], *briefing["neighbours"]]
    assert shown == ["joint_1", "With the weather taken out", *beside]
    assert briefing["thermometer"].startswith("temperature")
    assert {trace.get("xaxis", "x") for trace in figure["data"]} == {"x"}
    start, end = pd.to_datetime(figure["layout"]["xaxis"]["range"], utc=True)
    assert 0.2 < (first.onset - start) / (end - start) < 0.6

    page = words(bridge, f"/alerts/{first.id}")
    assert all(each in page for each in ("Size at onset", "Offset now", "Scaffold"))
    assert "See its alert" in words(bridge, "/bridges/simulated")  # not a score of what is left

    for offer in api(bridge, f"/alerts/{second.id}/briefing")["offers"]:
        before = {each.id for each in bridge.store.open_alerts()}
        action = offer["command"]["action"]
        if action != "exclude":
            command = {key: each for key, each in offer["command"].items() if key != "by"}
            done = order(bridge, **command).json()
            closed = before - {each.id for each in bridge.store.open_alerts()}
            assert closed == {each["id"] for each in offer["closes"]}, action
            assert closed == (set() if action == "acknowledge" else {second.id})
            order(bridge, action="undo", command=done["command"])
        assert [each["id"] for each in offer["others"]] == [first.id] * (action == "rebaseline")


def test_the_neighbours_that_the_evidence_cites_are_plotted_by_name_or_label(bridge):
    bridge.service.watch(edited(lambda channels: channels["tilt_1"].update(label="Pier 1")))
    send(bridge, hours(0, 2))
    fields = {"bridge": "simulated", "category": "structural", "channels": ["joint_1"]}
    put(bridge, made_up(evidence=["+1 mm against strain_1 and Pier 1."], **fields), news=False)
    assert api(bridge, "/alerts/a/briefing")["neighbours"] == ["strain_1", "tilt_1"]
    assert headings(api(bridge, "/alerts/a/figure"))[-1].startswith("Pier 1")


def test_new_weather_an_outage_and_an_edit_are_told_beside_an_alert(bridge):
    frame = hours(0, 12)
    hot = frame.assign(
        **{name: frame[name] + np.linspace(0, 30, 12) for name in frame.filter(like="temp")}
    )
    send(bridge, hot.drop(hot.index[2:8]))
    bridge.service.watch(edited(lambda channels: channels["joint_1"].update(location="east")))
    bridge.drain()
    at = dict.fromkeys(("onset", "raised"), frame.index[9])
    put(bridge, made_up(bridge="simulated", channels=["joint_1"], **at), news=False)
    found = {
        each["kind"]: each["text"] for each in api(bridge, "/alerts/a/briefing")["circumstances"]
    }
    assert "the highest before was" in found["weather"]
    assert "→ east" in found["edit"]
    assert "outage" in found


def test_a_limit_alert_shows_its_limits_its_temperature_and_what_to_inspect(rig, red):
    figure = api(rig, f"/alerts/{red.id}/figure")
    levels = {
        each["y0"]: each["label"]["text"] for each in figure["layout"]["shapes"] if "label" in each
    }
    assert levels == {50: "Amber high 50 mm", 100: "Red high 100 mm"}
    assert headings(figure) == ["joint (mm)", "deck (°C)"]
    assert figure["layout"]["yaxis"]["range"][1] > 120
    page = words(rig, f"/alerts/{red.id}")
    assert "Worst reading 120 mm" in page
    assert "inspect the bearings" in page
    assert "Re-baseline" not in page  # which could do nothing for a limit


def test_a_band_that_widens_in_a_gap_does_not_flatten_the_readings(bridge):
    send(
        bridge,
        hours(0, 24 * 5).assign(
            **dict.fromkeys(["temperature_1", "temperature_2", "joint_1"], np.nan)
        ),
        24,
    )
    results = bridge.store.results("simulated", "joint_1", hours(-48, -47).index[0])
    path = (
        f"/bridges/simulated/figure?channel=joint_1&start={results['time'].iloc[0]:%Y-%m-%dT%H:%M}"
    )
    low, high = api(bridge, path)["layout"]["yaxis"]["range"]
    read = results["value"].dropna()
    assert results["upper"].max() > high
    assert np.ptp(read) > 0.5 * (high - low)


def test_a_learnt_bridge_is_not_learning_because_its_last_row_lacks_a_driver(bridge):
    frame = hours(0, 3)
    frame.loc[frame.index[1:], frame.filter(like="temperature").columns] = np.nan
    send(bridge, frame, 1)
    assert "learning" not in words(bridge, "/bridges/simulated").lower()


def test_maintenance_shows_at_once_with_its_end_and_goes_when_undone(rig, red):
    def states():
        return {each["name"]: each["sensor_state"] for each in api(rig, "/bridges/b")["channels"]}

    before = states()
    given = {"action": "maintenance", "channels": ["deck"], "by": "Ana", "start": clock(-5)}
    marked = rig.command(**given, end=clock(60)).json()
    rig.command(**given | {"start": clock(600), "note": "Resurfacing"}, end=clock(700))
    assert states() == before | {"deck": "In maintenance"}
    for path in ("/bridges/b", "/bridges/b/channel?name=deck"):
        page = words(rig, path)
        assert re.search(r"Maintenance from .{20} until .{20} , on deck, marked by Ana", page)
        assert re.search(r"Maintenance planned from .{20} until .{20} , on deck.*Resurfacing", page)
    rig.command(action="undo", command=marked["command"], by="Ana")
    assert states() == before
    assert [each["note"] for each in api(rig, "/bridges/b/works")] == ["Resurfacing"]


def test_steps_closed_in_maintenance_do_not_outlast_its_undo_but_do_an_upgrade(rig):
    def state():
        return next(c["state"] for c in api(rig, "/bridges/b")["channels"] if c["name"] == "deck")

    marked = rig.command(action="maintenance", by="Ana", start=clock(-90), end=clock(60)).json()
    rig.post([row(minutes_ago(10 * n), joint=n, deck=n) for n in range(4)])
    rig.command(action="undo", command=marked["command"], by="Ana")
    assert state() != "In maintenance"
    rig.command(action="maintenance", by="Ana", start=clock(-90), end=clock(60))
    rig.post([row(minutes_ago(-10 * n), joint=n, deck=n) for n in (1, 2)])
    with rig.store.database.writing() as db:
        db.execute("UPDATE commands SET decision = NULL")  # as release 0.1.0 left them
    assert state() == "In maintenance"


def test_a_refused_response_keeps_its_note_in_view(rig, red):
    form = {"action": "dismiss", "alert": "gone", "by": "Ana", "note": "A long note"}
    answer = rig.request_with_detector("/bridges/b/commands", data=form)
    assert (answer.status_code, "A long note" in answer.text) == (409, True)


@pytest.mark.parametrize(
    ("fields", "told"),
    [
        ({"action": "maintenance", "start": clock(-60), "end": clock(60)}, "Maintenance marked"),
        ({"action": "rebaseline", "since": clock(-60)}, "Re-baselined"),
    ],
)
def test_a_response_that_leaves_an_alert_open_is_confirmed_and_listed(rig, red, fields, told):
    began = dict.fromkeys(("onset", "raised"), minutes_ago(30))
    put(rig, made_up(category="sensor", type="stuck", **began), news=False)
    form = fields | {"channels": "joint", "by": "Ana", "note": "New gauge", "back": "/alerts/a"}
    answer = rig.request_with_detector("/bridges/b/commands", data=form)
    assert f"{told} by Ana." in words(rig, answer.headers["location"])
    assert re.search(f"What people did .* Ana {told} joint.* New gauge", words(rig, "/alerts/a"))


def test_both_of_two_acknowledgements_are_kept(rig, red):
    for name in ("Ana", "Ben"):
        rig.command(action="acknowledge", alert=red.id, by=name)
    assert "Acknowledged by Ana and Ben" in words(rig, f"/alerts/{red.id}")


def test_a_red_limit_leads_the_headline_of_a_bridge_with_a_structural_alert(rig, red):
    put(rig, made_up(category="structural", type="step", severity="warning", channels=["deck"]))
    assert "Beyond a limit at joint; structural change at deck" in words(rig, "/")


def test_the_history_reads_as_an_audit_trail(rig, red):
    dismissal = rig.command(action="dismiss", alert=red.id, by="Ana").json()
    rig.command(action="undo", command=dismissal["command"], by="Ben")
    rig.service.watch(parse_site(SITE.replace("high = 100", "high = 150")))
    rig.drain()
    page = words(rig, "/bridges/b/history")
    assert re.search("Ana Dismissed Undone by Ben, .{16} Limit: high at joint, raised", page)
    assert "Took back the dismissal by Ana" in page
    assert "joint red high: 100 → 150" in page
    assert red.id not in page


def test_every_page_has_the_sites_own_clock_and_labels(tmp_path):
    rig = Rig(tmp_path, [LABELLED], settle="0.001s")
    times = pd.date_range("2024-07-01 22:30", periods=6, freq="10min", tz="UTC")
    rig.post([row(time, LX_1_disp=20 * (n + 1), deck=n % 3) for n, time in enumerate(times)])
    [alert] = rig.store.alerts(category="limit")
    form = {"action": "maintenance", "channels": "LX_1_disp", "by": "Ana"}
    period = {"start": "2024-07-02T08:00", "end": "2024-07-02T09:00"}
    rig.request_with_detector("/bridges/b/commands", data=form | period)
    assert api(rig, "/bridges/b/works")[0]["start"] == "2024-07-02T06:00:00Z"

    own = [f"/bridges/b{part}" for part in ("", "/sensors", "/history")] + [f"/alerts/{alert.id}"]
    for path in ["/", "/alerts", *own]:
        page = words(rig, path).partition("As of")[0]
        assert "North joint" in page
        assert not re.search("LX_1_disp|UTC|2024-07-01", page), path
        assert ("Times are in Europe/Zurich" in words(rig, path)) == (path in own)
    assert "2024-07-02 01:20 CEST" in words(rig, f"/alerts/{alert.id}")
    figure = api(rig, "/bridges/b/figure?channel=LX_1_disp&local=true")
    assert figure["data"][0]["x0"] == "2024-07-02 00:30:00"


def test_a_plot_follows_the_clocks_as_they_change(tmp_path):
    rig = Rig(tmp_path, [LABELLED])
    times = pd.date_range("2024-03-31 00:40", periods=5, freq="10min", tz="UTC")
    rig.post([row(time, LX_1_disp=n, deck=n) for n, time in enumerate(times)])
    figure = api(rig, "/bridges/b/figure?channel=deck&local=true")
    shown = pd.to_datetime(figure["data"][-1]["x"], unit="ms").strftime("%H:%M")
    assert list(shown) == ["01:40", "01:50", "03:00", "03:10"]


def test_a_formula_is_as_current_as_what_it_is_made_of(tmp_path):
    rig = Rig(tmp_path, [SITE + 'twice = { kind = "displacement", formula = "2 * joint" }'])
    rig.post([row(minutes_ago(10 * n), joint=n, deck=n) for n in range(3)])
    seen = {each["name"]: each["last_seen"] for each in api(rig, "/bridges/b")["channels"]}
    assert seen["twice"] == seen["joint"] is not None


def test_only_the_consoles_own_scripts_are_served(rig):
    statuses = [rig.http.get(f"/static/{name}").status_code for name in ("console.js", "app.py")]
    assert statuses == [200, 404]
