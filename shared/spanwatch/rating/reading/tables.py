"""A CSV file or workbook whose cells hold prose.

Unlike the readers of numbers, this keeps the line breaks in a cell, since they end a denial.
"""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from spanwatch.common.errors import InputError
from spanwatch.formats import File, excel
from spanwatch.formats.files import unpack
from spanwatch.formats.headings import SEPARATORS
from spanwatch.formats.table import listing, quote
from spanwatch.formats.text import HEAD_LINES
from spanwatch.rating.text import MAX_CHARACTERS

MAX_ROWS = 1_000_000

Row = tuple[int, list[str]]  # its number in the file, and its cells
Recognise = Callable[[list[str]], int]  # how many wanted columns a row names; 0 if it will not do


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
        for name, head, rows in _candidates(content, recognise, encoding):
            seen += [cells for _, cells in head]
            number, headings = max(head, key=lambda row: _merit(row, recognise), default=(0, []))
            if recognise(headings):
                sheets.append(Sheet(name, headings, _body(name, headings, number, rows)))
    if not sheets:
        fullest = max(([cell for cell in row if cell] for row in seen), key=len, default=[])
        among = f"it has {listing(fullest)}" if fullest else "it is empty"
        raise InputError(f"{file.name}: {among}, and needs {wanted}")
    return sheets


def _candidates(
    file: File, recognise: Recognise, encoding: str | None
) -> Iterator[tuple[str, list[Row], Iterable[Row]]]:
    """The name, first rows and all rows of each table."""
    if excel.START.match(file.data):
        for title, sheet in excel.sheets_as_rows(file).items():
            rows = [(number, list(map(str.strip, cells))) for number, cells in enumerate(sheet, 1)]
            yield f"{file.name}, sheet {quote(title)}, row", rows[:HEAD_LINES], rows
        return
    text, name = file.text(encoding), f"{file.name}, line"
    heads = {mark: list(islice(_split(name, text, mark, False), HEAD_LINES)) for mark in SEPARATORS}

    def fitness(mark: str) -> tuple[int, int]:
        """The most wanted columns that a separator reveals in a row, then the most columns."""
        return max(((recognise(cells), len(cells)) for _, cells in heads[mark]), default=(0, 0))

    separator = max(SEPARATORS, key=fitness)
    yield name, heads[separator], _split(name, text, separator, True)


def _merit(row: Row, recognise: Recognise) -> tuple[int, bool]:
    return recognise(row[1]), sum(map(bool, row[1])) > 1  # a title has one cell


def _split(name: str, text: str, separator: str, strict: bool) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_CHARACTERS))
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            cause = "is too long" if "limit" in str(error) else "has a stray quotation mark"
            raise InputError(f"{name} {line}: a cell {cause}") from None


def _body(name: str, headings: list[str], heading_row: int, rows: Iterable[Row]) -> list[Row]:
    body = []
    for number, cells in rows:
        if number <= heading_row or not any(cells) or cells == headings:
            continue
        if any(cells[len(headings) :]):
            raise InputError(
                f"{name} {number}: the row has {len(cells)} fields, but there are "
                f"{len(headings)} headings; put a text that holds the separator in quotation marks"
            )
        body.append((number, cells))
        if len(body) > MAX_ROWS:
            raise InputError(f"{name} {number}: a table may have at most {MAX_ROWS:,} rows")
    return body
