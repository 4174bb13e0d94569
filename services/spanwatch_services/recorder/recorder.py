"""From the detector's outputs to InfluxDB."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from http import HTTPStatus
from itertools import islice
from typing import Any

import pandas as pd
from influxdb_client.client.influxdb_client import InfluxDBClient
from influxdb_client.client.write.point import Point
from influxdb_client.rest import ApiException
from influxdb_client.service.delete_service import DeleteService
from influxdb_client.service.write_service import WriteService
from urllib3.exceptions import HTTPError

from spanwatch_services.recorder import lines, metrics
from spanwatch_services.runtime.config import Influx
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.metrics import Sample
from spanwatch_services.runtime.outputs import Output
from spanwatch_services.runtime.threads import logger

BATCH = 5000  # lines, as InfluxDB's manual advises
TIMEOUT_SECONDS = 30
REFUSALS = "spanwatch_refusals"
_BAD_POINTS = (400, 413, 422)
_CANNOT_DELETE = (400, 403, 404, 405, 501)  # InfluxDB 1.8 and 3 have no such call
_END_OF_TIME = "2262-01-01T00:00:00Z"


class Recorder:
    """Its methods return once InfluxDB has confirmed everything, or raise Unavailable."""

    def __init__(self, settings: Influx) -> None:
        self.problem = ""  # why the last request failed, if it did
        self._settings = settings
        self._client = InfluxDBClient(
            settings.url,
            settings.token.get_secret_value(),
            timeout=TIMEOUT_SECONDS * 1000,
            ssl_ca_cert=settings.ca_file and str(settings.ca_file),
        )
        self._writes = WriteService(self._client.api_client)  # type: ignore[no-untyped-call]
        self._deletes = DeleteService(self._client.api_client)  # type: ignore[no-untyped-call]
        self._rebuilds: dict[str, tuple[int, float]] = {}  # each bridge's last: offset, received
        self._written = self._refused = 0

    def record(self, outputs: Sequence[Output]) -> None:
        """Outputs may come again, as long as each bridge's come in order."""
        waiting: list[Output] = []
        for output in outputs:
            offset, received = rebuild = self._rebuilds.get(output.bridge, (0, 0.0))
            if output.steps and output.offset < offset and output.received <= received:
                continue  # a repeat of what that rebuild made void
            if output.replaces and output.steps and (output.offset, output.received) != rebuild:
                self._write(_lines_of(waiting))
                waiting.clear()
                self._delete_from(output.bridge, output.steps.start)
                self._rebuilds[output.bridge] = output.offset, output.received
            waiting.append(output)
        self._write(_lines_of(waiting))

    def write_points(self, points: Iterable[Point]) -> None:
        """Their times must have the default precision, nanoseconds."""
        self._write(point.to_line_protocol() for point in points)  # type: ignore[no-untyped-call]

    def samples(self) -> Iterator[Sample]:
        yield metrics.UP, (), not self.problem
        yield metrics.WRITTEN, (), self._written
        yield metrics.REFUSED, (), self._refused

    def _write(self, all_lines: Iterable[str]) -> None:
        remaining = filter(None, all_lines)  # a point with no finite field has no line
        while batch := list(islice(remaining, BATCH)):
            if refusal := self._post(batch, _BAD_POINTS):
                self._report(refusal)
                refused = self._salvage(batch, refusal)
                self._refused += refused
                self._written -= refused
            self._written += len(batch)

    def _salvage(self, batch: list[str], refusal: str) -> int:
        """Write what can be written of a refused batch, and count the rest."""
        if partial := re.search(r"partial write.* dropped=([1-9]\d*)", refusal, re.DOTALL):
            return min(int(partial[1]), len(batch))  # it has kept the others
        if len(batch) == 1:
            return 1
        halves = batch[: len(batch) // 2], batch[len(batch) // 2 :]
        return sum(self._salvage(h, why) for h in halves if (why := self._post(h, _BAD_POINTS)))

    def _delete_from(self, bridge: str, instant: int) -> None:
        """Writing over the old points would leave those fields that the new ones lack."""
        period = {"start": pd.Timestamp(instant, tz="UTC").isoformat(), "stop": _END_OF_TIME}
        for measurement in (lines.STEPS, lines.PCA):
            predicate = f'_measurement="{measurement}" AND bridge="{bridge}"'
            if refusal := self._request(
                self._deletes.post_delete_with_http_info,
                _CANNOT_DELETE,
                delete_predicate_request=period | {"predicate": predicate},
            ):
                self._report(f"to delete what the rebuild of {bridge} replaces: {refusal}")
                self._refused += 1
                return

    def _report(self, refusal: str) -> None:
        """If this plain point is refused too, the data are not at fault: none is given up."""
        reason = " ".join(refusal.split())[:500]
        self._post([lines.line(REFUSALS, {}, {"reason": reason}, time.time_ns())], ())
        logger.error("InfluxDB refused %s", reason)

    def _post(self, batch: list[str], final: tuple[int, ...]) -> str:
        return self._request(
            self._writes.post_write_with_http_info,
            final,
            body="\n".join(batch).encode(errors="replace"),
            precision="ns",
            content_type="text/plain; charset=utf-8",
        )

    def _request(self, call: Callable[..., Any], final: tuple[int, ...], **arguments: Any) -> str:
        """Empty on success; InfluxDB's reason if it answered with a final status."""
        try:
            _, status, _ = call(org=self._settings.org, bucket=self._settings.bucket, **arguments)
            cause = f"HTTP {status}, which is not how InfluxDB confirms a write"
        except ApiException as error:
            status, text = error.status, error.message if error.status else error.reason
            text = text.decode(errors="replace") if isinstance(text, bytes) else text
            cause = f"HTTP {status}: {text}"
        except (HTTPError, OSError) as error:
            status, cause = None, f"no answer ({type(error).__name__})"
        if status in final:
            return cause
        if status != HTTPStatus.NO_CONTENT:
            self.problem = f"InfluxDB at {self._settings.url}: {' '.join(cause.split())[:300]}"
            raise Unavailable(self.problem)
        self.problem = ""
        return ""


def _lines_of(outputs: Sequence[Output]) -> Iterator[str]:
    """Of each alert, only its last state."""
    alerts = {alert.id: alert for output in outputs for alert in output.alerts}
    yield from map(lines.alert_line, alerts.values())
    for output in outputs:
        if output.steps:
            yield from lines.step_lines(output.bridge, output.steps)
