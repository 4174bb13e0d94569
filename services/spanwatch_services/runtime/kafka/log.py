"""The bridges' logs as one Kafka topic. An entry's offset is its record's, plus one."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from kafka import KafkaConsumer, TopicPartition

from spanwatch_services.runtime.kafka.cluster import PATIENCE_MS, Cluster
from spanwatch_services.runtime.kafka.lanes import KafkaMessage, Lane
from spanwatch_services.runtime.log import Entry, Unavailable, entry_from
from spanwatch_services.runtime.messages import Message, encode


class KafkaWriter:
    def __init__(self, cluster: Cluster, lag: Callable[[int], int]) -> None:
        """`lag` gives the messages that wait in a partition, which bridges may share."""
        self._cluster, self._lag = cluster, lag

    def append(self, bridge: str, messages: Sequence[Message]) -> int:
        """One at a time, so that none is stored after one that failed."""
        offsets = [self._cluster.send("log", bridge, encode(message)) for message in messages]
        return max(offsets, default=-1) + 1

    def backlog(self, bridge: str) -> int:
        return self._lag(self._cluster.partition(bridge))


class KafkaHistory:
    """One bridge's log from any point, for one thread."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._consumer: KafkaConsumer | None = None
        self._fetched: deque[tuple[int, float, bytes]] = deque()
        self._covered = range(0)  # the values of `after` that can be answered from `_fetched`

    def read(self, bridge: str, after: int, limit: int) -> list[Entry]:
        partition = TopicPartition(self._cluster.name("log"), self._cluster.partition(bridge))
        with self._cluster.reaching():
            if self._consumer is None:
                self._consumer = self._cluster.reader()
                self._consumer.assign([partition])
            if after not in self._covered:
                self._consumer.seek(partition, after)
                self._fetched.clear()
                self._covered = range(after, after + 1)
            while True:
                while self._fetched and self._fetched[0][0] <= after:
                    self._fetched.popleft()
                if self._fetched or not self._fetch(self._consumer, partition, bridge):
                    break
        self._covered = range(after, self._covered.stop)
        return [entry_from(*self._fetched[n]) for n in range(min(limit, len(self._fetched)))]

    def close(self) -> None:
        if self._consumer:
            self._consumer.close()
            self._consumer, self._covered = None, range(0)
            self._fetched.clear()

    def _fetch(self, consumer: KafkaConsumer, partition: TopicPartition, bridge: str) -> bool:
        """Whether the partition had more."""
        if not (records := next_records(consumer, partition)):
            return False
        key = bridge.encode()
        self._fetched += [
            (each.offset + 1, each.timestamp / 1000, each.value or b"")
            for each in records
            if each.key == key
        ]
        self._covered = range(self._covered.start, records[-1].offset + 2)
        return True


class KafkaReader(KafkaHistory):
    """New entries come by the bridge's lane, and earlier ones are fetched."""

    def __init__(self, cluster: Cluster, lane: Lane) -> None:
        super().__init__(cluster)
        self._lane = lane

    def next_entry(self, bridge: str, after: int, wait: float) -> Entry | None:
        self.mark_done(bridge, after, "")
        for record in self._lane.peek(1, wait):
            if record.offset < after:
                return None
            if record.previous == after - 1:
                self.close()
                return _entry(record)
            # After a restart or a rebalance, some may lie between the snapshot and this record.
            return next(iter(self.read(bridge, after, limit=1)), None)
        return None

    def mark_done(self, bridge: str, offset: int, consumer: str) -> None:
        while (records := self._lane.peek(1, wait=0)) and records[0].offset < offset:
            records[0].done = True


def next_records(consumer: KafkaConsumer, partition: TopicPartition) -> list[Any]:
    """None only at the partition's end."""
    end = consumer.end_offsets([partition], PATIENCE_MS)[partition]
    if consumer.position(partition, PATIENCE_MS) >= end:
        return []
    records = consumer.poll(PATIENCE_MS).get(partition, [])
    if not records and consumer.position(partition, PATIENCE_MS) < end:  # else they have expired
        raise Unavailable(f"Kafka did not hand over the earlier part of {partition.topic}")
    return records


def _entry(record: KafkaMessage) -> Entry:
    return entry_from(record.offset + 1, record.received, record.value)
