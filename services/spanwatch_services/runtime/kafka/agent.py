"""A Faust agent that deals records to lanes, and commits each one's offset once it is done.

The agent itself never waits for the work, so a long refit cannot cost a worker its place in the
group.
"""

import asyncio
import tempfile
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, cast

import faust
from faust.transport.drivers import aiokafka
from faust.types import TP, EventT

from spanwatch_services.runtime.kafka.cluster import CONSUMED, Cluster, Group
from spanwatch_services.runtime.kafka.lanes import KafkaMessage, Lane
from spanwatch_services.runtime.log import Unavailable

MAX_WAITING = 32_000_000  # bytes of one partition in memory, past which it is not fetched
RECORD_OVERHEAD = 300  # bytes that we hold for each record, beyond its value


class _CommittedOnly(aiokafka.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: aiokafka.Transport) -> Any:
        """Faust leaves out aborted records only if it is told that it writes transactions too."""
        self.consumer.in_transaction = True
        try:
            return super()._create_worker_consumer(transport)
        finally:
            self.consumer.in_transaction = False


class _Consumer(aiokafka.Consumer):
    """Faust spends 60 µs on each message, so all that one fetch brings of a partition is one."""

    logger = aiokafka.logger

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.to_commit: dict[TP, int] = {}  # in place of Faust's acknowledgements

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        fetched = await super()._getmany(active_partitions, timeout)
        return {where: [replace(own[-1], value=own)] for where, own in fetched.items() if own}

    def _filter_tps_with_pending_acks(self, topics: object = None) -> Iterator[TP]:
        return iter(list(self.to_commit))

    def _new_offset(self, tp: TP) -> int | None:
        return self.to_commit.pop(tp, None)

    def _new_consumer_thread(self) -> _CommittedOnly:
        return _CommittedOnly(self, loop=self.loop, beacon=self.beacon)

    async def seek_to_committed(self) -> Mapping[TP, int]:
        """Faust drops what it fetched in a rebalance, but goes back only where it has committed."""
        committed = await super().seek_to_committed()
        if fresh := [each for each in self.assignment() if not committed.get(each)]:
            await self.seek_wait(await self.earliest_offsets(*fresh))
        return committed


class _Transport(aiokafka.Transport):
    Consumer = _Consumer


@dataclass
class _Uncommitted:
    """Of one partition, in order."""

    records: deque[KafkaMessage] = field(default_factory=deque)
    size: int = 0
    moved: float = field(default_factory=time.monotonic)


