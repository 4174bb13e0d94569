"""The limits on Kafka."""

from spanwatch_services.limits.checker import Checker, warm_up
from spanwatch_services.run.consumer import LogConsumer
from spanwatch_services.runtime.kafka.lanes import Lane


class LimitsService(LogConsumer):
    group, kind = "limits", Checker

    def start(self) -> None:
        warm_up()
        super().start()

    def prepare(self) -> None:
        """After an upgrade, what the detector has judged has met its limits already."""
        self.cluster.start_level_with(self.group, "detector")

    def turn_away(self, lane: Lane, reason: str) -> None:
        for record in lane.peek(1):  # the detector sends it to the dead letters
            record.done = True
