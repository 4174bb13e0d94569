"""Plots as plain SVG paths. They need no script, so hundreds print at once and open from a mail."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta, tzinfo
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from spanwatch.common.grid import to_instant

WIDTH, HEIGHT = 1000, 250  # of the box that paths are drawn in; the page stretches it
GAP_SPACINGS = 3  # a longer wait between two values breaks the line
_TIME_TICKS = (  # up to so many days: how often, and how written
    *((1.1, "6h", "%H:%M"), (5, "1D", "%d %b"), (10, "2D", "%d %b"), (35, "7D", "%d %b")),
    *((70, "14D", "%d %b"), (150, "MS", "%b %Y"), (400, "QS", "%b %Y"), (800, "2QS", "%b %Y")),
)


class Mark(NamedTuple):
    at: float  # per cent from the left, or from the top
    text: str
    kind: str = ""


class Span(NamedTuple):
    left: float  # per cent
    width: float
    kind: str


class Layer(NamedTuple):
    """The least and the greatest value at each instant, which for a line are the same."""

    kind: str  # "line" and "aside" are strokes; all others are filled
    times: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True)
class TimeAxis:
    start: datetime
    end: datetime
    zone: tzinfo
    bins: int  # each keeps its extremes

    @cached_property
    def instants(self) -> tuple[int, int]:
        return to_instant(self.start), to_instant(self.end)

    @cached_property
    def ticks(self) -> list[Mark]:
        days = (self.end - self.start) / timedelta(days=1)
        by_years = f"{math.ceil(days / 1830)}YS", "%Y"
        every, form = next((how for most, *how in _TIME_TICKS if days <= most), by_years)
        first, last = (t.astimezone(self.zone).replace(tzinfo=None) for t in (self.start, self.end))
        clocks = pd.date_range(first, last, freq=every, normalize=days > 1.1).to_pydatetime()
        marks = (
            Mark(self._at(each.replace(tzinfo=self.zone)), f"{each:{form}}") for each in clocks
        )
        return [mark for mark in marks if 0 <= mark.at < 92]  # with room for its text

    def span(self, start: datetime, end: datetime | None, kind: str) -> Span:
        left = min(max(self._at(start), 0), 99.5)
        return Span(left, round(max(min(self._at(end or self.end), 100) - left, 0.5), 1), kind)

    def _at(self, moment: datetime) -> float:
        return round(100 * (moment - self.start) / (self.end - self.start), 1)


@dataclass(frozen=True)
class Sketch:
    axis: TimeAxis
    spans: Sequence[Span]
    paths: dict[str, str] = field(default_factory=dict)  # by kind; none if it has no values
    levels: list[Mark] = field(default_factory=list)
    limits: list[Mark] = field(default_factory=list)


def sketch(
    axis: TimeAxis,
    layers: Sequence[Layer],
    shown: Iterable[np.ndarray],
    spans: Sequence[Span] = (),
    limits: Sequence[tuple[float, str, str]] = (),
) -> Sketch:
    """The scale takes in the `shown` values, and the limits (value, words, kind) near them."""
    if not len(values := np.concatenate([each[np.isfinite(each)] for each in shown])):
        return Sketch(axis, spans)
    # Within single precision, so that no difference between two of them overflows.
    low, high = np.clip([float(values.min()), float(values.max())], -1e38, 1e38).tolist()
    size = max(high - low, 1e-6 * abs(high)) if high > low else abs(high) / 10 or 1
    near = [each for each in limits if low - size <= each[0] <= high + size]
    low, high = min([low, *(each[0] for each in near)]), max([high, *(each[0] for each in near)])
    margin = 0.08 * max(high - low, size) + max(size - (high - low), 0) / 2
    low, high = low - margin, high + margin

    def from_top(value: float) -> float:
        return round(100 * (high - value) / (high - low), 1)

    return Sketch(
        axis,
        spans,
        {layer.kind: path for layer in layers if (path := _path(axis, layer, low, high))},
        [Mark(from_top(value), text) for value, text in round_levels(low, high)],
        [Mark(from_top(value), text, kind) for value, text, kind in near],
    )


def joined(spans: Iterable[Span]) -> list[Span]:
    """Those of one kind that overlap become one, so that their shades do not add up.

    >>> joined([Span(5, 10, "works"), Span(0, 6, "works"), Span(7, 1, "works")])
    [Span(left=0, width=15, kind='works')]
    """
    found: list[Span] = []
    for span in sorted(spans, key=lambda each: (each.kind, each.left)):
        last = found[-1] if found else None
        if last and last.kind == span.kind and span.left <= last.left + last.width:
            width = max(last.width, span.left + span.width - last.left)
            found[-1] = Span(last.left, round(width, 1), last.kind)
        else:
            found.append(span)
    return found


def round_levels(low: float, high: float) -> list[tuple[float, str]]:
    """Two to five round numbers between the two.

    >>> [[text for _, text in round_levels(*ends)] for ends in ((-3.2, 41), (0.0117, 0.0132))]
    [['0', '10', '20', '30', '40'], ['0.0120', '0.0125', '0.0130']]
    """
    power = math.floor(math.log10((high - low) / 5))
    factor = next(each for each in (1, 2, 5, 10) if each * 10.0**power >= (high - low) / 5)
    step, decimals = factor * 10.0**power, max(-power - (factor == 10), 0)
    values = (n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1))
    form = f".{decimals}f" if decimals < 7 and max(abs(low), abs(high)) < 1e7 else ".7g"
    return [(value, format(value, form)) for value in values]


def _path(axis: TimeAxis, layer: Layer, low: float, high: float) -> str:
    known = np.isfinite(layer.low) & np.isfinite(layer.high)
    if not known.any():
        return ""
    (start, end), times = axis.instants, layer.times[known]
    places = (times - float(start)) / (end - start)
    firsts = np.flatnonzero(np.diff((places * axis.bins).astype(int), prepend=-1))
    lasts = np.append(firsts[1:], len(places)) - 1
    x = np.rint((places[firsts] + places[lasts]) / 2 * WIDTH).astype(int)
    extremes = (
        np.minimum.reduceat(layer.low[known], firsts),
        np.maximum.reduceat(layer.high[known], firsts),
    )
    within = np.clip(np.array(extremes, float), low, high)
    bottom, top = np.rint((high - within) / (high - low) * HEIGHT).astype(int)
    if layer.kind == "aside":
        points = dict.fromkeys(
            zip(np.tile(x, 2).tolist(), [*bottom.tolist(), *top.tolist()], strict=True)
        )
        return "".join(f"M{across} {down}h0" for across, down in points)

    waits = places[firsts[1:]] - places[lasts[:-1]]
    usual = np.median(np.diff(places)) if len(waits) else 0
    breaks = np.flatnonzero(waits > max(GAP_SPACINGS * usual, 2 / axis.bins)) + 1
    if layer.kind == "line":  # through each bin's extremes, in the direction in which it goes
        is_rising = np.gradient(top + bottom) < 0 if len(x) > 1 else True
        ends = np.where(is_rising, [bottom, top], [top, bottom])
        course = np.column_stack([x, ends[0], x, ends[1]])
        return "".join(_through(part.reshape(-1, 2)) for part in np.split(course, breaks))
    outlines = np.split(np.column_stack([x, top, x, bottom]), breaks)
    return "".join(_through(np.vstack([each[:, :2], each[::-1, 2:]])) + "z" for each in outlines)


def _through(points: np.ndarray) -> str:
    moves = np.diff(points, axis=0)
    numbers = moves[moves.any(axis=1)].ravel().tolist() or [0, 0]  # a lone point is a dot
    return f"M{points[0, 0]} {points[0, 1]}l{' '.join(map(str, numbers))}".replace(" -", "-")
