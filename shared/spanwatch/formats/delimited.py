"""CSV and its kin, which include Campbell's TOA5 files and HOBOware's exports."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise

import pyarrow as pa

from spanwatch.formats.body import Body
from spanwatch.formats.cell_types import guess_types
from spanwatch.formats.files import Source
from spanwatch.formats.headings import Headings, shape, split_line
from spanwatch.formats.layout import find_layout, is_toa5
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.spaced import as_tabs, is_spaced
from spanwatch.formats.table import Column, Table
from spanwatch.formats.text import HEAD_LINES, line_start, text_pieces, unwrap_cells
from spanwatch.formats.vocabulary import is_time_name

_HOBO_HEADING = re.compile(
    r"(?P<what>[^,(]+)(?:, (?P<unit>[^(]+))? \(LGR S/N: (?P<logger>\w+)"
    r"(?:, SEN S/N: (?P<sensor>[\w-]+))?(?:, LBL: (?P<label>.*))?\)"
)


def read_tables(source: Source, options: ReadOptions) -> Iterator[Table]:
    return tables_in(source.name, text_pieces(source, options.encoding), options)


def tables_in(name: str, pieces: Iterator[str], options: ReadOptions) -> Iterator[Table]:
    """A table for each row of headings: files that were joined may differ in their columns."""
    pieces = map(unwrap_cells, pieces)
    first = next(pieces, "")
    if is_spaced(name, first):
        first, pieces = as_tabs(first), map(as_tabs, pieces)
    if not (first_layout := find_layout(name, first)):
        return
    body: Body | None = None
    waiting, lines_above = "", 0
    for text, ends_table in _sections(first, pieces, first_layout):
        if body is None:
            waiting += text
            if not ends_table and line_start(waiting, HEAD_LINES) < 0:
                continue
            text, waiting = waiting, ""
            if not (layout := find_layout(name, text) if lines_above else first_layout):
                lines_above += text.count("\n")
                continue
            body = Body(
                name, layout, lines_above, guess_types(layout, options.decimal), options.most_cells
            )
            text = text[line_start(text, layout.skip) :]
        if text:
            table = body.read(text)
            if is_toa5(first) and not text.endswith("\n") and len(table.lines):
                table.keep(table.lines != body.lines)
                table.note(f"line {body.lines} was set aside, as the logger had not finished it")
            table.columns = [_shorten_hobo_heading(column) for column in table.columns]
            yield table
        if ends_table:
            if not options.lenient:
                body.finish()
            lines_above, body = body.lines, None


def last_headings(name: str, text: str) -> str | None:
    """The lines above the last table's data, under which appended rows are to be read."""
    plain = as_tabs(text) if is_spaced(name, text) else text
    if not (layout := find_layout(name, plain)):
        return None
    start = max(_repeated_headings(plain, layout, layout.skip), default=0)
    found = find_layout(name, plain[start:]) if start else layout
    rest = text[line_start(text, plain.count("\n", 0, start)) :]
    return rest[: line_start(rest, found.skip)] if found else rest


def _sections(first: str, later: Iterator[str], layout: Headings) -> Iterator[tuple[str, bool]]:
    """The pieces, cut again above each row of headings, and whether a table ends with each."""
    for number, text in enumerate(chain([first], later)):
        starts = [0, *_repeated_headings(text, layout, 0 if number else layout.skip)]
        for start, end in pairwise(starts):
            yield text[start:end], True
        yield text[starts[-1] :], False
    yield "", True


def _repeated_headings(text: str, layout: Headings, skip: int) -> Iterator[int]:
    """Where each line that names the time column starts, below the first `skip` lines."""
    heading = next(filter(is_time_name, layout.names), None) or max(layout.names, key=len)
    position = line_start(text, skip)
    if any(text.find(letter, position) < 0 for letter in heading):  # far quicker than a search
        return
    as_cell = re.compile(rf'{re.escape(heading)}"? *(?:[{layout.separator}\n]|$)')
    while position < len(text) and (found := as_cell.search(text, position)):
        start = text.rfind("\n", 0, found.start()) + 1
        position = text.find("\n", found.start()) + 1 or len(text)
        cells = split_line(text[start:position], layout.separator)
        if heading in cells and len(cells) > 1 and not shape(cells):
            yield start + (text[start] == "\ufeff")


def _shorten_hobo_heading(column: Column) -> Column:
    """Shorten `Temp, °C (LGR S/N: 1, SEN S/N: 2, LBL: deck)` to `Temp_2_deck`, in °C."""
    match = _HOBO_HEADING.fullmatch(column.name)
    if not match:
        return column
    if not match["sensor"]:  # an event, such as "Host Connected"
        return Column("", pa.nulls(len(column.cells)))
    name = "_".join(filter(None, match.group("what", "sensor", "label")))
    return Column(name, column.cells, match["unit"] or "")
