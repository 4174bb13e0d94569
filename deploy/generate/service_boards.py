"""The dashboards of the pipeline and of the runbooks."""

import runbooks
from grafana_foundation_sdk.builders import text
from grafana_foundation_sdk.models.text import TextMode
from panels import Panel, Query, board, chart, figure, listing
from service_rules import UP

from spanwatch_services.detector import metrics as detector
from spanwatch_services.recorder import metrics as recorder
from spanwatch_services.recorder.recorder import REFUSALS
from spanwatch_services.runtime import metrics as runtime
from spanwatch_services.runtime.metrics import Definition


def _rate(counter: Definition) -> str:
    return f"rate({counter.name}[$__rate_interval])"


def _by(title: str, labels: str, promql: str, how: str = "sum", about: str = "") -> Panel:
    legend = " ".join(f"{{{{{label}}}}}" for label in labels.split(", "))
    return chart(title, Query(f"{how} by ({labels}) ({promql})", legend), about=about, width=8)


PIPELINE = board(
    "pipeline",
    "Pipeline health",
    "6h",
    [
        figure("Services down", f"sum({UP} == bool 0)", "red"),
        figure("Services failing", f"sum({runtime.HEALTHY.name} == bool 0)", "red"),
        figure("Problems", f"sum({runtime.PROBLEMS.name})", "orange"),
        figure("Detectors failing", f"sum({detector.UP.name} == bool 0)", "red"),
        figure("Recorders failing", f"sum({recorder.UP.name} == bool 0)", "orange"),
        figure("Loading history", f"sum({detector.CATCHING_UP.name})", "yellow"),
        listing(
            "Firing in Prometheus",
            'ALERTS{alertstate="firing", alertname!="Incident"}',
            *("alertname: Alert", "severity", "bridge", "job", "topic"),
            about="The watchdog always fires.",
        ),
        _by("Running", "job", UP, about="On Kafka, limits and detectors may each have several."),
        _by("Readings per second", "bridge", _rate(detector.READINGS)),
        _by("Messages waiting for a detector", "bridge", detector.BACKLOG.name),
        _by("Detector load", "bridge", _rate(detector.WORK)).unit("percentunit"),
        _by("Time on the current message", "bridge", detector.BUSY.name, "max").unit("s"),
        _by("Kafka lag", "job, topic", runtime.LAG.name, "max", "Empty under `serve`."),
        _by("Dead letters", "topic", runtime.DEAD_LETTERS.name, about="Empty under `serve`."),
        _by("Points written per second", "job", _rate(recorder.WRITTEN)),
        _by("Spool", "job", recorder.SPOOLED.name, about="Empty on Kafka.").unit("bytes"),
        chart(
            "Alertmanager's messages per hour",
            Query("sum(increase(alertmanager_notifications_total[1h]))", "attempted"),
            Query("sum(increase(alertmanager_notifications_failed_total[1h]))", "failed"),
            width=8,
        ),
        listing(
            "What InfluxDB refused",
            f"SELECT reason FROM {REFUSALS} WHERE $timeFilter ORDER BY time DESC LIMIT 100",
            *("Time", "reason"),
        ),
    ],
)
RUNBOOKS = board(
    "runbooks",
    "Runbooks",
    "6h",
    [
        text.Panel().title(heading).mode(TextMode.MARKDOWN).content(body).span(12).height(12)
        for heading, body in runbooks.SECTIONS.items()
    ],
)

BOARDS = [PIPELINE, RUNBOOKS]
