"""A choice of channels and times, and its results as tables of bounded size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

import numpy as np
import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.common.grid import nanoseconds, to_instant
from spanwatch.monitor.screening.status import STATUSES
from spanwatch.site.schema import Site
from spanwatch_services.store import Store, periods, series

Column = Literal[
    "value", "minimum", "maximum", "expected", "residual", "movement", "status", "set_aside"
]
COLUMNS: dict[Column, tuple[str, str]] = {  # what each is called, and what it holds
    "value": ("measured", "The step's value. Empty where it was missing or set aside"),
    "minimum": ("lowest", "The lowest reading within the step"),
    "maximum": ("highest", "The highest reading within the step"),
    "expected": ("expected", "What the model expected from the weather and the loads"),
    "residual": ("residual", "Measured less expected"),
    "movement": ("movement", "Movement since the first readings, with the weather taken out"),
    "status": ("status", "ok, or why the step has no value or is not judged"),
    "set_aside": ("set aside", "A value that was doubted, faulty or struck out"),
}
RECORDS_AT_ONCE = 250_000  # steps times channels


@dataclass(frozen=True)
class Selection:
    site: Site
    channels: list[str]
    columns: list[Column]  # of each channel
    start: int  # instants, within the bridge's record
    end: int

    @classmethod
    def of(
        cls,
        store: Store,
        site: Site,
        channels: Sequence[str],
        columns: Sequence[Column],
        start: datetime | None,
        end: datetime | None,
    ) -> Self:
        """By default every channel's value, over the whole record."""
        if start and end and end <= start:
            raise InputError("end must be after start")
        names = list(dict.fromkeys(channels)) or site.names
        with store.database.reading() as db:
            first, last = periods.extent(db, site.bridge.id, names) or (0, -1)
        since = max(first, to_instant(start)) if start else first
        until = min(last + 1, to_instant(end)) if end else last + 1
        span = (since, until) if since < until else (0, 0)
        return cls(site, names, list(dict.fromkeys(columns)) or ["value"], *span)

    @property
    def headings(self) -> list[tuple[str, Column]]:
        return [(name, column) for name in self.channels for column in self.columns]

    def check_size(self, most_cells: int, remedy: str) -> None:
        steps = -((self.start - self.end) // nanoseconds(self.site.bridge.interval))
        if (cells := steps * (len(self.headings) + 1)) > most_cells:
            raise InputError(
                f"this selection has {cells:,} cells, and the most is {most_cells:,}: {remedy}"
            )

    def tables(self, store: Store) -> Iterator[pd.DataFrame]:
        """`time`, then the `headings` by their numbers. Steps with no reading at all are left out.

        No transaction is held between two tables, so a slow download holds nothing up.
        """
        steps = max(RECORDS_AT_ONCE // len(self.channels), 1)
        length = steps * nanoseconds(self.site.bridge.interval)
        for start in range(self.start, self.end, length):
            span = start, min(start + length, self.end)
            with store.database.reading() as db:
                found = list(series.read(db, self.site.bridge.id, self.channels, *span))
            yield self._side_by_side(found)

    def _side_by_side(self, found: list[np.ndarray]) -> pd.DataFrame:
        times = np.concatenate([each["time"][np.isfinite(each["value"])] for each in found])
        times = np.sort(pd.unique(times))  # several times quicker than NumPy's
        columns: list[np.ndarray | pd.Series] = []
        for records in found:
            rows = np.searchsorted(times, records["time"])
            is_kept = np.searchsorted(times, records["time"], "right") > rows
            own, rows = (records, rows) if is_kept.all() else (records[is_kept], rows[is_kept])
            columns += [_column(own, column, rows, len(times)) for column in self.columns]
        stamps = pd.DatetimeIndex(times.astype("M8[ns]"), tz="UTC")
        table = pd.DataFrame(dict(enumerate(columns)))
        table.insert(0, "time", stamps)
        return table


def _column(
    records: np.ndarray, column: Column, rows: np.ndarray, length: int
) -> np.ndarray | pd.Series:
    if column == "status":
        codes = np.full(length, -1)
        codes[rows] = records["status"]
        return pd.Series(pd.Categorical.from_codes(codes, pd.Index(STATUSES)))
    is_sound = series.is_sound(records)
    match column:
        case "set_aside":
            values = np.where(is_sound, np.nan, records["value"])
        case "residual":
            values = np.where(is_sound, records["value"] - records["expected"], np.nan)
        case "value" | "minimum" | "maximum":
            values = np.where(is_sound, records[column], np.nan)
        case _:
            values = records[column]
    cells = np.full(length, np.nan, values.dtype)
    cells[rows] = np.where(np.isfinite(values), values, np.nan)
    return cells
