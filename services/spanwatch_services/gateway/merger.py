"""Merge one bridge's sensor and temperature topics, which have no order between them.

A current reading goes on at once, as the monitor waits for its sources by itself. An older one is
held until the other kind has reached its time, or else it would make those readings late. Its
limits do not wait.
"""

import time
from collections import deque
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np

from spanwatch.common.errors import InputError
from spanwatch.common.grid import FOREVER, NEVER, to_instant
from spanwatch.formats.table import quote
from spanwatch_services.gateway.gateway import Gateway
from spanwatch_services.gateway.parsed import Parsed, merged, rejection, rows_of
from spanwatch_services.gateway.published import parse_published
from spanwatch_services.runtime.kafka.lanes import Record
from spanwatch_services.runtime.messages import Readings, is_current

BACKLOG_SECONDS = 5  # a record that was in Kafka for longer may have its fellows just behind it
WINDOW_VALUES = 2_000_000  # merged at a time
MAX_UNKNOWN = 100  # channels that are reported as missing from the site file


@dataclass(slots=True)
class _Held:
    record: Record
    rows: Readings  # those not sent yet
    oldest: int
    backlogged: bool
    has_met_limits: bool = False


class Merger:
    def __init__(self, bridge: str, gateway: Gateway, wait: timedelta) -> None:
        self.malformed: deque[tuple[Record, str]] = deque()  # each with its reason
        self._bridge, self._gateway, self._wait = bridge, gateway, wait.total_seconds()
        self._held: list[_Held] = []
        self._reached = {True: NEVER, False: NEVER}  # by the thermometers, and by the others
        self._waiting_since: float | None = None  # for whichever of the two is behind
        self._unknown: dict[str, bool] = {}  # whether each has been reported

    def add(self, records: list[Record]) -> None:
        site, horizon = self._gateway.sites[self._bridge], self._horizon()
        latest, now = to_instant(self._gateway.latest_believed()), time.time()
        for record in records:
            try:
                rows, unknown = parse_published(record.value, site)
            except InputError as error:
                self.malformed.append((record, str(error)))
                continue
            for name in unknown[: MAX_UNKNOWN - len(self._unknown)]:
                self._unknown.setdefault(name, False)
            oldest, newest = rows.instants[[0, -1]].tolist()
            self._held.append(_Held(record, rows, oldest, now - record.received > BACKLOG_SECONDS))
            if newest <= latest:
                for kind in {site.channels[name].kind == "temperature" for name in rows.channels}:
                    self._reached[kind] = max(self._reached[kind], newest)
        if self._horizon() > horizon:
            self._waiting_since = None

    def flush(self, is_held_up: bool = False) -> None:
        """Send on what need not wait. After Unavailable, call it again.

        Time for which records are held up on our side does not count against the other kind.
        """
        if is_held_up and time.time() - (self._waiting_since or 0) < self._wait:
            self._waiting_since = None
        while self._send_until(self._horizon()):
            pass
        if self._held and not self._should_wait():
            while self._send_until(FOREVER):
                pass
        self._check_limits()

    def _check_limits(self) -> None:
        """Of the records that stay held. Each goes whole, with others up to a window's size."""
        waiting = deque(held for held in self._held if not held.has_met_limits)
        channels = len({name for held in waiting for name in held.rows.channels})
        while waiting:
            some = [waiting.popleft()]
            rows = len(some[0].rows.instants)
            while (
                waiting
                and (rows := rows + len(waiting[0].rows.instants)) * channels <= WINDOW_VALUES
            ):
                some.append(waiting.popleft())
            self._gateway.check_limits(self._bridge, self._merged([held.rows for held in some]))
            for held in some:
                held.has_met_limits = True

    def _merged(self, blocks: list[Readings]) -> Parsed:
        return merged(list(map(rows_of, blocks)), self._gateway.sites[self._bridge])

    def _horizon(self) -> int:
        channels = self._gateway.sites[self._bridge].channels.values()
        return min(self._reached[c.kind == "temperature"] for c in channels if not c.formula)

    def _should_wait(self) -> bool:
        oldest, now = min(held.oldest for held in self._held), time.time()
        if not is_current(oldest / 1e9, now, self._gateway.sites[self._bridge]):
            patience = self._wait
        elif any(held.backlogged for held in self._held):
            patience = min(self._wait, BACKLOG_SECONDS)
        else:
            return False
        self._waiting_since = self._waiting_since or now
        if waiting := now - self._waiting_since < patience:
            self._gateway.hold_clock(self._bridge)
        return waiting

    def _send_until(self, horizon: int) -> bool:
        """Whether there was anything to send."""
        if not (due := [held for held in self._held if held.oldest <= horizon]):
            return False
        if any(held.backlogged for held in due):
            self._gateway.hold_clock(self._bridge)
        instants = np.unique(np.concatenate([held.rows.instants for held in due]))
        width = len({name for held in due for name in held.rows.channels})
        horizon = min(horizon, int(instants[: WINDOW_VALUES // width][-1]))
        parts = [(held, *held.rows.cut_after(horizon)) for held in due if held.oldest <= horizon]
        notes = [
            rejection("Kafka", f"Kafka: the channel {quote(name)} is not in the site file.")
            for name, reported in self._unknown.items()
            if not reported
        ]
        parsed = self._merged([sent for _, sent, _ in parts])
        self._gateway.accept(self._bridge, replace(parsed, rejected=notes), "Kafka")
        self._unknown = dict.fromkeys(self._unknown, True)
        for held, _, rest in parts:
            if rest:
                held.rows, held.oldest = rest, int(rest.instants[0])
            else:
                held.record.done = True
        self._held = [held for held in self._held if not held.record.done]
        return True
