"""Results and alerts follow the record, however it came and whatever is changed in it."""

import numpy as np
import pandas as pd
import pytest

from services.delivery_support import later
from services.harness import SITE, Rig, minutes_ago, row
from services.learnt import LEARNT, NORTH, edited, hours, order, send, simulated
from services.running_support import ROWS, TIMES, values
from services.test_notifications import notify
from spanwatch import Monitor
from spanwatch.site.file import parse_site
from spanwatch_services.gateway.parsed import Parsed
from spanwatch_services.runtime.messages import Tick

READINGS = "/api/v1/bridges/{}/readings"


def post(rig, frame, bridge="simulated", **query):
    receipt = rig.http.post(READINGS.format(bridge), content=frame.to_csv(), params=query)
    rig.drain()
    notify(rig)
    return receipt.raise_for_status().json()


def assert_as_replayed(rig, frame, site=None):
    """The frame follows what the bridge has learnt."""
    site = site or simulated()[0]
    past = simulated()[1].iloc[:LEARNT].rename(columns=site.renamed)
    replayed = Monitor(site).process(pd.concat([past, frame])).results
    for name, expected in replayed.groupby("channel"):
        stored = rig.store.results("simulated", name)
        for column in ("value", "expected", "movement"):
            np.testing.assert_allclose(stored[column], expected[column], rtol=1e-6, atol=1e-6)
        assert stored["status"].tolist() == expected["status"].tolist()


def structural(rig, **filters):
    return [a for a in rig.store.alerts(category="structural", **filters) if not a.is_notice]


def titles(webhook):
    return [title.split(" alert")[0] for title in webhook.titles("duty")]


def tick(rig, moment):
    rig.gateway.append("b", [Tick(now=moment)])
    rig.drain()


@pytest.mark.parametrize(("hours_each", "minutes_late"), [(24, 0), (6, 25)])
@pytest.mark.parametrize("tables", [[["joint", "deck"]], [["deck"], ["joint"]]])
def test_uploads_in_batches_are_all_judged_and_silence_is_a_broken_rhythm(
    tmp_path, hours_each, minutes_late, tables
):
    rig, rows = Rig(tmp_path, max_ahead="30d"), 6 * hours_each
    times = pd.date_range(
        minutes_ago(60 * hours_each).floor("10min"), periods=5 * rows, freq="10min"
    )
    frame = pd.DataFrame(
        {"joint": np.sin(range(len(times))), "deck": np.cos(range(len(times)))}, times
    )
    for start in range(0, len(frame), rows):
        batch = frame.iloc[start : start + rows].rename_axis("time")
        for moment in batch.index[::12] if start else ():
            tick(rig, moment)
        tick(rig, batch.index[-1] + pd.Timedelta(minutes=minutes_late))
        for names in tables:
            post(rig, batch[names], "b")
    assert rig.store.alerts() == []
    for name in frame:
        np.testing.assert_allclose(rig.store.results("b", name)["value"], frame[name][:-1])

    tick(rig, times[-1] + pd.Timedelta(hours=1.2 * hours_each))
    assert rig.store.alerts() == []
    tick(rig, times[-1] + pd.Timedelta(hours=2 * hours_each))
    assert [(a.type, set(a.channels)) for a in rig.store.alerts()] == [("silent", set(frame))]


def test_a_backlog_is_judged_unasked_and_its_excursion_is_told_once(bridge, webhook):
    frame = hours(0, 24 * 21, joint_1=[10 * (24 * 5 <= n < 24 * 9) for n in range(24 * 21)])
    send(bridge, frame.drop(columns=NORTH), 24)
    assert titles(webhook) == ["CRITICAL sensor"]
    for _ in range(2):
        post(bridge, frame[NORTH])
    [found] = structural(bridge)
    assert (found.onset, found.cleared is not None) == (frame.index[24 * 5], True)
    assert sorted(titles(webhook)[1:]) == ["CRITICAL structural", "Cleared: sensor"]
    assert sum("already over" in title for title in webhook.titles("duty")) == 1
    assert_as_replayed(bridge, frame)


