"""The recorder on Kafka. Its group's offsets move only after InfluxDB has confirmed a write."""

from collections.abc import Iterator

from spanwatch.common.errors import InputError
from spanwatch_services.recorder.recorder import Recorder
from spanwatch_services.run.outputs import OutputFollower
from spanwatch_services.runtime.metrics import Sample
from spanwatch_services.runtime.outputs import Output
from spanwatch_services.web.process import Setting


class RecorderService(OutputFollower):
    group = "recorder"

    def __init__(self, setting: Setting) -> None:
        if not setting.config.influxdb:
            raise InputError("the recorder needs an [influxdb] table in the settings (--config)")
        super().__init__(setting)
        self._recorder = Recorder(setting.config.influxdb)

    def apply(self, outputs: list[Output]) -> None:
        self._recorder.record(outputs)

    def samples(self) -> Iterator[Sample]:
        yield from super().samples()
        yield from self._recorder.samples()
