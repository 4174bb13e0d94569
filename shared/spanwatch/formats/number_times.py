"""Times that are written as one number: 20240131, a spreadsheet's day number, or Unix time."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spanwatch.formats.table import Cells, Column, Table, matches, quote, setting

NUMBER = r"-?[0-9]+(?:[.,][0-9]*)?(?:e\+?[0-9][0-9]?)?"  # Python's \d is wider than Arrow's
UNIX = {"unix": 1, "unix-ms": 1e3, "unix-us": 1e6, "unix-ns": 1e9}  # ticks in a second
NOT_A_TIME = np.datetime64("NaT", "us")

_DAY = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_COMPACT = rf"{_DAY}(?:(?:[01]\d|2[0-4])(?:[0-5]\d(?:[0-5]\d(?:\d\d\d?|[.,]\d+)?)?)?)?"
_TOO_EARLY = r"19[0-4]\d{7}"  # for hourly readings
# Dates that have as many digits as Unix time.
_LOOKALIKES = {10: ("%y%m%d%H%M", "%d%m%y%H%M"), 12: ("%d%m%y%H%M%S",), 13: ("%Y%j%H%M%S",)}
_UNIX_SECONDS = 3e8, 3e9  # 1979 to 2065
_DAY_NUMBERS = 20_000, 80_000  # 1954 to 2119
_LIKELY_DAYS = 55_000  # 2050; a larger number is rather a modified Julian day
_SPREADSHEET_EPOCH = np.datetime64("1899-12-30", "us")


def is_compact(cell: str) -> bool:
    return bool(re.fullmatch(_COMPACT, cell))


def is_unix(cell: str) -> bool:
    return bool(re.fullmatch(NUMBER, cell) and _unix_form(float(cell.replace(",", "."))))


def number_form(table: Table, column: Column) -> str:
    """ "compact", "spreadsheet" or one of `UNIX`. Unix time comes last, as any number could be it.

    The first rows decide, as a later piece may hold nothing but a reset clock's times.
    """
    text = Column("", column.first_cells()).text()
    if not (numeric := matches(text, NUMBER)).any():
        numeric = matches(text := column.text(), NUMBER)
    values = as_numbers(text := text.filter(numeric))
    is_named = re.search("unix|epoch", column.name, re.IGNORECASE)
    if not is_named and (matches(text, _COMPACT) & ~matches(text, _TOO_EARLY)).mean() > 0.5:
        return "compact"
    if _DAY_NUMBERS[0] < np.median(values) < _LIKELY_DAYS:
        return "spreadsheet"
    first = quote(text[0])
    if matches(text, r"\d[.,]\d{1,5}e.*").all() and len(set(values)) < len(values):
        raise table.error(f"{first} has lost its last digits; export the times in full", 0, column)
    form = _unix_form(float(np.median(values)))
    is_finer = re.search(r"(?<![a-z])(?:[mµun]s|milli|micro|nano)", column.name + column.unit)
    if not form or (form == "unix" and is_finer):  # as a count of milliseconds since a start is
        cause = f"{first} is not a date or a Unix time; write it like 2024-01-31 14:30:00, or "
        raise table.error(cause + setting("time_format", "FORMAT"), 0, column)
    if not is_named and (pattern := _lookalike(text, values)):
        cause = f"{first} may be a date or Unix time; {setting('time_format', pattern, form)}"
        raise table.error(cause, 0, column)
    return form


def read_number_times(table: Table, column: Column, text: Cells, form: str) -> np.ndarray:
    """The clock's readings, with NaT for a cell that is not of this form."""
    if form == "compact":
        return _from_compact(text)
    values = as_numbers(pc.if_else(matches(text, NUMBER), text, None))
    if form in UNIX:
        seconds = values / UNIX[form]
        return np.datetime64(0, "us") + duration(np.where(np.abs(seconds) <= 1e11, seconds, np.nan))
    values = np.where((_DAY_NUMBERS[0] < values) & (values < _DAY_NUMBERS[1]), values, np.nan)
    early = Column("", column.first_cells()).text()
    days = as_numbers(early.filter(matches(early, NUMBER)))
    is_slow = len(days) < 2 or 86_400 * np.ptp(days) >= len(days)
    clock = _SPREADSHEET_EPOCH + duration((values * 86_400).round(0 if is_slow else 3))
    first = f"{quote(text[0])} as {clock[0].astype('datetime64[s]')}"
    table.note(f"times were read as a spreadsheet's day numbers, {first}", 0, column)
    return clock


def as_numbers(text: Cells) -> np.ndarray:
    return pc.replace_substring(text, ",", ".").cast(pa.float64()).to_numpy(zero_copy_only=False)


def duration(seconds: np.ndarray) -> np.ndarray:
    return np.round(seconds * 1e6).astype("timedelta64[us]")


def _unix_form(value: float) -> str | None:
    low, high = _UNIX_SECONDS
    return next((form for form, ticks in UNIX.items() if low < value / ticks < high), None)


def _lookalike(text: Cells, values: np.ndarray) -> str | None:
    """A pattern that fits all the numbers, and makes more sense of them than Unix time does."""
    digits = len(text[0].as_py())
    is_far = not 0.6 < values[0] / 1e9 / 1000 ** (digits > 10) < 2.1  # before 1989 or after 2036
    if not is_far and len(values) < 3:
        return None
    for pattern in _LOOKALIKES.get(digits, ()):
        stamps = pd.to_datetime(text.to_pandas(), format=pattern, errors="coerce")
        if stamps.notna().all():
            steps, unix_steps = np.diff(np.unique(stamps)), set(np.diff(np.unique(values)))
            is_even = len(steps) > 1 and len(set(steps)) == 1
            if is_far or (is_even and (len(unix_steps) > 1 or unix_steps <= {100, 10_000})):
                return pattern
    return None


def _from_compact(text: Cells) -> np.ndarray:
    text = pc.if_else(matches(text, _COMPACT), text, None)
    digits = pc.utf8_rpad(pc.replace_substring_regex(text, r"[.,]", ""), 20, "0")
    days = pc.utf8_slice_codeunits(digits, 0, 8).to_pandas()
    hour, minute, micro = (
        as_numbers(pc.utf8_slice_codeunits(digits, *ends)) for ends in ((8, 10), (10, 12), (12, 20))
    )
    seconds = 3600 * hour + 60 * minute + micro / 1e6
    midnights = pd.to_datetime(days, format="%Y%m%d", errors="coerce").to_numpy("datetime64[us]")
    return midnights + duration(np.where(seconds <= 86_400, seconds, np.nan))
