"""Each bridge's history: commands, site edits, rebuilds and failures."""

import sqlite3

from spanwatch_services.runtime.database import Database
from spanwatch_services.runtime.outputs import Event, Output

NEWEST_FIRST = "ORDER BY offset DESC, id DESC"


def put(db: sqlite3.Connection, output: Output) -> None:
    for event in output.events:
        may_recur = event.action in ("replace", "survey") or output.is_extra
        is_known = may_recur and outcome(db, output.bridge, event.command or "")
        put_one(db, output, event, replaces=bool(is_known))


def put_one(db: sqlite3.Connection, output: Output, event: Event, replaces: bool = False) -> None:
    """`replaces` says that its command has a line already, which said less."""
    text = event.model_dump_json()
    if replaces:
        query = "UPDATE events SET event = ? WHERE bridge = ? AND command = ? RETURNING id"
        [(number,), *_] = db.execute(query, [text, output.bridge, event.command]).fetchall()
    else:
        row = [output.bridge, output.offset, event.time.timestamp(), event.command, text]
        number = db.execute("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
    concerned = [(output.bridge, alert, number) for alert in event.alerts]
    db.executemany("INSERT OR IGNORE INTO event_alerts VALUES (?, ?, ?)", concerned)


def outcome(db: sqlite3.Connection, bridge: str, command: str) -> Event | None:
    query = "SELECT event FROM events WHERE bridge = ? AND command = ? ORDER BY offset LIMIT 1"
    row = db.execute(query, [bridge, command]).fetchone()
    return Event.model_validate_json(row[0]) if row else None


def undos_of_edits(database: Database, bridge: str) -> dict[str, str]:
    """The id of each edit of the site file that was undone, with that of its undo."""
    query = """SELECT json_extract(event, '$.undoes') AS undone, command FROM events
        WHERE bridge = ? AND command IS NOT NULL AND undone IS NOT NULL"""
    return dict(database.rows(query, bridge))


def select(database: Database, clause: str, *parameters: object) -> list[Event]:
    rows = database.rows(f"SELECT event FROM events WHERE {clause}", *parameters)
    return [Event.model_validate_json(text) for (text,) in rows]
