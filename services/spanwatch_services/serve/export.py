"""All that a data folder holds on a bridge, in files that other programs read."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from spanwatch.monitor.align.table import Table
from spanwatch_services.record.following import follow
from spanwatch_services.record.record import Record
from spanwatch_services.record.tables import at_cells_of
from spanwatch_services.runtime.data_folder import copy_record
from spanwatch_services.runtime.log import LogHistory, entries
from spanwatch_services.store import Store

_RAW = pa.schema([("time", pa.timestamp("ns", "UTC")), ("channel", pa.string()), ("value", "f8")])


def export_bridge(log: LogHistory, store: Store, records: Path, bridge: str, folder: Path) -> None:
    folder.mkdir()
    with TemporaryDirectory(dir=folder) as scratch:
        if (records / bridge).exists():
            copy_record(records / bridge, Path(scratch))
        record = Record(scratch)
        for entry in entries(log, bridge, record.head.offset):
            follow(record, [entry])
            if record.is_full:
                record.save()
        _export_readings(record, folder)

    empty = pa.Schema.from_pandas(store.results(bridge, ""), preserve_index=False)
    schema = empty.insert(1, _RAW.field("channel")).remove_metadata()
    with pq.ParquetWriter(folder / "results.parquet", schema, compression="zstd") as writer:
        for frame in store.all_results(bridge):
            writer.write_table(pa.Table.from_pandas(frame, preserve_index=False).cast(schema))

    listings: dict[str, Sequence[BaseModel]] = {
        "alerts": store.alerts(bridge),
        "history": store.events(bridge)[::-1],
    }
    for name, lines in listings.items():
        text = "".join(line.model_dump_json() + "\n" for line in lines)
        (folder / f"{name}.jsonl").write_text(text, "utf-8")


def _export_readings(record: Record, folder: Path) -> None:
    """As they stand, and the first values of those that have been corrected."""
    with (
        pq.ParquetWriter(folder / "readings.parquet", _RAW, compression="zstd") as readings,
        pq.ParquetWriter(folder / "replaced.parquet", _RAW, compression="zstd") as replaced,
    ):
        for table, first in zip(record.tables(), record.tables(is_corrected=False), strict=True):
            readings.write_table(_long(table, np.True_))
            if len(first.instants):
                replaced.write_table(_long(first, at_cells_of(first, table) != first.values))


def _long(table: Table, wanted: np.ndarray | np.bool_) -> pa.Table:
    """A row for each value. Those that only stand for a step's readings are left out."""
    is_raw = True if table.weights is None else table.weights == 1
    rows, columns = np.nonzero(wanted & is_raw & ~np.isnan(table.values))
    names = pa.array(table.names, pa.string()).take(columns)
    return pa.table([table.instants[rows], names, table.values[rows, columns]], schema=_RAW)
