"""Amber and red limits, checked on every raw reading with no model and no spike screening."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from spanwatch.compiled import Array, Record, kernel, record
from spanwatch.context import Context
from spanwatch.grid import HOUR, NEVER, to_instant, to_moment
from spanwatch.intake.block import Block
from spanwatch.site import Site
from spanwatch.wording import amount, located, when

KINDS = ("high", "low", "rate")
HIGH, LOW, RATE = range(3)
WITHIN, AMBER, RED = range(3)

# Low limits are stored negated, so that every limit is passed upwards.
_LIMIT = record(amber=float, red=float, level=int, worst=float, last_beyond=int)
_CHANNEL = record(limited=bool, latest=int, anchor=float, anchor_instant=int)
_ADVICE = {
    AMBER: "Compare the reading with its neighbours and the weather, and watch whether it goes on.",
    RED: "Follow the bridge's response plan now; check the sensor only after that.",
}


@dataclass
class Limits:
    limits: Array  # channel × kind
    channels: Array
    alerts: dict[int, str] = field(default_factory=dict)  # by channel × 3 + kind

    @classmethod
    def new(cls, site: Site) -> Self:
        limits = np.zeros((len(site.channels), len(KINDS)), _LIMIT)
        for index, channel in enumerate(site.channels.values()):
            for kind, name in enumerate(KINDS):
                for level in ("amber", "red"):
                    limit, sign = getattr(getattr(channel, level), name), -1 if kind == LOW else 1
                    limits[level][index, kind] = np.inf if limit is None else sign * limit
        channels = np.array([(False, NEVER, np.nan, NEVER)] * len(limits), _CHANNEL)
        channels["limited"] = np.isfinite(np.minimum(limits["amber"], limits["red"])).any(axis=1)
        return cls(limits, channels)

    def check(self, block: Block, context: Context, timely: bool = True) -> None:
        """Readings that are late, or not `timely`, can raise an alert but never clear one."""
        if not len(block) or not (limited := self.channels["limited"][block.columns]).any():
            return
        indices, instants = block.columns[limited], block.instants
        values = np.ascontiguousarray(block.values.T[limited])  # channel × row
        self._drop_told(indices, instants, values, context)
        muted = _in_maintenance(indices, instants, context)
        state, interval = (self.limits, self.channels), context.grid.interval
        for change in _scan(*state, indices, instants, values, muted, interval, timely):
            self._report(*change, context)

    def passed_since(self, instant: int) -> list[str]:
        """The alerts whose limit has been passed at this instant or after it."""
        last_beyond = self.limits["last_beyond"].ravel()
        return [alert for key, alert in self.alerts.items() if last_beyond[key] >= instant]

    def _drop_told(self, indices: Array, instants: Array, values: Array, context: Context) -> None:
        """Blank the late readings that an alert has covered, as when they are sent again."""
        latest = self.channels["latest"][indices]
        late = {context.site.names[indices[n]]: n for n in np.flatnonzero(latest >= instants.min())}
        for alert in context.book.alerts.values() if late else ():
            if alert.category == "limit" and alert.cleared and alert.channels[0] in late:
                place, kind = late[alert.channels[0]], KINDS.index(alert.type)
                limit = self.limits[indices[place], kind]
                measures = -values[place] if kind == LOW else values[place]
                beyond = (kind != RATE) & (measures > min(limit["amber"], limit["red"]))
                known = (alert.severity == "critical") | (measures <= limit["red"])
                start, end = to_instant(alert.onset), min(to_instant(alert.cleared), latest[place])
                values[place, beyond & known & (start <= instants) & (instants <= end)] = np.nan

    def _report(
        self, index: int, kind: int, level: int, value: float, at: int, context: Context
    ) -> None:
        site, book = context.site, context.book
        key, name, moment = index * len(KINDS) + kind, site.names[index], to_moment(at)
        if level == WITHIN:
            book.clear(self.alerts.pop(key), moment, "back within its limits")
            return
        channel, colour = site.channels[name], "red" if level == RED else "amber"
        unit = f"{channel.unit}/h" if kind == RATE else channel.unit
        size = -value if kind == LOW else value
        limit = getattr(getattr(channel, colour), KINDS[kind])
        fields = {
            "severity": "critical" if level == RED else "warning",
            "size": size,
            "summary": (
                f"{located(site, name)} {'changed at' if kind == RATE else 'reached'} "
                f"{amount(size, unit, 5)} on {when(moment)}, beyond its {colour} {KINDS[kind]} "
                f"limit of {amount(limit, unit, 5)}."
            ),
            "advice": _ADVICE[level],
        }
        # A dismissed amber alert must not silence the red one that follows it.
        earlier = book.alerts.get(self.alerts.get(key, ""))
        if earlier and (not earlier.cleared or earlier.severity == "critical" or level == AMBER):
            book.revise(earlier.id, **fields)
        else:
            self.alerts[key] = book.open(
                category="limit",
                type=KINDS[kind],
                channels=(name,),
                onset=moment,
                raised=moment,
                unit=unit,
                **fields,
            )


def _in_maintenance(indices: Array, instants: Array, context: Context) -> np.ndarray:
    """Channel × row."""
    muted, first = np.zeros((len(indices), len(instants)), bool), instants.min()
    for stretch in context.stretches.all:
        if stretch.effect == "muted" and stretch.end > first:
            covered = np.isin(indices, stretch.channels or indices)
            muted[covered] |= (stretch.start <= instants) & (instants < stretch.end)
    return muted


@kernel
def _scan(
    limits: Array,
    channels: Array,
    indices: np.ndarray,
    instants: np.ndarray,
    values: np.ndarray,
    muted: np.ndarray,
    interval: int,
    timely: bool,
) -> list[tuple[int, int, int, float, int]]:
    """Each time that a limit is passed, passed further, or left: channel, kind, level, value."""
    changes = []
    for place, index in enumerate(indices):
        rows = (instants, values[place], muted[place], interval, timely)
        for kind, level, value, instant in _scan_channel(limits[index], channels[index], *rows):
            changes.append((index, kind, level, value, instant))
    return changes


@kernel
def _scan_channel(
    limits: Array,
    channel: Record,
    instants: np.ndarray,
    values: np.ndarray,
    muted: np.ndarray,
    interval: int,
    timely: bool,
) -> list[tuple[int, int, float, int]]:
    changes = []
    hold = max(HOUR, 2 * interval)  # back within the limits for this long to clear
    high, low, fast = np.minimum(limits["amber"], limits["red"])
    is_open = bool(limits["level"].any())
    for row in range(len(values)):
        value, instant = values[row], instants[row]
        if np.isnan(value):
            continue
        late, rate = not timely or instant <= channel.latest, 0.0
        if not late:
            channel.latest = instant
            # Over at least one step, or noise between fast readings would be a huge rate.
            elapsed = max(instant - channel.anchor_instant, interval)
            rate = abs(value - channel.anchor) / elapsed * HOUR
            if instant - channel.anchor_instant >= interval:
                channel.anchor, channel.anchor_instant = value, instant
        if not is_open and value <= high and -value <= low and not rate > fast:
            continue  # nearly every reading
        is_open = True
        for kind, measure in enumerate((value, -value, rate)):
            limit = limits[kind]
            amber = measure > limit.amber and not muted[row]
            level = RED if measure > limit.red else AMBER if amber else WITHIN
            if level == WITHIN:
                if limit.level and not late and instant - limit.last_beyond >= hold:
                    limit.level = WITHIN
                    changes.append((kind, WITHIN, measure, instant))
            else:
                if not late or level > limit.level:  # an old reading does not prolong an alert
                    limit.last_beyond = channel.latest
                if level > limit.level or measure > limit.worst:
                    limit.level, limit.worst = max(level, limit.level), measure
                    changes.append((kind, limit.level, measure, instant))
    return changes
