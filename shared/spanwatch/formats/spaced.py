"""Text whose columns are separated by spaces, or lined up with them."""

import re

from spanwatch.formats.guess.text import is_time_heading
from spanwatch.formats.headings import SEPARATORS, shape, split_line
from spanwatch.formats.text import head_lines
from spanwatch.formats.vocabulary import TIME_WORD
from spanwatch.site.layout import Layout

# Gaps that do not end a cell: those in a time, before a heading's unit, or in "Date Time".
_WITHIN_CELL = re.compile(
    r"\t(?:(?=\d\d?:\d\d|[+-]\d\d:\d\d|(?:[ap]m|utc|gmt)\b)(?<=\d\t)|(?=[(\[])(?<=\w\t))",
    re.IGNORECASE,
)
_DATE_AND_TIME = re.compile(rf"\b({TIME_WORD})\t(?=(?:{TIME_WORD})\b)", re.IGNORECASE)
_BETWEEN_WORDS = re.compile(r"\t(?=[^\W\d])(?<=[^\W\d]\t)")


def is_spaced(name: str, text: str, layout: Layout) -> bool:
    """Whether only spaces give a row of headings with a time, and rows of data to match."""
    if layout.separator:
        return layout.separator == " "
    spaced = None
    lines = head_lines(name, text)
    if layout.columns and not any(mark in "".join(lines[-2:]) for mark in SEPARATORS):
        return True
    for line in lines:
        marks = [mark for mark in SEPARATORS if mark in line]
        if any(is_time_heading(split_line(line, mark)) for mark in marks):
            return False
        if not marks and is_time_heading(cells := split_line(as_tabs(line), "\t")):
            spaced = cells
    if not spaced:
        return False
    rows = [split_line(as_tabs(line), "\t") for line in lines if not re.search("[\t;|]", line)]
    data = [row for row in rows if shape(row)]
    is_csv = any("," in row[0] or row[-1].count(",") > 1 for row in data)
    if not data:  # then "Time zone: UTC" is a line above rows of some other kind
        return not any(shape(split_line(line, mark)) for line in lines for mark in SEPARATORS)
    return not is_csv and len(spaced) in map(len, data)


def as_tabs(text: str) -> str:
    """The same lines, with a tab between their cells."""
    parts = f"\n{text}\n".replace("\N{NO-BREAK SPACE}", " ").split('"')
    parts[::2] = map(_unquoted_as_tabs, parts[::2])
    return '"'.join(parts)[1:-1]


def _unquoted_as_tabs(text: str) -> str:
    while "  " in text:  # far quicker than a regular expression
        text = text.replace("  ", " ")
    text = text.replace("\n# ", "\n").replace("\n ", "\n").replace(" \n", "\n").replace(" ", "\t")
    text = _WITHIN_CELL.sub(" ", text)
    return _DATE_AND_TIME.sub(r"\1 ", text) if _BETWEEN_WORDS.search(text) else text
