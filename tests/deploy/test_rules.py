"""`promtool test rules`. Series have a value a minute; "_" is a gap, and "stale" their end."""

import subprocess

import pytest
import yaml

from deploy.servers import DEPLOY
from services.harness import need

RULES, INCIDENTS = DEPLOY / "prometheus" / "rules.yml", DEPLOY / "prometheus" / "incidents.yml"
OWN = 'job="spanwatch", instance="x", bridge="b"'
UP = 'up{job="spanwatch", instance="x"}'
OLD, NEW = -1_000_000, 1  # when an alert was raised; the test's clock starts at 0


def own(name, more=""):
    return f"spanwatch_{name}{{{OWN}{more}}}"


def alert(
    category="structural", acknowledged="false", kind="step", name="a", summary="s", stage=""
):
    labels = f'alert="{name}", category="{category}", acknowledged="{acknowledged}"'
    more = f', {labels}, type="{kind}", severity="warning", channel="c", summary="{summary}"'
    return own("alert_raised_timestamp_seconds", f'{more}, stage="{stage}"')


def over(**labels):
    return alert(**labels).replace("_raised_", "_over_")


def notice(series):
    return series.replace('severity="warning"', 'severity="notice"')


def steady(value, minutes=500):
    return f"{value}+0x{minutes}"


LOADING = own("bridge_catching_up")
WELL = {UP: steady(1), LOADING: steady(0), own("bridge_live"): steady(1)}
SILENT = WELL | {own("bridge_fresh_channels"): steady(0)}
DOWN = {UP: f"1 1 {steady(0)}", LOADING: "0 0 stale"}
WITHDRAWN = own("alert_withdrawn_timestamp_seconds", ', alert="a", resolution="withdrawn: r"')
LAG = 'spanwatch_consumer_lag_messages{job="spanwatch-recorder", topic="t"}'
KAFKA = {f'up{{job="spanwatch-{name}"}}': steady(1) for name in ("console", "limits", "detector")}

