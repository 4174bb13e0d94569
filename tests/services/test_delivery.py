"""A message counts as sent only when its receiver took it, and health says when it did not."""

import shutil
import threading
import time
from types import SimpleNamespace

import pytest
from apprise.plugins.custom_json import NotifyJSON

from services.delivery_support import StandIn, later, notifying
from services.harness import PATIENCE, Rig, eventually, spanwatch
from services.made_up import changed, made_up, put
from services.test_notifications import RED, notify
from spanwatch_services.notify import notifier, outages, reach, sender
from spanwatch_services.notify.heartbeat import beat
from spanwatch_services.notify.planner import Planner
from spanwatch_services.runtime.config import Heartbeat
from spanwatch_services.runtime.log import Unavailable

PROBLEM = "problem in spanwatch itself"


@pytest.fixture
def hook():
    with StandIn() as server:
        yield server


@pytest.fixture
def rig(tmp_path, hook):
    return Rig(tmp_path, routes=[{"name": "duty", "to": [hook.url()]}])


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(notifier, "CHECK_SECONDS", 0.02)
    monkeypatch.setattr("spanwatch_services.runtime.threads.RETRY_SECONDS", 0.02)


def one_sender(rig):
    """A function that plans and delivers at a later time, with a sender that lives on."""
    [place] = rig.service.front.notifier.destinations
    kept = sender.Sender(place, rig.store, "http://console")

    def step(seconds):
        with later(seconds):
            Planner(rig.store, [place], rig.config, rig.log.backlog).plan(time.time())
            kept.deliver(wait=0)

    return step


def flood(count=100):
    """The one critical alert comes last."""
    warnings = [made_up(f"w{n}", severity="warning", channels=[f"c{n}"]) for n in range(count - 1)]
    return [*warnings, made_up("red")]


def waiting(rig):
    return sum(
        rig.store.outbox.count_waiting(d.key) for d in rig.service.front.notifier.destinations
    )


def health(rig):
    return rig.http.get("/healthz").json()


def unwritable(rig, is_so=True):
    rig.store.database._writer.execute(f"PRAGMA query_only = {is_so:d}")


def test_a_redirect_to_a_login_page_is_a_failure(rig, hook):
    hook.answer = lambda _: 302
    put(rig, made_up())
    notify(rig)
    assert [(each.sent, each.attempts) for each in rig.store.outbox.about("a")] == [(None, 1)]
    assert spanwatch("test-message", "--notify", hook.url()).returncode == 1
    with pytest.raises(Unavailable, match="302"):
        beat(Heartbeat(url=hook.url("", "http")), lambda: True)


def test_apprise_cannot_be_told_to_pass_over_a_failure(tmp_path, hook):
    hook.answer = lambda _: 500
    rig = Rig(tmp_path, routes=[{"name": "duty", "to": [hook.url("?optional=yes")]}])
    assert list(rig.http.post("/api/v1/test-message").json().values()) == [False]


def test_success_without_a_request_is_no_delivery(rig, monkeypatch):
    monkeypatch.setattr(NotifyJSON, "send", lambda *_, **__: True)
    put(rig, made_up())
    notify(rig)
    assert waiting(rig) == 1


def test_a_flood_goes_as_one_summary_with_the_worst_first(rig, hook):
    put(rig, *flood())
    notify(rig)
    [summary] = hook.taken
    assert (summary["title"], summary["type"]) == ("100 alerts: 1 critical, 99 warning", "failure")
    assert summary["message"].startswith(f"{RED}\nhttp://console/alerts/red\n")
    assert summary["message"].endswith("And 80 more:\nhttp://console/alerts")
    assert waiting(rig) == 0


def test_a_summary_fits_a_receiver_of_short_messages(tmp_path, hook, monkeypatch):
    monkeypatch.setattr(NotifyJSON, "body_maxlen", 160)
    rig = Rig(tmp_path, routes=[{"name": "duty", "to": [hook.url()]}])
    put(rig, *flood())
    notify(rig)
    [summary] = hook.taken
    assert len(summary["title"] + summary["message"]) <= 160
    assert RED in summary["message"]


