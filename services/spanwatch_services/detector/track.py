"""A monitor on its way through the record, in the order of time."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

from spanwatch.alerts import Alert
from spanwatch.common.errors import InputError
from spanwatch.common.grid import DAY, FOREVER, NEVER, Grid
from spanwatch.monitor import archive
from spanwatch.monitor.ledger.decisions import Decision
from spanwatch.monitor.monitor import Monitor
from spanwatch.monitor.snapshot import State
from spanwatch.monitor.update import Update
from spanwatch.site.edits import difference
from spanwatch.site.schema import Site
from spanwatch_services.detector.register import Register
from spanwatch_services.record.record import Record
from spanwatch_services.record.tables import EMPTY
from spanwatch_services.runtime.messages import CommandMessage
from spanwatch_services.runtime.outputs import MAX_RECORDS, Steps

_LONGEST_PIECE = 1024  # steps
Span = tuple[int, int]  # of instants, from the first up to the second


class Piece(NamedTuple):
    """What came of one stretch of the record."""

    span: Span
    steps: Steps | None
    findings: list[Alert]
    decisions: list[Decision]  # the monitor's own, on commands that named no alerts
    notes: list[str]


@archive.stored
@dataclass
class Track:
    state: State
    start: int = FOREVER  # of the record, when it set out
    until: int = NEVER  # it has had every row before this instant
    orders: int = 0  # of the record's, that it has obeyed
    is_in_gap: bool = False  # so long that it closes only one step a day

    @classmethod
    def new(cls, site: Site) -> Self:
        monitor = Monitor(site)
        monitor.leave_limits()
        return cls(monitor.state)

    @property
    def monitor(self) -> Monitor:
        return Monitor.of_state(self.state)

    @property
    def grid(self) -> Grid:
        return self.state.context.grid

    def fits(self, site: Site, start: int) -> bool:
        """Whether all that it has judged would come out the same with this site and start."""
        own = self.monitor.site
        if own.bridge.interval != site.bridge.interval or self.start not in (start, FOREVER):
            return False
        return own is site or difference(own, site).since >= self.until

    def adopt(self, site: Site) -> list[Alert]:
        """A new interval cannot be, so the track goes on as it was until another takes over."""
        monitor = self.monitor
        if monitor.site is site or monitor.site.bridge.interval != site.bridge.interval:
            return []
        findings = monitor.with_site(site).alerts
        self.state = monitor.state
        return findings

    def is_short_of(self, goal: int, record: Record) -> bool:
        if self.start == FOREVER:
            return record.start(self.grid.interval) < goal
        waiting = record.head.orders[self.orders : self.orders + 1]
        return self.until < goal or any(each.position <= self.until for each in waiting)

    def piece_end(self, goal: int, record: Record, stops: Sequence[int]) -> int:
        """How far it can go at once. No piece runs across one of the `stops`."""
        if self.start == FOREVER:
            self.start = record.start(self.grid.interval)
        if self.until == NEVER:
            self.grid.anchor(self.start)
            self.until = self.grid.floor(self.start)
        steps = min(max(MAX_RECORDS // len(self.monitor.site.channels), 1), _LONGEST_PIECE)
        end = self.grid.floor(self.until) + steps * self.grid.interval
        if self.is_in_gap:
            end = max(end, min(self.until + steps * DAY, record.next_run(self.until)))
        orders = (each.position for each in record.head.orders[self.orders :])
        end = min([goal, end, *(each for each in (*stops, *orders) if each > self.until)])
        return max(record.fitting(self.until, end), self.until)

    def advance(self, end: int, record: Record, register: Register, is_blind: bool) -> Piece:
        """`is_blind` leaves the readings out."""
        monitor, start = self.monitor, self.until
        table = EMPTY if is_blind else record.read(max(start, self.start), end)
        update, self.until = monitor.judge(table, end), end
        findings, decisions = list(update.alerts), list(update.decisions)
        for placed in record.head.orders[self.orders :]:
            if placed.position > end:
                break
            self.orders += 1
            with suppress(InputError):  # as it was refused when it was given
                obeyed = _obey(monitor, placed.order, register)
                findings += obeyed.alerts
                decisions += [] if placed.order.decision else obeyed.decisions
        span = self.grid.floor(start), self.grid.floor(end)
        if span[0] < span[1]:
            self.is_in_gap = len(update.instants) < (span[1] - span[0]) // self.grid.interval
        return Piece(span, Steps.from_update(update), findings, decisions, update.notes)


def _obey(monitor: Monitor, order: CommandMessage, register: Register) -> Update:
    if decision := order.decision:
        present = decision.renamed(monitor.site.renamed)
        return monitor.obey(register.of_findings(present, monitor.ledger))
    return monitor.command(order.command)
