"""CSV and its kin, which include Campbell's TOA5 files and HOBOware's exports."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import pyarrow as pa

from spanwatch.common.errors import InputError
from spanwatch.formats.body import Body
from spanwatch.formats.cell_types import guess_types
from spanwatch.formats.files import Source, not_text
from spanwatch.formats.guess.statements import CAMPBELL, stated_origin
from spanwatch.formats.guess.text import find_table
from spanwatch.formats.headings import Headings
from spanwatch.formats.number_times import is_compact, is_unix
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.sections import sections
from spanwatch.formats.spaced import as_tabs, is_spaced
from spanwatch.formats.table import Column, Table
from spanwatch.formats.text import HEAD_LINES, UNREADABLE, line_start, text_pieces, unwrap_cells
from spanwatch.formats.times import is_clock, is_date
from spanwatch.formats.vocabulary import roles
from spanwatch.site.layout import Layout

_HOBO_HEADING = re.compile(
    r"(?P<what>[^,(]+)(?:, (?P<unit>[^(]+))? \(LGR S/N: (?P<logger>\w+)"
    r"(?:, SEN S/N: (?P<sensor>[\w-]+))?(?:, LBL: (?P<label>.*))?\)"
)
_CAMPBELL_OVERFLOW = 7999  # the largest of its two-byte numbers


def read_tables(source: Source, options: ReadOptions) -> Iterator[Table]:
    return tables_in(source.name, text_pieces(source, options.encoding, mark_bad=True), options)


def tables_in(name: str, pieces: Iterator[str], options: ReadOptions) -> Iterator[Table]:
    """A table for each row of headings: runs or files that were joined may differ in columns."""
    layout = options.layout or Layout()
    pieces = map(unwrap_cells, pieces)
    first = next(pieces, "")
    if UNREADABLE in first.partition("\n")[0]:
        raise not_text(name, 1, options.encoding)
    if spaced := is_spaced(name, first, layout):
        first, pieces = as_tabs(first), map(as_tabs, pieces)
    if not (opening := find_table(name, first, layout)):
        return
    is_campbell = opening.head[0][:1] in [[mark] for mark in CAMPBELL]
    body: Body | None = None
    waiting, lines_above = "", 0
    for text, ends_table in sections(chain([first], pieces), opening):
        if body is None:
            waiting += text
            if not ends_table and line_start(waiting, HEAD_LINES) < 0:
                continue
            text, waiting = waiting, ""
            if not (found := _later_table(name, text, layout, opening) if lines_above else opening):
                lines_above += text.count("\n")
                continue
            above = found.head[: found.skip if found.line is None else found.line]
            _check_text(name, text[: line_start(text, found.skip)], lines_above, options)
            types = guess_types(found, options.decimal, layout.named_columns)
            body = Body(name, found, lines_above, types, options.most_cells, options.encoding)
            origin = stated_origin(above)
            text = text[line_start(text, found.skip) :]
        if text:
            table = body.read(text)
            if is_campbell and not text.endswith("\n") and len(table.lines):
                table.keep(table.lines != body.lines)
                table.note(f"line {body.lines} was set aside, as the logger had not finished it")
            yield replace(
                table,
                columns=[_shorten_hobo_heading(column) for column in table.columns],
                separator=" " if spaced else table.separator,
                above=above,
                origin=origin,
                has_headings=body.headings.line is not None,
                overflow=_CAMPBELL_OVERFLOW if is_campbell else None,
            )
        if ends_table:
            if not options.lenient:
                body.finish()
            lines_above, body = body.lines, None


def last_headings(name: str, text: str, layout: Layout) -> str | None:
    """The lines above the last table's data, under which appended rows are to be read."""
    plain = as_tabs(text) if is_spaced(name, text, layout) else text
    if not (opening := find_table(name, plain, layout)):
        return None
    start = sum(len(part) for part, ends_table in sections(iter([plain]), opening) if ends_table)
    found = _later_table(name, plain[start:], layout, opening) if start else opening
    rest = text[line_start(text, plain.count("\n", 0, start)) :]
    return rest[: line_start(rest, found.skip)] if found else rest


def has_undated_rows(text: str) -> bool:
    """Whether rows have a clock alone, so that their day depends on all the rows before."""
    with suppress(InputError):
        plain = as_tabs(text) if is_spaced("", text, Layout()) else text
        if found := find_table("", plain, Layout()):
            row = found.head[found.skip]
            dates = (
                c for c in row if is_compact(c) or is_unix(c) or (is_date(c) and not is_clock(c))
            )
            has_year = any("year" in roles(name) for name in found.names)
            return any(map(is_clock, row)) and not any(dates) and not has_year
    return False


def _later_table(name: str, text: str, layout: Layout, opening: Headings) -> Headings | None:
    """A layout's line numbers hold for the first table, and for later ones that start alike."""
    found = find_table(
        name, text, layout.model_copy(update={"heading_lines": (), "unit_line": None})
    )
    if found and (layout.heading_lines or layout.unit_line):
        own, first = (each.head[each.line or 0 : each.skip] for each in (found, opening))
        if own[-1:] == first[-1:]:
            return replace(found, names=opening.names, units=opening.units)
    return found


def _check_text(name: str, headings: str, lines_above: int, options: ReadOptions) -> None:
    if (place := headings.find(UNREADABLE)) >= 0:
        raise not_text(name, lines_above + headings.count("\n", 0, place) + 1, options.encoding)


def _shorten_hobo_heading(column: Column) -> Column:
    """Shorten `Temp, °C (LGR S/N: 1, SEN S/N: 2, LBL: deck)` to `Temp_2_deck`, in °C."""
    match = _HOBO_HEADING.fullmatch(column.name)
    if not match:
        return column
    if not match["sensor"]:  # an event, such as "Host Connected"
        return Column("", pa.nulls(len(column.cells)))
    name = "_".join(filter(None, match.group("what", "sensor", "label")))
    return Column(name, column.cells, match["unit"] or "")
