"""Find a table of readings in delimited text: its headings, units and first row of data."""

import re
from dataclasses import replace

from spanwatch.formats.headings import Headings, NoTableError, find_headings, shape, usual_width
from spanwatch.formats.text import HEAD_LINES
from spanwatch.formats.times import is_date
from spanwatch.formats.units import known_unit
from spanwatch.formats.vocabulary import is_time_name, roles

_WORD = re.compile(r"[^-+\d.,:eE ]")
_TOA5 = re.compile(r'"?TOA5\b')


def is_toa5(text: str) -> bool:
    return bool(_TOA5.match(text))


def find_layout(name: str, text: str) -> Headings | None:
    """The layout, or None if the text has headings but no data."""
    found = find_headings(name, text, is_time_heading)
    rows = found.head
    data = [line for line in range(found.skip, len(rows)) if shape(rows[line])]
    if not data:
        if len(rows) < HEAD_LINES and any(is_time_name(cell) for row in rows for cell in row):
            return None
        raise NoTableError(
            f"{name}: found no rows with a time and readings, separated by commas, semicolons, "
            f"tabs or spaces, in the first {HEAD_LINES} lines"
        )
    if not found.names:
        raise NoTableError(
            f"{name}, line {data[0] + 1}: the data needs a row of column names above it"
        )
    below = rows[found.skip : data[0]]
    units = next((row for row in below if is_toa5(text) or any(map(known_unit, row))), [])
    units = [re.sub(r"^[(\[](.*)[)\]]$", r"\1", unit) for unit in units[: len(found.names)]]
    return replace(found, units=units, skip=data[0], width=usual_width([rows[n] for n in data]))


def is_time_heading(row: list[str]) -> bool:
    if not _WORD.search("".join(row)) or any(map(is_date, row)) or sum(map(bool, row)) < 2:
        return False
    return any(map(is_time_name, row)) or {"year", "month", "day"} <= set().union(*map(roles, row))
