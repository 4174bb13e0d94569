"""Our topics on a Kafka cluster: making them, writing to them, and how far each group has read."""

import logging
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import Any, Literal

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import (
    KafkaConnectionError,
    KafkaError,
    KafkaTimeoutError,
    NodeNotReadyError,
    TopicAlreadyExistsError,
)
from kafka.partitioner import murmur2

from spanwatch.common.errors import InputError
from spanwatch_services.runtime.config import Kafka
from spanwatch_services.runtime.kafka.aborted import AbortedTails
from spanwatch_services.runtime.log import Unavailable

Topic = Literal[
    "sensors", "temperatures", "inspections", "log", "outputs", "alerts", "dead-letters"
]
Group = Literal["gateway", "limits", "detector", "recorder", "condition", "console"]
CONSUMED: dict[Group, tuple[Topic, ...]] = {
    "gateway": ("sensors", "temperatures"),
    "limits": ("log",),
    "detector": ("log",),
    "recorder": ("outputs", "alerts"),
    "condition": ("inspections",),
    "console": ("outputs", "alerts"),
}
PUBLISHED: tuple[Topic, ...] = ("sensors", "temperatures", "inspections")  # by other programs
ISOLATION = "read_committed"
_BY_BRIDGE: tuple[Topic, ...] = ("sensors", "temperatures", "log", "outputs", "alerts")
MAX_MESSAGE = 8_000_000  # bytes
IN_TRANSIT = timedelta(days=30)  # the retention of topics that are stored elsewhere once read
_LOG_SIZE = {"retention.bytes": str(20 * 10**9)}  # of a partition: fast data must not fill a broker
PATIENCE_MS = 10_000


@dataclass(frozen=True)
class GroupLag:
    committed: int
    lag: int


class _LastFailure(logging.Handler):
    """kafka-python raises only a timeout, and logs that a login or certificate was refused."""

    cause = "no answer"

    def emit(self, record: logging.LogRecord) -> None:
        for given in record.args or ():
            if isinstance(given, Exception) and not isinstance(given, KafkaTimeoutError):
                self.cause = str(given)


