"""A bridge's limits by themselves, for a service that must never wait for a model."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

import numpy as np
import pandas as pd

from spanwatch.commands import Command
from spanwatch.common.errors import InputError
from spanwatch.common.grid import NEVER, to_instant, to_moment
from spanwatch.monitor import archive
from spanwatch.monitor.align.arrivals import Arrivals, Closed
from spanwatch.monitor.align.block import Block, derived_block, read_frame
from spanwatch.monitor.ledger import Ledger
from spanwatch.monitor.ledger.agenda import Agenda, due
from spanwatch.monitor.ledger.decisions import Decision
from spanwatch.monitor.limits import changes
from spanwatch.monitor.limits.limits import Limits
from spanwatch.monitor.upgrade.ledger import limits_of_version_1
from spanwatch.site.edits import DatedSite
from spanwatch.site.schema import Site

_LATE = "it was derived from readings that came late, and may lack some"


@archive.stored
@dataclass
class LimitMonitor:
    """Told what a Monitor is told, it has the same limit alerts in its ledger, and no others."""

    limits: Limits
    ledger: Ledger
    agenda: Agenda
    edits: DatedSite | None = None
    arrivals: Arrivals | None = None  # if a limit rests on a derived channel

    @classmethod
    def new(cls, site: Site) -> Self:
        monitor = cls(Limits.new(site), Ledger(site.bridge.id), Agenda(), None, Arrivals.new(site))
        monitor.agenda.schedule(*site.commands)
        return monitor

    @property
    def site(self) -> Site:
        return self.limits.site

    def process(self, frame: pd.DataFrame) -> None:
        block = self._read(frame)
        while len(block):
            self._run_commands(int(block.instants[0]))
            stop = self.agenda.rows_before_next(block.instants)
            self.limits.check(block[:stop], self.ledger)
            self._check_derived(self.arrivals.add(block[:stop]) if self.arrivals else ())
            block = block[stop:]

    def check_apart(self, frame: pd.DataFrame, doubt: str, now: datetime) -> None:
        """Readings that no model sees. Those from a clock that is ahead are taken to end `now`."""
        block = self._read(frame)
        ahead = block.instants > to_instant(now)
        if doubt and ahead.any():
            doubt += f" (it bears the time {to_moment(block.instants[-1]):%Y-%m-%d %H:%M} UTC)"
            lead = block.instants[-1] - to_instant(now)
            block = replace(block, instants=np.where(ahead, block.instants - lead, block.instants))
        self.limits.check_apart(block, self.ledger, doubt)

    def tick(self, now: datetime) -> None:
        self._check_derived(self.arrivals.tick(to_instant(now)) if self.arrivals else ())
        self.limits.close_before(to_instant(now), self.ledger)
        self._run_commands(to_instant(now))

    def command(self, command: Command, now: datetime) -> None:
        with suppress(InputError):  # it is about an alert of the detector's, which answers for it
            self.obey(self.ledger.decide(command, now, self.site))

    def obey(self, decision: Decision) -> None:
        self.ledger.enter(decision)
        changes.obey(self.limits, decision, self.ledger)

    def correct(self, frame: pd.DataFrame, change: changes.Change) -> None:
        """Readings that take the place of earlier ones."""
        changes.correct(self.limits, block := self._read(frame), change, self.ledger)
        self._check_derived(self.arrivals.add(block) if self.arrivals and len(block) else ())

    def with_site(self, site: Site, now: datetime) -> None:
        """An edit of `scale` or `offset` applies from `now`."""
        reached = zip(self.site.names, self.limits.channels["latest"], strict=True)
        has_readings = {name for name, latest in reached if latest != NEVER}
        self.edits = (self.edits or DatedSite(self.site)).edited(site, now, has_readings)
        site = self.edits.in_force()
        self.agenda.follow_edit(self.site, site)
        self.limits = self.limits.with_site(site, self.ledger)
        self.arrivals = Arrivals.new(site, self.arrivals)

    def resume(self) -> None:
        """The readings of the replay were judged before: what is not on record is no alert."""
        ledger = self.ledger
        for alert in ledger.open_alerts:
            if alert.id not in ledger.recalled:
                del ledger.alerts[alert.id]
        ledger.resume()
        self.limits.take_over(ledger)

    def snapshot(self) -> bytes:
        return archive.dump(self)

    @classmethod
    def restore(cls, data: bytes, name: str = "snapshot") -> Self:
        """From its own snapshot, or from a Monitor's of version 1, which had the limits."""
        monitor = archive.load(cls, data, name, lambda *old: cls(*limits_of_version_1(*old)))
        monitor.limits.take_over(monitor.ledger)
        return monitor

    def _read(self, frame: pd.DataFrame) -> Block:
        return read_frame(frame, self.site, self.limits.calibration, Counter())

    def _check_derived(self, steps: Iterable[tuple[Closed, bool]]) -> None:
        site = self.site
        for (instant, values), is_late in steps:
            if is_late:  # a sum that lacks some readings may be too low for that reason alone
                values = {name: v for name, v in values.items() if not _is_low_sum(site, name, v)}
            block = derived_block(instant, values, site, self.limits.calibration)
            if is_late:
                self.limits.check_apart(block, self.ledger, _LATE)
            else:
                self.limits.check(block, self.ledger)

    def _run_commands(self, instant: int) -> None:
        for command in self.agenda.take_due(instant):
            self.command(command, to_moment(due(command)))


def _is_low_sum(site: Site, name: str, value: float) -> bool:
    channel = site.channels[name]
    lows = [limit.low for limit in (channel.amber, channel.red) if limit.low is not None]
    return site.derived[name].method != "frequency" and any(value < low for low in lows)
