"""Rainflow counting (ASTM E1049, 5.4.4) that goes on from call to call, and Miner's sum."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from spanwatch.common.compiled import Array, kernel
from spanwatch.common.grid import NEVER
from spanwatch.derive.spectrum import LONGEST_GAP

MOST_OPEN = 1024  # reversals; beyond that the oldest range is counted as half a cycle
TRAFFIC_RATE = 10  # Hz. At 80 km/h a lorry then moves 2 m between readings
BINS_AN_OCTAVE, _OCTAVES = 8, 64  # of ranges, with 1 in the middle
Curve = Sequence[tuple[float, float]]  # cycles to failure and stress range in MPa, falling


class Cycles(NamedTuple):
    ranges: np.ndarray
    counts: np.ndarray  # 1 or 0.5

    def total(self, exponent: float) -> float:
        return float((self.counts * self.ranges**exponent).sum())


@dataclass
class Rainflow:
    """
    >>> Rainflow().count(np.array([0.0, 5.0, 1.0, 3.0, 0.5]))
    Cycles(ranges=array([2.]), counts=array([1.]))
    """

    open: Array = field(default_factory=lambda: np.empty(0))  # reversals; the last may yet move on

    def count(self, values: np.ndarray) -> Cycles:
        """The cycles that these readings close."""
        ranges, counts, self.open = _count(self.open, np.array(values, float))
        return Cycles(ranges, counts)

    def left_open(self) -> Cycles:
        """The half cycles that the standard counts at the end of a record."""
        ranges = abs(np.diff(self.open))
        return Cycles(ranges, np.full(len(ranges), 0.5))


@dataclass
class Histogram:
    """Cycles by range, in bins that are 9% wide, and the time in which they were counted."""

    seconds: float = 0.0  # of readings, without outages and the gaps between bursts
    spacing: float = np.inf  # the usual seconds between readings
    bins: Array = field(default_factory=lambda: np.zeros((2, BINS_AN_OCTAVE * _OCTAVES)))

    def add(self, cycles: Cycles) -> None:
        size = self.bins.shape[1]
        places = (BINS_AN_OCTAVE * np.log2(cycles.ranges) + size / 2).clip(0, size - 1).astype(int)
        self.bins[0] += np.bincount(places, cycles.counts, size)
        self.bins[1] += np.bincount(places, cycles.counts * cycles.ranges**3, size)

    def watch(self, instants: np.ndarray, before: int) -> None:
        """Count the time of these readings, which follow one at the instant `before`."""
        gaps = np.diff(instants if before == NEVER else np.append(before, instants)) / 1e9
        if len(gaps):
            # It grows by steps, or a lone reading after an outage would make that the usual.
            self.spacing = min(float(np.median(gaps)), 2 * self.spacing)
            self.seconds += float(gaps[gaps <= LONGEST_GAP * self.spacing].sum())

    @property
    def cycles(self) -> Cycles:
        """Each bin's count, with the range that does the same damage at an exponent of 3."""
        counts, cubes = self.bins[:, self.bins[0] > 0]
        return Cycles(np.cbrt(cubes / counts), counts)


def rebinned(ranges: np.ndarray, amounts: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The amounts of a histogram's bins, each spread evenly over its width, between other edges.

    >>> rebinned(np.array([1.05]), np.array([10.0]), np.array([0, 1.05, 2])).round(1)
    array([5.5, 4.5])
    """
    places = np.floor(BINS_AN_OCTAVE * np.log2(ranges))
    low, high = 2 ** (np.add.outer([0, 1], places) / BINS_AN_OCTAVE)
    return np.diff(((edges[:, None] - low) / (high - low)).clip(0, 1) @ amounts)


def eurocode_curve(category: float) -> Curve:
    """EN 1993-1-9 for direct stress: slope 3 to 5 million cycles, then 5 to the cut-off.

    >>> [round(stress) for _, stress in eurocode_curve(71)]
    [71, 52, 29]
    """
    knee = category * (2 / 5) ** (1 / 3)
    return [(2e6, category), (5e6, knee), (1e8, knee * (5 / 100) ** (1 / 5))]


def damage(stresses: Cycles, curve: Curve) -> np.ndarray:
    """Miner's n / N for each range. The curve goes on upwards, and ends at its last point.

    >>> damage(Cycles(np.array([142.0, 20.0]), np.array([1000, 1e9])), eurocode_curve(71))
    array([0.004, 0.   ])
    """
    lives, levels = np.log(curve).T
    logs = np.log(stresses.ranges)
    above = (logs - levels[0]).clip(0) * (lives[1] - lives[0]) / (levels[1] - levels[0])
    life = np.interp(logs, levels[::-1], lives[::-1], left=np.inf) + above
    return stresses.counts * np.exp(-life)


@kernel
def _count(carried: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    stack = np.empty(len(carried) + len(values))
    ranges, counts = np.empty(len(stack)), np.empty(len(stack))
    start, end, found = 0, len(carried), 0
    for place in range(end):
        stack[place] = carried[place]
    for value in values:
        if end > start and value == stack[end - 1]:
            continue
        if end - start < 2 or (value > stack[end - 1]) != (stack[end - 1] > stack[end - 2]):
            end += 1
        stack[end - 1] = value
        while end - start >= 3:
            earlier = abs(stack[end - 2] - stack[end - 3])
            is_closed = abs(value - stack[end - 2]) >= earlier
            if is_closed and end - start > 3:
                ranges[found], counts[found] = earlier, 1.0
                end -= 2
                stack[end - 1] = value
            elif is_closed or end - start > MOST_OPEN:
                ranges[found], counts[found] = abs(stack[start + 1] - stack[start]), 0.5
                start += 1
            else:
                break
            found += 1
    return ranges[:found], counts[:found], stack[start:end].copy()
