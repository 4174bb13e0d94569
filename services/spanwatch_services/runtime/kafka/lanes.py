"""Records on their way from the Faust agent to the threads that work on them."""

import threading
from collections import deque
from dataclasses import dataclass
from itertools import islice


@dataclass(eq=False, slots=True)
class KafkaMessage:
    topic: str
    partition: int
    offset: int
    received: float  # by the broker, in seconds since 1970
    key: str
    value: bytes
    previous: int | None = None  # the offset before it in its lane, if none can have been missed
    done: bool = False  # its effects are durable, so its offset may be committed

    @property
    def place(self) -> str:
        return f"{self.topic}, partition {self.partition}, offset {self.offset}"


class Lane:
    """Records that one thread handles in order. A slow lane does not hold up the others."""

    def __init__(self) -> None:
        self.rewinds = 0
        self.assigned = True  # whether its partition is still ours
        self.partition: int | None = None
        self._records: deque[KafkaMessage] = deque()
        self._last: int | None = None
        self._changed = threading.Condition()

    def put(self, *records: KafkaMessage) -> None:
        with self._changed:
            for record in records:
                record.previous, self._last = self._last, record.offset
            self.partition, self.assigned = records[-1].partition, True
            self._records += records
            self._changed.notify_all()

    def rewind(self) -> None:
        """All that is not committed will come again, here or to another worker."""
        with self._changed:
            self._records.clear()
            self._last = None
            self.rewinds += 1

    def peek(self, limit: int, wait: float = 0.5) -> list[KafkaMessage]:
        """The next records. They come again until they are marked done."""
        with self._changed:
            while self._records and self._records[0].done:
                self._records.popleft()
            self._changed.wait_for(lambda: self._records, wait)
            return list(islice(self._records, limit))

    def take(self, wait: float = 0.5) -> tuple[int, list[KafkaMessage]]:
        """The count of rewinds, and all that waits. The caller keeps these until they are done."""
        with self._changed:
            self._changed.wait_for(lambda: self._records, wait)
            records, self._records = list(self._records), deque()
            return self.rewinds, records
