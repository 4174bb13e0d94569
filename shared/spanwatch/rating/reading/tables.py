"""A CSV file or workbook whose cells hold prose.

Unlike the readers of numbers, this keeps the line breaks in a cell, since they end a denial.
"""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from spanwatch.common.errors import InputError
from spanwatch.formats import File, excel
from spanwatch.formats.files import unpack
from spanwatch.formats.headings import SEPARATORS, Headings, Recognise, find_headings
from spanwatch.formats.table import listing, quote
from spanwatch.formats.text import HEAD_LINES, unwrap_cells
from spanwatch.rating.text import MAX_CHARACTERS

MAX_ROWS = 1_000_000

Row = tuple[int, list[str]]  # its number in the file, and its cells


@dataclass(frozen=True)
class Sheet:
    name: str  # up to a row's number, as in 'reports.csv, line'
    headings: list[str]
    rows: list[Row]

    def places(self) -> list[str]:
        return [f"{self.name} {number}" for number, _ in self.rows]

    def column(self, heading: str | None) -> list[str]:
        """The cells under a heading, or empty ones if there is no such column."""
        if heading is None:
            return [""] * len(self.rows)
        if self.headings.count(heading) > 1:
            raise InputError(f"{self.name.rpartition(',')[0]}: two columns are {quote(heading)}")
        index = self.headings.index(heading)
        return [cells[index] if index < len(cells) else "" for _, cells in self.rows]


def read_sheets(file: File, recognise: Recognise, wanted: str, encoding: str | None) -> list[Sheet]:
    """Every table with the wanted headings. `wanted` describes them, for the message."""
    sheets, seen = [], []
    for content in unpack(file):
        for name, found, rows in _tables(content, recognise, encoding):
            seen += found.head
            if found.is_recognised:
                sheets.append(Sheet(name, *_headings_and_body(name, found.skip, rows)))
    if not sheets:
        fullest = max(([cell for cell in row if cell] for row in seen), key=len, default=[])
        among = f"it has {listing(fullest)}" if fullest else "it is empty"
        raise InputError(f"{file.name}: {among}, and needs {wanted}")
    return sheets


def _tables(
    file: File, recognise: Recognise, encoding: str | None
) -> Iterator[tuple[str, Headings, Iterable[Row]]]:
    """The name, headings and all rows of each table."""
    if excel.START.match(file.data):
        for title, sheet in excel.sheets_as_rows(file).items():
            name = f"{file.name}, sheet {quote(title)}"
            lines = ("\t".join(" ".join(c.split()) for c in cells) for cells in sheet[:HEAD_LINES])
            rows = [(number, list(map(str.strip, cells))) for number, cells in enumerate(sheet, 1)]
            yield f"{name}, row", _find(name, "\n".join(lines), recognise, "\t"), rows
        return
    text, name = file.text(encoding), f"{file.name}, line"
    found = _find(file.name, unwrap_cells(text), recognise, SEPARATORS)
    yield name, found, _split(name, text, found.separator)


def _find(name: str, text: str, recognise: Recognise, separators: str) -> Headings:
    """Prose is full of commas, so only the headings can tell the separator."""
    tried = [find_headings(name, text, recognise, mark) for mark in separators]
    best = max(tried, key=lambda each: (each.is_recognised, recognise(each.names), len(each.names)))
    if not best.is_recognised:  # a column of texts alone has a heading that looks like a title
        for each in tried:
            if line := next((n for n, cells in enumerate(each.head, 1) if recognise(cells)), 0):
                return replace(each, skip=line, is_recognised=True)
    return best


def _split(name: str, text: str, separator: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_CHARACTERS))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        cause = "is too long" if "limit" in str(error) else "has a stray quotation mark"
        raise InputError(f"{name} {line}: a cell {cause}") from None


def _headings_and_body(name: str, line: int, rows: Iterable[Row]) -> tuple[list[str], list[Row]]:
    headings: list[str] = []
    body = []
    for number, cells in rows:
        headings = cells if number <= line else headings
        if not any(cells) or cells == headings:
            continue
        if any(cells[len(headings) :]):
            raise InputError(
                f"{name} {number}: the row has {len(cells)} fields, but there are "
                f"{len(headings)} headings; put a text that holds the separator in quotation marks"
            )
        body.append((number, cells))
        if len(body) > MAX_ROWS:
            raise InputError(f"{name} {number}: a table may have at most {MAX_ROWS:,} rows")
    return headings, body
