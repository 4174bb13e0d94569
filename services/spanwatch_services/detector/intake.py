"""Put each entry of the log into the record, and say what of the past it changes."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from spanwatch.commands import Exclude, Undo
from spanwatch.common.grid import FOREVER, NEVER, nanoseconds, to_instant, to_moment
from spanwatch.formats.unknown import MAX_UNKNOWN
from spanwatch.monitor.align.block import calibrated
from spanwatch.monitor.align.calibration import Calibration
from spanwatch.monitor.align.table import Table
from spanwatch.monitor.monitor import leap_note
from spanwatch.site import edits
from spanwatch.site.edits import DatedSite
from spanwatch.site.schema import Site
from spanwatch.site.wording import counted, listed, when
from spanwatch_services.detector.change import LATE, Change
from spanwatch_services.detector.saved import Saved
from spanwatch_services.record.head import PlacedCommand
from spanwatch_services.record.record import Added, Record
from spanwatch_services.runtime.liveness import note_arrival, time_of_edit
from spanwatch_services.runtime.log import Entry
from spanwatch_services.runtime.messages import (
    CommandMessage,
    Correction,
    Disputed,
    Readings,
    Rebuild,
    Rejected,
    SiteChange,
    Tick,
)
from spanwatch_services.runtime.outputs import Event, Status

Fields = dict[str, Any]  # of an Output


class Intake:
    """After a restart the record may hold an entry already. It then changes all that it could."""

    def __init__(self, saved: Saved, record: Record, settle: timedelta) -> None:
        self._saved, self._record, self._settle = saved, record, settle
        self._changes: list[Change] = []
        # With no snapshot, nothing says which of the entries that the record holds came late.
        self._unordered_until = 0 if saved.rhythm.names else record.head.offset
        self._adopt(record.head.site_in_force() if record.head.site else saved.site_file)

    def take(self, entry: Entry, status: Status) -> Fields:
        """Gives what there is to publish of it."""
        is_new, fields, rhythm = entry.offset > self._record.head.offset, {}, self._saved.rhythm
        match entry.message:
            case Readings() as readings:
                fields = self._read(entry, readings, status, is_new)
            case Tick(now=now):
                rhythm.now = max(rhythm.now, to_instant(now) if status.live else NEVER)
                rhythm.end_excuses(entry.received)
            case CommandMessage() as order:
                self._obey(entry, order, is_new)
            case SiteChange(site=site, edit=edit):
                fields = self._edit(entry, site, status, is_new)
                fields |= {"events": []} if edit else {}  # the limits tell of it, with its name
            case Rebuild(site=site, by=by, note=note):
                fields = self._edit(entry, site, status, is_new)
                self._saved.left_out.clear()
                self._change(entry, NEVER, "a rebuild")
                detail = "Learnt again from the stored readings."
                fields["events"] += [event_of(entry, "rebuild", by=by, note=note, detail=detail)]
            case Disputed(rivals=rivals):
                self._saved.last_refused |= dict.fromkeys(rivals, entry.received)
            case Rejected() as rejected:
                count(status, {"refused": 1})
                fields = {"rejected": rejected}
        is_tick = isinstance(entry.message, Tick) and status.live
        rhythm.move_horizon(self.site, self._record.grid(self.site), is_tick)
        self._record.head.offset = max(self._record.head.offset, entry.offset)
        return fields

    def take_changes(self) -> list[Change]:
        changes, self._changes = self._changes, []
        return changes

    def forget_edits_of_scale(self) -> None:
        """Release 0.1.0's rebuild applied the site file to all readings."""
        assert self._record.head.site
        self._record.head.site = DatedSite(self._record.head.site.file)
        self._adopt(self._record.head.site_in_force())

    def _read(self, entry: Entry, readings: Readings, status: Status, is_new: bool) -> Fields:
        table, correction = self._within_limit(readings.table()), readings.correction
        if not table.names:
            return {}
        name = correction.id if correction else None
        interval = nanoseconds(self.site.bridge.interval)
        began = self._record.start(interval)
        added = self._record.add(table, entry.received, name) if is_new else Added(table, Counter())
        own = added.rows.of_site(self.site)
        fields = self._corrected(entry, correction, added, is_new) if correction else {}
        if not own.names:  # they are only kept, until the site file has their channels
            return fields
        count(status, {"readings": int(np.isfinite(readings.grid).sum()), **added.counts})
        if conflicts := added.counts["conflicts"]:
            fields["rejected"] = _conflicting(conflicts, table)
        if began < (start := self._record.start(interval)):  # the rows until now had a wrong clock
            wrong = max(last for _, last in self._record.head.runs if last < start)
            note = leap_note(to_moment(wrong), to_moment(start))
            fields["events"] = [*fields.get("events", ()), event_of(entry, "site", error=note)]
        if strays := int(own.instants.searchsorted(start)):
            count(status, {"set_aside": strays})
            fields["rejected"] = _stray(strays, own)
        if len((own := own.rows(slice(strays, None))).instants):
            self._note_rows(entry, own, status, correction)
        return fields

    def _note_rows(
        self, entry: Entry, rows: Table, status: Status, correction: Correction | None
    ) -> None:
        site, rhythm, counts = self.site, self._saved.rhythm, Counter[str]()
        first, last = rows.instants[[0, -1]].tolist()
        watched = [status.watched_from.get(name, np.inf) * 1e9 for name in rows.names]
        period = rhythm.note([site.index[n] for n in rows.names], first, last, entry.received, site)
        note_arrival(status, entry, rows, site, self._settle)
        _note_seen(status, rows)
        calibrated(rows._replace(weights=None), site, self._calibration, counts)
        if entry.offset > self._unordered_until:
            counts["late"] = int(np.isfinite(rows.between(NEVER, rhythm.horizon).values).sum())
        count(status, counts)
        news_from = int(min(max(first, min(watched, default=np.inf)), FOREVER))
        if correction:
            cause = f"its readings were corrected by {correction.by}"
            self._change(entry, first, "a correction", cause, news_from=news_from)
        else:
            late: Fields = {"late_until": last, "news_from": news_from, "patience": 3 * period}
            late["late"] = frozenset(rows.names)
            self._change(entry, first, "late readings", LATE, rewrites=False, **late)

    def _corrected(
        self, entry: Entry, correction: Correction, added: Added, is_new: bool
    ) -> Fields:
        """The parts of one correction share a line of the history."""
        totals = self._record.head.corrected
        if is_new:
            totals[correction.id] = totals.get(correction.id, 0) + added.counts["replaced"]
        first, last = self._record.span_of(correction.id)
        detail = f"{counted(totals.get(correction.id, 0), 'stored value')} replaced"
        if first <= last:
            detail += f", from {when(to_moment(first))} to {when(to_moment(last))}"
        said = {"by": correction.by, "note": correction.note, "command": correction.id}
        if correction.survey:
            return {"events": [event_of(entry, "survey", detail=correction.survey, **said)]}
        return {"events": [event_of(entry, "replace", detail=f"{detail}.", **said)]}

    def _obey(self, entry: Entry, order: CommandMessage, is_new: bool) -> None:
        head, command = self._record.head, order.command
        if isinstance(command, Exclude):
            head.struck += [command] if is_new else []
            self._follow_site(
                entry, "an exclusion", f"its readings were struck out by {command.by}"
            )
        elif isinstance(command, Undo) and order.undoes in ("exclude", "replace"):
            head.undone.add(command.command)
            cause = f"{command.by} took back a change to its readings"
            self._follow_site(entry, "an undo", cause)
            self._change(entry, self._record.span_of(command.command)[0], "an undo", cause)
        elif is_new and "acknowledge" not in (command.action, order.undoes):
            position = self._saved.rhythm.horizon
            head.orders.append(PlacedCommand(position=position, order=order))

    def _edit(self, entry: Entry, site: Site, status: Status, is_new: bool) -> Fields:
        head, before, events = self._record.head, self._saved.site_file or site, []
        now, read = time_of_edit(status, entry), {n for n in head.newest if n in before.channels}
        read |= {before.renamed[name] for name in head.newest if name in before.renamed}
        if is_new:
            head.site = head.site.edited(site, now, read) if head.site else DatedSite(site)
        if changes := edits.describe(before, site):
            status.site_remarks = list(edits.remarks(before, site, now, read))
            detail = " ".join(
                [f"The edited site file took effect. {changes}.", *status.site_remarks]
            )
            events.append(event_of(entry, "site", detail=detail))
        self._saved.site_file = site
        self._follow_site(entry, "an edit of the site file", "its calibration or range was edited")
        return {"site": site, "events": events}

    def _follow_site(self, entry: Entry, why: str, cause: str) -> None:
        before, site = self.site, self._record.head.site_in_force()
        if site != before:
            self._adopt(site)
            since, is_of_readings = edits.difference(before, site)
            self._change(entry, since, why, cause if is_of_readings else "")

    def _adopt(self, site: Site | None) -> None:
        assert site
        self.site, self._calibration = site, Calibration.new(site)
        self._saved.rhythm.adopt(site, self._record.head.newest)

    def _change(self, entry: Entry, since: int, why: str, cause: str = "", **more: Any) -> None:
        self._changes.append(Change.now(since, entry.offset, why, cause, **more))

    def _within_limit(self, table: Table) -> Table:
        known = self._record.head.newest.keys() | self.site.measured | self.site.renamed.keys()
        if not (new := [name for name in table.names if name not in known]):
            return table
        room = MAX_UNKNOWN - len(known) + len(self.site.measured) + len(self.site.renamed)
        left_out = set(new[max(room, 0) :])
        return table.columns([name for name in table.names if name not in left_out])


