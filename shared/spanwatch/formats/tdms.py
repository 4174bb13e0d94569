"""National Instruments' TDMS."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from spanwatch.common.errors import InputError
from spanwatch.formats.files import Source
from spanwatch.formats.number_times import duration
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.table import PIECE_CELLS, Column, Table, numbered_table, quote


class _Waveform(NamedTuple):
    start: np.datetime64
    offset: float  # in seconds, as is the step
    step: float


def read_tables(source: Source, options: ReadOptions) -> Iterator[Table]:
    """A table for each clock. A name that several groups use gets its group's name too."""
    from nptdms import TdmsFile

    with source.open_to_seek() as stream:
        try:
            groups = TdmsFile.open(stream).groups()
            uses = Counter(channel.name for group in groups for channel in group.channels())
            for group in groups:
                yield from _group_tables(source.name, group, uses)
        except Exception as error:  # npTDMS passes on whatever a damaged file makes it meet
            raise InputError(f"{source.name}: cannot read it as TDMS: {error}") from None


def _group_tables(file: str, group: Any, uses: Counter[str]) -> Iterator[Table]:
    channels = [channel for channel in group.channels() if len(channel)]
    stamps = [channel for channel in channels if channel.dtype.kind == "M"]
    tables: dict[tuple[Any, int], dict[str, Any]] = {}  # channels, by their clock and length
    for channel in channels:
        if channel.dtype.kind == "M":
            continue
        name = channel.name if uses[channel.name] == 1 else f"{group.name}_{channel.name}"
        if (clock := _clock(channel, stamps)) is None:
            yield Table.left_out(f"{file}, channel {quote(name)}", "it has no times")
        else:
            tables.setdefault((clock, len(channel)), {})[name] = channel
    for (clock, length), members in tables.items():
        size = PIECE_CELLS // (len(members) + 1)
        for start in range(0, length, size):
            rows = slice(start, min(start + size, length))
            times = pa.array(_times(clock, rows), pa.timestamp("us", "UTC"))  # TDMS times are UTC
            columns = [
                Column(
                    name, pa.array(channel[rows]), str(channel.properties.get("unit_string", ""))
                )
                for name, channel in members.items()
            ]
            yield numbered_table(file, [Column("time", times), *columns], start)


def _clock(channel: Any, stamps: list[Any]) -> Any:
    """The group's channel of timestamps, or else the waveform's start and step, or else None."""
    for clock in stamps:
        if len(clock) == len(channel):
            return clock
    stated = channel.properties
    if "wf_start_time" not in stated or "wf_increment" not in stated:
        return None
    start = stated["wf_start_time"].astype("datetime64[us]")
    if start < np.datetime64("1905"):  # LabVIEW's zero stands for "no start"
        return None
    return _Waveform(start, stated.get("wf_start_offset", 0), stated["wf_increment"])


def _times(clock: Any, rows: slice) -> np.ndarray:
    if isinstance(clock, _Waveform):
        return clock.start + duration(clock.offset + clock.step * np.arange(rows.start, rows.stop))
    return clock[rows].astype("datetime64[us]")
