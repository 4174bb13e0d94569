"""Limits wait for nothing that is ahead of them in the log."""

import threading
from contextlib import closing
from functools import partial

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from services.harness import PATIENCE, SITE, Rig, eventually, free_port, minutes_ago, row
from services.test_notifications import AMBER, RED, notify
from spanwatch import Monitor
from spanwatch.commands import Acknowledge, Dismiss, Maintenance, Rebaseline, Undo
from spanwatch.site_file import parse_site
from spanwatch_services.detector import detector
from spanwatch_services.detector.lookout import Lookout
from spanwatch_services.detector.snapshots import Snapshots
from spanwatch_services.detector.worker import Worker
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.messages import Order, Readings, Rebuild, SiteChange, Tick
from spanwatch_services.runtime.outputs import Output, Status
from spanwatch_services.runtime.sqlite_log import SqliteLog
from spanwatch_services.store import Store, series

CLEARED = "Cleared: limit alert on Test bridge: joint"
TWIST = 'twist = { kind = "tilt", formula = "joint - deck", red = { high = 30 } }'


@pytest.fixture
def routes(webhook):
    return [{"name": "duty", "to": [webhook.url("duty")], "categories": ["limit"]}]


@pytest.fixture
def rig(tmp_path, routes):
    return Rig(tmp_path, routes=routes)


def send(rig, *rows):
    """Onto the log, with the detector left where it is."""
    for each in rows:
        rig.http.post("/api/v1/bridges/b/readings", json=[each]).raise_for_status()


def history(*joints):
    """Hourly, and ending two hours ago."""
    return [row(minutes_ago(60 * (len(joints) + 1 - n)), joint=v) for n, v in enumerate(joints)]


def look(rig):
    while rig.service.workers["b"].lookout.read_ahead():
        pass
    notify(rig)


def catch_up(rig):
    """People are told what is due after every entry."""
    while rig.log.backlog("b"):
        rig.service.workers["b"].work(wait=0)
        notify(rig)


def limits(rig):
    return rig.store.alerts(category="limit")


def test_a_red_reading_is_told_while_a_rebuild_is_under_way(rig, webhook, monkeypatch):
    begun, released, relearn = threading.Event(), threading.Event(), detector.relearn

    def slowly(*arguments):
        begun.set()
        assert released.wait(PATIENCE)
        return relearn(*arguments)

    monkeypatch.setattr(detector, "relearn", slowly)
    rig.post(history(1, 2, 3))
    rig.service.start()
    try:
        rig.http.post("/api/v1/bridges/b/rebuild", json={"by": "Ops"})
        assert begun.wait(PATIENCE)
        send(rig, row(minutes_ago(0), joint=120))
        eventually(lambda: webhook.received)
        early = limits(rig)
        released.set()
        eventually(lambda: not rig.log.backlog("b"))
    finally:
        released.set()
        assert rig.service.jobs.stop()
    notify(rig)
    assert (webhook.titles("duty"), limits(rig)) == ([RED], early)


def test_a_red_reading_behind_history_is_told_once_and_the_history_never(rig, webhook):
    send(rig, *history(1, 120, 2, 3, 4))
    look(rig)
    assert limits(rig) == []
    send(rig, row(minutes_ago(0), joint=130))
    look(rig)
    assert webhook.titles("duty") == [RED]
    catch_up(rig)
    assert webhook.titles("duty") == [RED]
    assert [(a.size, bool(a.cleared)) for a in limits(rig)] == [(120, True), (130, False)]


def test_an_alert_from_history_is_not_held_back_once_a_current_reading_confirms_it(rig, webhook):
    first, *others = history(150, 140, 140)
    rig.post([first])
    send(rig, *others)
    look(rig)
    assert webhook.received == []
    send(rig, row(minutes_ago(0), joint=120))  # no worse, so the alert itself does not change
    look(rig)
    assert webhook.titles("duty") == [RED]


def test_the_detectors_older_word_does_not_undo_an_early_alert(rig, webhook):
    rig.post([row(minutes_ago(30), joint=60)])
    notify(rig)
    send(rig, row(minutes_ago(20), joint=70), row(minutes_ago(10), joint=120))
    look(rig)
    rig.service.workers["b"].work(wait=0)
    assert [(a.severity, a.size) for a in limits(rig)] == [("critical", 120)]
    catch_up(rig)
    assert webhook.titles("duty") == [AMBER, f"Now {RED}"]


