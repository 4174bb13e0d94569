"""Cut text that holds several tables, each with its headings and the lines above them."""

import re
from collections.abc import Iterator

from spanwatch.formats.headings import Headings, shape, split_line
from spanwatch.formats.text import HEAD_LINES, line_start
from spanwatch.formats.vocabulary import is_time_name


def sections(pieces: Iterator[str], opening: Headings) -> Iterator[tuple[str, bool]]:
    """The pieces, cut again where a table starts, and whether a table ends with each."""
    text = next(pieces, None)
    first = line_start(text or "", opening.skip)
    while text is not None:
        done = 0
        for heading in _repeated_headings(text, opening, first):
            start = _end_of_data(text, first, heading, opening)
            yield text[done:start], True
            done, first = start, text.find("\n", heading) + 1 or len(text)
        # The lines after the last row of data may belong to a table that starts in the next piece.
        end = _end_of_data(text, first, len(text), opening)
        if end < len(text) and (following := next(pieces, None)) is not None:
            yield text[done:end], False
            text = text[end:] + following
        else:
            yield text[done:], False
            text = next(pieces, None)
        first = 0
    yield "", True


def _repeated_headings(text: str, opening: Headings, position: int) -> Iterator[int]:
    """Where each line that names the time column starts."""
    if opening.line is None:
        return
    names = opening.head[opening.line]
    heading = next(filter(is_time_name, names), None) or max(names, key=len)
    if any(text.find(letter, position) < 0 for letter in heading):  # far quicker than a search
        return
    as_cell = re.compile(rf'{re.escape(heading)}"? *(?:[{opening.separator}\n]|$)')
    while position < len(text) and (found := as_cell.search(text, position)):
        start = text.rfind("\n", 0, found.start()) + 1
        position = text.find("\n", found.start()) + 1 or len(text)
        cells = split_line(text[start:position], opening.separator)
        if cells == names or (heading in cells and len(cells) > 1 and not shape(cells)):
            yield start


def _end_of_data(text: str, first: int, end: int, opening: Headings) -> int:
    """Where the last row before `end` ends that looks like data, even if it was cut short."""
    usual, position = shape(opening.head[opening.skip]), end
    for _ in range(HEAD_LINES - 10):
        if position <= first:
            return first
        start = text.rfind("\n", 0, position - 1) + 1
        if shape([*split_line(text[start:position].rstrip("\n"), opening.separator), ""]) == usual:
            return position
        position = start
    return end
