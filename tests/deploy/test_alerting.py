"""From `spanwatch serve` through the real Prometheus and Alertmanager to a webhook."""

import subprocess
import time
from datetime import UTC, datetime

import pytest
import yaml

from deploy.servers import CONSOLE_URL, DEPLOY, Alertmanager, Prometheus
from services.harness import SITE, Server, Webhook, eventually, free_port, minutes_ago, need, row

STALENESS = 10  # seconds, instead of five minutes


def heard(webhook, name):
    """Each time that an alert of this name was sent, with the receiver."""
    return [
        alert | {"receiver": body["receiver"], "groupKey": body["groupKey"]}
        for _, body in list(webhook.received)
        for alert in body["alerts"]
        if alert["labels"]["alertname"] == name
    ]


def test_only_the_console_ends_an_alert_and_acknowledging_stops_its_repeats(tmp_path):
    (site := tmp_path / "site.toml").write_text(SITE)
    port = free_port()
    targets = {"spanwatch": [f"127.0.0.1:{port}"]}
    with (
        Webhook() as webhook,
        Alertmanager(tmp_path, webhook.url("to", "http"), repeat="1s") as alertmanager,
        Prometheus(tmp_path, targets, alertmanager, staleness=f"{STALENESS}s") as prometheus,
        Server(tmp_path, "--site", site, "--data", tmp_path / "data", "--port", port) as server,
    ):

        def repeats():
            return len(heard(webhook, "LimitExceeded"))

        def goes_on_repeating():
            before = repeats()
            eventually(lambda: repeats() > before + 1)

        def command(action):
            order = {"action": action, "alert": alert["id"], "by": "engineer"}
            server.post("/api/v1/bridges/b/commands", json=order).raise_for_status()

        server.post("/api/v1/bridges/b/readings", json=[row(minutes_ago(0), joint=120, deck=1)])
        message = eventually(lambda: heard(webhook, "LimitExceeded"))[0]
        (alert,) = server.get("/api/v1/alerts").json()
        notes = message["annotations"]
        assert message["receiver"] == "structural"
        # Alertmanager knows what it has sent by these. An upgrade must not change them.
        labels = {"alertname": "LimitExceeded", "bridge": "b", "alert": alert["id"]}
        assert message["labels"] == labels | {"category": "limit", "severity": "critical"}
        route = '{}/{category=~"structural|limit|traffic"}'
        assert message["groupKey"] == route + ':{alertname="LimitExceeded", bridge="b"}'
        assert notes["summary"] == "Critical: limit exceeded at b, joint"
        assert alert["summary"] in notes["description"]
        assert server.get(notes["console_url"].removeprefix(CONSOLE_URL)).status_code == 200

        server.kill()
        eventually(lambda: prometheus.query('up{job="spanwatch"} == 0'))
        time.sleep(STALENESS + 1)
        assert not prometheus.query("spanwatch_alert_raised_timestamp_seconds")
        goes_on_repeating()
        assert heard(webhook, "LimitExceeded")[-1]["annotations"] == notes
        server.start()
        eventually(lambda: prometheus.query('up{job="spanwatch"} == 1'))
        goes_on_repeating()

        prometheus.stop()  # until Alertmanager takes the alert to be over
        eventually(lambda: not alertmanager.http.get("/api/v2/alerts").json())
        time.sleep(1)
        prometheus.start()
        goes_on_repeating()

        command("acknowledge")
        firing = "/api/v2/alerts?filter=alertname=LimitExceeded"
        eventually(lambda: not alertmanager.http.get(firing).json())
        time.sleep(1)  # for one that was on its way
        before = repeats()
        time.sleep(4)
        assert (repeats(), heard(webhook, "AlertClosed")) == (before, [])

        command("dismiss")
        closed = eventually(lambda: heard(webhook, "AlertClosed"))[0]
        assert closed["receiver"] == "structural"
        assert alert["summary"] in closed["annotations"]["description"]
        assert {each["status"] for _, body in webhook.received for each in body["alerts"]} == {
            "firing"
        }
        assert heard(webhook, "Watchdog")[0]["receiver"] == "watchdog"


