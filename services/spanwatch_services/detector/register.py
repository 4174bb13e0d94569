"""The alerts that people know of, kept in step with what the monitor finds.

A monitor's findings depend on the record alone, so a revision finds them all anew. Here each is
paired with the alert on record, which keeps its id, its history and people's responses.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from spanwatch.alerts import SEVERITIES, Alert, is_worse
from spanwatch.commands import Dismiss, Undo
from spanwatch.monitor.ledger import Ledger
from spanwatch.monitor.ledger.decisions import Decision, respond
from spanwatch.monitor.ledger.matching import same_event

CLEARED_KEPT = 2000
SILENCES = ("silent", "gauges_lost")  # the types that late readings would also explain
_FOUND = ("type", "severity", "channels", "onset", "raised", "size", "offset", "unit")
_WORDS = ("summary", "evidence", "advice")

IsAwaited = Callable[[Alert], bool]


@dataclass
class Register:
    alerts: dict[str, Alert] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)  # of the alert, by its finding's id
    held: dict[str, Alert] = field(default_factory=dict)  # silences, while readings are awaited
    forgotten_until: datetime | None = None  # alerts that were over by then are only in the store
    changed: dict[str, Alert] = field(default_factory=dict)

    @property
    def open_alerts(self) -> list[Alert]:
        return [alert for alert in self.alerts.values() if not alert.cleared]

    def take_changes(self) -> list[Alert]:
        changed, self.changed = list(self.changed.values()), {}
        if len(self.alerts) > 1.25 * CLEARED_KEPT:
            self._forget_oldest()
        return changed

    def put(self, alert: Alert) -> None:
        if self.alerts.get(alert.id) != alert:
            self.alerts[alert.id] = self.changed[alert.id] = alert

    def follow(self, findings: Iterable[Alert], now: datetime, is_awaited: IsAwaited) -> None:
        latest, self.held = self.held | {found.id: found for found in findings}, {}
        for found in sorted(latest.values(), key=lambda a: (a.id not in self.alerts, a.raised)):
            if found.id not in self.names:
                if found.type in SILENCES and is_awaited(found):
                    self.held[found.id] = found
                elif not self._was_forgotten(found):
                    self.names[found.id] = self._pair(found)
            if name := self.names.get(found.id):
                known = self.alerts.get(name)
                self.put(
                    _revised(known, found, now) if known else found.changed(id=name, responses=())
                )

    def follow_revision(
        self, findings: dict[str, Alert], since: datetime, now: datetime, is_awaited: IsAwaited
    ) -> list[Alert]:
        """Of a monitor that has judged again from `since`. Gives the alerts that it lacks."""
        redone = {a.id for a in self.alerts.values() if not a.ending or a.ending.time > since}
        still = {
            name
            for name, found in findings.items()
            if found.type not in SILENCES or not is_awaited(found)
        }
        self.names = {f: name for f, name in self.names.items() if f in still or name not in redone}
        self.held = {}
        self.follow(findings.values(), now, is_awaited)
        lacking = (self.alerts[name] for name in sorted(redone - set(self.names.values())))
        return [each for each in lacking if not each.ending or each.ending.what == "ended"]

    def rename(self, names: Mapping[str, str]) -> None:
        for alert in [
            each for each in self.alerts.values() if not names.keys().isdisjoint(each.channels)
        ]:
            self.put(alert.renamed(names))

    def enter(self, decision: Decision) -> Decision:
        """Gives it with just the alerts on which it has a hold: those that have not worsened."""
        known = [self.alerts[name] for name in decision.alerts if name in self.alerts]
        for alert in known:
            self.put(respond(alert, decision))
        held = {a.id: a.stage for a in known if a.stage <= decision.alerts[a.id]}
        return decision.model_copy(update={"alerts": held})

    def of_alerts(self, decision: Decision) -> Decision:
        """A monitor's own decision, as one on the alerts that its findings are paired with."""
        names = (self.names[found] for found in decision.alerts if found in self.names)
        return decision.model_copy(update={"alerts": {n: self.alerts[n].stage for n in names}})

    def of_findings(self, decision: Decision, ledger: Ledger) -> Decision:
        """An operator's decision, as one on what this monitor has found so far."""
        if isinstance(decision.command, Undo):
            undone = ledger.decisions.get(decision.command.command)
            return decision.model_copy(update={"alerts": undone.alerts if undone else {}})
        findings, stages = ledger.open_alerts, {}
        for alert in filter(None, map(self.alerts.get, decision.alerts)):
            paired = (each for each in findings if self.names.get(each.id, each.id) == alert.id)
            alike = (each for each in findings if same_event(each, [alert]))
            if found := next(paired, None) or next(alike, None):
                stages[found.id] = found.stage
        return decision.model_copy(update={"alerts": stages})

    def closings_missed(self, ledger: Ledger) -> list[Decision]:
        """For findings whose alert a person had closed before this monitor came to them."""
        missed = []
        for found in ledger.open_alerts:
            alert = self.alerts.get(self.names.get(found.id, ""))
            if alert and (closing := alert.closing):
                command: Any = Dismiss(
                    alert=found.id, id=closing.command or alert.id, by=closing.by
                )
                known = ledger.decisions.get(
                    command.id, Decision(command=command, time=closing.time)
                )
                missed.append(known.model_copy(update={"alerts": {found.id: found.stage}}))
        return missed

    def _pair(self, found: Alert) -> str:
        taken = set(self.names.values())
        if found.id in self.alerts and found.id not in taken:
            return found.id
        free = (
            alert
            for alert in self.alerts.values()
            if alert.id not in taken and (not alert.ending or found.onset <= alert.raised)
        )
        name = known.id if (known := same_event(found, free)) else found.id
        while not known and name in self.alerts:
            name += "b"
        return name

    def _was_forgotten(self, found: Alert) -> bool:
        until = self.forgotten_until
        return bool(until and found.cleared and found.cleared <= until)

    def _forget_oldest(self) -> None:
        over = sorted((a.ending.time, a.id) for a in self.alerts.values() if a.ending)
        for self.forgotten_until, name in over[:-CLEARED_KEPT]:
            del self.alerts[name]
        self.names = {found: name for found, name in self.names.items() if name in self.alerts}


