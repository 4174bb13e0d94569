"""What a delivery did to each bridge's condition, and what about it is doubtful."""

import sqlite3
from typing import get_args

import numpy as np

from spanwatch.condition import Scale
from spanwatch.condition.doubts import Doubt, doubtful_direction, doubtful_id, doubtful_rows
from spanwatch.condition.inventory import OVERALL, SAME_INSPECTION_DAYS, Inventory
from spanwatch_services.condition.current import inventory_of
from spanwatch_services.condition.ledger import Ledger, ids_like
from spanwatch_services.condition.receipts import (
    BridgeChanges,
    Difference,
    Question,
    Receipt,
    What,
    naming_settings,
)

MAX_LISTED, MAX_QUESTIONS = 1000, 200  # differences and questions in a receipt
_WEIGHTS = get_args(What)


def describe(
    db: sqlite3.Connection, scale: Scale, receipt: Receipt, differences: dict[str, list[Difference]]
) -> None:
    """Complete the receipt of the delivery that was just recorded, and record that too."""
    before = inventory_of(db, scale, differences, receipt.delivery)
    after = inventory_of(db, scale, differences)
    was, now = _conditions(before), _conditions(after)
    changed = [
        BridgeChanges(bridge=bridge, was=was.get(bridge), now=now.get(bridge), differences=own)
        for bridge, own in differences.items()
    ]
    room = MAX_LISTED
    for each in sorted(changed, key=_weight):
        each.differences.sort(key=lambda one: (_WEIGHTS.index(one.what), -one.date.toordinal()))
        if room > 0:
            receipt.bridges.append(each.model_copy(update={"differences": each.differences[:room]}))
            room -= len(receipt.bridges[-1].differences)
    receipt.unlisted = max(receipt.unlisted - (MAX_LISTED - room), 0)

    if after and not before and (doubt := doubtful_direction(after)):
        receipt.questions.append(Question(words=naming_settings(doubt)))
    receipt.questions += _about_ids(db, [bridge for bridge in differences if bridge not in was])
    touched = {(bridge, one.date) for bridge, own in differences.items() for one in own}
    earlier = {(each.bridge, each.date, each.words) for each in _about_rows(before)}
    receipt.questions += [
        each
        for each in _about_rows(after)
        if (each.bridge, each.date) in touched
        or (each.bridge, each.date, each.words) not in earlier
    ]
    receipt.unlisted_questions = len(receipt.questions[MAX_QUESTIONS:])
    del receipt.questions[MAX_QUESTIONS:]
    update = "UPDATE deliveries SET receipt = ? WHERE id = ?"
    db.execute(update, [receipt.model_dump_json(), receipt.delivery])


def questions_about(ledger: Ledger, scale: Scale, bridge: str) -> list[Question]:
    with ledger.reading() as db:
        inventory = inventory_of(db, scale, [bridge])
        return _about_ids(db, [bridge] if inventory else []) + _about_rows(inventory)


def _weight(each: BridgeChanges) -> tuple[int, bool, bool]:
    """What was not applied or was corrected first; then changes of condition, and Poor bridges."""
    kind = min(_WEIGHTS.index(one.what) for one in each.differences)
    return kind, each.was in (None, each.now), "Poor" not in (each.was, each.now)


def _conditions(inventory: Inventory | None) -> dict[str, str]:
    if inventory is None:
        return {}
    history = inventory.history()
    last = history[history.latest()]
    conditions = inventory.scale.conditions[last.level].tolist()
    return dict(zip(inventory.names[last.bridge], conditions, strict=True))


def _about_ids(db: sqlite3.Connection, bridges: list[str]) -> list[Question]:
    pairs = {
        frozenset((own, other)): (own, other) for own in bridges for other in ids_like(db, own)
    }
    return [Question(bridge=own, words=doubtful_id(own, other)) for own, other in pairs.values()]


def _about_rows(inventory: Inventory | None) -> list[Question]:
    """The latest first, as they decide a bridge's condition."""
    if inventory is None:
        return []
    days = inventory.table["date"].to_numpy("datetime64[D]")
    doubts = doubtful_rows(inventory) + _overtaken(inventory, days)
    doubts.sort(key=lambda doubt: days[doubt.row], reverse=True)
    return [
        Question(bridge=inventory.names[inventory.bridge[row]], date=days[row].item(), words=words)
        for row, words in doubts
    ]


def _overtaken(inventory: Inventory, days: np.ndarray) -> list[Doubt]:
    """A correction under a date that is a few days early would otherwise change nothing, unseen."""
    is_near = np.diff(days) < np.timedelta64(SAME_INSPECTION_DAYS, "D")
    differs = np.abs(np.diff(inventory.ratings[OVERALL])) > 0
    return [
        Doubt(int(row), f"it is one inspection with that of {days[row + 1]}, whose rating counts")
        for row in np.flatnonzero(is_near & differs & (np.diff(inventory.bridge) == 0))
    ]
