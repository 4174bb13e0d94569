"""Apply the detector's outputs, each exactly once, and answer questions about them."""

import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from spanwatch.alerts import Alert, Category
from spanwatch.grid import to_instant
from spanwatch.quality.status import MISSING
from spanwatch.site import Site
from spanwatch_services.runtime.database import Database
from spanwatch_services.runtime.messages import Rejected
from spanwatch_services.runtime.outputs import BridgeState, Event, Output, Status, Steps
from spanwatch_services.store import alerts, early, events, outbox, series

VERSION = 1
BATCH_ROWS = 100_000  # short channels share a table, as each has its overhead
REJECTS_LISTED = 1000  # for each bridge; older ones stay in the log
_SCHEMA = f"""
CREATE TABLE bridges (bridge TEXT PRIMARY KEY, offset INTEGER, status TEXT, historic_at REAL,
    parts INTEGER);
CREATE TABLE retired (bridge TEXT PRIMARY KEY);
CREATE TABLE sites (bridge TEXT PRIMARY KEY, site TEXT);
CREATE TABLE latest (bridge TEXT PRIMARY KEY, steps TEXT);
CREATE TABLE rejects (bridge TEXT, offset INTEGER, received REAL, rejected TEXT,
    PRIMARY KEY (bridge, offset));
{alerts.SCHEMA};
{events.SCHEMA};
{series.SCHEMA};
{outbox.SCHEMA}
"""


class Store:
    def __init__(self, path: Path) -> None:
        self.database = Database(path, _SCHEMA, VERSION, additions=early.SCHEMA)
        self.outbox = outbox.Outbox(self.database)
        self.alerts_changed = threading.Event()

    def apply(self, output: Output) -> None:
        bridge = output.bridge
        with self.database.writing() as db:
            if output.offset <= _offset(db, bridge):
                return
            if output.site:
                site = output.site.model_dump_json()
                db.execute("INSERT OR REPLACE INTO sites VALUES (?, ?)", [bridge, site])
            if output.steps and _is_next_part(db, output):
                _put_steps(db, bridge, output.steps, output.replaces)
            changed = alerts.put(db, output)
            if output.rejected:
                _put_rejected(db, output, output.rejected)
            events.put(db, output)
            if output.status:
                historic_at = None if output.historic is None else output.historic * time.time()
                db.execute(
                    """INSERT INTO bridges VALUES (?1, ?2, ?3, coalesce(?4, 0), 0)
                    ON CONFLICT DO UPDATE SET offset = ?2, status = ?3, parts = 0,
                    historic_at = coalesce(?4, historic_at)""",
                    [bridge, output.offset, output.status.model_dump_json(), historic_at],
                )
        if changed or output.early:
            self.alerts_changed.set()

    def keep_only(self, bridges: Collection[str]) -> None:
        """No one can acknowledge the alerts of a bridge that is not served, so they lie still."""
        retired = [(bridge,) for bridge in self.bridges() if bridge not in bridges]
        with self.database.writing() as db:
            db.execute("DELETE FROM retired")
            db.executemany("INSERT INTO retired VALUES (?)", retired)

    def offset(self, bridge: str) -> int:
        """Of the last entry whose output is here."""
        with self.database.reading() as db:
            return _offset(db, bridge)

    def bridges(self) -> list[str]:
        return [row[0] for row in self.database.rows("SELECT bridge FROM bridges ORDER BY bridge")]

    def state(self, bridge: str) -> BridgeState | None:
        query = """SELECT site, offset, status, steps, historic_at FROM bridges
            JOIN sites USING (bridge) LEFT JOIN latest USING (bridge) WHERE bridge = ?"""
        for site, offset, status, latest, historic_at in self.database.rows(query, bridge):
            steps = Steps.model_validate_json(latest) if latest else None
            records = dict(zip(steps.channels, steps.grid[0], strict=True)) if steps else {}
            status = Status.model_validate_json(status)
            return BridgeState(_site(site), offset, status, records, historic_at)
        return None

    def alerts(
        self,
        bridge: str | None = None,
        only_open: bool = False,
        start: datetime | None = None,
        end: datetime | None = None,
        category: Category | None = None,
        channel: str | None = None,
    ) -> list[Alert]:
        """Those that were open at some time in the period, oldest first."""
        with self.database.reading() as db:
            return alerts.in_period(db, bridge, only_open, start, end, category, channel)

    def urgent_alerts(
        self, limit: int, skip: int = 0, bridge: str | None = None, channel: str | None = None
    ) -> list[Alert]:
        """A page of them, in the order of `by_urgency`."""
        with self.database.reading() as db:
            return alerts.most_urgent(db, bridge, channel, skip, limit)

    def alert(self, name: str) -> Alert | None:
        rows = self.database.rows("SELECT alert FROM alerts WHERE id = ?", name)
        return Alert.model_validate_json(rows[0][0]) if rows else None

    def stored_at(self, alert: str) -> float:
        """When the alert first came here, by the clock rather than in data time."""
        return self.database.rows("SELECT stored FROM alerts WHERE id = ?", alert)[0][0]

    def is_early(self, alert: Alert) -> bool:
        """Whether it stands as of a place in the log that the detector has yet to reach."""
        with self.database.reading() as db:
            return alert.id in early.still_ahead(db, alert.bridge)

    def events(self, bridge: str, limit: int = -1, skip: int = 0) -> list[Event]:
        """A bridge's history, newest first."""
        clause = f"bridge = ? {events.NEWEST_FIRST} LIMIT ? OFFSET ?"
        return events.select(self.database, clause, bridge, limit, skip)

    def events_caused_by(self, bridge: str, offset: int) -> list[Event]:
        clause = f"bridge = ? AND offset = ? {events.NEWEST_FIRST}"
        return events.select(self.database, clause, bridge, offset)

    def events_between(self, bridge: str, start: datetime, end: datetime) -> list[Event]:
        clause = f"bridge = ? AND time >= ? AND time < ? {events.NEWEST_FIRST}"
        return events.select(self.database, clause, bridge, start.timestamp(), end.timestamp())

    def events_about(self, alert: Alert) -> list[Event]:
        named = "SELECT event FROM event_alerts WHERE bridge = ? AND alert = ?"
        clause = f"id IN ({named}) {events.NEWEST_FIRST}"
        return events.select(self.database, clause, alert.bridge, alert.id)

    def outcome(self, bridge: str, command: str) -> Event | None:
        """What first came of the command with this id."""
        clause = "bridge = ? AND command = ? ORDER BY offset LIMIT 1"
        return next(iter(events.select(self.database, clause, bridge, command)), None)

    def rejects(self, bridge: str, limit: int = REJECTS_LISTED) -> list[tuple[datetime, Rejected]]:
        query = (
            "SELECT received, rejected FROM rejects WHERE bridge = ? ORDER BY offset DESC LIMIT ?"
        )
        return [
            (datetime.fromtimestamp(received, UTC), Rejected.model_validate_json(rejected))
            for received, rejected in self.database.rows(query, bridge, limit)
        ]

    def results(
        self, bridge: str, channel: str, start: datetime | None = None, end: datetime | None = None
    ) -> pd.DataFrame:
        [table] = self.results_of(bridge, [channel], start, end)
        return table

    def results_of(
        self, bridge: str, channels: Sequence[str], start: datetime | None, end: datetime | None
    ) -> Iterator[pd.DataFrame]:
        """A table for each channel, all as of one moment."""
        with self.database.reading() as db:
            yield from map(series.table, series.read(db, bridge, channels, *_instants(start, end)))

    def all_results(self, bridge: str) -> Iterator[pd.DataFrame]:
        """Of every channel that it ever had, as of one moment, in at least one table."""
        with self.database.reading() as db:
            channels, batch = series.channels_of(db, bridge), dict[str, np.ndarray]()
            everything, rows = series.read(db, bridge, channels, *_instants(None, None)), 0
            for channel, records in zip(channels, everything, strict=True):
                if rows >= BATCH_ROWS:
                    yield _labelled(batch)
                    batch, rows = {}, 0
                batch[channel], rows = records, rows + len(records)
            yield _labelled(batch)

    def summary(self, site: Site, start: datetime, end: datetime) -> pd.DataFrame:
        with self.database.reading() as db:
            return series.summarise(db, site.bridge.id, site.names, *_instants(start, end))