class Cluster:
    """Until `connect` has succeeded, all that needs the brokers raises Unavailable."""

    def __init__(self, settings: Kafka, retention: timedelta) -> None:
        self.settings, self._retention = settings, retention
        self.tls = _tls(settings)
        self.ready = threading.Event()
        self._last_failure, log = _LastFailure(), logging.getLogger("kafka.net.manager")
        log.handlers, log.propagate = [self._last_failure], False
        log.setLevel(logging.WARNING)
        self._admin: KafkaAdminClient | None = None
        self._producer: KafkaProducer | None = None
        self._aborted = AbortedTails(self.reader)

    def name(self, part: Topic | Group) -> str:
        return f"{self.settings.prefix}.{part}"

    def partition(self, bridge: str) -> int:
        """As Java clients choose it."""
        return _hash(bridge) % self.settings.partitions

    def connect(self) -> str:
        """Make any missing topics. Returns a name for the log, by which its offsets hold."""
        with self.reaching():
            self._admin = self._admin or KafkaAdminClient(**self._options())
            self._producer = self._producer or KafkaProducer(
                **self._options(),
                max_request_size=MAX_MESSAGE,
                max_block_ms=PATIENCE_MS,
                delivery_timeout_ms=PATIENCE_MS + 1000,
            )
            topics = self._topics()
            for found in self._admin.describe_topics(list(topics)):
                if not found["partitions"]:
                    self._create(found["name"], topics[found["name"]])
            keyed = self._admin.describe_topics([*map(self.name, _BY_BRIDGE)])
        for topic in keyed:
            if (count := len(topic["partitions"])) != self.settings.partitions:
                raise InputError(
                    f"{topic['name']} has {count} partitions, but kafka.partitions is "
                    f"{self.settings.partitions}"
                )
        [log] = [topic for topic in keyed if topic["name"] == self.name("log")]
        return f"{log['topic_id']}-{count}"

    def send(self, topic: Topic, key: str, value: bytes) -> int:
        """Returns the offset, once every replica that is in sync has the message.

        In our own topics, a key is a bridge's id, perhaps with "/" and more after it.
        """
        if not (self._producer and self.ready.is_set()):
            raise Unavailable("waiting for Kafka")
        is_ours = topic in ("log", "outputs", "alerts")
        partition = self.partition(key.partition("/")[0]) if is_ours else None
        with self.reaching():
            sent = self._producer.send(self.name(topic), value, key.encode(), partition=partition)
            return sent.get().offset

    def progress(self, group: Group) -> dict[TopicPartition, GroupLag]:
        assert self._admin, "connect comes first"
        with self.reaching():
            committed = self._admin.list_group_offsets(self.name(group))[self.name(group)]
            partitions = [
                TopicPartition(topic["name"], partition["partition_index"])
                for topic in self._admin.describe_topics([*map(self.name, CONSUMED[group])])
                for partition in topic["partitions"]
            ]
            first, end = (
                self._admin.list_partition_offsets(dict.fromkeys(partitions, which), ISOLATION)
                for which in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
            )
            found, published = {}, set(map(self.name, PUBLISHED))
            for each in partitions:
                done = max(first[each].offset, committed[each].offset if each in committed else 0)
                lag = max(end[each].offset - done, 0)
                if each.topic in published:
                    lag = self._aborted.lag(group, each, done, end[each].offset)
                found[each] = GroupLag(done, lag)
        return found

    def start_level_with(self, group: Group, other: Group) -> None:
        """A new group starts where another has come to, rather than years back."""
        assert self._admin, "connect comes first"
        with self.reaching():
            own, others = (
                self._admin.list_group_offsets(self.name(g))[self.name(g)] for g in (group, other)
            )
            if others and not own:
                self._admin.alter_group_offsets(self.name(group), others)

    def assigned(self, group: Group) -> int | None:
        """How many partitions the group's members hold, unless it is rebalancing."""
        assert self._admin, "connect comes first"
        with self.reaching():
            found = self._admin.describe_groups([self.name(group)])[self.name(group)]
        if found["group_state"] != "Stable":
            return None
        shares = [member["member_assignment"] or {} for member in found["members"]]
        topics = [topic for share in shares for topic in share.get("assigned_partitions", [])]
        return sum(len(topic["partitions"]) for topic in topics)

    def reader(self) -> KafkaConsumer:
        """For going back in a partition; it belongs to no group."""
        return KafkaConsumer(
            **self._options(),
            auto_offset_reset="earliest",
            max_poll_records=10_000,
            isolation_level=ISOLATION,
        )

    def close(self) -> None:
        if self._producer:
            self._producer.close(timeout=1)
        if self._admin:
            self._admin.close()

    @contextmanager
    def reaching(self) -> Iterator[None]:
        try:
            yield
        except KafkaError as error:
            away = isinstance(error, KafkaConnectionError | KafkaTimeoutError | NodeNotReadyError)
            cause = self._last_failure.cause if away else error
            raise Unavailable(f"Kafka at {', '.join(self.settings.brokers)}: {cause}") from error

    def _topics(self) -> dict[str, dict[str, str]]:
        """Each with its own settings."""
        passing: tuple[Topic, ...] = (*PUBLISHED, "outputs")
        # The last word of each author on each bridge stays for good.
        compacted = {
            "cleanup.policy": "compact",
            "min.compaction.lag.ms": _milliseconds(IN_TRANSIT),
        }
        return {
            **{self.name(each): {"retention.ms": _milliseconds(IN_TRANSIT)} for each in passing},
            self.name("dead-letters"): {"retention.ms": _milliseconds(self._retention)},
            self.name("log"): {"retention.ms": _milliseconds(self._retention), **_LOG_SIZE},
            self.name("alerts"): compacted,
        }

    def _create(self, name: str, configs: dict[str, str]) -> None:
        assert self._admin
        topic = {
            "num_partitions": self.settings.partitions,
            "replication_factor": self.settings.replicas or -1,
            "configs": {
                **configs,
                "max.message.bytes": str(MAX_MESSAGE),
                # Else history that a publisher stamps with its own dates would expire at once.
                "message.timestamp.type": "LogAppendTime",
            },
        }
        try:
            self._admin.create_topics({name: topic}, wait_for_metadata=True)
        except TopicAlreadyExistsError:  # another service was quicker
            self._admin.wait_for_topics([name])

    def _options(self) -> dict[str, Any]:
        settings = self.settings
        protocol = ("SASL_" if settings.username else "") + ("SSL" if self.tls else "PLAINTEXT")
        return {
            "bootstrap_servers": list(settings.brokers),
            "security_protocol": protocol,
            "ssl_context": self.tls,
            "sasl_mechanism": settings.mechanism if settings.username else None,
            "sasl_plain_username": settings.username,
            "sasl_plain_password": settings.password and settings.password.get_secret_value(),
            "request_timeout_ms": PATIENCE_MS,
            "bootstrap_timeout_ms": PATIENCE_MS // 2,
            "reconnect_backoff_max_ms": 2000,
        }


def _milliseconds(span: timedelta) -> str:
    return str(span // timedelta(milliseconds=1))


@lru_cache(maxsize=10_000)
def _hash(key: str) -> int:
    return murmur2(key.encode()) & 0x7FFFFFFF


def _tls(settings: Kafka) -> ssl.SSLContext | None:
    if not settings.tls:
        return None
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.certificate:
            context.load_cert_chain(settings.certificate, settings.key)
    except OSError as error:
        raise InputError(
            f"settings, kafka: cannot use ca_file, certificate or key: {error}"
        ) from None
    return context
