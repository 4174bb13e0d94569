"""One bridge's alerts, the commands that stand, and the periods that are not to be learnt.

A stage of the monitor opens an alert, revises it, and ends it when the readings show that the
channel is back. What people do is kept beside that, so undoing a command only takes it away.
"""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Literal

from spanwatch.alerts import Alert, Report, is_worse
from spanwatch.commands import Command, Undo
from spanwatch.common.errors import InputError
from spanwatch.monitor.ledger.decisions import UNDOABLE, Decision, candidates, choose, respond
from spanwatch.monitor.ledger.exclusions import Exclusion, Exclusions, covers, in_force
from spanwatch.monitor.ledger.matching import same_event
from spanwatch.site.schema import Site

CLEARED_KEPT = 500  # so that readings which come again are known
REPORTS_KEPT = 100  # of one alert: the first, its ending and the latest
RETURNS_AFTER = timedelta(days=1)  # a fault that was dismissed, and is still there


@dataclass
class Ledger:
    bridge: str
    version: Literal[1] = 1
    alerts: dict[str, Alert] = field(default_factory=dict)
    decisions: dict[str, Decision] = field(default_factory=dict)  # that stand, oldest first
    exclusions: list[Exclusion] = field(default_factory=list)  # before commands alter them
    command_count: int = 0
    unclaimed: list[str] = field(default_factory=list)  # alerts that a stage may yet find again
    recalled: dict[str, Alert] = field(default_factory=dict)  # as on record, during a replay
    recalled_decisions: dict[str, Decision] = field(default_factory=dict)
    changed: dict[str, Alert] = field(default_factory=dict)
    decided: list[Decision] = field(default_factory=list)

    @property
    def open_alerts(self) -> list[Alert]:
        return [alert for alert in self.alerts.values() if not alert.cleared]

    def is_open(self, name: str) -> bool:
        return name in self.alerts and not self.alerts[name].cleared

    def take_changes(self) -> tuple[list[Alert], list[Decision]]:
        changes = list(self.changed.values()), self.decided
        self.changed, self.decided = {}, []
        return changes

    # What the stages report.

    def open(self, **fields: Any) -> str:
        """Returns an id that depends on the event alone, so that every replay gives the same."""
        alert = Alert(id="", bridge=self.bridge, **fields)
        if known := same_event(alert, (self.alerts[name] for name in self.unclaimed)):
            self.unclaimed.remove(known.id)
            self.revise(known.id, fields.pop("raised"), **fields, provisional=False)
            return known.id
        name = self._name(alert.category, alert, alert.onset)
        while name in self.alerts:
            name = self._name(name, alert, alert.raised)
        self._put(alert.model_copy(update={"id": name}))
        return name

    def revise(self, name: str, when: datetime, worse: bool = False, **fields: Any) -> None:
        """An alert that is `worse`, or more severe, must be told and acknowledged again."""
        if name in self.alerts and name not in self.recalled:
            before = self.alerts[name]
            alert = before.changed(**fields)
            if alert.is_notice:  # one that has paged stays as it is, or it would page again
                alert = alert.changed(severity=before.severity)
            if worse or is_worse(alert.severity, before.severity):
                alert = _reported(alert.changed(stage=alert.stage + 1), when, "worsened")
            self._put(alert)

    def end(self, name: str, when: datetime, cause: str, withdrawn: bool = False) -> None:
        """The readings show that the channel is back, or no longer support the alert."""
        if name in self.recalled:
            self.unclaimed.append(name)
        elif name in self.alerts and not self.alerts[name].ending:
            what: Any = "withdrawn" if withdrawn else "ended"
            self._put(_reported(self.alerts[name], when, what, cause))
            self.unclaimed = [other for other in self.unclaimed if other != name]
            self._forget_oldest()

    def lose_track(self, name: str, when: datetime, cause: str) -> None:
        """No stage can tell any more whether the channel is back, so the alert stays open."""
        if (alert := self.alerts[name]).reports[-1].what != "unfollowed":
            text = f"{cause}, so it cannot clear by itself. Close it once you have looked into it."
            self._put(_reported(alert, when, "unfollowed", text))

    def is_due_again(self, name: str, now: datetime) -> bool:
        """Whether something that is still there has been without an open alert for too long."""
        if name not in self.alerts:
            return True
        cleared = self.alerts[name].cleared
        return cleared is not None and now - cleared >= RETURNS_AFTER

    # What people decide.

    def decide(self, command: Command, now: datetime, site: Site) -> Decision:
        """What the command would do now. Raises InputError if it cannot be done."""
        if not command.id:
            command = command.model_copy(update={"id": self._command_id(command, site)})
        if command.id in self.decisions:
            raise InputError(f'there is already a command with the id "{command.id}"')
        if command.id in self.recalled_decisions:
            return self.recalled_decisions[command.id]
        if not isinstance(command, Undo):
            touched = choose(command, candidates(command, self._open_to(command), site))
            return Decision(command=command, time=now, alerts={a.id: a.stage for a in touched})
        if not (undone := self.undoable.get(command.command)):
            raise InputError(f'there is no command "{command.command}" left to undo')
        action: Any = undone.command.action
        return Decision(command=command, time=now, alerts=undone.alerts, undoes=action)

    def enter(self, decision: Decision) -> None:
        """Put a decision into force. It has no hold on an alert that has worsened since."""
        for name in filter(self.alerts.__contains__, decision.alerts):
            self._put(respond(self.alerts[name], decision))
        if isinstance(decision.command, Undo):
            self.decisions.pop(decision.command.command, None)
        else:
            self._keep(decision)
        for old in list(self.decisions.values())[:-UNDOABLE]:
            if old.command.action == "acknowledge":  # its alert has all that matters of it
                del self.decisions[old.id]
        self.command_count += 1
        self.decided.append(decision)
        self._outdate()

    @property
    def undoable(self) -> dict[str, Decision]:
        return dict(list(self.decisions.items())[-UNDOABLE:])

    def is_set_aside(self, alert: str, channel: str) -> bool:
        """Whether a person has closed the alert, or accepted this channel's part in it."""
        return any(covers(decision, channel) for decision in self._closings.get(alert, ()))

    # What is not to be learnt.

    @cached_property
    def in_force(self) -> Exclusions:
        return Exclusions(in_force(self.exclusions, self.decisions.values()))

    def exclude(self, *exclusions: Exclusion) -> None:
        self.exclusions += exclusions
        self._outdate()

    def alter_exclusions(self, owner: str, alter: Callable[[Exclusion], Exclusion | None]) -> None:
        """`alter` gives what takes the place of each of the owner's, if anything."""
        altered = (alter(each) if each.owner == owner else each for each in self.exclusions)
        self.exclusions = list(filter(None, altered))
        self._outdate()

    # Going over old ground, after a restart or in a rebuild.

    def recall(self, alerts: Iterable[Alert], decisions: Iterable[Decision]) -> None:
        """Until `resume`, what is found again keeps its id, and nothing found changes it."""
        for alert in alerts:
            if alert.id not in self.alerts:
                self.unclaimed.append(alert.id)
            self.recalled[alert.id] = self.alerts[alert.id] = alert
        self.recalled_decisions = {decision.id: decision for decision in decisions}

    def resume(self) -> None:
        """Put the record back as it was recalled, with any commands that the replay lacked."""
        self.alerts |= self.recalled
        for decision in self.recalled_decisions.values():
            self._keep(decision)
        self.decisions = dict(sorted(self.decisions.items(), key=lambda pair: pair[1].time))
        self.changed = {a.id: a for a in self.open_alerts if a.id not in self.recalled}
        self.unclaimed = [
            name
            for name in dict.fromkeys(self.unclaimed)
            if (alert := self.alerts[name]).provisional or alert.category == "structural"
            if not alert.cleared
        ]
        self.recalled, self.recalled_decisions, self.decided = {}, {}, []
        self._outdate()

    def take_provisional(self, alert: Alert) -> None:
        """One that a copy of the monitor found, and that this one is expected to find too.

        If it is known already as a notice, and has grown past that, it is promoted.
        """
        known = self.alerts.get(alert.id) or same_event(alert, self.open_alerts)
        if known is None:
            self._put(alert.model_copy(update={"provisional": True}))
            self.unclaimed.append(alert.id)
        elif known.is_notice and not (alert.is_notice or known.ending):
            found = ("severity", "size", "offset", "summary", "evidence", "advice")
            self.revise(known.id, alert.last_paged.time, **{n: getattr(alert, n) for n in found})

    def _open_to(self, command: Command) -> list[Alert]:
        """Version 1 did not keep what a command touched, so a replay goes by how alerts closed."""
        closed = [
            alert.changed(responses=())
            for alert in self.recalled.values()
            if (by := alert.closing) and (by.command, by.action) == (None, command.action)
        ]
        return [alert for alert in self.open_alerts if alert.id not in self.recalled] + closed

    def _keep(self, decision: Decision) -> None:
        known = (self.alerts[name] for name in decision.alerts if name in self.alerts)
        held = {a.id: a.stage for a in known if a.stage <= decision.alerts[a.id]}
        self.decisions.setdefault(decision.id, decision.model_copy(update={"alerts": held}))

    @cached_property
    def _closings(self) -> dict[str, list[Decision]]:
        found: dict[str, list[Decision]] = {}
        for decision in self.decisions.values():
            for alert in decision.alerts if decision.command.action != "acknowledge" else ():
                found.setdefault(alert, []).append(decision)
        return found

    def _outdate(self) -> None:
        for name in ("in_force", "_closings"):
            self.__dict__.pop(name, None)

    def _put(self, alert: Alert) -> None:
        if self.alerts.get(alert.id) != alert:
            self.alerts[alert.id] = self.changed[alert.id] = alert

    def _forget_oldest(self) -> None:
        """Of those that are over, and that no undo can reopen."""
        if len(self.alerts) > 1.25 * CLEARED_KEPT + len(self.recalled):
            needed = {*self.recalled, *self.unclaimed}
            needed.update(*(decision.alerts for decision in self.undoable.values()))
            over = [a for a in self.alerts.values() if a.cleared and a.id not in needed]
            for alert in sorted(over, key=lambda a: (a.cleared, a.id))[:-CLEARED_KEPT]:
                del self.alerts[alert.id]

    def _name(self, salt: str, alert: Alert, moment: datetime) -> str:
        return _digest(self.bridge, salt, alert.type, alert.channels[0], moment.isoformat())

    def _command_id(self, command: Command, site: Site) -> str:
        """That of a site file's command is the same in every service that reads the file."""
        if command in site.commands:
            return f"site-{_digest(command.model_dump_json(exclude_defaults=True))}"
        return f"command-{self.command_count + 1}"


def _digest(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:12]


def _reported(alert: Alert, when: datetime, what: Any, text: str = "") -> Alert:
    state = {key: getattr(alert, key) for key in ("severity", "onset", "size", "unit")}
    report = Report(time=when, what=what, text=text or alert.summary, **state)
    lasting, latest = (alert.reports[0], alert.ending), alert.reports[2 - REPORTS_KEPT :]
    kept = [each for each in alert.reports if each in lasting or each in latest]
    return alert.changed(reports=(*kept, report))
