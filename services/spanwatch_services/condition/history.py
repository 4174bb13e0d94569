"""One bridge's inspections as they stand, each with the entries that made it so."""

import datetime
import json

import pandas as pd
from pydantic import BaseModel

from spanwatch_services.condition.current import inspections
from spanwatch_services.condition.ledger import Kind, Ledger, rating_names
from spanwatch_services.condition.review import Suggestion


class Change(BaseModel):
    delivery: int
    time: datetime.datetime
    kind: Kind
    source: str
    by: str
    undone: bool
    withdraws: bool
    fields: dict[str, str]  # those that it changed


class Inspected(BaseModel):
    date: datetime.date
    withdrawn: bool  # or undone
    ratings: dict[str, str]
    text: str | None
    suggestion: Suggestion | None
    awaits_decision: bool  # on that suggestion
    changes: list[Change]  # oldest first


def history(ledger: Ledger, bridge: str, suggestions: list[Suggestion]) -> list[Inspected]:
    """Newest first."""
    query = """SELECT date, cells, text, delivery, time, kind, source, sender, undone NOT NULL,
        withdraws FROM entries CROSS JOIN deliveries ON deliveries.id = delivery
        WHERE bridge = ? ORDER BY date DESC, entries.id"""
    with ledger.reading() as db:
        table, ratings = inspections(db, "bridge = ?", bridge), rating_names(db)
        entries = db.execute(query, [bridge]).fetchall()
        query = "SELECT date FROM suggestions WHERE bridge = ? AND waits IS NOT NULL"
        waiting = {date for (date,) in db.execute(query, [bridge])}
    standing = {
        str(row["date"].date()): {str(name): cell for name, cell in row.items() if pd.notna(cell)}
        for row in table.filter(["date", "text", *ratings]).to_dict("records")
    }
    suggested = {str(each.date): each for each in suggestions}
    found: dict[str, Inspected] = {}
    for date, cells, text, *head in entries:
        if date not in found:
            now, before = standing.get(date, {}), dict[str, str]()
            found[date] = Inspected(
                date=date,
                withdrawn=date not in standing,
                ratings={name: now[name] for name in ratings if name in now},
                text=now.get("text"),
                suggestion=suggested.get(date),
                awaits_decision=date in waiting,
                changes=[],
            )
        given = json.loads(cells) | ({"text": text} if text else {})
        change = Change(**dict(zip(Change.model_fields, [*head, given], strict=True)))
        earlier = {} if change.withdraws else before
        change.fields = {name: cell for name, cell in given.items() if earlier.get(name) != cell}
        before = before if change.undone else earlier | given
        found[date].changes.append(change)
    return list(found.values())
