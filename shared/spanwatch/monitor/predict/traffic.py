"""Traffic: a weekly profile, and an ARIMA on the difference from it.

The profile is a seasonal ARIMA(0,1,1): last week's forecast plus a share of its error. Where the
Forth Road Bridge study subtracts last week alone, this keeps one holiday from echoing a week later.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array, Record, kernel, record
from spanwatch.common.grid import DAY, Grid, nanoseconds
from spanwatch.monitor.context import Context
from spanwatch.monitor.predict import arima
from spanwatch.monitor.predict.drift import DriftWatch

PROFILE_RATE = 0.15
SHARED_BY_DAYS = 0.3  # of a change at one hour, what the same hour of other days takes on
KEPT = 4000  # differences kept for refitting
UNUSUAL = 0.3  # a departure must be this share of the usual traffic, and three spreads

_SLOT = record(usual=float, spread=float, count=int)


@dataclass
class Traffic:
    channel: int
    week: Array
    model: Array  # one ARIMA record, for the difference in spreads
    differences: Array
    steps: Array
    drift: DriftWatch
    count: int = 0
    refit_at: int = 24
    fitted: bool = False

    @classmethod
    def new(cls, channel: int, grid: Grid) -> Self:
        week, model = np.zeros(grid.steps(7 * 24), _SLOT), np.zeros(1, arima.ARIMA)
        kept = np.zeros(KEPT), np.zeros(KEPT, np.int64)
        return cls(channel, week, model, *kept, DriftWatch.new(1))

    def advance(
        self, context: Context, step: int, value: float, learn: bool, result: Record
    ) -> None:
        """Forecast the step into `result`, then take in its value (NaN if not believed)."""
        grid, start = context.grid, context.grid.start(step)
        offset = start.astimezone(context.site.bridge.zone).utcoffset()
        local = grid.instant(step) + (nanoseconds(offset) if offset else 0)
        slot = local % (7 * DAY) * len(self.week) // (7 * DAY)
        usual, spread = _profile(self.week, slot)
        difference = (value - usual) / spread
        ahead, width = _forecast(self.model, difference)
        if self.fitted:
            result["ensemble"], result["arima"] = usual, ahead * spread
            result["expected"], result["half_width"] = (
                max(usual + ahead * spread, 0),
                width * spread,
            )
        if not np.isnan(value):
            if self.fitted and self.week[slot]["count"] >= 3:
                result["score"] = abs(value - usual) / max(3 * spread, UNUSUAL * usual)
            if learn:
                _learn(self.week, slot, value)
                self._remember(step, difference, abs(difference - ahead) / (width or np.nan))

    def _remember(self, step: int, difference: float, error: float) -> None:
        if np.isnan(difference):
            return
        self.differences[self.count % KEPT], self.steps[self.count % KEPT] = difference, step
        self.count += 1
        self.drift.add(np.array([error]))
        if self.count >= self.refit_at or (self.count % 24 == 0 and self.drift.close_block()):
            order = np.arange(max(0, self.count - KEPT), self.count) % KEPT
            self.model[0] = arima.fit_arima(self.differences[order], self.steps[order], 0.0)
            self.refit_at, self.fitted = self.count + min(self.count // 4, KEPT // 4), True
            self.drift.reset(0)


@kernel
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
def _forecast(models: Array, difference: float) -> tuple[float, float]:
    model = models[0]
    ahead, width = model.forecast, arima.half_width(model)
    if width and not np.isnan(difference):
        arima.keep_band_honest(model, abs(difference - ahead) <= width)
    arima.observe(model, difference)
    return ahead, width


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
