"""Find the row of headings in delimited text, whether of readings or of inspections.

The caller says which headings it wants, and `find_headings` finds the separator and the row.
`body.read_body(name, text, headings)` then gives the cells below as a `Table`.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from spanwatch.common.errors import InputError
from spanwatch.formats.table import check_shape
from spanwatch.formats.text import head_lines
from spanwatch.formats.times import is_date
from spanwatch.formats.units import known_unit

SEPARATORS = "\t;|,"  # the comma last, since it also marks decimals
_NUMBER = re.compile(r"[+−-]?[.,]?\d[\d.,]*(?:e[+-]?\d+)?", re.IGNORECASE)

Row = list[str]
Recognise = Callable[[Row], int]  # how many wanted columns a row names; 0 if it will not do
Shape = tuple[str, int]  # "date" or "number", and the first column that holds one


class NoTableError(InputError):
    """The text holds no table of the wanted kind."""


@dataclass(frozen=True)
class Headings:
    separator: str
    names: Row  # empty if nothing stands above the data
    units: Row
    skip: int  # lines above the data
    width: int  # fields in most rows of data
    head: list[Row] = field(default_factory=list)  # the cells of the text's first lines
    is_recognised: bool = True  # if not, `names` is only the likeliest row
    line: int | None = None  # how many lines are above that row


def find_headings(
    name: str, text: str, recognise: Recognise, separator: str | None = None
) -> Headings:
    """The row that names most of the wanted columns, with the data taken to start below it.

    Titles, remarks and empty rows above it are passed over. `name` is the file's, for messages.

    >>> text = "Bridge,all\\n\\nBridge;Year;Deck\\nB1;2020;7\\n"
    >>> found = find_headings("list.csv", text, lambda row: len({"Bridge", "Year"} & set(row)))
    >>> found.separator, found.names, found.skip, found.is_recognised
    (';', ['Bridge', 'Year', 'Deck'], 3, True)
    """
    lines = head_lines(name, text)
    separator = separator or _find_separator(lines, recognise)
    rows = [split_line(line, separator) for line in lines]
    check_shape(name, 0, max(map(len, rows), default=0))
    scores = [_score(row, recognise) for row in rows]
    line = _heading_line(rows, scores)
    skip = 0 if line is None else line + 1
    names = [] if line is None else rows[line]
    width = usual_width(rows[skip:]) or len(names)
    is_recognised = line is not None and scores[line] > 0
    return Headings(separator, names, [], skip, width, rows, is_recognised, line)


def split_line(line: str, separator: str) -> Row:
    text = line.lstrip("\ufeff")
    if text and separator in SEPARATORS and '"' not in text and "\r" not in text:
        return list(map(str.strip, text.split(separator)))
    try:
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        cells = [line]
    return list(map(str.strip, cells))


def shape(cells: Row) -> Shape | None:
    """What makes the row look like data, if anything does."""
    if len(cells) < 2:
        return None
    numbers = []
    for index, cell in enumerate(cells):
        if is_number(cell) and cell.count(".") < 2:
            numbers.append(index)
        elif is_date(cell):
            return "date", index
    if numbers and 3 * len(numbers) >= _filled(cells):
        return "number", numbers[0]
    return None


def is_number(cell: str) -> bool:
    """With or without a unit."""
    found = _NUMBER.match(cell)
    return found is not None and (found.end() == len(cell) or bool(known_unit(cell[found.end() :])))


def usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths, key=widths.__getitem__, default=0)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _score(row: Row, recognise: Recognise) -> int:
    return int(recognise(row)) if _filled(row) > 1 else 0  # a title has one cell


def _find_separator(lines: list[str], recognise: Recognise) -> str:
    def fit(separator: str) -> tuple[int, int, int]:
        """Lines that look like headings or data, lines that are split at all, and their cells."""
        rows = [split_line(line[:2000], separator) for line in lines if separator in line]
        scores = [_score(row, recognise) for row in rows]
        likely = sum(bool(score or shape(row)) for row, score in zip(rows, scores, strict=True))
        return likely, max(scores, default=0), len(rows)

    marks = [mark for mark in SEPARATORS if any(mark in line for line in lines)]
    return marks[0] if len(marks) == 1 else max(SEPARATORS, key=fit)


def _heading_line(rows: list[Row], scores: list[int]) -> int | None:
    shapes = [None if score else shape(row) for row, score in zip(rows, scores, strict=True)]
    counts = Counter(each for each in reversed(shapes) if each)  # a tie goes to the later rows
    data = shapes.index(counts.most_common(1)[0][0]) if counts else len(rows)

    if named := [line for line, score in enumerate(scores) if score]:
        # Lines above the table may hold a word such as "Date", and its rows one such as "Bridge".
        fullest = max(_filled(rows[line]) for line in named)
        named = [line for line in named if 2 * _filled(rows[line]) > fullest]
        above = [line for line in named if line < data] or named[:1]
        return max(above, key=lambda n: (scores[n], not shape(rows[n]), _words(rows[n]), -n))
    above = [line for line in range(data) if any(rows[line])]
    return max(
        above,
        key=lambda n: (_words(rows[n]) > 0 and not shapes[n], _words(rows[n]), n if counts else -n),
        default=None,
    )


def _words(row: Row) -> int:
    return len({cell for cell in row if cell and not known_unit(cell)})
