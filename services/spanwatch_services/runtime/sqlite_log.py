"""The log of `spanwatch serve`: a SQLite file, for services that share one process."""

import shutil
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from spanwatch_services.runtime.database import Database
from spanwatch_services.runtime.log import Entry, Unavailable, entry_from
from spanwatch_services.runtime.messages import (
    Message,
    Readings,
    Tick,
    encode,
    identity,
)

RESERVE_BYTES = 100_000_000  # readings may not take these, so that alerts can still be stored
_SCHEMA = """
CREATE TABLE entries (
    bridge TEXT, offset INTEGER, received REAL, kind TEXT, identity BLOB, message BLOB,
    PRIMARY KEY (bridge, offset)
);
CREATE UNIQUE INDEX by_identity ON entries (bridge, identity) WHERE identity IS NOT NULL;
CREATE INDEX by_age ON entries (bridge, received) WHERE kind IN ('readings', 'tick', 'rejected')
"""
_END = "SELECT coalesce(max(offset), 0) FROM entries WHERE bridge = ?"


class SqliteLog:
    def __init__(self, path: Path) -> None:
        self.database = Database(path, [_SCHEMA])
        self._done: dict[str, int] = {}
        self._ends: dict[str, int] = {}  # of the bridges appended to since the start
        self._growth: dict[str, threading.Condition] = {}

    def append(self, bridge: str, messages: Sequence[Message]) -> int:
        if any(isinstance(message, Readings | Tick) for message in messages):
            self.check_space()  # nor may time pass, while readings are being turned away
        encoded = [encode(message) for message in messages]
        with self.database.writing() as db:
            offset, end = 0, db.execute(_END, [bridge]).fetchone()[0]
            for message, data in zip(messages, encoded, strict=True):
                name = identity(message, data)
                query = "SELECT offset FROM entries WHERE bridge = ? AND identity = ?"
                if known := db.execute(query, [bridge, name]).fetchone():
                    offset = max(offset, known[0])
                    continue
                offset = end = end + 1
                row = [bridge, offset, time.time(), message.kind, name, data]
                db.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)", row)
        with (grown := self._grown(bridge)):
            self._ends[bridge] = max(end, self._ends.get(bridge, 0))
            grown.notify_all()
        return offset

    def next_entry(self, bridge: str, after: int, wait: float) -> Entry | None:
        found = self.read(bridge, after, limit=1)
        if not found and self.wait_beyond(bridge, after, wait):
            found = self.read(bridge, after, limit=1)
        return found[0] if found else None

    def wait_beyond(self, bridge: str, offset: int, wait: float) -> bool:
        with (grown := self._grown(bridge)):
            return grown.wait_for(lambda: self._ends.get(bridge, 0) > offset, wait)

    def read(self, bridge: str, after: int, limit: int) -> list[Entry]:
        query = """SELECT offset, received, message FROM entries
            WHERE bridge = ? AND offset > ? ORDER BY offset LIMIT ?"""
        return [entry_from(*row) for row in self.database.rows(query, bridge, after, limit)]

    def mark_done(self, bridge: str, offset: int) -> None:
        self._done[bridge] = offset

    def backlog(self, bridge: str) -> int:
        return max(self.database.rows(_END, bridge)[0][0] - self._done.get(bridge, 0), 0)

    def check_space(self) -> None:
        if shutil.disk_usage(self.database.path.parent).free < RESERVE_BYTES:
            raise Unavailable(f"the disk has less than {RESERVE_BYTES // 10**6} MB free")

    def prune(self, bridge: str, received_before: float, offset_before: int) -> None:
        """Delete old raw input, a little at a time. Commands and site files stay."""
        query = """DELETE FROM entries WHERE rowid IN (
            SELECT rowid FROM entries INDEXED BY by_age WHERE bridge = ? AND received < ?
            AND kind IN ('readings', 'tick', 'rejected') AND offset < ? LIMIT 200)"""
        while True:
            with self.database.writing() as db:
                if not db.execute(query, [bridge, received_before, offset_before]).rowcount:
                    return

    def _grown(self, bridge: str) -> threading.Condition:
        return self._growth.setdefault(bridge, threading.Condition())
