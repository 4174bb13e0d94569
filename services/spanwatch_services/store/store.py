"""Apply the consumers' outputs, and answer questions about them."""

import sqlite3
import threading
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from importlib.resources import files
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from spanwatch.alerts import Alert, Category
from spanwatch.common.grid import FOREVER, to_instant
from spanwatch.site.schema import Site
from spanwatch_services.runtime.bridge_state import BridgeState
from spanwatch_services.runtime.database import Database
from spanwatch_services.runtime.messages import Rejected
from spanwatch_services.runtime.migrations import scripts_in
from spanwatch_services.runtime.outputs import Author, Event, OnRecord, Output
from spanwatch_services.store import (
    alerts,
    bridges,
    commands,
    events,
    news,
    outbox,
    packs,
    rejects,
    series,
)

BATCH_ROWS = 100_000  # short channels share a table, as each has its overhead
_UNPACKED_AT_ONCE = 20  # channels


class Store:
    def __init__(self, path: Path) -> None:
        self.database = Database(path, scripts_in(files(__package__) / "migrations"))
        self.outbox = outbox.Outbox(self.database)
        self.alerts_changed = threading.Event()

    def apply(self, output: Output) -> None:
        if output.span and output.steps:
            self._unpack_ends(output.bridge, output.steps.channels, output.span)
        with self.database.writing() as db:
            news.put(db, output, alerts.put(db, output))
            reached = bridges.offset(db, output.bridge, output.author)
            commands.put(db, output)
            if output.span or not output.replaces or output.offset > reached:
                _put_steps(db, output)
            if output.offset > reached or output.is_extra:
                rejects.put(db, output)
                events.put(db, output)
            if output.offset >= reached:
                bridges.put(db, output)
        if output.alerts or output.decisions:
            self.alerts_changed.set()

    def recall(self, bridge: str, author: Author) -> OnRecord | None:
        with self.database.reading() as db:
            if not (state := bridges.state(db, bridge)):
                return None
            own = state if author == "detector" else state.limits
            offset = max(own.offset, alerts.found_until(db, bridge, author))
            found = alerts.of_author(db, bridge, author), commands.standing(db, bridge)
            return OnRecord(offset, *found, own.status)

    def keep_only(self, served: Collection[str]) -> None:
        """No one can acknowledge the alerts of a bridge that is not served, so they lie still."""
        retired = [(bridge,) for bridge in self.bridges() if bridge not in served]
        with self.database.writing() as db:
            db.execute("DELETE FROM retired")
            db.executemany("INSERT INTO retired VALUES (?)", retired)

    def offset(self, bridge: str, author: Author = "detector") -> int:
        """Of the last entry whose output is here."""
        with self.database.reading() as db:
            return bridges.offset(db, bridge, author)

    def bridges(self) -> list[str]:
        return [row[0] for row in self.database.rows("SELECT bridge FROM bridges ORDER BY bridge")]

    def state(self, bridge: str) -> BridgeState | None:
        with self.database.reading() as db:
            return bridges.state(db, bridge)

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

    def open_alerts(self, bridge: str | None = None) -> list[Alert]:
        return self.alerts(bridge, only_open=True)

    def urgent_alerts(
        self, limit: int, skip: int = 0, bridge: str | None = None, channel: str | None = None
    ) -> list[Alert]:
        """A page of them, in the order of `by_urgency`."""
        with self.database.reading() as db:
            return alerts.most_urgent(db, bridge, channel, skip, limit)

    def alert(self, name: str) -> Alert | None:
        with self.database.reading() as db:
            return alerts.get(db, name)

    def owed(self) -> list[Alert]:
        """Alerts that began or worsened as news, open or over, until they are `planned`."""
        return news.unplanned(self.database)

    def planned(self, alerts: Sequence[Alert]) -> None:
        """Their messages are in the outbox. One that has worsened meanwhile is still owed."""
        news.mark_planned(self.database, alerts)

    def news_since(self, moment: float) -> list[Alert]:
        """Alerts that began or worsened as news since this time by the clock, open or over."""
        return news.since(self.database, moment)

    def stored_at(self, alert: str) -> float:
        """When the alert first came here, by the clock rather than in data time."""
        return self.database.rows("SELECT stored FROM alerts WHERE id = ?", alert)[0][0]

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
        with self.database.reading() as db:
            return events.outcome(db, bridge, command)

    def undoable(self, bridge: str) -> list[str]:
        """The ids of the latest commands that stand."""
        with self.database.reading() as db:
            return commands.undoable(db, bridge)

    def rejects(self, bridge: str, limit: int = rejects.LISTED) -> list[tuple[datetime, Rejected]]:
        return rejects.newest(self.database, bridge, limit)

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

    def _unpack_ends(self, bridge: str, channels: Sequence[str], span: tuple[int, int]) -> None:
        """Open the packs that the span cuts, in short writes between which an alert can pass."""
        with self.database.reading() as db:
            if span[0] > bridges.last_step(db, bridge):
                return
        for end, first in product(span, range(0, len(channels), _UNPACKED_AT_ONCE)):
            with self.database.reading() as db:
                some = channels[first : first + _UNPACKED_AT_ONCE]
                cut = [name for name in some if packs.overlapping(db, bridge, name, end, end)]
            if cut:
                with self.database.writing() as db:
                    series.replace(db, bridge, (end, end), None, cut)


def _put_steps(db: sqlite3.Connection, output: Output) -> None:
    bridge, steps, span = output.bridge, output.steps, output.span
    last = bridges.last_step(db, bridge)
    if (
        steps and not span
    ):  # they replace all from their start on, or else only follow what is there
        if not output.replaces:
            steps = steps.after(last)
        span = (steps.start, FOREVER if output.replaces else steps.last + 1) if steps else None
    if not span:
        return
    if span[0] <= last:
        names = [*steps.channels, *bridges.former_names(db, bridge)] if steps else None
        series.replace(db, bridge, span, steps, names or series.channels_of(db, bridge))
    elif steps:
        series.add(db, bridge, steps)
    if steps:
        bridges.put_latest(db, bridge, steps, span, output.awaited)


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
