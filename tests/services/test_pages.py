"""What pages the engineer on call, and what does not: through the service, to a webhook."""

import re
import threading

import pandas as pd
import pytest

from services.delivery_support import later
from services.harness import PATIENCE, SITE, Rig, eventually, minutes_ago, row
from services.learnt import edited, hours, order, send, simulated
from services.test_notifications import AMBER, RED, notify
from spanwatch import Site
from spanwatch.site.file import parse_site
from spanwatch_services.detector.judge import Judge
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.messages import Tick

CLEARED, OVER = "Cleared: limit alert on Test bridge: joint", f"{RED} (already over)"


@pytest.fixture
def routes(webhook):
    return [{"name": "duty", "to": [webhook.url("duty")], "categories": ["limit"]}]


@pytest.fixture
def rig(tmp_path, routes):
    """Its readings may run days ahead of the clock."""
    return Rig(tmp_path, routes=routes, max_ahead="30d")


def joints(rig, first_minutes_ago, *values, every=10):
    start = minutes_ago(first_minutes_ago)
    rows = [row(start + pd.Timedelta(minutes=every * n), joint=v) for n, v in enumerate(values)]
    response = rig.post(rows)
    notify(rig)
    return response


def limits(rig):
    return rig.store.alerts(category="limit")


def respond(rig, action, by="Ops", **keys):
    response = rig.command(action=action, alert=limits(rig)[-1].id, by=by, **keys)
    notify(rig)
    return response


def headline(rig, bridge="b"):
    return rig.http.get(f"/api/v1/bridges/{bridge}").json()["headline"]


def test_a_dismissed_glitch_does_not_hide_what_comes_next(rig, webhook):
    joints(rig, 20, 102)
    respond(rig, "dismiss")
    assert headline(rig) == "Beyond a limit at joint"
    joints(rig, 10, 150)
    joints(rig, 0, 300)
    assert webhook.titles("duty") == [RED, CLEARED, RED, f"Worse: {RED}"]
    assert [(a.size, bool(a.cleared)) for a in limits(rig)] == [(102, True), (300, False)]


def test_a_channel_in_amber_pages_each_time_that_it_passes_red(rig, webhook):
    joints(rig, 20, 60, 130, 60)
    respond(rig, "acknowledge")
    joints(rig, -10, *[60] * 72, every=60)
    joints(rig, -4400, *[105] * 24, every=60)
    assert webhook.titles("duty") == [RED, f"Worse: {RED}"]
    [alert] = limits(rig)
    assert (alert.acknowledged_by, [r.size for r in alert.reports]) == (None, [60, 130, 105])


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("rows_at_once", [36, 5])
def test_an_excursion_in_a_backlog_pages_once_as_over(
    tmp_path, routes, webhook, newest_first, rows_at_once
):
    rig = Rig(tmp_path, routes=routes)
    rig.post([row(minutes_ago(0 if newest_first else 59), joint=1)])
    values = [1] * 10 + [120, 130] + [1] * 24
    for start in range(0, 36, rows_at_once):
        joints(rig, 360 - 10 * start, *values[start : start + rows_at_once])
    notify(rig, later=60)
    assert webhook.titles("duty") == [OVER]
    assert "reached 130 mm" in webhook.received[0][1]["message"]


def test_a_new_bridges_history_is_quiet_but_a_logger_that_is_always_late_is_not(
    tmp_path, routes, webhook
):
    rig = Rig(tmp_path, routes=routes, settle="0.001s")
    joints(rig, 100_000, 1, 120, *[1] * 12)
    joints(rig, 50_000, 1, 120, *[1] * 12)
    assert (webhook.received, len(limits(rig))) == ([], 2)
    joints(rig, 600, 1, 120, *[1] * 12)
    assert webhook.titles("duty") == [OVER]


def test_history_that_ends_past_red_is_told_once_a_current_reading_bears_it_out(rig, webhook):
    joints(rig, 300, 150, 140, 140)
    assert webhook.received == []
    joints(rig, 0, 120)
    joints(rig, 900, 1)
    assert webhook.titles("duty") == [RED]


@pytest.mark.parametrize(
    ("reading", "doubt"),
    [
        ({"joint": 150, "minutes": 1}, "repeats the time"),
        ({"joint": 900, "minutes": 0}, "outside the range"),
        ({"deck": 300, "minutes": 0}, "outside the range"),
        ({"joint": 150, "minutes": -65}, "dated in the future"),
    ],
)
def test_a_red_reading_that_is_in_doubt_pages_and_says_so(
    tmp_path, routes, webhook, reading, doubt
):
    site = SITE.replace('"mm",', '"mm", range = [0, 500],').replace('"°C"', '"°C", red.high = 70')
    rig, now = Rig(tmp_path, [site], routes=routes), minutes_ago(0)
    rig.post([row(now - pd.Timedelta(minutes=1), joint=1, deck=1)])
    values = {key: value for key, value in reading.items() if key != "minutes"}
    rig.post([row(now - pd.Timedelta(minutes=reading["minutes"]), **values)])
    notify(rig)
    [(_, message)] = webhook.received
    assert message["title"].startswith("CRITICAL limit alert")
    assert re.search(f"This reading is in doubt: .*{doubt}", message["message"])
    assert limits(rig)[0].raised < now + pd.Timedelta(minutes=30)


