"""The report of a replay: verdict, alerts, channels, principal components and availability."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import pandas as pd

from spanwatch.alerts import Alert
from spanwatch.reports import figures
from spanwatch.reports.overview import PLOTTED, Overview, thin_results
from spanwatch.reports.page import Figure, render
from spanwatch.reports.phrases import duration, figure_in, kind_of, sizes
from spanwatch.reports.verdict import (
    GROUPS,
    WORST_FIRST,
    State,
    Verdict,
    by_urgency,
    group_of,
    judge,
    tone_of,
)
from spanwatch.sensitivity import stated_within
from spanwatch.site.schema import Channel, Site
from spanwatch.site.wording import counted, listed, located, when

MOST_CARDS = 10  # alerts shown in full; the others are rows of a table
MOST_ROWS = 2000
MOST_PLOTS = 8  # channels plotted at once; the others are plotted when chosen

_UNUSED = {
    "rejected": "Readings rejected as error codes or impossible values",
    "late": "Readings that came after their step had closed",
    "repeated": "Readings that were repeats",
    "set_aside": "Rows set aside for a wrong clock",
}


@dataclass(frozen=True)
class _ChannelView:
    name: str
    channel: Channel
    state: State
    stated: dict[str, str]
    usable: float
    figure: Figure


def render_report(
    overview: Overview, results: Path, sources: Sequence[str], notes: Sequence[str] = ()
) -> str:
    """The page. `results` is the replay's Parquet file, from which alerts get their close-ups."""
    site, verdict, alerts = overview.site, judge(overview), by_urgency(overview.alerts)
    assert overview.start is not None
    assert overview.end is not None
    usable = figures.usable_shares(overview.availability)
    channels = _channel_views(overview, verdict, usable)
    pressing = [a for a in alerts if not a.cleared or group_of(a) in ("structural", "limit")]
    unused = [f"{text}: {n:,}." for key, text in _UNUSED.items() if (n := overview.counts[key])]
    return render(
        "monitoring.html",
        site.bridge.name or site.bridge.id,
        site=site,
        overview=overview,
        sources=sources,
        notes=[*notes, *overview.notes, *unused],
        verdict=verdict,
        tally={name: [a for a in alerts if group_of(a) == name] for name in GROUPS},
        cards=[(alert, _close_up(alert, site, results)) for alert in pressing[:MOST_CARDS]],
        alerts=alerts,
        most_rows=MOST_ROWS,
        timeline=figures.timeline_figure(alerts, overview.start, overview.end),
        channels=channels,
        anchors={view.name: f"channel-{site.index[view.name]}" for view in channels},
        most_plots=MOST_PLOTS,
        horizon=stated_within(site),
        pca=_pca(overview),
        usable=usable.mean(),
        availability=figures.availability_figure(overview.availability, site.names),
        availability_colours=figures.AVAILABILITY_COLOURS,
        counted=counted,
        duration=duration,
        figure_in=figure_in,
        group_of=group_of,
        kind_of=kind_of,
        sizes=sizes,
        tone_of=tone_of,
        listed=listed,
        located=located,
        when=when,
    )


def _channel_views(overview: Overview, verdict: Verdict, usable: pd.Series) -> list[_ChannelView]:
    views, alerts = [], by_urgency(overview.alerts)
    alerted = [name for alert in alerts if not alert.cleared for name in alert.channels]
    for name in dict.fromkeys([*alerted, *overview.site.names]):
        channel = overview.site.channels[name]
        if not channel.is_modelled:
            continue
        own = [alert for alert in alerts if name in alert.channels]
        figure = figures.channel_figure(overview.results.channel(name), channel.unit, own)
        step, drift, coefficient = overview.stated.loc[[name]].to_numpy()[0]
        watched = name in verdict.watched  # no change of any size is found in the others
        stated = {
            "Smallest step": figure_in(step if watched else None, channel.unit),
            "Smallest drift": figure_in(drift if watched else None, f"{channel.unit}/day"),
            "Thermal coefficient": figure_in(coefficient, f"{channel.unit}/°C"),
        }
        state = verdict.states[name]
        views.append(_ChannelView(name, channel, state, stated, usable[name], figure))
    return sorted(views, key=lambda view: WORST_FIRST.index(view.state))


def _close_up(alert: Alert, site: Site, results: Path) -> Figure | None:
    name = alert.channels[0]
    if not site.channels[name].is_response:
        return None
    margin = max(alert.raised - alert.onset, timedelta(days=7), 30 * site.bridge.interval)
    stretch = [("time", ">=", alert.onset - 1.5 * margin), ("time", "<=", alert.raised + margin)]
    columns = ["time", "channel", "status", *(each for each in PLOTTED if each != "set_aside")]
    table = pd.read_parquet(results, columns=columns, filters=[("channel", "==", name), *stretch])
    if table.empty:
        return None
    series = thin_results(table, site).channel(name)
    return figures.alert_figure(series, site.channels[name].unit, alert)


def _pca(overview: Overview) -> dict[str, Any] | None:
    """The scores, and the channels that have made up most of Q in its last tenth."""
    responses = [name for name, channel in overview.site.channels.items() if channel.is_response]
    if not responses:
        return None
    series = overview.results.channel(responses[0])
    explained = series.mean["pca_explained"].dropna()
    if explained.empty:
        return None
    since = explained.index[int(0.9 * len(explained))]
    parts = pd.Series(
        {n: overview.results.channel(n).mean["pca_contribution"][since:].sum() for n in responses}
    )
    structural = [alert for alert in overview.alerts if alert.category == "structural"]
    return {
        "figure": figures.pca_figure(series, structural),
        "explained": explained.iloc[-1],
        "since": since,
        "shares": (parts / parts.sum()).dropna().nlargest(6).to_dict(),
    }
