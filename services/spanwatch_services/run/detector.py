"""The detector on Kafka: a worker for each bridge in the partitions that it is given."""

from collections.abc import Iterator
from functools import partial

from pydantic import ValidationError

from spanwatch.site import Bridge
from spanwatch_services.detector.detector import NoSite
from spanwatch_services.detector.lookout import Lookout
from spanwatch_services.detector.snapshots import Snapshots
from spanwatch_services.detector.warm_up import warm_up
from spanwatch_services.detector.worker import Worker
from spanwatch_services.run.member import Member
from spanwatch_services.runtime.kafka.lanes import Lane, Record
from spanwatch_services.runtime.kafka.log import KafkaReadAhead, KafkaReader
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.messages import encode
from spanwatch_services.runtime.metrics import Sample
from spanwatch_services.runtime.outputs import Output
from spanwatch_services.web.process import Setting


class _HandedOver(Unavailable):
    """The bridge has gone to another worker."""


class DetectorService(Member):
    group = "detector"

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._place = self.config.snapshots or str(self.folder.snapshots)
        Snapshots(self._place)  # so that a wrong setting is reported at once
        self._workers: dict[Lane, Worker] = {}

    def start(self) -> None:
        super().start()
        self.jobs.repeat("warm-up", warm_up, pause=86_400)

    def lane_of(self, record: Record) -> str:
        """Only spanwatch should write to the log, and a key names a folder of snapshots."""
        try:
            bridge = Bridge(id=record.key).id
        except ValidationError:
            return ""
        return bridge if self.cluster.partition(bridge) == record.partition else ""

    def open_lane(self, name: str, lane: Lane) -> None:
        if not name:
            self.jobs.repeat("work on strays", partial(self._turn_away, lane, "not from spanwatch"))
            return
        log, publish = KafkaReader(self.cluster, lane), partial(self._publish, lane)
        ahead = KafkaReadAhead(self.cluster, lane, lambda: self.agent.is_full(lane.partition))
        snapshots = Snapshots(f"{self._place}/{self.log_name}/{name}")
        lookout = Lookout(name, ahead, publish)
        worker = Worker(name, log, snapshots, publish, lookout)
        self._workers = self._workers | {lane: worker}
        self.jobs.repeat(worker.job, partial(self._work, worker, log, lane), at_end=worker.save)
        self.jobs.repeat(lookout.job, partial(self._watch, lookout, ahead))

    def is_stalled(self) -> bool:
        return False  # each worker says so itself, as a rebuild may rightly take long

    def problems(self) -> dict[str, str]:
        found = super().problems()
        for worker in self._assigned():
            found = worker.problems() | found
        return found

    def samples(self) -> Iterator[Sample]:
        yield from super().samples()
        problems = self.problems()
        for worker in self._assigned():
            yield from worker.samples(problems)

    def _assigned(self) -> list[Worker]:
        return [worker for lane, worker in self._workers.items() if lane.assigned]

    def _work(self, worker: Worker, log: KafkaReader, lane: Lane) -> None:
        if not lane.assigned:
            worker.release()
            log.close()
            lane.peek(1)
            return
        try:
            worker.work()
        except _HandedOver:
            pass
        except NoSite as error:
            self._turn_away(lane, str(error))

    def _watch(self, lookout: Lookout, log: KafkaReadAhead) -> None:
        """A partition that one bridge has filled is not fetched for the others either."""
        if not lookout.watch(held_up=log.is_full(), wait=0.5):
            log.close()

    def _publish(self, lane: Lane, output: Output) -> None:
        if output.part and not lane.assigned:  # its parts must not mix with the next worker's
            raise _HandedOver
        self.cluster.send("outputs", output.bridge, encode(output))

    def _turn_away(self, lane: Lane, reason: str) -> None:
        for record in lane.peek(1):
            self.dead_letters.send(record, reason)
