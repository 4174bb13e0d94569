"""What the detector and the limits publish, as they work through a bridge's log."""

from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, Field

from spanwatch.alerts import Alert
from spanwatch.derive.fatigue import BINS_AN_OCTAVE, Histogram
from spanwatch.monitor.ledger.decisions import Decision
from spanwatch.site.changes import Change
from spanwatch.site.schema import Site
from spanwatch_services.runtime.messages import Rejected, Versioned

if TYPE_CHECKING:
    from spanwatch.monitor.update import Update

Author = Literal["detector", "limits"]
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

    def after(self, instant: int) -> Self | None:
        records = self.grid[self.grid["time"][:, 0] > instant].tobytes()
        return self.model_copy(update={"records": records}) if records else None

    @property
    def grid(self) -> np.ndarray:
        return np.frombuffer(self.records, STEP).reshape(-1, len(self.channels))

    @property
    def start(self) -> int:
        """The instant of the first step."""
        return int(self.grid["time"][0, 0])

    @property
    def last(self) -> int:
        return int(self.grid["time"][-1, 0])


class Revising(BaseModel):
    """A part of the past that is being judged again, or is about to be."""

    since: datetime | None  # None for the whole record
    why: str
    offset: int  # of the first entry that is not yet judged
    done: float  # as a share
    is_put_off: bool  # while more is gathered from a source that is always late


class Counted(BaseModel):
    """Since a channel's first reading: the time, and for fatigue the histogram."""

    ranges: list[float]
    counts: list[float]
    seconds: float  # of readings

    @classmethod
    def of(cls, histogram: Histogram) -> Self:
        """The largest ranges only, over at least ten octaves, to keep each output small."""
        ranges, counts = (each[-10 * BINS_AN_OCTAVE :].tolist() for each in histogram.cycles)
        ranges = [float(f"{each:.5g}") for each in ranges]
        return cls(ranges=ranges, counts=counts, seconds=histogram.seconds)


class Status(BaseModel):
    """Totals rather than increments, so that publishing them twice does no harm."""

    live: bool = False  # it has sent a current reading, so the clock counts
    counts: dict[str, int] = Field(default_factory=dict)  # "readings", "refused", Update.counts
    last_seen: dict[str, float] = Field(default_factory=dict)  # by channel, seconds since 1970
    spacing: dict[str, float] = Field(default_factory=dict)  # of its readings lately, in seconds
    patience: dict[str, float] = Field(default_factory=dict)  # likewise, if they come in batches
    cycles: dict[str, Counted] = Field(default_factory=dict)  # by travel or fatigue channel
    revising: Revising | None = None
    site_remarks: list[str] = Field(default_factory=list)  # on the latest edit
    earliest: float | None = None  # the time of its oldest reading
    newest: float | None = None
    watched_from: dict[str, float] = Field(default_factory=dict)  # `earliest`, when each went live
    first_received: float | None = None  # when its first readings came, by the clock
    last_received: float | None = None
    settled: bool = False  # its first readings have been followed by a pause
    beyond: dict[str, str] = Field(default_factory=dict)  # channels now past a limit: its colour
    confirmed: list[str] = Field(
        default_factory=list
    )  # limit alerts that current readings bear out


class Event(BaseModel):
    """A line in a bridge's lasting history."""

    time: datetime
    action: str  # a command's, or "site", "added", "survey", "rebuild" or "failure"
    by: str = ""
    note: str = ""
    detail: str = ""
    command: str | None = None  # its id
    alerts: tuple[str, ...] = ()  # those that it concerned
    error: str = ""  # why it was not carried out
    changes: tuple[Change, ...] = ()  # to the site file, if they were made in the console
    undoes: str | None = None  # the id of the edit that those took back


class Output(Versioned):
    """After a restart some are published again. Steps with a `span` replace all that it held.

    In version 1 the detector was the author of all alerts, and of people's responses to them.
    """

    version: Literal[1, 2] = 2  # type: ignore[assignment]
    bridge: str
    author: Author = "detector"
    offset: int
    received: float
    status: Status | None = None  # in an entry's final output, and after other work
    alerts: tuple[Alert, ...] = ()  # if any has changed: those, and all the author's open ones
    news: tuple[str, ...] = ()  # those of them that began or worsened other than in old history
    decisions: tuple[Decision, ...] = ()
    steps: Steps | None = None
    span: tuple[int, int] | None = None  # of instants, in which the steps are the only results
    awaited: tuple[str, ...] = ()  # channels whose readings for these steps may yet come
    replaces: bool = False  # all results from the first of these steps on are coming again
    is_extra: bool = False  # its events count even if a later entry's output came first
    historic: bool | None = None  # whether the entry's readings were old; None without readings
    site: Site | None = None
    events: tuple[Event, ...] = ()
    rejected: Rejected | None = None


Publish = Callable[[Output], None]  # returns once the output is durable, or raises Unavailable


class OnRecord(NamedTuple):
    """What an author has published of a bridge, as far as an offset."""

    offset: int
    alerts: list[Alert]  # at least the open ones
    decisions: list[Decision]  # that stand
    status: Status | None = None


def author_of(alert: Alert) -> Author:
    return "limits" if alert.category == "limit" else "detector"
