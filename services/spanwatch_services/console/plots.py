"""The console's figures, from stored results. A figure is None where there is nothing to draw."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from spanwatch.alerts import Alert
from spanwatch.reports import figures
from spanwatch.reports.overview import PCA, thin_results
from spanwatch.reports.page import AMBER, BLUE, INK, RED, Figure, label
from spanwatch.reports.thinning import Thinned, Thinner
from spanwatch.reports.traces import alert_spans, band, line, panels, rule, stamp
from spanwatch.site.schema import Site
from spanwatch_services.store import Store

BINS = 1000
MOST_POINTS = 1200  # in each cloud of a scatter plot
MOST_THERMOMETERS = 6  # that are tried for the best match


def time_figure(
    store: Store, site: Site, channel: str, start: datetime | None, end: datetime | None
) -> Figure | None:
    results = store.results(site.bridge.id, channel, start, end)
    if results.empty:
        return None
    own = store.alerts(site.bridge.id, start=start, end=end, channel=channel)
    if results["expected"].isna().all():
        return _measured_figure(results, site, channel, own)
    return figures.channel_figure(_thin(results, site), site.channels[channel].unit, own)


def alert_figure(store: Store, site: Site, alert: Alert) -> Figure | None:
    """From as long before the onset as it took to raise the alert, and at least a week."""
    channel, interval = alert.channels[0], site.bridge.interval
    margin = max(alert.raised - alert.onset, timedelta(days=7), 30 * interval)
    end = min(alert.cleared or alert.raised + 4 * margin, alert.raised + 4 * margin) + margin / 2
    results = store.results(alert.bridge, channel, alert.onset - margin, end)
    if results.empty or channel not in site.channels:
        return None
    if alert.category == "structural" and results["movement"].notna().any():
        return figures.alert_figure(_thin(results, site), site.channels[channel].unit, alert)
    if alert.category != "limit" and results["expected"].notna().any():
        return figures.channel_figure(_thin(results, site), site.channels[channel].unit, [alert])
    figure = _measured_figure(results, site, channel, [alert])
    if alert.type in ("high", "low"):  # its step may still be open, and so not in the results
        point = {"x": [stamp(alert.raised)], "y": [alert.size], "marker": {"color": RED, "size": 9}}
        figure["data"].append({"type": "scatter", "mode": "markers", "name": "Worst"} | point)
        figure["layout"]["xaxis"]["autorange"] = True
    return figure


def temperature_figure(
    store: Store,
    site: Site,
    channel: str,
    period: tuple[datetime | None, datetime | None],
    since: datetime,
    thermometer: str | None = None,
) -> tuple[Figure, str] | None:
    """The response against a thermometer, by default the one that it follows best.

    What came after `since` stands out, so that a changed slope or offset can be seen.
    """
    names = [thermometer] if thermometer else thermometers(site)[:MOST_THERMOMETERS]
    response, *others = map(_sound, store.results_of(site.bridge.id, [channel, *names], *period))
    pairs = {
        name: pd.DataFrame({"x": values.reindex(response.index), "y": response})
        for name, values in zip(names, others, strict=True)
    }
    pairs = {name: both for name, table in pairs.items() if len(both := table.dropna()) > 2}
    if not pairs:
        return None

    def merit(name: str) -> tuple[bool, float]:
        """One that has long been out of use would hide what has changed."""
        return pairs[name].index[-1] >= since, np.nan_to_num(abs(pairs[name].corr().iloc[0]["y"]))

    chosen = max(pairs, key=merit)
    table, data = pairs[chosen], []
    later = table.index >= since
    for name, rows, colour in (
        ("Earlier", table[~later], f"{BLUE}55"),
        (f"Since {since:%Y-%m-%d %H:%M}", table[later], "#d9772baa"),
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


def _sound(results: pd.DataFrame) -> pd.Series:
    values = pd.Series(results["value"].to_numpy(), pd.DatetimeIndex(results["time"]))
    return values[results["status"].isin(("ok", "learning")).to_numpy()]


def _thin(results: pd.DataFrame, site: Site) -> Thinned:
    table = results.assign(channel="", **dict.fromkeys(PCA, np.nan))
    return thin_results(table, site, BINS).channel("")


def _measured_figure(results: pd.DataFrame, site: Site, name: str, alerts: list[Alert]) -> Figure:
    """With no model: the values, the extremes of the raw readings, and the limits."""
    thinner = Thinner(("value", "minimum", "maximum"), site.bridge.interval, BINS)
    thinner.add(results.assign(channel=""))
    series, channel = thinner.channel(""), site.channels[name]
    start, end = series.mean.index[0], series.mean.index[-1] + series.width
    shapes = alert_spans(alerts, end)
    for level, limit, colour in (("Amber", channel.amber, AMBER), ("Red", channel.red, RED)):
        style = {"line": {"color": colour, "width": 1.5, "dash": "dash"}}
        for side, value in (("high", limit.high), ("low", limit.low)):
            shapes += [] if value is None else [rule("y", value, f"{level} {side}") | style]
    # Plotly fills wrongly round a gap, so there the band goes on with no width.
    bridged = series.mean["value"].interpolate(limit_area="inside")
    low, high = series.low["minimum"].fillna(bridged), series.high["maximum"].fillna(bridged)
    data = [
        *band(low, high, "Extremes", f"{INK}22"),
        line(series.mean["value"], "Measured", INK, 1),
    ]
    layout = panels({_titled(site, name): 1}, start, end) | {"shapes": shapes}
    return {"data": data, "layout": layout}


def _titled(site: Site, name: str) -> str:
    unit = site.channels[name].unit
    return label(f"{name} ({unit})" if unit else name)
