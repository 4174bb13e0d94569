"""Find the tables of inspections in a file: each starts at the row that names the bridge column."""

from collections.abc import Iterator
from dataclasses import replace

from spanwatch.common.errors import InputError
from spanwatch.condition.reading import nbi
from spanwatch.condition.reading.headings import Columns, find_named
from spanwatch.formats import File, ReadOptions, excel, parquet
from spanwatch.formats.body import read_body
from spanwatch.formats.files import unpack
from spanwatch.formats.headings import Headings, NoTableError, find_headings
from spanwatch.formats.table import Table, listing, quote
from spanwatch.formats.text import head_lines, unwrap_cells


def find_tables(file: File, columns: Columns, options: ReadOptions) -> Iterator[Table]:
    bridge = columns.bridge or "bridge"
    for content in unpack(file):
        if content.data.startswith(b"PAR1"):
            yield parquet.read_whole(content)
        elif excel.START.match(content.data):
            yield from _sheets(content, bridge)
        elif nbi.is_fixed_width(text := content.text(options.encoding)):
            yield nbi.read_fixed_width(content.name, text)
        else:
            yield _delimited(content.name, text, bridge)


def _sheets(file: File, bridge: str) -> list[Table]:
    tables, errors = [], []
    for title, text in excel.sheets_as_text(file).items():
        name = f"{file.name}, sheet {quote(title)}"
        try:
            tables.append(replace(_delimited(name, text, bridge), line_word="row", decimal="point"))
        except NoTableError as error:
            errors.append(error)
            tables.append(Table.left_out(name, "it holds no inspections"))
    if errors and len(errors) == len(tables):
        raise errors[0]
    return tables


def _delimited(name: str, text: str, bridge: str) -> Table:
    layout = _find_layout(name, text := unwrap_cells(text), bridge)
    layout = replace(layout, names=list(map(nbi.as_published, layout.names)))
    if nbi.DATE_HEADING in layout.names and layout.separator == ",":
        text = nbi.as_plain_csv(text, layout.names)
        layout = replace(layout, width=len(layout.names))
    if not any(head_lines(name, text)[layout.skip :]):
        raise InputError(f"{name}: it has headings but no inspections")
    return read_body(name, text, layout)


def _find_layout(name: str, text: str, bridge: str) -> Headings:
    found = find_headings(name, text, lambda row: bool(find_named(bridge, row)))
    if not found.is_recognised:
        seen = (
            f" among {listing(found.names or found.head[0])}"
            if found.head
            else "; the file is empty"
        )
        wanted = "of bridge ids" if bridge == "bridge" else quote(bridge)
        raise NoTableError(f"{name}: found no column {wanted}{seen}. Name it with --bridge")
    return found
