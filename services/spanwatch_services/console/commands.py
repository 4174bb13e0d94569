"""Operators' commands: say which alerts one will touch, and put it on the log with just those."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from fastapi import HTTPException

from spanwatch.alerts import Alert
from spanwatch.commands import Command, Undo
from spanwatch.common.errors import InputError
from spanwatch.common.grid import YEARS
from spanwatch.monitor.ledger.decisions import candidates, check_unchanged, choose
from spanwatch_services.console import site_edits
from spanwatch_services.console.context import MAX_NAME, Console, new_id, signature
from spanwatch_services.console.works import data_time
from spanwatch_services.runtime.messages import CommandMessage
from spanwatch_services.runtime.outputs import Event
from spanwatch_services.web.guard import Caller

OUTCOME_SECONDS = 10


def offered(console: Console, bridge: str, command: Command) -> list[Alert]:
    """The alerts that the command could touch."""
    site, store = console.site(bridge), console.store
    if command.at is not None:
        raise InputError("at: a command takes effect now; leave this out")
    for key, value in command:
        if isinstance(value, datetime) and value.year not in YEARS:
            raise InputError(f"{key}: the year must be from {YEARS[0]} to {YEARS[-1]}")
    with _as_conflict():
        if isinstance(command, Undo):
            return list(filter(None, map(store.alert, _undone(console, bridge, command).alerts)))
        return candidates(command, store.open_alerts(bridge), site)


def touched(console: Console, bridge: str, command: Command) -> list[Alert]:
    alerts = offered(console, bridge, command)
    with _as_conflict():
        return choose(command, alerts)


def carry_out(
    console: Console, bridge: str, command: Command, caller: Caller, shown: Mapping[str, int] = {}
) -> Event | None:
    """What came of it, or None if it is durable but has yet to come back from the log.

    `shown` gives the stage at which the operator saw each alert.
    """
    console.site(bridge)
    by = signature(caller, command.by if "by" in command.model_fields_set else "", command.note)
    if len(command.id or "") > MAX_NAME:
        raise InputError(f"id: it may have at most {MAX_NAME} characters")
    name = command.id or new_id()
    # A command that is sent again gets the first one's answer.
    if not console.store.outcome(bridge, name):
        signed = command.model_copy(update={"by": by, "id": name})
        if isinstance(signed, Undo) and (edit := _site_edit(console, bridge, signed)):
            site_edits.undo(console, bridge, signed, edit, caller)
        else:
            console.gateway.append(bridge, [_order(console, bridge, signed, shown)])
    return outcome_of(console, bridge, name)


def outcome_of(console: Console, bridge: str, name: str) -> Event | None:
    """Of what is on the log under this id, or None if it is slow to come back."""
    deadline = time.monotonic() + OUTCOME_SECONDS
    while not (outcome := console.store.outcome(bridge, name)) and time.monotonic() < deadline:
        time.sleep(0.02)
    if outcome and outcome.error:
        raise HTTPException(409, outcome.error)
    return outcome


def _order(
    console: Console, bridge: str, command: Command, shown: Mapping[str, int]
) -> CommandMessage:
    alerts = touched(console, bridge, command)
    with _as_conflict():
        for alert in alerts:
            check_unchanged(alert, shown.get(alert.id))
        undoes: Any = (
            _undone(console, bridge, command).action if isinstance(command, Undo) else None
        )
    undoes = "replace" if undoes == "survey" else undoes  # which is stored as a correction
    stages = {alert.id: alert.stage for alert in alerts}
    now = data_time(console.store.state(bridge))
    return CommandMessage(command=command, time=now, alerts=stages, undoes=undoes)


def _site_edit(console: Console, bridge: str, undo: Undo) -> Event | None:
    """The edit of the site file that it takes back, if that is what it names."""
    event = console.store.outcome(bridge, undo.command)
    with _as_conflict():
        return _undone(console, bridge, undo) if event and event.changes else None


def _undone(console: Console, bridge: str, undo: Undo) -> Event:
    event = console.store.outcome(bridge, undo.command)
    if event is None or undo.command not in console.store.undoable(bridge):
        raise InputError(f'there is no command "{undo.command}" left to undo')
    return event


@contextmanager
def _as_conflict() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise HTTPException(409, str(error)) from None
