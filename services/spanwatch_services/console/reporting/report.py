"""A period's report: its verdict, and all that it says in words and figures."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from typing import cast, get_args

import numpy as np
from pydantic import BaseModel

from spanwatch.alerts import Alert
from spanwatch.common.grid import to_instant, to_moment
from spanwatch.monitor.screening.status import MISSING, SPIKE, STATUSES
from spanwatch.reports.overview import Overview
from spanwatch.reports.verdict import Tone, Verdict, judge
from spanwatch.site.schema import RESPONSES, Kind, Site
from spanwatch.site.wording import counted, listed, when
from spanwatch_services.console import audit, works
from spanwatch_services.console.local import Local
from spanwatch_services.console.reporting import hindsight, remarks
from spanwatch_services.console.totals import ChannelTotals, totals
from spanwatch_services.runtime.bridge_state import PATIENCE_STEPS, BridgeState, longest_wait
from spanwatch_services.runtime.days import Days
from spanwatch_services.store import Store, comments, periods, series

MOST_LISTED = 200  # alerts on the page, and actions
WELL_COVERED = 0.9  # of the period; with less, the verdict says how much had readings
_KINDS = (*RESPONSES, *get_args(Kind))  # the structure first


class ChannelLine(ChannelTotals):
    label: str
    kind: str
    unit: str
    state: str  # at the end of the period
    tone: Tone


class Report(BaseModel):
    """Its own words have the site's times and labels. Alerts and actions are as in the API."""

    bridge: str
    name: str
    first: date
    last: date
    zone: str
    start: datetime
    end: datetime
    headline: str
    tone: Tone
    details: list[str]
    available: float | None  # the mean over the channels
    comment: comments.Comment | None
    alerts: list[Alert]  # as they stood at the end, the most urgent first
    remarks: dict[str, str]  # on some of them, by id
    channels: list[ChannelLine]
    works: list[works.Works]
    actions: list[audit.Line]  # the latest 200
    action_count: int

    @property
    def days(self) -> Days:
        return Days(self.first, self.last)


@dataclass(frozen=True)
class _Then:
    """The part of an Overview that `judge` reads."""

    site: Site
    statuses: dict[str, str]
    alerts: list[Alert]


def compile_report(store: Store, state: BridgeState, days: Days) -> Report:
    site, local, (start, end) = state.site, Local(state.site), days.span(state.site)
    in_use = {name for name, each in site.channels.items() if (each.retired or end) > start}
    figures = {each.name: each for each in totals(store, state, start, end) if each.name in in_use}
    alerts = hindsight.alerts_then(store, state, start, end)
    verdict = _verdict(store, state, start, end, alerts, list(figures.values()))
    shares = [each.available for each in figures.values() if each.available is not None]
    newest = comments.versions(store.database, state.id, days)[:1]
    actions, action_count = hindsight.actions_then(store, state, start, end, MOST_LISTED)

    def remark(alert: Alert) -> str:
        own = figures.get(alert.channels[0])
        said = [remarks.on_extreme(store, state, alert, own, start)] if own else []
        return " ".join([*said, remarks.on_withdrawal(alert, store.alert(alert.id))]).strip()

    def line(each: ChannelTotals) -> ChannelLine:
        channel, (words, tone) = site.channels[each.name], verdict.states[each.name]
        described = {"label": site.label(each.name), "kind": channel.kind, "unit": channel.unit}
        return ChannelLine(**dict(each), **described, state=words, tone=tone)

    return Report(
        bridge=state.id,
        name=state.name,
        first=days.first,
        last=days.last,
        zone=local.zone_name,
        start=start,
        end=end,
        headline=local.text(verdict.headline),
        tone=verdict.tone,
        details=[local.text(each) for each in verdict.details],
        available=sum(shares) / len(shares) if shares else None,
        comment=next((each for each in newest if each.text), None),
        alerts=alerts,
        remarks={a.id: local.text(text) for a in alerts[:MOST_LISTED] if (text := remark(a))},
        channels=sorted(map(line, figures.values()), key=lambda each: _KINDS.index(each.kind)),
        works=[
            each for each in works.of_site(store, site) if each.start < end and each.end > start
        ],
        actions=actions,
        action_count=action_count,
    )


