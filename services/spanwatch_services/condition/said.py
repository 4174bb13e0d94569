"""What has been said of one inspection, and what of it stands."""

import json
import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from spanwatch_services.condition.ledger import Entry


class Said(NamedTuple):
    """A stored entry."""

    delivery: int
    source: str
    kind: str
    withdraws: bool
    cells: str
    text: str | None


def values_of(said: Said | Entry) -> dict[str, str]:
    return json.loads(said.cells) | ({"text": said.text} if said.text else {})


def said_of(db: sqlite3.Connection, bridge: str, date: str) -> list[Said]:
    """Newest first."""
    query = """SELECT delivery, source, kind, withdraws, cells, text FROM live
        WHERE bridge = ? AND date = ? ORDER BY id DESC"""
    return list(map(Said._make, db.execute(query, (bridge, date))))


def standing(past: Sequence[Said]) -> dict[str, str]:
    values: dict[str, str] = {}
    for said in reversed(past):
        values = ({} if said.withdraws else values) | values_of(said)
    return values


def is_decided(past: Sequence[Said], names: Sequence[str]) -> bool:
    """Whether a person has confirmed a grade, and none of these values has changed since."""
    last = next((n for n, said in enumerate(past) if said.kind == "confirmation"), None)
    then, now = standing(past[last:]), standing(past)
    return last is not None and all(then.get(name) == now.get(name) for name in names)
