"""The engineer's comment on a period's report. Every version is kept."""

from datetime import UTC, date, datetime

from pydantic import BaseModel

from spanwatch_services.runtime.database import Database
from spanwatch_services.runtime.days import Days

_VERSIONS = """SELECT version, time, by, text FROM comments
    WHERE bridge = ? AND first = ? AND last = ? ORDER BY version DESC"""


class Comment(BaseModel):
    version: int  # from 1
    time: datetime
    by: str
    text: str  # empty where it was taken away


def versions(database: Database, bridge: str, days: Days) -> list[Comment]:
    """The newest first."""
    return [_comment(*row) for row in database.rows(_VERSIONS, *_key(bridge, days))]


def add(database: Database, bridge: str, days: Days, comment: Comment) -> Comment:
    """Returns the newest version, which is not this one unless this one was the next."""
    key = _key(bridge, days)
    with database.writing() as db:
        row = db.execute(_VERSIONS, key).fetchone()
        if row and (row[0] != comment.version - 1 or row[3] == comment.text):
            return _comment(*row)
        added = comment if row else comment.model_copy(update={"version": 1})
        values = [*key, added.version, added.time.timestamp(), added.by, added.text]
        db.execute("INSERT INTO comments VALUES (?, ?, ?, ?, ?, ?, ?)", values)
        return added


def commented(database: Database, bridge: str, limit: int) -> list[Days]:
    """The latest periods that have a comment."""
    query = """SELECT first, last, max(version) FROM comments WHERE bridge = ?
        GROUP BY first, last HAVING text != '' ORDER BY last DESC, first LIMIT ?"""
    rows = database.rows(query, bridge, limit)
    return [Days(date.fromisoformat(first), date.fromisoformat(last)) for first, last, _ in rows]


def _key(bridge: str, days: Days) -> list[str]:
    return [bridge, str(days.first), str(days.last)]


def _comment(version: int, time: float, by: str, text: str) -> Comment:
    return Comment(version=version, time=datetime.fromtimestamp(time, UTC), by=by, text=text)
