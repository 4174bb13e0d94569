"""Alerts that were published ahead of the detector, until it reaches their place in the log.

Till then its word on them is out of date, so it is kept here rather than applied.
"""

import sqlite3

from spanwatch.alerts import Alert
from spanwatch_services.runtime.outputs import Output


def admit(db: sqlite3.Connection, output: Output) -> list[Alert]:
    """Those alerts of an early output of which nothing later is known."""
    query = """INSERT INTO early VALUES (?1, ?2, ?3, NULL)
        ON CONFLICT DO UPDATE SET offset = ?3 WHERE offset <= ?3"""
    return [
        alert
        for alert in output.alerts
        if db.execute(query, [output.bridge, alert.id, output.offset]).rowcount
    ]


def reach(db: sqlite3.Connection, output: Output) -> list[Alert]:
    """End the lead of those up to a final output. Returns the detector's last word on them."""
    query = "DELETE FROM early WHERE bridge = ? AND offset <= ? RETURNING deferred"
    rows = db.execute(query, [output.bridge, output.offset]).fetchall()
    return [Alert.model_validate_json(text) for (text,) in rows if text]


def still_ahead(db: sqlite3.Connection, bridge: str) -> set[str]:
    return {name for (name,) in db.execute("SELECT alert FROM early WHERE bridge = ?", [bridge])}


def defer(db: sqlite3.Connection, alert: Alert) -> None:
    query = "UPDATE early SET deferred = ? WHERE bridge = ? AND alert = ?"
    db.execute(query, [alert.model_dump_json(), alert.bridge, alert.id])
