"""What every format's module produces: named columns of cells that know where they came from."""

import shlex
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spanwatch.common.errors import InputError
from spanwatch.formats.notes import Note
from spanwatch.formats.options import MAX_CELLS, DateOrder, DecimalMark
from spanwatch.formats.units import fold, split_unit
from spanwatch.site.schema import MAX_CHANNELS

MAX_COLUMNS = MAX_CHANNELS + 10  # room for times and record numbers
PIECE_CELLS = 2_000_000  # of a format that has rows but no lines

MAX_BROKEN_SHARE = 0.01  # of a file's rows, that may be set aside as garbled or ragged
MAX_BROKEN = 100_000

Cells = Any  # a pyarrow Array or ChunkedArray of text, numbers or times


class Label(NamedTuple):
    """Something that a sensor is known by, such as its station or its sheet."""

    key: str
    text: str
    is_sure: bool  # whether another text means another sensor, even at another time


Origin = tuple[Label, ...]


@dataclass
class Garbled:
    """A file's cells that cannot be read. A few are set aside; more are an error."""

    rows: int = 0
    count: int = 0
    first: InputError | None = None

    def check(self, is_final: bool) -> None:
        if self.first and self.count > (MAX_BROKEN_SHARE * self.rows if is_final else MAX_BROKEN):
            raise self.first


@dataclass(eq=False)
class Column:
    name: str
    cells: Cells
    unit: str = ""
    start: Cells | None = None  # in a later piece of a table, the cells of the first
    _sample: list[str] | None = field(default=None, init=False, repr=False)

    @property
    def is_text(self) -> bool:
        return pa.types.is_string(self.cells.type)

    def text(self) -> Cells:
        """The cells as trimmed text, empty where there is none."""
        cells = self.cells
        if pa.types.is_floating(cells.type):
            with suppress(pa.ArrowInvalid):  # or 202401311430 would get an exponent
                cells = cells.cast(pa.int64())
        return pc.utf8_trim_whitespace(cells.cast(pa.string()).fill_null(""))

    def labels(self) -> Cells:
        """The cells as parts of names. InfluxDB's tags `place=north,axis=x` give `north_x`."""
        text = composed(self.text())
        if self.name.lower() != "tags":
            return text
        return pc.replace_substring_regex(
            pc.replace_substring_regex(text, r"^\w+=", ""), r",\w+=", "_"
        )

    def filled(self) -> np.ndarray:
        """Which cells hold something."""
        if self.is_text:
            return matches(self.cells, r"(?s).*\S.*")
        return ~self.cells.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)

    def first_cells(self) -> Cells:
        """Those by which the column is judged: the same in every piece of its table."""
        return (self.cells if self.start is None else self.start)[:1000]

    def sample(self, numbers: bool = False) -> list[str]:
        """The first few filled cells as text. Numeric types give none unless `numbers` is set."""
        kind = (self.cells if self.start is None else self.start).type
        if not (numbers or pa.types.is_string(kind) or pa.types.is_temporal(kind)):
            return []
        if self._sample is None:
            cells = self.first_cells()
            texts = Column("", cells[:20]).text().to_pylist()
            if len(cells) > 20 and (not all(texts) or "nan" in texts):
                texts = Column("", cells.filter(Column("", cells).filled())[:20]).text().to_pylist()
            self._sample = list(filter(None, texts))
        return self._sample

    def is_mostly(self, test: Callable[[str], object], numbers: bool = False) -> bool:
        cells = self.sample(numbers)
        return bool(cells) and 2 * sum(bool(test(cell)) for cell in cells) >= len(cells)


