"""One channel's part in an alert: how large it is, whether it matters, and whether it is back."""

from dataclasses import dataclass

import numpy as np

from spanwatch.alerts import Severity
from spanwatch.common.grid import FOREVER, Grid
from spanwatch.monitor import constants
from spanwatch.monitor.constants import RETURNED, SURELY
from spanwatch.monitor.ledger.exclusions import Shape
from spanwatch.monitor.predict.interventions import Intervention, sizes
from spanwatch.monitor.predict.regression import Estimate, Regression

FADED = 2.5  # standard errors


@dataclass
class Change:
    """Its interventions are in the ledger. This is what they came to when last measured."""

    response: int
    view: int
    is_shared: bool = False  # too small to alert alone
    suspect: int | None = None  # a neighbour that may be the one that moved
    rank: int = 0  # its place in its alert
    shape: Shape = "step"
    onset: int = 0  # step
    size: float = 0.0  # in the channel's unit; for a thermal coefficient, as a share of it
    offset: float = 0.0  # now
    peak: float = 0.0  # the largest offset, or the usual thermal swing that is lost or gained
    error: float = 0.0  # the peak's standard error
    usual_movement: float = 0.0
    is_rezeroed: bool = False
    paged: float = 0.0  # the peak when people were last told
    told: float = 0.0  # the size that its alert gives
    is_back: bool = False
    back_since: int = FOREVER
    review_at: int = 0

    def severity(self, matters: float | None, resolution: float) -> Severity:
        if matters:
            times = abs(self.peak) / matters
        else:
            least = max(constants.MATTERS * self.usual_movement, 2 * resolution)
            times = (abs(self.peak) - SURELY * self.error) / least
        is_grave = times >= constants.CRITICAL or self.shape == "thermal_coefficient"
        return (
            "notice"
            if times < 1
            else "critical"
            if is_grave and not self.is_rezeroed
            else "warning"
        )

    def takes_in(self, new: Intervention, own: list[Intervention], grid: Grid) -> bool:
        """Whether `new` is this change seen better, going on, going back, or coming again."""
        last = max(own, key=lambda each: each.found)
        is_young = new.onset <= own[0].found + max(own[0].found - own[0].onset, grid.steps(24, 3))
        if is_young or (new.shape != "step" and new.shape in (self.shape, last.shape)):
            return True
        if self.shape == "thermal_coefficient":  # a bearing that sticks and slips moves in jumps
            return new.shape == "drift" or abs(new.size) < abs(self.peak)
        moved = new.size * (new.found + 1 - new.onset if new.shape == "drift" else 1)
        share = (self.offset + moved) / self.peak if self.peak else np.inf
        return -0.5 < share < (1.5 if self.back_since < FOREVER else self.offset / self.peak)

    def measure(self, regression: Regression, estimate: Estimate, owner: str, grid: Grid) -> None:
        """Take up a new estimate, and see whether the channel has stayed back for long enough."""
        is_own = np.array([each.owner == owner for each in estimate.changes])
        own = [each for each in estimate.changes if each.owner == owner]
        covariance, step = estimate.covariance[np.ix_(is_own, is_own)], int(regression.steps[-1])
        course = regression.patterns(own)
        self.offset, self.usual_movement = float(course[-1] @ sizes(own)), regression.scale
        begun = regression.steps[:, None] >= [each.onset for each in own]
        gains = begun * [each.shape == "thermal_coefficient" for each in own]
        has_seized = abs(gains @ sizes(own)).max() >= constants.LEAST_COEFFICIENT_CHANGE / 2
        course = regression.swing * gains if has_seized else course
        weights = course[abs(course @ sizes(own)).argmax()]
        self.peak, self.error = (
            float(weights @ sizes(own)),
            float(abs(weights @ covariance @ weights) ** 0.5),
        )
        parts = weights * sizes(own) * np.sign(self.peak)
        large = (each for each, part in zip(own, parts, strict=True) if part >= parts.max() / 2)
        lead = min(large, key=lambda each: each.onset)
        if lead.shape != self.shape and "thermal_coefficient" in (lead.shape, self.shape):
            self.paged = abs(self.peak) if self.paged else 0.0  # the two cannot be compared
        self.shape, self.onset = lead.shape, lead.onset
        self.size = lead.size if lead.shape == "step" else self.peak
        if lead.shape == "thermal_coefficient":
            self.size = self.peak / regression.swing if has_seized else lead.size

        latest, peak = max(each.onset for each in own), self.peak or np.nan
        has_reversed = course[-1] @ sizes(own) / peak < RETURNED and abs(self.offset / peak) < 1
        seems_back = not has_seized and self._moved(regression, own[0], grid) / peak < RETURNED
        shortest = grid.steps(constants.SHORTEST_HOLD_HOURS, at_least=12)
        hold = grid.steps(constants.LONGEST_HOLD_HOURS, at_least=120)
        if has_reversed:  # for about as long as it was away
            hold = min(max(latest - self.onset, shortest), hold)
        elif abs(self.peak) < FADED * self.error:  # later readings have not borne it out
            hold, seems_back = (
                shortest,
                seems_back or abs(self.peak) < constants.MATTERS * self.usual_movement,
            )
        self.back_since = min(self.back_since, step) if has_reversed or seems_back else FOREVER
        wait = min(max(step - latest, 4), grid.steps(7 * 24, at_least=8))
        self.review_at = step + wait
        if self.back_since + hold > step:
            self.review_at = min(self.review_at, self.back_since + hold)
        self.is_back = step >= self.back_since + hold

    @staticmethod
    def _moved(regression: Regression, first: Intervention, grid: Grid) -> float:
        """From just before the onset to now, whether or not the test could tell it from wander."""
        steps, length = regression.steps, grid.steps(24, at_least=6)
        onset = max(int(steps.searchsorted(first.onset)), 1)
        start = min(
            steps.searchsorted(first.onset - max(length, first.found - first.onset)), onset - 12
        )
        recent = max(min(steps.searchsorted(steps[-1] - length), len(steps) - 3), onset - 1)
        before, now = regression.residuals[max(start, 0) : onset], regression.residuals[recent:]
        return float(np.median(now) - np.median(before))
