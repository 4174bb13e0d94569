"""Excel workbooks (.xlsx). Each sheet is read as the CSV file that it would be saved as."""

import csv
import io
import warnings
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from spanwatch.errors import InputError
from spanwatch.formats.delimited import tables_in
from spanwatch.formats.files import File
from spanwatch.formats.layout import NoTableError
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.table import Table, quote

MAX_SHEET_CELLS = 10_000_000


def read_tables(file: File, options: ReadOptions) -> Iterator[Table]:
    for title, text in sheets_as_text(file).items():
        name = f"{file.name}, sheet {quote(title)}"
        try:
            for table in tables_in(name, text):
                yield replace(table, line_word="row", decimal="point")
        except NoTableError:
            yield Table.left_out(name, "it holds no readings")


def sheets_as_text(file: File) -> dict[str, str]:
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles that it does not support
            workbook = load_workbook(io.BytesIO(file.data), read_only=True, data_only=True)
            return {sheet.title: _as_text(sheet) for sheet in workbook.worksheets}
    except Exception as error:  # openpyxl passes on whatever a damaged file makes it meet
        raise InputError(f"{file.name}: cannot read it as a workbook: {error}") from None


def _as_text(sheet: Any) -> str:
    sheet.reset_dimensions()  # the stated ones are often wrong
    rows: list[list[str]] = []
    width = 0
    for row in sheet.iter_rows(values_only=True):
        rows.append([_cell_text(value) for value in row])
        width = max(width, len(row))
        if len(rows) * max(width, 1) > MAX_SHEET_CELLS:
            raise ValueError(f"a sheet may have at most {MAX_SHEET_CELLS:,} cells; save it as CSV")
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows(row + [""] * (width - len(row)) for row in rows)
    return text.getvalue()


def _cell_text(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat()
    return "" if value is None else " ".join(str(value).splitlines())
