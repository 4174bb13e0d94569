"""One channel's part in an alert: how large it is, whether it matters, and whether it is back."""

from dataclasses import dataclass

import numpy as np

from spanwatch.alerts import Severity
from spanwatch.common.grid import FOREVER, Grid
from spanwatch.monitor import constants
from spanwatch.monitor.constants import FADED, MARGIN, RETURNED, SURELY
from spanwatch.monitor.ledger.exclusions import Shape
from spanwatch.monitor.predict.drivers import HOURS_A_YEAR
from spanwatch.monitor.predict.interventions import Intervention, sizes
from spanwatch.monitor.predict.regression import Estimate, Regression


@dataclass
class Change:
    """Its interventions are in the ledger. This is what they came to when last measured."""

    response: int
    view: int
    is_shared: bool = False  # too small to alert alone
    suspect: int | None = None  # a neighbour that may be the one that moved
    rank: int = 0  # its place in its alert
    shape: Shape = "step"
    onset: int = FOREVER  # step
    size: float = 0.0  # in the channel's unit; for a thermal coefficient, as a share of it
    offset: float = 0.0  # now
    peak: float = 0.0  # the largest offset, or the usual thermal swing that is lost or gained
    error: float = 0.0  # the peak's standard error
    slight: float = 0.0  # by default, a change that is surely larger than this matters
    first_peak: float = 0.0
    is_sure: bool = False  # that it is no wander: it has been large, or has doubled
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
            times = (abs(self.peak) - MARGIN * self.error) / max(self.slight, 2 * resolution, 1e-30)
        if times < 1:
            return "notice"
        is_grave = times >= constants.CRITICAL or self.shape == "thermal_coefficient"
        return "critical" if is_grave and not self.is_rezeroed else "warning"

    def takes_in(self, new: Intervention, own: list[Intervention], grid: Grid) -> bool:
        """Whether `new` is this change seen better, going on, going back, or coming again."""
        first, until = min(own, key=lambda each: each.found), max(each.until for each in own)
        if new.onset <= first.found + grid.steps(24, at_least=3):
            return True
        if self.shape == "thermal_coefficient":  # a bearing that sticks and slips moves in jumps
            return self.is_sure and (new.shape != "step" or abs(new.size) < 4 * abs(self.peak))
        if new.shape == "thermal_coefficient":
            return False
        moved = new.size * (new.found + 1 - new.onset if new.shape == "drift" else 1)
        now, then = np.divide([self.offset, self.offset + moved], self.peak or np.nan)
        if new.shape == "drift" and then > now and self.is_sure:
            return new.onset <= until + grid.steps(constants.LONGEST_HOLD_HOURS)
        if new.shape == self.shape == "drift" and then > now:
            pace = new.size / self.peak * (until + 1 - self.onset)
            is_next = 2 * (new.onset - until) <= min(until - self.onset, new.found - new.onset)
            return bool(is_next and pace < 2)
        is_return = -0.5 < then < (now if self.is_sure else RETURNED)
        return bool(is_return or (self.is_sure and now < RETURNED and 0.5 < then < 1.5))

    def measure(self, regression: Regression, estimate: Estimate, owner: str, grid: Grid) -> None:
        """Take up a new estimate, and see whether the channel has stayed back for long enough."""
        is_own = np.array([each.owner == owner for each in estimate.changes])
        own = [each for each in estimate.changes if each.owner == owner]
        course = regression.patterns(own)
        self.offset = float(course[-1] @ sizes(own))
        begun = regression.steps[:, None] >= [each.onset for each in own]
        gains = begun * [each.shape == "thermal_coefficient" for each in own]
        has_seized = abs(gains @ sizes(own)).max() >= constants.LEAST_COEFFICIENT_CHANGE / 2
        if has_seized:
            course = regression.swing * gains
        weights = course[abs(course @ sizes(own)).argmax()]
        variance = abs(weights @ estimate.covariance[np.ix_(is_own, is_own)] @ weights)
        peak, error = float(weights @ sizes(own)), float(np.sqrt(variance))
        is_borne_out = abs(peak) >= FADED * error
        error *= regression.understatement(own[int(abs(weights * sizes(own)).argmax())])
        if is_borne_out or not self.peak:
            self._describe(own, weights * sizes(own) * np.sign(peak), regression, peak, grid)
            self.peak, self.error, self.first_peak = peak, error, self.first_peak or peak
            has_doubled = peak / self.first_peak >= 2 and abs(peak) > SURELY * error
            self.is_sure |= has_doubled or self.severity(None, 0.0) != "notice"

        step, latest = int(regression.steps[-1]), max(each.onset for each in own)
        shortest = grid.steps(constants.SHORTEST_HOLD_HOURS, at_least=12)
        hold = grid.steps(constants.LONGEST_HOLD_HOURS, at_least=120)
        left, moved = np.divide([course[-1] @ sizes(own), self._moved(regression, grid)], self.peak)
        seems_back = moved < RETURNED and not has_seized
        # A bearing that has come free must also stand about where it should.
        freed = regression.patterns(own)[regression.steps >= latest][:1] @ sizes(own)
        is_near = not has_seized or bool((abs(freed) < abs(self.peak)).all())
        has_reversed = is_borne_out and left < RETURNED and is_near
        if has_reversed:
            seems_back, hold = True, min(max(latest - self.onset, shortest), hold)
        elif not is_borne_out:
            hold = shortest
        if not (self.is_sure or has_reversed):  # the wander would keep it from ever staying back
            hold = max(min(each.found for each in own) + hold - min(self.back_since, step), 0)
        self.back_since = min(self.back_since, step) if seems_back else FOREVER
        self.is_back = step >= self.back_since + hold or (self.is_back and not self.is_sure)
        age = step - latest
        self.review_at = step + max(4, min(age, grid.steps(4 * 24, at_least=8)), age // 8)
        if not self.is_back:
            self.review_at = min(self.review_at, self.back_since + hold)

    def _describe(
        self,
        own: list[Intervention],
        parts: np.ndarray,
        regression: Regression,
        peak: float,
        grid: Grid,
    ) -> None:
        """By the first intervention that makes up much of the peak."""
        large = (each for each, part in zip(own, parts, strict=True) if part >= parts.max() / 2)
        lead = min(large, key=lambda each: each.onset, default=own[0])
        drifted = parts @ [each.shape == "drift" for each in own]
        if lead.shape == "step" and drifted > abs(peak) / 3:  # a step that has gone on growing
            lead = lead._replace(shape="drift")
        if lead.shape != self.shape and "thermal_coefficient" in (lead.shape, self.shape):
            self.paged = self.paged and abs(peak)  # the two cannot be compared
        first_found = min(each.found for each in own)
        self.shape, self.onset = lead.shape, min(lead.onset, first_found)
        self.size = peak if lead.shape == "drift" else lead.size
        self.slight = constants.MATTERS * regression.scale
        if lead.shape == "thermal_coefficient":
            self.slight = constants.LEAST_COEFFICIENT_CHANGE / 2 * regression.swing
        elif lead.shape == "drift":  # until a year has been seen, the seasons can pass for one
            years = max(self.onset - regression.steps[0], 1) * grid.hours / HOURS_A_YEAR
            self.slight *= max(1, constants.SEASONS / np.sqrt(years))

    def _moved(self, regression: Regression, grid: Grid) -> float:
        """From just before the onset to now, whether or not the test could tell it from wander."""
        steps, length = regression.steps, grid.steps(24, at_least=6)
        onset = max(int(steps.searchsorted(self.onset)), 1)
        start = max(min(int(steps.searchsorted(self.onset - length)), onset - 12), 0)
        recent = min(int(steps.searchsorted(steps[-1] - length)), len(steps) - 3)
        before, now = regression.residuals[start:onset], regression.residuals[recent:]
        return float(np.median(now) - np.median(before))