def test_a_restart_neither_clears_nor_repeats_an_early_alert(rig, routes, webhook, tmp_path):
    send(rig, *history(1, 2, 3), row(minutes_ago(0), joint=120))
    look(rig)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Rig, "drain", lambda self: None)
        rig = Rig(tmp_path, routes=routes)
    catch_up(rig)
    assert webhook.titles("duty") == [RED]


def test_an_early_alert_that_could_not_be_stored_is_tried_again(rig, webhook, monkeypatch):
    def refuse(output):
        raise Unavailable("the disk is full")

    send(rig, row(minutes_ago(0), joint=120))
    with monkeypatch.context() as patch:
        patch.setattr(rig.store, "apply", refuse)
        with pytest.raises(Unavailable):
            look(rig)
    look(rig)
    assert webhook.titles("duty") == [RED]


def test_commands_and_site_edits_count_before_the_detector_has_reached_them(rig, webhook):
    works = Maintenance(start=minutes_ago(55), end=minutes_ago(45))
    rig.log.append("b", [Order(command=works)])
    send(rig, row(minutes_ago(50), joint=60))
    rig.gateway.set_site(parse_site(SITE.replace("high = 50", "high = 80")))
    send(rig, row(minutes_ago(40), joint=70))
    look(rig)
    assert limits(rig) == []
    send(rig, row(minutes_ago(30), joint=90))
    look(rig)
    rig.log.append("b", [Order(command=Dismiss(alert=limits(rig)[0].id))])
    send(rig, row(minutes_ago(20), joint=95))
    look(rig)
    assert webhook.titles("duty") == [AMBER, CLEARED]
    catch_up(rig)
    assert webhook.titles("duty") == [AMBER, CLEARED]


def test_a_formula_whose_inputs_come_apart_does_not_wait_either(tmp_path):
    rig, then = Rig(tmp_path, [SITE + TWIST]), minutes_ago(20)
    send(rig, row(then, joint=45), row(then, deck=5), row(minutes_ago(0), joint=1, deck=5))
    look(rig)
    assert [(a.channels, a.size) for a in limits(rig)] == [(("twist",), 40)]


def test_a_formula_that_an_edit_adds_is_applied_to_the_steps_still_open(rig):
    send(rig, row(minutes_ago(20), joint=45, deck=5))
    rig.gateway.set_site(parse_site(SITE + TWIST))
    send(rig, row(minutes_ago(10), joint=1, deck=5), row(minutes_ago(0), joint=48, deck=5))
    look(rig)
    early = limits(rig)
    catch_up(rig)
    assert limits(rig) == early != []


def test_an_early_alert_that_a_rebuild_does_not_bear_out_is_closed_for_good(rig, webhook):
    rig.post([row(minutes_ago(40), joint=90)])
    stricter = parse_site(SITE.replace("high = 50", "high = 5"))
    rig.post([row(minutes_ago(50), joint=10)])  # by which the rebuild begins the alert earlier
    rig.log.append("b", [Rebuild(site=stricter, by="Ops")])
    send(rig, row(minutes_ago(30), joint=120))
    look(rig)
    [guess] = limits(rig)
    send(rig, row(minutes_ago(20), joint=130))
    for _ in range(2):
        rig.service.workers["b"].work(wait=0)
    look(rig)
    assert rig.store.alert(guess.id).cleared
    catch_up(rig)
    [alert] = rig.store.alerts(only_open=True)
    assert (alert.size, alert.onset < guess.onset) == (130, True)


def test_an_early_alert_ends_as_the_detector_ended_it_on_the_way(tmp_path):
    store, frame = Store(tmp_path / "store.db"), pd.DataFrame({"joint": [120]}, [minutes_ago(0)])
    [alert] = Monitor(parse_site(SITE)).process(frame).alerts
    ended = alert.model_copy(update={"cleared": alert.raised, "resolution": "the detector's"})
    output = partial(Output, bridge="b", received=0)
    store.apply(output(offset=5, alerts=[alert], early=True))
    store.apply(output(offset=3, alerts=[ended], status=Status()))
    assert store.alerts() == [alert]
    store.apply(output(offset=5, status=Status()))
    assert store.alerts() == [ended]


