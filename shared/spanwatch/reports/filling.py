"""The report of `fill`."""

import numpy as np
import pandas as pd

from spanwatch.analyses import Filled
from spanwatch.monitor.predict.training import MIN_ROWS
from spanwatch.reports.analysis import PLOTTED, Card, Report, Section, hours, thinned
from spanwatch.reports.page import BLUE, INK, Figure, label, number, percent
from spanwatch.reports.phrases import figure_in
from spanwatch.reports.traces import band, extremes, line, panels
from spanwatch.site.wording import counted, listed


def report(found: Filled) -> Report:
    summary = found.summary
    filled = summary[summary["filled"] > 0].sort_values("longest_gap_hours", ascending=False)
    headline, details, warnings = "No gap was filled", [], []
    if len(filled):
        total, longest = int(filled["filled"].sum()), filled.iloc[0]
        headline = (
            f"{counted(total, 'value')} filled in {counted(len(filled), 'channel')}: "
            f"{percent(total / found.values.size, 1)} of the record"
        )
        details = [
            f"The longest gap is {hours(longest['longest_gap_hours'])}, in {longest['channel']}.",
            "filled.csv is the whole record, with a flag beside each channel. filled-values.csv "
            "has each filled value's 95% band, and why it was filled.",
            "A filled value assumes that the bridge behaved as usual. It cannot show an event.",
        ]
        if replaced := filled["replaced"].sum():
            details.insert(0, f"{replaced:,} of them replace a reading that looked faulty.")
    elif not summary["left_empty"].any():
        headline = "The record has no gaps to fill"
    if empty := summary.loc[summary["left_empty"] > 0, "channel"].tolist():
        warnings.append(f"Not filled, for want of {MIN_ROWS} sound readings: {listed(empty, 10)}.")

    table = pd.DataFrame({"Channel": summary["channel"]})
    for count in ("filled", "replaced", "left empty"):
        table[count.capitalize()] = summary[count.replace(" ", "_")].map(number)
    table["Longest gap"] = summary["longest_gap_hours"].map(hours)
    table["Usual band, ±"] = list(map(figure_in, summary["median_half_width"], summary["unit"]))
    lead = (
        "Values come from the monitor's models and from the channels that kept working, joined to "
        "the readings at both ends of each gap. The bands come from those models' errors elsewhere "
        "in this record."
    )
    cards = [Card(name, _figure(found, name), height=260) for name in filled["channel"][:PLOTTED]]
    sections = [
        Section("Channels", lead, [Card(table=table)]),
        Section("Filled record", "The channels with the longest gaps.", cards),
    ]
    tables = {
        "filled.csv": _flagged(found),
        "filled-values.csv": found.fills,
        "filled-summary.csv": summary,
    }
    return Report(
        "fill.html", "Gaps filled", found.record, headline, details, warnings, sections, tables
    )


def _flagged(found: Filled) -> pd.DataFrame:
    columns = [found.record.times.to_series()]
    for name, values in found.values.items():
        columns += [values, found.flags[name].astype(np.int8).rename(f"{name}_filled")]
    return pd.concat(columns, axis="columns", sort=False)


def _figure(found: Filled, name: str) -> Figure:
    record, fills = found.record, found.fills[found.fills["channel"] == name].set_index("time")
    table = fills[["value", "lower", "upper"]].reindex(record.times)
    series = thinned(table.assign(measured=record.series(name)), record)
    # A band that is broken would be shaded across its breaks, so it closes on the readings.
    lower, upper = (
        edge.fillna(series.mean["measured"]) for edge in (series.low["lower"], series.high["upper"])
    )
    data = [
        *band(lower, upper, "95% band", f"{BLUE}38"),
        line(extremes(series, "value"), "Filled", BLUE, 1),
        line(extremes(series, "measured"), "Measured", INK, 0.8),
    ]
    title = label(record.site.channels[name].unit) or "Value"
    return {"data": data, "layout": panels({title: 1}, *record.times[[0, -1]])}
