"""Every alert in its latest state, indexed so that no page has to read them all."""

import sqlite3
import time
from datetime import UTC, datetime

from spanwatch.alerts import Alert, Category
from spanwatch.reports.verdict import CATEGORIES
from spanwatch_services.runtime.outputs import Output
from spanwatch_services.store import early

_PUT = """INSERT INTO alerts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
    ON CONFLICT DO UPDATE SET urgency = ?4, raised = ?5, cleared = ?6, alert = ?8
    WHERE alert != ?8"""
Tests = dict[str, list[object]]  # conditions in SQL, each with its parameters


def put(db: sqlite3.Connection, output: Output) -> bool:
    """Whether any changed."""
    alerts = early.admit(db, output) if output.early else _from_detector(db, output)
    return sum(_put_one(db, alert) for alert in alerts) > 0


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


def _from_detector(db: sqlite3.Connection, output: Output) -> list[Alert]:
    """A final output lists every open alert, so any other that is open here must be closed."""
    if not output.status:
        return list(output.alerts)
    # A deferred alert that is still open is in the output too.
    ended = [alert for alert in early.reach(db, output) if alert.cleared]
    alerts = {alert.id: alert for alert in [*ended, *output.alerts]}
    ahead = early.still_ahead(db, output.bridge)
    query = "SELECT id, alert FROM alerts INDEXED BY open_alerts WHERE bridge = ?"
    for name, text in db.execute(f"{query} AND cleared IS NULL", [output.bridge]).fetchall():
        if name not in alerts and name not in ahead:
            alerts[name] = _withdrawn(Alert.model_validate_json(text), output.received)
    for name in ahead.intersection(alerts):
        early.defer(db, alerts.pop(name))
    return list(alerts.values())


def _withdrawn(alert: Alert, now: float) -> Alert:
    cleared = max(alert.raised, datetime.fromtimestamp(now, UTC))
    resolution = "not raised again when the bridge was learnt anew"
    return alert.model_copy(update={"cleared": cleared, "resolution": resolution})


def _put_one(db: sqlite3.Connection, alert: Alert) -> bool:
    times = alert.raised.timestamp(), alert.cleared and alert.cleared.timestamp(), time.time()
    row = alert.id, alert.bridge, alert.category, _urgency(alert), *times, alert.model_dump_json()
    if changed := db.execute(_PUT, row).rowcount > 0:
        db.execute("DELETE FROM alert_channels WHERE alert = ?", [alert.id])
        channels = [(alert.id, alert.bridge, name) for name in set(alert.channels)]
        db.executemany("INSERT INTO alert_channels VALUES (?, ?, ?)", channels)
    return changed


def _urgency(alert: Alert) -> int:
    """Sorts as `by_urgency` does."""
    category = CATEGORIES.index(alert.category)
    return 100 + category if alert.cleared else 2 * category + (alert.severity != "critical")


def _belonging(bridge: str | None, channel: str | None) -> Tests:
    if channel is not None:
        named = "SELECT alert FROM alert_channels WHERE bridge = ? AND channel = ?"
        return {f"id IN ({named})": [bridge, channel]}
    return {} if bridge is None else {"bridge = ?": [bridge]}


def _select(db: sqlite3.Connection, source: str, tests: Tests, order: str) -> list[Alert]:
    query = f"SELECT alert FROM {source} WHERE {' AND '.join(tests) or 1} ORDER BY {order}"
    rows = db.execute(query, [value for values in tests.values() for value in values])
    return [Alert.model_validate_json(text) for (text,) in rows]