# By promise: the series, and all that fires at some minutes besides the watchdog.
CASES = {
    "all is well": (
        WELL
        | {own(name): steady(1) for name in ("bridge_fresh_channels", "service_healthy")}
        | {own(name): steady(1) for name in ("detector_up", "recorder_up")}
        | {own(name): steady(0) for name in ("service_problems", "dead_letters_total")}
        | {own(name): steady(0) for name in ("undelivered_notifications", "condition_urgent")}
        | {own(f"condition_{name}"): steady(0) for name in ("overdue_bridges", "unread_files")}
        | {"alertmanager_integrations": steady(3), LAG: steady(1)},
        {1: "", 400: ""},
    ),
    "each category has its alert": (
        WELL
        | {alert(c, name=c): steady(OLD) for c in ("structural", "limit", "traffic", "sensor")},
        {0: "StructuralChange LimitExceeded TrafficChange SensorFault"},
    ),
    "an end is announced for a while": (
        WELL | {alert(): "1 1 stale"},
        {1: "StructuralChange", 2: "AlertClosed", 16: "AlertClosed", 18: ""},
    ),
    "an alert that is reopened is no longer called closed": (
        WELL | {alert(): "1 stale _ 1 1"},
        {2: "AlertClosed", 3: "StructuralChange"},
    ),
    "one that ends at once stays until Alertmanager has sent it": (
        WELL | {alert(): "1 stale", over(): f"_ {steady(1)}"},
        {1: "StructuralChange AlertClosed", 2: "AlertClosed", 30: ""},
    ),
    "unless it was acknowledged": (
        WELL | {alert(): "1 stale", alert(acknowledged="true"): "_ 1 stale"},
        {1: "", 2: "AlertClosed"},
    ),
    "one that was never seen is told once": (
        WELL | {over(): f"_ {steady(OLD)}"},
        {0: "", 1: "BriefAlert", 60: "BriefAlert", 61: "", 62: "", 400: ""},
    ),
    "also if it came and went in a backlog": (
        WELL | {LOADING: steady(1), alert(): f"{OLD} stale", over(): f"_ {steady(OLD)}"},
        {0: "", 1: "BriefAlert"},
    ),
    "so is a worsening that was never seen": (
        WELL | {alert(acknowledged="true"): "1 1 stale", over(stage=1): f"_ _ {steady(1)}"},
        {1: "", 2: "BriefAlert AlertClosed"},
    ),
    "a withdrawal is no all-clear, even once the console is down": (
        {UP: "1 1 1 0 0", LOADING: "0 0 0 stale", alert(): "1 1 stale", WITHDRAWN: "_ _ 1 stale"},
        {2: "AlertWithdrawn", 4: "AlertWithdrawn"},
    ),
    "a notice raises nothing, whether it is open, over, withdrawn or never seen": (
        WELL
        | {notice(alert()): "1 1 stale", WITHDRAWN: f"_ _ {steady(1)}"}
        | {notice(alert("traffic", name="b")): "1 1 stale", notice(over(name="c")): steady(1)},
        {0: "", 1: "", 2: "", 3: ""},
    ),
    "a promoted notice is a new alert, though it was acknowledged": (
        WELL | {notice(alert(acknowledged="true")): "1 stale", alert(stage=1): "_ 1 1 1 stale"},
        {0: "", 1: "StructuralChange", 4: "AlertClosed"},
    ),
    "a promotion that was never seen is told once": (
        WELL | {notice(alert()): "1 1 stale", over(stage=1): f"_ _ {steady(1)}"},
        {1: "", 2: "BriefAlert"},
    ),
    "a notice beside an acknowledged alert asks for no inspection": (
        WELL
        | {own("condition_urgent"): steady(1), alert(acknowledged="true"): steady(1)}
        | {notice(alert(name="b")): steady(1)},
        {2: ""},
    ),
    "new wording is no end": (
        WELL | {alert(): "1 stale", alert(summary="t"): "_ 1 1 1"},
        {1: "StructuralChange", 2: "StructuralChange"},
    ),
    "an acknowledgement is no end": (
        WELL | {alert(): "1 stale", alert(acknowledged="true"): f"_ {steady(1)}"},
        {0: "StructuralChange", 1: "", 2: "", 30: ""},
    ),
    "an outage is no end": (
        DOWN | {alert(): "1 1 stale"},
        {2: "StructuralChange", 400: "StructuralChange ServiceDown"},
    ),
    "an end during an outage is announced after it": (
        {UP: "1 0+0x28 1 1", LOADING: "0 stale _x28 0 0", alert(): "1 stale"},
        {29: "StructuralChange ServiceDown", 30: "AlertClosed"},
    ),
    "a bridge that is taken out goes without an all-clear": (
        {UP: steady(1), LOADING: "0 0 stale", alert(): "1 1 stale"},
        {1: "StructuralChange", 2: "", 3: ""},
    ),
    "history comes and goes unheard": (
        WELL | {LOADING: f"1+0x12 {steady(0)}", alert(): f"{OLD}+0x10 stale"},
        {0: "", 10: "", 11: "", 14: ""},
    ),
    "what is open after history is heard": (
        WELL | {LOADING: "1 1 0", alert(): steady(OLD)},
        {1: "", 2: "StructuralChange"},
    ),
    "loading history hides no present alert, and ends none": (
        WELL
        | {LOADING: f"0 {steady(1)}", alert(): f"{OLD} {OLD} {OLD} stale"}
        | {alert("limit", name="b"): f"_ {steady(NEW)}"},
        {1: "StructuralChange LimitExceeded", 5: "StructuralChange LimitExceeded"},
    ),
    "a slow clock delays an alert, and is reported": (
        WELL | {LOADING: steady(1), alert(): steady(OLD)},
        {14: "", 15: "StructuralChange", 121: "StructuralChange HistoryStillLoading"},
    ),
    "silence is reported": (SILENT, {4: "", 5: "BridgeSilent"}),
    "acknowledged silence is not": (
        SILENT | {alert("sensor", "true", "silent"): steady(1)},
        {10: ""},
    ),
    "one acknowledged sensor does not cover for the rest": (
        SILENT
        | {alert("sensor", "true", "silent"): steady(1)}
        | {alert("sensor", "false", "silent", "b"): steady(1)},
        {10: "BridgeSilent SensorFault"},
    ),
    "a bridge that never starts is reported": (
        SILENT | {own("bridge_live"): steady(0)},
        {359: "", 360: "BridgeNeverLive"},
    ),
    "a quick restart is not an outage": ({UP: "1 0 0 1 1"}, {2: "", 3: ""}),
    "a vanished detector is an outage": (
        KAFKA | {'up{job="spanwatch-detector"}': "1 1 1 1 stale"},
        {3: "", 6: "ServiceDown"},
    ),
    "so is a vanished limits service": (
        KAFKA | {'up{job="spanwatch-limits"}': "1 1 1 1 stale"},
        {3: "", 6: "ServiceDown"},
    ),
    "services that fail are reported": (
        {own(name): steady(0) for name in ("service_healthy", "detector_up", "recorder_up")}
        | {own("service_problems"): steady(1)},
        {1: "", 15: "ServiceUnhealthy DetectorFailing RecorderFailing ServiceDegraded"},
    ),
    "growing queues are reported": (
        WELL | {LAG: "200+5x30", own("detector_backlog_messages"): "30+1x30"},
        {9: "", 12: "ConsumerLag DetectorBehind"},
    ),
    "shrinking queues are not": (
        WELL | {LAG: "900-5x30", own("detector_backlog_messages"): "90-1x30"},
        {20: ""},
    ),
    "nor is a queue of history": (
        {LOADING: steady(1), LAG: "200+5x30", own("detector_backlog_messages"): "30+1x30"},
        {20: ""},
    ),
    "losses are reported, also before the first scrape": (
        {own("dead_letters_total"): steady(1), own("recorder_refused_total"): f"0 0 {steady(4)}"},
        {1: "DeadLetters", 3: "DeadLetters RecorderLostPoints", 70: ""},
    ),
    "a full spool is reported": ({own("recorder_dropped_total"): "0 1"}, {1: "RecorderLostPoints"}),
    "no addresses": ({"alertmanager_integrations": steady(0)}, {5: "NobodyIsTold"}),
    "a restart of Alertmanager is no outage": ({'up{job="alertmanager"}': "1 0 1"}, {1: ""}),
    "a dead route": (
        {own("undelivered_notifications"): steady(1)},
        {9: "", 10: "NotificationsFailing"},
    ),
    "a dead receiver": (
        {"alertmanager_notifications_failed_total": "0+1x30"},
        {12: "NotificationsFailing"},
    ),
    "a structural alert asks for an inspection until it is acknowledged": (
        WELL
        | {own("condition_urgent"): steady(1), alert(): "1 1 1 stale"}
        | {alert(acknowledged="true"): f"_x3 {steady(1)}"},
        {2: "StructuralChange InspectNow", 5: ""},
    ),
    "inspections need attention": (
        {own(f"condition_{name}"): steady(2) for name in ("overdue_bridges", "unread_files")},
        {10: "", 60: "InspectionsOverdue InspectionFilesRefused"},
    ),
    "risk is news only when it grows": (
        {own("condition_high_risk_bridges"): "5+0x1500 6+0x100"},
        {1500: "", 1570: "MoreBridgesAtRisk"},
    ),
    "a failed refresh": (
        {own("condition_refresh_failed"): steady(1)},
        {14: "", 15: "ForecastOutOfDate"},
    ),
    "a missed refresh": (
        {own("condition_refreshed_timestamp_seconds"): steady(0)}
        | {own("condition_refresh_interval_seconds"): steady(3600)},
        {120: "", 140: "ForecastOutOfDate"},
    ),
}

