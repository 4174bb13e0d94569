"""The weather and traffic as the models see them: now, and smoothed for thermal inertia."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array, kernel, record
from spanwatch.common.grid import NEVER, Grid, to_moment
from spanwatch.monitor.align.calibration import to_celsius
from spanwatch.monitor.screening.status import DISAGREES, MISSING, OK, SUSPECT
from spanwatch.monitor.screening.thermometers import Thermometers
from spanwatch.site.schema import DRIVERS, Site

# A driver's memory: its value, six exponential averages each four times slower than the last,
# the frost (degrees below 0 °C) averaged at the third's pace, and its value as felt through
# friction: a follower that moves only when it is more than some degrees behind.
NOW, SMOOTHED, STICKY, FROST, MEMORY_SIZE = 0, 6, 7, 9, 10
QUICK = 4  # of the averages: those that a gap of days leaves far out
SLACK = (1.0, 3.0)
# The calendar: four daily harmonics, Saturday and Sunday, a trend, four annual harmonics.
DAILY, WEEKEND, TREND, ANNUAL, CALENDAR_SIZE = 0, 8, 14, 15, 23
HOURS_A_YEAR = 8766.0

_STATE = record(scale=float, offset=float, last_step=int, count=int, variance=float, doubt=float)


def half_lives(grid: Grid) -> np.ndarray:
    """Of the smoothed drivers, in hours: from one hour, or most of a step if that is longer."""
    return max(1.0, grid.hours * 2 / 3) * 4.0 ** np.arange(SMOOTHED)


@dataclass
class Drivers:
    channels: Array  # the site's indices, thermometers first
    thermometers: Thermometers
    state: Array
    memory: Array  # driver × MEMORY_SIZE
    known: Array  # measured recently enough; the others are guesses, good to `state["doubt"]`
    lag_doubts: Array  # driver × QUICK: the error that past guesses may have left in its averages
    unsettled: Array  # the mean of that over the known thermometers
    calendar: Array
    rates: Array
    zone_hours: float

    @classmethod
    def new(cls, site: Site, grid: Grid) -> Self:
        temperatures = site.indices("temperature")
        channels = [*temperatures, *site.indices(*set(DRIVERS) - {"temperature"})]
        units = [to_celsius(site.channels[site.names[index]]) for index in channels]
        zone_offset = site.bridge.zone.utcoffset(to_moment(0).replace(year=2025, tzinfo=None))
        return cls(
            channels=np.array(channels, np.int64),
            thermometers=Thermometers.new(len(temperatures), grid.steps(2, at_least=8)),
            state=np.array([(*unit, NEVER, 0, 0, 0) for unit in units], _STATE),
            memory=np.zeros((len(channels), MEMORY_SIZE), np.float32),
            known=np.zeros(len(channels), bool),
            lag_doubts=np.zeros((len(channels), QUICK)),
            unsettled=np.zeros(QUICK, np.float32),
            calendar=np.zeros(CALENDAR_SIZE, np.float32),
            rates=1 - 0.5 ** (grid.hours / half_lives(grid)),
            zone_hours=zone_offset.total_seconds() / 3600 if zone_offset else 0.0,
        )

    @property
    def thermometer_count(self) -> int:
        return len(self.thermometers.state)

    def advance(
        self,
        step: int,
        grid: Grid,
        values: np.ndarray,
        statuses: np.ndarray,
        statistics: np.ndarray,
    ) -> None:
        """Take in one step. A thermometer that the others contradict has its status changed."""
        measured = _measured(self.state, self.channels, values, statuses)
        self.thermometers.compare(step, measured[: self.thermometer_count])
        sensors = (self.channels, measured, statuses, statistics, self.thermometers.state)
        _remember(self.state, self.memory, self.known, self.rates, step, *sensors)
        measuring = self.known[: self.thermometer_count]
        _fade_doubts(self.lag_doubts, self.state, self.rates, measuring, self.unsettled)
        _fill_calendar(self.calendar, step * grid.hours + self.zone_hours)


@kernel
def _measured(
    states: Array, channels: Array, values: np.ndarray, statuses: np.ndarray
) -> np.ndarray:
    measured = np.empty(len(channels))
    for driver, index in enumerate(channels):
        value = values[index] * states[driver].scale + states[driver].offset
        measured[driver] = value if statuses[index] == OK else np.nan
    return measured


@kernel
def _remember(
    states: Array,
    memory: Array,
    known: Array,
    rates: Array,
    step: int,
    channels: Array,
    measured: np.ndarray,
    statuses: np.ndarray,
    statistics: Array,
    thermometers: Array,
) -> None:
    for driver, index in enumerate(channels):
        state, past, value = states[driver], memory[driver], measured[driver]
        estimate, spread = np.nan, np.nan
        if driver < len(thermometers):
            check = thermometers[driver]
            estimate, spread = check.estimate, check.spread
            if (check.faulty or check.contradicted) and not np.isnan(value):
                value, statuses[index] = np.nan, DISAGREES if check.faulty else SUSPECT

        age = step - state.last_step
        due = statistics[index].cadence > 1.5 and age < 1.5 * statistics[index].cadence
        known[driver] = not np.isnan(value) or (due and statuses[index] == MISSING)
        state.doubt = 0.0
        if not np.isnan(value):
            state.last_step, state.count = step, state.count + 1
            if state.count == 1:
                past[:FROST] = value
            state.variance += ((value - past[5]) ** 2 - state.variance) / min(state.count, 5000)
        elif known[driver]:  # a slow logger's last reading stands until its next
            value = past[NOW]
        elif not np.isnan(estimate):
            value, state.doubt = estimate, spread
        else:  # drift towards the recent average
            value = past[NOW] + rates[1] * (past[3] - past[NOW])
            state.doubt = np.sqrt(state.variance * min(1.0, age * rates[1]))

        past[NOW] = value
        for slot in range(SMOOTHED):
            past[slot + 1] += rates[slot] * (value - past[slot + 1])
        for slot, slack in enumerate(SLACK):
            past[STICKY + slot] = min(max(past[STICKY + slot], value - slack), value + slack)
        past[FROST] += rates[2] * (min(value, 0.0) - past[FROST])


@kernel
def _fade_doubts(
    lag_doubts: Array, states: Array, rates: Array, known: Array, unsettled: Array
) -> None:
    unsettled[:], count = 0, known.sum()
    for driver in range(len(known)):
        for slot in range(QUICK):
            doubt = lag_doubts[driver, slot]
            doubt += rates[slot] * (states[driver].doubt - doubt)
            lag_doubts[driver, slot] = doubt if doubt > 1e-6 else 0.0
            if known[driver]:
                unsettled[slot] += lag_doubts[driver, slot] / count


@kernel
def _fill_calendar(calendar: Array, hours: float) -> None:
    for order in range(4):
        for start, period in ((DAILY, 24.0), (ANNUAL, HOURS_A_YEAR)):
            angle = 2 * np.pi * (order + 1) * (hours % period) / period
            calendar[start + 2 * order] = np.sin(angle)
            calendar[start + 2 * order + 1] = np.cos(angle)
    for day in range(2):
        today, first = hours // 24 % 7 == 2 + day, WEEKEND + 3 * day  # 1970 began on a Thursday
        calendar[first] = today
        calendar[first + 1], calendar[first + 2] = today * calendar[0], today * calendar[1]
    calendar[TREND] = hours / HOURS_A_YEAR - 55
