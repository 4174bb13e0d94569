"""A service that consumes the log: a worker for each bridge in the partitions that it is given."""

from functools import partial
from typing import Any, ClassVar

from pydantic import ValidationError

from spanwatch.site.schema import Bridge
from spanwatch_services.run.member import Member
from spanwatch_services.runtime.kafka import outputs
from spanwatch_services.runtime.kafka.lanes import KafkaMessage, Lane
from spanwatch_services.runtime.kafka.log import KafkaReader
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.outputs import Output
from spanwatch_services.runtime.place import Place
from spanwatch_services.runtime.worker import Consumer, Links, NoSite, Worker
from spanwatch_services.web.process import Setting

WAKES_A_SECOND = 40  # of all idle workers together
SHORTEST_SLEEP, LONGEST_SLEEP = 0.5, 5  # seconds; stopping and handing over may wait as long


class _HandedOver(Unavailable):
    """The bridge has gone to another worker."""


class LogConsumer(Member):
    kind: ClassVar[type[Consumer[Any]]]

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._place = self.config.snapshots or str(self.folder.snapshots)
        Place(self._place)  # so that a wrong setting is reported at once
        self._workers: dict[Lane, Worker[Any]] = {}

    @property
    def workers(self) -> list[Worker[Any]]:
        return [worker for lane, worker in self._workers.items() if lane.assigned]

    def lane_of(self, record: KafkaMessage) -> str:
        """Only spanwatch should write to the log, and a key names a folder of snapshots."""
        try:
            bridge = Bridge(id=record.key).id
        except ValidationError:
            return ""
        return bridge if self.cluster.partition(bridge) == record.partition else ""

    def open_lane(self, name: str, lane: Lane) -> None:
        if not name:
            self.jobs.repeat("work on strays", partial(self.turn_away, lane, "not from spanwatch"))
            return
        log, publish = KafkaReader(self.cluster, lane), partial(self._publish, lane)
        recall, place = partial(outputs.recall, self.cluster), f"{self._place}/{self.log_name}"
        periods = self.config.settle, self.config.retention
        worker = Worker(self.kind, Links(name, log, publish, recall, place, self.records, *periods))
        self._workers = self._workers | {lane: worker}
        self.jobs.repeat(worker.job, partial(self._work, worker, log, lane), at_end=worker.save)

    def is_stalled(self) -> bool:
        return False  # each worker says so itself

    def problems(self) -> dict[str, str]:
        found = super().problems()
        for worker in self.workers:
            found = worker.problems() | found
        return found

    def turn_away(self, lane: Lane, reason: str) -> None:
        for record in lane.peek(1):
            self.dead_letters.send(record, reason)

    def _work(self, worker: Worker[Any], log: KafkaReader, lane: Lane) -> None:
        # Hundreds of threads that woke often would starve the one that holds Python's lock.
        wait = min(max(len(self._workers) / WAKES_A_SECOND, SHORTEST_SLEEP), LONGEST_SLEEP)
        if not lane.assigned:
            worker.release()
            log.close()
            lane.peek(1, wait)
            return
        try:
            worker.work(wait)
        except _HandedOver:
            pass
        except NoSite as error:
            self.turn_away(lane, str(error))

    def _publish(self, lane: Lane, output: Output) -> None:
        if output.steps and not lane.assigned:  # they must not overwrite the next worker's
            raise _HandedOver
        outputs.publish(self.cluster, output)
