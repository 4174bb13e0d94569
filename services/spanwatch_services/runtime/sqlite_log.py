"""The log of `spanwatch serve`: a SQLite file, for services that share one process."""

import threading
import time
from collections.abc import Sequence
from pathlib import Path

from spanwatch_services.runtime.database import Database
from spanwatch_services.runtime.disk import check_space
from spanwatch_services.runtime.log import Entry, entry_from
from spanwatch_services.runtime.messages import (
    Message,
    Readings,
    Tick,
    Unmodelled,
    encode,
    identity,
)
from spanwatch_services.runtime.threads import logger

LAST_RESERVE_BYTES = 20_000_000  # which not even readings for the limits alone may take
KEPT_BYTES = 1_000_000_000  # of a bridge's newest entries. Its record has the older readings
_RECOVERY = (
    "To recover, stop the service, move log.db and any log.db-wal and log.db-shm aside, and start "
    "it again. Results and alerts stay; only the raw readings in that file are lost"
)
_SCHEMA = """
CREATE TABLE entries (
    bridge TEXT, offset INTEGER, received REAL, kind TEXT, identity BLOB, message BLOB,
    PRIMARY KEY (bridge, offset)
);
CREATE UNIQUE INDEX by_identity ON entries (bridge, identity) WHERE identity IS NOT NULL;
CREATE INDEX by_age ON entries (bridge, received) WHERE kind IN ('readings', 'tick', 'rejected')
"""
_PRUNED_AS = {"unmodelled": "readings", "disputed": "rejected"}
_END = "SELECT coalesce(max(offset), 0) FROM entries WHERE bridge = ?"
_FULL_AT = """SELECT received FROM (
    SELECT received, sum(length(message)) OVER (ORDER BY offset DESC) AS since
    FROM entries WHERE bridge = ?) WHERE since > ? LIMIT 1"""


class SqliteLog:
    def __init__(self, path: Path) -> None:
        self.database = Database(path, [_SCHEMA], _RECOVERY)
        self._done: dict[tuple[str, str], int] = {}  # by bridge and consumer
        self._floors: dict[str, int] = {}
        self._ends: dict[str, int] = {}  # of the bridges appended to since the start
        self._growth: dict[str, threading.Condition] = {}
        self._has_ended_waits = False

    def append(self, bridge: str, messages: Sequence[Message]) -> int:
        if any(isinstance(message, Readings | Tick) for message in messages):
            check_space(self.database.path.parent)  # nor may time pass, while readings are refused
        elif any(isinstance(message, Unmodelled) for message in messages):
            check_space(self.database.path.parent, LAST_RESERVE_BYTES)
        encoded = [encode(message) for message in messages]
        with self.database.writing() as db:
            offset, end = 0, db.execute(_END, [bridge]).fetchone()[0]
            end = max(end, self._floors.get(bridge, 0))
            for message, data in zip(messages, encoded, strict=True):
                name = identity(message, data)
                query = "SELECT offset FROM entries WHERE bridge = ? AND identity = ?"
                if known := db.execute(query, [bridge, name]).fetchone():
                    offset = max(offset, known[0])
                    continue
                offset = end = end + 1
                kind = _PRUNED_AS.get(message.kind, message.kind)
                row = [bridge, offset, time.time(), kind, name, data]
                db.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)", row)
        with (grown := self._grown(bridge)):
            self._ends[bridge] = max(end, self._ends.get(bridge, 0))
            grown.notify_all()
        return offset

    def next_entry(self, bridge: str, after: int, wait: float) -> Entry | None:
        with (grown := self._grown(bridge)):
            if bridge in self._ends:  # then there is no need to ask the file
                grown.wait_for(lambda: self._ends[bridge] > after or self._has_ended_waits, wait)
                if self._ends[bridge] <= after:
                    return None
        if not (found := self.read(bridge, after, limit=1)):
            with grown:
                self._ends.setdefault(bridge, after)
        return found[0] if found else None

    def end_waits(self) -> None:
        """From now on `next_entry` returns at once."""
        self._has_ended_waits = True
        for grown in list(self._growth.values()):
            with grown:
                grown.notify_all()

    def read(self, bridge: str, after: int, limit: int) -> list[Entry]:
        query = """SELECT offset, received, message FROM entries
            WHERE bridge = ? AND offset > ? ORDER BY offset LIMIT ?"""
        return [entry_from(*row) for row in self.database.rows(query, bridge, after, limit)]

    def mark_done(self, bridge: str, offset: int, consumer: str) -> None:
        self._done[bridge, consumer] = offset

    def backlog(self, bridge: str, consumer: str = "detector") -> int:
        return max(
            self.database.rows(_END, bridge)[0][0] - self._done.get((bridge, consumer), 0), 0
        )

    def continue_after(self, bridge: str, offset: int) -> None:
        """What comes must count as new, also in a log that was made anew or is an older copy."""
        if self.database.rows(_END, bridge)[0][0] < offset:
            self._floors[bridge] = offset
            logger.warning(
                "The log of %s lacks entries that were judged; it goes on after them", bridge
            )

    def prune(self, bridge: str, received_before: float, offset_before: int) -> None:
        """Delete old raw input, a little at a time. Commands and site files stay."""
        full_at = self.database.rows(_FULL_AT, bridge, KEPT_BYTES)
        received_before = max(received_before, full_at[0][0]) if full_at else received_before
        query = """DELETE FROM entries WHERE rowid IN (
            SELECT rowid FROM entries INDEXED BY by_age WHERE bridge = ? AND received < ?
            AND kind IN ('readings', 'tick', 'rejected') AND offset < ? LIMIT 200)"""
        while True:
            with self.database.writing() as db:
                if not db.execute(query, [bridge, received_before, offset_before]).rowcount:
                    return

    def _grown(self, bridge: str) -> threading.Condition:
        return self._growth.setdefault(bridge, threading.Condition())
