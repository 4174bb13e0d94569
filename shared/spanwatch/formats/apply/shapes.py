"""Tables of other shapes, as ones that have a row for each time."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spanwatch.formats.number_times import is_compact
from spanwatch.formats.table import Cells, Column, Table, listing
from spanwatch.formats.times import is_date
from spanwatch.formats.units import remembered
from spanwatch.site.layout import Layout

_MONTH = re.compile(r"(?:19|20)\d\d-(?P<number>0[1-9]|1[0-2])|[^\W\d]{3,9}[ -](?:19|20)\d\d")


def reshaped(table: Table, layout: Layout) -> list[tuple[Table, Layout]]:
    """The table itself, or those that take its place, each with its layout."""
    if layout.dates_across:
        table.keep(np.any([column.filled() for column in table.columns], axis=0))
    if not len(table.lines):
        return []
    if layout.dates_across:
        own = {"time_columns": ("time",), "value_column": "value", "ignore": ()}
        return [(_dates_down(table, layout), layout.model_copy(update=own))]
    return [(part, layout) for part in _side_by_side(table, layout)]


@remembered
def heading_date(heading: str) -> str | None:
    """The date that a heading is. InSAR tables put a D before theirs. A month is its first day."""
    text = re.sub(r"^[dD]_?(?=\d{8}$)", "", heading)
    if month := _MONTH.fullmatch(text):
        text = f"{text}-01" if month["number"] else f"1 {text}"
    return text if is_date(text) or is_compact(text) else None


def date_columns(table: Table) -> list[Column]:
    return [column for column in table.columns if heading_date(column.name)]


def _dates_down(table: Table, layout: Layout) -> Table:
    if not (dated := date_columns(table)):
        raise table.error("the layout has dates_across, but no heading is a date")
    kept = [table.column(name) for name in layout.named_columns]
    others = [c.name for c in table.columns if c.name and c not in dated + kept]
    if others := [name for name in others if name not in layout.ignore]:
        table.note(f"the headings are dates, so {listing(others)} were left out")
    rows = np.tile(np.arange(len(table.lines)), len(dated))
    dates = pa.array([heading_date(column.name) for column in dated])
    columns = [
        Column("time", dates.take(np.repeat(np.arange(len(dated)), len(table.lines)))),
        Column("value", pa.chunked_array(_alike(table, dated))),
        *(Column(column.name, column.cells.take(rows)) for column in kept),
    ]
    return replace(table, columns=columns, lines=table.lines[rows])


def _alike(table: Table, columns: list[Column]) -> list[Cells]:
    """Their cells in chunks of one type."""
    cells = [column.cells for column in columns]
    if len({each.type for each in cells}) > 1:
        mark = "," if table.decimal == "comma" else "."
        cells = [
            c.cells if c.is_text else pc.replace_substring(c.text(), ".", mark) for c in columns
        ]
    return [chunk for each in cells for chunk in getattr(each, "chunks", [each])]


def _side_by_side(table: Table, layout: Layout) -> list[Table]:
    """The tables in one such as `time 1, joint, time 2, deck`, which has several clocks."""
    starts = [index for index, column in enumerate(table.columns) if column.is_mostly(is_date)]
    ends = [*starts[1:], len(table.columns)]
    names = {re.sub(r"[\W\d_]", "", table.columns[index].name) for index in starts}
    if len(starts) < 2 or starts[0] or len(names) > 1 or 1 in np.subtract(ends, starts):
        return [table]
    parts = [replace(table, columns=table.columns[a:b]) for a, b in zip(starts, ends, strict=True)]
    return parts if all(p.find(n) for p in parts for n in layout.named_columns) else [table]
