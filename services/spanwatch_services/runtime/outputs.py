"""What the detector publishes for each entry of the log."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import BaseModel, Field

from spanwatch.alerts import Alert
from spanwatch.grid import to_moment
from spanwatch.site import Site
from spanwatch_services.runtime.log import Entry
from spanwatch_services.runtime.messages import Rejected, Versioned

if TYPE_CHECKING:
    from spanwatch.update import Update

MAX_RECORDS = 50_000  # in one output
_MEASURED = ("value", "minimum", "maximum")
_MODELLED = ("expected", "lower", "upper")
_DETAILS = (
    "score",
    "movement",
    "smallest_step",
    "smallest_drift",
    "thermal_coefficient",
    "pca_t2",
    "pca_q",
    "pca_contribution",
)
STEP = np.dtype(
    [("time", "<i8"), ("status", "i1")]  # nanoseconds since 1970; a place in STATUSES
    + [(name, "<f8") for name in _MEASURED + _MODELLED]
    + [(name, "<f4") for name in _DETAILS]
)


class Steps(Versioned):
    """Closed steps: a STEP record for each step and channel."""

    channels: tuple[str, ...]
    records: bytes

    @classmethod
    def from_update(cls, update: "Update") -> Self | None:
        if not len(instants := update.instants):
            return None
        grid, predicted = np.empty((len(instants), len(update.channels)), STEP), update.predicted()
        grid["time"] = instants[:, None]
        for name, values in update.measured().items():
            grid[name] = values
        for name in _MODELLED + _DETAILS:
            grid[name] = np.nan
            grid[name][:, update.modelled] = predicted[name]
        return cls(channels=tuple(update.channels), records=grid.tobytes())

    def split(self) -> list[Self]:
        """Into parts that each fit a Kafka message."""
        size = max(MAX_RECORDS // len(self.channels), 1) * len(self.channels) * STEP.itemsize
        return [
            self.model_copy(update={"records": self.records[start : start + size]})
            for start in range(0, len(self.records), size)
        ]

    @property
    def grid(self) -> np.ndarray:
        return np.frombuffer(self.records, STEP).reshape(-1, len(self.channels))

    @property
    def start(self) -> int:
        """The instant of the first step."""
        return int(self.grid["time"][0, 0])


class Status(BaseModel):
    """Totals rather than increments, so that publishing them twice does no harm."""

    live: bool = False  # it has sent a current reading, so the clock counts
    counts: dict[str, int] = Field(default_factory=dict)  # "readings", "refused", Update.counts
    last_seen: dict[str, float] = Field(default_factory=dict)  # by channel, seconds since 1970
    spacing: dict[str, float] = Field(default_factory=dict)  # of its readings lately, in seconds
    undoable: list[str] = Field(default_factory=list)  # ids of commands
    site_problem: str = ""  # why the latest site file is not in force


class Event(BaseModel):
    """A line in a bridge's lasting history."""

    time: datetime
    action: str  # a command's, or "site", "rebuild" or "failure"
    by: str = ""
    note: str = ""
    detail: str = ""
    command: str | None = None  # its id
    alerts: tuple[str, ...] = ()  # those that it concerned
    error: str = ""  # why it was not carried out


class Output(Versioned):
    """After a restart some are published again. Skip those at or before the last final offset."""

    bridge: str
    offset: int
    received: float
    status: Status | None = None  # only in an entry's final output
    alerts: tuple[Alert, ...] = ()  # those that changed; in a final output, every open one too
    news: tuple[str, ...] = ()  # those of them that began or worsened other than in old history
    steps: Steps | None = None
    part: int = 0  # how many of the entry's outputs had steps before this one
    replaces: bool = False  # earlier results are void from the first of these steps on
    historic: bool | None = None  # whether the entry's readings were old; None without readings
    site: Site | None = None
    events: tuple[Event, ...] = ()
    rejected: Rejected | None = None
    early: bool = False  # it has only limit alerts, ahead of the entry's final output

    @classmethod
    def early_for(cls, bridge: str, entry: Entry, alerts: Sequence[Alert]) -> Self:
        offset, received = entry.offset, entry.received
        return cls(bridge=bridge, offset=offset, received=received, alerts=(*alerts,), early=True)


Publish = Callable[[Output], None]  # returns once the output is durable, or raises Unavailable


@dataclass(frozen=True)
class BridgeState:
    """Where a bridge's outputs have led."""

    site: Site
    offset: int
    status: Status
    latest: dict[str, np.void]  # each channel's STEP record of the newest step that it did not skip
    historic_at: float  # when old readings last came in; 0 once current ones have followed

    @property
    def id(self) -> str:
        return self.site.bridge.id

    @property
    def name(self) -> str:
        return self.site.bridge.name or self.id

    @property
    def last_step(self) -> datetime | None:
        times = [step["time"] for step in self.latest.values()]
        return to_moment(max(times)) if times else None

    @cached_property
    def _longest_wait(self) -> float:
        """Seconds for which a step may stay open."""
        delays = [source.delay for source in self.site.sources.values()]
        return (max([timedelta(days=2), *delays]) + 3 * self.site.bridge.interval).total_seconds()

    def current_step(self, channel: str) -> np.void | None:
        """Its latest step, unless that is history which later readings have left far behind."""
        step, seen = self.latest.get(channel), self.status.last_seen.get(channel, 0)
        allowed = self._longest_wait + 3 * self.status.spacing.get(channel, 0)
        behind = step is None or seen - step["time"] / 1e9 > allowed
        return None if behind else step

    def is_catching_up(self, backlog: int, settle: timedelta, now: float) -> bool:
        """Whether history is still coming in, or still being worked through."""
        recently = now - self.historic_at < settle.total_seconds()
        return bool(self.historic_at) and (recently or backlog > 0)

    def is_fresh(self, channel: str, now: float) -> bool:
        """Whether it gave a value within three of its usual waits, plus its source's delay."""
        if formula := self.site.formulas.get(channel):
            return all(self.is_fresh(name, now) for name in formula.inputs)
        spacing = timedelta(seconds=self.status.spacing.get(channel, 0))
        allowed = 3 * max(self.site.bridge.interval, spacing)
        if source := self.site.sources.get(self.site.channels[channel].source or ""):
            allowed += source.delay
        return now - self.status.last_seen.get(channel, -np.inf) <= allowed.total_seconds()
