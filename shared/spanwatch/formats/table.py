"""What every format's module produces: named columns of cells that know where they came from."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spanwatch.errors import InputError
from spanwatch.formats.options import DecimalMark
from spanwatch.site import MAX_CHANNELS

MAX_COLUMNS = MAX_CHANNELS + 10  # room for times and record numbers
MAX_CELLS = 250_000_000  # rows × columns; 2 GB as numbers

Cells = Any  # a pyarrow Array or ChunkedArray of text, numbers or times


@dataclass(eq=False)
class Column:
    name: str
    cells: Cells
    unit: str = ""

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

    def sample(self, numbers: bool = False) -> list[str]:
        """The first few cells as text. Numeric types give none unless `numbers` is set."""
        if not (numbers or self.is_text or pa.types.is_temporal(self.cells.type)):
            return []
        first = Column("", self.cells[:1000].drop_null()[:20])
        return [cell for cell in first.text().to_pylist() if cell]


@dataclass
class Table:
    file: str
    columns: list[Column]
    lines: np.ndarray  # each row's number in the file
    line_word: str = "line"  # what this format calls one
    separator: str = ""
    decimal: DecimalMark | None = None  # if the format fixes it
    notes: list[str] = field(default_factory=list)

    @classmethod
    def left_out(cls, name: str, reason: str) -> Self:
        """An empty table that only carries a note."""
        return cls(name, [], np.array([], int), notes=[f"{name}: left out, as {reason}."])

    def place(self, row: int | None = None, column: Column | None = None) -> str:
        line = "" if row is None else f", {self.line_word} {self.lines[row]}"
        return self.file + line + (f", column {quote(column.name)}" if column else "")

    def error(self, cause: str, row: int | None = None, column: Column | None = None) -> InputError:
        return InputError(f"{self.place(row, column)}: {cause}")

    def note(self, remark: str, row: int | None = None, column: Column | None = None) -> None:
        self.notes.append(f"{self.place(row, column)}: {remark}.")

    def keep(self, rows: np.ndarray) -> None:
        """Drop every row where the mask is false."""
        if not rows.all():
            self.lines = self.lines[rows]
            for column in self.columns:
                column.cells = column.cells.filter(rows)


def numbered_table(file: str, columns: list[Column]) -> Table:
    """The table of a format that has rows but no lines."""
    return Table(file, columns, np.arange(len(columns[0].cells) if columns else 0) + 1, "row")


def check_shape(name: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{name}: {columns:,} columns are more than the limit of {MAX_COLUMNS:,}")
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"{name}: {rows:,} rows of {columns:,} columns are more than the limit of "
            f"{MAX_CELLS:,} values; read a shorter period"
        )


def matches(text: Cells, pattern: str) -> np.ndarray:
    """Which cells match the whole pattern, in any letter case."""
    found = pc.match_substring_regex(text, f"^(?:{pattern})$", ignore_case=True)
    return found.fill_null(False).to_numpy(zero_copy_only=False)


def quote(value: object) -> str:
    """A user's text for a message: quoted, on one line, and cut short if it is long."""
    text = " ".join(str(value).split())
    return f'"{text[:60]}…"' if len(text) > 60 else f'"{text}"'


def count(number: int | np.integer, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: list[str]) -> str:
    more = f" and {len(names) - 8:,} more" if len(names) > 8 else ""
    return ", ".join(quote(name) for name in names[:8]) + more
