"""Alerts that people must hear of, even if they are over before anyone has been told."""

import sqlite3
import time
from collections.abc import Sequence

from spanwatch.alerts import Alert
from spanwatch_services.runtime.database import Database
from spanwatch_services.runtime.outputs import Output

STALE_SECONDS = 7 * 86_400  # an older entry is being judged again, for a store that was lost
_PUT = """INSERT INTO news VALUES (?1, ?2, ?3, 0)
    ON CONFLICT DO UPDATE SET stage = ?2, time = ?3, planned = 0 WHERE stage < ?2"""
_SELECT = """SELECT alerts.alert FROM news CROSS JOIN alerts ON alerts.id = news.alert
    WHERE bridge NOT IN retired AND"""


def put(db: sqlite3.Connection, output: Output, worse: list[Alert]) -> None:
    """Of those that have just begun or worsened."""
    if (now := time.time()) - output.received < STALE_SECONDS:
        db.executemany(_PUT, [(a.id, a.stage, now) for a in worse if a.id in output.news])


def unplanned(database: Database) -> list[Alert]:
    return _select(database, "NOT planned")


def since(database: Database, moment: float) -> list[Alert]:
    return _select(database, "news.time >= ?", moment)


def mark_planned(database: Database, alerts: Sequence[Alert]) -> None:
    if alerts:
        with database.writing() as db:
            query = "UPDATE news SET planned = 1 WHERE alert = ? AND stage <= ?"
            db.executemany(query, [(alert.id, alert.stage) for alert in alerts])


def _select(database: Database, condition: str, *parameters: object) -> list[Alert]:
    rows = database.rows(f"{_SELECT} {condition}", *parameters)
    return [Alert.model_validate_json(text) for (text,) in rows]
