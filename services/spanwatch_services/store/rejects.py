"""The latest input that each bridge's intake set aside, with the reason."""

import sqlite3
from datetime import UTC, datetime

from spanwatch_services.runtime.database import Database
from spanwatch_services.runtime.messages import Rejected
from spanwatch_services.runtime.outputs import Output

LISTED = 1000  # for each bridge; older ones stay in the log


def put(db: sqlite3.Connection, output: Output) -> None:
    if output.rejected:
        row = [output.bridge, output.offset, output.received, output.rejected.model_dump_json()]
        db.execute("INSERT OR REPLACE INTO rejects VALUES (?, ?, ?, ?)", row)
        query = """DELETE FROM rejects WHERE bridge = ?1 AND offset <= (
            SELECT offset FROM rejects WHERE bridge = ?1 ORDER BY offset DESC LIMIT 1 OFFSET ?2)"""
        db.execute(query, [output.bridge, LISTED])


def newest(database: Database, bridge: str, limit: int) -> list[tuple[datetime, Rejected]]:
    query = "SELECT received, rejected FROM rejects WHERE bridge = ? ORDER BY offset DESC LIMIT ?"
    return [
        (datetime.fromtimestamp(received, UTC), Rejected.model_validate_json(rejected))
        for received, rejected in database.rows(query, bridge, limit)
    ]
