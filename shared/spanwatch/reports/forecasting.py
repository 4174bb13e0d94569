"""The report of `forecast`."""

from typing import Any

import pandas as pd

from spanwatch.analyses import Forecast
from spanwatch.reports.analysis import PLOTTED, Card, Report, Section, axes, resolved
from spanwatch.reports.page import BLUE, Figure, percent
from spanwatch.reports.traces import rule
from spanwatch.site.wording import amount, counted, listed

Row = dict[Any, Any]
_LIKELIHOODS = {0.95: "Very likely", 0.67: "Likely", 0.33: "About even", 0.05: "Possible"}


def report(found: Forecast) -> Report:
    rows = {row["channel"]: row for row in found.summary.to_dict("records")}
    chances = found.chances.assign(asked=found.chances["limit"] == "asked")
    chances = chances.sort_values(["asked", "chance"], ascending=False)
    names = list(
        dict.fromkeys([*chances["channel"], *sorted(rows, key=lambda n: _is_traffic(found, n))])
    )
    answers = [_chance(found, row) for row in chances[:3].to_dict("records")]
    answers += [_range(found, rows[name]) for name in names[:3]]
    if len(names) > 3:
        answers.append(f"The table has {counted(len(names) - 3, 'more channel')}")
    if chances.empty:
        answers.append("For the chance of passing a limit, give --channel with --above or --below")
    headline, *details = answers

    ranges = pd.DataFrame(
        [[name, *(_extreme(rows[name], end) for end in ("lowest", "highest"))] for name in names],
        columns=["Channel", "Lowest (95% band)", "Highest (95% band)"],
    )
    limits = pd.DataFrame({"Channel": chances["channel"], "Limit": chances["limit"]})
    limits["Passed if"] = [_limit(row) for row in chances.to_dict("records")]
    limits["Chance"] = chances["chance"].map(_odds)
    cards = [Card(name, _figure(found, name), narrow=True) for name in names[:PLOTTED]]
    sections = [
        Section(
            "Chances",
            "Of passing each limit in any step. A brief peak within a step is not seen.",
            [Card(table=limits, words=3)] * bool(len(limits)),
        ),
        Section("Forecast", _method(found), [Card(table=ranges), *cards]),
    ]
    paths = [table.reset_index().assign(channel=name) for name, table in found.paths.items()]
    steps = pd.concat(paths).set_index("channel").reset_index()
    if "time" in steps and "hours_from_peak" in steps:  # traffic ahead, beside a scenario
        steps.insert(1, "time", steps.pop("time"))
    tables = {"forecast-steps.csv": steps, "forecast-extremes.csv": found.summary}
    tables["forecast-chances.csv"] = found.chances
    details, warnings = [f"{detail}." for detail in details], _warnings(found) + found.notes
    return Report(
        "forecast.html", "Forecast", found.record, headline, details, warnings, sections, tables
    )


def _is_traffic(found: Forecast, name: str) -> bool:
    return found.record.site.channels[name].kind == "traffic"


def _when(found: Forecast, name: str) -> str:
    if found.temperature is not None and not _is_traffic(found, name):
        return f"on a day when {found.thermometers[0]} reaches {found.temperature:g} °C"
    first, last = found.paths[name].index[[0, -1]]
    days = dict.fromkeys(f"{moment:%Y-%m-%d}" for moment in (first, last))
    return ("between " if len(days) > 1 else "on ") + " and ".join(days)


def _chance(found: Forecast, row: Row) -> str:
    word = next((w for least, w in _LIKELIHOODS.items() if row["chance"] >= least), "Unlikely")
    level = f", its {row['limit']} limit," * (row["limit"] != "asked")
    return (
        f"{word}: the chance that {row['channel']} goes {_limit(row)}{level} "
        f"{_when(found, row['channel'])} is {_odds(row['chance'])}"
    )


def _limit(row: Row) -> str:
    return f"{row['side']} {amount(row['value'], row['unit'], 9)}"


def _odds(chance: float) -> str:
    """No record is long enough to support a finer figure at either end."""
    return "under 1%" if chance < 0.01 else "over 99%" if chance > 0.99 else percent(chance)


def _range(found: Forecast, row: Row) -> str:
    lowest, highest = (_extreme(row, end, "95%: ") for end in ("lowest", "highest"))
    reach = f"be {highest}" if lowest == highest else f"range from {lowest} to {highest}"
    return f"{row['channel']} should {reach} {_when(found, row['channel'])}"


def _extreme(row: Row, end: str, prefix: str = "") -> str:
    lower, upper = row[f"{end}_lower"], row[f"{end}_upper"]
    doubt = upper - lower or abs(upper)
    band = f"{resolved(lower, doubt)} to {resolved(upper, doubt)}"
    return f"{resolved(row[end], doubt, row['unit'])} ({prefix}{band})"


def _warnings(found: Forecast) -> list[str]:
    summary, end, warnings = found.summary, found.record.times[-1], []
    if "degrees_beyond" in summary and summary["degrees_beyond"].max() > 0.5:
        row = summary.iloc[int(summary["degrees_beyond"].argmax())]
        warnings.append(
            f"This is an extrapolation, {row['degrees_beyond']:.1f} °C beyond the record: "
            f"{row['channel']} was measured with {listed(found.thermometers)} from "
            f"{row['coldest_seen']:.1f} to {row['warmest_seen']:.1f} °C. The band is widened for "
            "an uncertain slope. It cannot foresee a new mechanism, such as a bearing at its end "
            "stop or a first frost."
        )
    if stale := summary.loc[
        summary["last_reading"] < end - pd.Timedelta(days=31), "channel"
    ].tolist():
        warnings.append(
            f"The readings used for {listed(stale)} stop over a month before the record does."
        )
    return warnings


def _method(found: Forecast) -> str:
    method = "Traffic follows its weekly profile, and knows of no holiday or closure. "
    method *= any(_is_traffic(found, name) for name in found.paths)
    if found.thermometers:
        method += (
            f"Responses are modelled on {listed(found.thermometers)} and start from their latest "
            "level. The weather is taken as given, as a mean over each step: its own error is "
            "not in the band. "
        )
    if found.temperature is not None:
        method += "The day is modelled on the most similar real ones, after short and long spells."
    return method


def _figure(found: Forecast, name: str) -> Figure:
    table, timed = found.paths[name], isinstance(found.paths[name].index, pd.DatetimeIndex)
    x = pd.DatetimeIndex(table.index).strftime("%Y-%m-%d %H:%M") if timed else table.index
    edge = {"x": x, "mode": "lines", "line": {"width": 0}, "showlegend": False, "name": "95% band"}
    shaded = {"fill": "tonexty", "fillcolor": f"{BLUE}38", "showlegend": True}
    data = [edge | {"y": table["lower"]}, edge | shaded | {"y": table["upper"]}]
    data.append({"x": x, "y": table["expected"], "name": "Expected", "line": {"color": BLUE}})
    if len(table) == 1:
        up, down = table["upper"] - table["expected"], table["expected"] - table["lower"]
        data = [data[-1] | {"error_y": {"array": up, "arrayminus": down}}]
    limits = found.chances[found.chances["channel"] == name].to_dict("records")
    shapes = [rule("y", row["value"], _limit(row | {"unit": ""}).capitalize()) for row in limits]
    unit = found.record.site.channels[name].unit or "Value"
    layout = axes("" if timed else "Hours from the peak", unit, shapes=shapes, showlegend=True)
    return {"data": data, "layout": layout}
