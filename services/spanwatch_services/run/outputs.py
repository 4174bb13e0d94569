"""A service that follows what the detectors publish."""

from abc import abstractmethod
from functools import partial

from spanwatch.common.errors import InputError
from spanwatch_services.run.member import Member
from spanwatch_services.runtime.kafka.lanes import Lane
from spanwatch_services.runtime.messages import unpack
from spanwatch_services.runtime.outputs import Output

BATCH_RECORDS, BATCH_BYTES = 500, 1_000_000


class OutputFollower(Member):
    @abstractmethod
    def apply(self, outputs: list[Output]) -> None:
        """Return once they are durable. After an exception they come again."""

    def open_lane(self, name: str, lane: Lane) -> None:
        self.jobs.repeat(f"work on {name or 'outputs'}", partial(self._work, lane))

    def _work(self, lane: Lane) -> None:
        batch, outputs, size = [], [], 0
        for record in lane.peek(BATCH_RECORDS):
            if record.done:
                continue
            try:
                outputs.append(unpack(record.value, Output.model_validate_json))
            except InputError as error:
                self.dead_letters.send(record, str(error))
                continue
            batch.append(record)
            if (size := size + len(record.value)) > BATCH_BYTES:
                break
        if outputs:
            self.apply(outputs)
        for record in batch:
            record.done = True