DETECTOR = 'job="spanwatch-detector", instance="y"'
# The same, with the causes of the open incidents. Each ends eight evaluations after its cause.
INCIDENT_CASES = {
    "an end opens none of its own": (
        WELL | {alert(): "1 1 1 stale"},
        {0: "StructuralChange", 9: "StructuralChange", 10: ""},
    ),
    "a notice opens none until it is promoted": (
        WELL | {notice(alert()): "1 1 1 stale", alert(stage=1): f"_x3 {steady(1)}"},
        {2: "", 3: "StructuralChange"},
    ),
    "an acknowledgement ends none, and an acknowledged alert opens none": (
        WELL
        | {own("condition_urgent"): steady(1), alert(): "1 stale"}
        | {
            alert(acknowledged="true"): f"_ {steady(1)}",
            alert("limit", "true", name="b"): steady(1),
        },
        {30: "StructuralChange InspectNow"},
    ),
    "a silent bridge's stays when the silence is acknowledged": (
        SILENT | {alert("sensor", "true", "silent"): f"_x8 {steady(1)}"},
        {30: "BridgeSilent"},
    ),
    "and while the console is down": (
        {UP: "1+0x6 0+0x30 1+0x30", LOADING: "0+0x6 stale _x30 0+0x30"}
        | {own("bridge_live"): "1+0x6 stale _x30 1+0x30"}
        | {own("bridge_fresh_channels"): "0+0x6 stale _x30 2+0x30"},
        {6: "BridgeSilent", 35: "BridgeSilent ServiceDown", 50: ""},
    ),
    "a bridge that is taken out keeps its incidents": (
        {UP: steady(1), LOADING: "0 0 stale", alert(): "1 1 stale"},
        {30: "StructuralChange"},
    ),
    "a failing service that goes down has not recovered, but another has": (
        {
            f"up{{{DETECTOR}}}": "1+0x3 0+0x60",
            f"spanwatch_service_healthy{{{DETECTOR}}}": "0+0x3 stale",
        }
        | {UP: steady(1), own("recorder_up"): "0+0x11 1+0x60"},
        {11: "ServiceUnhealthy ServiceDown RecorderFailing", 30: "ServiceUnhealthy ServiceDown"},
    ),
    "a cause holds back its symptoms": (
        {own("service_healthy"): steady(0), own("service_problems"): steady(1)},
        {20: "ServiceUnhealthy"},
    ),
}


