"""The ledger's entries, folded into one row for each inspection as it now stands."""

import io
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import json as arrow_json

from spanwatch.common.errors import InputError
from spanwatch.condition import Scale
from spanwatch.condition.inventory import Inventory, last_where, take_inventory
from spanwatch_services.condition.ledger import column_names, rating_names

WITH_TEXT = "(bridge, date) IN (SELECT bridge, date FROM entries WHERE text IS NOT NULL)"
_CHUNK_ROWS = 100_000
_HEAD = {"id": pa.int32(), "line": pa.int32(), "withdraws": pa.int8(), "blank": pa.int8()}
_HEAD |= {"date": pa.timestamp("s"), "bridge": pa.string(), "file": pa.string()}


def for_fitting(
    db: sqlite3.Connection, where: str | None = None, *parameters: object
) -> pd.DataFrame:
    """The table that `spanwatch.condition.fit` takes. It holds no inspector's text.

    A covariate that an inspection leaves out, such as `year_built`, is as it last was.
    """
    table = inspections(db, where, *parameters).drop(columns="text", errors="ignore")
    if table.empty:
        return table
    is_first = np.diff(table["bridge"].cat.codes, prepend=-1) != 0
    for name in table.columns.drop(["bridge", "date", *rating_names(db)], errors="ignore"):
        column = _carried(table[name].array, is_first)
        table[name] = column if name == "name" else _typed(column)
    return table


def inventory_of(
    db: sqlite3.Connection, scale: Scale, bridges: Iterable[str], before: int = 2**62
) -> Inventory | None:
    """These bridges as a forecast would see them before that delivery, if it could use any."""
    where = "bridge IN (SELECT value FROM json_each(?)) AND delivery < ?"
    table = for_fitting(db, where, json.dumps(list(bridges)), before)
    with suppress(InputError):  # a refresh says why
        if ratings := [name for name in rating_names(db) if name in table]:
            return take_inventory(table, scale, ratings)
    return None


def inspections(
    db: sqlite3.Connection, where: str | None = None, *parameters: object
) -> pd.DataFrame:
    """By bridge and date, indexed by file and line. With a condition, `text` is included."""
    parts = list(_read(db, where, parameters))
    if not parts:
        return pd.DataFrame(columns=["bridge", "date"])
    joined = pa.concat_tables(parts)
    parts.clear()
    head = {name: joined[name].to_pandas().array for name in _HEAD}
    head["bridge"] = head["bridge"].reorder_categories(head["bridge"].categories.sort_values())
    bridge, date = head["bridge"].codes, head["date"].to_numpy()
    order = np.lexsort((head["id"], date, bridge))
    is_first = np.diff(bridge[order], prepend=-1) != 0
    is_first[1:] |= np.diff(date[order]).astype(bool)
    withdraws, blank = (head[name].to_numpy(bool)[order] for name in ("withdraws", "blank"))
    stands = np.roll(is_first, -1) & ~(withdraws & blank)  # each inspection's last entry

    table = {name: head[name][order[stands]] for name in ("bridge", "date")}
    for name in joined.column_names[len(_HEAD) :]:
        if joined[name].null_count < len(joined):
            merged = _carried(joined[name].to_pandas().array[order], is_first | withdraws)
            table[name.removeprefix("cells.")] = merged[stands]
    place = [head[name][order[stands]] for name in ("file", "line")]
    return pd.DataFrame(table, pd.MultiIndex.from_arrays(place, names=["file", "line"]), copy=False)


def _read(
    db: sqlite3.Connection, where: str | None, parameters: tuple[object, ...]
) -> Iterator[pa.Table]:
    """As JSON Lines, which Arrow reads many times faster than Python would read rows."""
    cells = pa.struct([(name, pa.string()) for name in column_names(db)])
    schema = pa.schema(_HEAD | {"text": pa.string(), "cells": cells})
    query = f"""SELECT CAST(group_concat(printf(
        '{{"id":%d,"line":%d,"withdraws":%d,"blank":%d,"date":"%s","bridge":%s,"file":%s,'
        || '"text":%s,"cells":%s}}', id, line, withdraws, cells = '{{}}' AND text IS NULL, date,
        json_quote(bridge), json_quote(source), json_quote({"text" if where else "NULL"}), cells
    ), char(10)) AS BLOB) FROM live WHERE {where or "id > ? AND id <= ?"}"""
    last = db.execute("SELECT coalesce(max(id), 0) FROM entries").fetchone()[0]
    chunks = [(start, start + _CHUNK_ROWS) for start in range(0, last, _CHUNK_ROWS)]
    for arguments in [parameters] if where else chunks:
        if lines := db.execute(query, arguments).fetchone()[0]:
            reading = arrow_json.ReadOptions(use_threads=False, block_size=1 << 24)
            parsing = arrow_json.ParseOptions(explicit_schema=schema)
            table = arrow_json.read_json(io.BytesIO(lines), reading, parsing).flatten()
            columns = (column.combine_chunks() for column in table.columns)
            packed = [c.dictionary_encode() if c.type == pa.string() else c for c in columns]
            yield pa.table(packed, table.column_names)


def _carried(column: Any, starts: np.ndarray) -> pd.Categorical:
    """Each gap filled from above, but not from above a start."""
    codes = column.codes[last_where((column.codes >= 0) | starts)]
    return pd.Categorical.from_codes(codes, dtype=column.dtype)


def _typed(column: pd.Categorical) -> pd.Categorical | np.ndarray:
    """Numbers, if they all are."""
    numbers = pd.to_numeric(column.categories.to_series(), errors="coerce").to_numpy(float)
    return column if np.isnan(numbers).any() else np.append(numbers, np.nan)[column.codes]
