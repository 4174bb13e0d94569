"""One component's ratings in order of bridge and time, and the pairs that models learn from."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Self

import numpy as np

MAX_GAP_YEARS = 30  # two inspections further apart are not a pair


@dataclass(frozen=True)
class Pairs:
    """Two inspections of one bridge each. `start` and `end` are rows of the history."""

    start: np.ndarray
    end: np.ndarray
    before: np.ndarray  # level
    after: np.ndarray
    years: np.ndarray

    def __len__(self) -> int:
        return len(self.years)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def sample(self, most: int) -> Self:
        if len(self) <= most:
            return self
        return self[np.sort(np.random.default_rng(0).choice(len(self), most, replace=False))]


@dataclass(frozen=True)
class History:
    bridge: np.ndarray  # a number for each, rising
    time: np.ndarray  # in years, such as 2019.5
    level: np.ndarray
    value: np.ndarray  # the index on a banded scale, otherwise the level
    is_new: np.ndarray  # the first inspection of a bridge, or of its replacement
    row: np.ndarray  # in the table of inspections

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def latest(self) -> np.ndarray:
        """The row of each bridge's last inspection."""
        return np.flatnonzero(np.diff(self.bridge, append=-1))

    def sample(self, most_bridges: int) -> Self:
        bridges = self.bridge[self.latest()]
        if len(bridges) <= most_bridges:
            return self
        chosen = np.random.default_rng(0).choice(bridges, most_bridges, replace=False)
        return self[np.isin(self.bridge, chosen)]

    def parts(self, most_bridges: int) -> Iterator[Self]:
        """Whole bridges at a time, to keep a national inventory's arrays small."""
        ends = np.append(self.latest()[most_bridges - 1 : -1 : most_bridges] + 1, len(self))
        for start, end in pairwise([0, *ends]):
            yield self[start:end]

    def dated(self, share: float) -> float:
        """When this share of the inspections had been made.

        Periods are measured by it, since a few stray rows can move the first or last date by years.
        """
        return float(np.quantile(self.time, share, method="higher"))

    def pairs(self, start: np.ndarray, end: np.ndarray) -> Pairs:
        years = self.time[end] - self.time[start]
        return Pairs(start, end, self.level[start], self.level[end], years)

    def steps(self) -> Pairs:
        """Consecutive inspections, with repairs and replacements."""
        is_pair = (np.diff(self.bridge) == 0) & (np.diff(self.time) <= MAX_GAP_YEARS)
        start = np.flatnonzero(is_pair).astype(np.int32)
        return self.pairs(start, start + 1)

    def unrepaired_steps(self) -> Pairs:
        """Consecutive inspections of one structure whose state did not improve."""
        steps = self.steps()
        return steps[(steps.after <= steps.before) & ~self.is_new[steps.end]]

    def spans(self, most_years: float) -> Pairs:
        """Every inspection with every later one, up to so many years apart."""
        start = np.arange(len(self))
        starts, ends = [start[:0]], [start[:0]]
        for lag in range(1, len(self)):
            start = start[start + lag < len(self)]
            near = self.time[start + lag] - self.time[start] <= most_years
            start = start[near & (self.bridge[start + lag] == self.bridge[start])]
            if not len(start):
                break
            starts.append(start)
            ends.append(start + lag)
        return self.pairs(np.concatenate(starts), np.concatenate(ends))

    def split(self, cut: float, most_years: float) -> tuple[Self, Pairs]:
        """The history up to the cut, and pairs from each bridge's last inspection in it onward.

        The pairs' `start` is a row of that shorter history.
        """
        known = self.time <= cut
        spans = self.spans(most_years)
        test = spans[known[spans.start] & ~known[spans.start + 1]]
        start = np.cumsum(known)[test.start] - 1
        return self[known], Pairs(start, test.end, test.before, test.after, test.years)
