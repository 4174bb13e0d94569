"""The headings, units and first row of a table of readings in delimited text."""

import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise, zip_longest

from spanwatch.common.errors import InputError
from spanwatch.formats.apply.shapes import heading_date
from spanwatch.formats.guess.statements import CAMPBELL
from spanwatch.formats.headings import (
    Headings,
    NoTableError,
    Row,
    find_headings,
    is_number,
    shape,
    usual_width,
)
from spanwatch.formats.table import setting
from spanwatch.formats.text import HEAD_LINES
from spanwatch.formats.times import is_clock, is_date
from spanwatch.formats.units import known_unit
from spanwatch.formats.vocabulary import is_time_name, roles
from spanwatch.site.layout import Layout

_WORD = re.compile(r"[^-+\d.,:eE ]")
_STACKED = 3  # rows on either side of the headings that may be part of them


def find_table(name: str, text: str, layout: Layout) -> Headings | None:
    """None if the text has headings but no data yet. Its `line` is None if it has no headings."""
    separator = "\t" if layout.separator == " " else layout.separator  # `spaced` has made them so
    found = find_headings(name, text, is_time_heading, separator)
    rows = found.head
    if (declared := max((*layout.heading_lines, layout.unit_line or 0))) > len(rows):
        return None
    line = min(layout.heading_lines) - 1 if layout.heading_lines else _dates_line(rows, found)
    end = max(declared, 0 if line is None else line + 1)
    data = [n for n in range(end, len(rows)) if _is_data(rows[n], rows[line or 0])]
    if not data:
        if len(rows) < HEAD_LINES and any(is_time_name(cell) for row in rows for cell in row):
            return None
        raise NoTableError(
            f"{name}: found no rows with a time and readings, separated by commas, semicolons, "
            f"tabs or spaces, in the first {HEAD_LINES} lines"
        )
    width, below = usual_width([rows[n] for n in data]), rows[end : data[0]]
    if line is not None and not layout.heading_lines and not found.is_recognised:
        is_title = sum(map(bool, rows[line])) < 2 < width
        line = None if is_title or (layout.columns and len(rows[line]) < width) else line
    if line is None and not layout.columns:
        raise NoTableError(
            f"{name}, line {data[0] + 1}: the data needs a row of column names above it; "
            + setting("columns", "time,joint,deck")
        )
    units = rows[layout.unit_line - 1] if layout.unit_line else _units(rows, below)
    if layout.columns:
        names = list(layout.columns)
        if len(names) > width or any(rows[data[0]][len(names) :]):
            cause = f"the row has {width} fields, but the layout names {len(names)} columns"
            raise InputError(f"{name}, line {data[0] + 1}: {cause}")
    elif layout.heading_lines:
        names = _joined([rows[number - 1] for number in sorted(layout.heading_lines)])
    else:
        start = line or 0
        above = rows[max(start - _STACKED, 0) : start]
        names = _stacked(rows[start], above, [row for row in below if row is not units])
    units = [re.sub(r"^[(\[](.*)[)\]]$", r"\1", unit) for unit in units[: len(names)]]
    return replace(found, names=names, units=units, skip=data[0], width=width, line=line)


def is_time_heading(row: Row) -> bool:
    """Asked of every row of a file's start, so rows of data must be told quickly."""
    if not _WORD.search("".join(row)) or sum(map(bool, row)) < 2 or is_date(row[0]):
        return False
    words = list(filter(_WORD.search, row))
    if not any(map(is_time_name, words)):
        parts = set().union(*map(roles, words))
        if "year" not in parts or not parts & {"day", "day-of-year"}:
            return False
    return not any(is_date(cell) or is_clock(cell) for cell in row)


def _is_data(row: Row, headings: Row) -> bool:
    """Under dates, a row may have a name and few numbers."""
    if shape(row):
        return True
    return any(is_number(c) and heading_date(h) for c, h in zip(row, headings, strict=False))


def _dates_line(rows: list[Row], found: Headings) -> int | None:
    """A row that ends in dates with numbers below them, or else the one that was found."""
    filled = [(line, row) for line, row in enumerate(rows[:30]) if any(row)]
    for (line, row), (_, below) in pairwise(filled):
        if found.is_recognised and line > (found.line or 0):
            break
        under = [cell for heading, cell in zip(row, below, strict=False) if heading_date(heading)]
        if len(under) > 1 and any(map(is_number, under)) and not any(map(heading_date, under)):
            return line
    return found.line


def _units(rows: list[Row], below: list[Row]) -> Row:
    """Campbell's second row of headings is one of units, however odd they are."""
    is_toa5 = any(row[:1] == [CAMPBELL[0]] for row in rows[:HEAD_LINES])
    return next((row for row in below if is_toa5 or any(map(known_unit, row))), [])


def _stacked(names: Row, above: list[Row], below: list[Row]) -> Row:
    """Where headings repeat or are missing, joined with the rows beside them that mend that."""
    stack = [names]
    for row, is_above in [(row, False) for row in below[:_STACKED]] + [
        (r, True) for r in above[::-1]
    ]:
        tried = [row, *stack] if is_above else [*stack, row]
        if _faults(_joined(stack)) and len(row) > 1:
            stack = tried if _faults(_joined(tried)) < _faults(_joined(stack)) else stack
    return _joined(stack)


def _faults(names: Row) -> int:
    """Repeated headings, and missing ones between others. Several clocks may share theirs."""
    inner = "\t".join(names).strip("\t").split("\t")
    uses = Counter(name for name in names if name and not is_time_name(name))
    return uses.total() - len(uses) + inner.count("")


def _joined(stack: list[Row]) -> Row:
    """A heading above the lowest row spans the empty cells on its right, as merged cells do."""
    if len(stack) == 1:
        return stack[0]
    names, spans = [], [""] * len(stack)
    for cells in zip_longest(*stack, fillvalue=""):
        if own := next((cell for cell in cells if is_time_name(cell)), None):
            names.append(own)
            spans = [cell if not is_time_name(cell) else "" for cell in cells]
            continue
        spans = [cell or span for cell, span in zip(cells, spans, strict=True)]
        words = [*spans[:-1], cells[-1]] if any(cells) else []
        names.append("_".join(dict.fromkeys(filter(None, words))))
    return names
