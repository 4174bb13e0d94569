"""CSV and its kin, which include Campbell's TOA5 files and HOBOware's exports."""

import re
from collections.abc import Iterator
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from spanwatch.errors import InputError
from spanwatch.formats.files import File
from spanwatch.formats.layout import MAX_LINE, Layout, find_layout, is_toa5, shape, split_line
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.table import Column, Table, count, quote
from spanwatch.formats.times import is_time_name

MAX_BROKEN_SHARE = 0.01  # of rows with the wrong number of fields

_HOBO_HEADING = re.compile(
    r"(?P<what>[^,(]+)(?:, (?P<unit>[^(]+))? \(LGR S/N: (?P<logger>\w+)"
    r"(?:, SEN S/N: (?P<sensor>[\w-]+))?(?:, LBL: (?P<label>.*))?\)"
)


def read_tables(file: File, options: ReadOptions) -> Iterator[Table]:
    return tables_in(file.name, file.text(options.encoding))


def tables_in(name: str, text: str) -> Iterator[Table]:
    """A table for each row of headings: files that were joined may differ in their columns."""
    layout = find_layout(name, text)
    if layout is None:
        return
    starts = [0, *_repeated_headings(text, layout), len(text)]
    lines_above = 0
    for start, end in pairwise(starts):
        section = text[start:end]
        if found := (find_layout(name, section) if start else layout):
            table = read_body(name, section, found, lines_above)
            if is_toa5(text) and not section.endswith("\n") and len(table.lines):
                last = lines_above + section.count("\n") + 1
                table.keep(table.lines != last)
                table.note(f"line {last} was set aside, as the logger had not finished it")
            table.columns = [_shorten_hobo_heading(column) for column in table.columns]
            yield table
        lines_above += section.count("\n")


def read_body(name: str, text: str, layout: Layout, lines_above: int = 0) -> Table:
    """The rows below the headings, as text."""
    first_line = lines_above + layout.skip + 1
    named = max(index for index, heading in enumerate(["?", *layout.names]) if heading)
    odd: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        odd[first_line + row.number - 1] = row.text
        return "skip"

    body = pa.py_buffer(text.encode())[len(text[: _line_start(text, layout.skip)].encode()) :]
    keys = [str(index) for index in range(max(named, layout.width))]
    try:
        cells = csv.read_csv(
            body,
            csv.ReadOptions(column_names=keys, use_threads=False, block_size=8 * MAX_LINE),
            csv.ParseOptions(
                delimiter=layout.separator, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        raise InputError(f"{name}: cannot read the table: {quote(error)}") from None
    lines = np.arange(cells.num_rows + len(odd)) + first_line
    last_line = lines_above + text.count("\n") + (not text.endswith("\n"))
    if lines[-1] < last_line:
        raise _open_quote(name, text, layout, lines_above)
    headings = zip_longest(layout.names, layout.units, fillvalue="")
    described = [*headings, *[("", "")] * len(keys)]
    columns = [
        Column(heading, column, unit)
        for (heading, unit), column in zip(described, cells.columns, strict=False)
    ]
    table = Table(name, columns, np.setdiff1d(lines, list(odd)), separator=layout.separator)
    for column in columns[len(layout.names) :]:
        if column.cells.null_count < len(column.cells):
            row = int(column.cells.is_valid().to_numpy().argmax())
            cause = f"the row has {len(keys)} fields, but there are {len(layout.names)} headings"
            raise table.error(cause, row)
    _report_odd_rows(table, odd, last_line)
    return table


def _report_odd_rows(table: Table, odd: dict[int, str], last_line: int) -> None:
    """Remarks and a few broken rows, such as a power cut leaves, are set aside."""
    rows = {line: split_line(text, table.separator) for line, text in odd.items()}
    rows = {line: cells for line, cells in rows.items() if any(cells)}
    broken = [line for line, cells in rows.items() if shape(cells) and line != last_line]
    width = len(table.columns)
    if len(broken) > MAX_BROKEN_SHARE * len(table.lines):
        raise InputError(
            f"{table.file}, line {broken[0]}: the row has {len(rows[broken[0]])} fields, "
            f"but the table has {width} columns"
        )
    if rows:
        line = min(rows)
        table.notes.append(
            f"{table.file}, line {line}: set aside {count(len(rows), 'line')} without the "
            f"table's {width} fields, such as {quote(odd[line])}."
        )


def _open_quote(name: str, text: str, layout: Layout, lines_above: int) -> InputError:
    lines = enumerate(text.split("\n")[layout.skip :], lines_above + layout.skip + 1)
    line = next((number for number, content in lines if content.count('"') % 2), lines_above + 1)
    return InputError(f"{name}, line {line}: a quotation mark is not closed on its line")


def _repeated_headings(text: str, layout: Layout) -> Iterator[int]:
    """Where each later line that names the time column starts."""
    heading = next(filter(is_time_name, layout.names), None) or max(layout.names, key=len)
    position = _line_start(text, layout.skip)
    as_cell = re.compile(rf'{re.escape(heading)}"? *(?:[{layout.separator}\n]|$)')
    while found := as_cell.search(text, position):
        start = text.rfind("\n", 0, found.start()) + 1
        position = text.find("\n", found.start()) + 1 or len(text)
        cells = split_line(text[start:position].lstrip("\ufeff"), layout.separator)
        if heading in cells and len(cells) > 1 and not shape(cells):
            yield start + (text[start] == "\ufeff")


def _line_start(text: str, lines_above: int) -> int:
    position = 0
    for _ in range(lines_above):
        position = text.index("\n", position) + 1
    return position


def _shorten_hobo_heading(column: Column) -> Column:
    """Shorten `Temp, °C (LGR S/N: 1, SEN S/N: 2, LBL: deck)` to `Temp_2_deck`, in °C."""
    match = _HOBO_HEADING.fullmatch(column.name)
    if not match:
        return column
    if not match["sensor"]:  # an event, such as "Host Connected"
        return Column("", pa.nulls(len(column.cells)))
    name = "_".join(filter(None, match.group("what", "sensor", "label")))
    return Column(name, column.cells, match["unit"] or "")
