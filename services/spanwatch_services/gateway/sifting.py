"""A row that cannot be read is set aside, and the others go on."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from spanwatch.common.errors import InputError
from spanwatch.formats.doubts import Doubted
from spanwatch_services.gateway.parsed import Parsed, Unusable, rejection
from spanwatch_services.runtime.messages import Rejected

MAX_BAD_ROWS = 100  # more than these and the whole message is refused
MAX_REREAD = 100_000_000  # bytes; each bad row costs another reading of the message
_ROW_BYTES = 50  # that a row costs to read, however short it is
_ROW = re.compile(r", (line|object) (\d+)")


@dataclass(frozen=True)
class NumberedRows:
    name: str
    size: int  # in bytes
    count: int
    read: Callable[[Collection[int], bool], Parsed]  # without these rows, and whether leniently
    content: Callable[[int], str | bytes]  # of a row; empty if there is none of that number


def sift(rows: NumberedRows, shift: int = 0) -> Parsed:
    """`shift` is added to the rows' numbers in messages."""

    def renumbered(message: str) -> str:
        return _ROW.sub(lambda found: f", {found[1]} {int(found[2]) + shift}", message)

    def read_on(lenient: bool) -> Parsed:
        bad: dict[int, Rejected] = {}
        fullest: Parsed | None = None  # the first reading that succeeds
        most = min(MAX_BAD_ROWS, MAX_REREAD // max(rows.size, _ROW_BYTES * rows.count, 1))
        while True:
            try:
                parsed = rows.read(bad, lenient)
                fullest = fullest or parsed
                causes = [note.reason for note in parsed.rejected if ": set aside " in note.reason]
            except InputError as error:
                parsed, causes = None, [str(error)]
                if not (fullest or lenient):
                    fullest = or_nothing(lambda: read_on(lenient=True))
            row = int(found[2]) if causes and (found := _ROW.search(causes[0])) else 0
            if row and row not in bad and len(bad) < most and (content := rows.content(row)):
                bad[row] = rejection(rows.name, renumbered(causes[0]), content)
            elif parsed:
                notes = [
                    rejection(rows.name, renumbered(n.reason), n.content) for n in parsed.rejected
                ]
                doubted = _doubted(parsed, fullest or parsed)
                return Parsed(parsed.frame, [*bad.values(), *notes], doubted, parsed.unknown)
            else:
                reason = next(iter(bad.values())).reason if bad else renumbered(causes[0])
                raise Unusable(reason, fullest.all_in_doubt("garbled") if fullest else [])

    return read_on(lenient=False)


def or_nothing(read: Callable[[], Parsed]) -> Parsed:
    try:
        return read()
    except InputError:
        return Parsed()


def _doubted(kept: Parsed, fullest: Parsed) -> list[Doubted]:
    """What the fullest reading doubted, and its rows that were taken out afterwards."""
    frame = fullest.frame
    if fullest is kept or frame.empty:
        return kept.doubted
    is_lost = frame.notna() & (frame != kept.frame.reindex_like(frame))
    return [Doubted(frame[is_lost.any(axis="columns")], "garbled"), *fullest.doubted]
