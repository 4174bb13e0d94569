"""The console's figures, from stored results and in UTC. None where there is nothing to draw."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from spanwatch.alerts import Alert
from spanwatch.reports.page import BLUE, RED, Figure, label
from spanwatch.reports.traces import Trace, alert_spans, rule, shading, stamp
from spanwatch.site.schema import Site
from spanwatch.site.wording import when
from spanwatch_services.console import panels, works
from spanwatch_services.store import Store

Period = tuple[datetime | None, datetime | None]
MOST_POINTS = 1200  # in each cloud of a scatter plot
MOST_THERMOMETERS = 6  # that are tried for the best match
NEARBY = timedelta(days=60)  # on either side of a change: what it is compared with


def time_figure(
    store: Store,
    site: Site,
    channel: str,
    start: datetime | None,
    end: datetime | None,
    beside: Sequence[str] = (),
) -> Figure | None:
    """A channel with its limits, and below it those `beside` it."""
    results = store.results(site.bridge.id, channel, start, end)
    if results.empty:
        return None
    series = panels.thin(results, site)
    rows = [panels.main_panel(series, site, channel, every_reading=True)]
    if series.mean["movement"].notna().any():
        rows.append(panels.movement_panel(series, site.channels[channel].unit))
    if series.mean["score"].notna().any():
        rows.append(panels.score_panel(series))
    first, last = series.mean.index[0], series.mean.index[-1] + series.width
    own = store.alerts(site.bridge.id, start=start, end=end, channel=channel)
    shapes = alert_spans(own, last) + _works(store, site, channel, first, last)
    return panels.stack(rows + _beside(store, site, beside, start, end), first, last, shapes)


def alert_period(
    alert: Alert, site: Site, latest: datetime | None = None
) -> tuple[datetime, datetime]:
    """Scaled to the change: around its onset, or as far as the `latest` step while it lasts."""
    interval = site.bridge.interval
    least = max(48 * interval, timedelta(days=2 if alert.category == "structural" else 0))
    margin = max(alert.raised - alert.onset, least)
    if latest is None:
        return alert.onset - margin, alert.raised + margin / 2
    latest = max(latest, alert.raised) + 2 * interval
    end = min(alert.cleared + margin / 2, latest) if alert.cleared else latest
    return alert.onset - max(margin, (end - alert.onset) / 2), end


def alert_figure(
    store: Store,
    site: Site,
    alert: Alert,
    period: tuple[datetime, datetime] | None = None,
    beside: Sequence[str] = (),
) -> Figure | None:
    """The most affected channel, by default around the onset, and below it those `beside` it."""
    channel, (start, end) = alert.channels[0], period or alert_period(alert, site)
    results = store.results(alert.bridge, channel, start, end)
    if results.empty or channel not in site.channels:
        return None
    series, is_change = panels.thin(results, site), alert.category == "structural"
    is_level = alert.category == "limit" and alert.type in ("high", "low")
    worst = alert.size if is_level else None
    rows = [panels.main_panel(series, site, channel, not is_change, worst)]
    if is_level:  # its step may still be open, and so not in the results
        rows[0].traces.append(_last_paged(alert))
    if is_change and series.mean["movement"].notna().any():
        rows.append(panels.movement_panel(series, site.channels[channel].unit))
    shapes = alert_spans([alert], end) + _works(store, site, channel, start, end)
    shapes.append(rule("x", stamp(alert.raised), "Raised"))
    rows += _beside(store, site, beside, start, end)
    return panels.stack(rows, max(start, min(series.mean.index[0], alert.onset)), end, shapes)


def temperature_figure(
    store: Store,
    site: Site,
    channel: str,
    period: Period,
    since: datetime,
    thermometer: str | None = None,
) -> tuple[Figure, str] | None:
    """The response against a thermometer, by default the one that it follows best.

    What came after `since` stands out, so that a changed slope or offset can be seen.
    """
    chosen = thermometer or _best_thermometer(store, site, channel, since)
    if not (chosen and (pairs := _pairs(store, site, channel, [chosen], period))):
        return None
    table, data = pairs[chosen], []
    later = table.index >= since
    for name, rows, colour in (
        ("Earlier", table[~later], f"{BLUE}55"),
        (f"Since {when(since)}", table[later], "#d9772baa"),
    ):
        rows = rows.iloc[:: len(rows) // MOST_POINTS + 1]
        points = {"x": rows["x"].tolist(), "y": rows["y"].tolist(), "name": name}
        data.append(
            {"type": "scatter", "mode": "markers", "marker": {"color": colour, "size": 4}} | points
        )
    layout = {
        "xaxis": {"title": {"text": _titled(site, chosen)}},
        "yaxis": {"title": {"text": _titled(site, channel)}},
        "legend": {"itemsizing": "constant"},
        "showlegend": True,
    }
    return {"data": data, "layout": layout}, chosen


def thermometers(site: Site) -> list[str]:
    return [site.names[index] for index in site.indices("temperature")]


def _best_thermometer(store: Store, site: Site, channel: str, since: datetime) -> str | None:
    names = thermometers(site)[:MOST_THERMOMETERS]
    pairs = _pairs(store, site, channel, names, (since - NEARBY, since + NEARBY))

    def merit(name: str) -> tuple[bool, float]:
        """One that has gone out of use would hide what has changed."""
        return pairs[name].index[-1] >= since, np.nan_to_num(abs(pairs[name].corr().iloc[0]["y"]))

    return max(pairs, key=merit, default=next(iter(names), None))


def _pairs(
    store: Store, site: Site, channel: str, names: list[str], period: Period
) -> dict[str, pd.DataFrame]:
    """The channel as `y` against each of these as `x`, if they have sound steps in common."""
    response, *others = map(_sound, store.results_of(site.bridge.id, [channel, *names], *period))
    pairs = {
        name: pd.DataFrame({"x": values.reindex(response.index), "y": response}).dropna()
        for name, values in zip(names, others, strict=True)
    }
    return {name: table for name, table in pairs.items() if len(table) > 2}


def _beside(
    store: Store, site: Site, names: Sequence[str], start: datetime | None, end: datetime | None
) -> list[panels.Panel]:
    tables = store.results_of(site.bridge.id, names, start, end)
    return [
        panels.side_panel(panels.thin(table, site, panels.SIDE_COLUMNS), site, name)
        for name, table in zip(names, tables, strict=True)
        if not table.empty
    ]


def _works(store: Store, site: Site, channel: str, start: datetime, end: datetime) -> list[Trace]:
    own = [each for each in works.of_site(store, site) if each.covers(channel)]
    spans = [(each.start, each.end) for each in own if each.start < end and each.end > start]
    return shading(spans, "Works", "#3aa6b9")


def _last_paged(alert: Alert) -> Trace:
    report = alert.last_paged
    point = {"x": [stamp(report.time)], "y": [report.size], "marker": {"color": RED, "size": 9}}
    return {"type": "scatter", "mode": "markers", "name": "Reported"} | point


def _sound(results: pd.DataFrame) -> pd.Series:
    values = pd.Series(results["value"].to_numpy(), pd.DatetimeIndex(results["time"]))
    return values[panels.sound(results).to_numpy()]


def _titled(site: Site, name: str) -> str:
    unit = site.channels[name].unit
    return label(f"{site.label(name)} ({unit})" if unit else site.label(name))
