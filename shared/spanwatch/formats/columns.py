"""From tables of cells to readings: which column is the time, and which are channels."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spanwatch.formats.autumn import RepeatedHour
from spanwatch.formats.block import Block
from spanwatch.formats.names import Namer
from spanwatch.formats.numbers import decimal_mark, read_matrix, read_numbers
from spanwatch.formats.options import DecimalMark, ReadOptions
from spanwatch.formats.table import Column, Table, check_shape, composed, matches, quote
from spanwatch.formats.time_column import side_by_side, take_time_column
from spanwatch.formats.times import read_times
from spanwatch.formats.units import fold, split_unit
from spanwatch.formats.vocabulary import is_counter, is_value, roles
from spanwatch.formats.zones import table_zone, to_utc, zone_named


@dataclass(frozen=True)
class Habits:
    """What holds for a whole file. What is left open, each of its tables decides."""

    options: ReadOptions
    times_recur: bool | None = None  # as they do where channels take turns


def read_blocks(
    tables: Iterable[Table], habits: Habits, namer: Namer, notes: list[str]
) -> Iterator[Block]:
    """One block for each piece of a wide table; one for each series in that of a long one."""
    autumn = RepeatedHour(notes)
    for table in tables:
        table.lenient = habits.options.lenient
        if not table.continues:
            yield from autumn.release()
        for part in side_by_side(table) if len(table.lines) else []:
            time = take_time_column(part)
            if len(part.lines):
                zone = table_zone(part, time, zone_named(habits.options.timezone))
                written = read_times(part, time, habits.options.date_order, zone)
                times, repeat = to_utc(part, written, zone)
                for block, rows in _blocks(part, times, habits, namer):
                    yield autumn.hold(block, repeat[rows], zone)
        notes += table.notes
    yield from autumn.release()


def key_columns(columns: list[Column]) -> tuple[list[Column], bool]:
    """The columns that may name each row's channel, and whether their headings make that sure."""
    keys = [column for column in columns if "key" in roles(column.name)]
    has_value = any(is_value(column.name) for column in columns)
    if len(keys) > 1:  # beside a better key, "id" only numbers the rows
        keys = [key for key in keys if fold(key.name) != "id"]
    if has_value and not keys:
        worded = [c for c in columns if any(cell[0].isalpha() for cell in c.sample())]
        labels = [c for c in worded if not is_value(c.name) and "unit" not in roles(c.name)]
        return labels[:1], False
    return keys, has_value and any(fold(key.name) != "id" for key in keys)


def recur(times: np.ndarray) -> bool:
    return 4 * pd.Index(times).duplicated().sum() >= len(times)


def _blocks(
    table: Table, times: np.ndarray, habits: Habits, namer: Namer
) -> Iterator[tuple[Block, np.ndarray | slice]]:
    """Each block, and which of the table's rows it has."""
    keys, is_long = key_columns(table.columns)
    if keys and not is_long:
        is_long = recur(times) if habits.times_recur is None else habits.times_recur
    if is_long:
        yield from _long_blocks(table, keys, times, habits.options, namer)
    else:
        yield _wide_block(table, times, habits.options, namer), slice(None)


def _wide_block(table: Table, times: np.ndarray, options: ReadOptions, namer: Namer) -> Block:
    listed = namer.site.channels if namer.site else {}
    columns = [c for c in table.columns if c.name in listed or not is_counter(c.name)]
    if any(column.sample(numbers=True) for column in columns if not column.name):
        table.note("a column with no name was left out")
    columns = [column for column in columns if column.name]
    names = namer.channels([column.name for column in columns])
    wanted = {column: name for column, name in zip(columns, names, strict=True) if name}
    columns = list(wanted)
    values, remarks = read_matrix(table, columns, _mark(table, columns, options), bool(listed))
    units: dict[str, str] = {}
    for column, name in wanted.items():
        if name in units:
            if column not in remarks:
                raise table.error(f"two columns are named {quote(name)}")
            values = np.delete(values, len(units), axis=1)
        units.setdefault(name, column.unit or split_unit(column.name)[1])
    left_out = {wanted[column]: table.place(column=column) for column in remarks}
    return Block(table.file, table.line_word, table.lines, times, values, units, left_out)


def _long_blocks(
    table: Table, keys: list[Column], times: np.ndarray, options: ReadOptions, namer: Namer
) -> Iterator[tuple[Block, np.ndarray]]:
    """A series is a channel or, if rows hold several quantities, a channel for each of them."""
    joined = pc.binary_join_element_wise(*(key.text() for key in keys), "_")
    series, labels = pd.factorize(composed(joined).to_pandas())
    if (unnamed := matches(pa.array(labels, pa.string()), "_*")[series]).any():
        raise table.error("the row names no channel", int(unnamed.argmax()), keys[0])
    rest = [c for c in table.columns if c.name and c not in keys and not is_counter(c.name)]
    unit = next((column for column in rest if "unit" in roles(column.name)), None)
    sole = [column for column in rest if is_value(column.name)][:1]
    columns = sole or [column for column in rest if column is not unit]
    for column in rest:
        if column not in columns and column is not unit and column.sample(numbers=True):
            table.note("left out, as each row gives one channel one value", column=column)
    mark = _mark(table, columns, options)
    columns = sole or [column for column in columns if _is_quantity(table, column, mark)]
    values, _ = read_matrix(table, columns, mark, required=True)
    if namer.site is None:
        check_shape(table.file, 0, len(labels) * len(columns))

    stated, spellings = pd.factorize(unit.text().to_pandas()) if unit else (0 * series, [""])
    groups = pd.Series(series).groupby(series * len(spellings) + stated, sort=False).indices
    named = [split_unit(column.name) for column in columns]
    headings = [
        [f"{label}_{name}" if named[1:] else label for label in labels] for name, _ in named
    ]
    channels = [namer.channels(each) for each in headings]
    for rows in map(np.asarray, groups.values()):
        label, row_unit = series[rows[0]], spellings[stated[rows[0]]]
        kept = [index for index, names in enumerate(channels) if names[label]]
        units = {
            str(channels[index][label]): row_unit
            or split_unit(headings[index][label])[1]
            or columns[index].unit
            or named[index][1]
            for index in kept
        }
        if len(units) < len(kept):
            raise table.error(f"two columns name the same channel of {quote(labels[label])}")
        cells = table.lines[rows], times[rows], values[np.ix_(rows, np.array(kept, int))]
        yield Block(table.file, table.line_word, *cells, units), rows


def _is_quantity(table: Table, column: Column, mark: DecimalMark) -> bool:
    """The first rows decide, so that channels have the same names in every piece."""
    first = Column(column.name, column.first_cells())
    if read_numbers(replace(table, notes=[]), first, mark, required=False) is None:
        table.note("left out, as it holds no numbers", column=column)
        return False
    return True


def _mark(table: Table, columns: list[Column], options: ReadOptions) -> DecimalMark:
    return table.decimal or options.decimal or decimal_mark(table, columns)