def amtool(*arguments):
    done = subprocess.run([need("amtool"), *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("name", "category", "receivers"),
    [
        ("BriefAlert", "limit", "structural"),
        ("AlertWithdrawn", "structural", "structural"),
        ("Incident", "limit", "structural-pagers,nobody"),
        ("Incident", "sensor", "sensors-pagers,nobody"),
        ("Incident", "condition", "assets-pagers,nobody"),
        ("Incident", "service", "operations-pagers,nobody"),
        ("SomeoneElses", "structural", "structural-pagers,structural"),
        ("SomeoneElses", "other", "operations-pagers,operations"),
        ("StructuralChange", "structural", "structural"),
        ("LimitExceeded", "limit", "structural"),
        ("TrafficChange", "traffic", "structural"),
        ("SensorFault", "sensor", "sensors"),
        ("AlertClosed", "sensor", "sensors"),
        ("BridgeSilent", "sensor", "structural,sensors"),
        ("InspectionsOverdue", "condition", "assets"),
        ("ServiceDown", "service", "operations"),
        ("Watchdog", "service", "watchdog"),
    ],
)
def test_each_alert_goes_to_its_own_people(name, category, receivers):
    file = f"--config.file={DEPLOY / 'alertmanager' / 'alertmanager.yml'}"
    routed = amtool("config", "routes", "test", file, f"alertname={name}", f"category={category}")
    assert routed.strip() == receivers


def test_pagers_get_none_of_our_alerts_but_their_incidents():
    settings = yaml.safe_load((DEPLOY / "alertmanager" / "alertmanager.yml").read_text())
    (matcher,) = settings["route"]["routes"][0]["matchers"]
    groups = yaml.safe_load((DEPLOY / "prometheus" / "rules.yml").read_text())["groups"]
    ours = {rule["alert"] for group in groups for rule in group["rules"] if "alert" in rule}
    assert set(matcher.removeprefix("alertname!~").strip('"').split("|")) == ours


def test_a_cause_holds_back_its_symptoms_but_never_a_structural_alert(tmp_path):
    alerts = {
        "silent bridge": {"alertname": "BridgeSilent", "bridge": "a"},
        "its silent sensor": {"alertname": "SensorFault", "bridge": "a", "type": "silent"},
        "its stuck sensor": {"alertname": "SensorFault", "bridge": "a", "type": "stuck"},
        "another's sensor": {"alertname": "SensorFault", "bridge": "b", "type": "silent"},
        "its structure": {"alertname": "StructuralChange", "bridge": "a"},
        "failing detector": {"alertname": "DetectorFailing", "bridge": "a"},
        "its backlog": {"alertname": "DetectorBehind", "bridge": "a"},
        "failing service": {"alertname": "ServiceUnhealthy", "job": "j"},
        "its lag": {"alertname": "ConsumerLag", "job": "j"},
    }
    with Webhook() as webhook, Alertmanager(tmp_path, webhook.url("to", "http")) as alertmanager:
        now = datetime.now(UTC).isoformat()
        sent = [{"labels": v | {"case": k}, "startsAt": now} for k, v in alerts.items()]
        alertmanager.http.post("/api/v2/alerts", json=sent).raise_for_status()

        def held():
            found = alertmanager.http.get("/api/v2/alerts").json()
            return {each["labels"]["case"] for each in found if each["status"]["inhibitedBy"]}

        eventually(lambda: len(held()) >= 3)
        assert held() == {"its silent sensor", "its backlog", "its lag"}


def test_a_message_in_words_says_what_happened_and_what_to_do(tmp_path):
    notes = {"summary": "S", "description": "D <&>", "console_url": "C", "runbook_url": "R"}
    with Webhook() as webhook:
        alertmanager = Alertmanager(tmp_path, webhook.url("to", "http"))
        file = alertmanager.folder / "alertmanager.yml"
        as_slack = file.read_text().replace("webhook_configs", "slack_configs")
        file.write_text(as_slack.replace(" url:", " api_url:"))
        with alertmanager:
            sent = [{"labels": {"alertname": "A", "n": n}, "annotations": notes} for n in "12"]
            alertmanager.http.post("/api/v2/alerts", json=sent).raise_for_status()
            (message,) = eventually(lambda: webhook.received)[0][1]["attachments"]
    assert (message["title"], message["title_link"]) == ("S (2 alerts)", "C")
    assert message["text"] == "S\nD <&>\nConsole: C\nWhat to do: R\n\n" * 2
