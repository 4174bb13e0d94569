"""When each channel's readings come, and so how far the bridge can be judged without waiting."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array, record
from spanwatch.common.grid import DAY, NEVER, Grid, nanoseconds
from spanwatch.monitor.align.aligner import usual_delay
from spanwatch.site.schema import Site

KEEPING_UP = 3  # steps behind the newest reading, within which a channel is waited for
_DELIVERIES = 16  # that are remembered
_SLACK = 1.5  # times its usual wait, after which a channel is overdue
BACKLOGS_WITHIN = 600  # seconds after one logger's, in which the others' are expected
_CHANNEL = record(
    reached=int,  # the time of its newest row
    delivered=int,  # the bridge's time when that came
    received=float,  # and the clock's
    waits=(int, _DELIVERIES),  # the age that its newest row had reached at each delivery
    deliveries=int,
    usual_wait=int,
)


@dataclass
class Rhythm:
    names: list[str]
    channels: Array
    now: int = NEVER  # the latest time that a reading or a tick has borne
    first: int = NEVER  # what it was at the first readings
    horizon: int = NEVER  # up to which to judge. It never goes back
    excused: dict[str, int] = field(default_factory=dict)  # silence, that another's backlog spans
    backlog_received: float = 0

    @classmethod
    def new(cls) -> Self:
        return cls([], np.zeros(0, _CHANNEL))

    def adopt(self, site: Site, newest: dict[str, int]) -> None:
        """`newest` has the time of the record's newest value under each name."""
        before = dict(zip(self.names, self.channels, strict=True))
        self.names, self.channels = site.names, np.zeros(len(site.names), _CHANNEL)
        for index, (name, channel) in enumerate(site.channels.items()):
            names, reached = (name, *channel.formerly), NEVER
            if known := [before[each] for each in names if each in before]:
                self.channels[index], reached = known[0], known[0]["reached"]
            if name not in before or channel.formerly:  # readings may have come under that name
                reached = max(reached, *(newest.get(each, NEVER) for each in names))
            self.channels["reached"][index] = reached
        self.now = max(self.now, int(self.channels["reached"].max()))

    def note(self, columns: list[int], first: int, last: int, received: float, site: Site) -> float:
        """Of rows from `first` to `last`. If their source sends steadily, the seconds it takes."""
        self._excuse_others(columns, last, received, site)
        self.now = max(self.now, last)
        self.first = self.now if self.first == NEVER else self.first
        index = np.array(columns, np.int64)
        index = index[self.channels["reached"][index] < last]
        if not len(own := self.channels[index]):
            return 0
        interval, is_first = nanoseconds(site.bridge.interval), own["reached"] == NEVER
        advance, elapsed = last - own["reached"], np.maximum(self.now - own["delivered"], interval)
        keeps_pace = (
            (own["reached"] < first) & (advance // 3 <= elapsed) & (elapsed // 3 <= advance)
        )
        period = received - own["received"].max() if keeps_pace.all() else 0

        waits = self.now - np.where(is_first, first, own["reached"])
        rows = np.flatnonzero(is_first | (self.now - own["delivered"] >= interval // 2))
        own["waits"][rows, own["deliveries"][rows] % _DELIVERIES] = waits[rows]
        own["deliveries"][rows] += 1
        own["delivered"][rows] = self.now
        # The first delivery may be history, so it counts in full only if the next is alike.
        opening, next_wait = own["waits"][:, :2].T
        is_history = (own["deliveries"] == 2) & (opening > _SLACK * next_wait)
        opening[is_history] = np.minimum(opening[is_history], DAY)
        second_longest = np.sort(own["waits"], axis=1)[:, -2]  # one outage is no rhythm
        own["usual_wait"] = np.where(own["deliveries"] > 1, second_longest, opening.clip(max=DAY))
        own["reached"], own["received"] = last, received
        self.channels[index] = own
        return period

    def end_excuses(self, received: float) -> None:
        if received - self.backlog_received > BACKLOGS_WITHIN:
            self.excused = {}

    def move_horizon(self, site: Site, grid: Grid, is_tick: bool) -> None:
        """While every channel is still expected, only readings move it, and not the time of day."""
        reached = self.channels["reached"]
        if (clock := int(reached.max())) == NEVER:
            return
        if is_tick and self.awaited(site, site.measured) != site.measured:
            clock = self.now
        keeping_up = reached[reached >= grid.floor(clock) - KEEPING_UP * grid.interval]
        self.horizon = max(self.horizon, grid.floor(int(keeping_up.min(initial=clock))))

    def awaited(self, site: Site, names: Iterable[str]) -> set[str]:
        """Those of them that have yet to break their rhythm, or their source's `delay`."""
        interval = nanoseconds(site.bridge.interval)
        default = usual_delay(Grid(interval)) * interval
        reached, waits = self.channels["reached"].tolist(), self.channels["usual_wait"].tolist()
        sources: dict[str | None, int] = {}
        for channel, newest in zip(site.channels.values(), reached, strict=True):
            if channel.source:
                sources[channel.source] = max(sources.get(channel.source, NEVER), newest)
        found = set()
        for name in names:
            channel, usual = site.channels[name], waits[site.index[name]]
            since = self.first if (newest := reached[site.index[name]]) == NEVER else newest
            source = site.sources.get(channel.source or "")
            # If its own logger has gone on without it, there is no link to wait for.
            is_left_behind = channel.source and sources[channel.source] > since > NEVER and usual
            allowed = max(int(_SLACK * usual), 0 if is_left_behind else default)
            allowed = nanoseconds(source.delay) if source and source.delay else allowed
            if (
                channel.retired
                or self.now - since - self.excused.get(name, 0) <= allowed + interval
            ):
                found.add(name)
        return found

    def patience(self, site: Site) -> dict[str, float]:
        """Of each channel that comes in batches, the seconds for which a reading is fresh."""
        waits = self.channels["usual_wait"] * (self.channels["deliveries"] > 1)
        late = np.flatnonzero(waits > 2 * nanoseconds(site.bridge.interval)).tolist()
        return {self.names[index]: _SLACK * int(waits[index]) / 1e9 for index in late}

    def behind(self, site: Site) -> list[str]:
        """The channels that are being judged without their readings, which are still expected."""
        if not len(late := np.flatnonzero(self.channels["reached"] < self.horizon)):
            return []
        names = self.awaited(site, {self.names[index] for index in late.tolist()} & site.measured)
        return [name for name in self.names if not names.isdisjoint(site.rests_on[name])]

    def _excuse_others(self, columns: list[int], last: int, received: float, site: Site) -> None:
        """A link that comes back brings each logger's backlog in turn, so none is overdue yet."""
        grid = Grid(nanoseconds(site.bridge.interval))
        usual = int(_SLACK * self.channels["usual_wait"][columns].max())
        leap = last - self.now if self.now > NEVER else 0
        if leap > max(usual, usual_delay(grid) * grid.interval):
            self.excused = {name: self.excused.get(name, 0) + leap for name in self.names}
            self.backlog_received = received
        for index in columns if self.excused else ():
            self.excused.pop(self.names[index], None)
