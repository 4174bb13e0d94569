"""A selection as CSV for programs, and as an Excel workbook for people."""

import io
from collections.abc import Iterator
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import xlsxwriter

from spanwatch.common.errors import InputError
from spanwatch.formats.plain_csv import csv_heading
from spanwatch.formats.table_csv import write_table
from spanwatch.formats.workbook_text import write_text
from spanwatch_services.console.reporting.selection import COLUMNS, Column, Selection
from spanwatch_services.store import Store

MOST_IN_CSV, MOST_IN_WORKBOOK = 100_000_000, 2_000_000  # cells
EXCEL_COLUMNS = 16_384
_EXCEL_EPOCH = pd.Timestamp("1899-12-30")


def csv_pieces(store: Store, selection: Selection) -> Iterator[bytes]:
    """With times in UTC and the channels' own names, as spanwatch itself reads a file."""
    yield csv_heading(n if c == "value" else f"{n}:{c}" for n, c in selection.headings)
    for table in selection.tables(store):
        write_table([table], file := io.BytesIO())
        yield file.getvalue().partition(b"\n")[2]


def workbook(store: Store, selection: Selection) -> bytes:
    """With the site's clock, labels and units. Its rows pass through a temporary file."""
    if len(selection.headings) + 2 > EXCEL_COLUMNS:
        raise InputError(f"a workbook has at most {EXCEL_COLUMNS:,} columns: choose fewer, or CSV")
    with TemporaryDirectory() as folder:
        options = {"constant_memory": True, "tmpdir": folder}
        with xlsxwriter.Workbook(file := io.BytesIO(), options) as book:
            _add_readings(book, store, selection)
            _add_channels(book, selection)
            rows = [COLUMNS[column] for column in selection.columns]
            _add_text_sheet(book, "Columns", {"Column": 14, "Meaning": 70}, rows)
    return file.getvalue()


def _add_readings(book: Any, store: Store, selection: Selection) -> None:
    zone = selection.site.bridge.zone
    titles = [f"Time ({zone})", *(_title(selection, *each) for each in selection.headings)]
    titles += ["Time (UTC)"] * (str(zone) != "UTC")  # a clock shows one autumn hour twice
    sheet = _add_sheet(book, "Readings", titles)
    sheet.set_column(0, len(titles) - 1, 20)
    sheet.freeze_panes(1, 1)
    as_time, row = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss", "align": "left"}), 0
    for table in selection.tables(store):
        times = pd.DatetimeIndex(table.pop("time"))
        columns = [_cells(column) for _, column in table.items()]
        clocks = _serial(times.tz_convert(zone)), _serial(times)
        for local, utc, *cells in zip(*clocks, *columns, strict=True):
            row += 1
            sheet.write_number(row, 0, local, as_time)
            for at, cell in enumerate(cells, 1):
                if isinstance(cell, str):
                    sheet.write_string(row, at, cell)
                elif cell == cell:  # not NaN
                    sheet.write_number(row, at, cell)
            if len(titles) > len(cells) + 1:
                sheet.write_number(row, len(cells) + 1, utc, as_time)


def _add_channels(book: Any, selection: Selection) -> None:
    site = selection.site
    rows = [
        (site.label(name), name, each.kind, each.unit, each.location, each.combined_by)
        for name, each in ((name, site.channels[name]) for name in selection.channels)
    ]
    widths = {"Label": 36, "Name": 36, "Kind": 14, "Unit": 10, "Location": 30, "A step is the": 14}
    _add_text_sheet(book, "Channels", widths, rows)


def _add_text_sheet(book: Any, name: str, widths: dict[str, int], rows: list[Any]) -> None:
    sheet = _add_sheet(book, name, list(widths))
    for at, width in enumerate(widths.values()):
        sheet.set_column(at, at, width)
    for row, texts in enumerate(rows, 1):
        _write_texts(sheet, row, texts, None)


def _add_sheet(book: Any, name: str, titles: list[str]) -> Any:
    sheet = book.add_worksheet(name)
    look = {"bold": True, "bottom": 1, "text_wrap": True, "valign": "top"}
    _write_texts(sheet, 0, titles, book.add_format(look))
    return sheet


def _write_texts(sheet: Any, row: int, texts: list[str], style: Any) -> None:
    for at, text in enumerate(texts):
        write_text(sheet, row, at, text, style)


def _title(selection: Selection, name: str, column: Column) -> str:
    site = selection.site
    words = site.label(name) + ("" if column == "value" else f", {COLUMNS[column][0]}")
    unit = site.channels[name].unit
    return f"{words} ({unit})" if unit and column != "status" else words


def _cells(column: pd.Series) -> list[Any]:
    if column.dtype == np.float32:  # by its digits, or 32.8 would become 32.79999924
        return column.to_numpy().astype(str).astype(float).tolist()
    return column.tolist()


def _serial(times: pd.DatetimeIndex) -> list[float]:
    """As Excel counts: in days, with no zone."""
    return ((times.tz_localize(None).as_unit("ms") - _EXCEL_EPOCH) / pd.Timedelta(days=1)).tolist()
