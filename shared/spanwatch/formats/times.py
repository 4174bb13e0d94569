"""A column of times as written: the clock's reading, and its offset from UTC if it has one."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spanwatch.formats.abbreviations import offset_of
from spanwatch.formats.dates import DATE, read_dates
from spanwatch.formats.number_times import NUMBER, UNIX, duration, number_form, read_number_times
from spanwatch.formats.options import DateOrder
from spanwatch.formats.spellings import all_respelt, respelt
from spanwatch.formats.table import Cells, Column, Table, composed, matches
from spanwatch.formats.units import remembered

_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)? ?"
    r"(?P<zone>z|[a-z]{3,5})?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
)
_TIME = rf"(?P<date>{DATE})\.?(?:[t ,_-]{{1,3}}{_CLOCK})?"
_STARTS_WITH_DATE = re.compile(rf"{DATE}\.?(?:[t ,_-]{{1,3}}\d\d?[:.].*)?", re.IGNORECASE)
_NO_TIME = re.compile(r"[(+-]?\d*[.,]?\d*(?:e[+-]?\d+)?\)?|\D*|[a-z_]{3}\D*+\d*\D*|.{70,}", re.I)
_DAY_ZERO = r"^(?:1899-12-3[01]|1900-01-0[01])[T ]"  # which a spreadsheet puts before a bare clock
_NOT_A_TIME = "is not a time; write it like 2024-01-31 14:30:00"


class Times(NamedTuple):
    clock: np.ndarray  # datetime64[us]; NaT in a row that was set aside
    offset: np.ndarray  # seconds ahead of UTC; NaN for local time


@remembered
def is_date(cell: str) -> bool:
    """Whether the cell looks like a date, with or without a time of day. No bare number does."""
    if _NO_TIME.fullmatch(cell):
        return False
    return bool(_STARTS_WITH_DATE.fullmatch(cell) or _STARTS_WITH_DATE.fullmatch(respelt(cell)))


@remembered
def is_clock(cell: str) -> bool:
    """Whether the cell looks like a time of day alone."""
    return not _NO_TIME.fullmatch(cell) and bool(
        re.fullmatch(f"1970-01-01 {_CLOCK}", respelt(f"1970-01-01 {re.sub(_DAY_ZERO, '', cell)}"))
    )


def read_times(
    table: Table,
    column: Column,
    order: DateOrder | None,
    zone: tzinfo = UTC,
    form: str | None = None,
) -> Times:
    """The times in a column that has no empty cells. `zone` tells what CST and the like mean.

    `form` is that of numbers, where it is known.
    """
    if pa.types.is_timestamp(column.cells.type):
        return _from_arrow(column.cells.cast(pa.timestamp("us", column.cells.type.tz), safe=False))
    text = column.text()
    if not form and (times := _from_iso(text)):
        return times
    if not form and (plain := _with_plain_clock(text)):
        days = read_dates(table, column, plain[0], order)
        return Times(days + plain[1], np.full(len(text), np.nan))
    if not form and matches(text, NUMBER).mean() <= 0.5:
        return _from_text(table, column, text, order, zone)
    form = form or number_form(table, column)
    clock = read_number_times(table, column, text, form)
    table.set_aside(np.isnat(clock), column, _NOT_A_TIME)
    return Times(clock, np.full(len(text), 0.0 if form in UNIX else np.nan))


def read_clocks(table: Table, column: Column, zone: tzinfo) -> Times:
    """Times of day, as those of 1 January 1970."""
    clocks = pc.replace_substring_regex(column.text(), _DAY_ZERO, "")
    text = pc.binary_join_element_wise("1970-01-01", clocks, " ")
    return _from_iso(text) or _from_text(table, column, text, None, zone)


def read_moment(place: str, text: str, order: DateOrder | None, zone: tzinfo) -> datetime:
    """One date, with its time of day and offset if it has them. `place` is for messages."""
    column = Column("", pa.array([text.strip()]))
    table = Table(place, [column], np.array([None]))
    table.set_aside(np.array([not is_date(text.strip())]), column, _NOT_A_TIME)
    (clock,), (offset,) = read_times(table, column, order, zone)
    table.set_aside(
        np.array([not isinstance(moment := clock.item(), datetime)]), column, _NOT_A_TIME
    )
    return (
        moment if np.isnan(offset) else moment.replace(tzinfo=timezone(timedelta(seconds=offset)))
    )


def written_dates(column: Column) -> pd.Series:
    """The date of each time that is written as text."""
    if not column.is_text or matches((text := column.text())[:1], NUMBER).all():
        return pd.Series([], dtype=str)
    plain = _with_plain_clock(text)
    return (plain[0] if plain else pc.struct_field(_fields(text), "date")).to_pandas().dropna()


def _from_iso(text: Cells) -> Times | None:
    """The quickest way, if the times are in ISO 8601 throughout."""
    for stated in (None, "UTC") if matches(text[:1], r"\d{4}-.*").all() else ():
        with suppress(pa.ArrowInvalid):
            return _from_arrow(text.cast(pa.timestamp("us", stated)))
    return None


def _with_plain_clock(text: Cells) -> tuple[Cells, np.ndarray] | None:
    """The dates and times of day, if all are like `31.01.2024 14:30:00`: the quick way."""
    if not matches(text[:1], r"\d+[./-][\d./-]*\d \d\d:[\d:.,]+").all():
        return None
    try:
        parts = pc.split_pattern(text, " ", max_splits=1)
        clocks = pc.replace_substring(pc.list_element(parts, 1), ",", ".")
        clocks = pc.binary_join_element_wise("1970-01-01", clocks, " ")
        since_midnight = clocks.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return pc.list_element(parts, 0), since_midnight.view("timedelta64[us]")


def _fields(text: Cells) -> Cells:
    text = pc.utf8_lower(composed(pc.utf8_normalize(text, "NFKC")))
    return pc.extract_regex(text if matches(text, _TIME).all() else all_respelt(text), f"^{_TIME}$")


def _from_arrow(stamps: Cells) -> Times:
    offset = 0.0 if stamps.type.tz else np.nan
    return Times(stamps.to_numpy(zero_copy_only=False), np.full(len(stamps), offset))


def _from_text(
    table: Table, column: Column, text: Cells, order: DateOrder | None, zone: tzinfo
) -> Times:
    found = _fields(text)
    fields = pa.table({"": found}).flatten().rename_columns([field.name for field in found.type])

    def number(name: str) -> np.ndarray:
        digits = pc.utf8_lpad(pc.replace_substring(fields[name], ",", "."), 1, "0")
        return digits.cast(pa.float64()).to_numpy()

    hour, minute, second = number("hour"), number("minute"), number("second")
    twelve_hour, afternoon = matches(fields["half"], ".+"), matches(fields["half"], "pm")
    wrong = (minute > 59) | (second >= 61) | (twelve_hour & (hour > 12)) | (number("hours") > 14)
    hour = np.where(twelve_hour, hour % 12 + 12 * afternoon, hour)
    seconds = 3600 * hour + 60 * minute + second
    wrong |= ~(seconds <= 86_400)  # some loggers end the day at 24:00
    table.set_aside(wrong, column, _NOT_A_TIME)

    offset = 3600 * number("hours") + 60 * number("minutes")
    offset[matches(fields["sign"], "-")] *= -1
    offset[unsigned := matches(fields["sign"], "")] = np.nan
    for word in filter(None, fields["zone"].unique().to_pylist()):
        rows = matches(fields["zone"], word) & unsigned
        try:
            if rows.any():
                offset[rows] = offset_of(
                    "UTC" if word == "z" else word.upper(), zone
                ).total_seconds()
        except ValueError as error:
            raise table.error(str(error), int(rows.argmax()), column) from None
    days = read_dates(table, column, fields["date"], order)
    return Times(days + duration(np.where(wrong, np.nan, seconds)), offset)
