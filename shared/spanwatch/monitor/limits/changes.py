"""Withdraw limit alerts whose readings are struck out or corrected, and undo that."""

from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from typing import NamedTuple

import numpy as np

from spanwatch.commands import Exclude, Undo
from spanwatch.common.grid import HOUR, NEVER, to_instant
from spanwatch.monitor.align.block import Block
from spanwatch.monitor.ledger import Ledger
from spanwatch.monitor.ledger.decisions import Decision
from spanwatch.monitor.limits.excursions import Excursion, Spell
from spanwatch.monitor.limits.limits import Limits
from spanwatch.monitor.limits.rules import Rule


class Change(NamedTuple):
    id: str  # by which it can be undone
    time: datetime
    cause: str


def obey(limits: Limits, decision: Decision, ledger: Ledger) -> None:
    command, site = decision.command, limits.site
    if isinstance(command, Exclude):
        start, end = to_instant(command.start), to_instant(command.end)
        change = Change(decision.id, decision.time, f"its readings were struck out by {command.by}")
        for name, inputs in site.rests_on.items():
            if not inputs.isdisjoint(command.channels or inputs):
                _forget_newest(limits, name, start, end)
                _withdraw(limits, name, change, ledger, partial(_is_within, start, end))
    elif isinstance(command, Undo):
        cause = f"{command.by} took back the change to its readings"
        raised = limits.raised.pop(command.command, {})
        for name, excursions, each in list(_excursions(limits)) if raised else ():
            if each.whole.last < raised.get(each.alert, NEVER):  # no other reading bears it out
                _forget_newest(limits, name, each.whole.first, raised[each.alert])
                excursions.remove(each)
                ledger.withdraw(each.alert, decision.time, cause)
        if withdrawn := limits.withdrawn.pop(command.command, None):
            for alert in withdrawn:
                ledger.reinstate(alert, decision.time, cause)
            limits.take_over(ledger)


def correct(limits: Limits, block: Block, change: Change, ledger: Ledger) -> None:
    """The block's readings take the place of earlier ones, and meet the limits themselves."""
    for index, values in zip(block.columns, block.values.T, strict=True):
        name, given = limits.site.names[index], np.isfinite(values)
        if len(instants := block.instants[given]):
            _forget_newest(limits, name, int(instants[0]), int(instants[-1]) + 1)
            _withdraw(limits, name, change, ledger, partial(_is_refuted, instants, values[given]))
    others = {each.alert for *_, each in _excursions(limits)}
    others -= limits.raised.get(change.id, {}).keys()
    limits.check(block, ledger)
    for *_, each in _excursions(limits):
        if each.alert not in others:
            limits.raised.setdefault(change.id, {})[each.alert] = each.whole.last + 1


def _excursions(limits: Limits) -> Iterator[tuple[str, list[Excursion], Excursion]]:
    """Each with its channel, and the list that holds it."""
    for name, watches in limits.watches.items():
        for watch in watches.values():
            for excursions in (watch.past, watch.open):
                yield from ((name, excursions, each) for each in excursions)


def _withdraw(
    limits: Limits,
    name: str,
    change: Change,
    ledger: Ledger,
    is_void: Callable[[Spell, Rule], bool],
) -> None:
    for kind, watch in limits.watches.get(name, {}).items():
        for excursions in (watch.past, watch.open):
            for each in [e for e in excursions if is_void(e.whole, limits.rules[name][kind])]:
                excursions.remove(each)
                ledger.withdraw(each.alert, change.time, change.cause)
                limits.withdrawn.setdefault(change.id, []).append(each.alert)


def _forget_newest(limits: Limits, name: str, start: int, end: int) -> None:
    state = limits.channels[limits.site.index[name]]
    if start <= state["latest"] < end:
        state["value"], state["rate"], state["anchors"] = np.nan, np.nan, np.nan


def _is_within(start: int, end: int, spell: Spell, rule: Rule) -> bool:
    return start <= spell.first and spell.last < end


def _is_refuted(instants: np.ndarray, values: np.ndarray, spell: Spell, rule: Rule) -> bool:
    """Whether corrections cover the spell from end to end, and none is beyond the limit."""
    if not np.isin([spell.first, spell.last], instants).all():
        return False
    rates = np.append(0, abs(np.diff(values)) / np.diff(instants) * HOUR)
    measures = rates if rule.kind == "rate" else rule.sign * values
    return not (measures[(spell.first <= instants) & (instants <= spell.last)] > rule.lowest).any()
