"""Run a monitor over a whole record, as if its readings were arriving live."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from spanwatch.errors import InputError
from spanwatch.monitor import Monitor
from spanwatch.reports.overview import Overview
from spanwatch.site import Site
from spanwatch.update import Update

RESULTS, ALERTS, REPORT = "results.parquet", "alerts.jsonl", "report.html"
_CELLS_PER_SLICE, _STEPS_PER_SLICE = 200_000, 5000

Progress = Callable[[float], object]  # called with the share that is done


def slices(site: Site, readings: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The readings in pieces small enough that neither they nor their results take much memory."""
    rows = _CELLS_PER_SLICE // len(site.channels)
    span = min(rows, _STEPS_PER_SLICE) * site.bridge.interval
    start = 0
    while start < len(readings):
        piece = readings.iloc[start : start + rows]
        if isinstance(piece.index, pd.DatetimeIndex):  # the monitor explains any other index
            beyond = piece.index - piece.index[0] >= min(span, pd.Timedelta.max)
            piece = piece.iloc[: beyond.argmax()] if beyond.any() else piece
        yield piece
        start += len(piece)


def updates(
    site: Site, readings: pd.DataFrame, progress: Progress = lambda share: None
) -> Iterator[Update]:
    """A new monitor's updates, from the first reading to the end of the record."""
    monitor, done = Monitor(site), 0
    for piece in slices(site, readings):
        yield monitor.process(piece)
        done += len(piece)
        progress(done / len(readings))
    yield monitor.finish()


def replay(
    site: Site, readings: pd.DataFrame, folder: Path, progress: Progress = lambda share: None
) -> Overview:
    """Write the results, as they come, and the alerts into a folder that exists."""
    overview = Overview(site)
    schema = _arrow(Monitor(site).finish().results).schema
    with pq.ParquetWriter(
        folder / RESULTS, schema, compression="zstd", use_dictionary=["channel", "status", "time"]
    ) as writer:
        for update in updates(site, readings, progress):
            overview.add(update)
            if len(update.results):
                writer.write_table(_arrow(update.results))
    if overview.start is None:
        raise InputError(f"{site.bridge.id}: there are no readings to replay")
    lines = "".join(f"{alert.model_dump_json()}\n" for alert in overview.alerts)
    (folder / ALERTS).write_bytes(lines.encode())
    return overview


def _arrow(results: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(results, preserve_index=False)
