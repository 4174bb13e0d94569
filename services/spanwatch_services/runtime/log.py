"""The transport between the services: one ordered, durable log for each bridge."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from spanwatch.common.errors import InputError
from spanwatch_services.runtime.messages import Message, Rejected, decode


class Unavailable(Exception):
    """Nothing can be stored just now. Nothing is lost either: try again later."""


class Overloaded(Unavailable):
    """More has come than can be handled."""


@dataclass(frozen=True)
class Entry:
    offset: int  # from 1, rising
    received: float  # seconds since 1970
    message: Message


class LogWriter(Protocol):
    def append(self, bridge: str, messages: Sequence[Message]) -> int:
        """Return the messages' highest offset once all are durable, or raise Unavailable.

        A message whose `identity` is in the log already need not be added again.
        """

    def backlog(self, bridge: str) -> int:
        """The number of entries that the detector has yet to reach."""


class LogHistory(Protocol):
    def read(self, bridge: str, after: int, limit: int) -> list[Entry]:
        """Up to `limit` entries from any point, and none only at the end."""


class LogReader(LogHistory, Protocol):
    def next_entry(self, bridge: str, after: int, wait: float) -> Entry | None:
        """A consumer's next piece of work, if there is one within this many seconds."""

    def mark_done(self, bridge: str, offset: int, consumer: str) -> None:
        """Say how far it has come."""


def entry_from(offset: int, received: float, data: bytes) -> Entry:
    try:
        return Entry(offset, received, decode(data))
    except InputError as error:
        return Entry(offset, received, Rejected(source="log", reason=f"entry {offset}: {error}"))


def entries(log: LogHistory, bridge: str, after: int = 0) -> Iterator[Entry]:
    """All that the log still holds after an offset."""
    while batch := log.read(bridge, after, limit=64):
        yield from batch
        after = batch[-1].offset
