"""LabVIEW's measurement files (.lvm), whose times count seconds from a start in the header."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from spanwatch.common.errors import InputError
from spanwatch.formats.files import Source
from spanwatch.formats.number_times import duration
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.table import Column, Table, numbered_table
from spanwatch.formats.times import read_times
from spanwatch.formats.zones import instant_of, zone_named

START = re.compile(rb"(?:\xef\xbb\xbf)?LabVIEW Measurement[\t,]")
MAX_BYTES = 200_000_000  # it is read whole

_PER_CHANNEL = ("Date", "Time", "X0", "Delta_X", "X_Dimension", "Y_Unit_Label")
_EPOCH = np.datetime64("1904-01-01", "us")  # LabVIEW's, in UTC
_ABSOLUTE = 2e9  # seconds, past which they count from that


def read_tables(source: Source, options: ReadOptions) -> Iterator[Table]:
    """A table for each channel of each segment, as each has its own start."""
    from lvm_read import read_str

    text = source.whole(MAX_BYTES).text(options.encoding)
    zeros: dict[tuple[str, str], float] = {}  # the X at each channel's stated start
    try:
        content = read_str(text, separator=text[len("LabVIEW Measurement")])
        for number in range(content["Segments"]):
            name = source.name + (f", segment {number + 1}" if content["Segments"] > 1 else "")
            yield from _channels(name, content[number], content, zeros, options)
    except InputError:
        raise
    except Exception as error:  # lvm_read passes on whatever a damaged file makes it meet
        cause = f"its header lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{source.name}: cannot read it as LVM: {cause}") from None


def _channels(
    name: str,
    segment: dict[str, Any],
    header: dict[str, Any],
    zeros: dict[tuple[str, str], float],
    options: ReadOptions,
) -> Iterator[Table]:
    data, seconds = segment["data"], None
    has_x = header.get("X_Columns", "One") != "No"
    for index, heading in enumerate(segment["Channel names"] if len(data) else ()):
        if heading == "X_Value":
            seconds = data[:, index]
        if heading in ("X_Value", "Comment", "") or index >= data.shape[1]:
            continue
        own = {k: v[index - has_x] for k, v in segment.items() if k in _PER_CHANNEL}
        if own.get("X_Dimension", "Time") != "Time":
            raise InputError(f"{name}: its X values are not times")
        x = own["X0"] + own["Delta_X"] * np.arange(len(data)) if seconds is None else seconds
        table = numbered_table(
            name, [Column(heading, pa.array(data[:, index]), own.get("Y_Unit_Label", ""))]
        )
        start = f"{own['Date']} {own['Time']}"
        if np.nanmax(x) > _ABSOLUTE:
            times = _EPOCH + duration(x)
        else:
            written = read_times(table, Column("Date", pa.array([start])), None)
            zone = zone_named((options.layout and options.layout.timezone) or options.timezone)
            zero = zeros.setdefault((heading, start), own.get("X0", 0))
            times = instant_of(table, written, zone) + duration(x - zero)
        table.columns.insert(0, Column("time", pa.array(times, pa.timestamp("us", "UTC"))))
        yield table
