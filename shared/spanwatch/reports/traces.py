"""Plotly traces of thinned series, packed so that hundreds of plots fit in one page."""

import base64
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.alerts import Alert
from spanwatch.reports.page import AMBER, GRID, INK, MUTED, RED
from spanwatch.reports.thinning import Thinned
from spanwatch.reports.verdict import group_of

Trace = dict[str, Any]

EXPECTED, SET_ASIDE = "#4a9fe0", "#c77700"
_FEW_POINTS = 300
GROUP_COLOURS = {
    "structural": RED,
    "limit": "#8a5fb0",
    "sensor": AMBER,
    "traffic": "#3aa6b9",
    "notice": MUTED,
}


def line(series: pd.Series, name: str, colour: str, width: float = 1.2, **extra: Any) -> Trace:
    """A line through a series with an evenly spaced DatetimeIndex."""
    known = np.pad(series.notna().to_numpy(), 1)
    alone = known[1:-1] & ~known[:-2] & ~known[2:]  # a line cannot show these
    times = series.index
    return {
        "type": "scatter",
        "name": name,
        "x0": stamp(times[0]),
        "dx": (times[1] - times[0]).total_seconds() * 1000 if len(times) > 1 else 1,
        "y": _packed(series.to_numpy(float)),
        "mode": "lines+markers" if alone.any() else "lines",
        "line": {"color": colour, "width": width},
        "marker": {"color": colour, "size": 2 if len(times) > _FEW_POINTS else 4},
    } | extra


def extremes(series: Thinned, column: str) -> pd.Series:
    """Each bin's lowest and highest value, in the order that the trend suggests."""
    if not series.is_thinned:
        return series.mean[column]
    pairs = np.column_stack([series.low[column], series.high[column]])
    falling = (series.mean[column].shift(-1) < series.mean[column].shift(1)).to_numpy()
    pairs[falling] = pairs[falling, ::-1]
    times = pd.date_range(series.mean.index[0], periods=pairs.size, freq=series.width / 2)
    return pd.Series(pairs.ravel(), times)


def band(lower: pd.Series, upper: pd.Series, name: str, colour: str) -> list[Trace]:
    shared: Trace = {"mode": "lines", "hoverinfo": "skip", "legendgroup": name}
    return [
        line(lower, name, colour, 0, showlegend=False, **shared),
        line(upper, name, colour, 0, fill="tonexty", fillcolor=colour, **shared),
    ]


def alert_spans(alerts: Sequence[Alert], end: datetime) -> list[dict[str, Any]]:
    """Shading from each alert's onset until it cleared: one shape a group, however many."""
    shapes = []
    for group, colour in GROUP_COLOURS.items():
        spans = [(each.onset, each.cleared or end) for each in alerts if group_of(each) == group]
        name = "Notice" if group == "notice" else f"{group.capitalize()} alert"
        shapes += shading(spans, name, colour)
    return shapes


def shading(spans: Sequence[tuple[datetime, datetime]], name: str, colour: str) -> list[Trace]:
    """One shape for all of these periods, or none if there are none."""
    path = "".join(f"M{stamp(start, '_')},0V1H{stamp(end, '_')}V0Z" for start, end in spans)
    style = {"fillcolor": f"{colour}1f", "line": {"width": 0}, "fillrule": "nonzero"}
    shape = {"type": "path", "path": path, "yref": "paper", "layer": "below"}
    return [shape | style | {"name": name, "showlegend": True}] if path else []


def rule(axis: str, at: float | str, text: str = "") -> dict[str, Any]:
    """A dotted line across a plot, where the axis (such as "x" or "y3") has the value `at`."""
    along, across = axis[0], "y" if axis[0] == "x" else "x"
    return {
        "type": "line",
        f"{along}ref": axis,
        f"{along}0": at,
        f"{along}1": at,
        f"{across}ref": "paper",
        f"{across}0": 0,
        f"{across}1": 1,
        "line": {"color": INK, "width": 1, "dash": "dot"},
        "name": text,
        "showlegend": bool(text),
    }


def time_axis(start: datetime, end: datetime) -> dict[str, Any]:
    limits = [stamp(start), stamp(end)]
    return {"type": "date", "range": limits, "hoverformat": "%Y-%m-%d %H:%M UTC"}


def panels(heights: dict[str, float], start: datetime, end: datetime) -> dict[str, Any]:
    """The layout of plots stacked on one time axis, top first: each one's title and height."""
    layout: dict[str, Any] = {
        "xaxis": time_axis(start, end) | {"anchor": "free", "position": 0},
        "hovermode": "x unified",
        "hoversubplots": "axis",
        "hoverlabel": {"bordercolor": GRID},
        "legend": {"traceorder": "normal"},
        "margin": {"l": 64, "b": 36},
    }
    top, total = 1.0, sum(heights.values())
    for number, (title, height) in enumerate(heights.items(), 1):
        bottom = max(top - height / total, 0)
        layout[f"yaxis{number if number > 1 else ''}"] = {
            "domain": [bottom, top - 0.25 / total * (number > 1)],
            "title": {"text": title, "font": {"size": 11}},
            "hoverformat": ".6~g",
            "exponentformat": "none",  # "500µ" beside a unit would read as a prefix to it
            "nticks": int(3 + 2.5 * height),
        }
        top = bottom
    return layout


def stamp(moment: datetime, separator: str = " ") -> str:
    """A UTC moment as plotly reads it, whatever the browser's time zone."""
    return f"{moment:%Y-%m-%d}{separator}{moment:%H:%M:%S}"


def _packed(values: np.ndarray) -> dict[str, str]:
    """Plotly's binary array: single precision, unless that would blur the values' variation."""
    known = values[np.isfinite(values)]
    blurred = len(known) and 0 < np.ptp(known) < 1e-3 * abs(known).max()
    kind = "f8" if blurred else "f4"
    return {"dtype": kind, "bdata": base64.b64encode(values.astype(f"<{kind}").tobytes()).decode()}
