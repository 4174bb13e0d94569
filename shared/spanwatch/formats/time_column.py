"""Which column of a table holds the times."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from spanwatch.formats.calendar_columns import join_clock, join_date
from spanwatch.formats.table import Column, Table, listing, matches, quote
from spanwatch.formats.times import CLOCK, is_date
from spanwatch.formats.vocabulary import is_time_name, roles

_CLOCK = re.compile(CLOCK, re.IGNORECASE)
_ZONE = re.compile(r"[A-Z]{2,4}[TZ]|(?:UTC|GMT)?[+-]\d\d:?\d\d|UTC")


def side_by_side(table: Table) -> list[Table]:
    """The tables in one such as `time 1, joint, time 2, deck`, which has several clocks."""
    starts = [
        index for index, column in enumerate(table.columns) if _mostly(is_date, column.sample())
    ]
    ends = [*starts[1:], len(table.columns)]
    names = {re.sub(r"[\W\d_]", "", table.columns[index].name) for index in starts}
    if len(starts) < 2 or starts[0] or len(names) > 1 or 1 in np.subtract(ends, starts):
        return [table]
    return [replace(table, columns=table.columns[a:b]) for a, b in zip(starts, ends, strict=True)]


def take_time_column(table: Table) -> Column:
    """The column of times. It is removed from the table, as are rows with no time."""
    samples = {column: column.sample() for column in table.columns}
    dated = [column for column, cells in samples.items() if _mostly(is_date, cells)]
    clocks = [column for column, cells in samples.items() if _mostly(_CLOCK.fullmatch, cells)]
    named = [column for column in table.columns if is_time_name(column.name)]
    if not dated and set(named) <= set(clocks):
        dated = join_date(table)
    short = [column for column in table.columns[:1] if "short time" in roles(column.name)]
    candidates = sorted(dated, key=lambda column: column not in named) + named + short
    time = next((column for column in candidates if column not in clocks), None)
    if time is None:
        headings = listing([column.name for column in table.columns])
        raise table.error(f'none of the columns {headings} holds dates; name the times "time"')

    used = [time]
    if _lacks_clock(time):
        partners = [c for c in clocks + named if c is not time and c not in dated]
        used += partners[:1] or join_clock(table)
    if len(used) > 1:
        _add_clock(time, used[1])
    for zone in [column for column in table.columns if "zone" in roles(column.name)][:1]:
        if _mostly(_ZONE.fullmatch, zone.sample()) and not _has_zone(time):
            used.append(zone)
            time.cells = pc.binary_join_element_wise(time.text(), zone.text(), " ")
    spare = [column for column in dict.fromkeys(dated + clocks + named) if column not in used]
    if spare:
        others = listing([column.name for column in spare])
        table.note(f"times were read from {quote(time.name)}, and {others} left out")

    _drop_rows_without_time(table, time)
    table.columns = [column for column in table.columns if column not in used + spare]
    return time


def _mostly(test: Callable[[str], object], cells: list[str]) -> bool:
    return bool(cells) and 2 * sum(bool(test(cell)) for cell in cells) >= len(cells)


def _has_zone(column: Column) -> bool:
    """Unix time needs none."""
    cells = column.sample()
    return not cells or any(re.search(r"\d{9}|:.*(?:[+-]|Z|[A-Z]{3})", cell) for cell in cells)


def _lacks_clock(column: Column) -> bool:
    """A spreadsheet gives a bare date the time 00:00, and Unix time is a long number."""
    days = [
        re.sub(r"00:00:00(?:\.0+)?(?![.,\d])", "", cell) for cell in column.sample(numbers=True)
    ]
    return not any(re.search(r"\d:\d|\d{9}|^\d+[.,]\d+$", day) for day in days)


def _add_clock(date: Column, clock: Column) -> None:
    days = pc.replace_substring_regex(date.text(), r"[T ]00:00:00(?:\.0+)?$", "")
    joined = pc.binary_join_element_wise(days, clock.text(), " ")
    date.cells = pc.if_else(matches(clock.text(), "") | matches(days, r"\D*"), "", joined)
    date.name, date.unit = f"{date.name} {clock.name}", f"{date.unit} {clock.unit}"


def _drop_rows_without_time(table: Table, time: Column) -> None:
    """Empty rows go silently; totals and remarks go with a note."""
    timed = matches(time.cells, r"(?s).*\d.*") if time.is_text else time.filled()
    rows = np.flatnonzero(~timed)
    if len(rows):
        filled = np.any([Column("", c.cells.take(rows)).filled() for c in table.columns], axis=0)
        if filled.any():
            tally = int(filled.sum()), "row"
            table.note("set aside # with no time", rows[filled][0], tally=tally)
    table.keep(timed)
