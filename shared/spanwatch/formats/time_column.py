"""Which column of a table holds the times."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from spanwatch.formats.table import Column, Table, count, listing, matches, quote
from spanwatch.formats.times import CLOCK, is_date, is_time_name
from spanwatch.formats.units import fold

_CLOCK = re.compile(CLOCK, re.IGNORECASE)


def side_by_side(table: Table) -> list[Table]:
    """The tables in one such as `time 1, joint, time 2, deck`, which has several clocks."""
    starts = [index for index, column in enumerate(table.columns) if _holds_dates(column)]
    ends = [*starts[1:], len(table.columns)]
    names = {re.sub(r"[\W\d_]", "", table.columns[index].name) for index in starts}
    if len(starts) < 2 or starts[0] or len(names) > 1 or 1 in np.subtract(ends, starts):
        return [table]
    return [replace(table, columns=table.columns[a:b]) for a, b in zip(starts, ends, strict=True)]


def take_time_column(table: Table) -> Column:
    """The column of times. It is removed from the table, as are rows with no time."""
    dated = [column for column in table.columns if _holds_dates(column)]
    clocks = [column for column in table.columns if _holds_clock_times(column)]
    named = [column for column in table.columns if is_time_name(column.name)]
    short = [column for column in table.columns[:1] if fold(column.name) in ("t", "ts")]
    candidates = sorted(dated, key=lambda column: column not in named) + named + short
    time = next((column for column in candidates if column not in clocks), None)
    if time is None:
        headings = listing([column.name for column in table.columns])
        raise table.error(f'none of the columns {headings} holds dates; name the times "time"')

    hours = [column for column in table.columns if fold(column.name) == "hour"]
    partners = [c for c in clocks + named + hours if c is not time and c not in dated]
    used = [time]
    if partners and _lacks_clock(time):
        used.append(partners[0])
        _add_clock(time, partners[0])
    spare = [column for column in dict.fromkeys(dated + clocks + named) if column not in used]
    if spare:
        others = listing([column.name for column in spare])
        table.note(f"times were read from {quote(time.name)}, and {others} left out")

    _drop_rows_without_time(table, time)
    table.columns = [column for column in table.columns if column not in used + spare]
    return time


def _holds_dates(column: Column) -> bool:
    return _mostly([is_date(cell) for cell in column.sample()])


def _holds_clock_times(column: Column) -> bool:
    return _mostly([bool(_CLOCK.fullmatch(cell)) for cell in column.sample()])


def _mostly(flags: list[bool]) -> bool:
    return 2 * sum(flags) >= len(flags) > 0


def _lacks_clock(column: Column) -> bool:
    """A spreadsheet gives a bare date the time 00:00, and Unix time is a long number."""
    days = [cell.replace("00:00:00", "") for cell in column.sample(numbers=True)]
    return not any(re.search(r"\d:\d|\d{9}|^\d+[.,]\d+$", day) for day in days)


def _add_clock(date: Column, clock: Column) -> None:
    days = pc.replace_substring_regex(date.text(), r"[T ]00:00:00(?:\.0+)?$", "")
    joined = pc.binary_join_element_wise(days, clock.text(), " ")
    date.cells = pc.if_else(matches(clock.text(), ""), "", joined)
    date.name, date.unit = f"{date.name} {clock.name}", f"{date.unit} {clock.unit}"


def _drop_rows_without_time(table: Table, time: Column) -> None:
    """Empty rows go silently; totals and remarks go with a note."""
    timed = matches(time.cells, r"(?s).*\d.*") if time.is_text else time.filled()
    rows = np.flatnonzero(~timed)
    if len(rows):
        filled = np.any([Column("", c.cells.take(rows)).filled() for c in table.columns], axis=0)
        if filled.any():
            table.note(f"set aside {count(filled.sum(), 'row')} with no time", rows[filled][0])
    table.keep(timed)
