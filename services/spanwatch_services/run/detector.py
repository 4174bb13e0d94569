"""The detector on Kafka."""

from collections.abc import Iterator

from spanwatch_services.detector.detector import Detector
from spanwatch_services.detector.metrics import worker_samples
from spanwatch_services.run.consumer import LogConsumer
from spanwatch_services.runtime.metrics import Sample


class DetectorService(LogConsumer):
    group, kind = "detector", Detector

    def samples(self) -> Iterator[Sample]:
        yield from super().samples()
        problems = self.problems()
        for worker in self.workers:
            yield from worker_samples(worker, problems)
