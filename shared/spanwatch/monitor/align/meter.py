"""One derived channel: its method, and what that carries from step to step."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array
from spanwatch.common.grid import NEVER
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
    swaps: list[int]  # the instants from which its input is another gauge, with another zero
    histogram: Histogram | None
    odometer: Odometer = field(default_factory=Odometer)
    rainflow: Rainflow = field(default_factory=Rainflow)
    reached: int = NEVER  # the instant of the last reading
    parts: dict[int, list[float]] = field(default_factory=dict)  # the values so far, by open step
    kept: dict[int, float] = field(default_factory=dict)  # from a thinned record, by open step
    kept_states: dict[int, Array] = field(default_factory=dict)  # likewise
    unfound_since: int | None = None  # the first of a run of steps with NO_MODE

    @classmethod
    def new(cls, site: Site, name: str) -> Self:
        derive = site.derived[name]
        inputs = (site.channels[each] for each in site.rests_on[name] - {name})
        swaps = sorted({dated[0] for channel in inputs for dated in channel.dated_factors})
        return cls(name, derive, swaps, Histogram() if derive.method == "fatigue" else None)

    def count(self, series: Series) -> float:
        """The travel or fatigue in these readings, which follow those before."""
        instants, total = series.instants, 0.0
        cuts = instants.searchsorted([at for at in self.swaps if self.reached < at <= instants[-1]])
        for number, (start, stop) in enumerate(pairwise([0, *cuts, len(instants)])):
            if number:
                self.forget_position()
            if start < stop and self.histogram:
                cycles = self.rainflow.count(series.values[start:stop])
                cycles = Cycles(*(each[cycles.ranges > self.derive.noise] for each in cycles))
                self.histogram.add(cycles)
                total += cycles.total(self.derive.exponent)
            elif start < stop:
                total += self.odometer.advance(series.values[start:stop], self.derive.noise)
        if self.histogram:
            self.histogram.watch(instants, self.reached)
        self.reached = int(instants[-1])
        return total

    def close(self, step: int, factors: Factors) -> float:
        """The step's value. NaN if it had no readings."""
        parts, value = self.parts.pop(step, []), np.nan
        if step in self.kept:
            value = self.kept.pop(step) * abs(factors[0]) ** self.derive.power
        elif parts and self.derive.method == "frequency":
            found = [part for part in parts if not np.isnan(part)]
            value = float(np.median(found)) if found else NO_MODE
        elif parts:
            value = sum(parts)
        if step in self.kept_states:
            self._restore(self.kept_states.pop(step), *factors)
        if value != NO_MODE and not np.isnan(value):
            self.unfound_since = None
        elif value == NO_MODE and self.unfound_since is None:
            self.unfound_since = step
        return value

    def forget_position(self) -> None:
        """The next reading does not follow on from the last."""
        self.odometer, self.rainflow = Odometer(), Rainflow()

    def state(self, scale: float, offset: float) -> np.ndarray:
        """What it carries, in the logger's own unit, so that it outlasts a new calibration."""
        odometer = self.odometer
        if self.histogram:
            ranges, counts = self.histogram.cycles
            head = [self.histogram.seconds, len(ranges), *ranges / abs(scale), *counts]
            return np.append(head, (self.rainflow.open - offset) / scale)
        if np.isnan(odometer.position):
            return np.empty(0)
        levels = np.append(odometer.position, odometer.recent)
        head = [odometer.direction * np.sign(scale), odometer.held]
        return np.append(head, (levels - offset) / scale)

    def _restore(self, state: np.ndarray, scale: float, offset: float) -> None:
        first, count, rest = float(state[0]), int(state[1]), state[2:]
        if self.histogram:
            ranges, counts, levels = np.split(rest, [count, 2 * count])
            self.rainflow, self.histogram = Rainflow(levels * scale + offset), Histogram(first)
            self.histogram.add(Cycles(ranges * abs(scale), counts))
        else:
            levels, direction = rest * scale + offset, first * float(np.sign(scale))
            self.odometer = Odometer(float(levels[0]), direction, levels[1:], count)
