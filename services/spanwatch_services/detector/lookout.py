"""While a detector is behind, read ahead of it in the log so that limits wait for nothing."""

import math
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from spanwatch.alerts import Alert
from spanwatch.errors import InputError
from spanwatch_services.detector.limit_monitor import LimitMonitor, LimitState
from spanwatch_services.detector.snapshots import Snapshot
from spanwatch_services.runtime.log import Entry, LogAhead
from spanwatch_services.runtime.messages import (
    Order,
    Readings,
    Rebuild,
    SiteChange,
    Tick,
    is_current,
    oldest_current,
)
from spanwatch_services.runtime.outputs import Output, Publish

PATIENCE = 0.1  # seconds that a detector may be busy before the lookout goes ahead
WAIT = 5  # seconds asleep at a time: hundreds of threads that woke often would slow the fits
BATCH = 16  # entries
_ONE_AT_A_TIME = threading.Lock()  # more would only fight over the interpreter


class Lookout:
    """It saves nothing and tells the detector nothing: the store reconciles the two."""

    def __init__(self, bridge: str, log: LogAhead, publish: Publish) -> None:
        self.job = f"lookout of {bridge}"
        self._bridge, self._log, self._publish = bridge, log, publish
        self._behind, self._caught_up = threading.Event(), threading.Event()
        self._detector: _Position | None = None
        self._own: _Position | None = None
        self._read_to: int | None = None  # the end of the log, once it is there
        self._unpublished: list[Output] = []

    # The detector's thread calls these three.

    def follow(self, snapshot: Snapshot) -> None:
        """Note where the detector stands between two entries."""
        state = LimitState.of(snapshot.monitor)
        self._detector = _Position(snapshot.offset, snapshot.status.live, state)

    def stand_by(self) -> None:
        self._caught_up.clear()
        self._behind.set()

    def stand_down(self) -> None:
        self._behind.clear()
        self._caught_up.set()

    def watch(self, held_up: bool = False, wait: float = WAIT) -> bool:
        """One round of the lookout's own thread. Returns whether the detector is behind.

        `held_up` says that it may be, without knowing it.
        """
        if not ((held_up and self._detector) or self._is_needed(wait)):
            self._own = self._read_to = None
            return False
        # Reading only when there is more spares a fleet whose detectors all wait for one fit.
        if self._read_to is None or self._log.wait_beyond(self._bridge, self._read_to, wait):
            self._read_to = None
            if not self.read_ahead() and self._own:
                self._read_to = self._own.offset
        return True

    def read_ahead(self) -> bool:
        """Check the next few entries. Returns whether there were any."""
        self._publish_news()
        if (detector := self._detector) is None:
            return False
        if self._own is None or self._own.is_outdated_by(detector):
            self._own = detector
        batch = self._log.read(self._bridge, self._own.offset, BATCH)
        for entry in batch:
            with _ONE_AT_A_TIME:
                news = self._own.advance(entry)
            if news:
                self._unpublished.append(Output.early_for(self._bridge, entry, news))
        self._publish_news()
        return bool(batch)

    def _is_needed(self, wait: float) -> bool:
        if self._own:
            return self._behind.is_set()
        return self._behind.wait(wait) and not self._caught_up.wait(PATIENCE)

    def _publish_news(self) -> None:
        while self._unpublished:
            self._publish(self._unpublished[0])
            del self._unpublished[0]


@dataclass
class _Position:
    """A place in the log, and the limits as they stand there."""

    offset: int
    live: bool
    state: LimitState
    rebuilt_at: float = math.inf  # from which the state is a guess, until the detector has its own

    @cached_property
    def monitor(self) -> LimitMonitor:
        return LimitMonitor(self.state)

    def is_outdated_by(self, detector: Self) -> bool:
        return detector.offset > self.offset or detector.offset >= self.rebuilt_at

    def advance(self, entry: Entry) -> list[Alert]:
        """Do as the detector will, and return the alerts that should not wait for it."""
        self.offset, monitor = entry.offset, self.monitor
        with suppress(InputError):  # the detector reports it
            match entry.message:
                case Readings() as readings:
                    return self._read(readings, entry.received)
                case Tick(now=now) if self.live:
                    return monitor.tick(now).alerts
                case Order(command=command):
                    return monitor.command(command).alerts
                case SiteChange(site=site) if site.model_dump() != monitor.site.model_dump():
                    return monitor.with_site(site).alerts
                case Rebuild(site=site):  # which alone may change the interval
                    self.rebuilt_at = min(self.rebuilt_at, entry.offset)
                    monitor.with_site(site.model_copy(update={"bridge": monitor.site.bridge}))
        return []

    def _read(self, readings: Readings, received: float) -> list[Alert]:
        """History is taken in, but only what current rows change or confirm is news."""
        monitor, site = self.monitor, self.monitor.site
        since = round(oldest_current(time.time(), site) * 1e9)
        history, current = readings.cut_after(since)
        if history.times:
            monitor.process(history.frame(), vetted=True)
        self.live |= is_current(readings.instants[-1] / 1e9, received, site)
        if current is None:
            return []
        changed = monitor.process(current.frame(), vetted=True).alerts
        confirmed = monitor.passed_since(int(current.instants[0]))
        return list({alert.id: alert for alert in [*changed, *confirmed]}.values())
