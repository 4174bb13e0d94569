"""The shell of every report: templates, number filters and plots.

A report's template extends `base.html`, fills its `content` block and calls `plot(figure, label)`.
A figure is plotly's JSON, `{"data": [...], "layout": {...}}`, and may hold numpy and pandas values.
Pass users' text through `label` before it goes into a figure; templates escape it themselves.
"""

import html
import math
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

Figure = dict[str, Any]

INK, MUTED, GRID = "#16232e", "#5b6b78", "#e6ebef"
BLUE, GREEN, AMBER, RED = "#1b6ca8", "#2e8b6a", "#e0a030", "#c0392b"
SERIES = [BLUE, "#d9772b", GREEN, "#8a5fb0", RED, "#3aa6b9", "#8c6d46", MUTED]

_AXIS = {"gridcolor": GRID, "linecolor": GRID, "zeroline": False, "automargin": True}
_THEME = {
    "font": {"family": "system-ui, 'Segoe UI', Roboto, sans-serif", "size": 12, "color": INK},
    "colorway": SERIES,
    "margin": {"l": 8, "r": 12, "t": 12, "b": 8},
    "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
    "hoverlabel": {"namelength": -1},
    "xaxis": _AXIS | {"title": {"standoff": 8}},
    "yaxis": _AXIS | {"title": {"standoff": 8}},
}


def render(template: str, title: str, **values: Any) -> str:
    """The whole page, with its styles and scripts inside it."""
    page = environment().get_template(template).render(title=title, **values)
    return page.encode(errors="replace").decode()  # a file's name on disk may not be UTF-8


def label(text: object) -> str:
    """A user's text for a figure, where plotly would read tags and `%{...}` fields in it.

    >>> label("<b>%{x}")
    '&lt;b&gt;&#37;{x}'
    """
    return html.escape(str(text), quote=False).replace("%{", "&#37;{")


def plot(figure: Figure, description: str, height: int = 320) -> Markup:
    """A plot that is drawn when it scrolls into view. Screen readers get the description."""
    return Markup(
        '<div class="plot" role="figure" aria-label="{}" style="height:{}px">'
        '<script type="application/json">{}</script></div>'
    ).format(description, height, script_json(figure))


def script_json(value: Any) -> Markup:
    """JSON that cannot end the script element that holds it. NaN becomes null."""
    from plotly.utils import PlotlyJSONEncoder

    return htmlsafe_json_dumps(value, cls=PlotlyJSONEncoder, separators=(",", ":"))


def number(value: float | None, decimals: int = 0) -> str:
    """
    >>> number(12345.678, 1), number(float("nan"))
    ('12,345.7', '–')
    """
    return f"{value:,.{decimals}f}" if value is not None and math.isfinite(value) else "–"


def percent(share: float | None, decimals: int = 0) -> str:
    return f"{share:.{decimals}%}" if share is not None and math.isfinite(share) else "–"


@cache
def environment() -> Environment:
    """The shell's filters and globals. Overlay it to add templates of your own."""
    shell = Environment(
        loader=PackageLoader("spanwatch.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    shell.filters |= {"number": number, "percent": percent, "script_json": script_json}
    shell.globals |= {"plot": plot, "plotly_script": _plotly_script, "plot_theme": _THEME}
    return shell


def _plotly_script() -> Markup:
    return Markup((files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"))
