"""One bridge's detector: hand it the log's entries in order, and it publishes what follows."""

import time
from collections import Counter
from datetime import UTC, datetime
from typing import Any

import numpy as np

from spanwatch.alerts import Alert
from spanwatch.common.errors import InputError
from spanwatch.monitor.monitor import Monitor
from spanwatch.monitor.update import Update
from spanwatch.site.schema import Site
from spanwatch_services.detector.ahead import Ahead
from spanwatch_services.detector.rebuild import relearn
from spanwatch_services.detector.standstill import check_standstill
from spanwatch_services.runtime.liveness import is_news, note_arrival
from spanwatch_services.runtime.log import Entry
from spanwatch_services.runtime.messages import (
    Order,
    Readings,
    Rebuild,
    Rejected,
    SiteChange,
    Tick,
    Unmodelled,
    is_current,
)
from spanwatch_services.runtime.outputs import Event, OnRecord, Output, Status, Steps
from spanwatch_services.runtime.snapshots import Snapshot, Snapshots
from spanwatch_services.runtime.worker import Consumer, Links, start_of_log

Fields = dict[str, Any]  # of an Output


class Detector(Consumer[Monitor]):
    author, stalled_seconds = "detector", 600

    def __init__(self, snapshot: Snapshot[Monitor], links: Links) -> None:
        super().__init__(snapshot, links)
        self.monitor.leave_limits()
        self._ahead = Ahead()
        self._parts = 0  # outputs with steps, for the entry in hand

    @classmethod
    def snapshots(cls, links: Links) -> Snapshots[Monitor]:
        return Snapshots(f"{links.snapshots}/{links.bridge}", Monitor.restore)

    @classmethod
    def first_snapshot(cls, links: Links) -> Snapshot[Monitor]:
        offset, site = start_of_log(links)
        return Snapshot(offset, Status(), Monitor(site))

    def handle(self, entry: Entry) -> None:
        match entry.message:
            case Readings() as readings:
                fields = self._read(entry, readings)
            case Tick(now=now):
                fields = _fields(entry, self.monitor.tick(now)) if self.status.live else {}
            case Order() as order:
                fields = self._obey(entry, order)
            case SiteChange(site=site):
                fields = self._adopt(entry, site)
            case Rebuild() as rebuild:
                fields = self._rebuild(entry, rebuild)
            case Rejected() as rejected:
                fields = self._refuse(rejected)
            case Unmodelled():
                fields = {}
        if not (self.is_replaying or isinstance(entry.message, Rejected | Unmodelled)):
            check_standstill(self.monitor, self.status, entry, self._links.settle)
            fields["ahead"] = self._ahead.follow(self.monitor, entry, self.status)
        self._complete(entry, fields)

    def skip(self, entry: Entry, cause: str) -> None:
        self._count({"failed": 1})
        detail = f"Entry {entry.offset} of the log ({entry.message.kind}) was left out."
        self._complete(entry, {"events": [_event(entry, "failure", detail=detail, error=cause)]})

    def recall(self, on_record: OnRecord) -> None:
        self.monitor.ledger.recall(on_record.alerts, on_record.decisions)
        self.is_replaying = True

    def resume(self) -> None:
        self.is_replaying = False
        if changed := self.monitor.resume().alerts:
            head = {"bridge": self._links.bridge, "offset": self.offset, "received": time.time()}
            self._links.publish(Output(**head, alerts=self._with_open(changed)))

    def _read(self, entry: Entry, readings: Readings) -> Fields:
        site, seconds = self.monitor.site, readings.instants / 1e9
        try:
            update = self.monitor.process(readings.frame(), vetted=True)
        except InputError as error:
            return self._refuse(Rejected(source="monitor", reason=str(error)))
        note_arrival(self.status, entry, self._links.settle)
        # A change in the bridge is told even if it is over. A fault that is over need not be.
        news = [
            alert.id
            for alert in update.alerts
            if alert.category == "structural" and is_news(alert, self.status, entry, site)
        ]
        self.status.live |= is_current(seconds[-1], entry.received, site)
        given = np.isfinite(readings.grid)
        self._note_seen(readings.channels, seconds, given)
        self._count({"readings": int(given.sum()), **update.counts})
        historic = not is_current(seconds[-1], time.time(), site)
        return _fields(entry, update) | {"historic": historic, "news": news}

    def _note_seen(self, channels: tuple[str, ...], seconds: np.ndarray, given: np.ndarray) -> None:
        seen, spacing = self.status.last_seen, self.status.spacing
        for name, rows in zip(channels, given.T, strict=True):
            for moment in seconds[rows][-4:].tolist():
                if name in seen and moment > seen[name]:
                    # It grows by steps, or one outage would pass for the channel's usual wait.
                    spacing[name] = min(moment - seen[name], 2 * spacing.get(name, np.inf))
                seen[name] = max(moment, seen.get(name, moment))

    def _obey(self, entry: Entry, order: Order) -> Fields:
        if decision := order.decision:
            return _fields(entry, self.monitor.obey(decision))
        command = order.command
        try:
            return _fields(entry, self.monitor.command(command))
        except InputError as error:
            if hasattr(command, "alert"):  # which may be one of the limits'
                return {}
            said = {"by": command.by, "note": command.note, "command": command.id}
            return {"events": [_event(entry, command.action, error=str(error), **said)]}

    def _adopt(self, entry: Entry, site: Site) -> Fields:
        self.status.site_problem = ""
        if site.model_dump() == self.monitor.site.model_dump():
            return {"site": site}
        try:
            update = self.monitor.with_site(site)
        except InputError as error:
            self.status.site_problem = str(error)
            return {"events": [_event(entry, "site", error=str(error))]}
        event = _event(entry, "site", detail="The edited site file took effect.")
        return _fields(entry, update, event) | {"site": site}

    def _rebuild(self, entry: Entry, rebuild: Rebuild) -> Fields:
        """Every alert on record stays as it is. Any others are published at the end."""
        before, monitor = self.monitor.ledger, Monitor(rebuild.site)
        monitor.leave_limits()
        monitor.ledger.recall(before.alerts.values(), before.decisions.values())
        found, first = dict[str, Alert](), True
        for update in relearn(monitor, self._links.log, entry.offset):
            found |= {alert.id: alert for alert in update.alerts if alert.id not in before.alerts}
            if steps := Steps.from_update(update):
                self._send(entry, steps=steps, replaces=first)
                first = False
        found |= {alert.id: alert for alert in monitor.resume().alerts}
        monitor.ledger.recall(before.recalled.values(), before.recalled_decisions.values())
        self.monitor, self.status.site_problem = monitor, ""
        self.status.counts["late_at_rebuild"] = self.status.counts.get("late", 0)
        detail = "Learnt again from the stored readings."
        event = _event(entry, "rebuild", by=rebuild.by, note=rebuild.note, detail=detail)
        return {"alerts": list(found.values()), "site": rebuild.site, "events": [event]}

    def _refuse(self, rejected: Rejected) -> Fields:
        self._count({"refused": 1})
        return {"rejected": rejected}

    def _count(self, more: dict[str, int]) -> None:
        totals = Counter(self.status.counts)
        totals.update(more)
        self.status.counts = dict(totals)

    def _complete(self, entry: Entry, fields: Fields) -> None:
        changed = [*fields.pop("alerts", ()), *self.monitor.ledger.take_changes()[0]]
        if self.is_replaying:
            fields |= {"decisions": (), "news": ()}
        elif changed or fields.get("decisions") or "site" in fields:
            site, fields["alerts"] = self.monitor.site, self._with_open(changed)
            fields["news"] = fields.get("news", []) + [
                alert.id
                for alert in changed
                if not alert.cleared
                and is_current(alert.last_paged.time.timestamp(), entry.received, site)
            ]
        self._send(entry, status=self.status, **fields)
        self.offset, self._parts = entry.offset, 0

    def _with_open(self, changed: list[Alert]) -> tuple[Alert, ...]:
        return (*{alert.id: alert for alert in (*changed, *self.monitor.open_alerts)}.values(),)

    def _send(
        self, entry: Entry, steps: Steps | None = None, replaces: bool = False, **fields: Any
    ) -> None:
        """Many steps go in several outputs, with the other fields in the last."""
        parts: list[Steps | None] = [*steps.split()] if steps else [None]
        for number, part in enumerate(parts):
            output = Output(
                bridge=self.monitor.site.bridge.id,
                offset=entry.offset,
                received=entry.received,
                steps=part,
                part=self._parts,
                replaces=replaces and number == 0,
                **(fields if number == len(parts) - 1 else {}),
            )
            self._links.publish(output)
            self._parts += part is not None


def _fields(entry: Entry, update: Update, *events: Event) -> Fields:
    notes = [_event(entry, "site", error=note) for note in update.notes]
    return {
        "steps": Steps.from_update(update),
        "alerts": update.alerts,
        "decisions": update.decisions,
        "events": [*events, *notes],
    }


def _event(entry: Entry, action: str, **fields: Any) -> Event:
    return Event(time=datetime.fromtimestamp(entry.received, UTC), action=action, **fields)
