"""Where a bridge's outputs have led."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np

from spanwatch.common.grid import to_moment
from spanwatch.site.schema import Site
from spanwatch_services.runtime.outputs import Status

BEHIND_SECONDS = 15
PATIENCE_STEPS = 3  # for which a late source may hold up the judging of others
SLOW_PATIENCE = timedelta(hours=1)  # or at most this, if its readings are that far apart


@dataclass(frozen=True)
class LimitsState:
    offset: int = 0
    status: Status = field(default_factory=Status)
    historic_at: float = 0  # when old readings last came in; 0 once current ones have followed
    ahead_since: float | None = None  # since when the detector has had work waiting, by the clock

    def is_loading(self, settle: timedelta, now: float) -> bool:
        return now - self.historic_at < settle.total_seconds()


@dataclass(frozen=True)
class BridgeState:
    site: Site
    offset: int  # of the detector, as are the next three
    status: Status
    latest: dict[str, np.void]  # each channel's STEP record of the newest step that it did not skip
    historic_at: float
    limits: LimitsState = field(default_factory=LimitsState)

    @property
    def id(self) -> str:
        return self.site.bridge.id

    @property
    def name(self) -> str:
        return self.site.bridge.name or self.id

    @cached_property
    def last_step(self) -> datetime | None:
        times = [step["time"] for step in self.latest.values()]
        return to_moment(max(times)) if times else None

    def current_step(self, channel: str) -> np.void | None:
        """Its latest step, unless that is history which later readings have left far behind."""
        allowed = self._longest_wait + 3 * self.status.spacing.get(channel, 0)
        return None if self._unjudged_seconds(channel) > allowed else self.latest.get(channel)

    def is_judged(self, channel: str) -> bool:
        """Whether its latest step has kept up with its readings."""
        lag = self._unjudged_seconds(channel) if channel in self.latest else 0
        return lag <= self._usual_lag + self.status.spacing.get(channel, 0)

    @property
    def is_revising(self) -> bool:
        return bool(self.status.revising and not self.status.revising.is_put_off)

    @property
    def judged_offset(self) -> int:
        """Of the last entry that the limits and the detector have both done with."""
        revising = self.status.revising if self.is_revising else None
        return min(self.limits.offset, revising.offset - 1 if revising else self.offset)

    def is_behind(self, now: float) -> bool:
        """Whether the detector has kept readings waiting."""
        return now - (self.limits.ahead_since or now) > BEHIND_SECONDS

    def is_catching_up(self, backlog: int, settle: timedelta, now: float) -> bool:
        """Whether history is still coming in, or still being worked through."""
        recently = now - self.historic_at < settle.total_seconds()
        is_ahead = self.limits.offset > self.offset and self.limits.is_loading(settle, now)
        return (
            is_ahead or self.is_revising or (bool(self.historic_at) and (recently or backlog > 0))
        )

    def is_fresh(self, channel: str, now: float) -> bool:
        """Whether it gave a value within three of its usual waits, plus its source's delay."""
        if formula := self.site.formulas.get(channel):
            return all(self.is_fresh(name, now) for name in formula.inputs)
        if derive := self.site.derived.get(channel):
            return any(self.is_fresh(name, now) for name in derive.of)
        interval = self.site.bridge.interval.total_seconds()
        allowed = 3 * max(interval, self.status.spacing.get(channel, 0))
        source = self.site.sources.get(self.site.channels[channel].source or "")
        if source and source.delay:
            allowed += source.delay.total_seconds()
        seconds = max(allowed, self.status.patience.get(channel, 0))
        return now - self.status.last_seen.get(channel, -np.inf) <= seconds

    def _unjudged_seconds(self, channel: str) -> float:
        step, last_seen = self.latest.get(channel), self.status.last_seen
        seen = [
            last_seen[name] for name in self.site.rests_on.get(channel, ()) if name in last_seen
        ]
        return np.inf if step is None else min(seen, default=0) - int(step["time"]) / 1e9

    @cached_property
    def _longest_wait(self) -> float:
        return longest_wait(self.site)

    @cached_property
    def _usual_lag(self) -> float:
        interval = self.site.bridge.interval
        return (max(PATIENCE_STEPS * interval, SLOW_PATIENCE) + 3 * interval).total_seconds()


def longest_wait(site: Site) -> float:
    """Seconds for which a source may lag, if nothing is known of its rhythm."""
    delays = [source.delay for source in site.sources.values() if source.delay]
    return (max([timedelta(days=2), *delays]) + 3 * site.bridge.interval).total_seconds()
