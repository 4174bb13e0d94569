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
from spanwatch.formats.table import Column, Table, check_shape, count, quote
from spanwatch.formats.times import is_time_name

MAX_BROKEN_SHARE = 0.01  # of rows with the wrong number of fields
MAX_ODD_LINES = 100_000

# A quoted cell that runs over a few lines, as a spreadsheet saves a wrapped heading or remark.
_WRAPPED_CELL = re.compile(r'"(?<![^,;\t|\n]")[^"\n]*+(?:\n[^"\n]*+){1,5}"(?![^,;\t|\n])')
_HOBO_HEADING = re.compile(
    r"(?P<what>[^,(]+)(?:, (?P<unit>[^(]+))? \(LGR S/N: (?P<logger>\w+)"
    r"(?:, SEN S/N: (?P<sensor>[\w-]+))?(?:, LBL: (?P<label>.*))?\)"
)


def read_tables(file: File, options: ReadOptions) -> Iterator[Table]:
    return tables_in(file.name, file.text(options.encoding))


def tables_in(name: str, text: str) -> Iterator[Table]:
    """A table for each row of headings: files that were joined may differ in their columns."""
    text = unwrap_cells(text)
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
    last_line = lines_above + text.count("\n") + (not text.endswith("\n"))
    lines = np.arange(first_line, last_line + 1)
    named = max((number for number, heading in enumerate(layout.names, 1) if heading), default=0)
    width = max(named, layout.width)
    check_shape(name, len(lines), width)

    body = text[_line_start(text, layout.skip) :].encode()
    cells, odd = _parse(name, body, layout.separator, width, first_line)
    if cells.num_rows + len(odd) < len(lines):
        numbered = zip(lines, body.split(b"\n"), strict=False)
        line = next((number for number, row in numbered if row.count(b'"') % 2), first_line)
        raise InputError(f"{name}, line {line}: a quotation mark is not closed on its line")

    described = zip_longest(layout.names[:width], cells.columns, layout.units[:width], fillvalue="")
    columns = [Column(*each) for each in described]
    table = Table(name, columns, lines[~np.isin(lines, list(odd))], separator=layout.separator)
    for column in columns[len(layout.names) :]:
        if (filled := column.filled()).any():
            cause = f"the row has {width} fields, but there are {len(layout.names)} headings"
            raise table.error(cause, int(filled.argmax()))
    _report_odd_rows(table, odd, last_line)
    return table


def _parse(
    name: str, body: bytes, separator: str, width: int, first_line: int
) -> tuple[pa.Table, dict[int, str]]:
    """The rows that have `width` fields, and the text of the others by line."""
    odd: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        odd[first_line + row.number - 1] = row.text
        return "skip" if len(odd) <= MAX_ODD_LINES else "error"

    keys = [str(index) for index in range(width)]
    try:
        cells = csv.read_csv(
            pa.py_buffer(body),
            # Only a single thread knows the line numbers.
            csv.ReadOptions(column_names=keys, use_threads=False, block_size=8 * MAX_LINE),
            csv.ParseOptions(
                delimiter=separator, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        if len(odd) > MAX_ODD_LINES:
            cause = f"this and {MAX_ODD_LINES:,} more rows do not have the table's {width} fields"
            raise InputError(f"{name}, line {min(odd)}: {cause}") from None
        raise InputError(f"{name}: cannot read the table: {quote(error)}") from None
    return cells, odd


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


def unwrap_cells(text: str) -> str:
    """Put each row on one line, followed by enough empty ones to keep the line numbers."""
    marked = _WRAPPED_CELL.sub(lambda cell: cell[0].replace("\n", "\r"), text)
    return re.sub(r"\r.*", lambda m: m[0].replace("\r", " ") + "\n" * m[0].count("\r"), marked)


def last_headings(name: str, text: str) -> str | None:
    """The lines above the last table's data, under which appended rows are to be read."""
    layout = find_layout(name, text)
    if layout is None:
        return None
    for start in reversed(list(_repeated_headings(text, layout))):
        found = find_layout(name, text[start:])
        return text[start : start + _line_start(text[start:], found.skip) if found else None]
    return text[: _line_start(text, layout.skip)]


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
