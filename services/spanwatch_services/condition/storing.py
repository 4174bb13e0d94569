"""Store of a file or message only what is new, so that sending it again changes nothing."""

import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from spanwatch.common.errors import InputError
from spanwatch.condition.inventory import MAX_ROWS
from spanwatch.formats.table import listing, quote
from spanwatch_services.condition.ledger import (
    Entry,
    Ledger,
    LeftOut,
    Receipt,
    add_entries,
    column_names,
    rating_names,
    record,
)
from spanwatch_services.condition.schema import MAX_COLUMNS


@dataclass
class Batch:
    """At most one entry for each inspection."""

    entries: Iterable[Entry]
    columns: list[str]
    ratings: list[str]  # those of the columns
    left_out: dict[str, LeftOut] = field(default_factory=dict)  # by reason
    notes: list[str] = field(default_factory=list)


def store(ledger: Ledger, batch: Batch, source: str, by: str, digest: str) -> Receipt:
    receipt = Receipt(left_out=batch.left_out, notes=batch.notes)
    with ledger.writing() as db:
        _check_fits(db, batch, source)
        repeated: set[int] = set()
        changes = add_entries(db, _sift(db, batch.entries, source, receipt, repeated))
        if db.execute("SELECT coalesce(max(id), 0) FROM entries").fetchone()[0] > MAX_ROWS:
            raise InputError(f"{source}: with it, there would be over {MAX_ROWS:,} entries")
        same = "SELECT max(id) FROM deliveries WHERE source = ? AND digest = ? AND undone IS NULL"
        if not changes and (earlier := db.execute(same, [source, digest]).fetchone()[0]):
            receipt.delivery = earlier
            return receipt
        record(db, "inspections", source, by, changes, batch.ratings, receipt, digest)
        pairs = ((earlier, receipt.delivery) for earlier in repeated)
        db.executemany("INSERT INTO repeats VALUES (?, ?)", pairs)
    return receipt


def _check_fits(db: sqlite3.Connection, batch: Batch, source: str) -> None:
    stored = rating_names(db)
    if "rating" in (both := {*stored, *batch.ratings}) and len(both) > 1:
        raise InputError(
            f"{source}: one rating and ratings of components cannot be mixed, and this gives "
            f"{listing(batch.ratings)}" + (f" after {listing(stored)}" if stored else "")
        )
    db.executemany("INSERT OR IGNORE INTO columns VALUES (?)", zip(batch.columns))
    if len(column_names(db)) > MAX_COLUMNS:
        raise InputError(f"{source}: with it, there would be more than {MAX_COLUMNS} columns")


def _sift(
    db: sqlite3.Connection,
    entries: Iterable[Entry],
    source: str,
    receipt: Receipt,
    repeated: set[int],
) -> Iterator[Entry]:
    """The entries that say something new. The deliveries that the others repeat are noted.

    A file or message that comes again repeats itself, and so never overrules a later correction.
    """
    query = """SELECT earlier FROM deliveries CROSS JOIN repeats ON later = id
        WHERE source = ? AND undone IS NULL"""
    echoed = {delivery for (delivery,) in db.execute(query, [source])}
    query = """SELECT delivery, source = ?, withdraws, cells, text FROM live
        WHERE bridge = ? AND date = ? ORDER BY id DESC"""
    for entry in entries:
        past = db.execute(query, (source, entry.bridge, entry.date)).fetchall()
        withdraws = entry.withdraws and entry.cells == "{}" and not entry.text
        if not past and withdraws:
            raise InputError(
                f"{source}, item {entry.line}: there is no inspection of {quote(entry.bridge)} "
                f"on {entry.date} to withdraw"
            )
        if past and (delivery := _said_by(entry, past, echoed)):
            repeated.add(delivery)
            receipt.unchanged += 1
            continue
        yield entry
        if withdraws:
            receipt.withdrawn += 1
        elif past:
            receipt.corrected += 1
        else:
            receipt.added += 1


def _said_by(entry: Entry, past: list[Any], echoed: set[int]) -> int | None:
    """The delivery with the same entry, if that is the last word or this source's last word."""
    for number, (delivery, is_own, *said) in enumerate(past):
        if (number == 0 or is_own or delivery in echoed) and tuple(said) == entry[3:]:
            return delivery
        if is_own:
            break
    return None
