"""How a bridge and its channels stand now, in the words that the replay report uses."""

import math
import time
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import cast

from pydantic import BaseModel

from spanwatch.alerts import Alert
from spanwatch.monitor.screening.status import STATUSES
from spanwatch.reports.overview import Overview
from spanwatch.reports.verdict import (
    AS_EXPECTED,
    NO_DATA,
    WORST_FIRST,
    State,
    Tone,
    Verdict,
    by_urgency,
    judge,
)
from spanwatch.site.schema import Site
from spanwatch_services.console.context import Console
from spanwatch_services.console.panels import limits_of
from spanwatch_services.console.works import Works, data_time, of_site, was_ever_marked
from spanwatch_services.runtime.bridge_state import BridgeState
from spanwatch_services.store import Store

_TONES = ("bad", "warning", "neutral", "good")
_HISTORY_ONLY = State("History only", "neutral")


class ChannelStatus(BaseModel):
    name: str
    label: str
    kind: str
    unit: str
    location: str
    state: str
    tone: Tone
    sensor_state: str  # whatever alerts name it
    sensor_tone: Tone
    last_seen: datetime | None
    value: float | None  # of its last closed step; None once the channel has fallen silent
    expected: float | None
    score: float | None  # the evidence of a change that no alert has told of yet
    alert: str | None  # the id of its open structural alert
    limits: list[str]
    smallest_step: float | None  # that would be found now
    matters: float | None  # the smallest change that pages, if the site file gives it


class BridgeStatus(BaseModel):
    id: str
    name: str
    headline: str
    tone: Tone
    details: list[str]
    live: bool
    catching_up: bool
    last_reading: datetime | None
    last_step: datetime | None
    watched: int
    modelled: int
    open_alerts: list[Alert]
    works: list[Works]  # under way or planned
    channels: list[ChannelStatus]  # worst first

    @property
    def urgency(self) -> tuple[int, int, int, str]:
        waiting = [alert for alert in self.open_alerts if alert.is_waiting]
        critical = sum(alert.severity == "critical" for alert in waiting)
        return _TONES.index(self.tone), -critical, -len(waiting), self.name


@dataclass(frozen=True)
class _Present:
    """The part of an Overview that `judge` reads."""

    site: Site
    statuses: dict[str, str]
    alerts: list[Alert]


def fleet(console: Console) -> list[BridgeStatus]:
    """Worst first, without their channels."""
    problems = console.process.problems()
    statuses = [_bridge_status(console, state, problems, False) for state in console.states()]
    return sorted(statuses, key=lambda each: each.urgency)


def bridge_status(console: Console, state: BridgeState) -> BridgeStatus:
    return _bridge_status(console, state, console.process.problems(), with_channels=True)


def _bridge_status(
    console: Console, state: BridgeState, problems: dict[str, str], with_channels: bool
) -> BridgeStatus:
    site, seen = state.site, state.status.last_seen
    alerts = by_urgency(console.store.alerts(state.id, only_open=True))
    fresh = _fresh(state, time.time())
    now = data_time(state)
    coming = [each for each in of_site(console.store, site) if each.end > now]
    under_way = [each for each in coming if each.is_maintenance and each.start <= now]
    statuses = _statuses(console.store, state, fresh, under_way)
    verdict = _judge(state, statuses, alerts, state.limits.status.beyond)
    headline, tone, details = verdict.finding, verdict.tone, verdict.details
    catching_up = console.is_catching_up(state)
    if tone == "good":
        headline = "Behaving as expected"
    if state.is_behind(time.time()) and (fresh or not catching_up) and tone != "bad":
        headline, tone = "Not judged yet", "warning"
        details = ["Its detector is behind the readings. Limits are still checked.", *details]
    elif not fresh and tone == "bad":
        details = [*(alert.summary for alert in alerts[:1]), "No current readings."]
    elif not fresh and catching_up:
        headline, tone, details = "Loading history", "neutral", []
    elif not fresh:
        headline, details = "No current readings" if seen else "Waiting for its first readings", []
    if problem := _consumer_problem(console, state.id, problems):
        headline, tone, details = "Not being monitored", "bad", [problem, *details]
    return BridgeStatus(
        id=state.id,
        name=state.name,
        headline=replace(verdict, finding=headline).headline,
        tone=tone,
        details=details,
        live=state.status.live,
        catching_up=catching_up,
        last_reading=_moment(max(seen.values(), default=None)),
        last_step=state.last_step,
        watched=len(verdict.watched),
        modelled=sum(channel.is_modelled for channel in site.channels.values()),
        open_alerts=alerts,
        works=coming,
        channels=_channels(state, fresh, statuses, alerts, verdict) if with_channels else [],
    )


