"""Notifications, from when they fall due until they are delivered, and the record of them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal, NamedTuple

from spanwatch.alerts import Alert, Severity, is_worse
from spanwatch_services.runtime.database import Database

# "over" pages for an alert that ended before the destination had heard of its last stage.
Kind = Literal["raised", "worsened", "reminder", "escalated", "over", "cleared", "withdrawn"]
ENDINGS = ("over", "cleared", "withdrawn")

_PAIR = "alert = ? AND destination = ?"


@dataclass(frozen=True)
class Notification:
    id: int
    alert: str
    destination: str
    route: str
    kind: Kind
    severity: Severity
    queued: float
    sent: float | None
    attempts: int
    next_try: float
    standing: bool  # the last one delivered to this destination, which has yet to hear of an end
    stage: int

    def covers(self, alert: Alert) -> bool:
        """Whether the alert is no worse than this notification says."""
        return alert.stage <= self.stage and not is_worse(alert.severity, self.severity)


class Due(NamedTuple):
    alert: Alert
    destination: str
    route: str
    kind: Kind


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def queue(self, due: Sequence[Due], now: float) -> None:
        """Each takes the place of an undelivered notification of the same alert."""
        query = "INSERT INTO notices VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL, 0, 0, 0, ?)"
        with self._database.writing() as db:
            for alert, key, route, kind in due:
                db.execute(f"DELETE FROM notices WHERE {_PAIR} AND sent IS NULL", [alert.id, key])
                db.execute(query, [alert.id, key, route, kind, alert.severity, now, alert.stage])

    def standing(self) -> list[Notification]:
        return self._select("standing")

    def waiting(self, destination: str) -> list[Notification]:
        return self._select("destination = ? AND sent IS NULL", destination)

    def count_waiting(self, destination: str, least_attempts: int = 0) -> int:
        """Those about notices are left out, as this count raises alarms."""
        query = """SELECT count(*) FROM notices
            WHERE destination = ? AND sent IS NULL AND attempts >= ? AND severity != 'notice'"""
        return self._database.rows(query, destination, least_attempts)[0][0]

    def last_sent(self, alert: str, destination: str) -> Notification | None:
        newest = f"{_PAIR} AND sent IS NOT NULL ORDER BY id DESC LIMIT 1"
        return next(iter(self._select(newest, alert, destination)), None)

    def about(self, alert: str) -> list[Notification]:
        return self._select("alert = ? ORDER BY id", alert)

    def delivered(self, notifications: Sequence[Notification], now: float) -> None:
        """Record them as they were sent, even one that was replaced while on its way."""
        query = """INSERT OR REPLACE INTO notices VALUES (:id, :alert, :destination, :route, :kind,
            :severity, :queued, :sent, :attempts, :next_try, :standing, :stage)"""
        with self._database.writing() as db:
            for notification in notifications:
                pair = [notification.alert, notification.destination]
                db.execute(f"UPDATE notices SET standing = 0 WHERE {_PAIR} AND standing", pair)
                outcome = {"sent": now, "standing": notification.kind not in ENDINGS}
                db.execute(query, asdict(notification) | outcome)

    def failed(self, notifications: Sequence[Notification], next_try: float) -> None:
        query = "UPDATE notices SET attempts = attempts + 1, next_try = ? WHERE id = ?"
        with self._database.writing() as db:
            db.executemany(query, [(next_try, notification.id) for notification in notifications])

    def discard(self, notification: Notification) -> None:
        with self._database.writing() as db:
            db.execute("DELETE FROM notices WHERE id = ?", [notification.id])

    def hand_down(self, destination: str, heirs: Sequence[str]) -> None:
        """Each heir takes on what the destination has been told, and what waits for it."""
        current = "destination = ? AND (standing OR sent IS NULL)"
        copy = f"""INSERT INTO notices SELECT NULL, alert, ?, route, kind, severity, queued, sent,
            attempts, next_try, standing, stage FROM notices WHERE {current} ORDER BY id"""
        if self.waiting(destination) or self._select("standing AND destination = ?", destination):
            with self._database.writing() as db:
                db.executemany(copy, [(heir, destination) for heir in heirs])
                db.execute(f"DELETE FROM notices WHERE {current}", [destination])

    def prune(self, before: float) -> None:
        """Forget old deliveries. Of an open alert only reminders go: escalation needs the rest."""
        query = """DELETE FROM notices WHERE sent < ? AND NOT standing AND (kind = 'reminder'
            OR (SELECT cleared IS NOT NULL FROM alerts WHERE id = notices.alert))"""
        with self._database.writing() as db:
            db.execute(query, [before])

    def _select(self, condition: str, *parameters: object) -> list[Notification]:
        rows = self._database.rows(f"SELECT * FROM notices WHERE {condition}", *parameters)
        return [Notification(*row) for row in rows]
