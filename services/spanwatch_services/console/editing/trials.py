"""How often a proposed limit would have been passed, going by each stored step's extremes."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from spanwatch.common.grid import HOUR, nanoseconds, to_moment
from spanwatch.monitor.limits.rules import AMBER, COLOURS, KINDS, Rule
from spanwatch.site.changes import Change
from spanwatch.site.schema import Site
from spanwatch_services.console.editing.sketch import Sketch, sketch
from spanwatch_services.runtime.bridge_state import BridgeState
from spanwatch_services.store import Store

MAX_STEPS = 4_000_000  # of all the channels together; of a longer record, the latest are tried


class Passing(BaseModel):
    limit: float
    times: int = Field(description="Separated as alerts are, by a return within the limit")
    share: float = Field(description="Of the steps that have a reading")
    last: datetime | None
    is_passed_now: bool = Field(description="By the latest step")
    is_estimate: bool = Field(description="The order of the readings within a step would matter")


class LimitTrial(BaseModel):
    colour: str
    kind: str
    old: Passing | None
    new: Passing | None


class Trial(BaseModel):
    """Of one channel's changed limits. The period is null if it has no results."""

    channel: str
    start: datetime | None
    end: datetime | None
    lowest: float | None
    highest: float | None
    limits: list[LimitTrial]
    sketch: Sketch = Field(exclude=True)  # with a level for each of `drawn`
    drawn: list[str] = Field(exclude=True)  # colours


class _Steps(NamedTuple):
    instants: np.ndarray
    values: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    is_muted: np.ndarray


def trials(
    store: Store, state: BridgeState, before: Site, after: Site, changes: Sequence[Change]
) -> list[Trial]:
    names = list(dict.fromkeys(each.channel for each in changes if "." in each.key))
    steps = MAX_STEPS // max(len(names), 1)
    last, start = state.last_step, None
    if last and (last - to_moment(0)) / after.bridge.interval > steps:
        start = last - steps * after.bridge.interval
    tables = store.results_of(state.id, names, start, None)
    return [_trial(name, _steps(t), before, after) for name, t in zip(names, tables, strict=True)]


def _steps(table: pd.DataFrame) -> _Steps:
    is_read = np.isfinite(table["minimum"]) & np.isfinite(table["maximum"])
    table = table[is_read & (table["status"] != "excluded")]
    numbers = (table[name].to_numpy() for name in ("value", "minimum", "maximum"))
    is_muted = (table["status"] == "maintenance").to_numpy()
    return _Steps._make([table["time"].to_numpy("M8[ns]").view(np.int64), *numbers, is_muted])


def _trial(name: str, steps: _Steps, before: Site, after: Site) -> Trial:
    channel, has_any = after.channels[name], bool(len(steps.instants))
    span = (int(steps.instants[0]), int(steps.instants[-1])) if has_any else (0, 0)
    marks = [
        (colour, limit)
        for colour in COLOURS.values()
        for limit in (getattr(channel, colour).low, getattr(channel, colour).high)
        if limit is not None
    ]
    return Trial(
        channel=name,
        start=to_moment(span[0]) if has_any else None,
        end=to_moment(span[1]) if has_any else None,
        lowest=float(steps.lows.min()) if has_any else None,
        highest=float(steps.highs.max()) if has_any else None,
        limits=list(_changed_limits(name, steps, before, after)),
        sketch=sketch(steps.instants, steps.lows, steps.highs, span, [each for _, each in marks]),
        drawn=[colour for colour, _ in marks],
    )


def _changed_limits(name: str, steps: _Steps, before: Site, after: Site) -> Iterator[LimitTrial]:
    interval = nanoseconds(after.bridge.interval)
    for level, colour in COLOURS.items():
        for kind in KINDS:
            rules = [Rule.of(site, name, kind) for site in (before, after)]
            if len({(rule.limits[level], rule.must_last.get(level)) for rule in rules}) > 1:
                old, new = (_passing(steps, rule, level, interval) for rule in rules)
                if old or new:
                    yield LimitTrial(colour=colour, kind=kind, old=old, new=new)


def _passing(steps: _Steps, rule: Rule, level: int, interval: int) -> Passing | None:
    if np.isinf(limit := rule.limits[level]):
        return None
    instants, is_single = steps.instants, bool((steps.lows == steps.highs).all())
    # Extremes are kept as 32-bit numbers, and one that equals the limit must not pass it.
    with np.errstate(over="ignore"):
        is_beyond = _measures(steps, rule) > np.float32(limit)
    counts = is_beyond & ~steps.is_muted if level == AMBER else is_beyond.copy()
    readings, duration = rule.must_last.get(level, (1, 0))
    edges = np.flatnonzero(np.diff(counts, prepend=False, append=False)).reshape(-1, 2)
    for first, end in edges if level in rule.must_last else ():
        lasted = instants[end - 1] - instants[first] + (0 if is_single else interval)
        counts[first:end] = lasted >= duration and (end - first >= readings or not is_single)
    rows = np.flatnonzero(counts)
    was_back = (np.diff(rows) > 1) & (instants[rows[1:] - 1] - instants[rows[:-1]] >= rule.hold)
    return Passing(
        limit=rule.sign * limit,
        times=int(was_back.sum()) + bool(len(rows)),
        share=float(is_beyond.mean()) if len(instants) else 0,
        last=to_moment(instants[rows[-1]]) if len(rows) else None,
        is_passed_now=bool(is_beyond[-1:].any()),
        is_estimate=not is_single and (rule.kind == "rate" or level in rule.must_last),
    )


def _measures(steps: _Steps, rule: Rule) -> np.ndarray:
    if rule.kind != "rate":
        return steps.highs if rule.kind == "high" else -steps.lows
    rates = np.zeros(len(steps.instants), np.float32)
    rates[1:] = np.abs(np.diff(steps.values)) / np.diff(steps.instants) * HOUR
    return rates
