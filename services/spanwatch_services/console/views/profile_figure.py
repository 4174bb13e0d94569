"""A profile's plot: the two shapes, and the change between them."""

from typing import Any

from spanwatch.reports.page import BLUE, MUTED, SERIES, Figure, label
from spanwatch.reports.traces import Trace, rule
from spanwatch_services.console.local import Local
from spanwatch_services.console.views.profile import Profiled, Quantity

CHANGE = SERIES[1]
_MARK = {"line": {"color": MUTED, "width": 1, "dash": "dot"}, "layer": "below"}


def profile_figure(profile: Profiled, quantity: Quantity, local: Local) -> Figure:
    along, across = ("y", "x") if profile.vertical else ("x", "y")
    points, unit = quantity.points, f" ({quantity.unit})" if quantity.unit else ""

    def trace(name: str, values: list[float | None], colour: str, **line: str) -> Trace:
        return {
            "type": "scatter",
            "mode": "lines+markers",
            "name": name,
            along: [point.position for point in points],
            across: values,
            "text": [label(point.label) for point in points],
            "hovertemplate": f"%{{text}}<br>%{{{across}:.6~g}} {label(quantity.unit)}",
            "line": {"color": colour, "width": 2} | line,
            "marker": {"size": 8, "symbol": "circle-open" if line else "circle"},
            "cliponaxis": False,
        }

    earlier = [point.earlier.value if point.earlier else None for point in points]
    at = [point.at.value if point.at else None for point in points]
    data = [
        trace(local.clock(profile.earlier), earlier, MUTED, dash="dash"),
        trace(local.clock(profile.at), at, BLUE),
        trace("Change", [point.change for point in points], CHANGE)
        | {f"{across}axis": f"{across}2"},
    ]
    kind = quantity.kind.replace("_", " ").capitalize()
    domains = ([0, 0.55], [0.63, 1]) if profile.vertical else ([0.42, 1], [0, 0.34])
    from_zero = {"rangemode": "tozero", "zeroline": True, "zerolinecolor": MUTED, "nticks": 5}
    layout = {
        f"{along}axis": _axis("Height (m)" if profile.vertical else "Position (m)")
        | {"anchor": "x" if profile.vertical else "y2", "showgrid": not profile.marks},
        f"{across}axis": _axis(kind + unit) | {"domain": domains[0]},
        f"{across}axis2": _axis(f"Change{unit}") | {"domain": domains[1]} | from_zero,
        "shapes": [rule(along, position) | _MARK for position in profile.marks.values()],
        "annotations": [_name_of_mark(profile.vertical, *each) for each in profile.marks.items()],
        "margin": {"t": 24},
        "hovermode": "closest",
        "showlegend": False,
    }
    return {"data": data, "layout": layout}


def _axis(title: str) -> dict[str, Any]:
    words = {"text": label(title), "font": {"size": 11}}
    return {"title": words, "fixedrange": True, "exponentformat": "none"}


def _name_of_mark(is_vertical: bool, name: str, position: float) -> dict[str, Any]:
    beside = {"x": 1, "xref": "paper", "xanchor": "right", "y": position}
    above = {"x": position, "y": 1, "yref": "paper"}
    words = {"text": label(name), "font": {"size": 10, "color": MUTED}, "showarrow": False}
    return words | {"yanchor": "bottom"} | (beside if is_vertical else above)