@pytest.mark.parametrize("way", ["after a live row", "one logger at a time"])
def test_history_in_any_order_is_as_if_sent_in_order_and_is_quiet(tmp_path, webhook, way):
    site, readings = simulated()
    frame = readings.iloc[:LEARNT].copy()
    frame.loc[frame.index[24 * 20 : 24 * 24], "joint_1"] += 10
    rig = Rig(tmp_path, [site], routes=[{"name": "duty", "to": [webhook.url("duty")]}])
    parts = [frame[-1:], frame[:500], frame[500:-1]]
    for part in parts if way == "after a live row" else [frame.drop(columns=NORTH), frame[NORTH]]:
        rig.gateway.accept("simulated", Parsed(part), "test")
        rig.drain()
    with later(60):
        notify(rig)
    replayed = Monitor(site).process(frame)
    expected = replayed.results.query("channel == 'joint_1'")["expected"]
    np.testing.assert_array_equal(rig.store.results("simulated", "joint_1")["expected"], expected)
    assert [a.onset for a in structural(rig) if a.resolution != "withdrawn"] == [
        frame.index[24 * 20]
    ]
    assert titles(webhook) == []


def test_a_wrong_day_conflicts_until_it_is_replaced_and_that_can_be_undone(bridge, webhook):
    wrong, right = hours(0, 24, joint_1=10), hours(0, 24)
    post(bridge, wrong)
    [alert] = structural(bridge)
    order(bridge, action="acknowledge", alert=alert.id)
    counted = ("accepted", "repeated", "conflicts", "replaced")
    assert [post(bridge, right)[key] for key in counted] == [120, 120, 24, 0]
    assert "24 values" in bridge.rejects("simulated")[-1].reason
    assert_as_replayed(bridge, wrong)

    receipt = post(bridge, right, replace="true", by="Ana", note="the wrong file")
    assert [receipt[key] for key in counted] == [144, 120, 0, 24]
    assert_as_replayed(bridge, right)
    assert bridge.store.alert(alert.id).resolution == "withdrawn"
    assert "corrected by Ana" in webhook.received[-1][1]["message"]
    event = bridge.store.events("simulated")[0]
    assert (event.by, event.note, event.detail[:25]) == (
        "Ana",
        "the wrong file",
        "24 stored values replaced",
    )

    order(bridge, action="undo", command=receipt["correction"])
    assert_as_replayed(bridge, wrong)
    assert [(a.id, a.acknowledged_by) for a in structural(bridge, only_open=True)] == [
        (alert.id, "Ops")
    ]
    assert titles(webhook) == ["CRITICAL structural", "Withdrawn: structural"]


def test_corrections_can_be_undone_in_any_order(rig):
    rig.post(ROWS)
    first = pd.DataFrame({"joint": [7.0]}, TIMES[:1].rename("time"))
    names = [post(rig, first + n, "b", replace="true")["correction"] for n in (0, 1)]
    seen = [values(rig)[0]]
    for name in names:
        rig.command(action="undo", command=name, by="Ops")
        seen.append(values(rig)[0])
    assert seen == [8, 8, 0]


def test_a_bad_week_is_struck_out_but_kept_and_shown(bridge, webhook):
    frame = hours(0, 24 * 9, joint_1=[10 * (24 <= n < 24 * 8) for n in range(24 * 9)])
    send(bridge, frame, 48)
    [alert] = structural(bridge)
    period = {"start": frame.index[24].isoformat(), "end": frame.index[24 * 8].isoformat()}
    struck = {"action": "exclude", "channels": ["joint_1"], **period}
    order(bridge, **struck, id="bad-week")
    assert bridge.store.alert(alert.id).ending.text == "its readings were struck out by Ops"
    shown = bridge.store.results("simulated", "joint_1").query("status == 'excluded'")
    assert shown["value"].tolist() == frame["joint_1"][24 : 24 * 8].tolist()
    assert_as_replayed(bridge, frame, simulated()[0].changed(commands=[struck]))
    assert bridge.store.alerts(category="sensor") == []

    order(bridge, action="undo", command="bad-week")
    assert_as_replayed(bridge, frame)
    assert bridge.store.alert(alert.id).resolution == alert.resolution


