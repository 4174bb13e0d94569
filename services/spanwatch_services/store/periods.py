"""Questions about many channels over a period, for reports and downloads."""

import sqlite3
from collections.abc import Iterator, Sequence

import numpy as np

from spanwatch.common.grid import NEVER
from spanwatch_services.store import bridges, series


def extent(db: sqlite3.Connection, bridge: str, channels: Sequence[str]) -> tuple[int, int] | None:
    """The instants of these channels' first step and of the bridge's last, if there are any."""
    sealed = "SELECT min(first) FROM summaries WHERE bridge = ? AND channel = ?"
    found = [db.execute(sealed, [bridge, name]).fetchone() for name in channels]
    found.append(db.execute("SELECT min(first) FROM recent WHERE bridge = ?", [bridge]).fetchone())
    firsts = [first for (first,) in found if first is not None]
    return (min(firsts), bridges.last_step(db, bridge)) if firsts else None


def daily_extremes(
    db: sqlite3.Connection, bridge: str, channels: Sequence[str], start: int, end: int, width: int
) -> Iterator[np.ndarray]:
    """Each one's extreme sound readings, as KEPT records of which only those fields count.

    A record stands for all the days that start within one `width` of time. The period's two ends
    come step by step.
    """
    first, last = series.summarised_days(db, bridge, start, end)
    query = """SELECT min(first), min(minimum), max(maximum) FROM summaries
        WHERE bridge = ? AND channel = ? AND first >= ? AND first < ? AND good
        GROUP BY (first - ?) / ? ORDER BY 1"""
    ends = (series.read(db, bridge, channels, *each) for each in ((start, first), (last, end)))
    for channel, head, tail in zip(channels, *ends, strict=True):
        rows = db.execute(query, [bridge, channel, first, last, start, width]).fetchall()
        days = np.zeros(len(rows), series.KEPT)
        if rows:
            days["time"], days["minimum"], days["maximum"] = zip(*rows, strict=True)
        yield np.frombuffer(head.tobytes() + days.tobytes() + tail.tobytes(), series.KEPT)


def last_step_before(
    db: sqlite3.Connection, bridge: str, channels: Sequence[str], end: int
) -> int | None:
    """The instant of the latest step of any of these channels."""
    query = """SELECT first FROM summaries WHERE bridge = ? AND channel = ? AND first < ?
        ORDER BY first DESC LIMIT 1"""
    found = [
        (first, name) for name in channels for (first,) in db.execute(query, [bridge, name, end])
    ]
    since, latest = max(found, default=(NEVER, channels[0]))
    # The newest steps are not among the summaries, and every channel has them.
    [records] = series.read(db, bridge, [latest], since, end)
    return int(records["time"][-1]) if len(records) else None
