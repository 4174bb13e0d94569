"""Write readings as plain CSV: `time` in ISO 8601 UTC, then a column per channel."""

import csv
import io
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

_CELLS_PER_CHUNK = 1_000_000


def spreadsheet_safe(text: str) -> str:
    """The text, behind an apostrophe if a spreadsheet would run it as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def csv_chunks(frame: pd.DataFrame) -> Iterator[tuple[int, bytes]]:
    """The UTF-8 file in pieces, each with the number of rows so far. Missing values are empty."""
    yield 0, csv_heading(frame.columns)
    yield from csv_rows(frame, time_unit([_times(frame)]))


def csv_heading(names: Iterable[str]) -> bytes:
    return heading_line(["time", *names])


def heading_line(names: Iterable[str]) -> bytes:
    header = io.StringIO()
    csv.writer(header).writerow(map(spreadsheet_safe, names))
    return header.getvalue().removesuffix("\r\n").encode() + b"\n"


def time_unit(pieces: Iterable[np.ndarray]) -> str:
    """The coarsest unit that loses nothing of these times."""
    units = ["s", "ms", "us"]
    for times in pieces:
        while units[1:] and (times.astype(f"datetime64[{units[0]}]") != times).any():
            del units[0]
    return units[0]


def csv_rows(frame: pd.DataFrame, unit: str) -> Iterator[tuple[int, bytes]]:
    stamps = _times(frame).astype(f"datetime64[{unit}]")
    style = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    size = _CELLS_PER_CHUNK // (frame.shape[1] + 1)
    for start in range(0, len(frame), size):
        rows = slice(start, start + size)
        times = pc.replace_substring(pa.array(stamps[rows]).cast(pa.string()), " ", "T")
        columns = [pa.array(column, from_pandas=True) for column in frame[rows].to_numpy().T]
        arrays = [pc.binary_join_element_wise(times, "Z", ""), *columns]
        chunk = io.BytesIO()
        pyarrow.csv.write_csv(pa.table(arrays, names=[""] * len(arrays)), chunk, style)
        yield start + len(times), chunk.getvalue()


def _times(frame: pd.DataFrame) -> np.ndarray:
    return pd.DatetimeIndex(frame.index).tz_convert(None).to_numpy()
