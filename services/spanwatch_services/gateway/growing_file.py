"""A logger's file, read a piece at a time as it grows."""

import hashlib
import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

import pandas as pd
from pydantic import BaseModel

from spanwatch.common.errors import InputError
from spanwatch.formats import File, ReadOptions, labview
from spanwatch.formats.delimited import has_undated_rows, last_headings
from spanwatch.formats.doubts import Doubted
from spanwatch.formats.messages.documents import is_document
from spanwatch.formats.text import HEAD_LINES
from spanwatch.site.layout import Layout
from spanwatch.site.schema import Site
from spanwatch_services.gateway.parsed import Parsed
from spanwatch_services.gateway.payloads import PACKED, parse_rows

_SAMPLE = 4096  # bytes at each end of what was read, by which a file is recognised
_CONTEXT = 1_000_000  # bytes that are read again to place the hour that autumn repeats


class Cursor(BaseModel):
    """How far a file has been read. It follows the content, whatever the file is now called."""

    offset: int = 0
    lines: int = 0
    headings: str = ""  # in force at the offset; bytes, held as Latin-1
    fingerprint: str = ""
    opening: int = 0  # a checksum of the first bytes, which quickly tells most files apart
    inode: int = 0


def find_cursor(stream: BinaryIO, cursors: Iterable[Cursor]) -> Cursor | None:
    """The one of these that has read furthest into this content."""
    size, start = os.fstat(stream.fileno()).st_size, _read(stream, 0, _SAMPLE)
    opening = cache(lambda length: zlib.crc32(start[:length]))
    alike = [
        c for c in cursors if 0 < c.offset <= size and c.opening == opening(min(c.offset, _SAMPLE))
    ]
    alike.sort(key=lambda cursor: -cursor.offset)
    return next((c for c in alike if _fingerprint(stream, c.offset) == c.fingerprint), None)


def _fingerprint(stream: BinaryIO, offset: int) -> str:
    start = _read(stream, 0, min(offset, _SAMPLE))
    return hashlib.sha256(start + _read(stream, max(offset - _SAMPLE, 0), offset)).hexdigest()


def is_read_whole(stream: BinaryIO) -> bool:
    """Only text with a row a line can be taken up where it was left."""
    start = _read(stream, 0, _SAMPLE)
    if start.startswith((b"HBM_CATMAN", *PACKED)) or b"\0" in start[:64] or is_document(start):
        return True
    return bool(labview.START.match(start)) or has_undated_rows(
        first_lines(stream).decode("latin-1")
    )


def first_lines(stream: BinaryIO) -> bytes:
    """Enough for the headings and some rows."""
    data = b"\n".join(_read(stream, 0, _CONTEXT).split(b"\n", HEAD_LINES)[:-1])
    return data + b"\n" if data else data


def moved_to(stream: BinaryIO, offset: int, lines: int = 0, headings: str = "") -> Cursor:
    return Cursor(
        offset=offset,
        lines=lines,
        headings=headings,
        fingerprint=_fingerprint(stream, offset),
        opening=zlib.crc32(_read(stream, 0, min(offset, _SAMPLE))),
        inode=os.fstat(stream.fileno()).st_ino,
    )


def read_on(
    path: Path, stream: BinaryIO, cursor: Cursor, end: int, site: Site, options: ReadOptions
) -> tuple[Parsed, Cursor]:
    """The whole lines between the cursor and `end`, and the cursor after them."""
    data = _read(stream, cursor.offset, end)
    data = data[: data.rfind(b"\n") + 1]
    above = cursor.headings.encode("latin-1")
    text = (above + data).decode("latin-1").replace("\r\n", " \n")
    is_json = text.removeprefix("\xef\xbb\xbf").startswith("{")
    if not data.strip() or (
        text.count("\n") < 5 and _is_only_preamble(path, text, is_json, options)
    ):
        return Parsed(), cursor
    headings = "" if is_json else last_headings(path.name, text, options.layout or Layout())
    if headings is None:  # no rows yet
        return Parsed(), cursor

    def parse(rows: bytes) -> Parsed:
        shift = cursor.lines - above.count(b"\n")
        return parse_rows(File(path.name, above + rows), site, options, shift)

    parsed = parse(data)
    if cursor.offset and len(parsed.frame) and _in_repeated_hour(parsed.frame, site):
        earlier = _read(stream, max(cursor.offset - _CONTEXT, 0), cursor.offset)
        earlier = earlier.partition(b"\n")[2] if cursor.offset > _CONTEXT else earlier
        earlier = earlier.removeprefix(above)
        with suppress(InputError):
            known, both, start = parse(earlier), parse(earlier + data), parsed.frame.index[0]
            parsed.frame = _without(both.frame, known.frame)
            parsed.unknown = _without(both.unknown, known.unknown)
            repeats = (each.frame for each in both.doubted if each.cause == "repeat")
            parsed.doubted += [Doubted(each[each.index >= start], "repeat") for each in repeats]
            parsed.rejected = [row for row in parsed.rejected if "only once" not in row.reason]
    lines = cursor.lines + data.count(b"\n")
    return parsed, moved_to(stream, cursor.offset + len(data), lines, headings)


def _without(frame: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
    return frame.mask(known.reindex_like(frame).notna()).dropna(how="all")


def _is_only_preamble(path: Path, text: str, is_json: bool, options: ReadOptions) -> bool:
    """A logger may have written its title, but not yet its headings."""
    try:
        return not is_json and last_headings(path.name, text, options.layout or Layout()) is None
    except InputError:
        return text.count("\n") == 1


def _in_repeated_hour(frame: pd.DataFrame, site: Site) -> bool:
    clock = pd.DatetimeIndex(frame.index).tz_convert(site.bridge.zone).tz_localize(None)
    return clock.tz_localize(site.bridge.zone, ambiguous="NaT").hasnans


def _read(stream: BinaryIO, start: int, end: int) -> bytes:
    stream.seek(start)
    return stream.read(max(end - start, 0))
