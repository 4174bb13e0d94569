"""Channels as panels on one time axis, each scaled to its readings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.reports import traces
from spanwatch.reports.figures import modelled_traces, readings_scale
from spanwatch.reports.page import AMBER, GREEN, INK, MUTED, RED, Figure, label
from spanwatch.reports.thinning import Thinned, Thinner
from spanwatch.reports.traces import Trace, band, extremes, line, rule
from spanwatch.site.schema import Channel, Site
from spanwatch.site.wording import amount

BINS = 1000
MAIN_HEIGHT = 2.4  # beside 1 for every other panel
SIDE_COLUMNS = ("value", "expected", "lower", "upper")
_MAIN_COLUMNS = (*SIDE_COLUMNS, "set_aside", "minimum", "maximum", "movement", "score")
_MARGIN = 40  # pixels
_QUIET: Trace = {"showlegend": False}


@dataclass(frozen=True)
class Panel:
    heading: str
    unit: str
    traces: list[Trace]
    scale: tuple[float, float] | None = None
    levels: dict[str, tuple[float, str]] = field(default_factory=dict)  # each with its colour
    height: float = 1


def sound(results: pd.DataFrame) -> pd.Series:
    return results["status"].isin(("ok", "learning"))


def thin(results: pd.DataFrame, site: Site, columns: Sequence[str] = _MAIN_COLUMNS) -> Thinned:
    believed, value = sound(results), results["value"]
    thinner = Thinner(columns, site.bridge.interval, BINS)
    only = pd.Categorical.from_codes(np.zeros(len(results), int), pd.Index([""]))  # quick to group
    thinner.add(
        results.assign(channel=only, value=value.where(believed), set_aside=value.mask(believed))
    )
    return thinner.channel("")


def limits_of(channel: Channel) -> dict[str, tuple[float, str]]:
    levels = (("Amber", channel.amber, AMBER), ("Red", channel.red, RED))
    return {
        f"{level} {side} {amount(value, channel.unit, 5)}": (value, colour)
        for level, limit, colour in levels
        for side, value in (("high", limit.high), ("low", limit.low))
        if value is not None
    }


def main_panel(
    series: Thinned, site: Site, name: str, every_reading: bool, worst: float | None = None
) -> Panel:
    """With its limits. Given the `worst` reading past one, raw extremes replace the model."""
    channel = site.channels[name]
    shown = [series.low["set_aside"], series.high["set_aside"]] if every_reading else []
    if worst is None and series.mean["expected"].notna().any():
        data = modelled_traces(series)
    else:
        # Plotly fills wrongly round a gap, so there the band goes on with no width.
        bridged = series.mean["value"].interpolate(limit_area="inside")
        low, high = series.low["minimum"].fillna(bridged), series.high["maximum"].fillna(bridged)
        data = [
            *band(low, high, "Extremes", f"{INK}22"),
            line(series.mean["value"], "Measured", INK),
        ]
        if series.mean["set_aside"].notna().any():
            data.append(line(extremes(series, "set_aside"), "Set aside", traces.SET_ASIDE))
        shown += [low, high, pd.Series([worst], dtype=float)]
    limits = limits_of(channel)
    scale = readings_scale(series, *shown, near=[value for value, _ in limits.values()])
    return Panel(site.label(name), channel.unit, data, scale, limits, MAIN_HEIGHT)


def side_panel(series: Thinned, site: Site, name: str) -> Panel:
    channel = site.channels[name]
    colour = "#b5541c" if channel.kind == "temperature" else INK
    data = [line(extremes(series, "value"), "Measured", colour, 1, **_QUIET)]
    if series.mean["expected"].notna().any():
        data.insert(0, line(series.mean["expected"], "Expected", traces.EXPECTED, 1.8, **_QUIET))
    return Panel(site.label(name), channel.unit, data, readings_scale(series))


def movement_panel(series: Thinned, unit: str) -> Panel:
    movement = line(extremes(series, "movement"), "Movement", GREEN, **_QUIET)
    return Panel("With the weather taken out", unit, [movement], height=1.3)


def score_panel(series: Thinned) -> Panel:
    score = line(series.high["score"], "Score", MUTED, 0.8, **_QUIET)
    scale = 0, 1.3 * max(series.high["score"].max(), 1)
    return Panel("Score for a new change", "", [score], scale, {"Raises an alert": (1, MUTED)})


def stack(panels: list[Panel], start: datetime, end: datetime, shapes: list[Trace]) -> Figure:
    """`layout.meta.height` is the number of pixels that it needs."""
    heights = {str(number): panel.height for number, panel in enumerate(panels)}
    layout, total = traces.panels(heights, start, end), sum(heights.values())
    data: list[Trace] = []
    layout |= {"shapes": list(shapes), "annotations": [], "showlegend": True}
    layout["margin"]["l"] = _MARGIN
    layout["meta"] = {"height": round(100 + 115 * total)}
    layout["yaxis"]["domain"][1] = 1 - 0.2 / total  # for its heading
    for number, panel in enumerate(panels, 1):
        suffix = str(number) if number > 1 else ""
        axis = layout[f"yaxis{suffix}"]
        del axis["title"]
        axis["fixedrange"] = True
        axis |= {"range": panel.scale} if panel.scale else {}
        data += [trace | {"yaxis": f"y{suffix}"} for trace in panel.traces]
        layout["annotations"].append(_heading(panel, axis["domain"][1]))
        layout["shapes"] += [_level(f"y{suffix}", *each) for each in panel.levels.items()]
    return {"data": data, "layout": layout}


def _heading(panel: Panel, top: float) -> dict[str, Any]:
    """It carries the unit, as an axis title would take a fifth of a phone's width."""
    text = f"<b>{label(panel.heading)}</b>" + (f" ({label(panel.unit)})" if panel.unit else "")
    across = {"xref": "paper", "x": 0, "xanchor": "left", "xshift": -_MARGIN}
    up = {"yref": "paper", "y": top, "yanchor": "bottom", "yshift": 4}
    return across | up | {"text": text, "showarrow": False}


def _level(axis: str, text: str, level: tuple[float, str]) -> Trace:
    value, colour = level
    words = {"text": label(text), "textposition": "start", "font": {"size": 10}}
    style = {"color": colour, "width": 1.5, "dash": "dash"}
    return rule(axis, value) | {"line": style, "label": words | {"yanchor": "bottom"}}