@pytest.mark.parametrize("how", ["exclude", "replace"])
def test_a_limit_alert_is_withdrawn_with_its_readings_and_returns_with_them(rig, how):
    now = minutes_ago(0)
    rig.post([row(minutes_ago(10), joint=1), row(now, joint=120)])
    if how == "exclude":
        period = {"start": minutes_ago(5).isoformat(), "end": minutes_ago(-5).isoformat()}
        rig.command(action="exclude", by="Ops", id="it", **period)
    else:
        post(
            rig,
            pd.DataFrame({"joint": [12]}, pd.Index([now], name="time")),
            "b",
            replace="true",
            id="it",
        )
    assert [a.resolution for a in rig.store.alerts()] == ["withdrawn"]
    assert "Beyond" not in rig.http.get("/api/v1/bridges/b").json()["headline"]
    rig.command(action="undo", command="it", by="Ops")
    assert [(a.size, a.cleared) for a in rig.store.alerts()] == [(120, None)]


@pytest.mark.parametrize("is_borne_out", [False, True])
def test_an_undone_correction_takes_back_the_limit_alert_that_only_it_raised(rig, is_borne_out):
    then = minutes_ago(10)
    rig.post([row(then, joint=12)])
    wrong = pd.DataFrame({"joint": [120]}, pd.Index([then], name="time"))
    post(rig, wrong, "b", replace="true", id="it")
    if is_borne_out:
        rig.post([row(minutes_ago(0), joint=110)])
    assert [alert.resolution for alert in rig.store.alerts()] == [None]
    rig.command(action="undo", command="it", by="Ops")
    assert [a.resolution for a in rig.store.alerts()] == [None if is_borne_out else "withdrawn"]
    assert ("Beyond" in rig.http.get("/api/v1/bridges/b").json()["headline"]) == is_borne_out


def test_an_edit_of_scale_leaves_the_past_alone_and_movement_carries_across(bridge, webhook):
    before = bridge.store.results("simulated", "joint_1")
    bridge.service.watch(edited(lambda channels: channels["joint_1"].update(scale=10)))
    true = hours(0, 24 * 10)
    send(bridge, true.assign(joint_1=(true["joint_1"] - 40) / 10), 24)  # the new gauge's zero is 40
    bridge.http.post("/api/v1/bridges/simulated/rebuild", json={"by": "Ops"})
    bridge.drain()
    after = bridge.store.results("simulated", "joint_1")
    pd.testing.assert_frame_equal(after[: len(before)], before)
    np.testing.assert_allclose(after["value"][-200:], true["joint_1"][-201:-1] - 40)
    assert after["residual"][-200:].abs().max() < 1
    assert abs(after["movement"].iloc[-1] - before["movement"].iloc[-1]) < 0.5
    assert titles(webhook) == []
    assert "joint_1 scale: 1 → 10" in bridge.store.events("simulated")[-1].detail


def test_an_edit_of_scale_that_a_calibration_overrules_is_said_to_have_no_effect(bridge):
    dated = [{"from": hours(0, 1).index[0], "scale": 1}]
    send(bridge, hours(0, 24), 24)
    bridge.service.watch(edited(lambda each: each["joint_1"].update(scale=10, calibrations=dated)))
    bridge.drain()
    assert "have no effect, as its calibration" in bridge.http.get("/bridges/simulated").text


def test_a_calibration_dated_in_the_past_revises_it(bridge):
    frame = hours(0, 48)
    raw = frame.assign(joint_1=frame["joint_1"] * 2)
    send(bridge, raw, 24)
    [alert] = structural(bridge)
    dated = [{"from": frame.index[0], "scale": 0.5}]
    bridge.service.watch(
        site := edited(lambda channels: channels["joint_1"].update(calibrations=dated))
    )
    bridge.drain()
    assert bridge.store.alert(alert.id).resolution == "withdrawn"
    assert_as_replayed(bridge, raw, site)