def test_a_limit_applies_at_once_although_its_edit_changes_the_interval(rig, webhook):
    joints(rig, 10, 1)
    edited = SITE.replace("[channels]", 'interval = "1h"\n[channels]')
    rig.service.watch(parse_site(f"{edited}tilt = {{ kind = 'tilt', red.high = 1 }}"))
    rig.post([row(minutes_ago(0), tilt=2)])
    notify(rig)
    assert webhook.titles("duty") == [RED.replace("joint", "tilt")]
    assert headline(rig) == "Beyond a limit at tilt"


def test_undoing_an_old_acknowledgement_leaves_a_later_one(rig):
    joints(rig, 10, 60)
    respond(rig, "acknowledge", "Ana", id="first")
    joints(rig, 0, 120)
    respond(rig, "acknowledge", "Ben")
    respond(rig, "acknowledge", "Cy")
    rig.command(action="undo", command="first", by="Ana")
    [alert] = limits(rig)
    assert (alert.acknowledged_by, [each.by for each in alert.responses]) == ("Ben", ["Ben", "Cy"])


def test_a_response_to_an_alert_that_has_worsened_since_is_refused(rig):
    joints(rig, 10, 60)
    page = rig.http.get(f"/alerts/{limits(rig)[0].id}").text
    joints(rig, 0, 120)
    assert respond(rig, "dismiss", stage=0).status_code == 409
    form = {"action": "dismiss", "alert": limits(rig)[0].id, "by": "Ops"}
    form["shown"] = re.search(r'name="shown" value="([^"]+)"', page)[1]
    assert "has worsened since" in rig.request_with_detector("/bridges/b/commands", data=form).text
    assert limits(rig)[0].cleared is None


