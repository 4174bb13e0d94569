"""One bridge's alerts, the commands that stand, and the periods that are not to be learnt.

A stage of the monitor opens an alert, revises it, and ends it when the readings show that the
channel is back. What people do is kept beside that, so undoing a command only takes it away.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Literal

from spanwatch.alerts import Alert, is_worse
from spanwatch.commands import Command, Undo
from spanwatch.common.errors import InputError
from spanwatch.monitor.ledger.decisions import UNDOABLE, Decision, candidates, choose, respond
from spanwatch.monitor.ledger.exclusions import Exclusion, Exclusions, covers, in_force
from spanwatch.monitor.ledger.matching import same_event
from spanwatch.site.schema import Site

CLEARED_KEPT = 500  # so that readings which come again are known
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
            self.revise(known.id, fields.pop("raised"), **fields)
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
                alert = alert.changed(stage=alert.stage + 1).reported(when, "worsened")
            self._put(alert)

    def end(self, name: str, when: datetime, cause: str) -> None:
        """The readings show that the channel is back."""
        if name in self.recalled:
            self.unclaimed.append(name)
        elif name in self.alerts and not self.alerts[name].ending:
            self._put(self.alerts[name].reported(when, "ended", cause))
            self.unclaimed = [other for other in self.unclaimed if other != name]
            self._forget_oldest()

    def lose_track(self, name: str, when: datetime, cause: str) -> None:
        """No stage can tell any more whether the channel is back, so the alert stays open."""
        self._put(self.alerts[name].unfollowed(when, cause))

    def withdraw(self, name: str, when: datetime, cause: str) -> None:
        """The readings have been changed, and no longer support the alert."""
        if name not in self.recalled:
            self._put(self.alerts[name].reported(when, "withdrawn", cause))

    def reinstate(self, name: str, when: datetime, cause: str) -> None:
        """Take a withdrawal back. An alert that was over before it is over again."""
        alert = self.alerts.get(name)
        if alert and name not in self.recalled and alert.ending:
            alert = alert.reported(when, "reinstated", cause)
            if ended := next((each for each in alert.reports if each.what == "ended"), None):
                alert = alert.reported(ended.time, "ended", ended.text)
            self._put(alert)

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

    def rename(self, names: Mapping[str, str]) -> None:
        """Give what belongs to these former names to the present ones."""

        def of(channels: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(names.get(name, name) for name in channels)

        for alert in list(self.alerts.values()):
            self._put(alert.renamed(names))
        self.exclusions = [replace(each, channels=of(each.channels)) for each in self.exclusions]
        self.decisions = {name: each.renamed(names) for name, each in self.decisions.items()}
        self._outdate()

    # Going over old ground, after a restart.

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
        self.unclaimed, self.recalled, self.recalled_decisions, self.decided = [], {}, {}, []
        self._outdate()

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
        before = self.decisions.get(decision.id, decision.model_copy(update={"alerts": {}}))
        self.decisions[decision.id] = before.model_copy(update={"alerts": held | before.alerts})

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
        return digest(self.bridge, salt, alert.type, alert.channels[0], moment.isoformat())

    def _command_id(self, command: Command, site: Site) -> str:
        is_in_file = command in site.commands
        return site_command_id(command) if is_in_file else f"command-{self.command_count + 1}"


def site_command_id(command: Command) -> str:
    """It is the same in every service that reads the site file."""
    return f"site-{digest(command.model_dump_json(exclude_defaults=True))}"


def digest(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:12]
