"""All that an engineer needs to decide an alert."""

import re
from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel

from spanwatch.alerts import Alert
from spanwatch.commands import Acknowledge, Command, Dismiss, Exclude, Maintenance, Rebaseline
from spanwatch.monitor.incidents.advice import inspection
from spanwatch.monitor.ledger.decisions import candidates
from spanwatch.reports.page import Figure
from spanwatch.site.schema import Site
from spanwatch_services.console import audit, circumstances, plots, works
from spanwatch_services.console.local import whole_word
from spanwatch_services.runtime.bridge_state import BridgeState
from spanwatch_services.store import Store

View = Literal["whole", "onset"]
MOST_NEIGHBOURS = 4
MOST_EARLIER = 5


class Offer(BaseModel):
    """A response that fits the alert, ready to be sent with a name and a note."""

    command: Command
    closes: list[Alert]
    others: list[Alert]  # that it would close too, if its `alerts` named them


class Briefing(BaseModel):
    alert: Alert
    advice: str  # its own; past a limit, also what to inspect for that kind of channel
    thermometer: str | None  # that its first channel follows best
    neighbours: list[str]  # its other channels, then those that its evidence cites
    circumstances: list[circumstances.Circumstance]
    earlier: list[Alert]  # of its category and on its first channel, the latest first
    offers: list[Offer]
    actions: list[audit.Line]

    @property
    def beside(self) -> list[str]:
        return [*filter(None, [self.thermometer]), *self.neighbours]


def brief(store: Store, state: BridgeState, alert: Alert) -> tuple[Briefing, Figure | None]:
    """With the plot of its channel against that thermometer."""
    site, channel = state.site, alert.channels[0]
    scatter, thermometer, advice = None, None, alert.advice
    if channel in site.channels and site.channels[channel].is_response:
        end = alert.cleared or alert.raised + plots.NEARBY
        period = alert.onset - plots.NEARBY, max(end, alert.raised + site.bridge.interval)
        found = plots.temperature_figure(store, site, channel, period, alert.onset)
        scatter, thermometer = found or (None, None)
        if alert.category == "limit":
            advice = f"{advice} {inspection(site, channel)}".strip()
    like = store.alerts(alert.bridge, end=alert.raised, category=alert.category, channel=channel)
    briefing = Briefing(
        alert=alert,
        advice=advice,
        thermometer=thermometer,
        neighbours=[name for name in cited(site, alert) if name != thermometer][:MOST_NEIGHBOURS],
        circumstances=circumstances.around(store, site, alert, thermometer),
        earlier=like[::-1][:MOST_EARLIER],
        offers=[] if alert.cleared else _offers(store, state, alert),
        actions=audit.about(store, site, alert),
    )
    return briefing, scatter


def period_of(state: BridgeState, alert: Alert, view: View) -> tuple[datetime, datetime]:
    whole = plots.alert_period(alert, state.site, state.last_step or alert.raised)
    if view == "whole":
        return whole
    start, end = plots.alert_period(alert, state.site)
    return start, min(end, whole[1])


def cited(site: Site, alert: Alert) -> list[str]:
    """An alert keeps its evidence only as words, which name channels by name or by label."""
    text = " ".join([alert.summary, *alert.evidence])
    places = {}
    for name, channel in site.channels.items():
        words = [each for each in (name, channel.label, *channel.formerly) if each and each in text]
        if words and not name.isdigit() and (found := re.search(whole_word(*words), text)):
            places[name] = found.start()
    names = dict.fromkeys([*alert.channels, *sorted(places, key=places.__getitem__)])
    return [name for name in list(names)[1:] if name in site.channels]


def _offers(store: Store, state: BridgeState, alert: Alert) -> list[Offer]:
    site, still_open = state.site, store.open_alerts(alert.bridge)
    channels = tuple(name for name in alert.channels if name in site.channels)
    until = max(works.data_time(state), alert.raised) + max(
        site.bridge.interval, timedelta(hours=1)
    )
    commands: list[Command] = [Acknowledge(alert=alert.id, stage=alert.stage)]
    if alert.category in ("structural", "sensor") and alert.type != "disputed":
        commands.append(Rebaseline(since=alert.onset, channels=alert.channels))
    commands.append(Maintenance(start=alert.onset, end=until, channels=alert.channels))
    if channels and alert.type not in ("silent", "not_current", "gauges_lost"):
        commands.append(Exclude(start=alert.onset, end=until, channels=channels))
    commands.append(Dismiss(alert=alert.id, stage=alert.stage))

    def offer(command: Command) -> Offer:
        touched = [] if command.action == "acknowledge" else candidates(command, still_open, site)
        closes = [each for each in touched if each.id == alert.id]
        if isinstance(command, Rebaseline | Maintenance):
            named = {"alerts": tuple(each.id for each in closes), "stage": alert.stage}
            command = command.model_copy(update=named)
        others = [each for each in touched if each.id != alert.id]
        return Offer(command=command, closes=closes, others=others)

    return [offer(command) for command in commands]
