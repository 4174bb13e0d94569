"""Times that have a column for each of year, month, day, hour, minute and second."""

from collections.abc import Callable

import pyarrow.compute as pc

from spanwatch.formats.table import Cells, Column, Table, matches
from spanwatch.formats.units import fold
from spanwatch.formats.vocabulary import roles


def join_date(table: Table) -> list[Column]:
    """The column, if any, that takes the place of those for the year, month and day."""
    parts = [
        next((column for column in table.columns if part in roles(column.name)), None)
        for part in ("year", "month", "day")
    ]
    found = [column for column in parts if column]
    return [_replace(table, found, _date)] if len(found) == len(parts) else []


def join_clock(table: Table) -> list[Column]:
    """Likewise for the hour, minute and second. Only next to the hour is "min" not a minimum."""
    found = [column for column in table.columns if "hour" in roles(column.name)][:1]
    for part in ("minute", "second") if found else ():
        beside = table.columns[table.columns.index(found[-1]) + 1 :][:1]
        fitting = [column for column in beside if part in roles(column.name)]
        fitting += [column for column in table.columns if fold(column.name) == part]
        if not fitting:
            break
        found.append(fitting[0])
    return [_replace(table, found, _clock)] if found else []


def _replace(table: Table, parts: list[Column], join: Callable[..., Cells]) -> Column:
    whole = Column(
        " ".join(part.name for part in parts),
        join(*(_two_digits(part.cells) for part in parts)),
        start=join(*(_two_digits(part.first_cells()) for part in parts)),
    )
    table.columns = [whole, *(column for column in table.columns if column not in parts)]
    return whole


def _two_digits(cells: Cells) -> Cells:
    text = pc.replace_substring_regex(Column("", cells).text(), r"[.,]0+$", "")
    return pc.replace_substring_regex(text, r"^(\d)([.,]\d+)?$", r"0\1\2")


def _date(year: Cells, month: Cells, day: Cells) -> Cells:
    year = pc.replace_substring_regex(year, r"^([7-9]\d)$", r"19\1")
    year = pc.replace_substring_regex(year, r"^(\d\d)$", r"20\1")
    joined = pc.binary_join_element_wise(year, month, day, "-")
    return pc.if_else(matches(year, r"\D*"), "", joined)


def _clock(hour: Cells, *rest: Cells) -> Cells:
    joined = pc.binary_join_element_wise(hour, *(rest or ["00"]), ":")
    return pc.if_else(pc.equal(hour, ""), "", joined)
