"""A first look at a file that comes in pieces, so that every piece is read in the same way.

It ends as soon as nothing is in doubt, which is nearly always within the first piece.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from spanwatch.formats.columns import Habits, key_columns, recur
from spanwatch.formats.dates import choose_order, is_order_open, needs_order
from spanwatch.formats.numbers import evident_mark
from spanwatch.formats.options import DateOrder, ReadOptions
from spanwatch.formats.table import Column, Table
from spanwatch.formats.time_column import side_by_side, take_time_column
from spanwatch.formats.times import written_dates
from spanwatch.formats.vocabulary import has_role

_MOST_TIMES = 1_000_000


def survey(tables: Iterable[Table], options: ReadOptions, notes: list[str]) -> Habits:
    decimal, dates, times = options.decimal, _Dates(), _Times()
    order_is_open, may_be_long = not options.date_order, False
    for table in tables:
        for part in side_by_side(table) if len(table.lines) else []:
            time = take_time_column(part)
            if not len(part.lines):
                continue
            values = [column for column in part.columns if not has_role(column.name)]
            decimal = decimal or part.decimal or evident_mark(values)
            order_is_open = order_is_open and dates.add(part, time)
            keys, is_long = key_columns(part.columns)
            if may_be_long := bool(keys) and not is_long:
                times.add(time)
        if decimal and not order_is_open and not may_be_long:
            break
    order = options.date_order or dates.order(notes)
    times_recur = recur(times.hashes) if len(times.hashes) else None
    return Habits(replace(options, decimal=decimal, date_order=order), times_recur)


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


@dataclass
class _Times:
    """Every row of a random share of the times, which shows how often times recur."""

    hashes: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    one_in: int = 1

    def add(self, time: Column) -> None:
        new = pd.util.hash_array(time.text().to_numpy(zero_copy_only=False))
        self.hashes = np.concatenate([self.hashes, new[new % self.one_in == 0]])
        if len(self.hashes) > _MOST_TIMES and self.one_in < 2**16:
            self.one_in *= 2
            self.hashes = self.hashes[self.hashes % self.one_in == 0]
