"""Store of a file or message only what is new, so that sending it again changes nothing."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass, field

from spanwatch.common.errors import InputError
from spanwatch.condition import Scale
from spanwatch.condition.inventory import MAX_ROWS
from spanwatch.formats.table import listing
from spanwatch_services.condition.effects import describe
from spanwatch_services.condition.ledger import (
    Ledger,
    add_entries,
    column_names,
    rating_names,
    record,
)
from spanwatch_services.condition.receipts import (
    LeftOut,
    Preview,
    Question,
    Receipt,
    Terms,
    naming_settings,
)
from spanwatch_services.condition.schema import MAX_COLUMNS
from spanwatch_services.condition.sifting import Row, Sifter


@dataclass
class Batch:
    """At most one row for each inspection."""

    rows: Iterable[Row]
    columns: list[str]
    ratings: list[str]  # those of the columns
    left_out: dict[str, LeftOut] = field(default_factory=dict)  # by reason
    notes: list[str] = field(default_factory=list)
    doubt: str | None = None  # about all of it


def store(
    ledger: Ledger, batch: Batch, scale: Scale, source: str, by: str, digest: str, terms: Terms
) -> Receipt:
    with ledger.writing() as db:
        _check_fits(db, batch, source)
        sifter = Sifter(db, scale, {*rating_names(db), *batch.ratings}, source, terms.overrules)
        changes = add_entries(db, sifter.sift(batch.rows))
        if db.execute("SELECT coalesce(max(id), 0) FROM entries").fetchone()[0] > MAX_ROWS:
            raise InputError(f"{source}: with it, there would be over {MAX_ROWS:,} entries")
        receipt = _counted(batch, sifter)
        if not (changes or receipt.unchanged):
            raise InputError(f"{source}: no row can be used ({'; '.join(receipt.left_out)})")

        same = "SELECT max(id) FROM deliveries WHERE source = ? AND digest = ? AND undone IS NULL"
        earlier = None if changes else db.execute(same, [source, digest]).fetchone()[0]
        record(db, "inspections", source, by, changes, batch.ratings, receipt, digest)
        pairs = ((each, receipt.delivery) for each in sifter.repeated)
        db.executemany("INSERT INTO repeats VALUES (?, ?)", pairs)
        describe(db, scale, receipt, sifter.differences)

        fingerprint = sifter.fingerprint.hexdigest()
        needs_a_look = receipt.corrected or receipt.withdrawn or receipt.kept or receipt.questions
        if terms.asks and needs_a_look and terms.agreed != fingerprint:
            db.rollback()
            return Preview(**vars(receipt) | {"delivery": 0}, fingerprint=fingerprint)
        if earlier:  # the same again is no new delivery
            db.rollback()
            receipt.delivery = earlier
    return receipt


def _counted(batch: Batch, sifter: Sifter) -> Receipt:
    unrated = {"not rated": sifter.unrated} if sifter.unrated.rows else {}
    return Receipt.model_validate(
        {
            **sifter.counts,
            "unchanged": sifter.unchanged,
            "unlisted": sifter.counts.total(),
            "left_out": batch.left_out | unrated,
            "notes": list(map(naming_settings, batch.notes)),
            "questions": [Question(words=naming_settings(batch.doubt))] if batch.doubt else [],
        }
    )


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