def test_a_dismissal_that_crosses_a_worsening_in_the_log_has_no_hold(rig, webhook):
    joints(rig, 10, 60)
    rig.http.post("/api/v1/bridges/b/readings", json=[row(minutes_ago(0), joint=120)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("spanwatch_services.console.commands.OUTCOME_SECONDS", 0)
        order = {"action": "dismiss", "alert": limits(rig)[0].id, "by": "Ops"}
        assert rig.http.post("/api/v1/bridges/b/commands", json=order).status_code == 202
    rig.drain(["detector"])
    rig.drain()
    notify(rig)
    assert (limits(rig)[0].cleared, webhook.titles("duty")) == (None, [AMBER, f"Now {RED}"])


def test_limits_and_commands_wait_for_no_rebuild(rig, webhook, monkeypatch):
    begun, released, revise = threading.Event(), threading.Event(), Judge.revise

    def slowly(*arguments):
        begun.set()
        assert released.wait(PATIENCE)
        return revise(*arguments)

    joints(rig, 30, 1, 2, 3)
    monkeypatch.setattr(Judge, "revise", slowly)
    monkeypatch.setattr("spanwatch_services.runtime.bridge_state.BEHIND_SECONDS", 0)
    rig.service.start()
    try:
        rig.http.post("/api/v1/bridges/b/rebuild", json={"by": "Ops"})
        assert begun.wait(PATIENCE)
        rig.gateway.append("b", [Tick(now=minutes_ago(0))])
        eventually(lambda: headline(rig) == "Not judged yet")
        rig.http.post("/api/v1/bridges/b/readings", json=[row(minutes_ago(0), joint=120)])
        eventually(lambda: webhook.received)
        order = {"action": "acknowledge", "alert": limits(rig)[0].id, "by": "Ops"}
        assert rig.http.post("/api/v1/bridges/b/commands", json=order).status_code == 200
        during = limits(rig)
        released.set()
        eventually(lambda: not rig.log.backlog("b"))
    finally:
        released.set()
        assert rig.service.jobs.stop()
    assert (webhook.titles("duty"), limits(rig), during[0].acknowledged_by) == (
        [RED],
        during,
        "Ops",
    )


def test_limits_page_although_the_detector_never_starts(tmp_path, routes, webhook, monkeypatch):
    monkeypatch.setattr(Rig.drain, "__defaults__", (["limits"],))
    rig = Rig(tmp_path, routes=routes)
    joints(rig, 0, 120)
    assert webhook.titles("duty") == [RED]
    assert rig.http.get(f"/alerts/{limits(rig)[0].id}").status_code == 200
    assert limits(rig)[0].id in rig.http.get("/metrics").text


def test_an_alert_that_could_not_be_stored_is_tried_again(rig, webhook, monkeypatch):
    def refuse(output):
        raise Unavailable("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(rig.store, "apply", refuse)
        for _ in range(3):
            with pytest.raises(Unavailable):
                joints(rig, 0, 120)
    rig.drain()
    notify(rig)
    assert webhook.titles("duty") == [RED]


def test_health_fails_if_a_reading_could_not_meet_its_limits(rig, monkeypatch):
    monkeypatch.setattr("spanwatch.monitor.limits.limits.Limits.check", lambda *_: 1 / 0)
    rig.http.post("/api/v1/bridges/b/readings", json=[row(minutes_ago(0), joint=120)])
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            rig.drain()
    rig.drain()
    assert (rig.http.get("/healthz").status_code, headline(rig)) == (503, "Not being monitored")


def test_health_fails_while_the_limits_are_behind(rig):
    for minutes in (10, 0):
        rig.http.post("/api/v1/bridges/b/readings", json=[row(minutes_ago(minutes), joint=1)])
    with later(120):
        rig.service.limits["b"].work(wait=0)
        assert "behind the log" in rig.http.get("/healthz").json()["problems"]["limits of b"]
        rig.drain()
    assert rig.http.get("/healthz").status_code == 200


def test_a_bridge_that_was_never_current_and_has_stopped_gets_one_warning(tmp_path, webhook):
    rig = Rig(tmp_path, routes=[{"name": "duty", "to": [webhook.url("duty")]}], settle="1h")
    joints(rig, 5 * 1440 + 30, 1, 2, 3)
    rig.gateway.append("b", [Tick(now=minutes_ago(0))])
    rig.drain()
    assert rig.store.alerts() == []
    rig = Rig(tmp_path, routes=[{"name": "duty", "to": [webhook.url("duty")]}], settle="0.001s")
    for _ in range(3):
        rig.gateway.append("b", [Tick(now=minutes_ago(0))])
        rig.drain()
        notify(rig)
    assert webhook.titles("duty") == ["WARNING sensor alert on Test bridge: joint and deck"]
    joints(rig, 0, 4)
    [alert] = [each for each in rig.store.alerts() if each.type == "not_current"]
    assert alert.resolution == "recent readings have come"


# The rest need a bridge that has been learnt.


def test_an_acknowledged_drift_pages_again_each_time_that_it_doubles(bridge, webhook):
    send(bridge, hours(0, 48, joint_1=3))
    [alert] = bridge.store.open_alerts()
    order(bridge, action="acknowledge", alert=alert.id)
    for day in range(2, 20):
        ramp = [3 + 1.5 * (day - 2 + hour / 24) for hour in range(24)]
        send(bridge, hours(24 * day, 24 * day + 24, joint_1=ramp))
        for each in bridge.store.open_alerts():
            if not each.acknowledged_by:
                order(bridge, action="acknowledge", alert=each.id)
    sizes = [report.size for report in bridge.store.alert(alert.id).reports]
    assert [round(size / sizes[0]) for size in sizes] == pytest.approx([1, 2, 4, 9], rel=0.3)
    told = [each["title"] for _, each in webhook.received if alert.id in each["message"]]
    assert [title.split()[0] for title in told] == ["CRITICAL", "Worse:", "Worse:", "Worse:"]


@pytest.mark.parametrize("after_hours", [12, 96])
def test_an_acknowledged_step_that_leaps_pages_within_hours(bridge, webhook, after_hours):
    send(bridge, hours(0, after_hours, joint_1=3))
    order(bridge, action="acknowledge", alert=bridge.store.open_alerts()[0].id)
    send(bridge, hours(after_hours, after_hours + 9, joint_1=30), rows=1)
    assert len([title for title in webhook.titles("duty") if "CRITICAL structural" in title]) >= 2
    assert max(a.size for a in bridge.store.open_alerts() if not a.acknowledged_by) > 20


@pytest.mark.parametrize(
    "change",
    [
        lambda channels: channels["joint_1"].update(scale=1.01),
        lambda channels: channels["joint_1"].update(kind="other"),
        lambda channels: channels.update(north_joint=channels.pop("joint_1")),
    ],
)
def test_no_edit_of_its_channel_ends_an_alert(bridge, webhook, change):
    send(bridge, hours(0, 24, joint_1=10))
    [alert] = bridge.store.open_alerts()
    bridge.service.watch(site := edited(change))
    after = hours(24, 24 * 14, joint_1=10)
    send(
        bridge,
        after if "joint_1" in site.channels else after.rename(columns={"joint_1": "north_joint"}),
        48,
    )
    assert bridge.store.alert(alert.id).cleared is None
    assert not any("Cleared" in title and "joint_1" in title for title in webhook.titles("duty"))
    assert bridge.store.alert(alert.id).is_unfollowed == ("joint_1" not in site.channels)
    assert bridge.store.state("simulated").latest[site.names[-1]]["status"] == 0  # watched again


def test_a_rebuild_finds_an_open_alert_again_and_follows_it_to_its_end(bridge, webhook):
    send(bridge, hours(0, 48, joint_1=10))
    order(bridge, action="acknowledge", alert=bridge.store.open_alerts()[0].id)
    before = bridge.store.alerts()
    bridge.service.watch(
        Site.model_validate(
            simulated()[0].model_dump()
            | {"bridge": {"id": "simulated", "name": "Simulated bridge", "interval": "2h"}}
        )
    )
    bridge.http.post("/api/v1/bridges/simulated/rebuild", json={"by": "Ops"})
    bridge.drain()
    [same] = [each for each in bridge.store.open_alerts() if not each.is_notice]
    assert (same.id, same.reports, same.acknowledged_by) == (
        before[-1].id,
        before[-1].reports,
        "Ops",
    )
    send(bridge, hours(48, 24 * 9), 24)
    assert bridge.store.alert(before[-1].id).resolution == "the channels have returned"
    assert len(webhook.titles("duty")) == 2


def test_one_loggers_silence_does_not_keep_the_others_from_being_judged(bridge, webhook):
    north = hours(0, 10, joint_1=20)[["joint_1", "strain_1", "temperature_1"]].assign(strain_1=5.0)
    send(bridge, north, rows=1)
    found = {(a.category, a.channels[0]): a for a in bridge.store.open_alerts()}
    assert set(found) == {("structural", "joint_1"), ("sensor", "strain_1")}
    assert len(webhook.titles("duty")) == 2
    with later(10 * 3600):
        channels = bridge.http.get("/api/v1/bridges/simulated").json()["channels"]
    assert [each["name"] for each in channels if each["tone"] == "good"] == ["temperature_1"]

    send(bridge, hours(0, 10).drop(columns=north.columns), rows=10)  # its backlog is not lost
    send(bridge, hours(10, 30, joint_1=20).assign(strain_1=5.0))
    assert bridge.store.results("simulated", "tilt_1")["value"].notna().all()
    assert {a.id for a in bridge.store.open_alerts()} == {a.id for a in found.values()}
    assert len(webhook.titles("duty")) == 2


def test_a_logger_within_its_stated_delay_is_no_fault_and_holds_up_no_alert(bridge):
    settings = simulated()[0].model_dump() | {"sources": {"south": {"delay": "24h"}}}
    bridge.service.watch(Site.model_validate(settings))
    north = ["joint_1", "strain_1", "temperature_1"]
    send(bridge, hours(0, 10)[north], rows=1)
    assert headline(bridge, "simulated") == "Behaving as expected"
    send(bridge, hours(10, 20, joint_1=20)[north], rows=1)
    assert headline(bridge, "simulated") == "Structural change at joint_1"


def test_channels_that_nothing_has_judged_do_not_look_healthy(bridge, monkeypatch):
    monkeypatch.setattr("spanwatch_services.detector.judge.Judge.advance", lambda *_: None)
    monkeypatch.setattr("spanwatch_services.detector.judge.Judge.due_in", lambda *_: 999)
    send(bridge, hours(0, 10)[["joint_1", "strain_1", "temperature_1"]])
    standing = bridge.http.get("/api/v1/bridges/simulated").json()
    states = {each["name"]: each["state"] for each in standing["channels"]}
    assert (states["joint_1"], standing["tone"]) == ("Not judged yet", "warning")


def test_the_console_asks_before_a_rebaseline_closes_another_alert(bridge):
    send(bridge, hours(0, 24 * 6, joint_1=20), 24)
    send(bridge, hours(24 * 6, 24 * 8, joint_1=28), 24)
    first, second = [a for a in bridge.store.open_alerts() if a.channels[0] == "joint_1"]
    page = bridge.http.get(f"/alerts/{second.id}").text

    def submit(text):
        form = re.search(r'aria-label="Re-baseline">(.*?)</form>', text, re.DOTALL)[1]
        data = {"by": ["Ops"]}
        for tag in re.findall("<input[^>]*>", form):
            if (found := re.search(r'name="(\w+)" value="([^"]*)"', tag)) and (
                "checkbox" not in tag or "checked" in tag
            ):
                data[found[1]] = [*data.get(found[1], []), found[2]]
        return bridge.request_with_detector("/bridges/simulated/commands", data=data)

    asked = submit(page)
    assert (asked.status_code, first.summary in asked.text) == (200, True)
    assert len(bridge.store.open_alerts()) == 2
    assert submit(asked.text).status_code == 303
    assert [alert.id for alert in bridge.store.open_alerts()] == [first.id]
