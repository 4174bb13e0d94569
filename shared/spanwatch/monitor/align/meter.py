"""One derived channel: its method, and what that carries from step to step."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Self

import numpy as np

from spanwatch.commands import Exclude
from spanwatch.common.compiled import Array
from spanwatch.common.grid import NEVER, to_instant
from spanwatch.derive.fatigue import Cycles, Histogram, Rainflow
from spanwatch.derive.spectrum import Series
from spanwatch.derive.travel import Odometer
from spanwatch.site.derive import Derive
from spanwatch.site.schema import Site

NO_MODE = -1.0  # in place of a frequency, where there were readings
Factors = tuple[float, float]  # the input's scale and offset


@dataclass
class Meter:
    name: str
    derive: Derive
    breaks: list[int]  # instants at which its input may jump: a new gauge, or struck readings
    histogram: Histogram | None  # that of travel has only the time; a frequency has none
    odometer: Odometer = field(default_factory=Odometer)
    rainflow: Rainflow = field(default_factory=Rainflow)
    reached: int = NEVER  # the instant of the last reading
    parts: dict[int, list[float]] = field(default_factory=dict)  # the values so far, by open step
    kept: dict[int, list[float]] = field(default_factory=dict)  # likewise, from a thinned record
    kept_states: dict[int, Array] = field(default_factory=dict)  # as at the end of those steps
    needs_state: bool = False  # it has passed readings that it could not see
    unfound_since: int | None = None  # the first of a run of steps with NO_MODE

    @classmethod
    def new(cls, site: Site, name: str) -> Self:
        derive, inputs = site.derived[name], site.rests_on[name] - {name}
        breaks = {dated[0] for each in inputs for dated in site.channels[each].dated_factors}
        breaks |= {start for start, _ in struck_periods(site, inputs)}
        histogram = None if derive.method == "frequency" else Histogram()
        return cls(name, derive, sorted(breaks), histogram)

    def count(self, series: Series) -> float:
        """The travel or fatigue in these readings, which follow those before."""
        assert self.histogram
        instants, total = series.instants, 0.0
        passed = [at for at in self.breaks if self.reached < at <= instants[-1]]
        edges = [0, *instants.searchsorted(passed), len(instants)]
        for number, (start, stop) in enumerate(pairwise(edges)):
            if number:
                self._forget_position()
            if start < stop and self.derive.method == "fatigue":
                cycles = self.rainflow.count(series.values[start:stop])
                cycles = Cycles(*(each[cycles.ranges > self.derive.noise] for each in cycles))
                self.histogram.add(cycles)
                total += cycles.total(self.derive.exponent)
            elif start < stop:
                total += self.odometer.advance(series.values[start:stop], self.derive.noise)
        self.histogram.watch(instants, self.reached)
        self.reached = int(instants[-1])
        return total

    def pass_over(self, step: int, end: int) -> None:
        """A step that has lost its readings, and ends at this instant."""
        self._forget_position()
        self.reached, self.needs_state = end - 1, True
        self.parts.pop(step, None)

    def close(self, step: int, factors: Factors) -> float:
        """The step's value. NaN if it had no readings."""
        parts, value = self.parts.pop(step, []), np.nan
        if step in self.kept:  # several, if the steps have been made longer since
            parts = [each * abs(factors[0]) ** self.derive.power for each in self.kept.pop(step)]
        if parts and self.derive.method == "frequency":
            found = [part for part in parts if part > 0]
            value = float(np.median(found)) if found else NO_MODE
        elif parts:
            value = sum(parts)
        if (state := self.kept_states.pop(step, None)) is not None and self.needs_state:
            self._restore(state, *factors)
        if value >= 0:
            self.unfound_since = None
        elif value == NO_MODE and self.unfound_since is None:
            self.unfound_since = step
        return value

    def state(self, scale: float, offset: float) -> np.ndarray:
        """What it carries, in the logger's own unit, so that it outlasts a new calibration."""
        if not self.histogram or not self.histogram.seconds:
            return np.empty(0)
        odometer, (ranges, counts) = self.odometer, self.histogram.cycles
        levels = self.rainflow.open
        if not np.isnan(odometer.position):
            levels = np.append(odometer.position, odometer.recent)
        times = self.histogram.seconds, self.histogram.spacing
        head = *times, odometer.direction * np.sign(scale), odometer.held, len(ranges)
        return np.concatenate([head, ranges / abs(scale), counts, (levels - offset) / scale])

    def _restore(self, state: np.ndarray, scale: float, offset: float) -> None:
        seconds, spacing, direction, held, bins = state[:5].tolist()
        ranges, counts, levels = np.split(state[5:], [int(bins), 2 * int(bins)])
        self.histogram, self.needs_state = Histogram(seconds, spacing), False
        self.histogram.add(Cycles(ranges * abs(scale), counts))
        levels, direction = levels * scale + offset, direction * float(np.sign(scale))
        if self.derive.method == "fatigue":
            self.rainflow = Rainflow(levels)
        elif len(levels):
            self.odometer = Odometer(float(levels[0]), direction, levels[1:], int(held))

    def _forget_position(self) -> None:
        """The next reading does not follow on from the last."""
        self.odometer, self.rainflow = Odometer(), Rainflow()


def struck_periods(site: Site, channels: set[str]) -> list[tuple[int, int]]:
    """In which the readings of any of these channels are struck out."""
    return [
        (to_instant(each.start), to_instant(each.end))
        for each in site.commands
        if isinstance(each, Exclude) and not channels.isdisjoint(each.channels or channels)
    ]
