"""Each row's instant, from the columns, format and zone that a layout gives."""

from dataclasses import replace
from datetime import tzinfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spanwatch.formats.dates import month_number
from spanwatch.formats.number_times import NOT_A_TIME, NUMBER, UNIX, as_numbers, duration
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.spellings import respelt
from spanwatch.formats.table import Column, Table, matches, quote, setting
from spanwatch.formats.times import Times, read_clocks, read_times
from spanwatch.formats.vocabulary import roles
from spanwatch.formats.zones import instant_of, to_utc, zone_in_cell, zone_named
from spanwatch.site.layout import Layout

_DAY = 86_400
# The seconds in each part that is a count, and the count that it stays below within a date.
_COUNTS = {
    "day-fraction": (_DAY, 1.000001),
    "hour": (3600, 24.000001),
    "minute": (60, 1441),
    "second": (1, _DAY + 1),
    "millisecond": (1e-3, 1e3),
    "microsecond": (1e-6, 1e6),
    "nanosecond": (1e-9, 1e9),
}
_WHOLE = ("date", "spreadsheet", *UNIX)  # parts that hold at least a date

Parts = dict[str, Column]


class Clock:
    """The times of one table, a piece at a time."""

    def __init__(self, layout: Layout, options: ReadOptions) -> None:
        self._layout, self._order = layout, layout.date_order or options.date_order
        self._given = self.zone = zone_named(layout.timezone or options.timezone)
        self._latest: float | None = None  # seconds from the start's midnight, in undated rows
        self._day = ""  # the last date, where only each day's first row has one

    def take_times(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """As `to_utc`. The table loses the columns that were used, and the rows with no time."""
        layout = self._layout
        columns = [table.column(name) for name in layout.time_columns]
        zones = table.column(layout.zone_column) if layout.zone_column else None
        parts = dict(zip(layout.time_parts, columns, strict=False))
        if "date" in parts and len(parts) > 1:
            self._fill_dates(table, parts["date"], [c for p, c in parts.items() if p != "date"])
        counted = [column for part, column in parts.items() if part != "am-pm"]
        _drop_rows_without_time(table, counted or columns[:1])
        if not len(table.lines):
            return np.empty(0, "datetime64[us]"), np.empty(0, "timedelta64[us]")
        times = self._from_parts(table, parts) if parts else self._from_pattern(table, columns)
        if not (readable := ~np.isnat(times.clock)).all():
            table.keep(readable)
            times = Times(times.clock[readable], times.offset[readable])
        if "%" not in (layout.time_format or "") and not table.lenient:
            _check_halves(table, times.clock)
        table.columns = [column for column in table.columns if column not in (*columns, zones)]
        return self._in_zones(table, times, zones) if zones else to_utc(table, times, self.zone)

    def _fill_dates(self, table: Table, dates: Column, clocks: list[Column]) -> None:
        """A spreadsheet may give each day once, as a merged cell does. A stray blank is a fault."""
        first = Column("", dates.first_cells()).filled()
        if 2 * first.sum() > len(first):
            return
        text = dates.text()
        given = pc.if_else(pc.equal(text, ""), None, text)
        days = pc.fill_null_forward(given).fill_null(self._day)
        self._day = days[-1].as_py() if len(days) else self._day
        is_timed = np.any([_has_digits(column) for column in clocks], axis=0)
        dates.cells = pc.if_else(is_timed, days, text)

    def _from_pattern(self, table: Table, columns: list[Column]) -> Times:
        pattern = self._layout.time_format or ""
        text = pc.binary_join_element_wise(*(column.text() for column in columns), " ")
        try:
            stamps = pd.to_datetime(text.to_pandas(), format=pattern, errors="coerce", utc=True)
        except Exception as error:  # a bad pattern may fail in pandas or in `re`
            raise table.error(f"time_format {quote(pattern)} is no pattern: {error}") from None
        joined = Column(" ".join(column.name for column in columns), text)
        table.set_aside(stamps.isna().to_numpy(), joined, f"is not a time like {quote(pattern)}")
        offset = np.full(len(text), 0.0 if "%z" in pattern.lower() else np.nan)
        return Times(stamps.dt.tz_localize(None).to_numpy("datetime64[us]"), offset)

    def _from_parts(self, table: Table, parts: Parts) -> Times:
        whole = next((part for part in parts if part in _WHOLE), None)
        if whole:
            form = None if whole == "date" else whole
            days = read_times(table, parts[whole], self._order, self._given, form)
            if len(parts) == 1:
                return days
        elif "year" in parts:
            days = Times(_calendar_days(table, parts), np.full(len(table.lines), np.nan))
        else:
            return self._from_start(table, parts)
        seconds, offset = self._time_of_day(table, parts, is_bounded=True)
        return Times(
            days.clock + duration(seconds), np.where(np.isnan(offset), days.offset, offset)
        )

    def _time_of_day(
        self, table: Table, parts: Parts, is_bounded: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Seconds since midnight, and the offset from UTC where the clock states one."""
        seconds, offset = np.zeros(len(table.lines)), np.full(len(table.lines), np.nan)
        for part, column in parts.items():
            if part == "clock":
                clock, offset = read_clocks(table, column, self._given)
                seconds += (clock - np.datetime64(0, "us")) / np.timedelta64(1, "s")
            elif part in ("hhmm", "hhmmss"):
                seconds += _digits_as_seconds(table, column, part)
            elif part in _COUNTS:
                size, limit = _COUNTS[part]
                bounds = (0, limit) if is_bounded else (-1e11 / size, 1e11 / size)
                seconds += size * _numbers(table, column, part, *bounds)
        if halves := parts.get("am-pm"):
            rows, words = pd.factorize(halves.text().to_pandas())
            half = np.array([respelt(word) for word in words])[rows]
            wrong = (half != "pm") & ((half != "am") | (seconds >= 13 * 3600))
            table.set_aside(wrong, halves, "is not the AM or PM of its row's time")
            seconds = np.where(wrong, np.nan, seconds % (_DAY / 2) + _DAY / 2 * (half == "pm"))
        return seconds, offset

    def _from_start(self, table: Table, parts: Parts) -> Times:
        """Rows that have only a time of day, or the time that has passed."""
        start = Column("start", pa.array([self._layout.start]))
        header = replace(table, lines=np.array([None]), garbled=None)
        (moment,), (stated,) = written = read_times(header, start, self._order, self._given)
        seconds, offset = self._time_of_day(table, parts, is_bounded=False)
        if not parts.keys() & {"clock", "hhmm", "hhmmss"}:
            if "day" in parts:
                seconds += _DAY * _numbers(table, parts["day"], "day", -1e6, 1e6)
            zero = instant_of(header, written, self._given)
            return Times(zero + duration(seconds), np.zeros(len(seconds)))
        midnight = moment.astype("datetime64[D]")
        first = (moment - midnight) / np.timedelta64(1, "s")
        if len(known := seconds[~np.isnan(seconds)]):
            before = first if self._latest is None else self._latest
            known += _DAY * np.cumsum(np.diff(known, prepend=before % _DAY) < -2 * 3600)
            known += before // _DAY * _DAY
            seconds[~np.isnan(seconds)], self._latest = known, known[-1]
        return Times(midnight + duration(seconds), np.where(np.isnan(offset), stated, offset))

    def _in_zones(self, table: Table, times: Times, zones: Column) -> tuple[np.ndarray, np.ndarray]:
        instants = np.full(len(table.lines), NOT_A_TIME)
        repeat = np.zeros(len(instants), "timedelta64[us]")
        cells = zones.text().to_pandas()
        for cell, rows in cells.groupby(cells).indices.items():
            own, zone = Times(times.clock[rows], times.offset[rows]), self._given
            if np.isnan(own.offset).any():
                zone = self._zone_of(table, str(cell), int(rows[0]), zones)
            some = replace(table, lines=table.lines[rows])
            instants[rows], repeat[rows] = to_utc(some, own, zone)
            if zone.utcoffset(None) is None:
                self.zone = zone
        return instants, repeat

    def _zone_of(self, table: Table, cell: str, row: int, column: Column) -> tzinfo:
        try:
            return zone_in_cell(cell, f"{column.name} {column.unit}", self._given)
        except ValueError as error:
            raise table.error(str(error), row, column) from None


def _check_halves(table: Table, clock: np.ndarray) -> None:
    """A 12-hour clock that has lost its AM and PM falls from 12:59 to 1:00 within a day."""
    if not len(falls := np.flatnonzero(clock[1:] < clock[:-1])):
        return
    hours = clock.astype("datetime64[h]").view(np.int64)
    falls = falls[(hours[falls] % 24 == 12) & (hours[falls + 1] == hours[falls] - 11)]
    if len(falls) and ((hours - 1) % 24 < 12).all():
        cause = "the clock falls from 12 to 1, as one of 12 hours does, but has no AM or PM; "
        advice = "export them too. If it has 24 hours, " + setting("time_format", "%Y-%m-%d %H:%M")
        raise table.error(cause + advice, int(falls[0]) + 1)


def _numbers(table: Table, column: Column, part: str, least: float, limit: float) -> np.ndarray:
    text = column.text()
    values = as_numbers(pc.if_else(matches(text, rf"\+?{NUMBER}(?:e-\d+)?"), text, None))
    wrong = ~((least <= values) & (values < limit))
    table.set_aside(wrong, column, f"cannot be read as the {part} of a time")
    return np.where(wrong, np.nan, values)


def _digits_as_seconds(table: Table, column: Column, part: str) -> np.ndarray:
    """130 is half past one as hhmm, and a minute and a half past midnight as hhmmss."""
    scale = 100 if part == "hhmm" else 1
    digits = scale * _numbers(table, column, part, 0, 240_001 / scale)
    hours, minutes, seconds = digits // 10_000, digits // 100 % 100, digits % 100
    table.set_aside(wrong := (minutes > 59) | (seconds >= 60), column, f"is not a time as {part}")
    return np.where(wrong, np.nan, 3600 * hours + 60 * minutes + seconds)


def _calendar_days(table: Table, parts: Parts) -> np.ndarray:
    year = _numbers(table, parts["year"], "year", 0, 10_000)
    year += np.select([year < 70, year < 100], [2000, 1900])
    month = _months(table, parts["month"]) if "month" in parts else 1
    part = "day-of-year" if "day-of-year" in parts else "day"
    day = _numbers(table, parts[part], part, 1, 367) if part in parts else np.ones(len(year))
    first = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    days = first + duration((day - 1) * _DAY)
    wrong = days >= first + (1 if "month" in parts else 12)
    table.set_aside(wrong, parts.get(part, parts["year"]), "is not a day of its month or year")
    return np.where(wrong, NOT_A_TIME, days)


def _months(table: Table, column: Column) -> np.ndarray:
    rows, cells = pd.factorize(column.text().to_pandas())
    numbered = pa.array([str(month_number(cell.lower()) or cell) for cell in cells]).take(rows)
    return _numbers(table, Column(column.name, numbered), "month", 1, 13)


def _drop_rows_without_time(table: Table, columns: list[Column]) -> None:
    """Empty rows go silently; totals and remarks go with a note."""
    timed = np.all([_has_digits(column) for column in columns], axis=0)
    if len(rows := np.flatnonzero(~timed)):
        cells = [Column("", column.cells.take(rows)) for column in table.columns]
        filled = np.flatnonzero(np.any([column.filled() for column in cells], axis=0))
        if len(filled):
            table.note("set aside # with no time", rows[filled[0]], tally=(len(filled), "row"))
            texts = [column.text().take(filled[:100]).to_pylist() for column in cells[:3]]
            table.asides |= zip(
                table.lines[rows[filled]], map(list, zip(*texts, strict=True)), strict=False
            )
    table.keep(timed)


def _has_digits(column: Column) -> np.ndarray:
    is_month = "month" in roles(column.name)  # which may be a word
    return (
        matches(column.cells, r"(?s).*\d.*") if column.is_text and not is_month else column.filled()
    )
