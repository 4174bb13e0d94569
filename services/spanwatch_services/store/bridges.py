"""Where each bridge stands: its place in the log, its site file and its latest step."""

import sqlite3
import time
from functools import lru_cache

import numpy as np

from spanwatch.quality.status import MISSING
from spanwatch.site import Site
from spanwatch_services.runtime.outputs import BridgeState, Output, Status, Steps

_PUT = """INSERT INTO bridges VALUES (?1, ?2, ?3, coalesce(?4, 0), 0)
    ON CONFLICT DO UPDATE SET offset = ?2, status = ?3, parts = 0,
    historic_at = coalesce(?4, historic_at)"""


def put(db: sqlite3.Connection, output: Output) -> None:
    if output.site:
        site = output.site.model_dump_json()
        db.execute("INSERT OR REPLACE INTO sites VALUES (?, ?)", [output.bridge, site])
    if output.status:
        historic_at = None if output.historic is None else output.historic * time.time()
        status = output.status.model_dump_json()
        db.execute(_PUT, [output.bridge, output.offset, status, historic_at])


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
    rows = len(grid) - 1 - np.argmax(grid["status"][::-1] != MISSING, axis=0)
    last = Steps(channels=steps.channels, records=grid[rows, np.arange(len(rows))].tobytes())
    db.execute("INSERT OR REPLACE INTO latest VALUES (?, ?)", [bridge, last.model_dump_json()])


def offset(db: sqlite3.Connection, bridge: str) -> int:
    row = db.execute("SELECT offset FROM bridges WHERE bridge = ?", [bridge]).fetchone()
    return row[0] if row else 0


def state(db: sqlite3.Connection, bridge: str) -> BridgeState | None:
    query = """SELECT site, offset, status, steps, historic_at FROM bridges
        JOIN sites USING (bridge) LEFT JOIN latest USING (bridge) WHERE bridge = ?"""
    for site, reached, status, latest, historic_at in db.execute(query, [bridge]).fetchall():
        steps = Steps.model_validate_json(latest) if latest else None
        records = dict(zip(steps.channels, steps.grid[0], strict=True)) if steps else {}
        status = Status.model_validate_json(status)
        return BridgeState(_site(site), reached, status, records, historic_at)
    return None


@lru_cache(maxsize=1024)
def _site(text: str) -> Site:
    return Site.model_validate_json(text)
