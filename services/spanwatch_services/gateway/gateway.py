"""The one door to the log, for readings, commands, site files and the clock."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from spanwatch.formats.doubts import Doubted
from spanwatch.formats.plain_csv import csv_chunks
from spanwatch.site.schema import Site
from spanwatch.site.wording import counted, when
from spanwatch_services.gateway.comparer import Comparer
from spanwatch_services.gateway.namers import take_disputes
from spanwatch_services.gateway.parsed import Parsed, rejection
from spanwatch_services.gateway.unmodelled import (
    MESSAGE_VALUES,
    Selection,
    SentRows,
    messages_of,
    select,
)
from spanwatch_services.runtime.config import Config
from spanwatch_services.runtime.log import LogWriter, Overloaded, Unavailable
from spanwatch_services.runtime.messages import (
    Correction,
    Message,
    Readings,
    Rejected,
    SiteChange,
    Tick,
    frame_of,
    instants_of,
    is_current,
)

LONGEST_TICK = 600  # seconds between ticks
_COMPARED = ("repeated", "conflicts", "replaced")
_NO_ROWS = pd.DataFrame()


class Receipt(BaseModel):
    """The three counts that need the record are null while it cannot be read."""

    accepted: int = Field(description="Values that are now durable, repeated ones included")
    repeated: int | None = Field(0, description="Of them, those that were stored already")
    conflicts: int | None = Field(0, description="Values not accepted, as a stored one differs")
    replaced: int | None = Field(0, description="Stored values that `replace` has corrected")
    unknown: int = Field(0, description="Values of columns that the site file lacks, to be kept")
    correction: str | None = Field(None, description="With `replace`, the id by which to undo it")
    offset: int = Field(description="They have been judged once the bridge's offset reaches this")
    rejected: list[str] = Field(description="What was set aside or assumed, and why")


class Gateway:
    def __init__(self, log: LogWriter, config: Config, comparer: Comparer) -> None:
        self.sites: dict[str, Site] = {}
        self._log, self._config, self.comparer = log, config, comparer
        self._ticked: dict[str, int] = {}  # the step of each bridge's last tick
        self._started = time.monotonic()
        self._held_up: dict[str, float] = {}  # when each bridge's readings last were
        self._unsent_sites: dict[str, Site] = {}
        self._site_lock = threading.Lock()
        self._sent = SentRows()

    def know_site(self, site: Site) -> None:
        """For the console on Kafka, which leaves sending site files to the gateway service."""
        self.sites = self.sites | {site.bridge.id: site}

    def set_site(self, site: Site) -> None:
        """If the log is away, the site file goes in ahead of the bridge's next message."""
        with self._site_lock:
            self._unsent_sites[site.bridge.id] = site
        self.know_site(site)
        with suppress(Unavailable):
            self._send_site(site.bridge.id)

    def hold_clock(self, bridge: str) -> None:
        """Its readings are held up on our side, which must not be taken for silence."""
        self._held_up[bridge] = time.monotonic()

    def latest_believed(self) -> datetime:
        """The monitor has no clock, so two rows from the future would carry it off with them."""
        return datetime.now(UTC) + self._config.max_ahead

    def accept(
        self,
        bridge: str,
        parsed: Parsed,
        source: str,
        throttle: bool = False,
        is_answered: bool = False,
        correction: Correction | None = None,
    ) -> Receipt:
        """Returns once all is durable. Raises Unavailable if the sender must try again.

        With `throttle`, history is refused while the detector is far behind. Whatever is refused
        still meets its limits, if the log can be reached at all. Only if the receipt `is_answered`
        to someone are the readings compared with the record.
        """
        frame, ahead = self._split_at_future(parsed.frame)
        rejected = parsed.rejected + ([_future_rejection(ahead, source)] if len(ahead) else [])
        blocks = list(_blocks(frame, correction)) if frame.size else []
        unknown = self._split_at_future(parsed.unknown)[0]
        spare = list(_blocks(unknown, correction)) if unknown.size else []
        doubted = self._in_doubt(bridge, parsed, ahead)
        try:
            now, site = time.time(), self.sites[bridge]
            is_recent = bool(blocks) and is_current(frame.index[-1].timestamp(), now, site)
            if throttle and blocks and not is_recent:
                self._check_backlog(bridge)
            counts = self.comparer.compare(bridge, blocks, is_recent) if is_answered else None
            offset = self.append(bridge, [*spare, *blocks, *messages_of(doubted), *rejected])
        except Unavailable:
            with suppress(Unavailable):
                self.check_limits(bridge, parsed)
            raise
        accepted = sum(int(np.count_nonzero(~np.isnan(block.grid))) for block in blocks)
        self.comparer.note(bridge, blocks)
        return Receipt(
            accepted=accepted - (counts["conflicts"] if counts else 0),
            unknown=int(unknown.notna().to_numpy().sum()),
            correction=correction.id if correction else None,
            offset=offset,
            rejected=[each.reason for each in rejected],
            **{key: None if counts is None else counts[key] for key in _COMPARED},
        )

    def check_limits(self, bridge: str, parsed: Parsed) -> None:
        """For readings that must wait, or will come again: the limits get each row once."""
        frame, ahead = self._split_at_future(parsed.frame)
        delayed = select([(frame, "")], self.sites[bridge])
        with self._sent.sending(bridge, delayed + self._in_doubt(bridge, parsed, ahead)) as new:
            if messages := list(messages_of(new)):
                self.append(bridge, messages)

    def append(self, bridge: str, messages: Sequence[Message]) -> int:
        try:
            self._send_site(bridge)
            return self._log.append(bridge, messages)
        except Unavailable:
            self.hold_clock(bridge)
            raise

    def tick(self) -> None:
        """Tell each bridge the time, and of disputed channels, once a step.

        After an outage of our own, senders first get time to deliver what they held back.
        """
        now, grace = datetime.now(UTC), self._config.grace.total_seconds()
        for bridge, site in self.sites.items():
            step = int(now.timestamp() // min(site.bridge.interval.total_seconds(), LONGEST_TICK))
            waited = time.monotonic() - self._held_up.get(bridge, self._started)
            with suppress(Unavailable):  # the check of the disk or the broker reports it
                self._send_site(bridge)
                if waited >= grace and self._ticked.get(bridge) != step:
                    self.append(bridge, [*take_disputes(site), Tick(now=now)])
                    self._ticked[bridge] = step

    def _split_at_future(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        latest = self.latest_believed()
        if not len(frame) or frame.index[-1] <= latest:
            return frame, _NO_ROWS
        return frame[frame.index <= latest], frame[frame.index > latest]

    def _in_doubt(self, bridge: str, parsed: Parsed, ahead: pd.DataFrame) -> Selection:
        doubted = [Doubted(ahead, "future"), *parsed.doubted]
        return select(((each.frame, each.doubt) for each in doubted), self.sites[bridge])

    def _check_backlog(self, bridge: str) -> None:
        if (backlog := self._log.backlog(bridge)) >= self._config.max_backlog:
            self.hold_clock(bridge)
            raise Overloaded(f"{bridge} has {counted(backlog, 'message')} waiting")

    def _send_site(self, bridge: str) -> None:
        if bridge in self._unsent_sites:
            with self._site_lock:
                if site := self._unsent_sites.get(bridge):
                    self._log.append(bridge, [SiteChange(site=site)])
                    del self._unsent_sites[bridge]


def _future_rejection(ahead: pd.DataFrame, source: str) -> Rejected:
    reason = (
        f"{source}: set aside {counted(len(ahead), 'row')} dated in the future, such as "
        f"{when(ahead.index[0])}; check the logger's clock and time zone."
    )
    return rejection(source, reason, b"".join(chunk for _, chunk in csv_chunks(ahead.iloc[:1000])))


def _blocks(frame: pd.DataFrame, correction: Correction | None) -> Iterator[Readings]:
    """A channel whose values stop early is left out from there: its later rows may yet come."""
    instants, values = instants_of(frame), frame.to_numpy(float)
    given = ~np.isnan(values[::-1])
    ends = len(frame) - given.argmax(axis=0)  # the frame's end, for a channel with no value
    ends[ends == len(frame) - given.any(axis=1).argmax()] = len(frame)  # empty last rows count too
    start = 0
    for end in np.unique(ends).tolist():
        present = ends >= end
        size = max(MESSAGE_VALUES // (int(present.sum()) + 1), 1)
        for first in range(start, end, size):
            rows = slice(first, min(first + size, end))
            block = frame_of(instants[rows], frame.columns[present], values[rows, present])
            yield Readings.from_frame(block, correction)
        start = end
