"""A table's values as blocks of channels, by the id, value and unit columns of a layout."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from spanwatch.common.errors import InputError
from spanwatch.formats.apply.naming import Named, name_channels, numbered
from spanwatch.formats.apply.values import one_unit, plain_numbers
from spanwatch.formats.block import Block
from spanwatch.formats.guess.signs import holds_units, is_worded
from spanwatch.formats.names import Namer
from spanwatch.formats.numbers import decimal_mark, evident_mark, read_matrix
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.table import (
    Cells,
    Column,
    Garbled,
    Label,
    Origin,
    Table,
    check_shape,
    listing,
    matches,
    quote,
)
from spanwatch.formats.units import fold
from spanwatch.formats.vocabulary import is_counter, roles
from spanwatch.site.layout import Layout

Rows = np.ndarray | slice


class Channels:
    """Gives a block for each sensor, and which of the table's rows it has."""

    def __init__(
        self, table: Table, times: np.ndarray, layout: Layout, options: ReadOptions, namer: Namer
    ) -> None:
        self._table, self._times, self._decimal = table, times, options.decimal
        self._has_site, self._is_long = bool(namer.site), bool(layout.value_column)
        ids = [table.column(name) for name in layout.id_columns or ()]
        unit = table.column(layout.unit_column) if layout.unit_column else None
        self._units = unit.text() if unit else None
        pairs = (pair for pair in pairwise(table.columns) if pair[1] not in (*ids, unit))
        self._beside = {column: right for column, right in pairs if holds_units(right)}
        self._columns = _value_columns(table, layout, [*ids, unit, *self._beside.values()], namer)
        _note_bad_rows(table)
        sensors = _respelt(table, times, _sensors(table, ids), namer)
        if not namer.site:
            check_shape(table.file, 0, len(sensors) * len(self._columns))
        names = _names(table, list(sensors), self._columns, layout, options, namer)
        self._sensors = list(zip(sensors.values(), names, strict=True))

    def known(self) -> Iterator[tuple[Block, Rows]]:
        return self._blocks(self._table, lambda _, named: named.is_known)

    def unknown(self, choose: Callable[[list[str]], set[str]]) -> list[tuple[Block, Rows]]:
        """Of the columns that the site lacks, the chosen ones. What cannot be read is missing."""
        found = [(n, e) for _, own in self._sensors for n, e in enumerate(own) if not e.is_known]
        columns = {n for n in dict(found) if self._is_long or not is_worded(self._columns[n])}
        if not columns or not (chosen := choose([e.channel for n, e in found if n in columns])):
            return []
        quiet = replace(self._table, notes=[], garbled=Garbled(), lenient=True)
        quiet.decimal = quiet.decimal or self._decimal or evident_mark(self._columns)
        try:
            return list(self._blocks(quiet, lambda n, e: n in columns and e.channel in chosen))
        except InputError:
            return []

    def _blocks(
        self, table: Table, is_wanted: Callable[[int, Named], bool]
    ) -> Iterator[tuple[Block, Rows]]:
        sensors = [
            (rows, {n: named for n, named in enumerate(own) if is_wanted(n, named)})
            for rows, own in self._sensors
        ]
        sensors = [(rows, own) for rows, own in sensors if own]
        numbers = sorted({number for _, own in sensors for number in own})
        columns = [self._wanted_cells(number, sensors) for number in numbers]
        place = {number: index for index, number in enumerate(numbers)}
        cell_units = [plain_numbers(table, column, self._has_site) for column in columns]
        for number, index in place.items():
            if right := self._beside.get(self._columns[number]):
                cell_units[index] = pc.if_else(right.filled(), right.text(), None)
        table.decimal = table.decimal or self._decimal or decimal_mark(table, columns)
        is_required = self._has_site or self._is_long
        values, remarks = read_matrix(table, columns, table.decimal, is_required)
        _mark_overflows(table, columns, values)
        for sensor_rows, own in sensors:
            kept = {place[number]: named for number, named in own.items()}
            _check_distinct(table, list(kept.values()))
            origins = {named.channel: named.origin for named in kept.values() if named.origin}
            worded = {e.channel: columns[n] for n, e in kept.items() if columns[n] in remarks}
            places = {channel: table.place(column=column) for channel, column in worded.items()}
            for rows, row_unit in _by_unit(sensor_rows, self._units):
                units = {}
                for index, named in kept.items():
                    column, written = columns[index], cell_units[index]
                    in_cell = "" if written is None else one_unit(table, column, _of(written, rows))
                    units[named.channel] = row_unit or in_cell or column.unit or named.unit
                some = values[rows] if len(kept) == len(columns) else values[rows][:, list(kept)]
                cells = table.lines[rows], self._times[rows], some
                yield Block(table.file, table.line_word, *cells, units, places, origins), rows

    def _wanted_cells(self, number: int, sensors: list[tuple[Rows, dict[int, Named]]]) -> Column:
        """A copy of the column, in which the text of other sensors is blank."""
        column, users = replace(self._columns[number]), [r for r, own in sensors if number in own]
        if column.is_text and len(users) < len(self._sensors):
            is_wanted = np.zeros(len(self._times), bool)
            for rows in users:
                is_wanted[rows] = True
            column.cells = pc.if_else(is_wanted, column.cells, None)
        return column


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


def _note_bad_rows(table: Table) -> None:
    """Their values are not dropped, as one may be beyond a limit."""
    for column in [c for c in table.columns if "flag" in roles(c.name) and c.is_text]:
        if (
            bad := matches(text := column.text(), "bad.*|invalid|err(?:or)?|fault|fail(?:ed)?")
        ).any():
            row, tally = int(bad.argmax()), (int(bad.sum()), "row")
            table.note(f"read # all the same, though marked {quote(text[row])}", row, column, tally)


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


def _respelt(
    table: Table, times: np.ndarray, sensors: dict[Origin, Rows], namer: Namer
) -> dict[Origin, Rows]:
    """In a typed sheet, "EAST" and "east." are the usual "east", unless they share a time."""
    alike: defaultdict[str, list[Origin]] = defaultdict(list)
    for origin in sensors:
        alike["\n".join(fold(label.text).rstrip(".") for label in origin)].append(origin)
    for origins in [own for own in alike.values() if own[1:]]:
        texts = {origin: "_".join(label.text for label in origin) for origin in origins}
        listed = [o for o in origins if any(texts[o] in name for name in namer.measured)]
        rows = np.sort(np.concatenate([np.r_[sensors[origin]] for origin in origins]))
        if len(listed) < 2 and len(np.unique(times[rows])) == len(rows):
            usual = max(listed or origins, key=lambda origin: len(times[sensors[origin]]))
            sensors = {o: own for o, own in sensors.items() if o == usual or o not in origins}
            sensors[usual] = rows
            table.note(f"{listing(list(texts.values()))} were read as one sensor")
    return sensors


def _names(
    table: Table,
    sensors: list[Origin],
    columns: list[Column],
    layout: Layout,
    options: ReadOptions,
    namer: Namer,
) -> list[list[Named]]:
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


def _check_distinct(table: Table, names: list[Named]) -> None:
    ((channel, uses),) = Counter(named.channel for named in names).most_common(1)
    if uses > 1:
        raise table.error(f"two columns are named {quote(channel)}")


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