def test_a_renamed_channel_keeps_its_readings_results_and_alerts(bridge, webhook):
    send(bridge, hours(0, 24, joint_1=10))
    [alert] = bridge.store.open_alerts()
    bridge.service.watch(edited(lambda channels: channels.update(north=channels.pop("joint_1"))))
    bridge.drain()
    assert "formerly = [&#34;joint_1&#34;]" in bridge.http.get("/bridges/simulated").text

    def rename(channels):
        channels["north"] = channels.pop("joint_1") | {"formerly": ["joint_1"]}

    bridge.service.watch(site := edited(rename))
    frame = hours(0, 24 * 9, joint_1=[10 * (n < 48) for n in range(24 * 9)])
    post(bridge, frame[24:48])  # its logger still uses the old name
    post(bridge, (frame := frame.rename(columns=site.renamed))[48:])
    assert_as_replayed(bridge, frame, site)
    [same] = structural(bridge)
    assert (same.id, same.channels, same.resolution) == (
        alert.id,
        ("north",),
        "the channels have returned",
    )
    assert titles(webhook) == ["CRITICAL structural", "Cleared: structural"]


@pytest.mark.parametrize("cause", ["under another name", "it has been retired"])
def test_a_silence_ends_once_an_edit_explains_it(bridge, cause):
    def explain(channels):
        if "retired" in cause:
            channels["crack_1"]["retired"] = frame.index[0]
        else:
            channels["new"] = channels.pop("crack_1") | {"formerly": ["crack_1"]}

    send(bridge, frame := hours(0, 72).rename(columns={"crack_1": "new"}), 24)
    [alert] = bridge.store.open_alerts()
    bridge.service.watch(edited(explain))
    bridge.drain()
    assert cause in bridge.store.alert(alert.id).resolution
    if "retired" in cause:
        bridge.service.watch(edited(lambda channels: None))
        bridge.drain()
        assert [each.id for each in bridge.store.open_alerts()] == [alert.id]


def test_a_retired_channel_is_no_longer_missed(bridge, webhook):
    send(bridge, (frame := hours(0, 96)).drop(columns="crack_1")[:72], 24)
    [alert] = bridge.store.open_alerts()
    bridge.service.watch(
        edited(lambda channels: channels["crack_1"].update(retired=frame.index[72]))
    )
    send(bridge, frame.drop(columns="crack_1")[72:], 24)
    assert bridge.store.alert(alert.id).resolution == "it has been retired"
    with later(95 * 3600):
        assert (
            bridge.http.get("/api/v1/bridges/simulated").json()["headline"]
            == "Behaving as expected"
        )


def test_retention_loses_no_result_and_a_rebuild_is_whole(tmp_path):
    site = parse_site(SITE.replace("[channels]", 'interval = "1h"\n[channels]'))
    rig = Rig(tmp_path, [site], retention="0.001s")
    rig.post(ROWS)
    before = rig.store.results("b", "joint")
    for _ in range(4):
        tick(rig, minutes_ago(0))
        rig.service.workers["b"].save()
    rig.service.prune()
    assert len(rig.raw()) == len(ROWS) / 2
    assert rig.post(ROWS[8:9]).json()["repeated"] == 2
    rig.http.post("/api/v1/bridges/b/rebuild", json={"by": "Ops"})
    rig.drain()
    pd.testing.assert_frame_equal(rig.store.results("b", "joint"), before)

    post(rig, pd.DataFrame({"joint": [3.0]}, TIMES[3:4].rename("time")), "b", replace="true")
    assert values(rig) == pytest.approx([3, *before["value"][1:]])


def test_a_monthly_survey_is_judged_by_its_own_rhythm(tmp_path):
    site = SITE.replace("[channels]", 'interval = "6h"\n[channels]\nsurvey = { kind = "other" }')
    rig, times = Rig(tmp_path, [site]), pd.date_range(end=minutes_ago(0), periods=400, freq="6h")
    frame = pd.DataFrame(
        {"joint": np.sin(range(400)), "deck": np.cos(range(400))}, times.rename("time")
    )
    frame.loc[times[::120], "survey"] = [1.0, 1.2, 1.1, 1.3]
    post(rig, frame, "b")
    assert rig.store.open_alerts() == []
    channels = rig.http.get("/api/v1/bridges/b").json()["channels"]
    assert {each["name"]: each["value"] for each in channels}["survey"] == pytest.approx(1.3)