def _revised(known: Alert, found: Alert, now: datetime) -> Alert:
    """What is true now is the finding's. What was said of it, and done about it, stays."""
    if found.reports[: len(known.reports)] == known.reports:
        return found.changed(id=known.id, responses=known.responses)
    alert = known.changed(**{name: getattr(found, name) for name in (*_FOUND, *_WORDS)})
    if not found.ending and (known.ending or (known.is_unfollowed and not found.is_unfollowed)):
        alert = alert.reported(
            now, "reinstated", "the readings, judged again, show that it goes on"
        )
    if _has_worsened(known, found):
        stage = max(known.stage + 1, found.stage)
        alert = alert.changed(stage=stage).reported(found.last_paged.time, "worsened")
    ending, before = found.ending, known.ending
    if ending and (not before or (before.what, before.time) != (ending.what, ending.time)):
        alert = alert.reported(ending.time, ending.what, ending.text)
    if found.is_unfollowed and not alert.is_unfollowed:
        alert = alert.reported(now, "unfollowed", found.reports[-1].text)
    return alert


def _has_worsened(known: Alert, found: Alert) -> bool:
    """Beyond all that people have been told of it."""
    told, latest = known.last_paged, found.last_paged
    if is_worse(found.severity, max((r.severity for r in known.reports), key=SEVERITIES.index)):
        return True
    has_doubled = abs(latest.size or 0) >= 2 * abs(told.size or 0) > 0
    is_later = latest.time > told.time and not found.is_notice
    return is_later and (found.stage > known.stage or has_doubled)
