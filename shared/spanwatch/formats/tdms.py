"""National Instruments' TDMS."""

import io
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from spanwatch.errors import InputError
from spanwatch.formats.files import File
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.table import Column, Table, numbered_table, quote
from spanwatch.formats.times import duration


def read_tables(file: File, options: ReadOptions) -> Iterator[Table]:
    """A table for each waveform. A name that several groups use gets its group's name too."""
    from nptdms import TdmsFile

    try:
        groups = TdmsFile.read(io.BytesIO(file.data)).groups()
        uses = Counter(channel.name for group in groups for channel in group.channels())
        tables = [table for group in groups for table in _group_tables(file.name, group, uses)]
    except Exception as error:  # npTDMS passes on whatever a damaged file makes it meet
        raise InputError(f"{file.name}: cannot read it as TDMS: {error}") from None
    yield from tables


def _group_tables(file: str, group: Any, uses: Counter[str]) -> Iterator[Table]:
    channels = [channel for channel in group.channels() if len(channel)]
    clocks = [channel for channel in channels if channel.dtype.kind == "M"]
    for channel in channels:
        if channel.dtype.kind == "M":
            continue
        name = channel.name if uses[channel.name] == 1 else f"{group.name}_{channel.name}"
        times = _times(channel, clocks)
        if times is None:
            yield Table.left_out(f"{file}, channel {quote(name)}", "it has no times")
            continue
        time = Column("time", pa.array(times, pa.timestamp("us", "UTC")))  # TDMS times are UTC
        unit = str(channel.properties.get("unit_string", ""))
        yield numbered_table(file, [time, Column(name, pa.array(channel[:]), unit)])


def _times(channel: Any, clocks: list[Any]) -> np.ndarray | None:
    """From the group's channel of timestamps, or else from the waveform's start and step."""
    for clock in clocks:
        if len(clock) == len(channel):
            return clock[:].astype("datetime64[us]")
    stated = channel.properties
    if "wf_start_time" not in stated or "wf_increment" not in stated:
        return None
    seconds = stated.get("wf_start_offset", 0) + stated["wf_increment"] * np.arange(len(channel))
    start = stated["wf_start_time"].astype("datetime64[us]")
    is_relative = start < np.datetime64("1905")  # LabVIEW's zero stands for "no start"
    return None if is_relative else start + duration(seconds)
