"""Replay a record into files of results and alerts, and gather what its report needs."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from spanwatch.common.errors import InputError
from spanwatch.formats import Stream
from spanwatch.monitor.monitor import Monitor
from spanwatch.replay import Progress, updates
from spanwatch.reports.overview import Overview
from spanwatch.site.schema import Site

RESULTS, ALERTS, REPORT = "results.parquet", "alerts.jsonl", "report.html"


def replay(
    site: Site,
    readings: pd.DataFrame | Stream,
    folder: Path,
    progress: Progress = lambda share: None,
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
