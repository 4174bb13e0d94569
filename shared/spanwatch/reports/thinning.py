"""Long series in bounded memory: steps are gathered into bins that keep their extremes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

_DAY = timedelta(days=1)
_MOST_PARTS = 100


@dataclass(frozen=True)
class Thinned:
    """One channel on evenly spaced bins. Each table has a row a bin, NaN where there is nothing."""

    width: timedelta
    is_thinned: bool  # False while a bin is one step
    low: pd.DataFrame
    high: pd.DataFrame
    mean: pd.DataFrame


class Thinner:
    """Takes tables of `time`, `channel` and `columns` in time order, and widens its bins to fit."""

    def __init__(self, columns: Sequence[str], interval: timedelta, most_bins: int) -> None:
        self.columns, self.width = list(columns), interval
        self._interval, self._most_bins = interval, most_bins
        self._origin: pd.Timestamp | None = None
        self._count = 0
        self._parts: list[pd.DataFrame] = []  # by channel and bin: low, high, sum and count

    def add(self, table: pd.DataFrame) -> None:
        if table.empty:
            return
        if self._origin is None:
            self._origin = table["time"].iloc[0]
        elapsed = table["time"] - self._origin
        while elapsed.max() // self.width >= self._most_bins:
            self._widen()
        self._count = elapsed.max() // self.width + 1
        bins = table[self.columns].groupby([table["channel"], elapsed // self.width], sort=False)
        parts = {"low": bins.min(), "high": bins.max(), "sum": bins.sum(), "count": bins.count()}
        self._parts.append(pd.concat(parts, axis="columns").astype(float))
        if len(self._parts) > _MOST_PARTS:
            self._merge(1)

    def channel(self, name: str) -> Thinned:
        if self._origin is None:
            raise KeyError(name)
        if len(self._parts) > 1:
            self._merge(1)
        bins = self._parts[0].loc[name].reindex(range(self._count))
        bins.index = pd.date_range(self._origin, periods=self._count, freq=self.width)
        low, high, total, count = (
            pd.DataFrame(bins[part]) for part in ("low", "high", "sum", "count")
        )
        return Thinned(self.width, self.width > self._interval, low, high, total / count)

    def means(self) -> pd.DataFrame:
        """Each channel's mean over the whole record."""
        totals = pd.concat(self._parts).groupby(level=0, sort=False).sum()
        return pd.DataFrame(totals["sum"] / totals["count"])

    def _widen(self) -> None:
        """Keep to widths that divide a day, since others beat against the daily cycle."""
        factor = next((n for n in (2, 3, 5) if not _DAY % (n * self.width)), 2)
        self.width *= factor
        if self._parts:
            self._merge(factor)

    def _merge(self, factor: int) -> None:
        table = pd.concat(self._parts)
        keys = [
            table.index.get_level_values(0),
            np.array(table.index.get_level_values(1)) // factor,
        ]
        ways = {"low": "min", "high": "max", "sum": "sum", "count": "sum"}
        parts = {part: table[part].groupby(keys).agg(way) for part, way in ways.items()}
        self._parts = [pd.concat(parts, axis="columns")]
