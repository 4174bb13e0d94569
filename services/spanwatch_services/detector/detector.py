"""One bridge's detector: it keeps the record, has it judged, and publishes what follows."""

import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from spanwatch.common.grid import FOREVER, NEVER, to_moment
from spanwatch.monitor.ledger.decisions import Decision
from spanwatch.site.wording import when
from spanwatch_services.detector import disputes, standstill
from spanwatch_services.detector.change import Change
from spanwatch_services.detector.checkpoints import Checkpoints
from spanwatch_services.detector.intake import Fields, Intake, count, event_of
from spanwatch_services.detector.judge import Failure, Judge
from spanwatch_services.detector.saved import Saved
from spanwatch_services.detector.telling import Telling
from spanwatch_services.detector.track import Piece
from spanwatch_services.record.record import Record
from spanwatch_services.runtime.log import Entry
from spanwatch_services.runtime.messages import CommandMessage, Readings, Rebuild, Tick, is_current
from spanwatch_services.runtime.outputs import Counted, Event, OnRecord, Output, Status
from spanwatch_services.runtime.snapshots import Snapshot, Snapshots
from spanwatch_services.runtime.worker import Consumer, Links, start_of_log


class Detector(Consumer[Saved]):
    """It starts with a revision, as what it last found may differ from what was published."""

    author, stalled_seconds = "detector", 600

    def __init__(self, snapshot: Snapshot[Saved], links: Links) -> None:
        super().__init__(snapshot, links)
        saved, self._record = self.state, Record(f"{links.records}/{links.bridge}")
        place = f"{links.snapshots}/{links.bridge}/checkpoints"
        self._checkpoints = Checkpoints(place, saved.checkpoints)
        self._checkpoints.spare, self._handled = saved.live, self.offset
        self._is_new_record = not self._record.head.offset
        # Entries up to here were judged, and only the record lacks them, as after an upgrade.
        self._covered = self.offset if self._record.head.offset < self.offset else 0
        self._is_unsaved = not (saved.live or saved.change)
        if self._covered:
            self.offset, saved.rhythm = self._record.head.offset, saved.rhythm.new()
        self._intake = Intake(saved, self._record, links.settle)
        self._judge = Judge(saved, self._record, self._checkpoints, self._note_failure)
        self._judge.set_aside_live(Change.now(FOREVER, self.offset, "a restart", rewrites=False))
        self._received = time.time()

    @classmethod
    def snapshots(cls, links: Links) -> Snapshots[Saved]:
        return Snapshots(f"{links.snapshots}/{links.bridge}", Saved.restore)

    @classmethod
    def first_snapshot(cls, links: Links) -> Snapshot[Saved]:
        offset, site = start_of_log(links)
        return Snapshot(offset, Status(), Saved(site))

    def handle(self, entry: Entry) -> None:
        if entry.offset <= self._covered:
            self._cover(entry)
            return
        self._end_cover()
        before = self.status.model_copy()
        is_known = entry.offset <= self._record.head.offset
        fields = self._intake.take(entry, self.status)
        self.offset, self._handled, self._received = entry.offset, entry.offset, entry.received
        # With no snapshot or no record, what once came late cannot be told from what did not.
        is_unknowable = (is_known and self._is_unsaved) or (
            self.is_replaying and self._is_new_record
        )
        for change in self._intake.take_changes():
            if change.since < self._judge.judged_until and not is_unknowable:
                self._judge.note(change)
        self._follow_record()
        if isinstance(entry.message, CommandMessage) and (decision := entry.message.decision):
            fields["decisions"] = [decision]
            self._enter(decision, is_known)
        is_recent = isinstance(entry.message, Tick)
        if isinstance(entry.message, Readings):
            is_recent = is_current(entry.message.instants[-1] / 1e9, time.time(), self._intake.site)
            fields["historic"] = not is_recent
        if self._is_ready:
            register, site = self.state.register, self._intake.site
            standstill.check(register, site, self.status, entry, self._links.settle)
            disputes.check(register, site, self.state.last_refused, entry)
        if self._record.is_full or ("site" in fields and not is_known):
            with suppress(OSError):  # a snapshot will fail too, and that is reported
                self._save_record()
        self._keep_up(fields, before, is_recent)

    def skip(self, entry: Entry, cause: str) -> None:
        count(self.status, {"failed": 1})
        self.offset = self._handled = entry.offset
        self._record.head.offset = max(self._record.head.offset, entry.offset)
        detail = f"Entry {entry.offset} of the log ({entry.message.kind}) was left out."
        self._publish({"events": [event_of(entry, "failure", detail=detail, error=cause)]})

    def recall(self, on_record: OnRecord) -> None:
        self.state.register.alerts |= {alert.id: alert for alert in on_record.alerts}
        if self._is_new_record:
            self._record.head.inherited = {alert.id for alert in on_record.alerts}
        self.is_replaying = True

    def resume(self) -> None:
        self.is_replaying, head, rhythm = False, self._record.head, self.state.rhythm
        self._end_cover()
        if self.offset > max(self._handled, head.offset):  # the log has lost entries
            newest = int(max(self.status.last_seen.values(), default=0) * 1e9)
            if (judged := self._record.grid(self._intake.site).floor(newest)) > rhythm.horizon:
                head.lost.append((rhythm.horizon, judged))
        if self._handled < head.offset <= self.offset:
            self._judge.note(Change.now(NEVER, self.offset, "a restart"))

    def due_in(self, is_idle: bool) -> float:
        return self._judge.due_in(is_idle) if self._is_ready else float("inf")

    def work(self) -> None:
        judge, site = self._judge, self._intake.site
        if not judge.changes:
            self._keep_up({}, self.status, is_recent=False)
            return
        fields = self._of_piece(judge.revise(site, self.offset))
        if revision := judge.revision:
            change = revision.change
            if self._is_new_record and not (change.cause or change.rewrites):
                fields.pop("span", None)  # so that an earlier release's results stay as they are
            fields["replaces"] = revision.is_replacing(fields.get("steps"))
            if judge.take_over(site):
                telling, self._is_new_record = self._telling, False
                fields["decisions"] = telling.conclude(revision, self._record.head.inherited)
                fields["news"] = telling.news(self.status, self._received, revision.change)
            for span in revision.take_void():
                self._send(span=span)
        self._publish(fields)

    def snapshot(self) -> Snapshot[Saved]:
        self._save_record()
        self._checkpoints.sweep(self.offset)
        return Snapshot(self.offset, self.status, replace(self.state, change=self._judge.changes))

    @property
    def _is_ready(self) -> bool:
        """Whether it has gone through all the entries that it had before it stopped."""
        return not self.is_replaying and self.offset >= max(self._record.head.offset, self._covered)

    @property
    def _telling(self) -> Telling:
        return Telling(self.state, self._intake.site, self.status, self._judge.changes)

    def _cover(self, entry: Entry) -> None:
        self._intake.take(entry, Status(live=self.status.live))
        if isinstance(entry.message, Rebuild) and self._is_new_record:
            self._intake.forget_edits_of_scale()
        self._intake.take_changes()
        self.offset = entry.offset
        if self._record.is_full:
            self._save_record()
        if self.offset == self._covered:
            self._end_cover()

    def _end_cover(self) -> None:
        if self._covered and (track := self._checkpoints.spare):
            track.orders = len(self._record.head.orders)
            self.state.rhythm.horizon = max(self.state.rhythm.horizon, track.until)
        self._covered = 0

    def _follow_record(self) -> None:
        """Give the live track the site as it now stands."""
        live, site = self.state.live, self._intake.site
        if live and live.start < self._record.start(live.grid.interval):
            self._judge.set_aside_live(Change.now(NEVER, self.offset, "a clock was put right"))
        elif live and live.monitor.site is not site:
            self.state.register.rename(site.renamed)
            self._telling.follow(live.adopt(site))

    def _enter(self, decision: Decision, is_known: bool) -> None:
        """The monitors are told only of the alerts on which it has a hold."""
        if not self.is_replaying:
            held, orders = self.state.register.enter(decision).alerts, self._record.head.orders
            if not is_known and orders and orders[-1].order.command.id == decision.id:
                orders[-1].order = orders[-1].order.model_copy(update={"alerts": held})

    def _keep_up(self, fields: Fields, before: Status, is_recent: bool) -> None:
        """History waits for a revision that is due. Current readings wait for nothing."""
        changes, telling, last = self._judge.changes, self._telling, None
        while self._is_ready and (is_recent or not changes or changes.patience):
            if not (piece := self._judge.advance(self.offset, is_recent)):
                break
            if last and last.steps:
                self._send(steps=last.steps, span=last.span)
            last = piece if piece.steps else None
            telling.follow(piece.findings)
            fields["decisions"] = [
                *fields.get("decisions", ()),
                *telling.enter_own(piece.decisions),
            ]
            fields["events"] = [*fields.get("events", ()), *map(self._remark, piece.notes)]
        fields["news"] = telling.news(before, self._received)
        self._publish(fields | self._of_piece(last))

    def _remark(self, note: str) -> Event:
        return Event(time=datetime.fromtimestamp(self._received, UTC), action="site", error=note)

    def _note_failure(self, failure: Failure) -> None:
        count(self.status, {"failed": 1})
        start, end = map(to_moment, failure.span)
        detail = f"The readings from {when(start)} to {when(end)} were left out."
        cause = f"{type(failure.error).__name__}: {failure.error}"
        event = Event(time=datetime.now(UTC), action="failure", detail=detail, error=cause)
        self._send(events=[event], is_extra=True)
        self.left_out_at = time.monotonic()

    def _of_piece(self, piece: Piece | None) -> Fields:
        return {"steps": piece.steps, "span": piece.span} if piece and piece.steps else {}

    def _publish(self, fields: Fields) -> None:
        saved, site, status = self.state, self._intake.site, self.status
        if self._is_ready and saved.live:
            self._telling.follow([])  # the silences that it holds back
            self._telling.withdraw_doubted()
        changed = saved.register.take_changes()
        if self.is_replaying:
            fields |= {"decisions": (), "news": ()}
        elif changed or fields.get("decisions") or "site" in fields:
            fields["alerts"] = [
                *{a.id: a for a in (*changed, *saved.register.open_alerts)}.values()
            ]
            fields["news"] = fields.get("news", []) + [
                alert.id
                for alert in changed
                if not alert.cleared
                and is_current(alert.last_paged.time.timestamp(), self._received, site)
            ]
        status.revising, status.patience = self._judge.describe(), saved.rhythm.patience(site)
        if saved.live and (deriver := saved.live.state.aligner.deriver):
            status.cycles = {m.name: Counted.of(m.histogram) for m in deriver.meters if m.histogram}
        self._send(status=status, **fields)

    def _send(self, **fields: Any) -> None:
        awaited = self.state.rhythm.behind(self._intake.site) if fields.get("steps") else ()
        head = {"bridge": self._links.bridge, "offset": self.offset, "received": self._received}
        self._links.publish(Output(**head, awaited=awaited, **fields))

    def _save_record(self) -> None:
        self._record.save(time.time() - self._links.retention.total_seconds())