def test_a_failing_receiver_is_not_tried_once_for_each_message(rig, hook):
    hook.answer, step = lambda _: 500, one_sender(rig)
    put(rig, *flood())
    for seconds in range(300):
        step(seconds)
    assert len(hook.requests) < 15
    hook.answer = lambda _: 200
    step(700)
    assert waiting(rig) == 0
    assert len(hook.taken) <= 3


@pytest.mark.parametrize("count", [3, 100])
def test_a_message_that_is_refused_for_good_holds_up_no_other(rig, hook, count):
    hook.answer, step = lambda request: 400 if "/red" in str(request.json) else 200, one_sender(rig)
    put(rig, *flood(count))
    for seconds in range(0, 3000, 5):
        step(seconds)
        assert seconds < 30 or waiting(rig) == 1
    put(rig, made_up("another"))
    step(seconds)
    assert hook.taken[-1]["message"].endswith("/another")


def test_a_message_whose_words_are_refused_goes_without_them(rig, hook):
    hook.answer = lambda request: 400 if "joint" in str(request.json) else 200
    put(rig, made_up())
    for seconds in range(0, 100, 20):
        notify(rig, seconds)
    assert hook.titles == ["CRITICAL alert from spanwatch"]
    assert hook.taken[0]["message"].endswith("http://console/alerts/a")


def test_a_delivery_that_cannot_be_recorded_is_not_repeated(rig, hook):
    hook.answer, step = lambda _: unwritable(rig) or 200, one_sender(rig)
    put(rig, made_up())
    for seconds in (0, 10):
        with pytest.raises(Unavailable):
            step(seconds)
    unwritable(rig, False)
    step(20)
    assert (hook.titles, waiting(rig)) == ([RED], 0)


@pytest.mark.usefixtures("quick")
def test_a_hanging_receiver_shows_in_health_and_stops_the_heartbeat(tmp_path, hook, monkeypatch):
    monkeypatch.setattr(sender, "HANGING_SECONDS", 0.1)
    released = threading.Event()
    hook.answer = lambda _: released.wait(PATIENCE) and 200
    rig = Rig(tmp_path, routes=[{"name": "duty", "to": [hook.url(f"?rto={PATIENCE}")]}])
    service = rig.service
    assert service.front.notifier.can_warn(service)
    put(rig, *flood())
    with notifying(rig):
        try:
            eventually(lambda: health(rig)["status"] == "degraded")
            assert "has not answered" in health(rig)["problems"]['route "duty", to no. 1 (JSON)']
            assert not service.front.notifier.can_warn(service)
            monkeypatch.setattr(reach, "UNHEARD_SECONDS", 0)
            eventually(lambda: rig.http.get("/healthz").status_code == 503)
        finally:
            released.set()
        eventually(lambda: health(rig)["status"] == "ok")
        assert service.front.notifier.can_warn(service)


def test_an_alert_is_overdue_only_while_no_one_knows_how_bad_it_is(tmp_path, hook, webhook):
    hook.answer = lambda _: 500
    rig = Rig(tmp_path, routes=[{"name": "duty", "to": [hook.url(), webhook.url("duty")]}])

    def check(seconds):
        notify(rig)
        reach.check_heard(rig.store, rig.service.front.notifier.destinations, time.time() + seconds)

    put(rig, alert := made_up())
    check(400)
    webhook.status = 500
    put(rig, changed(alert, stage=1))
    check(100)
    with pytest.raises(Unavailable, match="no one has heard of 1 alert on b in 5 minutes"):
        check(400)
    put(rig, changed(alert, stage=1, acknowledged_by="Ops"))
    check(400)


