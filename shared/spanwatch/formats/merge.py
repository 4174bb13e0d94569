"""Rows from any number of files, merged by time and by channel."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from spanwatch.formats.table import quote
from spanwatch.site.wording import counted

FRAME_CELLS = 4_000_000


class Rows(NamedTuple):
    times: np.ndarray  # datetime64 in UTC; they may repeat, but do not fall
    names: Sequence[str]
    values: np.ndarray  # row × channel

    def only(self, names: Collection[str]) -> "Rows":
        places = [place for place, name in enumerate(self.names) if name in names]
        if len(places) == len(self.names):
            return self
        return Rows(self.times, [self.names[place] for place in places], self.values[:, places])


def frame_at(times: np.ndarray, names: list[str], values: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(values, pd.DatetimeIndex(times, tz="UTC", name="time"), names, copy=False)


@dataclass
class Merger:
    """The first value for a channel and time stands, and the others are counted."""

    names: list[str]
    repeats: int = 0
    conflicts: int = 0
    example: tuple[np.datetime64, int] | None = None  # the earliest conflict: time and column

    def frames(self, parts: list[Rows]) -> Iterator[pd.DataFrame]:
        times = np.concatenate([part.times for part in parts])
        alike = all(list(part.names) == self.names for part in parts)
        if alike and (times[1:] > times[:-1]).all():  # one logger's rows, in order
            values = np.concatenate([p.values for p in parts]) if parts[1:] else parts[0].values
            yield frame_at(times, self.names, values)
            return
        places = {name: index for index, name in enumerate(self.names)}
        columns = [np.array([places.get(name, -1) for name in p.names]) for p in parts]
        times, size = np.unique(times), max(FRAME_CELLS // len(self.names), 1)
        for start in range(0, len(times), size):
            some = times[start : start + size]
            grid = np.full((len(some), len(self.names)), np.nan)
            for part, place in zip(parts, columns, strict=True):
                rows = slice(
                    part.times.searchsorted(some[0]), part.times.searchsorted(some[-1], "right")
                )
                self._fill(grid, some, part.times[rows], place, part.values[rows])
            self.repeats -= int(np.count_nonzero(~np.isnan(grid)))
            yield frame_at(some, self.names, grid)

    def notes(self) -> list[str]:
        if not self.repeats:
            return []
        example = ""
        if self.example:
            time, column = self.example
            example = f", such as {quote(self.names[column])} at {pd.Timestamp(time)} UTC"
        return [
            f"Dropped {counted(self.repeats, 'value')} whose channel and time had been read "
            f"already: the first is kept. {self.conflicts:,} differed from it{example}."
        ]

    def _fill(
        self,
        grid: np.ndarray,
        grid_times: np.ndarray,
        times: np.ndarray,
        columns: np.ndarray,
        values: np.ndarray,
    ) -> None:
        """Columns of remarks have no place in the grid, and no values either."""
        given = ~np.isnan(values)
        cells = (np.searchsorted(grid_times, times)[:, None] * grid.shape[1] + columns)[given]
        flat, values = grid.reshape(-1), values[given]
        free = np.isnan(flat[cells])
        flat[cells[free][::-1]] = values[free][::-1]  # the last assignment stays, so the first wins
        self.repeats += len(values)
        if len(differing := cells[flat[cells] != values]):
            self.conflicts += len(differing)
            row, column = divmod(int(differing.min()), grid.shape[1])
            self.example = min(filter(None, [self.example, (grid_times[row], column)]))
