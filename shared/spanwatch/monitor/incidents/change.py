"""One channel's part in an alert: how large it is, whether it matters, and whether it is back."""

from dataclasses import dataclass

import numpy as np

from spanwatch.alerts import Severity
from spanwatch.common.grid import FOREVER, Grid
from spanwatch.monitor import constants
from spanwatch.monitor.constants import MARGIN, RETURNED, SURELY
from spanwatch.monitor.incidents.course import Course
from spanwatch.monitor.ledger.exclusions import Shape
from spanwatch.monitor.predict.drivers import HOURS_A_YEAR
from spanwatch.monitor.predict.interventions import Intervention, settling_steps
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
        if new.onset <= min(each.found for each in own) + grid.steps(24, at_least=3):
            return True
        if "thermal_coefficient" in (self.shape, new.shape):
            # A bearing that sticks and slips moves in jumps.
            is_slip = new.shape != "step" or abs(new.size) < 4 * abs(self.peak)
            return self.shape == "thermal_coefficient" and self.is_sure and is_slip
        moved = new.size * (new.found + 1 - new.onset if new.shape == "drift" else 1)
        now, then = np.divide([self.offset, self.offset + moved], self.peak or np.nan)
        if new.shape == "drift" and then > now:
            return self._goes_on_as(new, max(each.until for each in own), grid)
        # Long afterwards, a jump that undoes only a part of it is an event of its own.
        is_late = new.onset >= max(each.found for each in own) + settling_steps(grid)
        is_gradual = self.is_sure and (new.shape == "drift" or not is_late)
        is_return = -0.5 < then < (now if is_gradual else RETURNED)
        return bool(is_return or (self.is_sure and now < RETURNED and 0.5 < then < 1.5))

    def _goes_on_as(self, drift: Intervention, until: int, grid: Grid) -> bool:
        """Whether the drift follows this change closely, and is not far quicker."""
        pause, length = drift.onset - until, until + 1 - self.onset
        pace, longest = drift.size * length / self.peak, grid.steps(constants.LONGEST_HOLD_HOURS)
        if self.is_sure:
            is_long = drift.onset - self.onset > max(longest, 2 * (drift.found - drift.onset))
            return pause <= longest and not (is_long and pace > constants.SPEEDING)
        is_next = 2 * pause <= min(length - 1, drift.found - drift.onset)
        return self.shape == "drift" and is_next and pace < 2

    def measure(self, regression: Regression, estimate: Estimate, owner: str, grid: Grid) -> None:
        """Take up a new estimate, and see whether the channel has stayed back for long enough."""
        course, step = Course.of(regression, estimate, owner), int(regression.steps[-1])
        self.offset = course.offset
        if course.is_borne_out or not self.peak:
            self._describe(course, regression, grid)
            self.peak, self.error = course.peak, course.error
            self.first_peak = self.first_peak or self.peak
            is_clear = abs(self.peak) > SURELY * self.error
            has_doubled = is_clear and self.peak / self.first_peak >= 2
            self.is_sure |= has_doubled or self.severity(None, 0.0) != "notice"
        back_at, age = self._follow_return(course, regression, grid), step - course.latest
        self.review_at = step + max(4, min(age, grid.steps(4 * 24, at_least=8)), age // 8)
        if not self.is_back:
            self.review_at = min(self.review_at, back_at)

    def _follow_return(self, course: Course, regression: Regression, grid: Grid) -> int:
        """Returns the step at which it will have stayed back for long enough."""
        step, moved = int(regression.steps[-1]), self._moved(course, regression, grid)
        shortest = grid.steps(constants.SHORTEST_HOLD_HOURS, at_least=12)
        hold = grid.steps(constants.LONGEST_HOLD_HOURS, at_least=120)
        if course.has_reversed:
            hold = min(max(course.latest - self.onset, shortest), hold)
        elif not course.is_borne_out:
            hold = shortest
        is_near = moved * self.peak < RETURNED * self.peak**2 and not course.has_seized
        self.back_since = min(self.back_since, step) if is_near or course.has_reversed else FOREVER
        back_at = self.back_since + hold
        if not (self.is_sure or course.has_reversed):
            # A wander never stays back long. But what took months to show takes months to disprove.
            hold = max(hold, (course.found - self.onset) // 2)
            back_at = max(course.found + hold, self.back_since + grid.steps(24, at_least=4))
        self.is_back = step >= back_at or (self.is_back and not self.is_sure)
        return back_at

    def _describe(self, course: Course, regression: Regression, grid: Grid) -> None:
        """By the first intervention that makes up much of the peak."""
        own, parts, peak = course.own, course.parts, course.peak
        large = (each for each, part in zip(own, parts, strict=True) if part >= parts.max() / 2)
        lead = min(large, key=lambda each: each.onset, default=own[0])
        drifted = parts @ [each.shape == "drift" for each in own]
        if lead.shape == "step" and drifted > abs(peak) / 3:  # a step that has gone on growing
            lead = lead._replace(shape="drift")
        if lead.shape != self.shape and "thermal_coefficient" in (lead.shape, self.shape):
            self.paged = self.paged and abs(peak)  # the two cannot be compared
        self.shape, self.onset = lead.shape, min(lead.onset, course.found)
        self.size = peak if lead.shape == "drift" else lead.size
        self.slight = constants.MATTERS * regression.scale
        if lead.shape == "thermal_coefficient":
            self.slight = constants.LEAST_COEFFICIENT_CHANGE / 2 * regression.swing
        elif lead.shape == "drift":  # until a year has been seen, the seasons can pass for one
            years = max(self.onset - regression.steps[0], 1) * grid.hours / HOURS_A_YEAR
            self.slight *= max(1, constants.SEASONS / np.sqrt(years))

    def _moved(self, course: Course, regression: Regression, grid: Grid) -> float:
        """From just before the onset to now, whether or not the test could tell it from wander."""
        steps, length = regression.steps, grid.steps(24, at_least=6)
        onset = max(int(steps.searchsorted(self.onset)), 1)
        start = max(min(int(steps.searchsorted(self.onset - length)), onset - 12), 0)
        recent = min(int(steps.searchsorted(steps[-1] - length)), len(steps) - 3)
        residuals = regression.residuals(course.own)
        return float(np.median(residuals[recent:]) - np.median(residuals[start:onset]))