@pytest.mark.usefixtures("quick")
def test_a_critical_alert_that_no_route_takes_is_reported(tmp_path, hook, monkeypatch):
    rig = Rig(tmp_path, routes=[{"name": "duty", "to": [hook.url()], "categories": ["sensor"]}])
    put(rig, made_up("amber", severity="warning"), alert := made_up())
    with notifying(rig):
        problems = eventually(lambda: health(rig)["problems"])
        assert problems == {"routes": "no route takes 1 critical alert on b"}
        assert not rig.service.front.notifier.can_warn(rig.service)
        monkeypatch.setattr(reach, "UNHEARD_SECONDS", 0)
        eventually(lambda: health(rig)["status"] == "failing")
        put(rig, changed(alert, acknowledged_by="Ops"))
        eventually(lambda: health(rig)["status"] == "ok")


def test_an_unrouted_alert_from_history_or_an_earlier_release_is_never_overdue(tmp_path, hook):
    rig = Rig(tmp_path, routes=[{"name": "duty", "to": [hook.url()], "categories": ["sensor"]}])
    put(rig, made_up("old"), news=False)
    put(rig, made_up("new"))
    with pytest.raises(Unavailable, match="no one has heard of 1 alert "):
        reach.check_heard(rig.store, rig.service.front.notifier.destinations, time.time() + 400)


@pytest.mark.parametrize("name", ["limits of b", "the detectors", "the gateway or detectors"])
def test_health_fails_when_alerts_could_not_be_raised(rig, name):
    rig.service.jobs.problems[name] = "it is stuck"
    assert rig.http.get("/healthz").status_code == 503
    assert not rig.service.front.notifier.can_warn(rig.service)


@pytest.mark.usefixtures("quick")
def test_routes_hear_of_a_filling_disk_though_nothing_can_be_written(rig, hook, monkeypatch):
    def no_space(*_):
        raise OSError("No space left on device")

    disk = SimpleNamespace(free=900e6)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    monkeypatch.setattr(outages, "write_durably", no_space)
    monkeypatch.setattr(outages, "LASTING_SECONDS", 0.1)
    monkeypatch.setattr(outages, "SETTLED_SECONDS", 0.1)
    unwritable(rig)
    with notifying(rig):
        eventually(lambda: hook.titles == [f"WARNING {PROBLEM}: free space"])
        assert health(rig)["status"] == "degraded"
        disk.free = 90e6
        eventually(lambda: hook.titles[1:] == [f"CRITICAL {PROBLEM}: disk"])
        assert "less than 100 MB" in hook.taken[1]["message"]
        disk.free = 1100e6
        eventually(lambda: hook.titles[2:] == [f"Recovered: {PROBLEM}: disk"])
        assert "free space" in health(rig)["problems"]
        disk.free = 5000e6
        eventually(lambda: hook.titles[3:] == [f"Recovered: {PROBLEM}: free space"])


def live_through(rig, problems_at, start, end):
    """As one run of the service."""
    [place] = rig.service.front.notifier.destinations
    watch = outages.Outages(rig.folder.path / "outages.json", "http://console", start)
    for now in range(start, end, 2):
        watch.observe(problems_at(now), now)
        watch.tell(place, now)


def test_a_passing_or_lesser_problem_pages_no_one(rig, hook):
    def problems(now):
        return {"recorder": "no answer"} | ({"Kafka": "connecting"} if now < 40 else {})

    live_through(rig, problems, 0, 1000)
    assert hook.requests == []


def test_problems_that_come_and_go_are_one_outage_also_across_a_restart(rig, hook):
    failing = {f"limits of b{number}": "MemoryError" for number in range(50)}
    for start in (0, 1000):
        live_through(rig, lambda now: failing if now % 100 < 30 else {}, start, start + 1000)
    assert hook.titles == [f"CRITICAL {PROBLEM}: limits"]
    live_through(rig, lambda _: {}, 2000, 3000)
    assert hook.titles[1:] == [f"Recovered: {PROBLEM}: limits"]
