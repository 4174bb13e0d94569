"""The parts of a Grafana dashboard."""

from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, stat, table, timeseries
from grafana_foundation_sdk.models import common as choices
from grafana_foundation_sdk.models import dashboard as model

Panel = Any  # the library's builders share their methods, but no base class
PROMETHEUS = choices.DataSourceRef(type_val="prometheus", uid="spanwatch-prometheus")
INFLUXDB = choices.DataSourceRef(type_val="influxdb", uid="spanwatch-influxdb")
DATE = "dateTimeAsIso"  # of milliseconds


@dataclass(frozen=True)
class Query:
    """InfluxQL if it starts with SELECT, else PromQL. The library has no builder for InfluxQL."""

    text: str
    legend: str = ""

    @property
    def source(self) -> choices.DataSourceRef:
        return INFLUXDB if self.text.startswith("SELECT") else PROMETHEUS

    def target(self, shape: str, instant: bool) -> dict[str, object]:
        if self.source is INFLUXDB:
            mode = {"rawQuery": True, "resultFormat": shape}
            return {"query": self.text, "alias": self.legend, **mode}
        mode = {"instant": instant, "range": not instant, "format": shape}
        return {"expr": self.text, "legendFormat": self.legend, **mode}


@dataclass(frozen=True)
class _Built:
    """Ready JSON, where the library wants a builder."""

    content: dict[str, object]

    def build(self) -> dict[str, object]:
        return self.content


def over_time(fields: str, measurement: str, where: str = "", by: str = "") -> str:
    """At the chart's resolution."""
    tests = " AND ".join(filter(None, [where, "$timeFilter"]))
    groups = ", ".join(filter(None, ["time($__interval)", by]))
    return f"SELECT {fields} FROM {measurement} WHERE {tests} GROUP BY {groups} fill(none)"


def chart(title: str, *queries: Query, about: str = "", width: int = 12) -> Panel:
    legend = common.VizLegendOptions().show_legend(True)
    legend.display_mode(choices.LegendDisplayMode.LIST).placement(choices.LegendPlacement.BOTTOM)
    return _filled(timeseries.Panel().legend(legend).span(width).height(9), title, about, queries)


def with_line(panel: Panel, level: float) -> Panel:
    line = common.GraphThresholdsStyleConfig().mode(choices.GraphThresholdsStyleMode.DASHED)
    return panel.thresholds(_steps((None, "green"), (level, "red"))).thresholds_style(line)


def with_band(panel: Panel, lower: str, upper: str) -> Panel:
    edge = {"custom.lineWidth": 0, "custom.showPoints": "never"}
    edge["color"] = {"mode": "fixed", "fixedColor": "blue"}
    fill = {"custom.fillBelowTo": lower, "custom.fillOpacity": 15}
    return styled(styled(panel, lower, edge), upper, edge | fill)


def styled(panel: Panel, name: str, properties: dict[str, Any]) -> Panel:
    """Set the look of one series or column."""
    values = [model.DynamicConfigValue(key, value) for key, value in properties.items()]
    return panel.override_by_name(name, values)


def figure(title: str, promql: str, colour: str = "text", about: str = "", width: int = 4) -> Panel:
    """With a colour, it counts trouble: green at 0, and never green while it is unknown."""
    steps = [(None, colour), (0, "green"), (1, colour)] if colour != "text" else [(None, colour)]
    panel = stat.Panel().span(width).height(4).no_value("Unknown").thresholds(_steps(*steps))
    panel.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    panel.graph_mode(choices.BigValueGraphMode.NONE)
    return _filled(panel, title, about, (Query(promql),), instant=True)


def listing(title: str, query: str, *columns: str, about: str = "", width: int = 24) -> Panel:
    """A column is "field" or "field: Heading". PromQL's number is the field "Value"."""
    names = {field: heading or field.capitalize() for field, _, heading in map(_split, columns)}
    order = {field: place for place, field in enumerate(names)}
    panel = table.Panel().span(width).height(8).filterable(True)
    for step, options in [
        ("filterFieldsByName", {"include": {"names": list(names)}}),
        ("organize", {"indexByName": order, "renameByName": names}),
    ]:
        panel.with_transformation(model.DataTransformerConfig(id_val=step, options=options))
    return _filled(panel, title, about, (Query(query),), "table", instant=True)


def linked(panel: Panel, column: str, url: str) -> Panel:
    return styled(panel, column, {"links": [{"title": "Open", "url": url}]})


def variable(name: str, series: str) -> Any:
    return (
        dashboard.QueryVariable(name)
        .label(name.capitalize())
        .datasource(PROMETHEUS)
        .query(f"label_values({series}, {name})")
        .refresh(model.VariableRefresh.ON_DASHBOARD_LOAD)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )


def marks(name: str, influxql: str) -> Any:
    """A line across each chart for each row, which has a `summary`, `category` and `severity`."""
    columns = {"textColumn": "summary", "tagsColumn": "category,severity"}
    target = {"query": influxql, "refId": "Anno", "fromAnnotations": True, **columns}
    builder: Any = dashboard.AnnotationQuery().name(name).datasource(INFLUXDB).enable(True)
    builder.build().placement = None  # the library would hide it in a menu
    return builder.icon_color("red").target(_Built(target))


def board(
    name: str, title: str, span: str, panels: list[Panel], variables: tuple[Any, ...] = ()
) -> Any:
    others: Any = dashboard.DashboardLink("spanwatch").type(model.DashboardLinkType.DASHBOARDS)
    others.build().placement = None  # the library would hide them in a menu
    made = dashboard.Dashboard(title).uid(f"spanwatch-{name}").tags(["spanwatch"]).readonly()
    made.time(f"now-{span}", "now").refresh("1m").tooltip(model.DashboardCursorSync.CROSSHAIR)
    made.link(others.tags(["spanwatch"]).include_vars(True)).variables(list(variables))
    for number, panel in enumerate(panels, 1):
        made.with_panel(panel.id(number))
    return made


def _filled(
    panel: Panel,
    title: str,
    about: str,
    queries: tuple[Query, ...],
    shape: str = "time_series",
    instant: bool = False,
) -> Panel:
    for letter, query in zip(ascii_uppercase, queries, strict=False):
        panel.with_target(_Built({"refId": letter, **query.target(shape, instant)}))
    return panel.title(title).description(about).datasource(queries[0].source)


def _steps(*steps: tuple[float | None, str]) -> Any:
    levels = [model.Threshold(value=value, color=colour) for value, colour in steps]
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(levels)


def _split(column: str) -> tuple[str, str, str]:
    return column.partition(": ")
