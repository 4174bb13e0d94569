"""From a table of cells to readings: which column is the time, and which are channels."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from spanwatch.formats.names import Namer
from spanwatch.formats.numbers import decimal_mark, read_numbers
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.table import Column, Table, check_shape, matches, quote
from spanwatch.formats.time_column import side_by_side, take_time_column
from spanwatch.formats.times import read_times
from spanwatch.formats.units import fold, split_unit
from spanwatch.formats.zones import heading_zone, to_utc
from spanwatch.settings import parse_zone

_KEY = re.compile(
    "(?:channel|sensor|gauge|variable|parameter|quantity|metric|tag|point|series|kanal|device)"
    "_?(?:id|name)?|name|id"
)
_VALUE = re.compile("value|reading|measurement|result|wert|messwert|valeur")
_UNIT = re.compile("units?|einheit|unité")
_COUNTER = re.compile(r"#|record|index|no\.|unnamed:\d+|__index_level_\d+__")


@dataclass
class Block:
    """Channels that were read at the same times."""

    file: str
    line_word: str
    lines: np.ndarray
    times: np.ndarray  # datetime64[us], UTC
    values: dict[str, np.ndarray]
    units: dict[str, str]


def read_blocks(table: Table, options: ReadOptions, namer: Namer) -> Iterator[Block]:
    """One block for a wide table; one for each channel of a long one."""
    for part in side_by_side(table) if len(table.lines) else []:
        yield from _blocks(part, options, namer)


def _blocks(table: Table, options: ReadOptions, namer: Namer) -> Iterator[Block]:
    time = take_time_column(table)
    if not len(table.lines):
        return
    written = read_times(table, time, options.date_order)
    keys = _key_columns(table.columns, written.clock)
    series, labels = _series(table, keys)
    zone = heading_zone(time) or parse_zone(options.timezone or "UTC")
    times = to_utc(table, written, zone, series)
    if keys:
        rest = [column for column in table.columns if column not in keys]
        yield from _long_blocks(table, rest, series, labels, times, options, namer)
    else:
        yield _wide_block(table, table.columns, times, options, namer)


def _key_columns(columns: list[Column], clock: np.ndarray) -> list[Column]:
    """The columns that name each row's channel, if the table is long."""
    keys = [column for column in columns if _KEY.fullmatch(fold(column.name))]
    has_value = any(_is_value(column) for column in columns)
    if len(keys) > 1:  # beside a better key, "id" only numbers the rows
        keys = [key for key in keys if fold(key.name) != "id"]
    if has_value and not keys:
        worded = [c for c in columns if any(cell[0].isalpha() for cell in c.sample())]
        keys = [c for c in worded if not _is_value(c) and not _UNIT.fullmatch(fold(c.name))][:1]
    elif has_value and any(fold(key.name) != "id" for key in keys):
        return keys
    return keys if keys and 4 * pd.Index(clock).duplicated().sum() >= len(clock) else []


def _is_value(column: Column) -> bool:
    return bool(_VALUE.fullmatch(fold(split_unit(column.name)[0])))


def _series(table: Table, keys: list[Column]) -> tuple[np.ndarray, list[str]]:
    """Each row's series, and the series' labels."""
    if not keys:
        return np.zeros(len(table.lines), int), []
    joined = pc.binary_join_element_wise(*(key.text() for key in keys), "_")
    if (unnamed := matches(joined, "_*")).any():
        raise table.error("the row names no channel", int(unnamed.argmax()), keys[0])
    series, labels = pd.factorize(joined.to_pandas())
    return series, list(labels)


def _wide_block(
    table: Table, columns: list[Column], times: np.ndarray, options: ReadOptions, namer: Namer
) -> Block:
    listed = namer.site.channels if namer.site else {}
    columns = [c for c in columns if c.name in listed or not _COUNTER.fullmatch(fold(c.name))]
    if any(column.sample(numbers=True) for column in columns if not column.name):
        table.note("a column with no name was left out")
    columns = [column for column in columns if column.name]
    names = namer.channels([column.name for column in columns])
    wanted = {column: name for column, name in zip(columns, names, strict=True) if name}
    block = Block(table.file, table.line_word, table.lines, times, {}, {})
    for column, values in _numbers(table, list(wanted), options, required=bool(listed)).items():
        if wanted[column] in block.values:
            raise table.error(f"two columns are named {quote(wanted[column])}")
        block.values[wanted[column]] = values
        block.units[wanted[column]] = column.unit or split_unit(column.name)[1]
    return block


def _long_blocks(
    table: Table,
    columns: list[Column],
    series: np.ndarray,
    labels: list[str],
    times: np.ndarray,
    options: ReadOptions,
    namer: Namer,
) -> Iterator[Block]:
    """A series is a channel or, if rows hold several quantities, a channel for each of them."""
    unit = next((column for column in columns if _UNIT.fullmatch(fold(column.name))), None)
    sole = [column for column in columns if _is_value(column)][:1]
    rest = [c for c in columns if c.name and c is not unit and not _COUNTER.fullmatch(fold(c.name))]
    numbers = _numbers(table, sole or rest, options, required=bool(sole))
    if namer.site is None:
        check_shape(table.file, 0, len(labels) * len(numbers))
    units = unit.text().to_numpy(zero_copy_only=False) if unit else np.full(len(series), "")
    groups = pd.DataFrame({"series": series, "unit": units}).groupby(["series", "unit"]).indices
    for column, values in numbers.items():
        quantity, heading_unit = split_unit(column.name)
        headings = labels if len(numbers) == 1 else [f"{label}_{quantity}" for label in labels]
        names = namer.channels(headings)
        for rows in groups.values():
            first = rows[0]
            if name := names[series[first]]:
                stated = units[first] or split_unit(headings[series[first]])[1]
                yield Block(
                    table.file,
                    table.line_word,
                    table.lines[rows],
                    times[rows],
                    {name: values[rows]},
                    {name: str(stated or column.unit or heading_unit)},
                )


def _numbers(
    table: Table, columns: list[Column], options: ReadOptions, required: bool
) -> dict[Column, np.ndarray]:
    """The values of each column that holds numbers, or is `required` to."""
    mark = table.decimal or options.decimal or decimal_mark(table, columns)
    numbers = {}
    for column in columns:
        values = read_numbers(table, column, mark, required)
        if values is None:
            table.note("left out, as it holds no numbers", column=column)
        else:
            numbers[column] = values
    return numbers
