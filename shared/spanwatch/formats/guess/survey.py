"""A first look at a file that comes in pieces, so that every piece is read in the same way.

It ends as soon as nothing is in doubt, which is nearly always within the first piece.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from spanwatch.formats.apply.shapes import reshaped
from spanwatch.formats.dates import choose_order, is_order_open, needs_order
from spanwatch.formats.guess.shapes import guess_shape
from spanwatch.formats.guess.statements import with_statements
from spanwatch.formats.guess.times import guess_times
from spanwatch.formats.numbers import evident_mark
from spanwatch.formats.options import DateOrder, ReadOptions
from spanwatch.formats.table import Column, Table
from spanwatch.formats.times import written_dates
from spanwatch.formats.vocabulary import has_role
from spanwatch.site.layout import Layout
from spanwatch.site.schema import Site


def survey(
    tables: Iterable[Table], options: ReadOptions, site: Site | None, notes: list[str]
) -> ReadOptions:
    """The options, with the decimal mark and date order that the whole file shows."""
    declared, decimal, dates = options.layout or Layout(), options.decimal, _Dates()
    order_is_open = not options.date_order
    for table in tables:
        for part, layout in reshaped(table, guess_shape(table, declared)):
            layout = with_statements(part, guess_times(part, layout, site), options)
            times = [part.column(name) for name in layout.time_columns]
            values = [c for c in part.columns if c not in times and not has_role(c.name)]
            decimal = decimal or part.decimal or evident_mark(values)
            date = dict(zip(layout.time_parts, times, strict=False)).get("date")
            if order_is_open:
                order_is_open = bool(date and not layout.date_order and dates.add(part, date))
        if decimal and not order_is_open:
            break
    return replace(options, decimal=decimal, date_order=options.date_order or dates.order(notes))


@dataclass
class _Dates:
    """The distinct dates whose meaning depends on the order of day, month and year."""

    lines: dict[str, int] = field(default_factory=dict)  # where each first comes
    rows: int = 0
    place: tuple[Table, Column] | None = None

    def add(self, table: Table, time: Column) -> bool:
        """Take in a piece's dates, and say whether later pieces could still change the order."""
        dates = written_dates(time)
        firsts = dates.drop_duplicates()
        for date, line in zip(firsts, table.lines[firsts.index], strict=True):
            if needs_order(date):
                self.lines.setdefault(date, line)
        self.rows, self.place = self.rows + len(dates), (table, time)
        return bool(self.lines) and is_order_open(list(self.lines))

    def order(self, notes: list[str]) -> DateOrder | None:
        if not self.place or not self.lines:
            return None
        table, time = self.place
        table = replace(table, lines=np.array(list(self.lines.values())), notes=notes)
        return choose_order(table, time, list(self.lines), self.rows, None)
