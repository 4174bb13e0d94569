"""Tables of readings: laid over each other, and as Parquet."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from spanwatch.monitor.align.table import Table

EMPTY = Table(np.empty(0, np.int64), (), np.empty((0, 0)))
_TIME = pa.timestamp("ns", "UTC")


def overlaid(tables: Sequence[Table]) -> Table:
    """Where two have a value, the later one's stands. One of weight 0 takes a value away."""
    if len(tables := [each for each in tables if len(each.instants)]) < 2:
        return tables[0] if tables else EMPTY
    instants = np.unique(np.concatenate([each.instants for each in tables]))
    column = {n: i for i, n in enumerate(dict.fromkeys(n for t in tables for n in t.names))}
    values = np.full((len(instants), len(column)), np.nan)
    weights = None if all(each.weights is None for each in tables) else np.ones(values.shape)
    places: dict[tuple[str, ...], np.ndarray] = {}
    for table in tables:
        if table.names not in places:
            places[table.names] = np.array([column[name] for name in table.names], np.int64)
        cells = instants.searchsorted(table.instants)[:, None], places[table.names]
        empty = np.isnan(table.values)
        values[cells] = (
            np.where(empty, values[cells], table.values) if empty.any() else table.values
        )
        if weights is not None:
            own = 1 if table.weights is None else table.weights
            weights[cells] = np.where(empty, weights[cells], own)
    if weights is not None:
        values[weights == 0] = np.nan
    return Table(instants, tuple(column), values, weights)


def at_cells_of(table: Table, stored: Table) -> np.ndarray:
    """What is stored for each of the table's times and names."""
    blank = table._replace(values=np.full(table.values.shape, np.nan), weights=None)
    both = overlaid([blank, stored.columns(table.names)])
    return both.values[both.instants.searchsorted(table.instants)]


def to_parquet(table: Table) -> bytes:
    """A column for each name. Weights, if there are any, follow in the same order."""
    columns = {"time": pa.array(table.instants, _TIME)}
    for prefix, grid in (("value:", table.values), ("weight:", table.weights)):
        if grid is not None:
            columns |= {prefix + n: c for n, c in zip(table.names, grid.T.copy(), strict=True)}
    sink = pa.BufferOutputStream()
    options = {"use_dictionary": False, "write_statistics": False, "write_page_checksum": True}
    pq.write_table(pa.table(columns), sink, compression="zstd", store_schema=False, **options)
    return sink.getvalue().to_pybytes()


def from_parquet(data: bytes) -> Table:
    file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
    stored = file.read(use_threads=False)
    names = tuple(name[6:] for name in stored.column_names if name.startswith("value:"))
    instants, *columns = (column.to_numpy() for column in stored.columns)
    grid = np.array(columns, float).reshape(len(columns), len(instants)).T
    weights = grid[:, len(names) :].copy() if len(columns) > len(names) else None
    return Table(instants.view(np.int64), names, grid[:, : len(names)].copy(), weights)
