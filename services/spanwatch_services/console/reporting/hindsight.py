"""Alerts and actions as they stood at the end of a period."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from spanwatch.alerts import Alert
from spanwatch.commands import Undo
from spanwatch.common.grid import DAY, to_instant
from spanwatch.monitor.ledger.decisions import Decision, respond
from spanwatch.reports.verdict import by_urgency
from spanwatch_services.console import audit
from spanwatch_services.runtime.bridge_state import BridgeState
from spanwatch_services.store import Store, commands, series

_RESPONSES = ("acknowledge", "dismiss", "rebaseline", "maintenance")
_LOOKED_BACK = timedelta(days=62)  # for a channel's last readings


def alerts_then(store: Store, state: BridgeState, start: datetime, end: datetime) -> list[Alert]:
    """Those that were open at some time in the period, the most urgent first."""
    seen = [*state.status.last_seen.values(), *state.limits.status.last_seen.values()]
    seen += [state.last_step.timestamp()] if state.last_step else []
    has_gone_on, undone = max(seen, default=0) >= end.timestamp(), _undone_since(store, state, end)
    found = [
        as_it_stood(alert, end, has_gone_on, undone.get(alert.id, ()))
        for alert in store.alerts(state.id, start=start, end=end)
    ]
    if renamed := state.site.renamed:
        found = [alert.renamed(renamed) for alert in found]
    kept = (alert for alert in found if (alert.cleared or end) >= start)
    return by_urgency([_with_offset(store, state, alert, start, end) for alert in kept])


def as_it_stood(
    alert: Alert, moment: datetime, has_gone_on: bool = True, undone: Sequence[Decision] = ()
) -> Alert:
    """Just before the moment. `undone` are responses to it that were taken back only later.

    An open alert's size and words follow the readings without leaving a report. So if the record
    `has_gone_on`, all that is known of that moment is what people had last been told.
    """
    for decision in undone:
        alert = respond(alert, decision)
    reports = (alert.reports[0], *(each for each in alert.reports[1:] if each.time < moment))
    responses = sorted((r for r in alert.responses if r.time < moment), key=lambda r: r.time)
    is_complete = len(reports) == len(alert.reports)
    fields: dict[str, Any] = {"reports": reports, "responses": tuple(responses)}
    if is_complete and (alert.ending or not has_gone_on):
        return alert if fields["responses"] == alert.responses else alert.changed(**fields)
    told = [each for each in reports if each.what in ("raised", "worsened")]
    later = sum(each.what == "worsened" for each in alert.reports) - len(told[1:])
    fields |= told[-1].model_dump(include={"severity", "onset", "size", "unit"})
    fields |= {"summary": told[-1].text, "offset": None, "evidence": ()}
    return alert.changed(**fields, stage=max(alert.stage - later, 0) if told[1:] else 0)


def actions_then(
    store: Store, state: BridgeState, start: datetime, end: datetime, most: int
) -> tuple[list[audit.Line], int]:
    """The latest of the period, oldest first, and how many there were in all."""
    events = [each for each in store.events_between(state.id, start, end) if not each.error]
    lines = audit.lines(store, state.site, events[:most][::-1])
    for line in lines:
        if line.undone_at and line.undone_at >= end:
            line.undone_by = line.undone_at = None
    return lines, len(events)


def _with_offset(
    store: Store, state: BridgeState, alert: Alert, start: datetime, end: datetime
) -> Alert:
    """How far an open step or drift had come: the mean residual of its last day of readings."""
    if alert.cleared or alert.offset is not None or alert.type not in ("step", "drift"):
        return alert
    since = to_instant(max(alert.onset, start, end - _LOOKED_BACK))
    with store.database.reading() as db:
        [steps] = series.read(db, state.id, alert.channels[:1], since, to_instant(end))
    steps = steps[series.is_sound(steps) & np.isfinite(steps["expected"])]
    if not len(steps):
        return alert
    last = steps[steps["time"] > steps["time"][-1] - DAY]
    return alert.model_copy(update={"offset": float(np.mean(last["value"] - last["expected"]))})


def _undone_since(store: Store, state: BridgeState, end: datetime) -> dict[str, list[Decision]]:
    """By alert, the responses that stood at the end and have been taken back since."""
    later = {
        decision.command.command
        for decision, _ in commands.given(store.database, state.id, "undo")
        if isinstance(decision.command, Undo) and decision.time >= end
    }
    found = defaultdict[str, list[Decision]](list)
    for decision, _ in commands.given(store.database, state.id, *_RESPONSES) if later else ():
        for name in decision.alerts if decision.id in later and decision.time < end else ():
            found[name].append(decision)
    return found
