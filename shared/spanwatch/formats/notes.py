"""Remarks on how files were read. Those that several pieces of a file make are told once."""

from typing import Self

from spanwatch.site.wording import counted

MAX_NOTES = 50  # the rest are counted


class Note(str):
    """A sentence that knows its topic. A `#` in its remark stands for what it counts."""

    place: str
    remark: str
    topic: tuple[str, ...]
    tally: tuple[int, str] | None

    def __new__(
        cls, place: str, remark: str, topic: tuple[str, ...], tally: tuple[int, str] | None
    ) -> Self:
        worded = remark.replace("#", counted(*tally), 1) if tally else remark
        note = super().__new__(cls, f"{place}: {worded}.")
        note.place, note.remark, note.topic, note.tally = place, remark, topic, tally
        return note

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)  # a copy needs only the words


def tidied(notes: list[str]) -> list[str]:
    """The first note on each topic, with the counts of them all."""
    told: dict[object, str] = {}
    for note in notes:
        topic = note.topic if isinstance(note, Note) else note
        first = told.get(topic)
        if isinstance(first, Note) and isinstance(note, Note) and first.tally and note.tally:
            total = first.tally[0] + note.tally[0], first.tally[1]
            told[topic] = Note(first.place, first.remark, first.topic, total)
        told.setdefault(topic, note)
    shown = [str(note) for note in told.values()]
    if len(shown) > MAX_NOTES:
        shown[MAX_NOTES - 1 : -1] = [f"{len(shown) - MAX_NOTES:,} more notes are not shown."]
    return shown