@pytest.mark.parametrize("promise", CASES)
def test_rules_fire_only_when_they_should(promise, tmp_path):
    series, firing = CASES[promise]
    expected = {minute: f"Watchdog {names}" for minute, names in firing.items()}
    check(tmp_path, [RULES], series, 'ALERTS{alertstate="firing"}', "alertname", expected)


@pytest.mark.parametrize("promise", INCIDENT_CASES)
def test_an_incident_lasts_until_its_cause_is_known_to_be_over(promise, tmp_path):
    series, causes = INCIDENT_CASES[promise]
    check(tmp_path, [RULES, INCIDENTS], series, 'ALERTS{alertname="Incident"}', "cause", causes)


def test_a_notice_is_recorded_for_dashboards_until_it_ends(tmp_path):
    series = WELL | {notice(alert()): "1 1 stale"}
    check(tmp_path, [RULES], series, "spanwatch:due_alerts", "severity", {1: "notice", 3: ""})


def check(folder, files, series, query, label, expected):
    """At each minute, the query gives just the expected values of the label."""
    checks = [
        {
            "expr": f"group by ({label}) ({query})",
            "eval_time": f"{minute}m",
            "exp_samples": [
                {"labels": f'{{{label}="{name}"}}', "value": 1} for name in names.split()
            ],
        }
        for minute, names in expected.items()
    ]
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": checks}
    order = [group["name"] for f in files for group in yaml.safe_load(f.read_text())["groups"]]
    file = folder / "test.yml"
    file.write_text(
        yaml.safe_dump(
            {"rule_files": list(map(str, files)), "group_eval_order": order, "tests": [test]}
        )
    )
    done = subprocess.run([need("promtool"), "test", "rules", file], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_fires_in_some_case():
    rules = [
        rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]
    ]
    fired = " ".join(names for _, firing in CASES.values() for names in firing.values())
    assert {rule["alert"] for rule in rules if "alert" in rule} == {"Watchdog", *fired.split()}
