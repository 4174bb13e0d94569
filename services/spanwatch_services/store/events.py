"""Each bridge's history: commands, site edits, rebuilds and failures."""

import sqlite3

from spanwatch_services.runtime.database import Database
from spanwatch_services.runtime.outputs import Event, Output

NEWEST_FIRST = "ORDER BY offset DESC, id DESC"


def put(db: sqlite3.Connection, output: Output) -> None:
    for event in output.events:
        head = output.bridge, output.offset, event.time.timestamp(), event.command
        insert = "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?)"
        number = db.execute(insert, [*head, event.model_dump_json()]).lastrowid
        concerned = [(output.bridge, alert, number) for alert in set(event.alerts)]
        db.executemany("INSERT INTO event_alerts VALUES (?, ?, ?)", concerned)


def select(database: Database, clause: str, *parameters: object) -> list[Event]:
    rows = database.rows(f"SELECT event FROM events WHERE {clause}", *parameters)
    return [Event.model_validate_json(text) for (text,) in rows]
