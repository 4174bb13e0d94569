"""The condition report's figures."""

import numpy as np
import pandas as pd
from plotly.colors import hex_to_rgb, label_rgb, sample_colorscale

from spanwatch.condition import AS_MAINTAINED, NO_REPAIRS, ConditionModel, Scale
from spanwatch.condition.outlook import probabilities
from spanwatch.reports.page import AMBER, BLUE, GREEN, INK, MUTED, RED, SERIES, Figure, label

MAX_DRIVERS = 10
_COLOURS = {"Poor": RED, "Fair": AMBER, "Good": GREEN}
_GUIDE = {"color": MUTED, "width": 1, "dash": "dot"}


def condition_mix(counts: pd.DataFrame) -> Figure:
    """`counts` has a row for each year and a column for each condition."""
    bars = [
        {"type": "bar", "name": name, "x": counts.index, "y": counts[name].round(1)}
        | {"marker": {"color": colour}, "hovertemplate": "%{y:,.0f}"}
        for name, colour in _COLOURS.items()
    ]
    layout = {"barmode": "stack", "hovermode": "x unified", "yaxis": _titled("Bridges")}
    return {"data": bars, "layout": layout | {"xaxis": {"tickformat": "d"}}}


def workload(ranked: pd.DataFrame, now: pd.Timestamp) -> Figure:
    """Inspections by quarter, with those already due in the first bar."""
    when = ranked["inspect_by"].dt.to_period("Q").where(ranked["inspect_by"] >= now)
    quarters = when.sort_values(na_position="first").dt.strftime("%Y Q%q").fillna("Due now")
    is_early = (ranked["inspect_by"] < ranked["legal_date"]).loc[quarters.index]
    early = is_early.groupby(quarters, sort=False)
    series = {"At the legal interval": early.size() - early.sum(), "Brought forward": early.sum()}
    bars = [{"type": "bar", "name": name, "x": n.index, "y": n} for name, n in series.items()]
    return {"data": bars, "layout": {"barmode": "stack", "yaxis": _titled("Inspections")}}


def mean_curves(curves: pd.DataFrame, scale: Scale) -> Figure:
    """Each model's mean state, with one standard deviation around the first."""
    levels = np.arange(scale.size)
    traces: list[Figure] = []
    for colour, (name, rows) in zip(SERIES, curves.groupby("model"), strict=False):
        chances = rows["probability"].to_numpy().reshape(-1, scale.size)
        mean, years = chances @ levels, np.arange(len(chances))
        if not traces:
            spread = np.sqrt((chances @ levels**2 - mean**2).clip(0))
            edge = np.append(mean + spread, (mean - spread)[::-1]).clip(0, scale.size - 1)
            band = {"fill": "toself", "fillcolor": f"{BLUE}22", "mode": "none", "showlegend": False}
            traces.append(band | {"x": np.append(years, years[::-1]), "y": edge.round(2)})
        line = {"name": str(name).capitalize(), "line": {"color": colour}}
        traces.append(line | {"x": years, "y": mean.round(2)})
    ticks = {"tickvals": levels, "ticktext": [label(state) for state in scale.states]}
    layout = {"xaxis": _titled("Years"), "yaxis": _titled("Mean state") | ticks}
    return {"data": traces, "layout": layout | {"hovermode": False, "showlegend": True}}


def state_curves(curves: pd.DataFrame) -> Figure:
    by_state = curves[curves["model"] == "continuous time"].groupby("state", sort=False)
    ramp = [label_rgb(hex_to_rgb(colour)) for colour in (RED, AMBER, GREEN, BLUE, INK)]
    colours = sample_colorscale(ramp, len(by_state))
    lines = [
        {"name": label(state), "x": rows["years"], "y": rows["probability"].round(3)}
        | {"line": {"color": colour}}
        for (state, rows), colour in reversed(list(zip(by_state, colours, strict=True)))
        if rows["probability"].max() > 0.02
    ]
    layout = {"xaxis": _titled("Years"), "yaxis": {"tickformat": ".0%"}, "hovermode": "x unified"}
    return {"data": lines, "layout": layout}


