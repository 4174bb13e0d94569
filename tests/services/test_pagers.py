"""Each alert is its own incident. Every request goes to a local stand-in."""

import pytest

from services.delivery_support import Pagers, StandIn
from services.harness import Rig
from services.made_up import changed, ended, made_up, put
from services.test_notifications import AMBER, HOUR, RED, notify
from spanwatch_services.notify.notifier import Notifier
from spanwatch_services.notify.outages import Outages

URLS = [
    "pagerduty://routing@secret",
    "opsgenie://secret",
    "jira://secret",
    "splunk://routing@secret",
]


@pytest.fixture
def server():
    with StandIn() as server:
        yield server


@pytest.fixture(autouse=True)
def pagers(server, monkeypatch):
    return Pagers(server, monkeypatch)


@pytest.fixture(params=URLS)
def routes(request):
    return [{"name": "duty", "to": [request.param], "repeat": "1h"}]


@pytest.fixture
def rig(tmp_path, routes):
    return Rig(tmp_path, routes=routes)


def test_an_end_resolves_only_its_own_incident_also_after_a_restart(rig, pagers):
    put(rig, made_up("red"), amber := made_up("amber", severity="warning"))
    notify(rig)
    assert pagers.open == [RED, AMBER]
    put(rig, ended(amber), news=False)
    rig.service.front.notifier = Notifier(rig.store, rig.config, "http://console", rig.log.backlog)
    notify(rig)
    assert (pagers.open, len(pagers.incidents)) == ([RED], 2)


def test_a_worsening_replaces_the_incident_and_a_reminder_does_not(rig, pagers):
    put(rig, alert := made_up())
    notify(rig)
    notify(rig, 1.5 * HOUR)
    assert [len(incident.log) for incident in pagers.incidents] == [2]
    put(rig, worse := changed(alert, stage=1))
    notify(rig, 2 * HOUR)
    assert (pagers.open, len(pagers.incidents)) == ([f"Worse: {RED}"], 2)
    put(rig, ended(worse), news=False)
    notify(rig, 2 * HOUR)
    assert pagers.open == []


def test_an_alert_that_is_already_over_stays_open_for_a_person_to_close(rig, pagers):
    put(rig, ended(made_up()))
    notify(rig)
    notify(rig, 2 * HOUR)
    assert pagers.open == [f"{RED} (already over)"]


def test_a_withdrawn_incident_is_resolved_with_its_cause(rig, pagers):
    put(rig, alert := made_up())
    notify(rig)
    put(rig, ended(alert, "its readings were corrected", withdrawn=True), news=False)
    notify(rig)
    [incident] = pagers.incidents
    assert not incident.is_open
    assert "its readings were corrected" in "".join(incident.log)


def test_a_flood_is_an_incident_for_each_alert_with_the_worst_first(rig, pagers):
    long = changed(made_up("red"), summary="Long. " * 500)
    put(rig, *(made_up(f"w{number}", severity="warning") for number in range(9)), long)
    notify(rig)
    assert pagers.open == [RED, *[AMBER] * 9]


def test_a_test_message_reaches_the_service_and_leaves_nothing_open(rig, server, pagers):
    assert list(rig.http.post("/api/v1/test-message").json().values()) == [True]
    assert (len(pagers.incidents), pagers.open) == (1, [])
    server.answer = lambda _: 401
    assert list(rig.http.post("/api/v1/test-message").json().values()) == [False]


def test_an_outage_is_an_incident_until_it_is_over(rig, pagers, tmp_path):
    [place] = rig.service.front.notifier.destinations
    outages = Outages(tmp_path / "outages.json", "http://console", 0)
    for now, problems in ((0, {"disk": "full"}), (70, {"disk": "full"}), (400, {})):
        outages.observe(problems, now)
        outages.tell(place, now)
        assert len(pagers.open) == (now == 70)


@pytest.mark.parametrize("service", ["opsgenie", "jira"])
def test_every_responder_is_paged_also_on_escalation(tmp_path, pagers, server, service):
    route = {"name": "duty", "to": [f"{service}://secret/@ann/@bob"], "escalate_after": "1h"}
    rig = Rig(tmp_path, routes=[route | {"escalate_to": [f"{service}://secret/@chief"]}])
    put(rig, made_up())
    notify(rig)
    notify(rig, 2 * HOUR)
    assert [len(incident.responders) for incident in pagers.incidents] == [2, 1]
    assert {request["priority"] for request in server.taken} == {"P1"}
