"""Keep one consumer of one bridge's log fed, saved, and running after a failure."""

import math
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import ClassVar, Generic

from spanwatch.common.errors import InputError
from spanwatch.site.schema import Site
from spanwatch_services.runtime.log import Entry, LogReader, Unavailable, entries
from spanwatch_services.runtime.messages import SiteChange
from spanwatch_services.runtime.outputs import Author, OnRecord, Publish
from spanwatch_services.runtime.snapshots import Snapshot, Snapshots, State

ATTEMPTS = 2  # at an entry, before it is left out
REDONE_SECONDS = 2  # of CPU time that a crash may cost, unless snapshots are slow
WORK_TO_SAVING = 10  # the least ratio of their CPU times
UNSAVED_SECONDS = 86_400
TURN_SECONDS = 0.5  # for which waiting entries go ahead of other work
TROUBLED_SECONDS = 3600  # for which an entry that was left out counts against health


class NoSite(InputError):
    """Nothing can be made of a bridge's log."""


@dataclass(frozen=True)
class Links:
    """How a consumer is joined to the rest, under `serve` or on Kafka."""

    bridge: str
    log: LogReader
    publish: Publish
    recall: Callable[[str, Author], OnRecord | None]
    snapshots: str  # a folder or URL, which has a place for each bridge
    records: str  # likewise
    settle: timedelta
    retention: timedelta
    holds_all: bool = False  # every output up to the recalled offset is stored, and none after


class Consumer(ABC, Generic[State]):
    """If a method raises, its state is in doubt: start again from a snapshot."""

    author: ClassVar[Author]
    stalled_seconds: ClassVar[float]  # on one entry
    longest_lag: ClassVar[float] = math.inf  # seconds that entries may wait for it

    def __init__(self, snapshot: Snapshot[State], links: Links) -> None:
        self.offset, self.status, self.state = snapshot.offset, snapshot.status, snapshot.state
        self.is_replaying = False  # entries whose alerts are on record
        self.left_out_at = -math.inf  # when it last gave up on some readings
        self._links = links

    @classmethod
    @abstractmethod
    def snapshots(cls, links: Links) -> Snapshots[State]: ...

    @classmethod
    @abstractmethod
    def first_snapshot(cls, links: Links) -> Snapshot[State]:
        """For when it has saved none."""

    @abstractmethod
    def handle(self, entry: Entry) -> None: ...

    @abstractmethod
    def skip(self, entry: Entry, cause: str) -> None:
        """Go on past an entry that cannot be handled."""

    @abstractmethod
    def recall(self, on_record: OnRecord) -> None:
        """Begin a replay, in which no alert changes."""

    @abstractmethod
    def resume(self) -> None:
        """End it."""

    def rest(self) -> None:
        """Publish all that was held back for the sake of speed."""

    def due_in(self, is_idle: bool) -> float:
        """Seconds until it has `work` apart from entries. `is_idle` says that none is waiting."""
        return math.inf

    def work(self) -> None:
        """A short piece of it."""

    def snapshot(self) -> Snapshot[State]:
        return Snapshot(self.offset, self.status, self.state)


