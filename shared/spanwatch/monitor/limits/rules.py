"""A site file's limits, each turned so that it is passed upwards, and the words for passing one."""

import math
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from spanwatch.common.grid import HOUR, nanoseconds
from spanwatch.site.schema import Site
from spanwatch.site.wording import amount, located, when

KINDS = ("high", "low", "rate")
WITHIN, AMBER, RED = range(3)
COLOURS = {AMBER: "amber", RED: "red"}
LEAST_GROWTH = 0.1  # of the limit: a reading that hovers just past it pages only once
_ADVICE = {
    AMBER: "Compare the reading with its neighbours and the weather, and watch whether it goes on.",
    RED: "Follow the bridge's response plan now; check the sensor only after that.",
}


@dataclass(frozen=True)
class Rule:
    """The amber and red limits of one kind on one channel."""

    channel: str
    kind: str
    place: str
    unit: str
    sign: int
    limits: dict[int, float]  # by level, times `sign`; infinite where there is none
    lowest: float  # of the two
    must_last: dict[int, tuple[int, int]]  # readings and nanoseconds, for levels that ask for more
    hold: int  # nanoseconds back within the limits that end an excursion

    @classmethod
    def of(cls, site: Site, name: str, kind: str) -> Self:
        channel, sign, limits, must_last = site.channels[name], -1 if kind == "low" else 1, {}, {}
        for level, limit in ((AMBER, channel.amber), (RED, channel.red)):
            value = getattr(limit, kind)
            limits[level] = math.inf if value is None else sign * value
            if limit.readings > 1 or limit.duration:
                duration = nanoseconds(limit.duration) if limit.duration else 0
                must_last[level] = limit.readings, duration
        unit = f"{channel.unit}/h" if kind == "rate" else channel.unit
        hold = max(HOUR, 2 * nanoseconds(site.bridge.interval))
        lowest = min(limits.values())
        return cls(name, kind, located(site, name), unit, sign, limits, lowest, must_last, hold)

    def __deepcopy__(self, memo: object = None) -> Self:
        return self  # immutable

    def has_grown(self, level: int, paged: float, measure: float) -> bool:
        """Whether the excess over the limit has doubled since people were told."""
        limit = self.limits[level]
        growth = measure - paged
        return growth > 0 and growth >= max(paged - limit, LEAST_GROWTH * abs(limit))

    def describe(self, level: int, measure: float, moment: datetime, doubt: str) -> dict[str, Any]:
        size, limit = self.sign * measure, self.sign * self.limits[level]
        summary = (
            f"{self.place} {'changed at' if self.kind == 'rate' else 'reached'} "
            f"{amount(size, self.unit, 5)} on {when(moment)}, beyond its {COLOURS[level]} "
            f"{self.kind} limit of {amount(limit, self.unit, 5)}."
        )
        return {
            "severity": "critical" if level == RED else "warning",
            "size": size,
            "unit": self.unit,
            "summary": f"{summary} This reading is in doubt: {doubt}." if doubt else summary,
            "advice": _ADVICE[level],
        }
