"""The metrics of bridges, their channels and their detectors."""

import math
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import product
from typing import Any, get_args

from spanwatch.alerts import Alert, Category, Severity
from spanwatch_services.runtime.bridge_state import BridgeState
from spanwatch_services.runtime.metrics import Definition, Sample, define
from spanwatch_services.runtime.worker import Worker

# For how long ended alerts are listed, so that they outlast an outage of Prometheus.
OVER_SECONDS, WITHDRAWN_SECONDS = 86_400, 3 * 86_400

_CHANNEL = ("bridge", "channel")
CHANNEL_INFO = define(
    "channel_info",
    "Always 1; labelled from the site file.",
    (*_CHANNEL, "kind", "unit", "location"),
)
VALUE = define("channel_value", "The last closed step's value, in its unit.", _CHANNEL)
EXPECTED = define("channel_expected", "What the model expected of that step.", _CHANNEL)
LOWER = define("channel_band_lower", "The lower edge of the 95% band.", _CHANNEL)
UPPER = define("channel_band_upper", "The upper edge of the 95% band.", _CHANNEL)
RESIDUAL = define("channel_residual", "The value less what was expected.", _CHANNEL)
SCORE = define("channel_anomaly_score", "Evidence of a change; 1 is an alarm.", _CHANNEL)
CONTRIBUTION = define("channel_pca_contribution", "Its part in the PCA residual.", _CHANNEL)
LAST_SEEN = define("channel_last_seen_timestamp_seconds", "Its newest reading's time.", _CHANNEL)
LEARNING = define("channel_learning", "1 until the channel has a model.", _CHANNEL)
PCA_T2 = define("pca_t2", "Hotelling's T² of the residuals.")
PCA_Q = define("pca_q", "The PCA residual, Q.")
OPEN_ALERTS = define(
    "open_alerts", "Alerts that are open.", ("bridge", "category", "severity", "acknowledged")
)
CHANNEL_ALERTS = define(
    "channel_open_alerts",
    "Open alerts by their most affected channel.",
    (*_CHANNEL, "category", "severity", "acknowledged"),
)
_ALERT = ("bridge", "alert", "category", "severity", "acknowledged")
_ALERT_DETAILS = (*_ALERT, "type", "channel", "summary", "stage")
ALERT = define(
    "alert_raised_timestamp_seconds",
    "When each open alert was raised, in data time.",
    _ALERT_DETAILS,
)
OVER = define(
    "alert_over_timestamp_seconds",
    "When each alert that began or worsened in the last day ended, in data time.",
    _ALERT_DETAILS,
)
WITHDRAWN = define(
    "alert_withdrawn_timestamp_seconds",
    "When each alert that was withdrawn in the last three days ended.",
    ("bridge", "alert", "resolution"),
)
FRESH = define("bridge_fresh_channels", "Channels whose newest value has not expired.")
LIVE = define("bridge_live", "1 once the bridge has sent a current reading.")
CATCHING_UP = define("bridge_catching_up", "1 while history is being loaded.")
LAST_STEP = define("bridge_last_step_timestamp_seconds", "The start of the last closed step.")
READINGS = define("readings_total", "Values that reached the monitor.")
UNUSED = define("unused_readings_total", "Values that no model saw.", ("bridge", "reason"))
REJECTS = define("rejects_total", "Rows, messages and columns that intake set aside.")
BACKLOG = define("detector_backlog_messages", "Messages that the detector has yet to reach.")
BUSY = define("detector_busy_seconds", "Time so far on the current message, refits included.")
WORK = define("detector_work_seconds_total", "Time spent on messages, refits included.")
FAILURES = define("detector_failures_total", "Messages left out because a model failed on them.")
UP = define("detector_up", "0 while the bridge's detector is failing or stalled.")
UNDELIVERED = define(
    "undelivered_notifications", "Notifications waiting, except those of notices.", ("route",)
)

