"""Traffic: a weekly profile, and an ARIMA on the difference from it.

The profile is a seasonal ARIMA(0,1,1): last week's forecast plus a share of its error. Where the
Forth Road Bridge study subtracts last week alone, this keeps one holiday from echoing a week later.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array, inner, kernel, record
from spanwatch.common.grid import DAY, Grid, nanoseconds
from spanwatch.monitor.predict import forecast, kalman
from spanwatch.monitor.predict.drivers import HOURS_A_YEAR
from spanwatch.monitor.predict.history import usual_cadence
from spanwatch.monitor.predict.noise import Noise
from spanwatch.monitor.predict.predictor import Refit, Step

PROFILE_RATE = 0.15
SHARED_BY_DAYS = 0.3  # of a change at one hour, what the same hour of other days takes on
KEPT = 4000  # differences kept for refitting
UNUSUAL = 0.3  # a departure must be this share of the usual traffic, and three spreads

_SLOT = record(usual=float, spread=float, count=int)
_BAND = record(width=float, variance=float)


@dataclass
class Traffic:
    channel: int
    week: Array
    filter: Array  # one, of the difference in spreads; or none before the first fit
    band: Array
    differences: Array
    steps: Array
    count: int = 0
    refit_at: int = 24

    @classmethod
    def new(cls, channel: int, grid: Grid) -> Self:
        week, band = np.zeros(grid.steps(7 * 24), _SLOT), np.array([(forecast.WIDTH, 0)], _BAND)
        unfitted = np.zeros(0, kalman.filter_type(kalman.NOISE_STATES))
        return cls(channel, week, unfitted, band, np.zeros(KEPT), np.zeros(KEPT, np.int64))

    def predict(self, step: Step, results: np.ndarray) -> None:
        grid, value = step.context.grid, step.values[self.channel]
        offset = grid.start(step.number).astimezone(step.context.site.bridge.zone).utcoffset()
        local = grid.instant(step.number) + (nanoseconds(offset) if offset else 0)
        slot = local % (7 * DAY) * len(self.week) // (7 * DAY)
        difference = _forecast(self.week, slot, self.filter, self.band, step.number, value, results)
        if not np.isnan(value) and step.teaches[self.channel]:
            _learn(self.week, slot, value)
            if not np.isnan(difference):
                place, self.count = self.count % KEPT, self.count + 1
                self.differences[place], self.steps[place] = difference, step.number

    def learn(self, step: Step, scores: np.ndarray) -> tuple[Refit, ...]:
        if self.count >= self.refit_at:
            order = np.arange(max(0, self.count - KEPT), self.count) % KEPT
            steps, differences, nothing = (
                self.steps[order],
                self.differences[order],
                np.zeros(len(order)),
            )
            series = kalman.Series(
                steps, differences, nothing[:, None], nothing, np.zeros((len(order), 3))
            )
            noise = Noise.guess(
                differences, usual_cadence(steps), step.context.grid.hours / HOURS_A_YEAR
            )
            noise.huber = np.inf  # a holiday is no outlier: it lasts all day
            noise.improve(series, rounds=8)
            noise.log_variances[-3:] = noise.log_variances.min()  # the profile follows the level
            self.filter = noise.new_filter()
            kalman.run(self.filter, series)
            self.refit_at = self.count + min(self.count // 2, KEPT)
        return ()


_INNOVATION = kalman.innovation_type(kalman.NOISE_STATES)


@kernel
def _forecast(
    week: Array,
    slot: int,
    filters: Array,
    bands: Array,
    step: int,
    value: float,
    results: np.ndarray,
) -> float:
    """Returns the difference from the profile, in spreads."""
    usual, spread = _profile(week, slot)
    difference, result, seen = (value - usual) / spread, results[0], np.zeros(1, _INNOVATION)[0]
    if len(filters):
        kalman.predict(filters[0], seen, step, 0.0, 0.0)
        result.ensemble, result.arima = usual, seen.predicted * spread
        result.expected = max(usual + seen.predicted * spread, 0.0)
        result.half_width = forecast.half_width(bands[0], seen.variance) * spread
        if not np.isnan(value):
            kalman.update(filters[0], seen, difference)
            forecast.keep_band_honest(bands[0], seen.error, seen.variance)
            if week[slot].count >= 3:
                result.score = abs(value - usual) / max(3 * spread, UNUSUAL * usual)
    return difference


@inner
def _profile(week: Array, slot: int) -> tuple[float, float]:
    """The slot's usual traffic and spread; from the same hour of another day if it is new."""
    for days_back in range(7):
        known = week[slot - days_back * (len(week) // 7)]
        if known.count:
            return known.usual, known.spread
    for back in range(len(week)):
        if week[slot - back].count:
            return week[slot - back].usual, week[slot - back].spread
    return np.nan, np.nan


@kernel
def _learn(week: Array, slot: int, value: float) -> None:
    own = week[slot]
    own.count += 1
    if own.count == 1:
        own.usual, own.spread = value, 0.15 * value + 1
        return
    error = value - own.usual
    tamed = min(max(error, -4 * own.spread), 4 * own.spread)
    change = tamed * max(PROFILE_RATE, 1 / own.count)
    own.usual += change
    own.spread += (abs(tamed) - own.spread) * max(0.1, 1 / own.count)
    own.spread = max(own.spread, np.sqrt(own.usual + 1))  # no steadier than random arrivals
    if own.count > 4 and len(week) % 7 == 0:
        for days_back in range(1, 7):
            other = week[slot - days_back * (len(week) // 7)]
            other.usual *= 1 + SHARED_BY_DAYS * change / (own.usual + own.spread)
