"""Run a monitor over a whole record, as if its readings were arriving live."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from itertools import chain, pairwise

import pandas as pd

from spanwatch.formats import Stream
from spanwatch.monitor.align.aligner import MAX_GAP_STEPS
from spanwatch.monitor.monitor import Monitor
from spanwatch.monitor.update import Update
from spanwatch.site.schema import Site

_CELLS_PER_PIECE, _RESULTS_PER_PIECE = 1_000_000, 200_000
_STEPS_PER_PIECE, _LONGEST_PIECE = 5000, timedelta(days=1000)

Progress = Callable[[float], object]  # called with the share that is done


def feed(
    monitor: Monitor, readings: pd.DataFrame | Stream, progress: Progress = lambda share: None
) -> Iterator[Update]:
    """Give the monitor the readings in pieces, so that no update takes much memory."""
    steps = _RESULTS_PER_PIECE // len(monitor.site.channels)
    rows = _CELLS_PER_PIECE // len(monitor.site.channels)
    span = min(min(steps, _STEPS_PER_PIECE) * monitor.site.bridge.interval, _LONGEST_PIECE)
    frames = readings if isinstance(readings, Stream) else [readings]
    pieces = (piece for frame in frames for piece in _cut(frame, rows, span))
    done, last = 0, None
    for (piece, times), (_, following) in pairwise(chain(pieces, [(pd.DataFrame(), None)])):
        if times is not None:
            # A lone row may come from a wrong clock.
            if last and (
                len(times) > 1 or (following is not None and following[0] - times[0] < span)
            ):
                yield from _cross_gap(monitor, last, times[0], span)
            last = times[-1] if times.tz else None
        yield monitor.process(piece)
        done += len(piece)
        progress(readings.share_done if isinstance(readings, Stream) else done / len(readings))
    for doubted in readings.doubted() if isinstance(readings, Stream) else ():
        yield monitor.check_limits(doubted.frame, doubted.doubt)


def updates(
    site: Site, readings: pd.DataFrame | Stream, progress: Progress = lambda share: None
) -> Iterator[Update]:
    """A new monitor's updates, from the first reading to the end of the record."""
    monitor = Monitor(site)
    yield from feed(monitor, readings, progress)
    yield monitor.finish()


def _cut(
    frame: pd.DataFrame, rows: int, span: timedelta
) -> Iterator[tuple[pd.DataFrame, pd.DatetimeIndex | None]]:
    """Pieces of at most so many rows and so long a span, each with its times if they are in order.

    Times in any other form or order are for the monitor to sort out, or to refuse.
    """
    index = frame.index
    times = index if isinstance(index, pd.DatetimeIndex) and index.is_monotonic_increasing else None
    start = 0
    while start < len(frame):
        stop = min(start + rows, len(frame))
        if times is not None:
            stop = min(stop, int(times.searchsorted(times[start] + span)))
        yield frame.iloc[start:stop], None if times is None else times[start:stop]
        start = stop


def _cross_gap(
    monitor: Monitor, last: pd.Timestamp, following: pd.Timestamp, span: timedelta
) -> Iterator[Update]:
    """Tick through a long outage, as a live clock would: its steps have results too."""
    if (following - last) // monitor.site.bridge.interval <= MAX_GAP_STEPS:
        for now in pd.date_range(last + span, following, freq=span, inclusive="left"):
            yield monitor.tick(now)
