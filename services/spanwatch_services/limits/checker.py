"""One bridge's limits: hand them the log's entries in order, and they publish their alerts."""

import time
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from spanwatch.monitor.limit_monitor import LimitMonitor
from spanwatch.monitor.limits.changes import Change
from spanwatch.site.schema import Bridge, Channel, Limit, Site
from spanwatch_services.runtime.liveness import is_news, note_arrival, time_of_edit
from spanwatch_services.runtime.log import Entry
from spanwatch_services.runtime.messages import (
    CommandMessage,
    Edit,
    Readings,
    Rebuild,
    SiteChange,
    Tick,
    Unmodelled,
    is_current,
    oldest_current,
)
from spanwatch_services.runtime.outputs import Event, OnRecord, Output, Status
from spanwatch_services.runtime.snapshots import Snapshot, Snapshots
from spanwatch_services.runtime.worker import Consumer, Links, start_of_log

QUIET_SECONDS = 1  # between outputs that only say how far it has come, while it is busy


class Checker(Consumer[LimitMonitor]):
    author, stalled_seconds, longest_lag = "limits", 60, 60

    def __init__(self, snapshot: Snapshot[LimitMonitor], links: Links) -> None:
        super().__init__(snapshot, links)
        self._unpublished: Entry | None = None
        self._historic: bool | None = None
        self._published_at = 0.0

    @classmethod
    def snapshots(cls, links: Links) -> Snapshots[LimitMonitor]:
        place = f"{links.snapshots}/@limits/{links.bridge}"  # no bridge's id has an @
        return Snapshots(place, LimitMonitor.restore, are_large=False)

    @classmethod
    def first_snapshot(cls, links: Links) -> Snapshot[LimitMonitor]:
        """In version 1 the limits were part of the detector, and of its snapshots."""
        detectors = Snapshots(f"{links.snapshots}/{links.bridge}", LimitMonitor.restore)
        for snapshot in detectors.of_version(1):
            return Snapshot(snapshot.offset, Status(live=snapshot.status.live), snapshot.state)
        offset, site = start_of_log(links)
        return Snapshot(offset, Status(), LimitMonitor.new(site))

    def handle(self, entry: Entry) -> None:
        monitor, now = self.state, datetime.fromtimestamp(entry.received, UTC)
        before, fields = self.status.model_copy(), dict[str, Any]()
        match entry.message:
            case Readings() as readings:
                rows = readings.table().of_site(monitor.site)
                if rows.names:
                    note_arrival(self.status, entry, rows, monitor.site, self._links.settle)
                if correction := readings.correction:
                    cause = f"its readings were corrected by {correction.by}"
                    monitor.correct(readings.frame(), Change(correction.id, now, cause))
                else:
                    monitor.process(readings.frame())
            case Unmodelled(readings=readings, doubt=doubt):
                monitor.check_apart(readings.frame(), doubt, now)
                self._historic = not is_current(
                    readings.instants[-1] / 1e9, time.time(), monitor.site
                )
            case Tick(now=moment) if self.status.live:
                monitor.tick(moment)
            case CommandMessage(decision=decision) if decision:
                monitor.obey(decision)
            case CommandMessage(command=command):
                monitor.command(command, now)
            case SiteChange(site=site) | Rebuild(site=site):
                monitor.with_site(site, time_of_edit(self.status, entry))
                fields["site"] = site
                if isinstance(entry.message, SiteChange) and entry.message.edit:
                    # Told from here, so that the person need not wait for the detector.
                    fields |= {"events": [_event_of(entry.message.edit, now)], "is_extra": True}
        self._complete(entry, before, **fields)

    def skip(self, entry: Entry, cause: str) -> None:
        detail = f"The limits left out entry {entry.offset} of the log ({entry.message.kind})."
        moment = datetime.fromtimestamp(entry.received, UTC)
        self._complete(
            entry,
            self.status,
            events=[Event(time=moment, action="failure", detail=detail, error=cause)],
        )

    def recall(self, on_record: OnRecord) -> None:
        self.state.ledger.recall(on_record.alerts, on_record.decisions)
        self.is_replaying = True

    def resume(self) -> None:
        self.state.resume()
        self.is_replaying = False

    def rest(self) -> None:
        if self._unpublished:
            self._publish(self._unpublished)

    def _complete(self, entry: Entry, before: Status, **fields: Any) -> None:
        monitor, status, site = self.state, self.status, self.state.site
        changed, decisions = monitor.ledger.take_changes()
        self.offset = entry.offset
        if self.is_replaying:
            return
        if isinstance(entry.message, Readings):
            self._historic = not is_current(entry.message.instants[-1] / 1e9, time.time(), site)
        since = datetime.fromtimestamp(oldest_current(time.time(), site), UTC)
        status.confirmed = monitor.limits.passed_since(since)
        if changed or decisions or fields or not set(status.confirmed) <= set(before.confirmed):
            fields["alerts"] = [
                *{a.id: a for a in (*changed, *monitor.ledger.open_alerts)}.values()
            ]
            fields["news"] = [
                alert.id for alert in changed if is_news(alert, before, entry.received, site)
            ]
            self._publish(entry, decisions=decisions, **fields)
        elif time.monotonic() - self._published_at > QUIET_SECONDS:
            self._publish(entry)
        else:
            self._unpublished = entry

    def _publish(self, entry: Entry, **fields: Any) -> None:
        self.status.beyond = self.state.limits.beyond()
        head = {"bridge": self._links.bridge, "offset": entry.offset, "received": entry.received}
        state = {"author": self.author, "status": self.status, "historic": self._historic}
        self._links.publish(Output(**head, **state, **fields))
        self._unpublished, self._historic, self._published_at = None, None, time.monotonic()


def _event_of(edit: Edit, now: datetime) -> Event:
    action = "undo" if edit.undoes else "site" if edit.changes else "added"
    said = {name: value for name, value in edit if name != "id"}
    return Event(time=now, action=action, command=edit.id, **said)


def warm_up() -> None:
    """Load the compiled code, so that the first red reading does not wait for it."""
    channels = {"gauge": Channel(kind="strain", red=Limit(high=1))}
    times = pd.date_range("2024-01-01", periods=3, freq="10min", tz="UTC")
    monitor = LimitMonitor.new(Site(bridge=Bridge(id="warm-up"), channels=channels))
    monitor.process(pd.DataFrame({"gauge": [0.0, 2.0, 0.0]}, times))
