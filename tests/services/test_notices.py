"""A notice is listed, and pages no one who has not asked for it."""

import time

import pytest

from services.delivery_support import Pagers, StandIn
from services.harness import SITE, Rig, minutes_ago, row
from services.made_up import changed, ended, made_up, put
from services.test_notifications import HOUR, notify
from spanwatch.reports.verdict import by_urgency
from spanwatch_services.cli.send import _list_alerts
from spanwatch_services.condition.ranking import Ranking
from spanwatch_services.notify import reach
from spanwatch_services.runtime.outputs import Output

WHAT = "structural alert on Test bridge: joint"


def notice(name="a", **fields):
    usual = {"category": "structural", "type": "step", "severity": "notice"}
    return made_up(name, **usual | {"size": 0.25, "offset": 0.31} | fields)


def promoted(alert):
    return alert.changed(severity="warning", stage=1)


@pytest.fixture
def rig(tmp_path, webhook):
    duty = {"name": "duty", "to": [webhook.url("duty")], "escalate_to": [webhook.url("chief")]}
    keen = {"name": "keen", "to": [webhook.url("keen")], "severity": "notice"}
    site = SITE.replace('unit = "mm"', 'unit = "mm", matters = 0.75')
    return Rig(tmp_path, [site], routes=[duty, keen])


@pytest.mark.parametrize(("withdrawn", "end"), [(False, "Cleared"), (True, "Withdrawn")])
def test_only_a_route_that_asks_hears_of_a_notice(rig, webhook, withdrawn, end):
    put(rig, alert := notice())
    for hours in (0, 9):
        notify(rig, hours * HOUR)
    put(rig, ended(alert, withdrawn=withdrawn), news=False)
    notify(rig, 10 * HOUR)
    put(rig, ended(notice("brief")))
    notify(rig, 11 * HOUR)
    assert {path for path, _ in webhook.received} == {"/keen"}
    assert webhook.received[0][1]["type"] == "info"
    assert webhook.titles("keen") == [
        f"NOTICE {WHAT}",
        f"Still unacknowledged: NOTICE {WHAT}",
        f"{end}: {WHAT}",
        f"NOTICE {WHAT} (already over)",
    ]


def test_a_promotion_is_new_to_some_and_worse_to_others_though_acknowledged(rig, webhook):
    put(rig, alert := notice())
    notify(rig)
    put(rig, alert := changed(alert, acknowledged_by="Ops"), news=False)
    put(rig, promoted(alert))
    for hours in (20, 21):
        notify(rig, hours * HOUR)
    assert webhook.titles("duty") == [f"WARNING {WHAT}"]
    assert webhook.titles("keen") == [f"NOTICE {WHAT}", f"Now WARNING {WHAT}"]
    assert webhook.titles("chief") == []  # its wait starts at the promotion


@pytest.mark.parametrize(("route", "before"), [({}, 0), ({"severity": "notice"}, 1)])
def test_a_pager_has_an_incident_for_a_notice_only_if_it_asks(tmp_path, monkeypatch, route, before):
    with StandIn() as server:
        pagers = Pagers(server, monkeypatch)
        rig = Rig(tmp_path, routes=[{"name": "duty", "to": ["pagerduty://routing@secret"]} | route])
        put(rig, alert := notice())
        notify(rig)
        assert len(pagers.open) == before
        put(rig, promoted(alert))
        notify(rig)
        assert pagers.open == [f"{'Now ' * before}WARNING {WHAT}"]


def test_a_notice_that_reaches_no_one_stops_neither_health_nor_the_heartbeat(rig, webhook):
    webhook.status, notifier = 500, rig.service.front.notifier
    put(rig, alert := notice())
    notify(rig)
    assert [each.attempts for each in rig.store.outbox.about(alert.id)] == [1]
    reach.check_heard(rig.store, notifier.destinations, time.time() + HOUR)
    assert notifier.can_warn(rig.service)
    put(rig, promoted(alert))
    notify(rig)
    assert not notifier.can_warn(rig.service)


def test_a_notice_calls_for_no_inspection():
    assert Ranking(None, [notice()], {}, 0.5).urgent() == []
    assert len(Ranking(None, [promoted(notice())], {}, 0.5).urgent()) == 1


def test_notices_are_listed_after_every_open_alert_and_before_those_that_are_over(rig):
    traffic = made_up("traffic", category="traffic", severity="warning")
    put(rig, ended(made_up("over")), notice(), traffic)
    for listed in (rig.store.urgent_alerts(10), by_urgency(rig.store.alerts())):
        assert [alert.id for alert in listed] == ["traffic", "a", "over"]


def test_the_console_shows_notices_without_alarm(rig):
    rig.post([row(minutes_ago(10 * n), joint=n, deck=n) for n in range(3)])
    before = rig.http.get("/api/v1/bridges/b").json()
    put(rig, notice("a"), notice("b"))
    now = rig.http.get("/api/v1/bridges/b").json()
    assert (now["headline"], now["tone"]) == (f"{before['headline']}; 2 notices", before["tone"])
    for path, words in {
        "/": '<span>Unacknowledged</span><strong class="">0<',
        "/alerts": "Structural notice: step",
        "/alerts/a": "needs no response",
        "/bridges/b": "0 unacknowledged",
        "/bridges/b/report": '<span>Notices</span><strong class="">2<',
        "/bridges/b/channel?name=joint": '<strong class="words">0.75 mm<',
    }.items():
        page = rig.http.get(path).text.partition("<main")[2]
        assert words in page
        assert ' bad"' not in page.replace('class="notice bad" id="offline"', "")
    assert {each["name"]: each["matters"] for each in now["channels"]}["joint"] == 0.75


def test_the_offset_reaches_the_api_and_the_pages_beside_the_size(rig):
    output = Output(bridge="b", offset=99, received=time.time(), alerts=[notice()])
    rig.store.apply(Output.model_validate_json(output.model_dump_json()))
    stored = rig.http.get("/api/v1/alerts/a").json()
    assert (stored["size"], stored["offset"]) == (0.25, 0.31)
    for path in ("/alerts/a", "/bridges/b/report"):
        page = rig.http.get(path).text
        assert "<dt>Size at onset</dt><dd>0.25 mm" in page
        assert "<dt>Offset now</dt><dd>0.31 mm" in page
    put(rig, notice(type="drift", offset=None))
    page = rig.http.get("/alerts/a").text
    assert ("<dt>Size</dt>" in page, "Offset now" in page) == (True, False)


def test_prometheus_counts_notices_apart(rig):
    put(rig, notice())
    lines = rig.http.get("/metrics").text.splitlines()
    [line] = [each for each in lines if each.startswith("spanwatch_open_alerts") and "} 1" in each]
    assert 'severity="notice"' in line


def test_send_counts_notices_apart(rig, capsys):
    class Client:
        console = "http://localhost"

        def call(self, method, path, **options):
            return rig.http.request(method, f"/api/v1/{path}", **options).json()

    put(rig, notice())
    _list_alerts(Client(), "b")
    printed = capsys.readouterr().err
    assert all(text in printed for text in ("Alerts: 0 open", "Notices: 1 open", "notice, struct"))
