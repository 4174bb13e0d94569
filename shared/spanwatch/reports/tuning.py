"""The report of `tune`."""

import numpy as np
import pandas as pd

from spanwatch.analyses import Tuning
from spanwatch.reports.analysis import Card, Report, Section, axes
from spanwatch.reports.page import SERIES, Figure, number, percent
from spanwatch.reports.phrases import figure_in
from spanwatch.site.schema import Trees
from spanwatch.site.wording import counted, listed

SITE_FILE = "site.tuned.toml"
WORTHWHILE = 0.02  # of the error
_MODELS = {"monitor": "in the monitor", "ensemble alone": "the ensemble alone"}


def report(found: Tuning) -> Report:
    summary = found.summary.set_index("channel", drop=False)
    change = summary["tuned_rmse"] / summary["default_rmse"] - 1
    better, worse = (list(summary.index[sign * change > WORTHWHILE]) for sign in (-1, 1))
    headline = "Tuning gains little here: on later readings the default trees do as well"
    if better:
        most = "up to " * (len(better) > 1) + percent(-change.min())
        headline = f"Tuning cuts the error on later readings by {most}, in {listed(better)}"
    elif change.isna().all():
        headline = "The trees are tuned, but the record is too short to set them beside the default"
    alone = found.scores.groupby("channel")["r2_ensemble_alone"].first()
    details = [
        f"{name}: {_described(settings)}. "
        + f"The monitor's error changes by {change[name]:+.1%}. " * bool(np.isfinite(change[name]))
        + f"A tuned ensemble alone has an R² of {number(alone[name], 2)}."
        for name, settings in found.settings.items()
    ]
    details.append(f"To use these settings, give {SITE_FILE} to any command as its --site.")
    warnings = [f"The tuned trees did worse for {listed(worse)}: take those out of {SITE_FILE}."]
    tables = {"tune.csv": summary, "tune-r2.csv": found.scores, "tune-trials.csv": found.trials}
    sections = [_settings(found), _scores(found.scores), _convergence(found.trials)]
    return Report(
        "tune.html",
        "Tuning",
        found.record,
        headline,
        details,
        warnings * bool(worse),
        sections,
        tables,
    )


def _described(trees: Trees) -> str:
    shrinkage = f", shrinkage {trees.shrinkage:g}" * (trees.method == "boosting")
    return (
        f"{trees.method}, leaf size {trees.leaf_size}, {counted(trees.splits, 'split')}{shrinkage}"
    )


def _settings(found: Tuning) -> Section:
    summary = found.summary
    table = pd.DataFrame({"Channel": summary["channel"]})
    table["Settings"] = [_described(settings) for settings in found.settings.values()]
    table["Readings"] = summary["readings"].map(number)
    for which in ("default", "tuned"):
        table[f"Error, {which}"] = list(map(figure_in, summary[f"{which}_rmse"], summary["unit"]))
    lead = (
        "The monitor's trees correct what its linear model leaves. Their settings were chosen on "
        "the first 80% of the readings. The errors are the RMSE on the last 20%, from the drivers "
        "and the channel's own past."
    )
    return Section("Settings", lead, [Card(table=table, words=2)])


def _scores(scores: pd.DataFrame) -> Section:
    table = pd.DataFrame({"Channel": scores["channel"]})
    table["Training"] = scores["training_share"].map(percent)
    table["Readings"] = scores["training_readings"].map(number)
    for model in ("ensemble alone", "monitor default", "monitor tuned"):
        table[model.capitalize()] = [
            number(r2, 3) for r2 in scores[f"r2_{model.replace(' ', '_')}"]
        ]
    lead = (
        "R² on all later readings, from the drivers alone, so any drift counts against it. The "
        "ensemble alone is the Lupu Bridge study's model, with its own search. Only the 80% rows "
        "are tested on readings that neither search saw. A dash means too few readings."
    )
    return Section("R² by training share", lead, [Card(table=table)])


def _convergence(trials: pd.DataFrame) -> Section:
    cards = [
        Card(
            f"{own['channel'].iloc[0]}: {_MODELS[own['model'].iloc[0]]}", _figure(own), narrow=True
        )
        for _, own in trials.groupby(["channel", "model"], sort=False)
    ]
    lead = (
        "Each trial's log(1 + MSE), cross-validated on stretches that follow the readings fitted "
        "to. If the best is still falling at the end, raise --trials."
    )
    return Section("Convergence", lead, cards)


def _figure(trials: pd.DataFrame) -> Figure:
    best = {"x": trials["trial"], "y": trials["best_so_far"], "name": "Best so far"}
    data = [best | {"mode": "lines", "line": {"shape": "hv"}}]
    for method, colour in zip(("bagging", "boosting"), SERIES[1:], strict=False):
        own = trials[trials["method"] == method]
        dots = {"mode": "markers", "marker": {"color": colour}, "name": method.capitalize()}
        data.append(dots | {"x": own["trial"], "y": own["objective"]})
    return {"data": data, "layout": axes("Trial", "log(1 + MSE)")}
