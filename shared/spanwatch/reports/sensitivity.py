"""The report and tables of a sensitivity test."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

import pandas as pd

from spanwatch.formats.table_csv import write_table
from spanwatch.reports.page import BLUE, Figure, label, render
from spanwatch.reports.phrases import duration, figure_in
from spanwatch.reports.traces import rule
from spanwatch.sensitivity import Verification, stated_within
from spanwatch.site.wording import amount, counted, listed

REPORT, SUMMARY, TRIALS = "sensitivity.html", "sensitivity.csv", "sensitivity-trials.csv"


def write_outputs(
    tested: Verification, folder: Path, sources: Sequence[str], notes: Sequence[str] = ()
) -> None:
    summary, bridge = tested.summary(), tested.site.bridge
    for name, table in ((SUMMARY, summary), (TRIALS, tested.trials)):
        with (folder / name).open("wb") as file:
            write_table([table], file)
    plots: dict[object, dict[object, Figure]] = {}
    for (channel, shape), trials in tested.trials.groupby(["channel", "shape"], sort=False):
        own = summary[(summary["channel"] == channel) & (summary["shape"] == shape)]
        plots.setdefault(channel, {})[shape] = detection_figure(own, trials)
    page = render(
        "sensitivity.html",
        bridge.name or bridge.id,
        headline=headline(tested),
        changes=counted(len(tested.trials), "change"),
        horizon=duration(stated_within(tested.site)),
        findings=findings(tested),
        plots=plots,
        notes=[*tested.notes, *notes],
        sources=listed(sources, 5) if sources else "the readings given",
    )
    (folder / REPORT).write_text(page, "utf-8")


def headline(tested: Verification) -> str:
    """How often changes of the stated size, or the nearest size tried, were found."""
    trials = tested.trials
    multiple = min(trials["multiple"], key=lambda tried: abs(tried - 1))
    found = trials.loc[trials["multiple"] == multiple, "found"]
    size = "the stated size" if multiple == 1 else f"{multiple:g} times the stated size"
    within = duration(stated_within(tested.site))
    return f"{found.sum()} of {len(found)} changes of {size} were found within {within}"


def findings(tested: Verification) -> pd.DataFrame:
    """In words, a row for each channel and shape: the stated figure, and what was measured."""
    rows = []
    for (channel, shape), sizes in tested.summary().groupby(["channel", "shape"], sort=False):
        unit, missed = sizes["unit"].iloc[0], sizes.loc[sizes["probability"] < 1, "multiple"]
        reliable = sizes[sizes["multiple"] > max(missed, default=0)]
        always, delay = f"above {sizes['multiple'].max():g}×, if at all", "–"
        if len(reliable):
            least = reliable.iloc[0]
            always = f"{figure_in(least['size'], unit)} ({least['multiple']:g}×)"
            delay = duration(timedelta(hours=least["delay_hours"]))
        rows.append([channel, shape, figure_in(sizes["stated"].iloc[0], unit), always, delay])
    return pd.DataFrame(
        rows, columns=["Channel", "Change", "Stated", "Always found from", "Delay there"]
    )


def detection_figure(summary: pd.DataFrame, trials: pd.DataFrame) -> Figure:
    """The share found, and the delay, against size, for one channel and shape."""
    multiples, found = summary["multiple"].tolist(), trials[trials["found"]]
    curve = {"x": multiples, "mode": "lines+markers", "line": {"color": BLUE}, "cliponaxis": False}
    counts = [f"{k} of {n} found" for k, n in zip(summary["found"], summary["trials"], strict=True)]
    delay = {"yaxis": "y2", "hovertemplate": "%{y:.3~g} days<extra></extra>"}
    data = [
        curve
        | {"y": summary["probability"], "hovertext": counts, "hoverinfo": "text"}
        | {"showlegend": False},
        curve | delay | {"y": summary["delay_hours"] / 24, "name": "Median"},
        delay
        | {"x": found["multiple"], "y": found["delay_hours"] / 24, "name": "Each trial"}
        | {"mode": "markers", "marker": {"color": f"{BLUE}55"}, "cliponaxis": False},
    ]
    unit = summary["unit"].iloc[0]
    ticks = [f"{m:g}×<br>{amount(s, '')}" for m, s in zip(multiples, summary["size"], strict=True)]
    layout = {
        "xaxis": {
            "type": "log",
            "anchor": "y2",
            "tickvals": multiples,
            "ticktext": ticks,
            "title": {"text": f"Size, {label(unit)}" if unit else "Size"},
        },
        "yaxis": {
            "domain": [0.56, 1],
            "range": [-0.05, 1.05],
            "tickformat": ".0%",
            "title": {"text": "Found"},
        },
        "yaxis2": {"domain": [0, 0.46], "rangemode": "tozero", "title": {"text": "Delay, days"}},
        "shapes": [rule("x", 1, "Stated figure")],
    }
    return {"data": data, "layout": layout}
