"""Every alert in its latest state, indexed so that no page has to read them all."""

import sqlite3
import time
from datetime import datetime

from spanwatch.alerts import Alert, Category
from spanwatch.monitor.ledger.ledger import CLEARED_KEPT
from spanwatch.reports.verdict import CATEGORIES
from spanwatch_services.runtime.outputs import Author, Output, author_of

_PUT = """INSERT INTO alerts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
    ON CONFLICT DO UPDATE SET urgency = ?4, raised = ?5, cleared = ?6, alert = ?8"""
Tests = dict[str, list[object]]  # conditions in SQL, each with its parameters


def put(db: sqlite3.Connection, output: Output) -> list[Alert]:
    """Returns those that are new, or have worsened. Nothing but its author's word ends one."""
    current = {
        author: _advance(db, output, author) for author in set(map(author_of, output.alerts))
    }
    worse = []
    for found in (alert for alert in output.alerts if current[author_of(alert)]):
        stored, alert = get(db, found.id), found
        if stored and output.version > 1:  # people's responses come here by their commands
            is_reopened = found.stage > stored.stage or len(found.reports) > len(stored.reports)
            if stored.ending and not (found.ending or is_reopened):
                continue
            alert = found.changed(responses=stored.responses, stage=max(found.stage, stored.stage))
        if alert != stored:
            put_one(db, alert)
            worse += [alert] if stored is None or alert.stage > stored.stage else []
    return worse


def get(db: sqlite3.Connection, name: str) -> Alert | None:
    return next(iter(_select(db, "alerts", {"id = ?": [name]}, "id")), None)


def of_author(db: sqlite3.Connection, bridge: str, author: Author) -> list[Alert]:
    """The open ones, and the latest of the others."""
    own: Tests = {"bridge = ?": [bridge], "(category = 'limit') = ?": [author == "limits"]}
    closed = _select(
        db, "alerts", own | {"cleared IS NOT NULL": []}, f"raised DESC LIMIT {CLEARED_KEPT}"
    )
    return closed[::-1] + _select(
        db, "alerts INDEXED BY open_alerts", own | {"cleared IS NULL": []}, "+raised"
    )


def found_until(db: sqlite3.Connection, bridge: str, author: Author) -> int:
    """The offset of the last entry whose alerts are here."""
    query = "SELECT coalesce(max(offset), 0) FROM authors WHERE bridge = ? AND author = ?"
    return db.execute(query, [bridge, author]).fetchone()[0]


def in_period(
    db: sqlite3.Connection,
    bridge: str | None,
    only_open: bool,
    start: datetime | None,
    end: datetime | None,
    category: Category | None,
    channel: str | None,
) -> list[Alert]:
    tests, source = _belonging(bridge, channel), "alerts"
    if only_open:
        tests["cleared IS NULL"], source = [], "alerts INDEXED BY open_alerts"
        if bridge is None:
            tests["bridge NOT IN retired"] = []
    elif start:
        recent = "SELECT rowid FROM alerts WHERE cleared >= ?"
        still_open = "SELECT rowid FROM alerts INDEXED BY open_alerts WHERE cleared IS NULL"
        if bridge is None:
            tests[f"rowid IN ({recent} UNION ALL {still_open})"] = [start.timestamp()]
        else:
            tests["(cleared IS NULL OR cleared >= ?)"] = [start.timestamp()]
    if end:
        tests["raised < ?"] = [end.timestamp()]
    if category:
        tests["category = ?"] = [category]
    return _select(db, source, tests, "+raised, +rowid")


def most_urgent(
    db: sqlite3.Connection, bridge: str | None, channel: str | None, skip: int, limit: int
) -> list[Alert]:
    order = f"urgency, raised DESC, rowid LIMIT {limit:d} OFFSET {skip:d}"
    return _select(db, "alerts", _belonging(bridge, channel), order)


def put_one(db: sqlite3.Connection, alert: Alert) -> None:
    times = alert.raised.timestamp(), alert.cleared and alert.cleared.timestamp(), time.time()
    row = alert.id, alert.bridge, alert.category, _urgency(alert), *times, alert.model_dump_json()
    db.execute(_PUT, row)
    db.execute("DELETE FROM alert_channels WHERE alert = ?", [alert.id])
    channels = [(alert.id, alert.bridge, name) for name in set(alert.channels)]
    db.executemany("INSERT INTO alert_channels VALUES (?, ?, ?)", channels)


def _advance(db: sqlite3.Connection, output: Output, author: Author) -> bool:
    """Whether the output is no older than the author's last word."""
    query = """INSERT INTO authors VALUES (?1, ?2, ?3)
        ON CONFLICT DO UPDATE SET offset = ?3 WHERE offset <= ?3"""
    return db.execute(query, [output.bridge, author, output.offset]).rowcount > 0


def _urgency(alert: Alert) -> int:
    """Sorts as `by_urgency` does."""
    category = CATEGORIES.index(alert.category)
    if alert.cleared:
        return 100 + category
    return 50 + category if alert.is_notice else 2 * category + (alert.severity != "critical")


def _belonging(bridge: str | None, channel: str | None) -> Tests:
    if channel is not None:
        named = "SELECT alert FROM alert_channels WHERE bridge = ? AND channel = ?"
        return {f"id IN ({named})": [bridge, channel]}
    return {} if bridge is None else {"bridge = ?": [bridge]}


def _select(db: sqlite3.Connection, source: str, tests: Tests, order: str) -> list[Alert]:
    query = f"SELECT alert FROM {source} WHERE {' AND '.join(tests) or 1} ORDER BY {order}"
    rows = db.execute(query, [value for values in tests.values() for value in values])
    return [Alert.model_validate_json(text) for (text,) in rows]
