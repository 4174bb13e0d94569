"""Everything that was ever said about an inspection, by whom and when. Nothing is overwritten."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from importlib.resources import files
from pathlib import Path
from typing import Literal, NamedTuple

from filelock import FileLock
from pydantic import BaseModel

from spanwatch.common.errors import InputError
from spanwatch.condition.ids import loose_id
from spanwatch.formats.table import quote
from spanwatch_services.condition.receipts import Receipt
from spanwatch_services.runtime.database import Database
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.migrations import scripts_in

WAIT_SECONDS = 120  # for a large file that is being stored
Kind = Literal["inspections", "confirmation", "undo"]


class Entry(NamedTuple):
    line: int
    bridge: str
    date: str
    withdraws: bool  # whether it voids what came before it
    cells: str  # a JSON object of texts, its keys sorted
    text: str | None


class Delivery(BaseModel):
    id: int
    time: datetime
    kind: Kind
    source: str
    by: str
    receipt: Receipt
    undone: bool


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder, self.models = folder, folder / "models"
        self.models.mkdir(parents=True, exist_ok=True)
        scripts = scripts_in(files(__package__) / "migrations")
        self.database = Database(folder / "condition.db", scripts)
        self.rows, self.reading = self.database.rows, self.database.reading

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Waits for other processes for longer than SQLite would."""
        try:
            held = FileLock(self.folder / "write.lock").acquire(WAIT_SECONDS, poll_interval=0.01)
        except OSError as error:
            raise Unavailable(f"cannot store inspections now: {error}") from None
        with held, self.database.writing() as connection:
            yield connection

    def undo(self, delivery: int, by: str) -> None:
        """As if it had never come, nor the grades that were confirmed from its texts.

        Its entries stay in each bridge's history.
        """
        with self.writing() as db:
            query = "SELECT source, undone, digest FROM deliveries WHERE id = ? AND kind != 'undo'"
            if not (found := db.execute(query, [delivery]).fetchone()):
                raise InputError(f"there is no delivery {delivery} to undo")
            if found[1]:
                return
            going = json.dumps([delivery, *_confirmed_from(db, delivery)])
            among = "IN (SELECT value FROM json_each(?))"
            query = f"""SELECT later, source FROM repeats JOIN deliveries ON id = later
                WHERE earlier {among} AND digest != ? AND undone IS NULL ORDER BY later DESC"""
            if later := db.execute(query, [going, found[2]]).fetchone():
                raise InputError(
                    f"delivery {later[0]} ({quote(later[1])}) repeats some of these inspections, "
                    "and would lose them too; undo it first, and send it again afterwards"
                )
            undo = record(db, "undo", f"Undo of {delivery}: {found[0]}", by, 1, [], Receipt())
            db.execute(f"UPDATE deliveries SET undone = ? WHERE id {among}", [undo, going])
            db.execute(
                """DELETE FROM suggestions WHERE EXISTS (SELECT 1 FROM entries WHERE delivery = ?
                AND entries.bridge = suggestions.bridge AND entries.date = suggestions.date)""",
                [delivery],
            )

    def deliveries(self, offset: int, limit: int, newest: int = 2**62) -> list[Delivery]:
        """Newest first."""
        query = """SELECT id, time, kind, source, sender, receipt, undone IS NOT NULL
            FROM deliveries WHERE id <= ? ORDER BY id DESC LIMIT ? OFFSET ?"""
        found = [
            dict(zip(Delivery.model_fields, row, strict=True))
            for row in self.rows(query, newest, limit, offset)
        ]
        return [Delivery(**each | {"receipt": json.loads(each["receipt"])}) for each in found]

    def has_undone_any_of(self, revision: int) -> bool:
        """Whether something that was made at that revision rests on a delivery undone since."""
        return bool(self.rows("SELECT 1 FROM deliveries WHERE id <= ?1 AND undone > ?1", revision))

    def changes_after(self, revision: int) -> tuple[float, float] | None:
        """When the first and the last of them came."""
        query = "SELECT min(time), max(time) FROM deliveries WHERE id > ? AND changes"
        first, last = self.rows(query, revision)[0]
        return None if first is None else (first, last)


def _confirmed_from(db: sqlite3.Connection, delivery: int) -> list[int]:
    """The confirmations that were decided on a text which only this delivery gave."""
    query = """SELECT decided.delivery FROM entries AS read INDEXED BY entries_with_text
        CROSS JOIN live AS decided USING (bridge, date)
        WHERE read.delivery = ?1 AND read.text IS NOT NULL
        AND decided.kind = 'confirmation' AND decided.id > read.id
        AND NOT EXISTS (SELECT 1 FROM live AS other
            WHERE other.bridge = read.bridge AND other.date = read.date AND other.delivery != ?1
            AND (other.text = read.text
                OR other.text IS NOT NULL AND other.id BETWEEN read.id AND decided.id))"""
    return [number for (number,) in db.execute(query, [delivery])]


def revision(db: sqlite3.Connection) -> int:
    """The last delivery, by which a result says what it was made from."""
    return db.execute("SELECT coalesce(max(id), 0) FROM deliveries").fetchone()[0]


def rating_names(db: sqlite3.Connection) -> list[str]:
    """Either `rating` alone, or the components."""
    lists = db.execute("SELECT DISTINCT ratings FROM deliveries WHERE undone IS NULL")
    names = {name for (each,) in lists for name in json.loads(each)}
    return [name for name in column_names(db) if name in names]


def column_names(db: sqlite3.Connection) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM columns ORDER BY rowid")]


def ids_like(db: sqlite3.Connection, bridge: str) -> list[str]:
    """Those of other bridges that have inspections."""
    query = """SELECT id FROM bridges WHERE loose = ? AND id != ?
        AND EXISTS (SELECT 1 FROM live WHERE bridge = bridges.id)"""
    return [other for (other,) in db.execute(query, [loose_id(bridge), bridge])]


def add_entries(db: sqlite3.Connection, entries: Iterable[Entry]) -> int:
    """For the delivery that is recorded next. Their suggested grades are then out of date."""
    last = db.execute("SELECT coalesce(max(id), 0) FROM entries").fetchone()[0]
    insert = f"INSERT INTO entries VALUES (NULL, {revision(db) + 1}, ?, ?, ?, ?, ?, ?)"
    added = db.executemany(insert, entries).rowcount
    new_ids = "SELECT bridge FROM entries NOT INDEXED WHERE id > ?"
    db.execute(f"INSERT OR IGNORE INTO bridges (id) {new_ids}", [last])
    unkeyed = db.execute("SELECT id FROM bridges WHERE loose IS NULL").fetchall()
    keys = ((loose_id(bridge), bridge) for (bridge,) in unkeyed)
    db.executemany("UPDATE bridges SET loose = ? WHERE id = ?", keys)
    if db.execute("SELECT 1 FROM suggestions").fetchone():
        touched = "SELECT bridge, date FROM entries NOT INDEXED WHERE id > ?"
        db.execute(f"DELETE FROM suggestions WHERE (bridge, date) IN ({touched})", [last])
    return added


def record(
    db: sqlite3.Connection,
    kind: Kind,
    source: str,
    by: str,
    changes: int,
    ratings: list[str],
    receipt: Receipt,
    digest: str = "",
) -> int:
    receipt.delivery = delivery = revision(db) + 1
    head = delivery, time.time(), kind, source, by, digest, json.dumps(ratings), changes
    db.execute(
        "INSERT INTO deliveries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)",
        [*head, receipt.model_dump_json()],
    )
    db.executemany("INSERT OR IGNORE INTO columns VALUES (?)", zip(ratings))
    return delivery
