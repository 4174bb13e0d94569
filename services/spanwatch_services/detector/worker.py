"""Keep one bridge's detector fed from the log, saved, and running after a failure."""

import time
from collections import Counter
from collections.abc import Callable, Container, Iterator

from spanwatch_services.detector import metrics
from spanwatch_services.detector.detector import Detector, first_snapshot
from spanwatch_services.detector.lookout import Lookout
from spanwatch_services.detector.snapshots import Snapshots
from spanwatch_services.runtime.log import Entry, LogReader, Unavailable
from spanwatch_services.runtime.messages import Rebuild
from spanwatch_services.runtime.metrics import Sample
from spanwatch_services.runtime.outputs import Publish

ATTEMPTS = 2  # at an entry, before it is left out
REDONE_SECONDS = 2  # of CPU time that a crash may cost, unless snapshots are slow
UNSAVED_SECONDS = 86_400
STALLED_SECONDS = 600
TROUBLED_SECONDS = 3600  # for which an entry that was left out counts against health


class Worker:
    def __init__(
        self,
        bridge: str,
        log: LogReader,
        snapshots: Snapshots,
        publish: Publish,
        lookout: Lookout,
        published: Callable[[], float] = lambda: float("inf"),
    ) -> None:
        """`published` gives the last offset whose output is held; no later snapshot is used."""
        self.bridge, self.snapshots, self.job = bridge, snapshots, f"detector of {bridge}"
        self.lookout = lookout
        self.work_seconds = 0.0  # in the models, refits included
        self._save_problem, self._is_idle = "", False
        self._log, self._publish, self._published = log, publish, published
        self._detector: Detector | None = None
        self._failures: Counter[int] = Counter()  # by offset
        self._causes: dict[int, str] = {}
        self._current: tuple[Entry, float] | None = None  # and when work on it began
        self._skipped_at = -float("inf")
        self._saved_offset, self._unsaved_work, self._save_seconds = 0, 0.0, 0.0
        self._saved_at = time.monotonic()

    def work(self, wait: float = 0.5) -> None:
        """Handle the next entry. After an exception, the next call starts from a snapshot."""
        detector = self._detector = self._detector or self._recover()
        if entry := self._next_entry(detector.offset, wait):
            self._handle(detector, entry)
            self.lookout.follow(detector.snapshot())
            self._log.mark_done(self.bridge, entry.offset)
            if self._was_skipped(entry):
                self.save()
        too_much = self._unsaved_work > max(REDONE_SECONDS, 10 * self._save_seconds)
        if too_much or time.monotonic() - self._saved_at > UNSAVED_SECONDS:
            self.save()

    def save(self) -> None:
        """A snapshot only saves time, so monitoring goes on if it cannot be written."""
        if self._detector is None or self._detector.offset <= self._saved_offset:
            return
        began = time.thread_time()
        try:
            self.snapshots.save(self._detector.snapshot())
            self._saved_offset, self._save_problem = self._detector.offset, ""
        except OSError as error:
            self._save_problem = f"cannot be written: {error.strerror or type(error).__name__}"
        self._unsaved_work, self._saved_at = 0, time.monotonic()
        self._save_seconds = time.thread_time() - began

    def stop(self) -> None:
        self.lookout.stand_by()  # which wakes its thread, so that it can end too
        self.save()

    def release(self) -> None:
        """Give the bridge up to another worker. If it comes back, it starts from a snapshot."""
        self.save()
        self._detector = None
        self.lookout.stand_down()

    @property
    def busy_seconds(self) -> float:
        """How long the entry in hand has taken so far."""
        return time.monotonic() - current[1] if (current := self._current) else 0

    def problems(self) -> dict[str, str]:
        found = {self.job: self._problem(), f"snapshots of {self.bridge}": self._save_problem}
        return {name: text for name, text in found.items() if text}

    def samples(self, all_problems: Container[str]) -> Iterator[Sample]:
        yield metrics.BUSY, (self.bridge,), self.busy_seconds
        yield metrics.WORK, (self.bridge,), self.work_seconds
        yield metrics.UP, (self.bridge,), self.job not in all_problems

    def _problem(self) -> str:
        current = self._current
        rebuilding = current and isinstance(current[0].message, Rebuild)
        if self.busy_seconds > STALLED_SECONDS and not rebuilding:
            return f"it has spent {self.busy_seconds:.0f} s on one message"
        if time.monotonic() - self._skipped_at < TROUBLED_SECONDS:
            return "it failed on a message and left it out; see the bridge's history"
        return ""

    def _recover(self) -> Detector:
        snapshot = self.snapshots.newest(self._published())
        snapshot = snapshot or first_snapshot(self._log, self.bridge)
        self._saved_offset = snapshot.offset
        self._log.mark_done(self.bridge, snapshot.offset)
        self.lookout.follow(snapshot)
        return Detector(snapshot, self._log, self._publish)

    def _next_entry(self, after: int, wait: float) -> Entry | None:
        """It waits only once it has told the lookout that there is nothing left."""
        entry = self._log.next_entry(self.bridge, after, wait if self._is_idle else 0)
        self._is_idle = entry is None
        if entry:
            self.lookout.stand_by()
        else:
            self.lookout.stand_down()
        return entry

    def _handle(self, detector: Detector, entry: Entry) -> None:
        self._current, began = (entry, time.monotonic()), time.thread_time()
        try:
            if self._was_skipped(entry):
                detector.skip(entry, self._causes[entry.offset])
                self._skipped_at = time.monotonic()
            else:
                detector.handle(entry)
        except Exception as error:
            self._detector = None
            if not isinstance(error, Unavailable | OSError):  # a full disk is not the entry's fault
                self._failures[entry.offset] += 1
                self._causes[entry.offset] = f"{type(error).__name__}: {error}"
            raise
        finally:
            self.work_seconds += self.busy_seconds
            self._unsaved_work += time.thread_time() - began
            self._current = None

    def _was_skipped(self, entry: Entry) -> bool:
        return self._failures[entry.offset] >= ATTEMPTS