_FIELDS = {
    VALUE: "value",
    EXPECTED: "expected",
    LOWER: "lower",
    UPPER: "upper",
    SCORE: "score",
    CONTRIBUTION: "pca_contribution",
}
_UNUSED = ("rejected", "repeated", "conflicts", "set_aside")


def bridge_samples(
    state: BridgeState, open_alerts: Sequence[Alert], now: float
) -> Iterator[Sample]:
    """A silent channel's values are left out. Its alerts stay for as long as they are open."""
    bridge, counts = (state.id,), state.status.counts
    pca: dict[Definition, float] = {}
    for name, channel in state.site.channels.items():
        labels, step = (state.id, name), state.current_step(name)
        yield CHANNEL_INFO, (*labels, channel.kind, channel.unit, channel.location), 1
        yield LAST_SEEN, labels, state.status.last_seen.get(name, math.nan)
        if channel.is_modelled:
            yield LEARNING, labels, step is None or math.isnan(step["expected"])
        if step is not None and state.is_fresh(name, now):
            yield from ((metric, labels, step[field]) for metric, field in _FIELDS.items())
            yield RESIDUAL, labels, float(step["value"]) - float(step["expected"])
            if math.isfinite(step["pca_t2"]):
                pca = {PCA_T2: step["pca_t2"], PCA_Q: step["pca_q"]}
    yield from ((metric, bridge, value) for metric, value in pca.items())
    yield from _alert_samples(state.id, open_alerts)
    yield FRESH, bridge, sum(state.is_fresh(name, now) for name in state.site.channels)
    yield LIVE, bridge, state.status.live
    yield LAST_STEP, bridge, state.last_step.timestamp() if state.last_step else math.nan
    yield READINGS, bridge, counts.get("readings", 0)
    yield REJECTS, bridge, counts.get("refused", 0)
    yield FAILURES, bridge, counts.get("failed", 0)
    yield from ((UNUSED, (state.id, reason), counts.get(reason, 0)) for reason in _UNUSED)


def worker_samples(worker: Worker[Any], problems: Container[str]) -> Iterator[Sample]:
    yield BUSY, (worker.bridge,), worker.busy_seconds
    yield WORK, (worker.bridge,), worker.work_seconds
    yield UP, (worker.bridge,), worker.job not in problems


def ended_samples(news: Sequence[Alert], recent: Sequence[Alert]) -> Iterator[Sample]:
    """What the open alerts cannot show: one that no scrape saw, and an end that is no all-clear."""
    for alert in news:
        if alert.cleared:
            yield OVER, _details(alert), alert.cleared.timestamp()
    for alert in {each.id: each for each in (*news, *recent)}.values():
        if alert.cleared and alert.ending and alert.resolution == "withdrawn":
            labels = alert.bridge, alert.id, f"withdrawn: {alert.ending.text}"
            yield WITHDRAWN, labels, alert.cleared.timestamp()


def _alert_samples(bridge: str, alerts: Sequence[Alert]) -> Iterator[Sample]:
    kinds = [_kind(alert) for alert in alerts]
    totals = Counter[tuple[str, ...]](kinds)
    for kind in product(get_args(Category), get_args(Severity), ("false", "true")):
        yield OPEN_ALERTS, (bridge, *kind), totals[kind]
    by_channel = Counter((a.channels[0], *kind) for a, kind in zip(alerts, kinds, strict=True))
    yield from ((CHANNEL_ALERTS, (bridge, *key), total) for key, total in by_channel.items())
    yield from ((ALERT, _details(alert), alert.raised.timestamp()) for alert in alerts)


def _kind(alert: Alert) -> tuple[str, ...]:
    return alert.category, alert.severity, str(bool(alert.acknowledged_by)).lower()


def _details(alert: Alert) -> tuple[str, ...]:
    """To Prometheus an empty label is none, so only an alert that has worsened has a stage."""
    words = alert.type, alert.channels[0], alert.summary
    return alert.bridge, alert.id, *_kind(alert), *words, str(alert.stage or "")