@lru_cache(maxsize=1024)
def _site(text: str) -> Site:
    return Site.model_validate_json(text)


def _labelled(records: dict[str, np.ndarray]) -> pd.DataFrame:
    table = series.table(np.concatenate([np.empty(0, series.KEPT), *records.values()]))
    codes = np.repeat(np.arange(len(records)), [len(each) for each in records.values()])
    names = pd.Categorical.from_codes(codes, pd.Index(list(records), dtype=str))
    table.insert(1, "channel", pd.Series(names))
    return table


def _instants(start: datetime | None, end: datetime | None) -> tuple[int, int]:
    """Kept within what 64 bits hold."""
    limit = 7 * 2**60  # with room for the sums that queries make
    first, last = to_instant(start) if start else -limit, to_instant(end) if end else limit
    return min(max(first, -limit), limit), min(max(last, -limit), limit)


def _offset(db: sqlite3.Connection, bridge: str) -> int:
    row = db.execute("SELECT offset FROM bridges WHERE bridge = ?", [bridge]).fetchone()
    return row[0] if row else 0


def _is_next_part(db: sqlite3.Connection, output: Output) -> bool:
    """Counts the part as stored. A detector that starts an entry again repeats the first ones."""
    row = db.execute("SELECT parts FROM bridges WHERE bridge = ?", [output.bridge]).fetchone()
    if row and output.part != row[0] and not output.replaces:
        return False
    db.execute("UPDATE bridges SET parts = ? WHERE bridge = ?", [output.part + 1, output.bridge])
    return True


def _put_steps(db: sqlite3.Connection, bridge: str, steps: Steps, replaces: bool) -> None:
    if replaces:
        series.forget_from(db, bridge, int(steps.grid["time"][0, 0]))
    series.add(db, bridge, steps)
    # A channel that reports less often than every step keeps its last word in between.
    grid = steps.grid
    for (text,) in db.execute("SELECT steps FROM latest WHERE bridge = ?", [bridge]).fetchall():
        if (before := Steps.model_validate_json(text)).channels == steps.channels and not replaces:
            grid = np.concatenate([before.grid, grid])
    rows = len(grid) - 1 - np.argmax(grid["status"][::-1] != MISSING, axis=0)
    last = Steps(channels=steps.channels, records=grid[rows, np.arange(len(rows))].tobytes())
    db.execute("INSERT OR REPLACE INTO latest VALUES (?, ?)", [bridge, last.model_dump_json()])


def _put_rejected(db: sqlite3.Connection, output: Output, rejected: Rejected) -> None:
    row = [output.bridge, output.offset, output.received, rejected.model_dump_json()]
    db.execute("INSERT OR REPLACE INTO rejects VALUES (?, ?, ?, ?)", row)
    query = """DELETE FROM rejects WHERE bridge = ?1 AND offset <= (
        SELECT offset FROM rejects WHERE bridge = ?1 ORDER BY offset DESC LIMIT 1 OFFSET ?2)"""
    db.execute(query, [output.bridge, REJECTS_LISTED])