class Worker(Generic[State]):
    def __init__(self, kind: type[Consumer[State]], links: Links) -> None:
        self.bridge, self.job = links.bridge, f"{kind.author} of {links.bridge}"
        self.snapshots = kind.snapshots(links)
        self.work_seconds = 0.0
        self._kind, self._links = kind, links
        self._consumer: Consumer[State] | None = None
        self._on_record = OnRecord(0, [], [])
        self._failures: Counter[int] = Counter()  # by offset
        self._causes: dict[int, str] = {}
        self._began: float | None = None  # the work in hand
        self._worked_at = -math.inf  # on something other than an entry
        self._task_seconds = 0.0  # of CPU time on that, since it last had none to do
        self._is_catching_up = False  # with entries that the log may not hand over unasked
        self._lag = 0.0  # for which the latest entry had waited, unless it has caught up since
        self._save_problem = self._memory_problem = ""
        self._saved_offset, self._unsaved_work, self._save_seconds = 0, 0.0, 0.0
        self._saved_at = time.monotonic()

    def work(self, wait: float = 0.5) -> None:
        """Handle the next entry, or do a piece of other work.

        After an exception, the next call starts from a snapshot.
        """
        has_ended_long_task = False
        try:
            consumer = self._consumer = self._consumer or self._recover()
            if entry := self._next_entry(consumer, wait):
                self._lag = time.time() - entry.received
                self._handle(consumer, entry)
                self._links.log.mark_done(self.bridge, entry.offset, consumer.author)
            is_turn = not entry or time.monotonic() - self._worked_at > TURN_SECONDS
            if is_turn and consumer.due_in(is_idle=not entry) <= 0:
                has_ended_long_task = self._work_on_task(consumer)
        except MemoryError:
            self._memory_problem = "it ran out of memory, and is trying again; nothing is lost"
            raise Unavailable(self._memory_problem) from None
        self._memory_problem = ""
        too_much = self._unsaved_work > max(REDONE_SECONDS, WORK_TO_SAVING * self._save_seconds)
        is_due = too_much or time.monotonic() - self._saved_at > UNSAVED_SECONDS
        if is_due or has_ended_long_task or (entry and self._was_skipped(entry)):
            self.save()

    def save(self) -> None:
        """A snapshot only saves time, so monitoring goes on if it cannot be written."""
        consumer = self._consumer
        if consumer is None or consumer.offset < self._saved_offset or not self._unsaved_work:
            return
        began = time.thread_time()
        consumer.rest()
        try:
            self.snapshots.save(consumer.snapshot())
            self._saved_offset, self._save_problem = consumer.offset, ""
            self._unsaved_work = 0
        except (OSError, MemoryError) as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            self._save_problem, self._unsaved_work = f"cannot be written: {cause}", math.ulp(0)
        except Unavailable:  # another worker has been here since
            self._consumer = None
            raise
        self._saved_at = time.monotonic()
        self._save_seconds = time.thread_time() - began

    def release(self) -> None:
        """Give the bridge up to another worker. If it comes back, it starts from a snapshot."""
        try:
            self.save()
        finally:
            self._consumer = None

    @property
    def busy_seconds(self) -> float:
        """How long the work in hand has taken so far."""
        return time.monotonic() - began if (began := self._began) else 0

    @property
    def has_work(self) -> bool:
        """Apart from entries, within a minute."""
        return self._consumer is None or self._consumer.due_in(is_idle=True) < 60

    def problems(self) -> dict[str, str]:
        found = {self.job: self._problem(), f"snapshots of {self.bridge}": self._save_problem}
        return {name: text for name, text in found.items() if text}

    def _work_on_task(self, consumer: Consumer[State]) -> bool:
        """Whether a long one has ended. No snapshot holds half of one, so a crash costs it all."""
        began = time.thread_time()
        with self._working():
            consumer.work()
        self._worked_at = time.monotonic()
        self._task_seconds += time.thread_time() - began
        if consumer.due_in(is_idle=False) <= 0:
            return False
        spent, self._task_seconds = self._task_seconds, 0
        return spent > REDONE_SECONDS

    def _problem(self) -> str:
        if self.busy_seconds > self._kind.stalled_seconds:
            return f"it has spent {self.busy_seconds:.0f} s on one message"
        if self._lag > self._kind.longest_lag:
            return f"it is {self._lag:.0f} s behind the log"
        if (
            consumer := self._consumer
        ) and time.monotonic() - consumer.left_out_at < TROUBLED_SECONDS:
            return "it failed on a message and left it out; see the bridge's history"
        return self._memory_problem

    def _recover(self) -> Consumer[State]:
        """Whatever became of the snapshots, the alerts on record stand."""
        links, kind = self._links, self._kind
        on_record = links.recall(self.bridge, kind.author)
        published = (on_record.offset if on_record else 0) if links.holds_all else math.inf
        snapshot = self.snapshots.newest(published) or kind.first_snapshot(links)
        consumer, self._saved_offset = kind(snapshot, links), snapshot.offset
        if on_record:
            consumer.recall(on_record)
            self._on_record = on_record
            self._resume_if_past(consumer, consumer.offset)
        links.log.mark_done(self.bridge, consumer.offset, kind.author)
        self._is_catching_up = True
        return consumer

    def _next_entry(self, consumer: Consumer[State], wait: float) -> Entry | None:
        log, bridge = self._links.log, self.bridge
        if entry := log.next_entry(bridge, consumer.offset, 0):
            return entry
        if self._is_catching_up and (found := log.read(bridge, consumer.offset, limit=1)):
            return found[0]
        consumer.rest()
        self._lag, self._is_catching_up = 0, False
        return log.next_entry(bridge, consumer.offset, min(wait, max(consumer.due_in(True), 0)))

    def _resume_if_past(self, consumer: Consumer[State], offset: int) -> None:
        if consumer.is_replaying and offset >= self._on_record.offset:
            # The log may have lost some entries, by retention or by damage.
            consumer.offset = max(consumer.offset, self._on_record.offset)
            consumer.status = self._on_record.status or consumer.status
            self._on_record = OnRecord(0, [], [])
            consumer.resume()

    def _handle(self, consumer: Consumer[State], entry: Entry) -> None:
        try:
            with self._working():
                self._resume_if_past(consumer, entry.offset - 1)
                if self._was_skipped(entry):
                    consumer.skip(entry, self._causes[entry.offset])
                    consumer.left_out_at = time.monotonic()
                else:
                    consumer.handle(entry)
                self._resume_if_past(consumer, entry.offset)
        except Exception as error:
            if not isinstance(error, Unavailable | OSError | MemoryError):  # not the entry's fault
                self._failures[entry.offset] += 1
                self._causes[entry.offset] = f"{type(error).__name__}: {error}"
            raise

    @contextmanager
    def _working(self) -> Iterator[None]:
        self._began, began = time.monotonic(), time.thread_time()
        try:
            yield
        except Exception:
            self._consumer = None
            raise
        finally:
            self.work_seconds += self.busy_seconds
            self._unsaved_work += time.thread_time() - began
            self._began = None

    def _was_skipped(self, entry: Entry) -> bool:
        return self._failures[entry.offset] >= ATTEMPTS


def start_of_log(links: Links) -> tuple[int, Site]:
    """The offset before its first entry, and the first site file that it still holds."""
    first = None
    for entry in entries(links.log, links.bridge):
        first = first or entry.offset
        if isinstance(entry.message, SiteChange) and entry.message.site.bridge.id == links.bridge:
            return first - 1, entry.message.site
    raise NoSite("its log holds no site file")