def bridge_curves(
    model: ConditionModel, component: str, years: np.ndarray
) -> dict[str, np.ndarray]:
    """By bridge and year: the mean level, its 10–90% range, and the chance of Poor."""
    maintained = model.cumulative(years, AS_MAINTAINED, component)
    unrepaired = model.cumulative(years, NO_REPAIRS, component)
    scale, levels = model.scale, np.arange(model.scale.size)
    return {
        "mean": probabilities(maintained) @ levels,
        "meanUnrepaired": probabilities(unrepaired) @ levels,
        "low": (maintained < 0.1).sum(-1),
        "high": (maintained < 0.9).sum(-1),
        "poor": maintained[..., scale.poor],
        "poorUnrepaired": unrepaired[..., scale.poor],
    }


def bridge_figures(
    model: ConditionModel, component: str, inspected: float, years: np.ndarray, seen: pd.Series
) -> tuple[Figure, Figure]:
    """One bridge's state and its chance of Poor. `seen` holds its past levels, by year."""
    curves = {
        name: each[0].astype(float) for name, each in bridge_curves(model, component, years).items()
    }
    scale, x = model.scale, (inspected + years).round(2)

    def lines(name: str) -> list[Figure]:
        line, dashed = {"x": x, "mode": "lines"}, {"color": RED, "dash": "dash"}
        return [
            line | {"y": curves[name].round(3), "name": "As maintained", "line": {"color": BLUE}},
            line
            | {"y": curves[f"{name}Unrepaired"].round(3), "name": "No repairs", "line": dashed},
        ]

    band: Figure = {"x": np.append(x, x[::-1]), "y": np.append(curves["high"], curves["low"][::-1])}
    band |= {"name": "10–90%", "mode": "none", "fill": "toself", "fillcolor": f"{BLUE}22"}
    dots: Figure = {"x": seen.index, "y": seen, "name": "Inspected", "mode": "markers"}
    ticks = {"tickvals": np.arange(scale.size), "ticktext": [label(each) for each in scale.states]}
    xaxis = {"tickformat": "d", "hoverformat": ".0f"}
    states = {"xaxis": xaxis, "yaxis": ticks | {"range": [-0.4, scale.size - 0.6]}}
    poor = {"xaxis": xaxis, "yaxis": {"tickformat": ".0%", "range": [0, 1.03]}}
    return (
        {
            "data": [band, dots | {"marker": {"color": INK}}, *lines("mean")],
            "layout": states | {"hovermode": False},
        },
        {"data": lines("poor"), "layout": poor | {"hovermode": "x unified"}},
    )


def drivers(table: pd.DataFrame) -> Figure:
    table = table.head(MAX_DRIVERS).sort_values("rate_ratio")
    colours = np.select([table["lower"] > 1, table["upper"] < 1], [RED, GREEN], MUTED)
    ratio, rows = table["rate_ratio"], np.arange(len(table))
    errors = {"array": table["upper"] - ratio, "arrayminus": ratio - table["lower"]}
    points = {
        "mode": "markers",
        "x": ratio,
        "y": rows,
        "text": [label(name) for name in table["driver"]],
        "marker": {"color": colours.tolist(), "size": 10},
        "error_x": errors | {"color": MUTED, "thickness": 1, "width": 0},
        "hovertemplate": "%{text}: × %{x:.2f}<extra></extra>",
    }
    names = [label(name if len(name) <= 30 else f"{name[:29]}…") for name in table["driver"]]
    guide = {"type": "line", "x0": 1, "x1": 1, "y0": 0, "y1": 1, "yref": "paper", "line": _GUIDE}
    layout = {
        "xaxis": _titled("Rate multiplied by"),
        "yaxis": {"tickvals": rows, "ticktext": names},
    }
    return {"data": [points], "layout": layout | {"shapes": [guide]}}


def calibration(table: pd.DataFrame) -> Figure:
    ideal = {"x": [0, 1], "y": [0, 1], "mode": "lines", "line": _GUIDE, "name": "Perfect"}
    lines = [
        {"name": f"In {event}" if event != "Poor" else event, "mode": "lines+markers"}
        | {"x": rows["forecast"], "y": rows["observed"], "customdata": rows["pairs"]}
        | {"line": {"color": colour}, "hovertemplate": "%{y:.0%} of %{customdata:,}"}
        for colour, (event, rows) in zip(
            (BLUE, RED), table[table["pairs"] >= 10].groupby("event", sort=False), strict=False
        )
    ]
    axis = {"tickformat": ".0%", "range": [0, 1.02]}
    layout = {"xaxis": _titled("Forecast chance") | axis, "yaxis": _titled("Then observed") | axis}
    return {"data": [*lines, ideal], "layout": layout}


def _titled(text: str) -> Figure:
    return {"title": {"text": text}}
