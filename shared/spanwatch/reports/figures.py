"""The figures of a monitor's results, for any page. Each is plotly's JSON; times are UTC."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
import pandas as pd

from spanwatch.alerts import Alert
from spanwatch.reports.page import AMBER, BLUE, GREEN, INK, MUTED, Figure, label
from spanwatch.reports.thinning import Thinned, Thinner
from spanwatch.reports.traces import (
    EXPECTED,
    GROUP_COLOURS,
    SET_ASIDE,
    Trace,
    alert_spans,
    band,
    extremes,
    line,
    panels,
    rule,
    stamp,
    time_axis,
)
from spanwatch.reports.verdict import group_of
from spanwatch.site.wording import listed

AVAILABILITY_COLOURS = {
    "Sound": "#7fbfa5",
    "Learning": "#a9cbe6",
    "Maintenance": "#b9a3d1",
    "Missing": "#e6ebef",
    "Faulty": AMBER,
    "Partly lost": "#cde5da",
}
MOSTLY_THERE = 0.9  # a bin with a smaller share of usable steps is partly lost
_BAND = "#1b6ca838"
_REACH = 1.5  # of the readings' range: a limit further off than this is left off the scale
_HEADROOM = {"t": 28}  # for the toolbar, where no legend makes room for it


def channel_figure(series: Thinned, unit: str, alerts: Sequence[Alert] = ()) -> Figure:
    """Measured against expected; below it the residual, the movement and the alarm score."""
    rows = {
        _titled("Residual", unit): line(extremes(series, "residual"), "Residual", MUTED, 0.8),
        _titled("Movement", unit): line(series.mean["movement"], "Movement", GREEN),
        "Score": line(series.high["score"], "Score", MUTED, 0.8),
    }
    if series.mean["movement"].isna().all():  # traffic has none
        del rows[_titled("Movement", unit)]
    figure = _stacked(series, unit, rows, alerts)
    figure["layout"]["shapes"].append(rule(f"y{len(rows) + 1}", 1))
    return figure


def alert_figure(series: Thinned, unit: str, alert: Alert) -> Figure:
    """The stretch around an alert, on its most affected channel."""
    movement = line(extremes(series, "movement"), "Movement", GREEN)
    figure = _stacked(series, unit, {_titled("Movement", unit): movement}, [alert])
    figure["layout"]["shapes"].append(rule("x", stamp(alert.raised), "Raised"))
    return figure


def timeline_figure(alerts: Sequence[Alert], start: datetime, end: datetime) -> Figure:
    """A lane for each category and one for notices, with a bar for as long as each lasted."""
    data = []
    for group, colour in GROUP_COLOURS.items():
        if own := [alert for alert in alerts if group_of(alert) == group]:
            spans = [((alert.cleared or end) - alert.onset).total_seconds() for alert in own]
            data.append(
                {
                    "type": "bar",
                    "orientation": "h",
                    "y": [f"{group.capitalize()} "] * len(own),
                    "base": [stamp(alert.onset) for alert in own],
                    "x": [1000 * seconds for seconds in spans],
                    "hovertext": [
                        f"{a.onset:%Y-%m-%d} {a.type}: {label(listed(a.channels))}" for a in own
                    ],
                    "hoverinfo": "text",
                    "marker": {"color": f"{colour}99", "line": {"color": colour, "width": 1}},
                }
            )
    layout = {
        "xaxis": time_axis(start, end),
        "yaxis": {"autorange": "reversed"},
        "margin": _HEADROOM | {"b": 36},  # for the year under a date
    }
    return {"data": data, "layout": layout | {"barmode": "overlay", "showlegend": False}}


def pca_figure(series: Thinned, alerts: Sequence[Alert] = ()) -> Figure:
    """The highest T² and Q in each bin, and their limits. Every response's series holds them."""
    start, end = _span(series)
    layout = panels({"T²": 1.5, "Q": 1.5}, start, end)
    layout["margin"] |= _HEADROOM
    data = [
        line(series.high["pca_t2"], "T²", BLUE, 1, showlegend=False),
        line(series.high["pca_q"], "Q", INK, 1, showlegend=False, yaxis="y2"),
        line(series.high["pca_t2_limit"], "Limit", AMBER, 1.5),
        line(series.high["pca_q_limit"], "Limit", AMBER, 1.5, showlegend=False, yaxis="y2"),
    ]
    return {
        "data": data,
        "layout": layout | {"shapes": alert_spans(alerts, end), "showlegend": True},
    }


