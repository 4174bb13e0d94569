"""An overlay's plot. Channels of one kind and unit share a panel, so no axis has two meanings."""

from dataclasses import replace
from datetime import datetime
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from spanwatch.common.grid import to_moment
from spanwatch.reports.page import SERIES, Figure, label
from spanwatch.reports.traces import Trace, band, line
from spanwatch.site.schema import Site
from spanwatch_services.console.panels import Panel, limits_of, stack
from spanwatch_services.console.views.address import Overlay
from spanwatch_services.console.views.curves import Curve, binned

MOST_POINTS = 2000  # of each channel, against another
BY_TIME = ["#c6dbef", "#4a9fe0", "#10293f", "#d9772b"]  # from the period's start to its end
Pairs = tuple[np.ndarray, np.ndarray, np.ndarray]


class Pen(NamedTuple):
    dash: str
    colour: str


PENS = [Pen(*each) for each in product(("solid", "dot"), SERIES)]  # by place in the view


def against_time(
    site: Site, view: Overlay, curves: list[Curve], period: tuple[datetime, datetime], width: int
) -> Figure:
    traces, scaled = {}, [_scaled(curve, view) for curve in curves if len(curve.times)]
    for curve in scaled:
        pen, name = PENS[view.channel.index(curve.name)], label(site.label(curve.name))
        bins = binned(curve, width, site.bridge.interval)
        mean = line(bins["mean"], name, pen.colour, 1.4)
        mean["line"]["dash"] = pen.dash
        traces[curve.name] = [mean]
        if (bins["low"] < bins["high"]).any():
            # Plotly fills wrongly round a gap, so there the band goes on with no width.
            bridged = bins["mean"].interpolate()
            low, high = bins["low"].fillna(bridged), bins["high"].fillna(bridged)
            edge = {"line": {"color": f"{pen.colour}55", "width": 0.7}}  # or a lone peak is lost
            shading = band(low, high, name, f"{pen.colour}2b")
            traces[curve.name][:0] = [each | edge for each in shading]
        if len(curve.times) < 3 or np.median(np.diff(curve.times[-1000:])) > width:
            mean |= {"connectgaps": True, "mode": "lines+markers"}  # it is read now and then
            mean["marker"]["size"] = 6 if len(curve.times) < 100 else 3
    return _stacked(site, view, scaled, traces, period)


def against_channel(
    site: Site, view: Overlay, curves: list[Curve], across: Curve, pairs: list[Pairs]
) -> Figure | None:
    """A lone channel is coloured by time, so that a change in how the two relate can be seen."""
    traces, scaled = {}, []
    for curve, pen, (times, x, y) in zip(curves, PENS, pairs, strict=False):
        if not len(times):
            continue
        scaled.append(_scaled(replace(curve, times=times, values=y), view))
        shown = _sample(x, y)
        symbol = "circle" if pen.dash == "solid" else "x"
        marker: Trace = {"color": pen.colour, "size": 4, "opacity": 0.6, "symbol": symbol}
        if len(curves) == 1:
            shares = (times[shown] - times[0]) / max(times[-1] - times[0], 1)
            colours = list(zip(np.linspace(0, 1, len(BY_TIME)).tolist(), BY_TIME, strict=True))
            marker |= {"color": shares.round(3).tolist(), "colorscale": colours, "opacity": 0.8}
        clock = pd.DatetimeIndex(times[shown], tz="UTC").tz_convert(site.bridge.zone)
        points = {
            "name": label(site.label(curve.name)),
            "x": x[shown],
            "y": scaled[-1].values[shown],
            "text": np.datetime_as_string(clock.tz_localize(None).to_numpy(), "m"),
            "hovertemplate": "%{x:.6~g}, %{y:.6~g}<br>%{text}",
        }
        points["text"] = np.char.replace(points["text"], "T", " ")
        traces[curve.name] = [{"type": "scatter", "mode": "markers", "marker": marker} | points]
    if not scaled:
        return None
    period = to_moment(across.times[0]), to_moment(across.times[-1])
    figure = _stacked(site, view, scaled, traces, period)
    unit = site.channels[across.name].unit
    title = _heading(site.label(across.name), across) + (f" ({unit})" if unit else "")
    axis = {"title": {"text": label(title)}, "anchor": "free", "position": 0, "fixedrange": True}
    figure["layout"] |= {"xaxis": axis | {"exponentformat": "none"}, "hovermode": "closest"}
    figure["layout"]["margin"]["b"] = 56
    return figure


def _sample(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """At random, since every nth step could fall at one hour of the day; and the extremes."""
    chosen = np.random.default_rng(0).choice(len(x), min(len(x), MOST_POINTS), replace=False)
    return np.union1d(chosen, [x.argmin(), x.argmax(), y.argmin(), y.argmax()])


def _scaled(curve: Curve, view: Overlay) -> Curve:
    values = curve.values
    if view.scale == "change":
        values = values - values[0]
    elif view.scale == "percent":
        values = (values - values.min()) * (100 / (np.ptp(values) or 1))
    return replace(curve, values=values)


def _stacked(
    site: Site,
    view: Overlay,
    curves: list[Curve],
    traces: dict[str, list[Trace]],
    period: tuple[datetime, datetime],
) -> Figure:
    groups: dict[tuple[str, ...], list[Curve]] = {}
    for curve in curves:
        channel = site.channels[curve.name]
        key = () if view.scale == "percent" else (channel.kind, channel.unit)
        groups.setdefault(key, []).append(curve)
    height = max(3.4 / len(groups), 1.6)
    panels = [_panel(site, view, group, traces, height) for group in groups.values()]
    figure = stack(panels, *period, shapes=[])
    figure["layout"]["showlegend"] = False  # the page's own key wraps better
    return figure


def _panel(
    site: Site, view: Overlay, curves: list[Curve], traces: dict[str, list[Trace]], height: float
) -> Panel:
    own = [trace for curve in curves for trace in traces[curve.name]]
    if view.scale == "percent":
        return Panel("Each over its own range", "%", own, height=height)
    channel = site.channels[curves[0].name]
    kind = channel.kind.replace("_", " ").capitalize()
    heading = _heading(kind if curves[1:] else site.label(curves[0].name), curves[0])
    if view.scale == "change":
        return Panel(f"{heading}: change", channel.unit, own, height=height)
    # A limit is drawn if it is that of the whole panel, and the values have come to it.
    limits, *others = (limits_of(site.channels[curve.name]) for curve in curves)
    is_shared = not curves[0].is_compensated and all(each == limits for each in others)
    low, high = min(c.values.min() for c in curves), max(c.values.max() for c in curves)
    margin = (high - low) / 4
    near = {k: each for k, each in limits.items() if low - margin <= each[0] <= high + margin}
    return Panel(heading, channel.unit, own, levels=near if is_shared else {}, height=height)


def _heading(words: str, curve: Curve) -> str:
    return f"{words}, weather taken out" if curve.is_compensated else words
