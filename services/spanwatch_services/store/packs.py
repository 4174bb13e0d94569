"""Join a channel's older chunks into packs, each of which is one row of compressed columns."""

import sqlite3
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spanwatch.common.grid import DAY, FOREVER
from spanwatch_services.runtime.outputs import Steps
from spanwatch_services.store.packing import FIELDS, KEPT, pack, unpack

FULL_STEPS, FULL_CHUNKS = 2048, 128  # a pack is full at either
SETTLED = 3 * DAY  # newer results are often revised, so they stay in chunks
OF_CHANNEL = "WHERE bridge = ? AND channel = ?"
_FEWEST_TURNS, _RECORDS_A_TURN = 4, 1000


class Pack(NamedTuple):
    first: int
    last: int
    steps: int
    row: int


def overlapping(
    db: sqlite3.Connection, bridge: str, channel: str, start: int, end: int
) -> list[Pack]:
    query = f"SELECT first, last, steps, rowid FROM packs {OF_CHANNEL} AND last >= ? AND first < ?"
    return [Pack(*row) for row in db.execute(query, [bridge, channel, start, end])]


def read(
    db: sqlite3.Connection, found: Pack, records: np.ndarray, fields: Sequence[str] = FIELDS
) -> None:
    """Fill at least those fields of the records, and their times and values."""
    names = [name for name in FIELDS if name in ("time", "value", *fields)]
    query = f"SELECT {', '.join(names)} FROM packs WHERE rowid = ?"
    unpack(dict(zip(names, db.execute(query, [found.row]).fetchone(), strict=True)), records)


def remove(db: sqlite3.Connection, found: Pack) -> None:
    db.execute("DELETE FROM packs WHERE rowid = ?", [found.row])


def keep_up(db: sqlite3.Connection, bridge: str, steps: Steps) -> None:
    """Pack a little, in proportion to the steps just written, so that no alert waits for long.

    It can pack twice as much as is written, so it also works off an earlier release's chunks.
    """
    start = zlib.crc32(str(steps.last).encode()) % len(steps.channels)  # all get their turn
    waiting = [*steps.channels[start:], *steps.channels[:start]]
    for _ in range(_FEWEST_TURNS + steps.grid.size // _RECORDS_A_TURN):
        if waiting and not _pack_oldest(db, bridge, waiting[-1], steps.last - SETTLED):
            waiting.pop()


def _pack_oldest(db: sqlite3.Connection, bridge: str, channel: str, before: int) -> bool:
    """Whether there was anything to pack."""
    span = _oldest_run(db, bridge, channel)
    if not span or span[1] >= before:
        return False
    within, key = f"{OF_CHANNEL} AND first BETWEEN ? AND ?", [bridge, channel, *span]
    rows = db.execute(f"SELECT records FROM chunks {within} ORDER BY first", key)
    records = np.frombuffer(b"".join(data for (data,) in rows), KEPT)
    columns = pack(records)
    db.execute(f"DELETE FROM chunks {within}", key)
    db.execute(
        f"""INSERT INTO packs (bridge, channel, first, last, steps, {", ".join(columns)})
        VALUES (?, ?, ?, ?, ?{", ?" * len(columns)})""",
        [*key, len(records), *columns.values()],
    )
    return True


def _oldest_run(db: sqlite3.Connection, bridge: str, channel: str) -> tuple[int, int] | None:
    """The first and last instants of chunks that fill a pack, or the room before the next one."""
    query = f"SELECT first, last, length(records) FROM chunks {OF_CHANNEL} ORDER BY first LIMIT ?"
    if not (chunks := db.execute(query, [bridge, channel, FULL_CHUNKS]).fetchall()):
        return None
    start, end, size = chunks[0][0], chunks[0][1], 0
    query = f"SELECT first FROM packs {OF_CHANNEL} AND last > ? ORDER BY last LIMIT 1"
    (following,) = db.execute(query, [bridge, channel, start]).fetchone() or (FOREVER,)
    for first, last, length in chunks:
        if first > following or size >= FULL_STEPS * KEPT.itemsize:
            return start, end
        end, size = last, size + length
    return (start, end) if following < FOREVER or len(chunks) == FULL_CHUNKS else None