def count(status: Status, more: dict[str, int]) -> None:
    totals = Counter(status.counts)
    totals.update({name: number for name, number in more.items() if number})
    status.counts = dict(totals)


def event_of(entry: Entry, action: str, **fields: Any) -> Event:
    return Event(time=datetime.fromtimestamp(entry.received, UTC), action=action, **fields)


def _note_seen(status: Status, rows: Table) -> None:
    seen, spacing, seconds = status.last_seen, status.spacing, rows.instants / 1e9
    for name, given in zip(rows.names, np.isfinite(rows.values).T, strict=True):
        for moment in seconds[given][-4:].tolist():
            if name in seen and moment > seen[name]:
                # It grows by steps, or one outage would pass for the channel's usual wait.
                spacing[name] = min(moment - seen[name], 2 * spacing.get(name, np.inf))
            seen[name] = max(moment, seen.get(name, moment))


def _conflicting(conflicts: int, table: Table) -> Rejected:
    period = f"from {when(to_moment(table.instants[0]))} to {when(to_moment(table.instants[-1]))}"
    reason = (
        f"{counted(conflicts, 'value')} {period} differed from what is stored, which stands. "
        "If they are corrections, send them again with `replace`."
    )
    return Rejected(source="record", reason=reason)


def _stray(strays: int, table: Table) -> Rejected:
    reason = (
        f"Set aside {counted(strays, 'row')} of {listed(table.names)} dated long before the "
        f"others, such as {when(to_moment(table.instants[0]))}; check the logger's clock."
    )
    return Rejected(source="record", reason=reason)
