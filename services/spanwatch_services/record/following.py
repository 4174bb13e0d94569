"""A record as it will be once the detector has come to the end of the log. Nothing is written."""

from collections.abc import Iterable

from spanwatch.commands import Undo
from spanwatch.common.grid import FOREVER, NEVER
from spanwatch_services.record.record import Record
from spanwatch_services.runtime.log import Entry
from spanwatch_services.runtime.messages import CommandMessage, Readings


def follow(
    record: Record, entries: Iterable[Entry], start: int = NEVER, end: int = FOREVER
) -> None:
    """Only the readings from `start` up to `end` need be right."""
    for entry in entries:
        match entry.message:
            case Readings(correction=correction) as readings:
                if len((table := readings.table().between(start, end)).instants):
                    record.add(table, entry.received, correction.id if correction else None)
                record.note_newest(readings.table())
            case CommandMessage(command=Undo(command=name)):
                record.head.undone.add(name)
        record.head.offset = entry.offset
