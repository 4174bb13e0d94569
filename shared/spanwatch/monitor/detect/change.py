"""One channel's change: its shape, onset and size, and whether it has come back."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.ndimage import median_filter

from spanwatch.common.grid import Grid
from spanwatch.monitor.predict.responses import Responses

Shape = Literal["step", "drift", "thermal_coefficient"]
RETURNED = 0.4  # of the largest size reached
SERIOUS = 3.0  # times the smallest size that would have been reported
LONGEST_HOLD_HOURS = 14 * 24


@dataclass
class Change:
    response: int
    view: int
    shape: Shape
    onset: int  # step
    span: int  # of the scale that found it, in steps
    size: float  # in the channel's unit; for a thermal coefficient, as a share of it
    peak: float
    smallest: float  # the least size that would have raised the alarm
    score: float
    last_alarm: int
    away_until: int  # the last step at which it was seen not to have returned
    in_new_weather: bool = False
    rank: int = 0  # its place in its alert
    told: float = 0.0  # the size that its alert gives
    paged: float = 0.0  # how large it was when people were last told

    @property
    def serious(self) -> bool:
        return abs(self.peak) >= SERIOUS * self.smallest or self.shape == "thermal_coefficient"

    @property
    def has_doubled(self) -> bool:
        return abs(self.size) >= 2 * max(self.paged, self.smallest)

    def reshape(self, shape: Shape, size: float, smallest: float) -> None:
        """Sizes of one shape cannot be compared with those of another."""
        self.shape, self.smallest = shape, smallest
        self.size = self.peak = size
        self.paged = abs(size)

    def healthy_level(self, models: Responses, rows: np.ndarray, view: int, grid: Grid) -> float:
        """The residual just before the onset, under the present model."""
        steps = rows["step"]
        stop, length = steps.searchsorted(self.onset), max(self.span // 2, grid.steps(24))
        start = min(steps.searchsorted(self.onset - length), stop - 12)
        for window in (rows[max(start, 0) : stop], rows[:stop]):
            residuals = models.residuals(window, self.response, view)[1]
            if len(residuals):
                return float(np.median(residuals))
        return np.nan

    def excursion(self, models: Responses, rows: np.ndarray, grid: Grid) -> float:
        """How far from its usual level the channel already was at the onset, if unusually far."""
        length = max(8 * self.span, grid.steps(90 * 24, at_least=120))
        before = rows[slice(*rows["step"].searchsorted([self.onset - length, self.onset]))]
        residuals = models.residuals(before, self.response, self.view)[1]
        if len(residuals) < 24:
            return 0.0
        low, usual, high = np.quantile(residuals, [0.25, 0.5, 0.75])
        away = self.healthy_level(models, rows, self.view, grid) - usual
        return float(away) if abs(away) > 1.5 * (high - low) else 0.0

    def present_size(self, models: Responses, rows: np.ndarray, length: int, grid: Grid) -> float:
        """The departure from the healthy level over the last `length` steps; NaN if unseen."""
        steps = rows["step"]
        start = min(steps.searchsorted(steps[-1] - length, "right"), len(steps) - 3)
        recent = rows[max(start, steps.searchsorted(self.onset)) :]
        view = self.view if models.linear[self.response, self.view]["fitted"] else 0
        residuals = models.residuals(recent, self.response, view)[1]
        if not len(residuals):
            return np.nan
        return float(np.median(residuals)) - self.healthy_level(models, rows, view, grid)

    def follow(self, size: float, wander: float, step: int, grid: Grid) -> bool:
        """Take the latest size. True once it has stayed back for about as long as it was away.

        A change smaller than the channel's usual `wander` could seem to go by chance, so it must
        stay back for the longest hold.
        """
        if not -1 < size / self.peak < RETURNED:  # also when nothing could be measured
            self.away_until = step
            self.size = self.size if np.isnan(size) else size
            self.peak = self.size if self.size / self.peak > 1 else self.peak
        away = grid.steps(LONGEST_HOLD_HOURS, at_least=120)
        if abs(self.peak) > wander:
            away = min(self.away_until - self.onset, away)
        return step - self.away_until >= max(away, grid.steps(72, at_least=12))


def find_shape(steps: np.ndarray, residuals: np.ndarray, sign: float) -> tuple[Shape, int, float]:
    """The step or ramp in the direction of `sign` that fits best: its shape, onset and size."""
    if len(steps) < 4:
        return "step", int(steps[-1]), float(residuals[-1] - residuals[0])
    smooth = median_filter(residuals, 3, mode="nearest")
    since = (steps - steps[1:-1, None]).astype(float)  # each candidate onset × each step
    shapes = np.vstack([since >= 0, since.clip(0) / since[:, -1:]])
    shapes -= shapes.mean(axis=1, keepdims=True)
    covariance, variance = shapes @ smooth, (shapes**2).sum(axis=1)
    best = int((np.sign(sign) * covariance / np.sqrt(variance)).argmax())
    is_ramp, onset = divmod(best, len(since))
    is_ramp = is_ramp and len(steps) - onset > 8  # a ramp of a few readings is a step
    return "drift" if is_ramp else "step", int(steps[onset]) + 1, covariance[best] / variance[best]
