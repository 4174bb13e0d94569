"""Judge a record as it grows, and again wherever its past changes.

The live track goes on with current readings. A revision sets out from a checkpoint beside it, a
piece at a time, and takes its place once it has caught up.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from spanwatch.alerts import Alert
from spanwatch.common.grid import DAY, FOREVER, NEVER, nanoseconds, to_moment
from spanwatch.monitor.ledger.decisions import Decision
from spanwatch.site.schema import Site
from spanwatch_services.detector import turns
from spanwatch_services.detector.change import LONGEST_BURST, Change
from spanwatch_services.detector.checkpoints import Checkpoints
from spanwatch_services.detector.saved import Saved
from spanwatch_services.detector.track import Piece, Span, Track
from spanwatch_services.record.record import Record
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.outputs import Revising, Steps
from spanwatch_services.runtime.threads import logger

ATTEMPTS = 2  # at a step, before its readings are left out
_DENSE, _LOADING = 128, 1024  # the fewest steps between checkpoints
_STRAY = 90 * DAY  # the results of a wrong clock are void, if they span no more than this


@dataclass
class Revision:
    change: Change
    track: Track
    set_out: int  # where it did
    findings: dict[str, Alert] = field(default_factory=dict)
    decisions: list[Decision] = field(default_factory=list)
    void: list[Span] = field(default_factory=list)  # results that nothing takes the place of
    has_published: bool = False

    @property
    def meeting(self) -> int:
        """Where the next readings of a late source will begin."""
        return self.track.grid.floor(self.change.late_until)

    def can_take_in(self, change: Change) -> bool:
        """It does not follow a steadily late source step by step, or it would never catch up."""
        has_met = change.patience and self.track.until >= self.meeting
        return change.since >= self.track.until and not has_met

    def is_replacing(self, steps: Steps | None) -> bool:
        """Whether these are its first steps, and the old ones may hold what the new ones lack."""
        is_first = bool(steps) and not self.has_published
        self.has_published |= is_first
        return is_first and self.change.rewrites

    def take_void(self) -> list[Span]:
        void, self.void = self.void, []
        return void


class Failure(NamedTuple):
    span: Span
    error: Exception


class Judge:
    def __init__(
        self,
        saved: Saved,
        record: Record,
        checkpoints: Checkpoints,
        on_failure: Callable[[Failure], None],
    ) -> None:
        self.revision: Revision | None = None
        self._saved, self._record, self._checkpoints = saved, record, checkpoints
        self._on_failure, self._failures = on_failure, dict[int, int]()
        self._suspect: set[int] = set()  # the edges of pieces that have failed, and their middles
        self._judged: Span | None = None  # by the last live track

    @property
    def changes(self) -> Change | None:
        """All that is yet to be judged again."""
        running, waiting = self.revision and self.revision.change, self._saved.change
        return running.joined(waiting) if running and waiting else running or waiting

    @property
    def judged_until(self) -> int:
        """Rows before this instant cannot simply be fed to the live track."""
        live = self._saved.live
        return live.until if live else self._saved.rhythm.horizon

    def note(self, change: Change) -> None:
        """A revision that has passed it is given up, unless more such changes are sure to come."""
        saved, revision = self._saved, self.revision
        self._checkpoints.void_after(change.since)
        if revision and not saved.change and revision.can_take_in(change):
            revision.change = revision.change.joined(change)
            return
        saved.change = saved.change.joined(change) if saved.change else change
        is_young = revision and time.time() - revision.change.began < LONGEST_BURST
        if is_young and not change.patience:
            saved.change, self.revision = self.changes, None

    def set_aside_live(self, change: Change) -> None:
        """Nothing is judged until a revision has caught up."""
        if live := self._saved.live:
            self._judged = _extent(live)
        self._saved.live = None
        self.note(change)
        if waiting := self._saved.change:
            self._checkpoints.void_after(waiting.since)
            self._saved.change = replace(waiting, patience=0)

    def describe(self) -> Revising | None:
        if not (change := self.changes) or change.since == FOREVER:
            return None
        revision, goal, done = self.revision, self.judged_until, 0.0
        if revision and revision.track.start != FOREVER:
            first = max(revision.set_out, revision.track.start)
            done = (revision.track.until - first) / max(goal - first, 1)
        return Revising(
            since=None if change.since == NEVER else to_moment(change.since),
            why=change.why,
            offset=change.offset,
            done=min(max(done, 0), 1),
            is_put_off=not revision and change.patience > LONGEST_BURST,
        )

    def due_in(self, is_idle: bool) -> float:
        """Seconds until there is work for `revise`, or for `advance` that no entry will prompt."""
        saved, horizon = self._saved, self._saved.rhythm.horizon
        if self.revision or not saved.live:
            return 0
        if saved.change:
            wait = 0 if saved.change.rewrites else turns.wait(saved.live.monitor.site.bridge.id)
            due = saved.change.due_in(time.time(), horizon, is_idle)
            return max(due, wait) if wait else due
        return 0 if saved.live.is_short_of(horizon, self._record) else float("inf")

    def advance(self, offset: int, is_current: bool) -> Piece | None:
        """One piece of the live track, if it has any to go."""
        live, goal = self._saved.live, self._saved.rhythm.horizon
        if not live or not live.is_short_of(goal, self._record):
            return None
        spacing = _DENSE if is_current else _LOADING
        return self._piece(live, goal, offset, 0 if self.changes else spacing)

    def revise(self, site: Site, offset: int) -> Piece | None:
        """One piece of the revision. None if it has caught up, or has failed."""
        saved, revision = self._saved, self.revision or self._begin(site)
        track, goal = revision.track, self.judged_until
        if not saved.change:
            track.adopt(site)
        if not track.is_short_of(goal, self._record):
            return None
        piece = self._piece(track, goal, offset, 0 if saved.change else _DENSE, revision.meeting)
        if piece:
            revision.findings |= {found.id: found for found in piece.findings}
            revision.decisions += piece.decisions
            if track.until == revision.meeting and not saved.change:
                self._checkpoints.keep_spare(track, offset, goal)
        return piece

    def take_over(self, site: Site) -> bool:
        """Whether the revision has caught up, and its track is now the live one."""
        revision = self.revision
        if not revision or revision.track.is_short_of(self.judged_until, self._record):
            return False
        turns.end(site.bridge.id)
        revision.track.adopt(site)
        reached = revision.track.grid.floor(revision.track.until)
        if self._saved.live and reached < self._saved.live.until:  # its steps were shorter
            revision.void.append((reached, self._saved.live.until))
        self._saved.live, self.revision, self._judged = revision.track, None, None
        return True

    def _begin(self, site: Site) -> Revision:
        saved, start = self._saved, self._record.start(nanoseconds(site.bridge.interval))
        assert saved.change
        if saved.live:
            turns.begin(site.bridge.id)
        self._checkpoints.void_after(saved.change.since)
        track = self._checkpoints.latest(site, start)
        track.adopt(site)
        self.revision, saved.change = Revision(saved.change, track, track.until), None
        first, until = _extent(saved.live) if saved.live else self._judged or (FOREVER, FOREVER)
        if first < (end := min(until, self._record.grid(site).floor(start))) <= first + _STRAY:
            self.revision.void.append((first, end))
        return self.revision

    def _piece(
        self, track: Track, goal: int, offset: int, spacing: int, stop: int = NEVER
    ) -> Piece | None:
        """With a `spacing`, it leaves checkpoints at least so many steps apart."""
        saved, record = self._saved, self._record
        edges = [edge for span in (*saved.left_out, *record.head.lost) for edge in span]
        end = track.piece_end(goal, record, [stop, *edges, *self._suspect])
        due = self._checkpoints.due_at(track, goal, spacing) if spacing else FOREVER
        start, end = track.until, due if track.until < due < end and not track.is_in_gap else end
        is_blind = any(first <= start < last for first, last in saved.left_out)
        try:
            piece = track.advance(end, record, saved.register, is_blind)
        except (Unavailable, OSError, MemoryError):  # not the readings' fault
            raise
        except Exception as error:
            logger.exception("The monitor of %s failed", track.monitor.site.bridge.id)
            if is_blind or start == end:
                raise
            self._fail(track, Failure((start, end), error), offset)
            return None
        if end >= due:
            self._checkpoints.save(track, offset, goal)
        if any(first <= start < last for first, last in record.head.lost):
            return piece._replace(span=(start, start), steps=None)
        return piece

    def _fail(self, track: Track, failure: Failure, offset: int) -> None:
        """The track's state is in doubt, so another sets out from a checkpoint."""
        start, end = failure.span
        middle = track.grid.floor((start + end) // 2)
        self._suspect |= {start, middle, end}
        self._failures[start] = self._failures.get(start, 0) + (middle <= start)
        if self._failures[start] >= ATTEMPTS:
            self._saved.left_out.append(failure.span)
            self._on_failure(failure)
        again = Change.now(start, offset, "a failure", rewrites=False)
        if track is self._saved.live:
            self.set_aside_live(again)
        else:
            assert self.revision
            waiting, self.revision = self.changes, None
            self._saved.change = waiting.joined(again) if waiting else again


def _extent(track: Track) -> Span:
    """Of its results."""
    return track.grid.floor(track.start), track.until
