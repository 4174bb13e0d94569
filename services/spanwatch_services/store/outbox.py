"""Notifications, from when they fall due until they are delivered, and the record of them."""

from dataclasses import dataclass
from typing import Literal

from spanwatch.alerts import Alert
from spanwatch_services.runtime.database import Database

Kind = Literal["raised", "worsened", "reminder", "escalated", "cleared"]


@dataclass(frozen=True)
class Notice:
    id: int
    alert: str
    destination: str
    route: str
    kind: Kind
    severity: str
    queued: float
    sent: float | None
    attempts: int
    next_try: float
    standing: bool  # the latest word to this destination, which has yet to hear of a clearing


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def queue(self, alert: Alert, destination: str, route: str, kind: Kind, now: float) -> None:
        """It takes the place of an undelivered notice of the same alert."""
        pair = [alert.id, destination]
        with self._database.writing() as db:
            mine = "alert = ? AND destination = ?"
            db.execute(f"DELETE FROM notices WHERE {mine} AND sent IS NULL", pair)
            db.execute(f"UPDATE notices SET standing = 0 WHERE {mine} AND standing", pair)
            row = [*pair, route, kind, alert.severity, now, kind != "cleared"]
            db.execute("INSERT INTO notices VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL, 0, 0, ?)", row)

    def standing(self) -> list[Notice]:
        return self._select("standing")

    def next_due(self, destination: str, now: float) -> Notice | None:
        """Critical ones first."""
        due = "destination = ? AND sent IS NULL AND next_try <= ? ORDER BY severity, id LIMIT 1"
        return next(iter(self._select(due, destination, now)), None)

    def count_waiting(self, destination: str, least_attempts: int = 0) -> int:
        query = """SELECT count(*) FROM notices
            WHERE destination = ? AND sent IS NULL AND attempts >= ?"""
        return self._database.rows(query, destination, least_attempts)[0][0]

    def about(self, alert: str) -> list[Notice]:
        return self._select("alert = ? ORDER BY id", alert)

    def delivered(self, notice: Notice, kind: Kind, now: float) -> None:
        query = "UPDATE notices SET sent = ?, kind = ?, standing = standing AND ? WHERE id = ?"
        with self._database.writing() as db:
            db.execute(query, [now, kind, kind != "cleared", notice.id])

    def failed(self, notice: Notice, next_try: float) -> None:
        query = "UPDATE notices SET attempts = attempts + 1, next_try = ? WHERE id = ?"
        with self._database.writing() as db:
            db.execute(query, [next_try, notice.id])

    def prune(self, before: float) -> None:
        """Forget old deliveries. Of an open alert only reminders go: escalation needs the rest."""
        query = """DELETE FROM notices WHERE sent < ? AND NOT standing AND (kind = 'reminder'
            OR (SELECT cleared IS NOT NULL FROM alerts WHERE id = notices.alert))"""
        with self._database.writing() as db:
            db.execute(query, [before])

    def _select(self, condition: str, *parameters: object) -> list[Notice]:
        rows = self._database.rows(f"SELECT * FROM notices WHERE {condition}", *parameters)
        return [Notice(*row) for row in rows]