def _verdict(
    store: Store,
    state: BridgeState,
    start: datetime,
    end: datetime,
    alerts: list[Alert],
    figures: list[ChannelTotals],
) -> Verdict:
    """Good only if the period was watched throughout, and nothing that pages happened in it."""
    site, now = state.site, datetime.now(UTC)
    with store.database.reading() as db:
        last_step = periods.last_step_before(db, state.id, site.names, to_instant(end))
    reached = min(to_moment(last_step) + site.bridge.interval, end) if last_step else start
    statuses = _statuses(store, state, reached) if reached > start else {}
    statuses |= {n: "retired" for n, each in site.channels.items() if (each.retired or end) < end}
    # Closing a limit alert does not bring its channel back within the limit.
    beyond = {a.channels[0] for a in alerts if a.category == "limit" and not a.ending}
    then = _Then(site, statuses, [alert for alert in alerts if not alert.cleared])
    verdict = judge(cast(Overview, then), sorted(beyond & site.channels.keys()))
    finding, tone, details = verdict.finding, verdict.tone, list(verdict.details)
    if tone == "good":
        finding = f"Behaving as expected {'so far' if end > now else 'at the end of the period'}"

    watched = [each for each in figures if site.channels[each.name].is_modelled] or figures
    covered = max((each.available or 0 for each in watched), default=0)
    allowed = max(timedelta(days=1), PATIENCE_STEPS * site.bridge.interval)
    caveats = []
    if all(each.minimum is None for each in figures):
        words = "This period has not begun" if start > now else "No readings in this period"
        if tone == "bad":
            caveats.append(words[0].lower() + words[1:])
        else:
            finding, tone, details = words, "warning", ["Nothing can be said of the bridge in it."]
    elif min(end, now) - reached > allowed:
        finding = "Behaving as expected" if tone == "good" else finding
        caveats.append(f"results stop on {when(reached)}")
    elif covered < WELL_COVERED:
        caveats.append(f"at most {covered:.0%} of the period has sound readings")
    grave = (a for a in then.alerts if a.category == "sensor" and a.severity == "critical")
    details += [alert.summary for alert in grave][:3]
    if over := [alert for alert in alerts if _came_and_went(alert)]:
        caveats.append(f"{counted(len(over), 'earlier alert')} now closed")
        details += [f"Closed on {when(a.cleared or end)}: {a.summary}" for a in over[:3]]
    if lost := [
        site.label(e.name) for e in watched if covered and (e.available or 0) < covered / 2
    ]:
        details.append(f"Without sound readings for most of the time: {listed(lost, 5)}.")
    if state.is_revising:
        details.append("The record is being judged again, so this report may still change.")
    tone = "warning" if caveats and tone == "good" else tone
    return replace(verdict, finding="; ".join([finding, *caveats]), tone=tone, details=details)


def _came_and_went(alert: Alert) -> bool:
    """A structural or limit alert that is over, and was not found to be false."""
    is_false = alert.resolution == "withdrawn" or (
        alert.closing is not None and alert.closing.action == "dismiss"
    )
    is_pressing = alert.category in ("structural", "limit") and not alert.is_notice
    return bool(alert.cleared) and is_pressing and not is_false


def _statuses(store: Store, state: BridgeState, moment: datetime) -> dict[str, str]:
    """Each channel's last before the moment. One lost step or one spike says nothing."""
    site, found = state.site, {}
    slowest = max(state.status.spacing.values(), default=0)
    since = moment - timedelta(seconds=longest_wait(site) + PATIENCE_STEPS * slowest)
    with store.database.reading() as db:
        read = series.read(db, state.id, site.names, to_instant(since), to_instant(moment))
        for name, records in zip(site.names, read, strict=True):
            telling = records["status"][~np.isin(records["status"], (MISSING, SPIKE))]
            found[name] = STATUSES[telling[-1]] if len(telling) else "silent"
    return found
