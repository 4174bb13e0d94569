"""Messages that cannot be used go to a topic of their own, with the reason."""

import threading
from collections import Counter

from spanwatch_services.runtime.kafka.cluster import Cluster
from spanwatch_services.runtime.kafka.lanes import KafkaMessage
from spanwatch_services.runtime.messages import Versioned

MAX_KEPT = 700_000  # bytes of a message, so that its letter fits a broker's usual limit
MAX_TEXT = 1000  # characters of a key or reason


class DeadLetter(Versioned):
    topic: str
    partition: int
    offset: int
    key: str
    reason: str
    value: bytes


class DeadLetters:
    def __init__(self, cluster: Cluster) -> None:
        self.counts: Counter[str] = Counter()  # by the topic that they came from
        self._cluster, self._lock = cluster, threading.Lock()

    def send(self, record: KafkaMessage, reason: str) -> None:
        letter = DeadLetter(
            topic=record.topic,
            partition=record.partition,
            offset=record.offset,
            key=record.key[:MAX_TEXT],
            reason=reason[:MAX_TEXT].encode(errors="replace").decode(),
            value=record.value[:MAX_KEPT],
        )
        self._cluster.send("dead-letters", letter.key, letter.model_dump_json().encode())
        record.done = True
        with self._lock:
            self.counts[record.topic] += 1
