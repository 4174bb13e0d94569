"""Excel workbooks (.xlsx and .xls). Each sheet is read as the CSV that it would be saved as."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from spanwatch.common.errors import InputError
from spanwatch.formats.delimited import tables_in
from spanwatch.formats.files import File, Source
from spanwatch.formats.headings import NoTableError
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.table import Label, Table, quote
from spanwatch.site.layout import Layout

START = re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0")

# -P keeps this folder off its path, where `numbers` would hide the standard module.
_CONVERTER = [sys.executable, "-P", str(Path(__file__).with_name("excel_converter.py"))]
_CONVERTER_SECONDS = 600


def read_tables(source: Source, options: ReadOptions) -> Iterator[Table]:
    layout = (options.layout or Layout()).model_copy(update={"separator": "\t"})
    as_saved = ReadOptions(decimal="point", layout=layout)
    for title, text in sheets_as_text(source.whole()).items():
        name = f"{source.name}, sheet {quote(title)}"
        try:
            for table in tables_in(name, iter([text]), as_saved):
                origin = Label("sheet", title, is_sure=False), *table.origin
                yield replace(table, line_word="row", separator="", origin=origin)
        except NoTableError:
            yield Table.left_out(name, "it holds no readings")


def sheets_as_text(file: File) -> dict[str, str]:
    """Each sheet by its title, separated by tabs, with a line for each row."""
    return _convert(file, "text")


def sheets_as_rows(file: File) -> dict[str, list[list[str]]]:
    """Each sheet by its title, with its cells as they were typed, line breaks included."""
    return _convert(file, "rows")


def _convert(file: File, form: str) -> dict[str, Any]:
    """In a process of its own, as a damaged workbook can make calamine abort the one it is in."""
    try:
        done = subprocess.run(
            [*_CONVERTER, form],
            input=file.data,
            capture_output=True,
            timeout=_CONVERTER_SECONDS,
            check=True,
        )
        answer = json.loads(done.stdout)
    except subprocess.SubprocessError:
        answer = {"error": "it is damaged, or too large; save it as CSV"}
    if "error" in answer:
        raise InputError(f"{file.name}: cannot read it as a workbook: {answer['error']}")
    return answer["sheets"]
