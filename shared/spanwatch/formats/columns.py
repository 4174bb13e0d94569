"""From a table of cells to readings: which column is the time, and which are channels."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spanwatch.formats.names import Namer
from spanwatch.formats.numbers import decimal_mark, read_numbers
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.table import Column, Table, check_shape, count, listing, matches, quote
from spanwatch.formats.times import CLOCK, is_date, is_time_name, read_times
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
    if not len(table.lines):
        return
    time = _take_time_column(table)
    _drop_rows_without_time(table, time)
    if not len(table.lines):
        return
    written = read_times(table, time, options.date_order)
    others = [column for column in table.columns if column is not time]
    keys = _key_columns(table, others, written.clock)
    series, labels = _series(table, keys)
    zone = heading_zone(time) or parse_zone(options.timezone or "UTC")
    times = to_utc(table, written, zone, series)
    if keys:
        rest = [column for column in others if column not in keys]
        yield from _long_blocks(table, rest, series, labels, times, options, namer)
    else:
        yield _wide_block(table, others, times, options, namer)


def _take_time_column(table: Table) -> Column:
    """The column of times, with any separate column of clock times joined to it."""
    samples = {column: _sample(column) for column in table.columns}
    dated = [column for column, cells in samples.items() if _mostly([*map(is_date, cells)])]
    named = [column for column in table.columns if is_time_name(column.name)]
    short = [column for column in table.columns[:1] if fold(column.name) in ("t", "ts")]
    clocks = [
        column
        for column, cells in samples.items()
        if _mostly(matches(pa.array(cells, pa.string()), CLOCK))
    ]
    found = sorted(dated, key=lambda column: column not in named) + named + short
    time = next((column for column in found if column not in clocks), None)
    if time is None:
        headings = listing([column.name for column in table.columns])
        raise table.error(f'none of the columns {headings} holds dates; name the times "time"')

    # A spreadsheet gives a bare date the time 00:00.
    if not any(re.search(r"\d:\d", cell.replace("00:00:00", "")) for cell in samples[time]):
        hours = [
            c for c in table.columns if fold(c.name) == "hour" or (c in named and c not in dated)
        ]
        clock = next((c for c in clocks + (hours if time in dated else []) if c is not time), None)
        if clock is not None:
            days = pc.replace_substring_regex(time.text(), r"[T ]00:00:00(?:\.0+)?$", "")
            joined = pc.binary_join_element_wise(days, clock.text(), " ")
            time.name, time.unit = f"{time.name} {clock.name}", f"{time.unit} {clock.unit}"
            time.cells = joined
    spare = [column for column in dated + clocks if column is not time]
    table.columns = [column for column in table.columns if column not in spare]
    return time


def _sample(column: Column) -> list[str]:
    if not column.is_text and not pa.types.is_temporal(column.cells.type):
        return []
    cells = Column("", column.cells[:1000].drop_null()[:20]).text().to_pylist()
    return [cell for cell in cells if cell]


def _mostly(flags: list[bool] | np.ndarray) -> bool:
    return 2 * sum(flags) >= len(flags) > 0


def _drop_rows_without_time(table: Table, time: Column) -> None:
    """Empty rows go silently; totals and remarks go with a note."""
    if time.is_text:
        timed = matches(time.cells, r"(?s).*\d.*")
    else:
        timed = ~time.cells.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
    rows = np.flatnonzero(~timed)
    if len(rows):
        filled = np.zeros(len(rows), bool)
        for column in table.columns:
            cells = column.cells.take(rows)
            filled |= (
                matches(cells, r"(?s).*\S.*") if column.is_text else np.array(cells.is_valid())
            )
        if filled.any():
            table.note(f"set aside {count(filled.sum(), 'row')} with no time", rows[filled][0])
    table.keep(timed)


def _key_columns(table: Table, columns: list[Column], clock: np.ndarray) -> list[Column]:
    """The columns that name each row's channel, if the table is long."""
    keys = [column for column in columns if _KEY.fullmatch(fold(column.name))]
    has_value = any(_is_value(column) for column in columns)
    if len(keys) > 1:  # beside a better key, "id" only numbers the rows
        keys = [key for key in keys if fold(key.name) != "id"]
    if has_value and not keys:
        worded = [c for c in columns if any(cell[0].isalpha() for cell in _sample(c))]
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
    if any(_sample(column) for column in columns if not column.name):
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
    """The columns that hold numbers. Another is an error if `required`, and else left out."""
    mark = options.decimal or decimal_mark(table, columns)
    numbers = {}
    for column in columns:
        values = read_numbers(table, column, mark)
        if values is not None:
            numbers[column] = values
        elif required:
            row = int(column.cells.is_valid().to_numpy(zero_copy_only=False).argmax())
            raise table.error(f"{quote(column.cells[row])} is not a number", row, column)
        else:
            table.note("left out, as it holds no numbers", column=column)
    return numbers
