"""Rules on the services themselves, under `serve` (job "spanwatch") and Kafka alike."""

from functools import partial

from bridge_rules import LOADING
from rule import Rule, alert

from spanwatch_services.detector import metrics as detector
from spanwatch_services.recorder import metrics as recorder
from spanwatch_services.runtime import metrics as runtime
from spanwatch_services.runtime.metrics import Definition

UP = 'up{job=~"spanwatch(-.+)?"}'
DOWN = f"""\
{UP} == 0
# These are found by DNS, so a dead one leaves no target behind.
or (absent(up{{job="spanwatch-limits"}}) and on () up{{job="spanwatch-console"}})
or (absent(up{{job="spanwatch-detector"}}) and on () up{{job="spanwatch-console"}})
"""
_JOB, _BRIDGE = "{{ $labels.job }}", "{{ $labels.bridge }}"
_warning = partial(alert, category="service", severity="warning")
_critical = partial(alert, category="service", severity="critical")


def _grew(counter: Definition) -> str:
    """In the last hour. `increase` alone misses what a counter held when it was first scraped."""
    name = counter.name
    return f"increase({name}[1h]) > 0 or ({name} > 0 unless last_over_time({name}[1d] offset 1h))"


def _stuck(gauge: Definition, least: int) -> str:
    return f"{gauge.name} > {least} and deriv({gauge.name}[10m]) >= 0"


RULES: list[Rule] = [
    _critical(
        "ServiceDown",
        DOWN,
        f"Critical: {_JOB} is down",
        "Prometheus cannot read its metrics. Until it can, new alerts may not reach anyone.",
        "Service down",
        wait="2m",
    ),
    _critical(
        "ServiceUnhealthy",
        f"{runtime.HEALTHY.name} == 0",
        f"Critical: {_JOB} is failing",
        "It runs, but its health check fails. Readings may not be stored or judged.",
        "Service failing",
        wait="2m",
    ),
    _warning(
        "ServiceDegraded",
        f"{runtime.PROBLEMS.name} > 0",
        f"Warning: {_JOB} has a problem",
        "Its log and /healthz name it.",
        "Service failing",
        wait="15m",
    ),
    _critical(
        "DetectorFailing",
        f"max by (bridge) ({detector.UP.name} == 0)",
        f"Critical: the detector of {_BRIDGE} is failing",
        "It is stalled, or it has left out a message. Changes in the bridge may go unnoticed.",
        "Service failing",
        wait="2m",
    ),
    _warning(
        "DetectorBehind",
        f"max by (bridge) ({_stuck(detector.BACKLOG, 20)} unless on (bridge) {LOADING} == 1)",
        f"Warning: the detector of {_BRIDGE} is falling behind",
        "Its alerts will be late. Messages waiting: {{ $value }}.",
        "Falling behind",
        wait="10m",
    ),
    _warning(
        "ConsumerLag",
        f"max by (job, topic) ({_stuck(runtime.LAG, 100)}) unless on () {LOADING} == 1",
        f"Warning: {_JOB} is falling behind",
        "Messages waiting in {{ $labels.topic }}: {{ $value }}.",
        "Falling behind",
        wait="10m",
    ),
    _warning(
        "DeadLetters",
        f"max by (topic) ({_grew(runtime.DEAD_LETTERS)})",
        "Warning: messages in {{ $labels.topic }} could not be read",
        "They are in the dead-letter topic, each with the reason.",
        "Unreadable messages",
    ),
    _warning(
        "RecorderFailing",
        f"{recorder.UP.name} == 0",
        "Warning: nothing is reaching InfluxDB",
        "Grafana's charts are out of date. Alerts are not affected, and the results are queued.",
        "InfluxDB",
        wait="10m",
    ),
    _warning(
        "RecorderLostPoints",
        f"max by (job) ({_grew(recorder.REFUSED)}) or max by (job) ({_grew(recorder.DROPPED)})",
        "Warning: InfluxDB lacks some results",
        "It refused them, or the queue was full. The console still has them.",
        "InfluxDB",
    ),
    _warning(
        "NotificationsFailing",
        f"max by (job, route) ({detector.UNDELIVERED.name} > 0)\n"
        "# Alertmanager tries again each minute, so this lasts for as long as the failure does.\n"
        "or max by (job, integration) "
        "(increase(alertmanager_notifications_failed_total[5m]) > 0)\n",
        "Warning: messages by {{ or $labels.route $labels.integration }} are not being delivered",
        "Someone who should hear of an alert may not.",
        "Nobody is told",
        wait="10m",
    ),
    _warning(
        "NobodyIsTold",
        'alertmanager_integrations == 0 or up{job="alertmanager"} == 0',
        "Warning: Alertmanager is down or has no addresses",
        "These alerts show only here. Addresses go in deploy/settings/receivers.toml.",
        "Nobody is told",
        wait="5m",
    ),
    alert(
        "Watchdog",
        "vector(1)",
        "Alerting works",
        "This always fires. Have an outside service call you when it stops.",
        "Watchdog",
        category="service",
        severity="none",
    ),
]