def availability_figure(availability: Thinner, names: Sequence[str]) -> Figure:
    """A row for each channel, coloured by what became of most of its steps in each bin."""
    rows = [availability.channel(name) for name in names]
    shares = np.nan_to_num(np.stack([row.mean.to_numpy() for row in rows]))  # channel, bin, group
    codes, usable = shares.argmax(axis=2), shares[..., :2].sum(axis=2)
    last = len(AVAILABILITY_COLOURS) - 1
    codes[(codes < 2) & (usable < MOSTLY_THERE)] = last
    start, end = _span(rows[0])
    heatmap = {
        "type": "heatmap",
        "z": codes,
        "x0": stamp(start + rows[0].width / 2),
        "dx": rows[0].width.total_seconds() * 1000,
        "zmin": 0,
        "zmax": last,
        "colorscale": [[n / last, c] for n, c in enumerate(AVAILABILITY_COLOURS.values())],
        "showscale": False,
        "ygap": 2,
        "hoverinfo": "x",
    }
    ticks = [
        f"{label(_shortened(name))}  <b>{np.floor(100 * share):.0f}%</b> "
        for name, share in usable_shares(availability)[list(names)].items()
    ]
    layout = {
        "xaxis": time_axis(start, end) | {"side": "top", "showgrid": False},
        "margin": {"t": 60},
        "yaxis": {
            "tickvals": list(range(len(names))),
            "ticktext": ticks,
            "autorange": "reversed",
            "showgrid": False,
            "fixedrange": True,
        },
    }
    return {"data": [heatmap], "layout": layout}


def usable_shares(availability: Thinner) -> pd.Series:
    """The share of each channel's steps that have a sound reading."""
    return availability.means()[["sound", "learning"]].sum(axis="columns").round(9)


def modelled_traces(series: Thinned) -> list[Trace]:
    """Where nothing was read, the band has no width: it would only flood the plot."""
    expected = series.mean["expected"]
    is_read = series.mean[["value", "set_aside"]].notna().any(axis="columns")
    lower, upper = series.low["lower"], series.high["upper"]
    data = [
        *band(lower.where(is_read, expected), upper.where(is_read, expected), "95% band", _BAND),
        line(expected, "Expected", EXPECTED, 1.5),
        line(extremes(series, "value"), "Measured", INK, 0.9, opacity=0.85),
    ]
    if series.mean["set_aside"].notna().any():
        data.append(line(extremes(series, "set_aside"), "Set aside", SET_ASIDE, 1.2))
    return data


def readings_scale(
    series: Thinned, *others: pd.Series, near: Sequence[float] = ()
) -> tuple[float, float] | None:
    """A range for what was measured and expected, which a band that widens in a gap does not set.

    It takes in the `others`, and those levels `near` it that do not flatten the readings.
    """
    is_read = series.mean["value"].notna()
    expected = series.mean["expected"][is_read]
    values = pd.concat([series.low["value"], series.high["value"], expected, *others]).dropna()
    if values.empty:
        return None
    low, high = float(values.min()), float(values.max())
    reach = _REACH * (high - low) or np.inf
    levels = [level for level in near if low - reach <= level <= high + reach]
    low, high = min([low, *levels]), max([high, *levels])
    widths = (series.high["upper"] - series.low["lower"])[is_read].dropna()
    usual = min(widths.median() / 2, high - low) if len(widths) else 0
    margin = max(0.08 * (high - low), usual)
    return (low - margin, high + margin) if margin else None


def _stacked(series: Thinned, unit: str, rows: dict[str, Trace], alerts: Sequence[Alert]) -> Figure:
    data = modelled_traces(series)
    for number, trace in enumerate(rows.values(), 2):
        data.append(trace | {"yaxis": f"y{number}", "showlegend": False})
    start, end = _span(series)
    layout = panels({_titled("Value", unit): 2.2} | dict.fromkeys(rows, 1.0), start, end)
    if scale := readings_scale(series, series.low["set_aside"], series.high["set_aside"]):
        layout["yaxis"]["range"] = scale
    return {"data": data, "layout": layout | {"shapes": alert_spans(alerts, end)}}


def _span(series: Thinned) -> tuple[datetime, datetime]:
    return series.mean.index[0], series.mean.index[-1] + series.width


def _titled(quantity: str, unit: str) -> str:
    return f"{quantity}<br>{label(unit)}" if unit else quantity


def _shortened(name: object, most: int = 32) -> str:
    text = str(name)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-most // 2 :]}"
