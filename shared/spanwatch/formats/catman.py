"""HBM catman's ASCII export, whose time channels count seconds from a start in the header."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa

from spanwatch.common.errors import InputError
from spanwatch.formats.body import Body
from spanwatch.formats.files import Source
from spanwatch.formats.headings import Headings, split_line
from spanwatch.formats.number_times import duration
from spanwatch.formats.numbers import decimal_mark, read_numbers
from spanwatch.formats.options import DecimalMark, ReadOptions
from spanwatch.formats.table import Column, Table, matches
from spanwatch.formats.text import head_lines, line_start, text_pieces
from spanwatch.formats.times import read_times
from spanwatch.formats.zones import instant_of, zone_named
from spanwatch.site.layout import Layout

ENCODING = "cp1252"  # catman is a Windows program


def read_tables(source: Source, options: ReadOptions) -> Iterator[Table]:
    """For each piece, a table for each time channel, with the channels that follow it."""
    pieces = text_pieces(source, options.encoding or ENCODING)
    first = next(pieces)
    layout, starts, start_line = _read_header(source.name, head_lines(source.name, first))
    body, mark = Body(source.name, layout), options.decimal
    for text in chain([first[line_start(first, layout.skip) :]], pieces):
        table = body.read(text)
        mark = mark or decimal_mark(table, table.columns)
        yield from _groups(table, starts, start_line, mark, options)
    body.finish()


def _groups(
    table: Table, starts: list[str], start_line: int, mark: DecimalMark, options: ReadOptions
) -> Iterator[Table]:
    named = [column for column in table.columns if column.name]
    clocks = [index for index, column in enumerate(named) if column.unit == "s"]
    if clocks[:1] != [0] or len(starts) < len(named):
        raise table.error("export it with a time channel, in seconds, before the other channels")

    for first, end in zip(clocks, [*clocks[1:], len(named)], strict=True):
        notes = [] if first else table.notes
        group = replace(table, columns=named[first:end], decimal=mark, continues=False, notes=notes)
        group.keep(~matches(named[first].text(), ""))  # a slower channel ends sooner
        seconds = read_numbers(group, named[first], mark)
        if seconds is None or not (np.abs(seconds) < 1e10).all():
            raise group.error("it does not hold seconds", column=named[first])
        header = replace(group, lines=np.array([start_line]), garbled=None)
        times = _start(header, starts[first], options) + duration(seconds)
        group.columns[0] = Column("time", pa.array(times, pa.timestamp("us", "UTC")))
        yield group


def _read_header(name: str, lines: list[str]) -> tuple[Headings, list[str], int]:
    """The layout, each channel's start, and the line that gives the starts."""
    code = re.search(r"^SEPARATOR: *(\d\d?)\b", "\n".join(lines), re.MULTILINE)
    blank = [index for index, line in enumerate(lines) if not line]
    start = next((index for index, line in enumerate(lines) if line.startswith("T0")), None)
    if not code or code[1] not in ("9", "44", "59") or start is None or len(blank) < 3:
        raise InputError(f"{name}: the catman header is incomplete or has no start time (T0)")
    separator = chr(int(code[1]))
    names, units = (split_line(lines[index + 1], separator) for index in (blank[1], blank[1] + 1))
    skip = blank[2] + 1
    if skip == len(lines):
        raise InputError(f"{name}: it has no readings")
    names = [re.sub(r" CH=\d+$", "", heading) for heading in names]
    layout = Headings(separator, names, units, skip, len(split_line(lines[skip], separator)))
    starts = [cell.partition("=")[2] for cell in split_line(lines[start], separator)]
    return layout, starts, start + 1


def _start(header: Table, cell: str, options: ReadOptions) -> np.datetime64:
    layout = options.layout or Layout()
    local = read_times(
        header, Column("T0", pa.array([cell])), layout.date_order or options.date_order
    )
    return instant_of(header, local, zone_named(layout.timezone or options.timezone))
