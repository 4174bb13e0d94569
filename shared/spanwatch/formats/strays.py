"""Times that can only come from a logger's broken clock."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from spanwatch.formats.shelf import Span

_YEAR = np.timedelta64(365, "D").astype("timedelta64[us]")
_STEPS = 50  # usual ones, that a gap must also exceed
_FEW = 10  # distinct times
_EARLIEST, _LATEST = np.array(["1900", "2200"], "datetime64[us]")
# Where clocks start again after they lose power.
_RESETS = np.array(["1904", "1970", "1980", "1990", "2000"], "datetime64[us]")


@dataclass
class _Stretch:
    first: np.datetime64
    last: np.datetime64
    size: int

    @property
    def is_reset(self) -> bool:
        return bool((abs(self.first - _RESETS) < np.timedelta64(1, "D")).any())


def may_have_strays(span: Span) -> bool:
    return bool(span[0] < _EARLIEST or span[1] > _LATEST or span[1] - span[0] > _YEAR)


def within_calendar(times: np.ndarray) -> np.ndarray:
    """Times before 1900 or from 2200 on, moved to the nearest that can be handled."""
    return np.clip(times, _EARLIEST, _LATEST - np.timedelta64(1, "s"))


def believable_spans(times: Iterable[np.ndarray]) -> list[Span]:
    """Where the record lies, given its sorted, distinct times in pieces.

    Gaps of over a year and 50 usual steps cut the record into stretches. Beside the longest, a
    stretch is stray if it is tiny, starts where clocks reset, or lies over 25 years away.
    """
    if not (stretches := _stretches(times)):
        return []
    main = max(stretches, key=lambda each: (each.size > _FEW and not each.is_reset, each.size))

    def is_stray(each: _Stretch) -> bool:
        distance = max(each.first - main.last, main.first - each.last)
        is_tiny = each.size <= min(_FEW, main.size / 2)
        return each is not main and bool(is_tiny or each.is_reset or distance > 25 * _YEAR)

    spans = [
        (max(each.first, _EARLIEST), min(each.last + np.timedelta64(1, "us"), _LATEST))
        for each in stretches
        if not is_stray(each)
    ]
    return [(start, end) for start, end in spans if start < end]


def _stretches(times: Iterable[np.ndarray]) -> list[_Stretch]:
    """Only gaps of over a week can matter, so runs of closer times are kept as their ends."""
    runs: list[_Stretch] = []
    for piece in times:
        for run in np.split(piece, np.flatnonzero(np.diff(piece) > _YEAR // _STEPS) + 1):
            _extend(runs, _Stretch(run[0], run[-1], len(run)), _YEAR // _STEPS)
    gaps = sorted(after.first - before.last for before, after in pairwise(runs))
    short = sum(run.size - 1 for run in runs)
    middle = (short + len(gaps) - 1) // 2 - short
    longest = max(_YEAR, _STEPS * gaps[middle]) if gaps and middle >= 0 else _YEAR
    stretches: list[_Stretch] = []
    for each in runs:
        _extend(stretches, each, longest)
    return stretches


def _extend(stretches: list[_Stretch], new: _Stretch, longest_gap: np.timedelta64) -> None:
    if stretches and new.first - stretches[-1].last <= longest_gap:
        stretches[-1] = _Stretch(stretches[-1].first, new.last, stretches[-1].size + new.size)
    else:
        stretches.append(new)
