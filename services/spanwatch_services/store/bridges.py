"""Where each bridge stands: its place in the log, its site file and its latest step."""

import sqlite3
import time
from functools import lru_cache

import numpy as np

from spanwatch.common.grid import NEVER
from spanwatch.monitor.screening.status import MISSING
from spanwatch.site.schema import Site
from spanwatch_services.runtime.bridge_state import BridgeState, LimitsState
from spanwatch_services.runtime.outputs import Author, Output, Status, Steps

_PUT = """INSERT INTO bridges VALUES (?1, ?2, ?3, coalesce(?4, 0), 0, NULL)
    ON CONFLICT DO UPDATE SET offset = ?2, status = ?3, parts = 0,
    historic_at = coalesce(?4, historic_at)"""
_PUT_LIMITS = """INSERT INTO limits VALUES (?1, ?2, ?3, coalesce(?4, 0), NULL)
    ON CONFLICT DO UPDATE SET offset = ?2, status = ?3, historic_at = coalesce(?4, historic_at)"""
# The detector has had work waiting since the limits passed it, or since its last entry came.
_COMPARE = """UPDATE limits SET ahead_since = CASE
    WHEN offset <= (SELECT offset FROM bridges WHERE bridge = ?1) THEN NULL
    WHEN ?2 THEN max(coalesce(ahead_since, 0), ?3) ELSE coalesce(ahead_since, ?3) END
    WHERE bridge = ?1"""


def put(db: sqlite3.Connection, output: Output) -> None:
    bridge, is_detector = output.bridge, output.author == "detector"
    if output.site:  # the limits' is enough to show their alerts, should the detector never start
        verb = "INSERT OR REPLACE" if is_detector else "INSERT OR IGNORE"
        db.execute(f"{verb} INTO sites VALUES (?, ?)", [bridge, output.site.model_dump_json()])
        db.execute("INSERT OR IGNORE INTO bridges VALUES (?, 0, '{}', 0, 0, NULL)", [bridge])
    if output.status:
        historic_at = None if output.historic is None else output.historic * time.time()
        row = [bridge, output.offset, output.status.model_dump_json(), historic_at]
        db.execute(_PUT if is_detector else _PUT_LIMITS, row)
        db.execute(_COMPARE, [bridge, is_detector, output.received])


def take_new(db: sqlite3.Connection, output: Output, steps: Steps) -> Steps | None:
    """Those after the last that is stored. A detector whose log was lost goes over some again."""
    times, key = steps.grid["time"][:, 0], [output.bridge]
    [last] = db.execute("SELECT max(last_step) FROM bridges WHERE bridge = ?", key).fetchone()
    if last is not None and not output.replaces and times[0] <= last:
        steps = steps.model_copy(update={"records": steps.grid[times > last].tobytes()})
    if not steps.records:
        return None
    db.execute("UPDATE bridges SET last_step = ? WHERE bridge = ?", [int(times[-1]), *key])
    return steps


def take_part(db: sqlite3.Connection, output: Output) -> bool:
    """Whether its steps are the next: a detector that starts an entry again repeats the first."""
    row = db.execute("SELECT parts FROM bridges WHERE bridge = ?", [output.bridge]).fetchone()
    if row and output.part != row[0] and not output.replaces:
        return False
    db.execute("UPDATE bridges SET parts = ? WHERE bridge = ?", [output.part + 1, output.bridge])
    return True


def put_latest(db: sqlite3.Connection, bridge: str, steps: Steps, replaces: bool) -> None:
    """A channel that reports less often than every step keeps its last word in between."""
    grid = steps.grid
    for (text,) in db.execute("SELECT steps FROM latest WHERE bridge = ?", [bridge]).fetchall():
        if (before := Steps.model_validate_json(text)).channels == steps.channels and not replaces:
            grid = np.concatenate([before.grid, grid])
    times = np.where(grid["status"] == MISSING, NEVER, grid["time"])  # some were judged ahead
    rows = len(grid) - 1 - np.argmax(times[::-1], axis=0)
    last = Steps(channels=steps.channels, records=grid[rows, np.arange(len(rows))].tobytes())
    db.execute("INSERT OR REPLACE INTO latest VALUES (?, ?)", [bridge, last.model_dump_json()])


def offset(db: sqlite3.Connection, bridge: str, author: Author) -> int:
    table = "bridges" if author == "detector" else "limits"
    row = db.execute(f"SELECT offset FROM {table} WHERE bridge = ?", [bridge]).fetchone()
    return row[0] if row else 0


def state(db: sqlite3.Connection, bridge: str) -> BridgeState | None:
    query = """SELECT site, offset, status, steps, historic_at FROM bridges
        JOIN sites USING (bridge) LEFT JOIN latest USING (bridge) WHERE bridge = ?"""
    for site, reached, status, latest, historic_at in db.execute(query, [bridge]).fetchall():
        steps = Steps.model_validate_json(latest) if latest else None
        records = dict(zip(steps.channels, steps.grid[0], strict=True)) if steps else {}
        status = Status.model_validate_json(status)
        return BridgeState(_site(site), reached, status, records, historic_at, _limits(db, bridge))
    return None


def _limits(db: sqlite3.Connection, bridge: str) -> LimitsState:
    query = "SELECT offset, status, historic_at, ahead_since FROM limits WHERE bridge = ?"
    for reached, status, *times in db.execute(query, [bridge]).fetchall():
        return LimitsState(reached, Status.model_validate_json(status), *times)
    return LimitsState()


@lru_cache(maxsize=1024)
def _site(text: str) -> Site:
    return Site.model_validate_json(text)
