"""Carry a channel across a new calibration, as when its gauge is replaced.

A new gauge has its own zero. The models go on from the old one's, so that the swap is no change in
the bridge, and `movement` still counts from the first readings.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array
from spanwatch.common.grid import NEVER
from spanwatch.monitor.context import Context
from spanwatch.monitor.screening.status import SUSPECT
from spanwatch.site.schema import Site

_JUMP = 4  # usual changes between readings, beyond which the zero may have moved
_BANDS = 2  # half-widths of the band, beyond which it has


@dataclass
class Datums:
    shifts: Array  # of each channel's zero, from that of its first gauge
    carried: Array  # the date of each one's latest calibration that has been allowed for
    dates: dict[int, list[int]]  # by response: of its calibrations, and those of its inputs
    jumps: dict[int, float] = field(default_factory=dict)  # in this step, yet to be measured

    @classmethod
    def new(cls, site: Site) -> Self:
        dates = {
            site.index[name]: sorted(
                each[0]
                for used in site.calculated_from[name]
                for each in site.channels[used].dated_factors
            )
            for name, channel in site.channels.items()
            if channel.is_response and channel.combined_by == "mean"
        }
        count = len(site.channels)
        return cls(np.zeros(count), np.full(count, NEVER), {i: d for i, d in dates.items() if d})

    def carry(
        self, context: Context, step: int, readings: Array, statuses: Array, statistics: Array
    ) -> np.ndarray:
        """The readings as the first gauges would give them. One that jumps becomes suspect."""
        if not (self.dates or np.count_nonzero(self.shifts)):
            return readings
        start, end, self.jumps = context.grid.instant(step), context.grid.instant(step + 1), {}
        for index, dates in self.dates.items():
            due = [date for date in dates if self.carried[index] < date < end]
            own, value = statistics[index], readings["value"][index] - self.shifts[index]
            if not due or np.isnan(value) or statuses[index]:
                continue
            if due[-1] > start:  # the step holds readings of both gauges
                statuses[index] = SUSPECT
                continue
            self.carried[index], jump = due[-1], float(value - own["good"])
            if own["count"] and abs(jump) > _JUMP * own["usual_change"]:
                statuses[index], self.jumps[index] = SUSPECT, jump
                self.shifts[index] += jump
        carried = readings.copy()
        for name in ("value", "minimum", "maximum"):
            carried[name] -= self.shifts
        return carried

    def restore(self, readings: Array, results: Array, modelled: Array) -> None:
        """Measure this step's jumps against its forecast, and give that in each gauge's terms."""
        for index, jump in self.jumps.items():
            result = results[int(np.argmax(modelled == index))]
            if np.isfinite(result["expected"]):
                before = self.shifts[index] - jump
                moved = readings["value"][index] - before - result["expected"]
                self.shifts[index] = before + moved * (abs(moved) > _BANDS * result["half_width"])
        self.jumps = {}
        if np.count_nonzero(self.shifts):
            for name in ("expected", "thermal", "ensemble"):
                results[name] += self.shifts[modelled]