class Agent:
    def __init__(
        self,
        cluster: Cluster,
        group: Group,
        lane_of: Callable[[KafkaMessage], str],
        open_lane: Callable[[str, Lane], None],
    ) -> None:
        """`open_lane` is called once for each name that `lane_of` gives, to start its thread."""
        self.assigned: set[TP] = set()
        self._cluster, self._group = cluster, group
        self._lane_of, self._open_lane = lane_of, open_lane
        self._lanes: dict[str, Lane] = {}
        self._waiting: defaultdict[TP, _Uncommitted] = defaultdict(_Uncommitted)
        self._loop = asyncio.new_event_loop()
        self._scratch = tempfile.TemporaryDirectory(prefix="spanwatch-")  # Faust insists on one
        self._app: faust.App | None = None
        self._joined: float | None = None
        self._restart, self._join_by = "", 0.0

    def step(self) -> None:
        """Consume for a moment. After an exception, the next call joins the group afresh."""
        if self._cluster.ready.wait(0.5):
            asyncio.set_event_loop(self._loop)
            try:
                self._loop.run_until_complete(self._consume())
            except Exception as error:
                self.stop()
                cause = error if isinstance(error, Unavailable) else type(error).__name__
                raise Unavailable(f"joining the group again after {cause}") from error

    def restart(self, reason: str) -> None:
        self._restart = reason

    def stop(self) -> None:
        """Commit what is done, and leave the group."""
        if app := self._app:
            self._acknowledge(app)
            try:
                self._loop.run_until_complete(asyncio.wait_for(app.stop(), 10))
            except Exception:  # the broker is gone, and will notice that we are too
                self._loop.run_until_complete(self._abandon())
        self._app = self._joined = None
        self._assign(set())
        self._rewind()

    def waited(self, partition: TP) -> float | None:
        """Seconds spent so far on a partition's oldest record, if it has one."""
        waiting = self._waiting.get(partition)
        return time.monotonic() - waiting.moved if waiting and waiting.records else None

    def active(self, partition: TP) -> float:
        """When there was last work in hand for a partition, or else when we joined."""
        if (waiting := self._waiting.get(partition)) and not waiting.records:
            return waiting.moved
        return time.monotonic() if waiting or not self._joined else self._joined

    @property
    def has_joined(self) -> bool:
        return self._joined is not None

    async def _consume(self) -> None:
        if self._app is None:
            self._restart, self._app = "", self._new_app()
            self._join_by = time.monotonic() + 3 * self._cluster.settings.session.total_seconds()
            await asyncio.wait_for(self._app.start(), self._join_by - time.monotonic())
        if not self.has_joined and time.monotonic() > self._join_by:
            raise Unavailable("no answer")
        for _ in range(10):
            await asyncio.sleep(0.05)
            self._acknowledge(self._app)
        if self._app.crashed or self._restart:
            raise Unavailable(self._restart or type(self._app.crash_reason).__name__)

    def _new_app(self) -> faust.App:
        cluster, settings = self._cluster, self._cluster.settings
        credentials: Any = cluster.tls
        if settings.password:
            credentials = faust.SASLCredentials(
                username=settings.username,
                password=settings.password.get_secret_value(),
                mechanism=settings.mechanism,
                ssl_context=cluster.tls,
            )
        session = settings.session.total_seconds()
        app = faust.App(
            cluster.name(self._group),
            broker=[f"kafka://{broker}" for broker in settings.brokers],
            broker_credentials=credentials,
            broker_commit_interval=0.25,
            broker_session_timeout=session,
            broker_heartbeat_interval=session / 6,
            broker_request_timeout=session + 10,
            broker_rebalance_timeout=session,
            broker_max_poll_interval=7 * 86_400,  # full partitions are not polled
            stream_wait_empty=False,
            stream_recovery_delay=0.1,
            topic_allow_declare=False,
            topic_disable_leader=True,
            key_serializer="raw",
            value_serializer="raw",
            web_enabled=False,
            datadir=self._scratch.name,
            loop=self._loop,
        )
        app.transport = _Transport(app.conf.broker_consumer, app)
        topics = app.topic(*map(cluster.name, CONSUMED[self._group]), allow_empty=True, acks=False)

        @app.agent(topics, name=self._group)
        async def deal(stream: Any) -> None:
            async for event in stream.noack().events():
                self._deal(app, event)

        async def on_revoked(*_: object, **__: object) -> None:
            self._rewind()

        async def on_assigned(*given: Any, **_: Any) -> None:
            self._joined = time.monotonic()
            self._assign(set(given[1]))  # after the sender

        app.on_partitions_revoked.connect(on_revoked)
        app.on_partitions_assigned.connect(on_assigned)
        app.finalize()
        return app

    def _deal(self, app: faust.App, event: EventT[Any]) -> None:
        message, consumer = event.message, cast(_Consumer, app.consumer)
        if message.generation_id != app.consumer_generation_id or not consumer.flow_active:
            return  # fetched before a rebalance, so it comes again
        topic, partition = message.tp
        waiting, dealt = self._waiting[message.tp], defaultdict[str, list[KafkaMessage]](list)
        if not waiting.records:
            waiting.moved = time.monotonic()
        for each in cast(list[Any], message.value):
            key, value = (each.key or b"").decode(errors="replace"), each.value or b""
            record = KafkaMessage(topic, partition, each.offset, each.timestamp / 1000, key, value)
            waiting.records.append(record)
            waiting.size += len(value) + RECORD_OVERHEAD
            dealt[self._lane_of(record)].append(record)
        if waiting.size > MAX_WAITING:
            app.consumer.on_buffer_full(message.tp)
        for name, records in dealt.items():
            if name not in self._lanes:
                self._lanes[name] = Lane()
                self._open_lane(name, self._lanes[name])
            self._lanes[name].put(*records)

    def _acknowledge(self, app: faust.App) -> None:
        """Strictly in order, as a commit speaks for all the records before it."""
        for partition, waiting in self._waiting.items():
            record = None
            while waiting.records and waiting.records[0].done:
                record = waiting.records.popleft()
                waiting.size -= len(record.value) + RECORD_OVERHEAD
            if record:
                cast(_Consumer, app.consumer).to_commit[partition] = record.offset + 1
                waiting.moved = time.monotonic()
            if waiting.size <= MAX_WAITING:
                app.consumer.on_buffer_drop(partition)

    def _assign(self, partitions: set[TP]) -> None:
        self.assigned, numbers = partitions, {each.partition for each in partitions}
        for lane in self._lanes.values():
            lane.assigned = lane.partition in numbers

    def _rewind(self) -> None:
        self._waiting.clear()
        for lane in self._lanes.values():
            lane.rewind()

    async def _abandon(self) -> None:
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        await asyncio.sleep(0.1)
