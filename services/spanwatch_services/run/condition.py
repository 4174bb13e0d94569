"""The condition service on Kafka. It shares its data folder with the console."""

from collections.abc import Iterator
from functools import partial

from spanwatch.common.errors import InputError
from spanwatch.formats import File
from spanwatch_services.condition.service import Conditions
from spanwatch_services.recorder.recorder import Recorder
from spanwatch_services.run.member import Member
from spanwatch_services.runtime.kafka.lanes import Lane
from spanwatch_services.runtime.metrics import Sample
from spanwatch_services.store import Store
from spanwatch_services.web.process import Setting


class ConditionService(Member):
    group, is_sole = "condition", True

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._store = Store(self.folder.store)
        folder, settings = self.folder.condition, self.config.condition
        self._conditions = Conditions(folder, settings, self._store.open_alerts)

    def start(self) -> None:
        super().start()
        influxdb = self.config.influxdb
        self._conditions.start(self.jobs, Recorder(influxdb).write_points if influxdb else None)

    def close(self) -> None:
        super().close()
        self._conditions.close()
        self._store.database.close()

    def open_lane(self, name: str, lane: Lane) -> None:
        self.jobs.repeat("work on inspections", partial(self._accept, lane))

    def samples(self) -> Iterator[Sample]:
        yield from super().samples()
        yield from self._conditions.samples()

    def _accept(self, lane: Lane) -> None:
        for record in lane.peek(100):
            try:
                self._conditions.accept(File(record.place, record.value), "Kafka")
            except InputError as error:
                self.dead_letters.send(record, str(error))
            record.done = True