@pytest.mark.parametrize("first", [True, False])
def test_two_rows_dated_2010_are_set_aside(rig, first):
    strays = [row("2010-01-01 00:00Z", joint=9), row("2010-01-01 00:10Z", joint=9)]
    current = [row(minutes_ago(30 - 10 * n), joint=n, deck=1) for n in range(4)]
    for rows in (strays, current) if first else (current, strays):
        rig.post(rows)
    assert values(rig) == [0, 1, 2]
    said = [e.error for e in rig.store.events("b")] + [each.reason for each in rig.rejects()]
    assert "2010-01-01" in said[0]


def test_years_without_readings_leave_few_results(rig):
    times = pd.date_range("2015-01-01", periods=500, freq="10min", tz="UTC")
    rig.post([row(time, joint=n % 7, deck=n % 5) for n, time in enumerate(times)])
    rig.post([row(minutes_ago(10), joint=4, deck=1), row(minutes_ago(0), joint=2, deck=1)])
    assert len(values(rig)) < 20_000
    assert values(rig)[-1] == 4


def test_current_readings_are_judged_while_the_past_is_and_the_console_says_so(bridge):
    bridge.http.post("/api/v1/bridges/simulated/rebuild", json={"by": "Ops"})
    worker = bridge.service.workers["simulated"]
    while not getattr(bridge.store.state("simulated").status.revising, "done", 0):
        worker.work(wait=1)
    offset = bridge.gateway.accept("simulated", Parsed(hours(0, 12, joint_1=20)), "test").offset
    bridge.drain(["limits"])
    worker.work(wait=0)
    assert [a.channels[0] for a in structural(bridge)] == ["joint_1"]
    assert "Judging again" in bridge.http.get("/bridges/simulated").text
    assert bridge.http.get("/api/v1/bridges/simulated/progress").json()["offset"] < offset - 1
    bridge.drain()
    assert "Judging again" not in bridge.http.get("/bridges/simulated").text


def test_what_late_readings_do_not_bear_out_is_withdrawn(bridge, webhook):
    frame = hours(0, 72)
    send(bridge, frame.assign(joint_1=frame["joint_1"] + 10), 24)
    [alert] = structural(bridge)
    halves = frame[["joint_1"]].shift(freq="30min") - 10  # each step's mean is as it should be
    post(bridge, halves)
    assert bridge.store.alert(alert.id).resolution == "withdrawn"
    assert "came late do not bear it out" in webhook.received[-1][1]["message"]


def test_a_dismissal_holds_through_a_revision(bridge, webhook):
    send(bridge, hours(0, 48, joint_1=10).drop(columns="temperature_2"), 24)
    [alert] = structural(bridge)
    order(bridge, action="dismiss", alert=alert.id)
    post(bridge, hours(0, 48)[["temperature_2"]])
    send(bridge, hours(48, 96, joint_1=10), 24)
    assert [(a.id, a.resolution) for a in structural(bridge)] == [
        (alert.id, "dismissed as false by Ops")
    ]
    assert [t for t in titles(webhook) if "structural" in t] == [
        "CRITICAL structural",
        "Cleared: structural",
    ]


@pytest.mark.parametrize(
    "lost", ["snapshots/simulated/checkpoints/*", "snapshots/**/0*", "records/*/*"]
)
def test_what_is_lost_is_made_again(bridge, lost):
    frame = hours(0, 48)
    send(bridge, frame.drop(columns=NORTH), 24)
    bridge.service.workers["simulated"].save()
    bridge.service.close()
    files = list(bridge.folder.path.glob(lost))
    assert files
    for file in files:
        file.unlink()
    rig = Rig(bridge.folder.path, [simulated()[0]], max_ahead="60d")
    post(rig, frame[NORTH])
    assert_as_replayed(rig, frame)
