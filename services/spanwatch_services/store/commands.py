"""Operators' commands, which take effect here as soon as either consumer has passed them on."""

import sqlite3
from datetime import UTC, datetime

from spanwatch.commands import Exclude, Maintenance, Rebaseline, Undo
from spanwatch.monitor.ledger.decisions import UNDOABLE, Decision, respond
from spanwatch.site.wording import listed, when
from spanwatch_services.runtime.database import Database
from spanwatch_services.runtime.outputs import Event, Output
from spanwatch_services.store import alerts, events

_OWN = "bridge = ? AND id = ?"
_NOUNS = {
    "acknowledge": "acknowledgement",
    "dismiss": "dismissal",
    "rebaseline": "re-baseline",
    "exclude": "striking out",
    "replace": "correction",
}


def put(db: sqlite3.Connection, output: Output) -> None:
    for decision in output.decisions:
        _put_one(db, output, decision)
    for event in output.events:  # a correction, a site edit, or any command as version 1 told of it
        if event.command and not event.error:
            row = [output.bridge, event.command, event.action not in ("undo", "added")]
            db.execute("INSERT OR IGNORE INTO commands VALUES (?, ?, ?, NULL)", row)
        if event.undoes:
            _lift(db, output.bridge, event.undoes)


def standing(db: sqlite3.Connection, bridge: str) -> list[Decision]:
    query = """SELECT decision FROM commands
        WHERE bridge = ? AND standing AND decision IS NOT NULL ORDER BY rowid"""
    return [Decision.model_validate_json(text) for (text,) in db.execute(query, [bridge])]


def given(database: Database, bridge: str, *actions: str) -> list[tuple[Decision, bool]]:
    """The commands of these kinds, oldest first, each with whether it still stands."""
    query = f"""SELECT decision, standing FROM commands WHERE bridge = ?
        AND json_extract(decision, '$.command.action') IN ({", ".join("?" * len(actions))})
        ORDER BY rowid"""
    rows = database.rows(query, bridge, *actions)
    return [(Decision.model_validate_json(text), bool(stands)) for text, stands in rows]


def undoable(db: sqlite3.Connection, bridge: str) -> list[str]:
    query = "SELECT id FROM commands WHERE bridge = ? AND standing ORDER BY rowid DESC LIMIT ?"
    return [name for (name,) in db.execute(query, [bridge, UNDOABLE])]


def _put_one(db: sqlite3.Connection, output: Output, decision: Decision) -> None:
    """Of a site file's command, each consumer knows only its own alerts."""
    key, command = [output.bridge, decision.id], decision.command
    if known := db.execute(f"SELECT standing, decision FROM commands WHERE {_OWN}", key).fetchone():
        before = Decision.model_validate_json(known[1]) if known[1] else decision
        if decision.alerts.keys() <= before.alerts.keys() or not (
            known[0] or isinstance(command, Undo)
        ):
            return
        decision = before.model_copy(update={"alerts": decision.alerts | before.alerts})
    query = "INSERT INTO commands VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET decision = ?4"
    db.execute(query, [*key, not isinstance(command, Undo), decision.model_dump_json()])
    if isinstance(command, Undo):
        _lift(db, output.bridge, command.command)
    for alert in filter(None, (alerts.get(db, name) for name in decision.alerts)):
        alerts.put_one(db, respond(alert, decision))
    event = Event(
        time=datetime.fromtimestamp(output.received, UTC),
        action=command.action,
        by=command.by,
        note=command.note,
        detail=_describe(db, output.bridge, decision),
        command=decision.id,
        alerts=tuple(decision.alerts),
    )
    events.put_one(db, output, event, replaces=bool(known))


def _lift(db: sqlite3.Connection, bridge: str, command: str) -> None:
    db.execute(f"UPDATE commands SET standing = 0 WHERE {_OWN}", [bridge, command])


def _describe(db: sqlite3.Connection, bridge: str, decision: Decision) -> str:
    command = decision.command
    if isinstance(command, Rebaseline):
        return f"{listed(command.channels or ['All channels'])}, since {when(command.since)}."
    if isinstance(command, Maintenance | Exclude):
        period = f"from {when(command.start)} to {when(command.end)}"
        return f"{listed(command.channels or ['All channels'])}, {period}."
    if isinstance(command, Undo) and (undone := events.outcome(db, bridge, command.command)):
        what = _NOUNS.get(undone.action, undone.action)
        return (
            f"Took back the {what} by {undone.by} of {when(undone.time)}. {undone.detail}".strip()
        )
    return ""