def _channels(
    state: BridgeState,
    fresh: set[str],
    statuses: dict[str, str],
    alerts: list[Alert],
    verdict: Verdict,
) -> list[ChannelStatus]:
    """A bridge that has only history shows the values that it ended with."""
    seen, sensors = state.status.last_seen, _judge(state, statuses, []).states
    found = verdict.states
    changes = [alert for alert in reversed(alerts) if alert.category == "structural"]
    alerted = {name: alert.id for alert in changes for name in alert.channels}
    shown = fresh if state.status.live or not seen else _fresh(state, max(seen.values()))
    steps = {name: state.current_step(name) for name in shown}

    def latest(name: str, field: str) -> float | None:
        return None if (step := steps.get(name)) is None else finite(step[field])

    def last_seen(name: str) -> datetime | None:
        """A channel that is worked out from others is as old as the stalest of them."""
        parts = [seen[part] for part in state.site.rests_on[name] if part in seen]
        return _moment(seen.get(name, min(parts, default=None)))

    def rank(name: str) -> tuple[int, float]:
        score = 0 if found[name] == AS_EXPECTED else latest(name, "score") or 0
        return WORST_FIRST.index(found[name]), -score

    def describe(name: str) -> ChannelStatus:
        channel, is_past = state.site.channels[name], name in shown and name not in fresh
        overall, sensor = (
            _HISTORY_ONLY if is_past and each == NO_DATA else each
            for each in (found[name], sensors[name])
        )
        return ChannelStatus(
            name=name,
            label=state.site.label(name),
            alert=alerted.get(name),
            limits=list(limits_of(channel)),
            kind=channel.kind,
            unit=channel.unit,
            location=channel.location,
            state=overall.words,
            tone=overall.tone,
            sensor_state=sensor.words,
            sensor_tone=sensor.tone,
            matters=channel.matters,
            last_seen=last_seen(name),
            **{key: latest(name, key) for key in ("value", "expected", "score", "smallest_step")},
        )

    return [describe(name) for name in sorted(state.site.channels, key=rank)]


def _fresh(state: BridgeState, now: float) -> set[str]:
    return {name for name in state.site.channels if state.is_fresh(name, now)}


def _statuses(
    store: Store, state: BridgeState, fresh: set[str], under_way: list[Works]
) -> dict[str, str]:
    """Maintenance counts from when it is marked or undone, and not from the next closed step."""
    statuses = {n: _status(state, n) if n in fresh else "silent" for n in state.site.channels}
    may_be_over = "maintenance" in statuses.values() and was_ever_marked(store, state.site)
    for name, channel in state.site.channels.items():
        if any(each.covers(part) for each in under_way for part in state.site.rests_on[name]):
            statuses[name] = "maintenance"
        elif statuses[name] == "maintenance" and may_be_over:
            statuses[name] = "unjudged"
        if channel.retired and channel.retired.timestamp() <= time.time():
            statuses[name] = "retired"
    if state.is_behind(time.time()):
        statuses |= {name: "unjudged" for name, status in statuses.items() if status == "ok"}
    return statuses


def _judge(
    state: BridgeState, statuses: dict[str, str], alerts: list[Alert], beyond: Collection[str] = ()
) -> Verdict:
    return judge(cast(Overview, _Present(state.site, statuses, alerts)), beyond)


def finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _status(state: BridgeState, name: str) -> str:
    """Of a channel that is reporting, for which one lost step or one spike says nothing."""
    step, modelled = state.current_step(name), state.site.channels[name].is_modelled
    if step is not None and not state.is_judged(name):
        return "unjudged"
    if step is not None and STATUSES[step["status"]] not in ("missing", "spike"):
        return STATUSES[step["status"]]
    return "learning" if modelled and (step is None or math.isnan(step["expected"])) else "ok"


def _consumer_problem(console: Console, bridge: str, problems: dict[str, str]) -> str:
    if bridge not in console.gateway.sites:
        return "Its site file is no longer given to this service."
    if problem := problems.get(f"limits of {bridge}") or problems.get("limits"):
        return f"Its limits are not being checked: {problem}."
    problem = problems.get(f"detector of {bridge}") or problems.get("the detectors")
    return f"Its detector is in trouble: {problem}." if problem else ""


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
