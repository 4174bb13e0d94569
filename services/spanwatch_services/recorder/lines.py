"""Steps and alerts in InfluxDB's line protocol. `docs/deployment.md` lists the fields.

A point's tags and time depend only on what it describes, so writing it twice changes nothing.
"""

from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from influxdb_client.client.write.point import Point

from spanwatch.alerts import Alert
from spanwatch.common.grid import to_instant
from spanwatch.monitor.screening.status import STATUSES
from spanwatch_services.runtime.outputs import Steps

STEPS, PCA, ALERTS = ("spanwatch_steps", "spanwatch_pca", "spanwatch_alerts")
_FIELDS = ("value", "expected", "lower", "upper", "score", "movement", "pca_contribution")
_STATUS_FIELDS = [f'status="{status}"' for status in STATUSES]
_AT_ONCE = 20_000  # records turned into text


def step_lines(bridge: str, steps: Steps) -> Iterator[str]:
    """A point for each step and channel, and one for each step's PCA."""
    grid, keys = steps.grid, pa.array([_key(STEPS, bridge, name) for name in steps.channels])
    stride = max(_AT_ONCE // len(keys), 1)
    for start in range(0, len(grid), stride):
        yield from _channel_lines(keys, grid[start : start + stride])
        yield from _pca_lines(bridge, grid[start : start + stride])


def alert_line(alert: Alert) -> str:
    """InfluxDB merges the fields of a point written again, so empty ones are given too."""
    texts = {
        "category": alert.category,
        "type": alert.type,
        "severity": alert.severity,
        "channels": ", ".join(alert.channels),
        "summary": alert.summary,
        "unit": alert.unit,
        "acknowledged_by": alert.acknowledged_by or "",
        "resolution": alert.resolution or "",
    }
    fields = {name: " ".join(text.splitlines()) for name, text in texts.items()} | {
        "size": alert.size,
        "offset": alert.offset,
        "open": alert.cleared is None,
        "onset": _milliseconds(alert.onset),
        "cleared": _milliseconds(alert.cleared) if alert.cleared else 0,
    }
    tags = {"bridge": alert.bridge, "alert": alert.id}
    return line(ALERTS, tags, fields, to_instant(alert.raised))


def line(measurement: str, tags: dict[str, str], fields: object, instant: int | None = None) -> str:
    point = {"measurement": measurement, "tags": tags, "fields": fields, "time": instant}
    return Point.from_dict(point).to_line_protocol()


def _channel_lines(keys: pa.Array, grid: np.ndarray) -> list[str]:
    records = grid.ravel()
    fields = [_field(name, records[name]) for name in _FIELDS]
    spread = records["minimum"] != records["maximum"]  # or they only repeat the value
    fields += [
        _field(name, np.where(spread, records[name], np.nan)) for name in ("minimum", "maximum")
    ]
    fields.append(pa.array(_STATUS_FIELDS).take(records["status"]))
    return _lines(keys.take(np.tile(np.arange(len(keys)), len(grid))), fields, records["time"])


def _pca_lines(bridge: str, grid: np.ndarray) -> list[str]:
    """The channels that take part all carry the same two figures."""
    t2, q = (np.fmax.reduce(grid[name], axis=1) for name in ("pca_t2", "pca_q"))
    known = np.isfinite(t2)
    fields = [_field("t2", t2[known]), _field("q", q[known])]
    return _lines(_key(PCA, bridge), fields, grid["time"][known, 0])


def _field(name: str, values: np.ndarray) -> pa.Array:
    """Always a float, even when whole. Null where InfluxDB could not take it."""
    numbers = pa.array(values, mask=~np.isfinite(values))
    return pc.binary_join_element_wise(name, numbers.cast(pa.string()), "=")


def _lines(keys: pa.Array | str, fields: list[pa.Array], instants: np.ndarray) -> list[str]:
    joined = pc.binary_join_element_wise(*fields, ",", null_handling="skip")
    times = pa.array(instants).cast(pa.string())
    return pc.binary_join_element_wise(keys, joined, times, " ").to_pylist()


@lru_cache(maxsize=100_000)
def _key(measurement: str, bridge: str, channel: str = "") -> str:
    """The start of a line, escaped by the client library."""
    return line(measurement, {"bridge": bridge, "channel": channel}, {"x": 0}).removesuffix(" x=0i")


def _milliseconds(moment: datetime) -> int:
    return to_instant(moment) // 1_000_000
