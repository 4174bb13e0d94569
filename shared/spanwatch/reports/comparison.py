"""The report of `compare`."""

from collections import Counter

import pandas as pd

from spanwatch.analyses import Comparison
from spanwatch.analyses.comparison import BLIND, DEFAULT, ONE_STEP, TASKS
from spanwatch.reports.analysis import PLOTTED, Card, Report, Section, thinned
from spanwatch.reports.page import INK, SERIES, Figure, label, number
from spanwatch.reports.phrases import figure_in
from spanwatch.reports.traces import line, panels
from spanwatch.site.wording import counted, listed

_TITLES = {ONE_STEP: "One step ahead", BLIND: "Blind"}
_LEADS = {
    ONE_STEP: "Each model knows the drivers, the neighbouring channels and the channel's own "
    "readings up to the step before. The traffic model updates its weekly profile from past "
    "readings, as it does in service; nothing else is refitted.",
    BLIND: "Each model knows only the drivers and the calendar, for the whole test period, as if "
    "every gauge had failed at its start. Trees cannot follow weather beyond what they have seen, "
    "and ARIMA does not see the weather at all.",
}


def report(found: Comparison) -> Report:
    contests = [own for _, own in found.scores.groupby(["channel", "task"], sort=False)]
    winners = [own.sort_values("rmse")["model"].iloc[0] for own in contests]
    wins = [f"{model} in {count}" for model, count in Counter(winners).most_common()]
    headline = f"Most accurate in {counted(len(contests), 'test')} on later readings: "
    headline += listed(wins, 6)
    tables = {"compare.csv": found.scores, "compare-predictions.csv": found.predictions}
    sections = [Section(_TITLES[task], _LEADS[task], _cards(found, task)) for task in TASKS]
    details = [_outcome(own) for own in contests[: 2 * PLOTTED]]
    return Report(
        "compare.html", "Comparison", found.record, headline, details, found.notes, sections, tables
    )


def _outcome(scores: pd.DataFrame) -> str:
    """The best model, then the default or, if that won, the next best."""
    best, *others = scores.sort_values("rmse").to_dict("records")
    other = next((row for row in others if row["model"] == DEFAULT), others[0])
    return (
        f"{best['channel']}, {_TITLES[best['task']].lower()}, on "
        f"{counted(best['readings'], 'reading')} from {best['start']:%Y-%m-%d}: R² "
        f"{number(best['r2'], 4)} for {best['model']}, "
        f"{number(other['r2'], 4)} for {other['model']}."
    )


def _cards(found: Comparison, task: str) -> list[Card]:
    cards, predictions = [], found.predictions[found.predictions["task"] == task]
    for place, (name, own) in enumerate(
        found.scores[found.scores["task"] == task].groupby("channel", sort=False)
    ):
        ranked = own.sort_values("rmse")
        table = pd.DataFrame({"Model": ranked["model"], "R²": [number(v, 4) for v in ranked["r2"]]})
        for error in ("rmse", "mae"):
            table[error.upper()] = list(map(figure_in, ranked[error], ranked["unit"]))
        series = predictions[predictions["channel"] == name].set_index("time")
        # One-step forecasts can be told apart only from close by.
        series = series[-200:] if task == ONE_STEP else series
        figure = _figure(found, series, ranked) if place < PLOTTED else None
        cards.append(Card(str(name), figure, table))
    return cards


def _figure(found: Comparison, table: pd.DataFrame, ranked: pd.DataFrame) -> Figure:
    """The default and the best other are drawn; a click on the legend adds the rest."""
    models = list(found.scores["model"].unique())
    means = thinned(table[["measured", *ranked["model"]]], found.record).mean
    shown = [DEFAULT, next(model for model in ranked["model"] if model != DEFAULT)]
    joined = {"connectgaps": len(table) <= 200}
    data = [line(means["measured"], "Measured", INK, 1, **joined)]
    for model in ranked["model"]:
        visible = model in shown or "legendonly"
        data.append(
            line(means[model], model, SERIES[models.index(model)], visible=visible, **joined)
        )
    title = label(ranked["unit"].iloc[0]) or "Value"
    return {"data": data, "layout": panels({title: 1}, table.index[0], table.index[-1])}
