"""Reports and digests by mail, from when they fall due until a server has taken them."""

import sqlite3
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from pydantic import BaseModel

from spanwatch_services.runtime.database import Database
from spanwatch_services.runtime.days import Days

DIGEST = ""  # in place of a bridge
State = Literal["waiting", "sent", "replaced", "dropped"]
_WAITING = "state = 'waiting' AND schedule = ? AND mailbox = ?"


class Mail(BaseModel):
    id: int
    schedule: str
    bridge: str  # empty for a digest
    mailbox: str
    first: date
    last: date
    since: date  # before `first`, if earlier periods' mails never went
    by: str  # who asked for it; empty if it was due
    queued: datetime
    state: State
    sent: datetime | None
    attempts: int  # that failed

    @property
    def days(self) -> Days:
        return Days(self.first, self.last)


@dataclass(frozen=True)
class Mailing:
    """One report or digest, for all of a schedule's recipients."""

    schedule: str
    bridge: str
    mailboxes: Sequence[str]
    days: Days


class Mails:
    def __init__(self, database: Database) -> None:
        self._database = database

    def planned(self) -> dict[tuple[str, str], date]:
        """By schedule and bridge, the last day that has been dealt with."""
        rows = self._database.rows("SELECT schedule, bridge, last FROM mail_schedules")
        return {(schedule, bridge): date.fromisoformat(last) for schedule, bridge, last in rows}

    def begin(self, mailing: Mailing) -> None:
        """Its schedule starts with the next period."""
        with self._database.writing() as db:
            _mark_planned(db, mailing)

    def queue_due(self, mailing: Mailing, since: date, now: float) -> None:
        """It takes the place of earlier ones that still wait, so that none pile up."""
        query = f"""UPDATE mails SET state = 'replaced'
            WHERE {_WAITING} AND bridge = ? AND by = '' RETURNING since"""
        with self._database.writing() as db:
            for mailbox in mailing.mailboxes:
                replaced = db.execute(query, [mailing.schedule, mailbox, mailing.bridge]).fetchall()
                earliest = min([since, *(date.fromisoformat(day) for (day,) in replaced)])
                _insert(db, f"due {mailing.days}", mailing, mailbox, earliest, "", now)
            _mark_planned(db, mailing)

    def queue_asked(self, mailing: Mailing, request: str, by: str, now: float) -> list[Mail]:
        """A request that comes twice is queued once."""
        key = f"asked {mailing.days} {request}"
        with self._database.writing() as db:
            for mailbox in mailing.mailboxes:
                _insert(db, key, mailing, mailbox, mailing.days.first, by, now)
        own = "request = ? AND schedule = ? AND bridge = ? ORDER BY id"
        return self._select(own, key, mailing.schedule, mailing.bridge)

    def waiting(self, schedule: str, mailbox: str) -> list[Mail]:
        """Those that have failed the least first, so that one bad mail holds up no other."""
        return self._select(f"{_WAITING} ORDER BY attempts, id", schedule, mailbox)

    def latest(self, bridge: str | None, limit: int) -> list[Mail]:
        """Of a bridge, with the digests."""
        if bridge is None:
            return self._select("1 ORDER BY id DESC LIMIT ?", limit)
        return self._select("bridge IN (?, ?) ORDER BY id DESC LIMIT ?", bridge, DIGEST, limit)

    def delivered(self, mail: Mail, now: float) -> None:
        with self._database.writing() as db:
            db.execute("UPDATE mails SET state = 'sent', sent = ? WHERE id = ?", [now, mail.id])

    def failed(self, mail: Mail) -> None:
        with self._database.writing() as db:
            db.execute("UPDATE mails SET attempts = attempts + 1 WHERE id = ?", [mail.id])

    def keep_only(self, recipients: Collection[tuple[str, str]]) -> None:
        """Drop what waits for any other schedule or mailbox."""
        rows = self._database.rows("SELECT schedule, mailbox FROM mails WHERE state = 'waiting'")
        if gone := set(rows) - set(recipients):
            with self._database.writing() as db:
                db.executemany(f"UPDATE mails SET state = 'dropped' WHERE {_WAITING}", gone)

    def _select(self, clause: str, *parameters: object) -> list[Mail]:
        query = f"SELECT {', '.join(Mail.model_fields)} FROM mails WHERE {clause}"
        rows = self._database.rows(query, *parameters)
        return [Mail(**dict(zip(Mail.model_fields, row, strict=True))) for row in rows]


def _insert(
    db: sqlite3.Connection,
    request: str,
    mailing: Mailing,
    mailbox: str,
    since: date,
    by: str,
    now: float,
) -> None:
    query = (
        "INSERT OR IGNORE INTO mails VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'waiting', NULL, 0)"
    )
    days = map(str, (mailing.days.first, mailing.days.last, since))
    db.execute(query, [request, mailing.schedule, mailing.bridge, mailbox, *days, by, now])


def _mark_planned(db: sqlite3.Connection, mailing: Mailing) -> None:
    row = mailing.schedule, mailing.bridge, str(mailing.days.last)
    db.execute("INSERT OR REPLACE INTO mail_schedules VALUES (?, ?, ?)", row)
