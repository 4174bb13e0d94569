"""Write readings as plain CSV: `time` in ISO 8601 UTC, then a column per channel."""

import csv
import io
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

_CELLS_PER_CHUNK = 1_000_000


def spreadsheet_safe(text: str) -> str:
    """The text, behind an apostrophe if a spreadsheet would run it as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def csv_chunks(frame: pd.DataFrame) -> Iterator[tuple[int, bytes]]:
    """The UTF-8 file in pieces, each with the number of rows so far. Missing values are empty."""
    header = io.StringIO()
    csv.writer(header).writerow(["time", *map(spreadsheet_safe, frame.columns)])
    yield 0, header.getvalue().removesuffix("\r\n").encode() + b"\n"

    times = pd.DatetimeIndex(frame.index).tz_convert(None).to_numpy()
    for unit in ("s", "ms", "us"):  # the coarsest that loses nothing
        stamps = times.astype(f"datetime64[{unit}]")
        if (stamps == times).all():
            break
    style = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    size = _CELLS_PER_CHUNK // (frame.shape[1] + 1)
    for start in range(0, len(frame), size):
        rows = slice(start, start + size)
        columns = [np.datetime_as_string(stamps[rows], timezone="UTC"), *frame[rows].to_numpy().T]
        arrays = [pa.array(column, from_pandas=True) for column in columns]
        chunk = io.BytesIO()
        pyarrow.csv.write_csv(pa.table(arrays, names=[""] * len(arrays)), chunk, style)
        yield start + len(arrays[0]), chunk.getvalue()
