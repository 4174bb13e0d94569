"""Suggested grades that wait for a person. Only `confirm` lets one into the forecasts."""

import datetime
import hashlib
from contextlib import suppress

from pydantic import BaseModel

from spanwatch.common.errors import InputError
from spanwatch.condition import Scale
from spanwatch.formats.table import listing, quote
from spanwatch_services.condition.effects import describe
from spanwatch_services.condition.intake import cells_json
from spanwatch_services.condition.ledger import (
    Entry,
    Ledger,
    add_entries,
    rating_names,
    record,
)
from spanwatch_services.condition.receipts import Difference, Receipt
from spanwatch_services.condition.said import is_decided, said_of, standing
from spanwatch_services.runtime.condition_settings import ConditionSettings

KINDS = ("disagrees", "unrated")


class Suggestion(BaseModel):
    bridge: str
    date: datetime.date
    text: str
    grade: str | None  # the inspector's
    component: str | None  # the one that is rated lowest
    suggested: str
    probability: float
    doubt: str  # why the model is unsure, if it is
    phrases: list[str]


class TextModel(BaseModel):
    """What the suggestions were last made with."""

    revision: int = 0
    time: datetime.datetime | None = None
    basis: str = ""
    name: str = ""  # empty if there is no model
    examples: list[int] = []  # that it was trained on, by level
    failed: bool = False
    note: str = ""  # why there is no model, or why it failed


def text_basis(settings: ConditionSettings) -> str:
    """Changes with the scale, and when the model file does."""
    stamp = None
    with suppress(OSError):
        if status := settings.text_model and settings.text_model.stat():
            stamp = status.st_size, status.st_mtime_ns
    described = repr((settings.scale, settings.text_model, stamp))
    return hashlib.sha256(described.encode()).hexdigest()[:8]


class Review:
    def __init__(self, ledger: Ledger, settings: ConditionSettings) -> None:
        self._ledger, self._settings = ledger, settings

    def model(self) -> TextModel | None:
        rows = self._ledger.rows("SELECT body FROM texts")
        return TextModel.model_validate_json(rows[0][0]) if rows else None

    def counts(self) -> dict[str, int]:
        query = "SELECT count(*) FROM suggestions WHERE waits = ?"
        return {kind: self._ledger.rows(query, kind)[0][0] for kind in KINDS}

    def waiting(self, kind: str, offset: int, limit: int) -> list[Suggestion]:
        """First those whose words are furthest below their grade, or else the worst."""
        clause = "waits = ? ORDER BY gap DESC, date DESC LIMIT ? OFFSET ?"
        return self._select(clause, kind, limit, offset)

    def about(self, bridge: str) -> list[Suggestion]:
        return self._select("bridge = ? ORDER BY date", bridge)

    def components(self) -> list[str]:
        """Those to choose from. Empty if bridges have a single rating."""
        with self._ledger.reading() as db:
            names = rating_names(db)
        named = self._settings.ratings if len(self._settings.ratings) > 1 else ()
        return [name for name in names or named if name != "rating"]

    def confirm(
        self, bridge: str, date: datetime.date, grade: str, component: str | None, by: str
    ) -> Receipt:
        """Record a person's decision: the suggested grade, the inspector's, or another."""
        scale, components = self._settings.rating_scale(), self.components()
        if grade not in scale.states:
            raise InputError(f"grade: {quote(grade)} is none of {', '.join(scale.states)}")
        with self._ledger.writing() as db:
            key = bridge, date.isoformat()
            query = "SELECT body FROM suggestions WHERE bridge = ? AND date = ?"
            if not (row := db.execute(query, key).fetchone()):
                raise InputError(
                    f"{quote(bridge)} has no suggested grade for {date}; it may have just changed"
                )
            found = Suggestion.model_validate_json(row[0])
            column = component or found.component or "rating"
            if column not in (components or ["rating"]):
                known = listing(components) if components else "none, as there is one rating"
                raise InputError(f"component: say which one the grade is for; there are {known}")
            keeps = grade == found.grade and column == (found.component or "rating")
            cells: dict[str, object] = {} if keeps else {column: _as_rating(grade, scale)}
            of = "" if column == "rating" else f" for the {column}"
            decision = f"{'kept' if keeps else 'confirmed'} {grade}{of}"
            source = f"{bridge}, {date}: {decision}; the text suggested {found.suggested}"
            stored = standing(said_of(db, *key)).get(column)
            changes = add_entries(db, [Entry(1, *key, False, cells_json(cells), None)])
            receipt = Receipt(corrected=not keeps, unchanged=keeps)
            record(db, "confirmation", source, by, changes, [column], receipt)
            if not keeps:
                fields = {column: (stored, standing(said_of(db, *key))[column])}
                changed = Difference(line=1, date=date, what="corrected", fields=fields)
                describe(db, scale, receipt, {bridge: [changed]})
        return receipt

    def replace(self, model: TextModel, suggestions: list[Suggestion]) -> None:
        """Add these to the same model's, and drop any other model's."""
        states = self._settings.rating_scale().states
        query = """SELECT max(max(delivery, coalesce(undone, 0)))
            FROM entries CROSS JOIN deliveries ON deliveries.id = delivery
            WHERE bridge = ? AND date = ?"""
        with self._ledger.writing() as db:
            judged = ["text", *rating_names(db)]
            db.execute("DELETE FROM texts")
            db.execute("INSERT INTO texts VALUES (?)", [model.model_dump_json()])
            db.execute("DELETE FROM suggestions WHERE model != ?", [model.name])
            for each in suggestions:
                key = each.bridge, each.date.isoformat()
                if db.execute(query, key).fetchone()[0] > model.revision:
                    continue  # since it was read, so the next round will take it
                gap = states.index(each.grade or states[-1]) - states.index(each.suggested)
                settled = each.grade == each.suggested or is_decided(said_of(db, *key), judged)
                waits = None if settled else "disagrees" if each.grade else "unrated"
                row = *key, model.name, waits, gap + each.probability / 2, each.model_dump_json()
                db.execute("INSERT OR REPLACE INTO suggestions VALUES (?, ?, ?, ?, ?, ?)", row)

    def _select(self, clause: str, *parameters: object) -> list[Suggestion]:
        rows = self._ledger.rows(f"SELECT body FROM suggestions WHERE {clause}", *parameters)
        return [Suggestion.model_validate_json(body) for (body,) in rows]


def _as_rating(grade: str, scale: Scale) -> str | float:
    """On a banded index, the middle of the band. The outer bands count as wide as the next."""
    if not (edges := scale.edges):
        return grade
    first, last = (edges[1] - edges[0], edges[-1] - edges[-2]) if edges[1:] else (edges[0], 0)
    bounds = [max(scale.sign * each, 0) for each in (edges[0] - first, *edges, edges[-1] + last)]
    level = scale.states.index(grade)
    return float(f"{(bounds[level] + bounds[level + 1]) / 2:.6g}")
