"""Write any table of results as CSV in which no text can run as a spreadsheet's formula."""

from collections.abc import Iterable
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from spanwatch.formats.plain_csv import heading_line, spreadsheet_safe

_ROWS_ONLY = csv.WriteOptions(include_header=False, batch_size=65_536)


def write_table(
    parts: Iterable[pd.DataFrame], file: IO[bytes], decimals: int | None = None
) -> None:
    """Parts with the same columns as one table. Times with a zone are UTC; others are days."""
    for number, part in enumerate(parts):
        if number == 0:
            file.write(heading_line(map(str, part.columns)))
        columns = [_cells(column, decimals) for _, column in part.items()]
        csv.write_csv(pa.table(columns, names=[""] * len(columns)), file, _ROWS_ONLY)


def _cells(column: pd.Series, decimals: int | None) -> pa.Array:
    if column.dtype.kind == "f" and decimals is not None:
        return pa.array(column.astype(float).round(decimals))
    if column.dtype.kind in "fiub":
        return pa.array(column)
    if column.dtype.kind == "M" and column.dt.tz is None:
        return pa.array(column).cast(pa.date32(), safe=False)
    codes, distinct = pd.factorize(column)
    if isinstance(distinct, pd.DatetimeIndex):
        seconds = distinct.tz_convert(None).to_numpy("datetime64[s]")
        texts = np.datetime_as_string(seconds, timezone="UTC").tolist()
    else:
        texts = [spreadsheet_safe(str(text)) for text in distinct.tolist()]
    return pa.array(texts, pa.string()).take(pa.array(codes, mask=codes < 0))
