"""The figures of `explore`."""

import numpy as np
import pandas as pd

from spanwatch.analyses.cycles import Correlogram
from spanwatch.analyses.record import ScreenedRecord
from spanwatch.analyses.relations import sample
from spanwatch.monitor.screening.status import STATUSES
from spanwatch.reports.analysis import axes, thinned
from spanwatch.reports.figures import availability_figure
from spanwatch.reports.overview import AVAILABILITY
from spanwatch.reports.page import BLUE, INK, RED, SERIES, Figure, label
from spanwatch.reports.thinning import Thinner
from spanwatch.reports.traces import extremes, line, panels, rule

_SHORT = ["daily", "weekly"]
_SIGNED = {"colorscale": [[0, RED], [0.5, "#ffffff"], [1, BLUE]], "zmin": -1, "zmax": 1}


def availability(record: ScreenedRecord) -> Figure:
    """The monitor's own figure, from the share of each status in up to 400 bins."""
    names, width = record.site.names, len(record.rows) // 400 + 1
    starts = np.arange(0, len(record.rows), width)
    sizes, shares = np.diff(starts, append=len(record.rows))[:, None], {}
    for group, statuses in AVAILABILITY.items():
        inside = np.isin(STATUSES, statuses)[record.statuses]
        shares[group] = (np.add.reduceat(inside, starts, dtype=np.int32) / sizes).ravel()
    table = pd.DataFrame(shares | {"faulty": 1 - sum(shares.values())})
    thinner = Thinner(list(table.columns), width * record.site.bridge.interval, 401)
    thinner.add(
        table.assign(time=record.times[starts].repeat(len(names)), channel=names * len(starts))
    )
    return availability_figure(thinner, names)


def matrix(table: pd.DataFrame) -> Figure:
    """Values from -1 to 1, by their row's and column's names."""
    heatmap = {
        "type": "heatmap",
        "z": table.to_numpy().round(2),
        "x": [label(name) for name in table.columns],
        "y": [label(name) for name in table.index],
        "texttemplate": "%{z:.2f}" if max(table.shape) <= 12 else "",
        "hovertemplate": "%{y}, %{x}: %{z}<extra></extra>",
        "colorbar": {"thickness": 10},
    }
    names = {"type": "category", "showgrid": False}
    layout = axes("", "", xaxis=names, yaxis=names | {"autorange": "reversed"})
    return {"data": [heatmap | _SIGNED], "layout": layout}


def scree(table: pd.DataFrame) -> Figure:
    data = [
        {"type": "bar", "x": table["component"], "y": table["explained"], "name": "Each"},
        {"x": table["component"], "y": table["cumulative"], "name": "Cumulative"},
    ]
    layout = axes("", "Variance explained", yaxis={"tickformat": ".0%", "range": [0, 1.05]})
    return {"data": data, "layout": layout | {"shapes": [rule("y", 0.9)]}}


def scores(table: pd.DataFrame) -> Figure:
    times = pd.DatetimeIndex(table.index).strftime("%Y-%m-%d %H:%M")
    dots = {"x": times, "mode": "markers", "marker": {"size": 3 if len(table) > 200 else 6}}
    data = [dots | {"y": table[name].round(3), "name": name} for name in table.columns[:3]]
    return {"data": data, "layout": axes("", "Score", showlegend=True)}


def decomposition(parts: pd.DataFrame, record: ScreenedRecord) -> Figure:
    """The short cycles are left to `one_week`: across a record they are a blur."""
    parts = parts.drop(columns=_SHORT, errors="ignore")
    series = thinned(parts, record)
    layout = panels({str(part).capitalize(): 1 for part in parts}, *record.times[[0, -1]])
    data = [
        line(extremes(series, part), part.capitalize(), colour, 1, yaxis=f"y{number}")
        for number, (part, colour) in enumerate(zip(parts.columns, [INK, *SERIES], strict=False), 1)
    ]
    return {"data": data, "layout": layout | {"showlegend": False, "margin": {"t": 28, "b": 36}}}


def one_week(parts: pd.DataFrame, record: ScreenedRecord) -> Figure | None:
    """The daily and weekly cycles together, over the record's last week."""
    if parts.columns.intersection(_SHORT).empty:
        return None
    week = parts.filter(_SHORT)[-record.context.grid.steps(7 * 24) :].sum(axis="columns")
    series = thinned(week.to_frame("cycle"), record)
    layout = axes("", "", xaxis={"type": "date", "tickformat": "%a", "dtick": 86_400_000})
    return {"data": [line(series.mean["cycle"], "Cycle", BLUE)], "layout": layout}


def correlogram(found: Correlogram) -> Figure:
    table = found.table
    data = [
        {"type": "bar", "x": table["lag"], "y": table[name].round(3), "name": name.upper()}
        for name in ("acf", "pacf")
    ]
    limits = [rule("y", found.critical), rule("y", -found.critical)]
    return {"data": data, "layout": axes("Lag, in readings", "Correlation", shapes=limits)}


def against_temperature(
    record: ScreenedRecord, name: str, thermometer: str, lag_hours: float
) -> Figure:
    """Coloured by date, so that drift shows as a shift of the whole cloud."""
    lag = round(np.nan_to_num(lag_hours) / record.context.grid.hours)
    heat = pd.Series(record.celsius(thermometer)).shift(lag).to_numpy()
    rows = np.flatnonzero(np.isfinite(heat + record.series(name)))
    rows = rows[sample(len(rows), 2000)]
    ends = [f"{time:%Y-%m-%d}" for time in record.times[rows[[0, -1]]]]
    bar = {"thickness": 10, "tickvals": rows[[0, -1]], "ticktext": ends}
    size = 4 if len(rows) > 200 else 7
    dots = {
        "x": heat[rows].round(2),
        "y": record.series(name)[rows],
        "mode": "markers",
        "marker": {"size": size, "color": rows, "colorscale": "Viridis", "colorbar": bar},
    }
    title = f"{thermometer}, °C" + (", shifted by the lag" if lag else "")
    return {"data": [dots], "layout": axes(title, record.site.channels[name].unit or "Value")}