def test_alerts_can_be_stored_while_a_rebuild_deletes_the_old_results(rig, monkeypatch):
    rig.post([row(minutes_ago(1440 * days), joint=1, deck=2) for days in (2.5, 2, 1.5, 1)])
    forget, writing, transactions = series.forget_chunks, rig.store.database.writing, []

    def begin():
        transactions.append(set())
        return writing()

    def noting(db, bridge, channel, start):
        count = "SELECT count(*) FROM chunks WHERE channel = ? AND first >= ?"
        if db.execute(count, [channel, start]).fetchone()[0] > 1:  # more than the latest day
            transactions[-1].add(channel)
        forget(db, bridge, channel, start)

    monkeypatch.setattr(rig.store.database, "writing", begin)
    monkeypatch.setattr(series, "forget_chunks", noting)
    rig.http.post("/api/v1/bridges/b/rebuild", json={"by": "Ops"})
    rig.drain()
    assert sorted(sorted(each) for each in transactions if each) == [["deck"], ["joint"]]


def test_influxdb_is_given_only_what_the_detector_has_confirmed(tmp_path):
    rig = Rig(tmp_path, influxdb={"url": f"http://127.0.0.1:{free_port()}"})  # never called
    send(rig, row(minutes_ago(0), joint=120))
    look(rig)
    assert len(limits(rig)) == 1
    assert [value for _, _, value in rig.service.spool.samples()] == [0, 0]


SITES = [parse_site(text) for text in (SITE, SITE + TWIST, SITE.replace("= 100", "= 55"))]
values = st.sampled_from([0, 0, 40, 60, 70, 120, 150])
gaps = st.sampled_from([5, 5, 70, -20, 2000])  # in minutes
happenings = st.one_of(
    st.tuples(st.just("readings"), gaps, st.sampled_from(["joint", "deck", "both"]), values),
    st.tuples(st.just("readings"), gaps, st.just("both"), values),
    st.tuples(st.sampled_from(["acknowledge", "dismiss", "maintenance", "rebaseline", "undo"])),
    st.tuples(st.just("tick")),
    st.tuples(st.just("site"), st.sampled_from(SITES)),
)


def story(events):
    """Its messages, and the alerts that a monitor of its own makes of them."""
    monitor, messages, alerts = Monitor(SITES[0]), [SiteChange(site=SITES[0])], {}
    now, live = minutes_ago(102), False
    for number, (kind, *details) in enumerate(events):
        commands = [
            *(Acknowledge(alert=a.id) for a in monitor.open_alerts if a.category == "limit"),
            *(Dismiss(alert=a.id) for a in monitor.open_alerts if a.category == "limit"),
            *(Undo(command=name) for name in reversed(monitor.commands)),
            Maintenance(start=now, end=now + pd.Timedelta("80min")),
            Rebaseline(since=now, channels=["joint"]),
        ]
        if kind == "readings":
            gap, which, value = details
            now += pd.Timedelta(minutes=gap, seconds=1)
            live |= now > minutes_ago(60)
            frame = pd.DataFrame({"joint": value, "deck": number / 8}, [now], dtype=float)
            frame = frame if which == "both" else frame[[which]]
            message, update = Readings.from_frame(frame), monitor.process(frame)
        elif kind == "site" and details[0] != monitor.site:
            message, update = SiteChange(site=details[0]), monitor.with_site(details[0])
        elif kind == "tick" and live:
            now += pd.Timedelta(hours=7)
            message, update = Tick(now=now), monitor.tick(now)
        elif command := next((each for each in commands if each.action == kind), None):
            command = command.model_copy(update={"id": str(number)})
            message, update = Order(command=command), monitor.command(command)
        else:
            continue
        messages.append(message)
        alerts |= {alert.id: alert for alert in update.alerts}
    return messages, alerts


@settings(max_examples=60, deadline=None)
@given(st.lists(happenings, min_size=8, max_size=25), st.randoms(use_true_random=False))
def test_however_the_two_take_turns_and_crash_the_alerts_are_the_monitors_own(
    tmp_path_factory, events, random
):
    folder, (messages, expected) = tmp_path_factory.mktemp("turns"), story(events)
    log, store = SqliteLog(folder / "log.db"), Store(folder / "store.db")

    def start():
        lookout, snapshots = Lookout("b", log, store.apply), Snapshots(folder / "snapshots")
        return Worker("b", log, snapshots, store.apply, lookout, lambda: store.offset("b"))

    with closing(log.database), closing(store.database):
        worker = start()
        for number, message in enumerate(messages):
            log.append("b", [message])
            turn = random.choice(["wait", "wait", "wait", "work", "save", "crash"])
            if turn == "save":
                worker.save()
            if turn == "crash":
                worker = start()
            if turn in ("work", "crash") or number == 0:
                worker.work(wait=0)
            while worker.lookout.read_ahead():
                pass
        while log.backlog("b"):
            worker.work(wait=0)
        assert {alert.id: alert for alert in store.alerts()} == expected
        assert not any(map(store.is_early, expected.values()))
