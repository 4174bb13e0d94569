"""The records of an aborted transaction have offsets, but are never delivered. They are not lag."""

import time
from collections.abc import Callable
from contextlib import closing

from kafka import KafkaConsumer, TopicPartition

LOOK_SECONDS = 2


class AbortedTails:
    """Looks into a partition that has stopped moving, once for each place at which it stops."""

    def __init__(self, reader: Callable[[], KafkaConsumer]) -> None:
        self._reader = reader
        # Where each group stood, how far nothing is deliverable, and whether a record follows.
        self._known: dict[tuple[str, TopicPartition], tuple[int, int, bool]] = {}

    def lag(self, group: str, partition: TopicPartition, done: int, end: int) -> int:
        stood, empty_until, has_record = self._known.get((group, partition), (-1, 0, False))
        if stood != done:
            empty_until, has_record = done, False
        elif end - empty_until > 1 and not has_record:  # one offset may be a commit's marker
            empty_until, has_record = self._look(partition, empty_until, end)
        self._known[group, partition] = done, empty_until, has_record
        return max(end - empty_until, 0)

    def _look(self, partition: TopicPartition, start: int, end: int) -> tuple[int, bool]:
        deadline = time.monotonic() + LOOK_SECONDS
        with closing(self._reader()) as reader:
            reader.assign([partition])
            reader.seek(partition, start)
            while start < end and time.monotonic() < deadline:
                if records := reader.poll(100, max_records=1).get(partition):
                    return records[0].offset, True
                start = reader.position(partition)
        return start, False
