"""What a detector's snapshot holds. The record has all else, and this can be made from it again."""

from dataclasses import dataclass, field
from typing import Self

from spanwatch.common.grid import NEVER
from spanwatch.monitor import archive
from spanwatch.monitor.monitor import Monitor
from spanwatch.monitor.upgrade.monitor import monitor_of_version_1
from spanwatch.site.schema import Site
from spanwatch_services.detector.change import Change
from spanwatch_services.detector.checkpoints import Checkpoint
from spanwatch_services.detector.register import Register
from spanwatch_services.detector.rhythm import Rhythm
from spanwatch_services.detector.track import Span, Track


@archive.stored
@dataclass
class Saved:
    site_file: Site | None = None
    live: Track | None = None
    change: Change | None = None  # that waits to be judged
    checkpoints: list[Checkpoint] = field(default_factory=list)
    register: Register = field(default_factory=Register)
    rhythm: Rhythm = field(default_factory=Rhythm.new)
    left_out: list[Span] = field(default_factory=list)  # readings on which the monitor failed
    doubted: dict[str, str] = field(default_factory=dict)  # alerts soon to be withdrawn, and why
    last_refused: dict[str, float] = field(default_factory=dict)  # a second series, by channel

    def snapshot(self) -> bytes:
        return archive.dump(self)

    @classmethod
    def restore(cls, data: bytes) -> Self:
        return archive.load(cls, data, "snapshot", cls._of_version_1)

    @classmethod
    def _of_version_1(cls, old: archive.Json, arrays: archive.Arrays) -> Self:
        """It was a monitor, which had all the alerts."""
        monitor = Monitor.of_state(monitor_of_version_1(old, arrays))
        monitor.leave_limits()
        reached = monitor.state.aligner.watermark
        track = Track(monitor.state, until=monitor.grid.instant(reached))
        register = Register(dict(monitor.ledger.alerts))
        return cls(monitor.site, None if reached == NEVER else track, register=register)
