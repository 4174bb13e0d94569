"""Traffic: a weekly profile, an ARIMA on the difference from it, and alerts when it departs.

The profile is a seasonal ARIMA(0,1,1): last week's forecast plus a share of its error. Where the
Forth Road Bridge study subtracts last week alone, this keeps one holiday from echoing a week later.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array, Record, kernel, record
from spanwatch.common.grid import DAY, Grid, nanoseconds
from spanwatch.monitor.context import Context
from spanwatch.monitor.predict import arima
from spanwatch.monitor.predict.drift import DriftWatch
from spanwatch.site.wording import amount, located, when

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
    run: int = 0  # unusual readings in a row, negative if low; ordinary ones during an alert
    run_since: int = 0
    alert: str = ""
    dismissed: list[str] = field(default_factory=list)  # earlier alerts of the same departure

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
                result["score"] = score = abs(value - usual) / max(3 * spread, UNUSUAL * usual)
                self._watch(context, step, value, usual, score)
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

    def _watch(self, context: Context, step: int, value: float, usual: float, score: float) -> None:
        grid, ledger = context.grid, context.ledger
        lasting, direction = grid.steps(3, at_least=2), 1 if value > usual else -1
        if self.alert and score > 1 and ledger.is_due_again(self.alert, grid.end(step)):
            self.dismissed, self.alert, self.run = [*self.dismissed, self.alert], "", 0
        if self.alert:
            self.run = self.run + 1 if score < 0.7 else 0
            if self.run >= 2 * lasting:
                for alert in (*self.dismissed, self.alert):
                    ledger.end(alert, grid.end(step), "traffic is back to its weekly pattern")
                self.alert, self.dismissed, self.run = "", [], 0
            return
        if score <= 1 or self.run * direction < 0:
            self.run = 0
        if score > 1:
            self.run_since = self.run_since if self.run else step
            self.run += direction
        if abs(self.run) >= lasting:
            name, onset = context.site.names[self.channel], grid.start(self.run_since)
            unit, side = context.site.channels[name].unit, "high" if direction > 0 else "low"
            self.run = 0
            self.alert = ledger.open(
                category="traffic",
                type=side,
                severity="warning",
                channels=(name,),
                onset=onset,
                raised=grid.end(step),
                size=value - usual,
                unit=unit,
                summary=(
                    f"Traffic at {located(context.site, name)} has been unusually {side} since "
                    f"{when(onset)}: {amount(value, unit)} against a usual "
                    f"{amount(usual, unit)}."
                ),
                advice="Check for a holiday, closure, diversion or storm, then the counter.",
            )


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
