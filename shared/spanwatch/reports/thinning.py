"""Long series in bounded memory: steps are gathered into bins that keep their extremes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

_DAY = timedelta(days=1)
_WAYS = (np.fmin, np.fmax, np.add, np.add)  # to gather the low, the high, the sum and the count
_NOTHING = np.reshape([np.nan, np.nan, 0, 0], (-1, 1, 1, 1))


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
        self._places: dict[str, int] = {}  # of the channels
        self._cells = np.zeros((len(_WAYS), len(columns), 0, 0))  # way × column × channel × bin

    def add(self, table: pd.DataFrame) -> None:
        if table.empty:
            return
        if self._origin is None:
            self._origin = table["time"].iloc[0]
        elapsed = table["time"] - self._origin
        while elapsed.max() // self.width >= self._most_bins:
            self._widen()
        codes, names = table["channel"].factorize()
        places = np.array([self._places.setdefault(name, len(self._places)) for name in names])
        bins = (elapsed // self.width).to_numpy(int)
        self._make_room(bins.max() + 1)
        cells = places[codes] * self._cells.shape[3] + bins
        for number, column in enumerate(self.columns):
            values = table[column].to_numpy(float)
            known = ~np.isnan(values)
            at, values = cells[known], values[known]
            for way, own, given in zip(
                _WAYS, self._cells[:, number], (values, values, values, 1.0), strict=True
            ):
                way.at(own.ravel(), at, given)

    def channel(self, name: str) -> Thinned:
        if self._origin is None:
            raise KeyError(name)
        low, high, total, count = self._cells[:, :, self._places[name]]
        times = pd.date_range(self._origin, periods=low.shape[1], freq=self.width)
        columns, mean = pd.Index(self.columns), total / np.where(count, count, np.nan)
        tables = (pd.DataFrame(each.T, times, columns) for each in (low, high, mean))
        return Thinned(self.width, self.width > self._interval, *tables)

    def means(self) -> pd.DataFrame:
        """Each channel's mean over the whole record."""
        total, count = self._cells[2:].sum(axis=3)
        return pd.DataFrame(total.T, list(self._places), self.columns) / count.T

    def _make_room(self, count: int) -> None:
        """For every channel, and at least so many bins."""
        ways, columns, channels, bins = self._cells.shape
        if len(self._places) > channels or count > bins:
            cells = np.empty((ways, columns, len(self._places), max(count, bins)))
            cells[:] = _NOTHING
            cells[..., :channels, :bins] = self._cells
            self._cells = cells

    def _widen(self) -> None:
        """Keep to widths that divide a day, since others beat against the daily cycle."""
        factor = next((n for n in (2, 3, 5) if not _DAY % (n * self.width)), 2)
        self.width *= factor
        wider = self._cells[..., ::factor].copy()
        for offset in range(1, factor):
            for way, own, more in zip(_WAYS, wider, self._cells[..., offset::factor], strict=True):
                way(own[..., : more.shape[2]], more, out=own[..., : more.shape[2]])
        self._cells = wider
