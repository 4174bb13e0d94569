"""Results by step, stored so that both adding a step and reading years of a channel are quick.

New steps go into `recent`, all channels to a row. They are then sealed into `chunks`: a row for a
channel and at most one UTC day, whose totals are in `summaries`. Older chunks become `packs`.
"""

import json
import sqlite3
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise

import numpy as np
import pandas as pd

from spanwatch.common.grid import DAY
from spanwatch.monitor.screening.status import LEARNING, MAINTENANCE, OK, STATUSES
from spanwatch_services.runtime.outputs import Steps
from spanwatch_services.store import packs
from spanwatch_services.store.packing import FIELDS
from spanwatch_services.store.packing import KEPT as KEPT
from spanwatch_services.store.packs import OF_CHANNEL, Pack

MAX_RECENT = 256  # rows, before they are sealed although their day is not over
TOTALS = {"steps": "sum", "good": "sum", "judged": "sum", "inside": "sum"}
TOTALS |= {"minimum": "min", "maximum": "max"}
_IS_SOUND = np.isin(range(len(STATUSES)), (OK, LEARNING, MAINTENANCE))  # by status


def add(db: sqlite3.Connection, bridge: str, steps: Steps) -> None:
    """Steps that are later than all before them."""
    row = [bridge, steps.start, json.dumps(steps.channels), _kept(steps).tobytes()]
    db.execute("INSERT OR REPLACE INTO recent VALUES (?, ?, ?, ?)", row)
    query = "SELECT count(*), min(first) FROM recent WHERE bridge = ?"
    waiting, oldest = db.execute(query, [bridge]).fetchone()
    if waiting >= MAX_RECENT or steps.last // DAY > oldest // DAY:
        _seal(db, bridge)
    packs.keep_up(db, bridge, steps)


def replace(
    db: sqlite3.Connection,
    bridge: str,
    span: tuple[int, int],
    steps: Steps | None,
    channels: Sequence[str],
) -> None:
    """Of these channels, only the steps are left from the span's first instant up to its second."""
    _seal(db, bridge)
    (start, end), where = span, f"{OF_CHANNEL} AND first"
    query = f"SELECT first, last, records FROM chunks {where} > ? AND first < ? AND last >= ?"
    doomed, edges = [], defaultdict[bytes, dict[str, np.ndarray]](dict)  # those by their times
    for channel in channels:
        found = db.execute(query, [bridge, channel, start - DAY, end, start]).fetchall()
        packed = packs.overlapping(db, bridge, channel, start, end)
        for first, last, stored in [*found, *((each.first, each.last, each) for each in packed)]:
            doomed.append((bridge, channel, first, last))
            if first < start or last >= end:
                records = _joined(db, [stored], FIELDS)
                for part in (records[records["time"] < start], records[records["time"] >= end]):
                    edges[part["time"].tobytes()][channel] = part
        for each in packed:
            packs.remove(db, each)
    for name in ("chunks", "summaries"):
        db.executemany(f"DELETE FROM {name} {where} BETWEEN ? AND ?", doomed)
    for parts in (each for times, each in edges.items() if times):
        grid = np.frombuffer(b"".join(part.tobytes() for part in parts.values()), KEPT)
        _put_days(db, bridge, list(parts), grid.reshape(len(parts), -1).T)
    if steps:
        _put_days(db, bridge, list(steps.channels), _kept(steps))
        packs.keep_up(db, bridge, steps)


def read(
    db: sqlite3.Connection,
    bridge: str,
    channels: Sequence[str],
    start: int,
    end: int,
    fields: Sequence[str] = FIELDS,
) -> Iterator[np.ndarray]:
    """Each channel's KEPT records from `start` up to `end`. Fewer `fields` are quicker."""
    query = f"SELECT first, records FROM chunks {OF_CHANNEL} AND first > ? AND first < ?"
    recent = [
        ({name: place for place, name in enumerate(names)}, grid)
        for names, grid in _recent(db, bridge, start, end)
    ]
    for channel in channels:
        found = db.execute(query, [bridge, channel, start - DAY, end]).fetchall()
        found += [(each.first, each) for each in packs.overlapping(db, bridge, channel, start, end)]
        parts = [stored for _, stored in sorted(found, key=lambda each: each[0])]
        parts += [grid[:, at[channel]].tobytes() for at, grid in recent if channel in at]
        records = _joined(db, parts, fields)
        first, stop = (bisect_left(records["time"], instant) for instant in (start, end))
        yield records[first:stop] if fields == FIELDS else records[first:stop][list(fields)]


def table(records: np.ndarray) -> pd.DataFrame:
    """With the columns of `Update.results`."""
    value, expected, half_width = records["value"], records["expected"], records["half_width"]
    return pd.DataFrame(
        {
            "time": pd.DatetimeIndex(records["time"].astype("M8[ns]"), tz="UTC"),
            "value": value,
            "expected": expected,
            "lower": expected - half_width,
            "upper": expected + half_width,
            "residual": value - expected,
            "status": pd.Categorical.from_codes(records["status"], pd.Index(STATUSES)),
            **{name: records[name] for name in ("minimum", "maximum", "score", "movement")},
        }
    )


