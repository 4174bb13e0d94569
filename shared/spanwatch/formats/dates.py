"""Calendar dates in any order of day, month and year."""

import re
from dataclasses import replace
from datetime import date
from typing import get_args

import numpy as np
import pandas as pd

from spanwatch.formats.options import DateOrder
from spanwatch.formats.table import Cells, Column, Table, quote

# How each month's name begins in the languages of western Europe, and in Russian.
_MONTHS = [
    *("jan|jän|gen|ene|янв", "feb|fév|fev|фев", "mar|mär|mrz|mrt|maart|мар", "apr|avr|abr|апр"),
    *("may|mai|mag|mei|maj|ма[йя]", "jun|juin|giu|июн", "jul|juil|lug|июл", "aug|aoû|ago|авг"),
    *("sep|set|сен", "oct|okt|ott|out|окт", "nov|ноя", "dec|dez|déc|dic|des|дек"),
]
_NAME = rf"(?:{'|'.join(_MONTHS)})[^\d\s.,:/|-]{{0,7}}\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
DATE = (
    rf"{_WEEKDAY}(?:\d{{1,4}}(?:[-/]|\. ?)\d\d?(?:[-/]|\. ?)\d{{1,4}}"
    rf"|\d{{1,4}}\.?[-/ ]?{_NAME}[-/, ]{{0,2}}\d{{1,4}}|{_NAME}[- ]\d\d?[-, ]{{1,2}}\d{{2,4}})"
)
_DATE = re.compile(DATE, re.IGNORECASE)
_ORDERS: tuple[DateOrder, ...] = get_args(DateOrder)


def month_number(text: str) -> int | None:
    """Of the month that is named in this lower-case text."""
    if not text.strip("0123456789-./ "):
        return None
    found = (n for n, name in enumerate(_MONTHS, 1) if re.search(f"(?:^|[^a-z])(?:{name})", text))
    return next(found, None)


def parse_date(text: str, order: DateOrder) -> date | None:
    """The date, if it is one. `order` matters only where the text leaves it open."""
    if not _DATE.fullmatch(text):
        return None
    fields = re.findall(r"\d+", text)
    if named := month_number(text):
        fields.insert(1, str(named))
    if len(fields) != 3:
        return None
    if len(fields[0]) == 4 or (order == "year-first" and len(fields[2]) <= 2 and not named):
        year, month, day = fields
    elif order == "month-first" and not named:
        month, day, year = fields
    elif order == "day-first" or named:
        day, month, year = fields
    else:
        return None
    century = 0 if len(year) == 4 else 1900 if int(year) >= 70 else 2000
    try:
        return date(century + int(year), int(month), int(day)) if len(year) in (2, 4) else None
    except ValueError:
        return None


def read_dates(table: Table, column: Column, texts: Cells, order: DateOrder | None) -> np.ndarray:
    """Each row's date, in the one order that is given or that fits them all. NaT for a null."""
    rows, distinct = pd.factorize(texts.to_pandas())
    is_valid = np.array([*map(_is_valid, distinct), True])  # the last stands for a null
    table.set_aside(~is_valid[rows], column, "is not a date")
    firsts = pd.Series(rows)[rows >= 0].drop_duplicates().index[is_valid[:-1]]
    if dates := list(distinct[is_valid[:-1]]):
        order = choose_order(
            replace(table, lines=table.lines[firsts]), column, dates, len(rows), order
        )
        table.date_order = order if any(map(needs_order, dates[:5])) else None
    return _days([*distinct, ""], order or "day-first")[rows]


def _is_valid(text: str) -> bool:
    return any(parse_date(text.lower(), order) for order in _ORDERS)


def needs_order(text: str) -> bool:
    """Whether the date starts with two short numbers."""
    return bool(re.match(r"\D*\d\d?\W+\d\d?\W", text) and _is_valid(text))


def is_order_open(dates: list[str]) -> bool:
    return sum(not np.isnat(_days(dates, each)).any() for each in _ORDERS) > 1


def choose_order(
    table: Table, column: Column, dates: list[str], rows: int, order: DateOrder | None
) -> DateOrder:
    """The order of distinct dates that stand in so many rows. `table` has a row for each."""
    readings = {each: _days(dates, each) for each in _ORDERS}
    fitting = {each: days for each, days in readings.items() if not np.isnat(days).any()}

    if "year-first" in fitting and len(fitting) > 1 and len(dates) > 1:
        # In 24/07/20, the field that changes from day to day is not the year.
        spans = {each: np.ptp(days).astype(int) for each, days in fitting.items()}
        span, others = spans.pop("year-first"), min(spans.values())
        if 10 * span < others and rows >= 2 * len(dates):
            such = f"dates such as {quote(dates[0])}"
            if order is None:
                table.note(f"{such} were read year first", 0, column)
                order = "year-first"
            elif order != "year-first":
                table.note(f"{such} were read {order} as told, but look year-first", 0, column)
        if span > others and order is None:
            del fitting["year-first"]

    if order or not fitting:
        order = order or min(readings, key=lambda each: np.isnat(readings[each]).sum())
        if (wrong := np.isnat(readings[order])).any():
            row = int(wrong.argmax())
            raise table.error(f"{quote(dates[row])} is not a {order} date", row, column)
        return order

    first, *rest = fitting.values()
    differs = np.any([first != days for days in rest], axis=0)
    if differs.any():
        row = int(differs.argmax())
        example = quote(dates[row])
        if "day-first" not in fitting or not re.search(r"\.\s?\d{4}", example):
            raise table.error(
                f"{example} may be {' or '.join(fitting)}; give the order with --date-order, "
                "or as date_order under [bridge] in the site file",
                row,
                column,
            )
        table.note(f"dates with dots, such as {example}, were read day first", row, column)
    return next(iter(fitting))


def _days(dates: list[str], order: DateOrder) -> np.ndarray:
    return np.array([parse_date(text.lower(), order) for text in dates], "datetime64[D]")
