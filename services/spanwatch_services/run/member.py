"""What every service on Kafka does: connect, consume in its group, and report its health."""

import logging
import time
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from typing import ClassVar

from fastapi import FastAPI
from kafka import TopicPartition

from spanwatch.common.errors import InputError
from spanwatch_services.gateway.comparer import Comparer
from spanwatch_services.runtime.kafka.agent import Agent
from spanwatch_services.runtime.kafka.cluster import Cluster, Group, GroupLag
from spanwatch_services.runtime.kafka.dead_letters import DeadLetters
from spanwatch_services.runtime.kafka.lanes import KafkaMessage, Lane
from spanwatch_services.runtime.kafka.log import KafkaHistory
from spanwatch_services.runtime.metrics import DEAD_LETTERS, LAG, Sample
from spanwatch_services.runtime.threads import logger
from spanwatch_services.web.guard import Guard
from spanwatch_services.web.health import bare_app
from spanwatch_services.web.process import Process, Setting

STALLED_SECONDS = 600
UNFETCHED_SECONDS = 60  # with messages due and none delivered, before joining the group again


class Member(Process):
    group: ClassVar[Group]
    follows: ClassVar[tuple[Group, ...]] = ()  # other groups whose lag it needs
    is_sole: ClassVar[bool] = False  # a second one would take half of its partitions

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        for library in ("aiokafka", "faust", "kafka", "mode"):  # their failures become problems
            logging.getLogger(library).setLevel(logging.CRITICAL)
        self.cluster = Cluster(self.config.kafka, self.config.retention)
        self.agent = Agent(self.cluster, self.group, self.lane_of, self.open_lane)
        self.dead_letters = DeadLetters(self.cluster)
        self.log_name = ""
        self._progress: dict[Group, dict[TopicPartition, GroupLag]] = {}
        self._moved: dict[tuple[Group, TopicPartition], float] = {}  # or was last up to date

    def lane_of(self, record: KafkaMessage) -> str:
        return ""

    @abstractmethod
    def open_lane(self, name: str, lane: Lane) -> None:
        """Start the job that works on a lane."""

    def prepare(self) -> None:
        """Called once Kafka has answered, before the group is joined."""

    def application(self, guard: Guard) -> FastAPI:
        return bare_app(self, guard)

    def start(self) -> None:
        self.jobs.repeat("Kafka", self._look, pause=1)
        self.jobs.repeat("Kafka consumer", self.agent.step, at_end=self.agent.stop)

    def close(self) -> None:
        self.cluster.close()

    @property
    def records(self) -> str:
        """Where the bridges' records are, once Kafka has answered."""
        shared = self.config.snapshots
        return f"{f'{shared}/@records' if shared else self.folder.records}/{self.log_name}"

    def comparer(self) -> Comparer:
        return Comparer(lambda: self.records, lambda: closing(KafkaHistory(self.cluster)))

    def lag(self, group: Group, partition: int) -> int:
        """As of a second ago."""
        known = self._progress.get(group, {})
        return sum(each.lag for where, each in known.items() if where.partition == partition)

    def stuck_for(self, group: Group) -> float:
        """The longest that one of a group's partitions has had messages waiting and not moved."""
        times = [moved for (whose, _), moved in self._moved.copy().items() if whose == group]
        return time.monotonic() - min(times) if times else 0

    def is_stalled(self) -> bool:
        return any((self.agent.waited(each) or 0) > STALLED_SECONDS for each in self.agent.assigned)

    def problems(self) -> dict[str, str]:
        found = {}
        if not self.cluster.ready.is_set():
            found["Kafka"] = "connecting"
        elif not self.agent.has_joined:
            found["Kafka consumer"] = "joining its group"
        elif self.is_sole and len(self.agent.assigned) < self._all_partitions:
            found["Kafka consumer"] = f"another {self.group} has some of its partitions; run one"
        if self.is_stalled():
            found["work"] = f"it has spent over {STALLED_SECONDS} s on one message"
        return found | super().problems()

    def samples(self) -> Iterator[Sample]:
        """Each member gives the lag of the whole group, so none goes missing with a dead one."""
        yield from super().samples()
        lags = Counter[str]()
        for where, each in self._progress.get(self.group, {}).items():
            lags[where.topic] += each.lag
        for topic, lag in lags.items():
            yield LAG, (topic,), lag
            yield DEAD_LETTERS, (topic,), self.dead_letters.counts[topic]

    @property
    def _all_partitions(self) -> int:
        return len(self._progress.get(self.group, {}))

    def _connect(self) -> None:
        """Again and again, as a log that is made anew would look like one long since handled."""
        try:
            log_name = self.cluster.connect()
            self.folder.claim(log_name)
        except InputError:
            self.cluster.ready.clear()
            raise
        if not self.cluster.ready.is_set():
            self.log_name = log_name
            self.prepare()
            self.cluster.ready.set()
            logger.info("Connected to Kafka")

    def _look(self) -> None:
        self._connect()
        now = time.monotonic()
        for group in (*self.follows, self.group):  # upstream first, so nothing slips between two
            before, found = self._progress.get(group, {}), self.cluster.progress(group)
            for where, each in found.items():
                # The marker that ends a publisher's transaction is counted, but never delivered.
                slack = int(where.topic != self.cluster.name("log"))
                if (
                    each.lag <= slack
                    or where not in before
                    or each.committed > before[where].committed
                ):
                    self._moved[group, where] = now
            self._progress[group] = found
        self._check_consumer(now)

    def _check_consumer(self, now: float) -> None:
        """Faust can come out of a broker's restart with no partitions, and then waits for ever."""
        held = self.cluster.assigned(self.group) if self.agent.has_joined else None
        if held is not None and held < self._all_partitions:
            self.agent.restart("some partitions were given to no one")
        for each in self.agent.assigned:
            moved = self._moved.get((self.group, TopicPartition(*each)), now)
            if now - max(moved, self.agent.active(each)) > UNFETCHED_SECONDS:
                self.agent.restart(f"a stall on {each.topic}")
