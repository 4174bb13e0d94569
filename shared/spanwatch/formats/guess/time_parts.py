"""The columns that hold what a date lacks: its clock, AM or PM, or a fraction of a second."""

import re

import numpy as np

from spanwatch.formats.number_times import NUMBER, as_numbers
from spanwatch.formats.spellings import respelt
from spanwatch.formats.table import Column, Table, matches, quote, setting
from spanwatch.formats.times import is_clock, is_date
from spanwatch.formats.units import fold
from spanwatch.formats.vocabulary import is_time_name, mentions_time, roles, words_of

Parts = dict[str, Column]  # by the words of `time_format`

_CLOCKS = {"clock", "hhmmss", "hhmm", "hour", "day-fraction"}
_FRACTIONS = ("millisecond", "microsecond", "nanosecond")
_ELAPSED = {
    "millisecond": "ms|msecs?|milliseconds?",
    "second": "s|secs?|seconds?",
    "minute": "mins?|minutes?",
    "hour": "h|hrs?|hours?",
    "day": "d|days?",
}


def has_clock(column: Column) -> bool:
    """A spreadsheet gives a bare date the time 00:00, and Unix time is a long number."""
    cells = column.sample(numbers=True)
    days = (re.sub(r"00:00(?::00)?(?:\.0+)?(?![.,:\d])", "", respelt(cell)) for cell in cells)
    return any(re.search(r"\d:\d|\d{9}|^\d+[.,]\d+$", day) for day in days)


def elapsed_part(column: Column) -> str | None:
    """The unit of a column such as "Time (s)" or "hours since 2024-01-01"."""
    words = words_of(f"{column.name} {column.unit}")
    if not mentions_time(column.name) and not {"elapsed", "since", "seconds", "t"} & {*words}:
        return None
    units = (part for part, names in _ELAPSED.items() for w in words if re.fullmatch(names, w))
    return next(units, None)


def further_parts(table: Table, known: Parts, columns: list[Column], listed: list[Column]) -> Parts:
    """`listed` are the site's channels, such as a wind speed that is named "ms"."""
    parts = dict(known)

    def free() -> list[Column]:
        return [column for column in columns if column not in parts.values()]

    if not parts.keys() & {"date", "year", *_CLOCKS}:
        return {}
    is_timed = parts.keys() & _CLOCKS or ("date" in parts and has_clock(parts["date"]))
    if not is_timed and (clock := _clock_column(free())):
        parts[_clock_part(table, clock)] = clock
    columns = [column for column in columns if column not in listed]
    if "hour" in parts and (minute := _beside(table, "minute", parts, free())):
        parts.setdefault("minute", minute)
    second = _beside(table, "second", parts, free())
    if second and (parts.keys() & {"minute", "hhmm"} or _is_written(parts, r"^[^:]*:\d\d[^:]*$")):
        parts.setdefault("second", second)
    for column in free():
        if column.is_mostly(_is_am_or_pm):
            parts.setdefault("am-pm", column)
        for part in roles(column.name).intersection(_FRACTIONS):
            limit = 3 * (1 + _FRACTIONS.index(part))
            is_fraction = all(t.isdigit() and len(t) <= limit for t in column.sample(numbers=True))
            if is_fraction and column.filled().any() and not _is_written(parts, r":.*[.,]0*[1-9]"):
                parts.setdefault(part, column)
    return {part: column for part, column in parts.items() if part not in known}


def _is_am_or_pm(cell: str) -> bool:
    return len(cell) < 8 and not cell[-1].isdigit() and respelt(cell) in ("am", "pm")


def _is_written(parts: Parts, pattern: str) -> bool:
    """A column of timestamps no longer shows whether its seconds were written."""
    cells = (cell for column in parts.values() for cell in column.sample())
    return any(re.search(pattern, cell.removesuffix(":00.000000")) for cell in cells)


def _clock_column(columns: list[Column]) -> Column | None:
    clocks = [column for column in columns if column.is_mostly(is_clock)]
    named = [c for c in columns if is_time_name(c.name) or roles(c.name) & _CLOCKS]
    numbered = [c for c in named if c.is_mostly(lambda t: re.fullmatch(NUMBER, t), numbers=True)]
    others = [c for c in named if c.sample() and not c.is_mostly(is_date)]
    return next(iter([c for c in clocks if c in named] + numbered + clocks + others), None)


def _clock_part(table: Table, column: Column) -> str:
    """Numbers must show what they are: 130 may be 01:30, 00:01:30 or a count of minutes."""
    if not column.is_mostly(lambda cell: re.fullmatch(NUMBER, cell), numbers=True):
        return "clock"
    text = column.text()
    values = as_numbers(text := text.filter(matches(text, NUMBER)))
    stated = "".join(words_of(f"{column.name} {column.unit}"))
    for part in ("hhmmss", "hhmm"):
        if part in stated or part in roles(column.name):
            return part
    if (unit := elapsed_part(column)) in ("second", "minute", "hour") and "hh" not in stated:
        return unit
    is_hour = "hour" in roles(column.name) or fold(column.name) in ("hora", "ora", "heure")
    if (values % 1).any():
        if values.max() <= 1 and not is_hour:
            return "day-fraction"
        if not matches(text, r"\d\d?[.,][0-5]\d").all():
            return "hour"
        if not matches(text, r".*[.,](?:00|25|50)").all():
            return "clock"
    elif values.max() <= 24 and matches(text, r"\d\d?(?:\.0*)?").all():
        if is_hour or not values.any() or 1 in np.abs(np.diff(values)):
            return "hour"
    elif (values % 100 < 60).all():
        if values.max() <= 2400 and matches(text, r"\d{1,4}").all():
            return "hhmm"
        if values.max() <= 240_000 and (values // 100 % 100 < 60).all():
            return "hhmmss"
    cause = f"cannot tell what time of day {quote(text[int(values.argmax())])} is; "
    raise table.error(cause + setting("time_format", "date hhmm", "date hour"), column=column)


def _beside(table: Table, part: str, parts: Parts, columns: list[Column]) -> Column | None:
    """Only next to the rest of the time is "min" not a minimum."""
    places = {table.columns.index(column) + 1 for column in parts.values()}
    fitting = (column for column in columns if part in roles(column.name))
    return next(
        (c for c in fitting if fold(c.name).startswith(part) or table.columns.index(c) in places),
        None,
    )