def summarise(
    db: sqlite3.Connection, bridge: str, channels: list[str], start: int, end: int
) -> pd.DataFrame:
    """TOTALS by channel, of the steps from `start` up to `end`."""
    totals = ", ".join(f"{how}({name})" for name, how in TOTALS.items())
    query = f"""SELECT channel, {totals} FROM summaries
        WHERE bridge = ? AND channel = ? AND first >= ? AND first < ?"""
    first, last = summarised_days(db, bridge, start, end)
    rows = [db.execute(query, [bridge, name, first, last]).fetchone() for name in channels]
    alike = defaultdict[tuple[int, int], dict[str, bytes]](dict)  # by their part and length
    for since, until in (each for each in ((start, first), (last, end)) if each[0] < each[1]):
        for name, records in zip(channels, read(db, bridge, channels, since, until), strict=True):
            if len(records):
                alike[since, len(records)][name] = records.tobytes()
    for own in alike.values():
        grid = np.frombuffer(b"".join(own.values()), KEPT).reshape(len(own), -1)
        rows += zip(own, *_totals(grid.T), strict=True)
    parts = pd.DataFrame(rows, columns=["channel", *TOTALS]).set_index("channel").astype(float)
    counted = {name: 0 for name, how in TOTALS.items() if how == "sum"}
    return parts.groupby("channel").agg(TOTALS).reindex(channels).fillna(counted)


def summarised_days(db: sqlite3.Connection, bridge: str, start: int, end: int) -> tuple[int, int]:
    """The part of a period that is whole UTC days, all of whose steps are in `summaries`."""
    query = "SELECT coalesce(min(first), ?) FROM recent WHERE bridge = ?"
    (unsealed,) = db.execute(query, [end, bridge]).fetchone()
    first, last = -(-start // DAY) * DAY, min(unsealed, end) // DAY * DAY
    return (first, last) if first < last else (start, start)


def is_sound(records: np.ndarray) -> np.ndarray:
    """Which steps have a value that was neither doubted, faulty nor struck out."""
    sound: np.ndarray = _IS_SOUND[records["status"]] & np.isfinite(records["value"])
    return sound


def channels_of(db: sqlite3.Connection, bridge: str) -> list[str]:
    """Every channel that has results, also those no longer in the site file."""
    sealed = db.execute("SELECT DISTINCT channel FROM summaries WHERE bridge = ?", [bridge])
    recent = [name for channels, _ in _recent(db, bridge) for name in channels]
    return list(dict.fromkeys([*recent, *(row[0] for row in sealed)]))


def _joined(
    db: sqlite3.Connection, parts: Sequence[bytes | Pack], fields: Sequence[str]
) -> np.ndarray:
    """Of a pack, only the `fields` are sure to be filled."""
    sizes = [part.steps * KEPT.itemsize if isinstance(part, Pack) else len(part) for part in parts]
    data = np.empty(sum(sizes), np.uint8)
    for part, (start, stop) in zip(parts, pairwise(accumulate(sizes, initial=0)), strict=True):
        if isinstance(part, Pack):
            packs.read(db, part, data[start:stop].view(KEPT), fields)
        else:
            data.data[start:stop] = part
    return data.view(KEPT)


def _recent(
    db: sqlite3.Connection, bridge: str, start: int = -(2**63), end: int = 2**63 - 1
) -> Iterator[tuple[list[str], np.ndarray]]:
    """From the row that may hold `start`."""
    query = """SELECT channels, records FROM recent WHERE bridge = ?1 AND first < ?3 AND first >=
        (SELECT coalesce(max(first), ?2) FROM recent WHERE bridge = ?1 AND first <= ?2)
        ORDER BY first"""
    found = db.execute(query, [bridge, start, end]).fetchall()
    for names, rows in groupby(found, key=lambda row: row[0]):
        channels = json.loads(names)
        data = b"".join(row[1] for row in rows)
        yield channels, np.frombuffer(data, KEPT).reshape(-1, len(channels))


def _seal(db: sqlite3.Connection, bridge: str) -> None:
    for channels, grid in _recent(db, bridge):
        _put_days(db, bridge, channels, grid)
    db.execute("DELETE FROM recent WHERE bridge = ?", [bridge])


def _kept(steps: Steps) -> np.ndarray:
    grid, records = steps.grid, np.empty(steps.grid.shape, KEPT)
    with np.errstate(over="ignore"):
        for name in FIELDS:
            is_width = name == "half_width"
            records[name] = (grid["upper"] - grid["lower"]) / 2 if is_width else grid[name]
    return records


def _put_days(db: sqlite3.Connection, bridge: str, channels: list[str], grid: np.ndarray) -> None:
    midnights = np.flatnonzero(np.diff(grid["time"][:, 0] // DAY)) + 1
    for start, stop in pairwise([0, *midnights, len(grid)]):
        _put(db, bridge, channels, grid[start:stop])


def _put(db: sqlite3.Connection, bridge: str, channels: list[str], grid: np.ndarray) -> None:
    first, last = int(grid["time"][0, 0]), int(grid["time"][-1, 0])
    chunks = [(bridge, name, first, last, grid[:, n].tobytes()) for n, name in enumerate(channels)]
    db.executemany("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?, ?)", chunks)
    sums = [
        (bridge, name, first, *row) for name, *row in zip(channels, *_totals(grid), strict=True)
    ]
    db.executemany("INSERT OR REPLACE INTO summaries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", sums)


def _totals(grid: np.ndarray) -> list[list[float]]:
    good = is_sound(grid)
    judged = good & np.isfinite(grid["expected"])
    inside = judged & (np.abs(grid["value"] - grid["expected"]) <= grid["half_width"])
    return [
        [len(grid)] * grid.shape[1],
        *(mask.sum(axis=0).tolist() for mask in (good, judged, inside)),
        np.fmin.reduce(np.where(good, grid["minimum"], np.nan)).tolist(),
        np.fmax.reduce(np.where(good, grid["maximum"], np.nan)).tolist(),
    ]
