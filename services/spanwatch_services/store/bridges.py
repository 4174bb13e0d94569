"""Where each bridge stands: its place in the log, its site file and its latest step."""

import sqlite3
import time
from functools import lru_cache

import numpy as np

from spanwatch.common.grid import NEVER
from spanwatch.monitor.screening.status import MISSING, SILENT
from spanwatch.site.schema import Site
from spanwatch_services.runtime.bridge_state import BridgeState, LimitsState
from spanwatch_services.runtime.outputs import Author, Output, Status, Steps

_PUT = """INSERT INTO bridges VALUES (?1, ?2, ?3, coalesce(?4, 0), 0, NULL)
    ON CONFLICT DO UPDATE SET offset = ?2, status = ?3,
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


def last_step(db: sqlite3.Connection, bridge: str) -> int:
    """No stored result is later."""
    query = "SELECT last_step, steps FROM bridges JOIN latest USING (bridge) WHERE bridge = ?"
    for last, text in db.execute(query, [bridge]):  # version 1 kept only the latter
        return int(Steps.model_validate_json(text).grid["time"].max()) if last is None else last
    return NEVER


def former_names(db: sqlite3.Connection, bridge: str) -> list[str]:
    rows = db.execute("SELECT site FROM sites WHERE bridge = ?", [bridge])
    return [name for (text,) in rows for name in _site(text).renamed]


def put_latest(
    db: sqlite3.Connection,
    bridge: str,
    steps: Steps,
    span: tuple[int, int],
    awaited: tuple[str, ...],
) -> None:
    """A channel that reports less often than every step, or is late, keeps its last word."""
    grid = steps.grid.copy()
    is_awaited = np.isin(steps.channels, awaited) if awaited else False
    grid["status"][is_awaited & (grid["status"] == SILENT)] = MISSING
    for (text,) in db.execute("SELECT steps FROM latest WHERE bridge = ?", [bridge]).fetchall():
        before, earlier = Steps.model_validate_json(text), grid[:1].copy()
        places = {name: place for place, name in enumerate(before.channels)}
        known = np.array([places.get(name, -1) for name in steps.channels])
        times = before.grid["time"][0, known]
        is_kept = (known >= 0) & ((times < span[0]) | (times >= span[1]))
        earlier[0, is_kept] = before.grid[0, known[is_kept]]
        grid = np.concatenate([earlier, grid])
    times = grid["time"] + np.where(grid["status"] == MISSING, NEVER, 0)
    rows = np.argmax(times, axis=0)
    last = Steps(channels=steps.channels, records=grid[rows, np.arange(len(rows))].tobytes())
    db.execute("INSERT OR REPLACE INTO latest VALUES (?, ?)", [bridge, last.model_dump_json()])
    newest = max(steps.last, last_step(db, bridge))
    db.execute("UPDATE bridges SET last_step = ? WHERE bridge = ?", [newest, bridge])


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
