"""Compare readings with those that are stored, so that a receipt can say what became of them."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from itertools import islice

from spanwatch.common.grid import NEVER
from spanwatch_services.record.following import follow
from spanwatch_services.record.record import Record
from spanwatch_services.runtime.log import LogHistory, Unavailable, entries
from spanwatch_services.runtime.messages import Readings

MAX_UNRECORDED = 5000  # entries that it will go through, ahead of the detector
_TRUSTED_SECONDS = 60  # after which another gateway may have taken old readings


class Comparer:
    """Most readings are later than all before them, and need no look at the record."""

    def __init__(
        self, records: Callable[[], str], log: Callable[[], AbstractContextManager[LogHistory]]
    ) -> None:
        self._records, self._log = records, log
        self._newest: dict[str, dict[str, int]] = {}  # by bridge and channel
        self._looked: dict[str, float] = {}

    def note(self, bridge: str, blocks: Sequence[Readings]) -> None:
        """They are in the log."""
        if (newest := self._newest.get(bridge)) is not None:
            for block in blocks:
                last = int(block.instants[-1])
                newest |= {n: last for n in block.channels if last > newest.get(n, NEVER)}

    def compare(
        self, bridge: str, blocks: Sequence[Readings], is_current: bool
    ) -> Counter[str] | None:
        """The counts of `Record.add`, or None if the record cannot tell just now."""
        if not blocks or self._are_new(bridge, blocks, is_current):
            return Counter()
        start, end = int(blocks[0].instants[0]), int(blocks[-1].instants[-1]) + 1
        try:
            record, is_whole = self.record(bridge, start, end)
            if not is_whole:
                return None
            self._newest[bridge], self._looked[bridge] = {**record.head.newest}, time.monotonic()
            name = correction.id if (correction := blocks[0].correction) else None
            added = (record.add(block.table(), 0, name) for block in blocks)
            return sum((each.counts for each in added), Counter())
        except (Unavailable, OSError):
            return None

    def place(self, bridge: str) -> str:
        return f"{self._records()}/{bridge}"

    def record(self, bridge: str, start: int, end: int) -> tuple[Record, bool]:
        """With what the log has yet to give it between these instants, and whether that is all."""
        record = Record(self.place(bridge))
        with self._log() as log:
            unrecorded = entries(log, bridge, after=record.head.offset)
            follow(record, islice(unrecorded, MAX_UNRECORDED), start, end)
            return record, not next(unrecorded, None)

    def _are_new(self, bridge: str, blocks: Sequence[Readings], is_current: bool) -> bool:
        if (newest := self._newest.get(bridge)) is None:
            return False
        if not is_current and time.monotonic() - self._looked[bridge] > _TRUSTED_SECONDS:
            return False
        return all(
            block.instants[0] > max(newest.get(name, NEVER) for name in block.channels)
            for block in blocks
        )