@dataclass
class Table:
    file: str
    columns: list[Column]
    lines: np.ndarray  # each row's number in the file
    line_word: str = "line"  # what this format calls one
    separator: str = ""
    decimal: DecimalMark | None = None  # if the format fixes it, or the first rows show it
    lenient: bool = False  # as in `ReadOptions`
    continues: bool = False  # whether this is a later piece of the table before it
    notes: list[str] = field(default_factory=list)
    above: list[list[str]] = field(default_factory=list)  # the rows above its headings
    asides: dict[int, list[str]] = field(default_factory=dict)  # rows that are not data, by line
    has_headings: bool = True  # of its own, and not from a layout
    origin: Origin = ()
    overflow: float | None = None  # the logger's code for a value too large to store
    date_order: DateOrder | None = None  # once its dates have needed one
    garbled: Garbled | None = None  # without it, a garbled cell is an error at once

    @classmethod
    def left_out(cls, name: str, reason: str) -> Self:
        """An empty table that only carries a note."""
        return cls(name, [], np.array([], int), notes=[f"{name}: left out, as {reason}."])

    def place(self, row: int | None = None, column: Column | None = None) -> str:
        return self._place(None if row is None else self.lines[row], column)

    def error(self, cause: str, row: int | None = None, column: Column | None = None) -> InputError:
        return InputError(f"{self.place(row, column)}: {cause}")

    def error_at(self, line: int, cause: str) -> InputError:
        return InputError(f"{self._place(line, None)}: {cause}")

    def find(self, name: str) -> Column | None:
        """The column that a layout means, in any letter case and with or without its unit."""
        exact = (column for column in self.columns if column.name == name)
        alike = (
            c for c in self.columns if fold(name) in map(fold, (c.name, split_unit(c.name)[0]))
        )
        return next(exact, None) or next(alike, None)

    def column(self, name: str) -> Column:
        if column := self.find(name):
            return column
        headings = listing([column.name for column in self.columns])
        raise self.error(f"the layout names the column {quote(name)}, but there are {headings}")

    def set_aside(self, wrong: np.ndarray, column: Column, cause: str) -> None:
        """Report the cells where the mask is true. `cause` follows the first one's text."""
        if not wrong.any():
            return
        row, count = int(wrong.argmax()), int(wrong.sum())
        cell = quote(Column("", column.cells[row : row + 1]).text()[0])
        error = self.error(f"{cell} {cause}", row, column)
        if self.garbled is None:
            raise error
        if self.lenient:
            return
        self.garbled.count += count
        self.garbled.first = self.garbled.first or error
        self.note(f"set aside #, as {cell} {cause.partition(';')[0]}", row, column, (count, "cell"))

    def note(
        self,
        remark: str,
        row: int | None = None,
        column: Column | None = None,
        tally: tuple[int, str] | None = None,
    ) -> None:
        self.note_at(None if row is None else self.lines[row], remark, column, tally)

    def note_at(
        self,
        line: int | None,
        remark: str,
        column: Column | None = None,
        tally: tuple[int, str] | None = None,
    ) -> None:
        """Remarks on one column are on the same topic if only their examples differ."""
        topic = self.place(column=column), remark if line is None else remark.partition('"')[0]
        self.notes.append(Note(self._place(line, column), remark, topic, tally))

    def keep(self, rows: np.ndarray) -> None:
        """Drop every row where the mask is false."""
        if not rows.all():
            self.lines = self.lines[rows]
            for column in self.columns:
                column.cells = column.cells.filter(rows)

    def _place(self, line: int | None, column: Column | None) -> str:
        at = "" if line is None else f", {self.line_word} {line}"
        return self.file + at + (f", column {quote(column.name)}" if column and column.name else "")


def numbered_table(file: str, columns: list[Column], rows_above: int = 0) -> Table:
    """The table, or a piece of it, of a format that has rows but no lines."""
    rows = rows_above + 1 + np.arange(len(columns[0].cells) if columns else 0)
    decimal: DecimalMark | None = None if any(column.is_text for column in columns) else "point"
    return Table(file, columns, rows, "row", decimal=decimal, continues=rows_above > 0)


def joined_up(tables: Iterator[Table]) -> Iterator[Table]:
    """The same tables, in which each later piece knows how its columns started."""
    starts: list[Cells] = []
    for table in tables:
        starts = starts if table.continues else []
        for column, start in zip(table.columns, starts, strict=False):
            column.start = start
        starts += [column.cells for column in table.columns[len(starts) :]]
        yield table


def check_shape(name: str, rows: int, columns: int, most_cells: int = MAX_CELLS) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{name}: {columns:,} columns are more than the limit of {MAX_COLUMNS:,}")
    if rows * columns > most_cells:
        raise InputError(
            f"{name}: {rows:,} rows of {columns:,} columns are more than the limit of "
            f"{most_cells:,} values; read a shorter period"
        )


def matches(text: Cells, pattern: str) -> np.ndarray:
    """Which cells match the whole pattern, in any letter case."""
    found = pc.match_substring_regex(text, f"^(?:{pattern})$", ignore_case=True)
    return found.fill_null(False).to_numpy(zero_copy_only=False)


def composed(text: Cells) -> Cells:
    """The text with each accented letter in one form, so that names which look alike are equal."""
    if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        return text
    distinct = text.unique()
    forms = [cell and unicodedata.normalize("NFC", cell) for cell in distinct.to_pylist()]
    return pa.array(forms, pa.string()).take(pc.index_in(text, distinct))


def quote(value: object) -> str:
    """A user's text for a message: quoted, on one line, and cut short if it is long."""
    text = " ".join(str(value).split())
    return f'"{text[:60]}…"' if len(text) > 60 else f'"{text}"'


def setting(key: str, *values: str) -> str:
    """How to declare a key of a layout, for the end of a message."""
    given = " or ".join(shlex.quote(f"{key}={value}") for value in values)
    return f"give --layout {given}, or that key in a source's layout in the site file"


def listing(names: list[str]) -> str:
    more = f" and {len(names) - 8:,} more" if len(names) > 8 else ""
    return ", ".join(quote(name) for name in names[:8]) + more
