"""Prometheus metrics. Each is defined here once, for the exporter, rules and dashboards alike."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from spanwatch.alerts import Alert, Category, Severity
from spanwatch_services.runtime.outputs import BridgeState

Sample = tuple["Definition", tuple[str, ...], float]


@dataclass(frozen=True)
class Definition:
    name: str
    help: str
    labels: tuple[str, ...] = ("bridge",)


ALL: list[Definition] = []


def _define(name: str, text: str, labels: tuple[str, ...] = ("bridge",)) -> Definition:
    ALL.append(Definition(f"spanwatch_{name}", text, labels))
    return ALL[-1]


_CHANNEL = ("bridge", "channel")
CHANNEL_INFO = _define(
    "channel_info",
    "Always 1; labelled from the site file.",
    (*_CHANNEL, "kind", "unit", "location"),
)
VALUE = _define("channel_value", "The last closed step's value, in its unit.", _CHANNEL)
EXPECTED = _define("channel_expected", "What the model expected of that step.", _CHANNEL)
LOWER = _define("channel_band_lower", "The lower edge of the 95% band.", _CHANNEL)
UPPER = _define("channel_band_upper", "The upper edge of the 95% band.", _CHANNEL)
RESIDUAL = _define("channel_residual", "The value less what was expected.", _CHANNEL)
SCORE = _define("channel_anomaly_score", "Evidence of a change; 1 is an alarm.", _CHANNEL)
CONTRIBUTION = _define("channel_pca_contribution", "Its part in the PCA residual.", _CHANNEL)
LAST_SEEN = _define("channel_last_seen_timestamp_seconds", "Its newest reading's time.", _CHANNEL)
LEARNING = _define("channel_learning", "1 until the channel has a model.", _CHANNEL)
PCA_T2 = _define("pca_t2", "Hotelling's T² of the residuals.")
PCA_Q = _define("pca_q", "The PCA residual, Q.")
OPEN_ALERTS = _define(
    "open_alerts", "Alerts that are open.", ("bridge", "category", "severity", "acknowledged")
)
CHANNEL_ALERTS = _define(
    "channel_open_alerts",
    "Open alerts by their most affected channel.",
    (*_CHANNEL, "category", "severity", "acknowledged"),
)
LIVE = _define("bridge_live", "1 once the bridge has sent a current reading.")
CATCHING_UP = _define("bridge_catching_up", "1 while history is being loaded.")
LAST_STEP = _define("bridge_last_step_timestamp_seconds", "The start of the last closed step.")
READINGS = _define("readings_total", "Values that reached the monitor.")
UNUSED = _define("unused_readings_total", "Values that no model saw.", ("bridge", "reason"))
REJECTS = _define("rejects_total", "Rows, messages and columns that intake set aside.")
BACKLOG = _define("detector_backlog_messages", "Messages that the detector has yet to reach.")
BUSY = _define("detector_busy_seconds", "Time so far on the current message, refits included.")
WORK = _define("detector_work_seconds_total", "Time spent on messages, refits included.")
FAILURES = _define("detector_failures_total", "Messages left out because a model failed on them.")
UP = _define("detector_up", "0 while the bridge's detector is failing or stalled.")
UNDELIVERED = _define("undelivered_notifications", "Notifications waiting.", ("route",))
PROBLEMS = _define("service_problems", "Problems that /healthz lists.", ())

_FIELDS = {
    VALUE: "value",
    EXPECTED: "expected",
    LOWER: "lower",
    UPPER: "upper",
    SCORE: "score",
    CONTRIBUTION: "pca_contribution",
}
_UNUSED = ("rejected", "late", "repeated", "set_aside")


def bridge_samples(
    state: BridgeState, open_alerts: Sequence[Alert], now: float
) -> Iterator[Sample]:
    """A silent channel's values are left out. Its alerts stay for as long as they are open."""
    bridge, counts = (state.id,), state.status.counts
    pca: dict[Definition, float] = {}
    for name, channel in state.site.channels.items():
        labels, step = (state.id, name), state.latest.get(name)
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
    yield LIVE, bridge, state.status.live
    yield LAST_STEP, bridge, state.last_step.timestamp() if state.last_step else math.nan
    yield READINGS, bridge, counts.get("readings", 0)
    yield REJECTS, bridge, counts.get("refused", 0)
    yield FAILURES, bridge, counts.get("failed", 0)
    yield from ((UNUSED, (state.id, reason), counts.get(reason, 0)) for reason in _UNUSED)


def families(samples: Iterator[Sample]) -> list[Metric]:
    """Samples that are not finite are left out."""
    found: Mapping[Definition, CounterMetricFamily | GaugeMetricFamily] = {
        each: (CounterMetricFamily if each.name.endswith("_total") else GaugeMetricFamily)(
            each.name, each.help, labels=each.labels
        )
        for each in ALL
    }
    for definition, labels, value in samples:
        if math.isfinite(value):
            found[definition].add_metric(labels, float(value))
    return list(found.values())


def _alert_samples(bridge: str, alerts: Sequence[Alert]) -> Iterator[Sample]:
    kinds = [(a.category, a.severity, str(bool(a.acknowledged_by)).lower()) for a in alerts]
    totals = Counter[tuple[str, ...]](kinds)
    for kind in product(get_args(Category), get_args(Severity), ("false", "true")):
        yield OPEN_ALERTS, (bridge, *kind), totals[kind]
    by_channel = Counter((a.channels[0], *kind) for a, kind in zip(alerts, kinds, strict=True))
    yield from ((CHANNEL_ALERTS, (bridge, *key), total) for key, total in by_channel.items())
