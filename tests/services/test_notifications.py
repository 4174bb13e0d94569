import logging
import time

import pytest

from services.harness import Rig, minutes_ago, row, spanwatch
from spanwatch.common.errors import InputError
from spanwatch_services.notify.heartbeat import beat
from spanwatch_services.notify.planner import Planner
from spanwatch_services.notify.sender import Sender
from spanwatch_services.runtime.config import Heartbeat, load_config
from spanwatch_services.runtime.log import Unavailable

HOUR = 3600
RED = "CRITICAL limit alert on Test bridge: joint"
AMBER = "WARNING limit alert on Test bridge: joint"


def notify(rig, later=0):
    """Plan and deliver, as if this many seconds had passed."""
    places, now = rig.service.front.notifier.destinations, time.time() + later
    Planner(rig.store, places, rig.config, rig.log.backlog).plan(now)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", lambda: now)
        for place in places:
            Sender(place, rig.store, "http://console").deliver(wait=0)


@pytest.fixture
def routes(webhook):
    first = {"name": "duty", "to": [webhook.url("duty")], "repeat": "1h"}
    return [first | {"escalate_to": [webhook.url("chief")], "escalate_after": "90min"}]


@pytest.fixture
def rig(tmp_path, routes):
    return Rig(tmp_path, routes=routes)


def test_an_alert_is_repeated_and_escalated_until_it_is_acknowledged(rig, webhook):
    rig.post([row(minutes_ago(0), joint=120)])
    for later in (0, 60, HOUR + 5, 1.6 * HOUR):
        notify(rig, later)
    alert = rig.store.alerts()[0]
    assert webhook.titles("duty") == [RED, f"Still unacknowledged: {RED}"]
    assert webhook.titles("chief") == [f"Escalated, as no one has acknowledged it: {RED}"]
    assert webhook.received[0][1]["message"].endswith(f"http://console/alerts/{alert.id}")
    rig.command(action="acknowledge", alert=alert.id, by="Ops")
    notify(rig, 9 * HOUR)
    assert len(webhook.received) == 3


def test_an_acknowledged_warning_that_turns_critical_is_told_again(rig, webhook):
    rig.post([row(minutes_ago(5), joint=60)])
    notify(rig)
    rig.command(action="acknowledge", alert=rig.store.alerts()[0].id, by="Ops")
    rig.post([row(minutes_ago(0), joint=120)])
    notify(rig)
    rig.command(action="dismiss", alert=rig.store.alerts()[0].id, by="Ops")
    notify(rig)
    notify(rig)
    cleared = "Cleared: limit alert on Test bridge: joint"
    assert webhook.titles("duty") == [AMBER, f"Now {RED}", cleared]


def test_routes_choose_by_bridge_category_and_severity(tmp_path, webhook):
    filters = {
        "mine": {"bridges": ["b"], "categories": ["limit"]},
        "sensors": {"categories": ["sensor"]},
        "critical": {"severity": "critical"},
    }
    routes = [{"name": name, "to": [webhook.url(name)]} | rest for name, rest in filters.items()]
    rig = Rig(tmp_path, routes=routes)
    rig.post([row(minutes_ago(0), joint=60)])
    notify(rig)
    assert [path for path, _ in webhook.received] == ["/mine"]
    with pytest.raises(InputError, match='no site file has the id "c"'):
        Rig(tmp_path, routes=[routes[0] | {"bridges": ["c"]}])


def test_a_failed_notification_is_retried_after_a_restart(rig, routes, webhook, tmp_path):
    webhook.status = 500
    rig.post([row(minutes_ago(0), joint=120)])
    notify(rig)
    assert 'spanwatch_undelivered_notifications{route="duty"} 1.0' in rig.http.get("/metrics").text
    webhook.status = 200
    for later in (10, 20):
        notify(Rig(tmp_path, routes=routes), later)
    assert webhook.titles("duty") == [RED]


def test_history_pages_only_for_what_is_still_open_at_its_end(rig, webhook):
    for hour, joint in enumerate([1, 120, 2, 3, 4, 60]):
        rig.post([row(f"2024-01-01 0{hour}:00Z", joint=joint, deck=hour)])
        notify(rig, later=-60)
    assert webhook.received == []
    notify(rig, later=60)
    assert [a.severity for a in rig.store.alerts() if a.category == "limit"][0] == "critical"  # noqa: RUF015
    assert [title for title in webhook.titles("duty") if "limit" in title] == [AMBER]


def test_a_red_reading_is_told_at_once_while_history_is_coming_in(rig, webhook):
    rig.post([row(minutes_ago(0), joint=120)])
    rig.post([row(minutes_ago(600), joint=1)])
    notify(rig)
    assert webhook.titles("duty") == [RED]


def test_the_heartbeat_stops_when_alerts_could_not_get_through(webhook):
    heartbeat = Heartbeat(url=webhook.url("secret", "http"))
    beat(heartbeat, lambda: True)
    beat(heartbeat, lambda: False)
    assert webhook.received == [("/secret", {})]
    webhook.status = 404
    with pytest.raises(Unavailable, match=r"^was answered with 404$"):
        beat(heartbeat, lambda: True)


def test_secrets_stay_out_of_logs_and_pages(tmp_path, webhook, caplog):
    caplog.set_level(logging.DEBUG, "apprise")
    caplog.set_level(logging.DEBUG, "spanwatch")
    webhook.status = 500
    rig = Rig(tmp_path, routes=[{"name": "duty", "to": [webhook.url("hunter2")]}])
    rig.post([row(minutes_ago(0), joint=120)])
    notify(rig)
    shown = [rig.http.get(f"/alerts/{rig.store.alerts()[0].id}"), rig.http.get("/metrics")]
    shown.append(rig.http.post("/api/v1/test-message"))
    assert "1 failed attempt" in shown[0].text
    assert "hunter2" not in caplog.text + "".join(page.text for page in shown)
    assert b"hunter2" not in b"".join(file.read_bytes() for file in tmp_path.glob("*.db*"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[[routes]]\nname = "a"\nto = "hunter2"', "routes no. 1.to"),
        ('[[routes]]\nname = "a"\nto = ["hunter2"', "not valid TOML"),
        ('[[routes]]\nname = "a"\nto = ["hunter2${NO_SUCH}"]', "NO_SUCH is not set"),
        ('pasword = "hunter2"', "pasword: unknown key"),
        ('[[mqtt]]\nhost = "localhost"\ntopics = [{ topic = "a/b" }]', "give either a bridge"),
    ],
)
def test_wrong_settings_name_the_key_but_not_the_secret(tmp_path, text, cause):
    (tmp_path / "serve.toml").write_text(text)
    with pytest.raises(InputError, match=cause) as raised:
        load_config(tmp_path / "serve.toml")
    assert "hunter2" not in str(raised.value)


def test_the_test_message_command_says_whether_it_got_through(webhook):
    assert spanwatch("test-message", "--notify", webhook.url("duty")).returncode == 0
    assert webhook.titles("duty") == ["spanwatch: test message"]
    webhook.status = 500
    failed = spanwatch("test-message", "--notify", webhook.url("duty"))
    assert (failed.returncode, failed.stderr[:13]) == (1, "Not delivered")
