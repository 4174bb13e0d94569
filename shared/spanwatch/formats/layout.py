"""Find the table in delimited text: its separator, headings, units and first row of data."""

import csv
import re
from collections import Counter
from dataclasses import dataclass, field

from spanwatch.common.errors import InputError
from spanwatch.formats.headings import is_time_name, roles
from spanwatch.formats.table import check_shape
from spanwatch.formats.text import HEAD_LINES, head_lines
from spanwatch.formats.times import is_date
from spanwatch.formats.units import known_unit

SEPARATORS = "\t;|,"  # the comma last, since it also marks decimals
_NUMBER = re.compile(r"[+−-]?[.,]?\d[\d.,]*(?:e[+-]?\d+)?", re.IGNORECASE)
_WORD = re.compile(r"[^-+\d.,:eE ]")
_TOA5 = re.compile(r'"?TOA5\b')

Shape = tuple[str, int]  # "date" or "number", and the first column that holds one


class NoTableError(InputError):
    """The text holds nothing that looks like readings."""


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    units: list[str]
    skip: int  # lines above the data
    width: int  # fields in most rows of data
    rows: list[list[str]] = field(default_factory=list)  # the first of those


def is_toa5(text: str) -> bool:
    return bool(_TOA5.match(text))


def split_line(line: str, separator: str) -> list[str]:
    try:
        cells = next(
            csv.reader([line.lstrip("\ufeff")], delimiter=separator, skipinitialspace=True)
        )
    except csv.Error:
        cells = [line]
    return list(map(str.strip, cells))


def shape(cells: list[str]) -> Shape | None:
    """What makes the row look like data, if anything does."""
    if len(cells) < 2:
        return None
    for index, cell in enumerate(cells):
        if is_date(cell):
            return "date", index
    numbers = [index for index, cell in enumerate(cells) if _NUMBER.fullmatch(cell)]
    if numbers and 3 * len(numbers) >= sum(map(bool, cells)):
        return "number", numbers[0]
    return None


def find_layout(name: str, text: str) -> Layout | None:
    """The layout, or None if the text has headings but no data."""
    lines = head_lines(name, text)
    marks = [mark for mark in SEPARATORS if any(mark in line for line in lines)]
    separator = marks[0] if len(marks) == 1 else max(SEPARATORS, key=lambda m: _fit(lines, m))
    rows = [split_line(line, separator) for line in lines]
    check_shape(name, 0, max(map(len, rows), default=0))
    shapes = [shape(row) for row in rows]
    counts = Counter(each for each in reversed(shapes) if each)  # a tie goes to the later rows
    if not counts:
        if len(lines) < HEAD_LINES and any(is_time_name(cell) for row in rows for cell in row):
            return None
        raise NoTableError(
            f"{name}: found no rows with a time and readings, separated by commas, semicolons, "
            f"tabs or spaces, in the first {HEAD_LINES} lines"
        )

    headed = [index for index, row in enumerate(rows) if is_time_heading(row)]
    usual = counts.most_common(1)[0][0]
    first = shapes.index(usual)
    above = [index for index in range(first) if any(rows[index])]
    if not above and not headed:
        raise NoTableError(
            f"{name}, line {first + 1}: the data needs a row of column names above it"
        )
    header = max(above or headed[:1], key=lambda index: (*_heading_merit(rows[index]), index))

    skip = next((index for index in range(header + 1, len(rows)) if shapes[index]), None)
    if skip is None:
        return None
    below = rows[header + 1 : skip]
    units = next((row for row in below if is_toa5(text) or any(map(known_unit, row))), [])
    data = [row for row, kind in zip(rows[skip:], shapes[skip:], strict=True) if kind]
    width = Counter(map(len, data)).most_common(1)[0][0]
    names = rows[header]
    units = [re.sub(r"^[(\[](.*)[)\]]$", r"\1", unit) for unit in units[: len(names)]]
    return Layout(separator, names, units, skip, width, [row for row in data if len(row) == width])


def _fit(lines: list[str], separator: str) -> tuple[int, int]:
    """How many lines look like data, and how many are split at all, by this separator."""
    rows = [split_line(line[:2000], separator) for line in lines if separator in line]
    headings = sum(map(is_time_heading, rows))
    return sum(shape(row) is not None for row in rows) + headings, len(rows)


def is_time_heading(row: list[str]) -> bool:
    if not _WORD.search("".join(row)) or any(map(is_date, row)) or sum(map(bool, row)) < 2:
        return False
    return any(map(is_time_name, row)) or {"year", "month", "day"} <= set().union(*map(roles, row))


def _heading_merit(row: list[str]) -> tuple[bool, bool, int]:
    names = {cell for cell in row if cell and not known_unit(cell)}
    return is_time_heading(row), bool(names) and not shape(row), len(names)
