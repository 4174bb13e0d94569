"""Text in pieces of whole lines, so that a file of any size fits in memory."""

import re
from collections.abc import Iterator
from typing import IO

import numpy as np

from spanwatch.common.errors import InputError
from spanwatch.formats.files import Source, as_text, check_size, not_text

PIECE = 8_000_000  # characters
HEAD_LINES = 200  # the data must start within these
MAX_LINE = 1_000_000  # characters

UNREADABLE = "\uffff"  # which Unicode keeps for such marks

_ESCAPED = re.compile("[\udc80-\udcff]")
_WRAPS = 5  # line ends in one cell
# A quoted cell that runs over a few lines, as a spreadsheet saves a wrapped heading or remark.
_WRAPPED_CELL = re.compile(rf'"(?<![^,;\t|\n]")[^"\n]*+(?:\n[^"\n]*+){{1,{_WRAPS}}}"(?![^,;\t|\n])')


def text_pieces(source: Source, encoding: str | None, mark_bad: bool = False) -> Iterator[str]:
    """The content with plain line ends. The first piece has at least `HEAD_LINES` lines.

    Bytes that are not text are an error or, with `mark_bad`, become `UNREADABLE`.
    """
    lines = 0
    with source.open() as raw:
        stream = as_text(raw, encoding, "surrogateescape")  # so that a bad byte's line is known
        try:
            while text := _read_piece(stream, 1 if lines else HEAD_LINES):
                if mark_bad and not text.isascii():
                    text = _ESCAPED.sub(UNREADABLE, text)
                lines += count_of("\n", text.encode())
                check_size(source.name, raw.tell(), source.limit)
                if not text.endswith("\n") and stream.read(1):
                    raise too_long(source.name, lines + 1)
                source.share_read = raw.tell() / source.size if source.size else 0
                yield text
        except UnicodeError as error:
            if isinstance(error, UnicodeEncodeError):
                lines += error.object.count("\n", 0, error.start)
            raise not_text(source.name, lines + 1, encoding) from None


def _read_piece(stream: IO[str], least_lines: int) -> str:
    text = stream.read(PIECE) + stream.readline(MAX_LINE)
    while line_start(text, least_lines) < 0 and text.endswith("\n"):
        if not (line := stream.readline(MAX_LINE)):
            break
        text += line
    if (
        '"' in text and count_of('"', text.encode(errors="replace")) % 2
    ):  # a wrapped cell stays in one piece
        for _ in range(_WRAPS):
            text += (line := stream.readline(MAX_LINE))
            if line.count('"') % 2:
                break
    return text


def unwrap_cells(text: str) -> str:
    """Put each row on one line, followed by enough empty ones to keep the line numbers."""
    if '"' not in text:
        return text
    codes = np.frombuffer(text.encode(), np.uint8)
    quotes, ends = (np.flatnonzero(codes == ord(mark)) for mark in '"\n')
    if not (np.searchsorted(quotes, ends) % 2).any():
        return text
    marked = _WRAPPED_CELL.sub(lambda cell: cell[0].replace("\n", "\r"), text)
    return re.sub(r"\r.*", lambda m: m[0].replace("\r", " ") + "\n" * m[0].count("\r"), marked)


def head_lines(name: str, text: str) -> list[str]:
    lines: list[str] = []
    start = 0
    while start < len(text) and len(lines) < HEAD_LINES:
        end = text.find("\n", start)
        end = len(text) if end < 0 else end
        if end - start > MAX_LINE:
            raise too_long(name, len(lines) + 1)
        lines.append(text[start:end])
        start = end + 1
    return lines


def line_start(text: str, lines_above: int) -> int:
    """Where the line below so many others starts, or -1 if the text has fewer."""
    position = 0
    for _ in range(lines_above):
        if not (position := text.find("\n", position) + 1):
            return -1
    return position


def count_of(mark: str, data: bytes) -> int:
    """As `data.count`, but several times quicker."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(mark)))


def too_long(name: str, line: int) -> InputError:
    return InputError(f"{name}, line {line}: longer than {MAX_LINE:,} characters")
