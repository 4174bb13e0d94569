"""Channels' values as plain arrays, since tables of ten years would take too long to make."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from spanwatch.common.grid import DAY, FOREVER, NEVER, nanoseconds, to_instant
from spanwatch.monitor.screening.status import MISSING, RETIRED, SILENT
from spanwatch.site.schema import Site
from spanwatch_services.console.views.address import Values
from spanwatch_services.store import Store, series

BINS = 1500
_UNREAD = (MISSING, SILENT, RETIRED)
_SECONDS = (2, 5, 10, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 10_800, 21_600, 43_200)


@dataclass(frozen=True)
class Curve:
    name: str
    is_compensated: bool
    times: np.ndarray  # of the steps that have a value
    values: np.ndarray
    set_aside: int  # steps whose value is faulty or struck out


def read_curves(
    store: Store,
    site: Site,
    names: Sequence[str],
    period: tuple[datetime | None, datetime | None],
    values: Values,
    with_set_aside: bool = False,
) -> list[Curve]:
    """Only responses have the weather taken out; the others stay as measured."""
    start, end = period
    instants = to_instant(start) if start else NEVER, to_instant(end) if end else FOREVER
    fields = ["time", "status", "value", *(["movement"] if values == "compensated" else [])]
    curves = []
    with store.database.reading() as db:
        found = series.read(db, site.bridge.id, names, *instants, fields)
        for name, records in zip(names, found, strict=True):
            is_compensated = values == "compensated" and site.channels[name].is_response
            curves.append(_curve(name, records, is_compensated, with_set_aside))
    return curves


def _curve(name: str, records: np.ndarray, is_compensated: bool, with_set_aside: bool) -> Curve:
    values = records["movement" if is_compensated else "value"].astype(float)
    is_sound = series.is_sound(records)
    set_aside = np.isin(records["status"][~is_sound], _UNREAD, invert=True).sum()
    kept = np.isfinite(values) & (is_sound | with_set_aside)
    return Curve(name, is_compensated, records["time"].copy()[kept], values[kept], int(set_aside))


def bin_width(length: int, interval: timedelta) -> int:
    """One step if they all fit. Otherwise it fits the day, or it would beat against that cycle."""
    least = length / BINS
    if least <= nanoseconds(interval):
        return nanoseconds(interval)
    widths = (seconds * 10**9 for seconds in _SECONDS)
    return next((width for width in widths if width >= least), math.ceil(least / DAY) * DAY)


def binned(curve: Curve, width: int, interval: timedelta) -> pd.DataFrame:
    """The `low`, `mean` and `high` of evenly spaced bins, each at the middle of its steps."""
    edges = curve.times[0] + width * np.arange((curve.times[-1] - curve.times[0]) // width + 1)
    firsts = np.searchsorted(curve.times, edges)
    counts = np.diff(firsts, append=len(curve.times))
    middles = edges + (width - nanoseconds(interval)) // 2
    columns = {
        "low": np.minimum.reduceat(curve.values, firsts),
        "mean": np.add.reduceat(curve.values, firsts) / np.maximum(counts, 1),
        "high": np.maximum.reduceat(curve.values, firsts),
    }
    filled = {name: np.where(counts > 0, each, np.nan) for name, each in columns.items()}
    return pd.DataFrame(filled, pd.DatetimeIndex(middles.astype("M8[ns]"), tz="UTC"))


def paired(across: Curve, curve: Curve) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The times that both have, with each one's values."""
    if np.array_equal(across.times, curve.times):
        return curve.times, across.values, curve.values
    _, own, others = np.intersect1d(curve.times, across.times, True, return_indices=True)
    return curve.times[own], across.values[others], curve.values[own]
