"""A table's values as blocks of channels, by the id, value and unit columns of a layout."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from spanwatch.formats.apply.naming import Named, name_channels, numbered
from spanwatch.formats.apply.values import one_unit, plain_numbers
from spanwatch.formats.block import Block
from spanwatch.formats.names import Namer
from spanwatch.formats.numbers import decimal_mark, read_matrix
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.table import Cells, Column, Label, Origin, Table, check_shape, quote
from spanwatch.formats.vocabulary import is_counter
from spanwatch.site.layout import Layout

Rows = np.ndarray | slice


def read_channels(
    table: Table, times: np.ndarray, layout: Layout, options: ReadOptions, namer: Namer
) -> Iterator[tuple[Block, Rows]]:
    """A block for each sensor, and which of the table's rows it has."""
    ids = [table.column(name) for name in layout.id_columns or ()]
    unit = table.column(layout.unit_column) if layout.unit_column else None
    columns = _value_columns(table, layout, [*ids, unit], namer)
    sensors = _sensors(table, ids)
    if not namer.site:
        check_shape(table.file, 0, len(sensors) * len(columns))
    names = _names(table, list(sensors), columns, layout, options, namer)
    wanted = [n for n in range(len(columns)) if any(own[n] for own in names)]
    columns, names = [columns[n] for n in wanted], [[own[n] for n in wanted] for own in names]

    cell_units = [plain_numbers(table, column, bool(namer.site)) for column in columns]
    table.decimal = table.decimal or options.decimal or decimal_mark(table, columns)
    is_required = bool(namer.site or layout.value_column)
    values, remarks = read_matrix(table, columns, table.decimal, is_required)
    _mark_overflows(table, columns, values)
    stated = unit.text() if unit else None
    for sensor_rows, own in zip(sensors.values(), names, strict=True):
        kept = _distinct(table, own)
        for rows, row_unit in _by_unit(sensor_rows, stated):
            units = {}
            for index, (channel, _, named_unit) in kept.items():
                column, in_cells = columns[index], cell_units[index]
                in_cell = "" if in_cells is None else one_unit(table, column, _of(in_cells, rows))
                units[channel] = row_unit or in_cell or column.unit or named_unit
            origins = {named.channel: named.origin for named in kept.values() if named.origin}
            worded = {
                named.channel: columns[n] for n, named in kept.items() if columns[n] in remarks
            }
            places = {channel: table.place(column=column) for channel, column in worded.items()}
            some = values[rows] if len(kept) == len(columns) else values[rows][:, list(kept)]
            cells = table.lines[rows], times[rows], some
            yield Block(table.file, table.line_word, *cells, units, places, origins), rows


def _value_columns(
    table: Table, layout: Layout, used: list[Column | None], namer: Namer
) -> list[Column]:
    listed = namer.site.channels if namer.site else {}
    ignored = {column.name for name in layout.ignore if (column := table.find(name))}
    ignored -= listed.keys()
    columns = [c for c in table.columns if c not in used and c.name not in ignored]
    columns = [c for c in columns if c.name in listed or not is_counter(c.name)]
    if any(column.sample(numbers=True) for column in columns if not column.name):
        table.note("a column with no name was left out")
    columns = [column for column in columns if column.name]
    if not layout.value_column:
        return columns
    value = table.column(layout.value_column)
    for column in columns:
        if column is not value and column.sample(numbers=True):
            table.note("left out, as each row gives one channel one value", column=column)
    return [value]


def _sensors(table: Table, ids: list[Column]) -> dict[Origin, Rows]:
    if not ids:
        return {(): slice(None)}
    joined = pc.binary_join_element_wise(*(column.labels() for column in ids), "\n")
    series, labels = pd.factorize(joined.to_pandas())
    sensors: dict[Origin, Rows] = {}
    for code, rows in pd.Series(series).groupby(series).indices.items():
        texts = labels[code].split("\n")
        if any(texts):
            origin = (Label(c.name, text, True) for c, text in zip(ids, texts, strict=False))
            sensors[tuple(origin)] = np.asarray(rows)
        else:
            table.set_aside(series == code, ids[0], "is empty, so the row names no channel")
    return sensors


def _names(
    table: Table,
    sensors: list[Origin],
    columns: list[Column],
    layout: Layout,
    options: ReadOptions,
    namer: Namer,
) -> list[list[Named | None]]:
    """By sensor and column. A name is the origin, the ids and the heading, as far as is needed."""
    headings = numbered([column.name for column in columns])
    for column, heading in zip(columns, headings, strict=True):
        if heading != column.name:
            table.note(f"its heading comes twice, so this one is {quote(heading)}", column=column)
    origin = () if layout.id_columns == () or layout.prefix else table.origin
    count = len(layout.id_columns or ())
    are_guessed = not (options.layout and options.layout.id_columns)
    usual, optional = (
        [False] * len(origin) + [True] * count,
        [True] * len(origin) + [are_guessed] * count,
    )
    if count and layout.value_column:
        series = [(*origin, *sensor) for sensor in sensors]
    else:
        series = [(*origin, *s, Label("", text, True)) for s in sensors for text in headings]
        usual.append(True)
        optional.append(False)
    prefix, width = layout.prefix or "", len(columns)
    found = name_channels(series, usual, optional, prefix, namer)
    return [found[number * width : (number + 1) * width] for number in range(len(sensors))]


def _distinct(table: Table, names: list[Named | None]) -> dict[int, Named]:
    found: dict[str, int] = {}
    for index, named in enumerate(names):
        if named and found.setdefault(named.channel, index) != index:
            raise table.error(f"two columns are named {quote(named.channel)}")
    return {index: named for index, named in enumerate(names) if named}


def _by_unit(rows: Rows, units: Cells | None) -> Iterator[tuple[Rows, str]]:
    if units is None:
        yield rows, ""
        return
    rows, own = np.arange(len(units))[rows], _of(units, rows).to_pandas()
    for unit, some in own.groupby(own, sort=False).indices.items():
        yield rows[some], unit


def _of(cells: Cells, rows: Rows) -> Cells:
    return cells if isinstance(rows, slice) else cells.take(rows)


def _mark_overflows(table: Table, columns: list[Column], values: np.ndarray) -> None:
    """As infinity, which the monitor screens as it does other codes for "no value"."""
    if table.overflow is not None and (found := values == table.overflow).any():
        values[found] = np.inf
        for index in np.flatnonzero(found.any(axis=0)):
            remark = f"read # of {table.overflow:g}, the logger's code for an overflow, as infinity"
            tally = int(found[:, index].sum()), "value"
            table.note(remark, int(found[:, index].argmax()), columns[index], tally)
