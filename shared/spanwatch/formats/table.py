"""What every format's module produces: named columns of cells that know where they came from."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spanwatch.common.errors import InputError
from spanwatch.formats.notes import Note
from spanwatch.formats.options import MAX_CELLS, DecimalMark
from spanwatch.site.schema import MAX_CHANNELS

MAX_COLUMNS = MAX_CHANNELS + 10  # room for times and record numbers
PIECE_CELLS = 2_000_000  # of a format that has rows but no lines

Cells = Any  # a pyarrow Array or ChunkedArray of text, numbers or times


@dataclass(eq=False)
class Column:
    name: str
    cells: Cells
    unit: str = ""
    start: Cells | None = None  # in a later piece of a table, the cells of the first

    @property
    def is_text(self) -> bool:
        return pa.types.is_string(self.cells.type)

    def text(self) -> Cells:
        """The cells as trimmed text, empty where there is none."""
        return pc.utf8_trim_whitespace(self.cells.cast(pa.string()).fill_null(""))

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
        cells = self.first_cells()
        if len(cells) > 20:
            cells = cells.filter(Column("", cells).filled())[:20]
        cells = cells.cast(pa.string())
        return [cell.strip() for cell in cells.to_pylist() if cell and not cell.isspace()]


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

    @classmethod
    def left_out(cls, name: str, reason: str) -> Self:
        """An empty table that only carries a note."""
        return cls(name, [], np.array([], int), notes=[f"{name}: left out, as {reason}."])

    def place(self, row: int | None = None, column: Column | None = None) -> str:
        return self._place(None if row is None else self.lines[row], column)

    def error(self, cause: str, row: int | None = None, column: Column | None = None) -> InputError:
        return InputError(f"{self.place(row, column)}: {cause}")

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


def listing(names: list[str]) -> str:
    more = f" and {len(names) - 8:,} more" if len(names) > 8 else ""
    return ", ".join(quote(name) for name in names[:8]) + more
