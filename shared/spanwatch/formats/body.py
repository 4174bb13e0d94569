"""The rows below the headings of delimited text, as columns of cells."""

from itertools import zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from spanwatch.common.errors import InputError
from spanwatch.formats.cell_types import CellTypes
from spanwatch.formats.headings import Headings, shape, split_line
from spanwatch.formats.options import MAX_CELLS
from spanwatch.formats.table import Column, Table, check_shape, quote
from spanwatch.formats.text import MAX_LINE, count_of, line_start

MAX_BROKEN_SHARE = 0.01  # of rows with the wrong number of fields
MAX_ODD_LINES = 100_000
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
        layout: Headings,
        lines_above: int = 0,
        types: CellTypes | None = None,
        most_cells: int = MAX_CELLS,
    ) -> None:
        self.name, self.layout, self.types = name, layout, types or CellTypes()
        self._most_cells = most_cells
        self.lines = lines_above + layout.skip  # of the file, so far
        named = max((n for n, heading in enumerate(layout.names, 1) if heading), default=0)
        self._keys = [str(index) for index in range(max(named, layout.width))]
        self._pieces = self._rows = self._odd_lines = 0
        self._broken: dict[int, int] = {}  # the number of fields, by line

    def read(self, text: str) -> Table:
        data, layout, width = text.encode(), self.layout, len(self._keys)
        lines = self.lines + 1 + np.arange(count_of("\n", data) + (not text.endswith("\n")))
        check_shape(self.name, len(lines), width, self._most_cells)
        odd: dict[int, str] = {}
        if (cells := self._parse_typed(data)) is None:
            cells = self._parse_as_text(data, odd)
        if cells.num_rows + len(odd) < len(lines):
            numbered = zip(lines, data.split(b"\n"), strict=False)
            line = next((number for number, row in numbered if row.count(b'"') % 2), lines[0])
            raise InputError(
                f"{self.name}, line {line}: a quotation mark is not closed on its line"
            )

        parts = zip_longest(layout.names[:width], cells.columns, layout.units[:width], fillvalue="")
        table = Table(
            self.name,
            [Column(*each) for each in parts],
            lines[~np.isin(lines, list(odd))] if odd else lines,
            separator=layout.separator,
            decimal=self.types.decimal,
            continues=self._pieces > 0,
        )
        for column in table.columns[len(layout.names) :]:
            if (filled := column.filled()).any():
                cause = f"the row has {width} fields, but there are {len(layout.names)} headings"
                raise table.error(cause, int(filled.argmax()))
        self._report_odd_rows(table, odd)
        self.lines += len(lines)
        self._rows += cells.num_rows
        self._pieces += 1
        return table

    def finish(self) -> None:
        """A few broken rows, such as a power cut leaves, and half a last line may be set aside."""
        self._broken.pop(self.lines, None)
        if len(self._broken) > MAX_BROKEN_SHARE * self._rows:
            line = min(self._broken)
            raise InputError(
                f"{self.name}, line {line}: the row has {self._broken[line]} fields, "
                f"but the table has {len(self._keys)} columns"
            )

    def _parse_typed(self, data: bytes) -> pa.Table | None:
        """The quick way, or None if any row or cell needs a closer look."""
        if not self.types.columns:
            return None
        types = {key: self.types.columns.get(n, pa.string()) for n, key in enumerate(self._keys)}
        try:
            return csv.read_csv(
                pa.py_buffer(data),
                csv.ReadOptions(column_names=self._keys, use_threads=len(data) > _WORTH_THREADS),
                csv.ParseOptions(delimiter=self.layout.separator, ignore_empty_lines=False),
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
            return "skip" if self._odd_lines <= MAX_ODD_LINES else "error"

        try:
            return csv.read_csv(
                pa.py_buffer(data),
                # Only a single thread knows the line numbers.
                csv.ReadOptions(
                    column_names=self._keys, use_threads=False, block_size=8 * MAX_LINE
                ),
                csv.ParseOptions(
                    delimiter=self.layout.separator,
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
            if self._odd_lines <= MAX_ODD_LINES:
                raise InputError(f"{self.name}: cannot read the table: {quote(error)}") from None
            raise InputError(
                f"{self.name}, line {min(odd)}: this and {MAX_ODD_LINES:,} more rows do not have "
                f"the table's {len(self._keys)} fields"
            ) from None

    def _report_odd_rows(self, table: Table, odd: dict[int, str]) -> None:
        rows = {line: split_line(text, table.separator) for line, text in odd.items()}
        rows = {line: cells for line, cells in rows.items() if any(cells)}
        self._broken |= {line: len(cells) for line, cells in rows.items() if shape(cells)}
        if rows:
            line, width = min(rows), len(self._keys)
            remark = f"set aside # without the table's {width} fields, such as {quote(odd[line])}"
            table.note_at(line, remark, tally=(len(rows), "line"))
