"""Which alerts a command touches, and what it does to them."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from spanwatch.alerts import Action, Alert, Response
from spanwatch.commands import Acknowledge, Command, Dismiss, Exclude, Maintenance, Rebaseline, Undo
from spanwatch.common.errors import InputError
from spanwatch.site.schema import Site

UNDOABLE = 200  # the latest commands
_DAY = timedelta(days=1)
Undoable = Literal[Action, "exclude", "replace"]


class Decision(BaseModel):
    """A command as it was given: when, and about which alerts."""

    model_config = ConfigDict(frozen=True)

    command: Command  # which has an id
    time: datetime  # data time
    alerts: dict[str, int] = {}  # each with the stage that the operator was shown
    undoes: Undoable | None = None  # the kind of command that an undo takes back

    @property
    def id(self) -> str:
        return self.command.id or ""

    def renamed(self, names: Mapping[str, str]) -> Self:
        if not (channels := getattr(self.command, "channels", ())):
            return self
        present = {"channels": tuple(names.get(name, name) for name in channels)}
        return self.model_copy(update={"command": self.command.model_copy(update=present)})


def candidates(command: Command, alerts: Sequence[Alert], site: Site) -> list[Alert]:
    """The open alerts that a command could touch. An undo touches those of another command."""
    if unknown := [n for n in getattr(command, "channels", ()) if n not in site.channels]:
        known = {name for alert in alerts if not alert.cleared for name in alert.channels}
        if stray := [name for name in unknown if name not in known]:
            raise InputError(f'there is no channel "{stray[0]}"')
    return [alert for alert in alerts if not alert.cleared and _concerns(command, alert, site)]


def choose(command: Command, offered: Sequence[Alert]) -> list[Alert]:
    """Those of its candidates that a command touches. Raises InputError if it names another."""
    named = _named(command)
    if named is None:
        return _nearest(command, offered) if isinstance(command, Rebaseline) else list(offered)
    by_id = {alert.id: alert for alert in offered}
    if missing := [name for name in named if name not in by_id]:
        within = "" if hasattr(command, "alert") else " for these channels and times"
        raise InputError(f'there is no open alert "{missing[0]}"{within}')
    chosen = [by_id[name] for name in dict.fromkeys(named)]
    if chosen:
        check_unchanged(chosen[0], getattr(command, "stage", None))
    return chosen


def check_unchanged(alert: Alert, shown_stage: int | None) -> None:
    if shown_stage is not None and alert.stage > shown_stage:
        raise InputError(f"the alert has worsened since you saw it: {alert.summary.rstrip('.')}")


def _named(command: Command) -> tuple[str, ...] | None:
    if isinstance(command, Acknowledge | Dismiss):
        return (command.alert,)
    return getattr(command, "alerts", None)


def respond(alert: Alert, decision: Decision) -> Alert:
    """The alert after a decision that touches it. A second time changes nothing."""
    command, responses = decision.command, alert.responses
    if isinstance(command, Undo):
        undone = [r for r in responses if r.command == command.command] or [
            r for r in responses if (r.command, r.action) == (None, decision.undoes)
        ]
        return alert.changed(responses=tuple(r for r in responses if r not in undone))
    if isinstance(command, Exclude) or any(each.command == command.id for each in responses):
        return alert
    response = Response(
        time=max(decision.time, alert.raised),
        action=command.action,
        by=command.by,
        note=command.note,
        command=command.id,
        stage=decision.alerts[alert.id],
        channels=command.channels if isinstance(command, Rebaseline) else (),
    )
    return alert.changed(responses=(*responses, response))


def _concerns(command: Command, alert: Alert, site: Site) -> bool:
    if isinstance(command, Acknowledge | Dismiss):
        return alert.id == command.alert
    if isinstance(command, Undo | Exclude):  # which changes the readings, and answers no alert
        return False
    if alert.category != "structural" or alert.type == "gauges_lost":
        return False
    named = set(command.channels or alert.channels)
    if isinstance(command, Maintenance):  # an onset is the start of a step
        began = command.start - site.bridge.interval <= alert.onset <= command.end
        return began and named.issuperset(alert.channels)
    # A date typed without a time may fall a little before the onset that it means.
    return not named.isdisjoint(alert.channels) and alert.onset < command.since + _DAY


def _nearest(command: Rebaseline, offered: Sequence[Alert]) -> list[Alert]:
    """The alert that the date points to, and others only if someone has acknowledged them."""
    meant = min(offered, key=lambda alert: abs(alert.onset - command.since), default=None)
    return [alert for alert in offered if alert is meant or alert.acknowledged_by]
