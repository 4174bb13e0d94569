"""The rows below the headings of delimited text, as columns of cells."""

import re
from itertools import zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from spanwatch.common.errors import InputError
from spanwatch.formats.cell_types import CellTypes
from spanwatch.formats.files import not_text
from spanwatch.formats.headings import Headings, shape, split_line
from spanwatch.formats.options import MAX_CELLS
from spanwatch.formats.table import MAX_BROKEN, MAX_BROKEN_SHARE, Column, Table, check_shape, quote
from spanwatch.formats.text import MAX_LINE, UNREADABLE, count_of, line_start

_UNCLOSED = "a quotation mark is not closed on its line"
_WORTH_THREADS = 4_000_000  # bytes


def read_body(name: str, text: str, layout: Headings) -> Table:
    """A whole table, with its cells as text."""
    body = Body(name, layout)
    table = body.read(text[line_start(text, layout.skip) :])
    body.finish()
    return table


class Body:
    """One table's rows, read a piece at a time."""

    def __init__(
        self,
        name: str,
        headings: Headings,
        lines_above: int = 0,
        types: CellTypes | None = None,
        most_cells: int = MAX_CELLS,
        encoding: str | None = None,
    ) -> None:
        self.name, self.headings, self.types = name, headings, types or CellTypes()
        self._most_cells, self._encoding = most_cells, encoding
        self.lines = lines_above + headings.skip  # of the file, so far
        named = max((n for n, heading in enumerate(headings.names, 1) if heading), default=0)
        self._keys = [str(index) for index in range(max(named, headings.width))]
        self._pieces = self._rows = self._odd_lines = 0
        self._ragged: dict[int, int] = {}  # the number of fields, by line
        self._garbled: dict[int, bool] = {}  # whether it is text at least, by line

    def read(self, text: str) -> Table:
        data, headings, width = text.encode(), self.headings, len(self._keys)
        lines = self.lines + 1 + np.arange(count_of("\n", data) + (not text.endswith("\n")))
        check_shape(self.name, len(lines), width, self._most_cells)
        odd: dict[int, str] = {}
        garbled: dict[int, str] = {}
        cells = None if UNREADABLE in text else self._parse_typed(data)
        if cells is None or cells.num_rows < len(lines):
            cells = self._parse_as_text(self._without_garbled(text, garbled) or data, odd)
        if cells.num_rows + len(odd) < len(lines):
            raise InputError(f"{self.name}, line {lines[0]} or later: {_UNCLOSED}")

        parts = zip_longest(
            headings.names[:width], cells.columns, headings.units[:width], fillvalue=""
        )
        table = Table(
            self.name,
            [Column(*each) for each in parts],
            lines[~np.isin(lines, list(odd))] if odd else lines,
            separator=headings.separator,
            decimal=self.types.decimal,
            continues=self._pieces > 0,
        )
        for column in table.columns[len(headings.names) :]:
            if (filled := column.filled()).any():
                cause = f"the row has {width} fields, but there are {len(headings.names)} headings"
                raise table.error(cause, int(filled.argmax()))
        self._report_odd_rows(table, odd)
        if garbled:
            remark = f"set aside # that cannot be read, such as {quote(garbled[min(garbled)])}"
            table.note_at(min(garbled), remark, tally=(len(garbled), "line"))
        self.lines += len(lines)
        self._rows += cells.num_rows
        self._pieces += 1
        return table

    def finish(self) -> None:
        """A few broken rows, such as a power cut leaves, and half a last line may be set aside."""
        self._ragged.pop(self.lines, None)
        if self._garbled.get(self.lines):
            del self._garbled[self.lines]
        if len(self._ragged) + len(self._garbled) <= MAX_BROKEN_SHARE * self._rows:
            return
        line = min(self._ragged | self._garbled)
        if line in self._ragged:
            cause = f"has {self._ragged[line]} fields, but the table has {len(self._keys)} columns"
            raise InputError(f"{self.name}, line {line}: the row {cause}")
        if self._garbled[line]:
            raise InputError(f"{self.name}, line {line}: {_UNCLOSED}")
        raise not_text(self.name, line, self._encoding)

    def _without_garbled(self, text: str, garbled: dict[int, str]) -> bytes | None:
        """With empty lines for those that are not text or leave a quotation open, if any do."""
        if '"' not in text and UNREADABLE not in text:
            return None
        mark = re.escape(self.headings.separator)
        unclosed = re.compile(
            rf'(?:"(?:[^"]|"")*+"[^{mark}]*+{mark}|(?!")[^{mark}]*+{mark})*+"(?:[^"]|"")*+'
        )
        rows = text.split("\n")
        for index, row in enumerate(rows):
            if UNREADABLE in row or (row.count('"') % 2 and unclosed.fullmatch(row)):
                line = self.lines + 1 + index
                garbled[line], rows[index] = row.replace(UNREADABLE, "?"), " "
                self._garbled[line] = UNREADABLE not in row
        return "\n".join(rows).encode() if garbled else None

    def _parse_typed(self, data: bytes) -> pa.Table | None:
        """The quick way, or None if any row or cell needs a closer look."""
        if not self.types.columns:
            return None
        types = {key: self.types.columns.get(n, pa.string()) for n, key in enumerate(self._keys)}
        try:
            return csv.read_csv(
                pa.py_buffer(data),
                csv.ReadOptions(column_names=self._keys, use_threads=len(data) > _WORTH_THREADS),
                csv.ParseOptions(delimiter=self.headings.separator, ignore_empty_lines=False),
                csv.ConvertOptions(
                    column_types=types,
                    null_values=self.types.missing,
                    strings_can_be_null=False,
                    decimal_point="," if self.types.decimal == "comma" else ".",
                ),
            )
        except pa.ArrowInvalid:
            return None

    def _parse_as_text(self, data: bytes, odd: dict[int, str]) -> pa.Table:
        """The rows that have every field. The text of the others goes into `odd`, by line."""

        def set_aside(row: Any) -> str:
            odd[self.lines + row.number] = row.text
            self._odd_lines += 1
            return "skip" if self._odd_lines <= MAX_BROKEN else "error"

        try:
            return csv.read_csv(
                pa.py_buffer(data),
                # Only a single thread knows the line numbers.
                csv.ReadOptions(
                    column_names=self._keys, use_threads=False, block_size=8 * MAX_LINE
                ),
                csv.ParseOptions(
                    delimiter=self.headings.separator,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(self._keys, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid as error:
            if self._odd_lines <= MAX_BROKEN:
                raise InputError(f"{self.name}: cannot read the table: {quote(error)}") from None
            raise InputError(
                f"{self.name}, line {min(odd)}: this and {MAX_BROKEN:,} more rows do not have "
                f"the table's {len(self._keys)} fields"
            ) from None

    def _report_odd_rows(self, table: Table, odd: dict[int, str]) -> None:
        rows = {line: split_line(text, table.separator) for line, text in odd.items()}
        rows = {line: cells for line, cells in rows.items() if any(cells)}
        self._ragged |= {line: len(cells) for line, cells in rows.items() if shape(cells)}
        table.asides = rows
        if rows:
            line, width = min(rows), len(self._keys)
            remark = f"set aside # without the table's {width} fields, such as {quote(odd[line])}"
            table.note_at(line, remark, tally=(len(rows), "line"))
