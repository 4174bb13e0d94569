"""One bridge's detector: hand it the log's entries in order, and it publishes what follows."""

import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np

from spanwatch.alerts import Alert
from spanwatch.commands import Command, Maintenance, Rebaseline
from spanwatch.errors import InputError
from spanwatch.monitor import Monitor
from spanwatch.site import Site
from spanwatch.update import Update
from spanwatch.wording import listed, when
from spanwatch_services.detector.rebuild import relearn
from spanwatch_services.detector.snapshots import Snapshot
from spanwatch_services.runtime.log import Entry, LogReader, entries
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
from spanwatch_services.runtime.outputs import Event, Output, Publish, Status, Steps

Fields = dict[str, Any]  # of an Output


class NoSite(InputError):
    """Nothing can be made of a bridge's log."""


class Detector:
    """If `handle` raises, the state is in doubt: start again from a snapshot."""

    def __init__(self, snapshot: Snapshot, log: LogReader, publish: Publish) -> None:
        self.offset, self.status, self.monitor = snapshot.offset, snapshot.status, snapshot.monitor
        self._log, self._publish = log, publish
        self._parts = 0  # outputs with steps, for the entry in hand

    def snapshot(self) -> Snapshot:
        return Snapshot(self.offset, self.status, self.monitor)

    def handle(self, entry: Entry) -> None:
        match entry.message:
            case Readings() as readings:
                fields = self._read(entry, readings)
            case Unmodelled(readings=readings):
                fields = _fields(entry, self.monitor.check_limits(readings.frame()))
            case Tick(now=now):
                fields = self._tick(entry, now)
            case Order(command=command):
                fields = self._obey(entry, command)
            case SiteChange(site=site):
                fields = self._adopt(entry, site)
            case Rebuild() as rebuild:
                fields = self._rebuild(entry, rebuild)
            case Rejected() as rejected:
                fields = self._refuse(rejected)
        self._complete(entry, fields)

    def skip(self, entry: Entry, cause: str) -> None:
        """Go on past an entry that cannot be handled. It stays in the log for a rebuild."""
        self._count({"failed": 1})
        detail = f"Entry {entry.offset} of the log ({entry.message.kind}) was left out."
        command = entry.message.command.id if isinstance(entry.message, Order) else None
        event = _event(entry, "failure", detail=detail, error=cause, command=command)
        alerts: list[Alert] = []
        if isinstance(entry.message, Readings):
            with suppress(Exception):  # in case it was the limits that failed
                alerts = self.monitor.check_limits(entry.message.frame()).alerts
        self._complete(entry, {"events": [event], "alerts": alerts})

    def _read(self, entry: Entry, readings: Readings) -> Fields:
        site, seconds = self.monitor.site, readings.instants / 1e9

        def tell_early(alerts: list[Alert]) -> None:
            if is_current(seconds[0], time.time(), site):
                self._publish(Output.early_for(site.bridge.id, entry, alerts))

        try:
            update = self.monitor.process(readings.frame(), on_limits=tell_early, vetted=True)
        except InputError as error:
            return self._refuse(Rejected(source="monitor", reason=str(error)))
        self.status.live |= is_current(seconds[-1], entry.received, site)
        given = np.isfinite(readings.grid)
        self._note_seen(readings.channels, seconds, given)
        self._count({"readings": int(given.sum()), **update.counts})
        historic = not is_current(seconds[-1], time.time(), site)
        return _fields(entry, update) | {"historic": historic}

    def _note_seen(self, channels: tuple[str, ...], seconds: np.ndarray, given: np.ndarray) -> None:
        seen, spacing = self.status.last_seen, self.status.spacing
        for name, rows in zip(channels, given.T, strict=True):
            for moment in seconds[rows][-4:].tolist():
                if name in seen and moment > seen[name]:
                    # It grows by steps, or one outage would pass for the channel's usual wait.
                    spacing[name] = min(moment - seen[name], 2 * spacing.get(name, np.inf))
                seen[name] = max(moment, seen.get(name, moment))

    def _tick(self, entry: Entry, now: datetime) -> Fields:
        return _fields(entry, self.monitor.tick(now)) if self.status.live else {}

    def _obey(self, entry: Entry, command: Command) -> Fields:
        said = {"by": command.by, "note": command.note, "command": command.id}
        said["detail"] = _describe(command, self.monitor)
        named = [command.alert] if hasattr(command, "alert") else []
        try:
            update = self.monitor.command(command)
        except InputError as error:
            return {
                "events": [_event(entry, command.action, alerts=named, error=str(error), **said)]
            }
        concerned = list(dict.fromkeys([*named, *(alert.id for alert in update.alerts)]))
        return _fields(entry, update, _event(entry, command.action, alerts=concerned, **said))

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
        """Alerts are published only at the end, so that none is cleared and raised again."""
        monitor, alerts, first = Monitor(rebuild.site), dict[str, Alert](), True
        for update in relearn(monitor, self._log, entry.offset):
            alerts |= {alert.id: alert for alert in update.alerts}
            if steps := Steps.from_update(update):
                self._send(entry, steps=steps, replaces=first)
                first = False
        self.monitor, self.status.site_problem = monitor, ""
        self.status.counts["late_at_rebuild"] = self.status.counts.get("late", 0)
        detail = "Learnt again from the stored readings."
        event = _event(entry, "rebuild", by=rebuild.by, note=rebuild.note, detail=detail)
        return {"alerts": list(alerts.values()), "site": rebuild.site, "events": [event]}

    def _refuse(self, rejected: Rejected) -> Fields:
        self._count({"refused": 1})
        return {"rejected": rejected}

    def _count(self, more: dict[str, int]) -> None:
        totals = Counter(self.status.counts)
        totals.update(more)
        self.status.counts = dict(totals)

    def _complete(self, entry: Entry, fields: Fields) -> None:
        alerts = {a.id: a for a in [*fields.pop("alerts", ()), *self.monitor.open_alerts]}
        self.status.undoable = list(self.monitor.commands)
        self._send(entry, status=self.status, alerts=list(alerts.values()), **fields)
        self.offset, self._parts = entry.offset, 0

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
            self._publish(output)
            self._parts += part is not None


def first_snapshot(log: LogReader, bridge: str) -> Snapshot:
    """The state before the log's first entry, by the first site file that it still holds."""
    for entry in entries(log, bridge):
        if isinstance(entry.message, SiteChange) and entry.message.site.bridge.id == bridge:
            return Snapshot(0, Status(), Monitor(entry.message.site))
    raise NoSite("its log holds no site file")


def _fields(entry: Entry, update: Update, *events: Event) -> Fields:
    notes = [_event(entry, "site", error=note) for note in update.notes]
    return {
        "steps": Steps.from_update(update),
        "alerts": update.alerts,
        "events": [*events, *notes],
    }


def _event(entry: Entry, action: str, **fields: Any) -> Event:
    return Event(time=datetime.fromtimestamp(entry.received, UTC), action=action, **fields)


def _describe(command: Command, monitor: Monitor) -> str:
    if isinstance(command, Rebaseline):
        return f"{listed(command.channels or ['All channels'])}, since {when(command.since)}."
    if isinstance(command, Maintenance):
        period = f"from {when(command.start)} to {when(command.end)}"
        return f"{listed(command.channels or ['All channels'])}, {period}."
    if undone := monitor.commands.get(getattr(command, "command", "")):
        return f"Took back the {undone.action} by {undone.by}."
    return ""
