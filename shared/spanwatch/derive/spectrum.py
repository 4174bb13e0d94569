"""The cross-spectrum of several sensors, from readings that may come in bursts."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

FAST_SPACING = 500_000_000  # nanoseconds between readings, at most
BIN = 0.001  # its width, as a share of its frequency
HIGHEST = 0.48  # of the sampling rate
FEWEST_CYCLES = 8  # in a burst, for it to say anything of a frequency
LONGEST_GAP = 10  # in readings, within one burst
_FEWEST_READINGS = 64  # in a burst
_TAPER = 0.05  # of a burst, at each end
# Loud moments are turned down to these multiples of a band's median or mean power, the greater.
_OF_MEDIAN, _OF_MEAN = 2.0, 0.3
_SMOOTHED, _HELD = 10, 40  # cycles, over which that power is smoothed, and its peaks held


class Series(NamedTuple):
    """One sensor's readings, in order and with no NaN."""

    instants: np.ndarray  # nanoseconds
    values: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))


class Burst(NamedTuple):
    """The Fourier transform of an unbroken stretch, scaled so that its square is a density."""

    seconds: float
    lines: np.ndarray  # sensor × line; line k is at k / seconds Hz

    @property
    def highest(self) -> float:
        return 2 * HIGHEST * (self.lines.shape[1] - 1) / self.seconds


def is_fast(instants: np.ndarray) -> bool:
    """Whether readings mostly come twice a second or faster."""
    return bool(2 * np.count_nonzero(np.diff(instants) <= FAST_SPACING) > len(instants))


def bursts(sensors: Sequence[Series]) -> list[Burst]:
    """At the times of the sensor with most readings. One that is frozen or absent gives zeros."""
    instants = max((each.instants for each in sensors), key=len)
    if len(instants) < _FEWEST_READINGS:
        return []
    gaps = np.diff(instants)
    is_even = gaps.min() == gaps.max()
    usual = gaps[0] if is_even else np.median(gaps)
    breaks = np.flatnonzero(gaps > LONGEST_GAP * usual) + 1
    return [
        _transform(sensors, instants[start:stop], gaps[start : stop - 1], usual)
        for start, stop in pairwise([0, *breaks, len(instants)])
        if stop - start >= _FEWEST_READINGS
    ]


def _transform(
    sensors: Sequence[Series], instants: np.ndarray, gaps: np.ndarray, usual: float
) -> Burst:
    from scipy import fft

    even = instants
    if gaps.min() < gaps.max():  # readings were lost, or their times rounded
        count = round((instants[-1] - instants[0]) / gaps[gaps <= 1.5 * usual].mean()) + 1
        even = instants[0] + np.linspace(0, instants[-1] - instants[0], count).astype(np.int64)
    step = (even[-1] - even[0]) / (len(even) - 1) / 1e9
    even = even[: fft.prev_fast_len(len(even), real=True)]
    values, ramp = np.zeros((len(sensors), len(even))), np.linspace(-1, 1, len(even))
    for row, (times, given) in zip(values, sensors, strict=True):
        own = slice(*times.searchsorted([even[0], even[-1] + 1]))
        if own.stop - own.start >= _FEWEST_READINGS and np.ptp(given[own]):
            is_on_time = np.array_equal(times[own], even)
            row[:] = (
                given[own]
                if is_on_time
                else np.interp(even - even[0], times[own] - even[0], given[own])
            )
            row -= row.mean() + ramp * (row @ ramp / (ramp @ ramp))
    edge = np.sin(np.linspace(0, np.pi / 2, int(_TAPER * len(even)))) ** 2
    values[:, : len(edge)] *= edge
    values[:, -len(edge) :] *= edge[::-1]
    return Burst(len(even) * step, fft.rfft(values) * np.sqrt(2 * step / len(even)))


def _levelled(lines: np.ndarray, cycles: float) -> np.ndarray:
    """A narrow band's lines (line × sensor), with the loud moments of its `cycles` turned down.

    Otherwise a few heavy lorries make up the spectrum, and their own ripples shift and mimic modes.
    The gain is held after each, so that a free decay keeps its damping.
    """
    from scipy import fft, ndimage

    waves = fft.ifft(lines, fft.next_fast_len(2 * len(lines)), axis=0)
    powers = abs(waves[:, lines.any(axis=0)]) ** 2
    power, cycle = (powers / powers.mean(axis=0)).sum(axis=1), len(waves) / cycles
    power, reach = ndimage.gaussian_filter1d(power, _SMOOTHED * cycle), int(_HELD * cycle / 2)
    limit = max(_OF_MEDIAN * np.median(power), _OF_MEAN * power.mean())
    held = ndimage.maximum_filter1d(power, 2 * reach + 1, origin=reach)
    gains = np.sqrt(limit / np.maximum(held, limit))
    return fft.fft(waves * gains[:, None], axis=0)[: len(lines)]


@dataclass(frozen=True)
class Spectrum:
    """Lines summed in bins of one relative width, so that bursts of any length add up."""

    logs: np.ndarray  # of each bin's frequency in Hz; only bins that have lines
    counts: np.ndarray  # of its lines
    sums: np.ndarray  # bin × sensor × sensor, of the lines' cross-products
    resolution: float  # Hz, of the longest burst

    @classmethod
    def of(
        cls, found: Sequence[Burst], low: float, high: float, levelled: bool = False
    ) -> Self | None:
        """From `low` to `high` Hz. None if the bursts are too short or slow for any of that."""
        frequencies, lines = [], []
        for burst in found:
            first = max(int(np.ceil(low * burst.seconds)), FEWEST_CYCLES)
            stop = max(int(min(high, burst.highest) * burst.seconds) + 1, first)
            if (own := burst.lines[:, first:stop].T).any():
                frequencies.append(np.arange(first, stop) / burst.seconds)
                lines.append(_levelled(own, (first + stop) / 2) if levelled else own)
        if not lines:
            return None
        # Each burst counts alike, or the chance ripples of a loud one would pass for modes.
        powers = np.array([np.mean(abs(own) ** 2) for own in lines])
        lines = [
            own * gain for own, gain in zip(lines, np.sqrt(powers.mean() / powers), strict=True)
        ]
        logs = np.log(np.concatenate(frequencies))
        order = np.argsort(logs, kind="stable")
        logs, ordered = logs[order], np.concatenate(lines)[order]
        _, starts, counts = np.unique(logs // BIN, return_index=True, return_counts=True)
        sums = [np.add.reduceat(own[:, None] * ordered.conj(), starts) for own in ordered.T]
        resolution = 1 / max(burst.seconds for burst in found)
        return cls(np.add.reduceat(logs, starts) / counts, counts, np.stack(sums, 1), resolution)

    def along(self, weights: np.ndarray) -> np.ndarray:
        """The density in each bin, of the sensors' sum with these weights."""
        return (self.sums @ weights @ weights.conj()).real.clip(0) / self.counts

    def densities(self, width: float) -> tuple[np.ndarray, np.ndarray]:
        """Frequencies and each sensor's density there, in bins of this relative width."""
        _, starts = np.unique(self.logs // width, return_index=True)
        counts = np.add.reduceat(self.counts, starts)
        logs = np.add.reduceat(self.logs * self.counts, starts) / counts
        sums = np.add.reduceat(self.sums.diagonal(axis1=1, axis2=2).real, starts)
        return np.exp(logs), sums / counts[:, None]
