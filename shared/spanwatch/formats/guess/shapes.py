"""Whether a table has its dates across the top, and which columns then name its rows."""

import re

import pandas as pd

from spanwatch.formats.apply.shapes import date_columns
from spanwatch.formats.table import Column, Table, setting
from spanwatch.formats.times import is_clock, is_date
from spanwatch.formats.vocabulary import is_time_name, roles
from spanwatch.site.layout import Layout

_HOUR = re.compile(r"(?:h|he|hr|hour|hora|heure|stunde)[ _]?(\d\d?)|(\d\d?) ?(?:h|hr|时|時)?", re.I)


def guess_shape(table: Table, layout: Layout) -> Layout:
    if layout.dates_across is False or (layout.time_columns and not layout.dates_across):
        return layout
    if _are_times_of_day(table.columns):
        cause = "the headings are times of day; give each time a row of its own. If they name "
        raise table.error(f"{cause}channels, {setting('dates_across', 'false')}")
    dated = date_columns(table)
    others = [column for column in table.columns if column not in dated]
    if not layout.dates_across and not _are_dates(dated, others):
        return layout
    unit = next((column.name for column in others if "unit" in roles(column.name)), None)
    ids = layout.id_columns or _row_names(table, [c for c in others if c.name != unit])
    guessed = {"dates_across": True, "id_columns": ids, "unit_column": layout.unit_column or unit}
    return layout.model_copy(update=guessed)


def _are_times_of_day(columns: list[Column]) -> bool:
    """Clock times, or all the hours of a day beside a column that gives only the day."""
    headings = [column.name for column in columns]
    if sum(is_clock(heading) for heading in headings if ":" in heading) > 2:
        return True
    hours = [int(found[1] or found[2]) for each in headings if (found := _HOUR.fullmatch(each))]
    return hours in ([*range(24)], [*range(1, 25)]) and all(map(_has_no_clock, columns))


def _has_no_clock(column: Column) -> bool:
    """Nor is a Unix time. A spreadsheet's dates are at midnight."""
    clock = r"[1-9]\d?:\d\d|\d:(?:[1-9]|0[1-9])|^\d{10}"
    return not any(re.search(clock, cell) for cell in column.sample(is_time_name(column.name)))


def _are_dates(dated: list[Column], others: list[Column]) -> bool:
    """Beside a column of times, 20240115 is rather a sensor's serial number."""
    if not any(is_time_name(column.name) for column in others):
        return len(dated) > 1
    return sum(is_date(column.name) for column in dated) > 1


def _row_names(table: Table, columns: list[Column]) -> tuple[str, ...]:
    """As few columns as give each row a name of its own."""
    named = [column for column in columns if roles(column.name) & {"key", "place"}]
    worded = [c for c in columns if c.is_mostly(lambda cell: any(map(str.isalpha, cell)))]
    chosen: dict[str, pd.Series] = {}
    distinct = 0
    for column in dict.fromkeys(named + worded or columns[:1]):
        cells = Column("", column.first_cells()).text().to_pandas()
        rows = pd.DataFrame(chosen | {column.name: cells})
        rows = rows[(rows != "").any(axis="columns")]
        if (count := len(rows.drop_duplicates())) > distinct:
            chosen[column.name], distinct = cells, count
        if distinct == len(rows) > 0:
            return tuple(chosen)
    cause = "the headings are dates, but no column gives each row a name of its own"
    raise table.error(f"{cause}; {setting('id_columns', 'COLUMN')}")
