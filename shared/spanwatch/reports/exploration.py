"""The report of `explore`."""

import pandas as pd

from spanwatch.analyses import Exploration
from spanwatch.analyses.cycles import CYCLES
from spanwatch.reports import exploration_plots as plots
from spanwatch.reports.analysis import Card, Report, Section, hours
from spanwatch.reports.figures import AVAILABILITY_COLOURS
from spanwatch.reports.page import number, percent
from spanwatch.reports.phrases import figure_in
from spanwatch.site.wording import counted, listed

_CLOSE = 0.7  # a correlation that explains half of the variation


def report(found: Exploration) -> Report:
    correlograms = {name: each.table for name, each in found.correlograms.items()}
    tables = {
        "quality": found.quality,
        "correlations": found.correlations.rename_axis("").reset_index(),
        "predictors": found.predictors,
        "pca-scree": found.scree,
        "pca-loadings": found.loadings,
        "pca-scores": found.scores.reset_index(),
        "cycles": found.cycles,
        "decomposition": pd.concat(found.decompositions, names=["channel"]).reset_index(),
        "autocorrelation": pd.concat(correlograms, names=["channel"]).reset_index(0),
        "thermal": found.thermal,
    }
    sections = [each(found) for each in (_quality, _thermal, _together, _components, _cycles)]
    files = {f"explore-{name}.csv": table for name, table in tables.items() if len(table)}
    headline, *details = _answer(found)
    return Report(
        "explore.html", "Exploration", found.record, headline, details, [], sections, files
    )


def _answer(found: Exploration) -> list[str]:
    quality, thermal = found.quality, found.thermal
    headline = f"{percent(quality['sound'].mean())} of the record has sound readings"
    following, details = thermal.dropna(subset=["lag_hours", "per_degree"]), []
    if len(thermal):
        # One that answers to frost or the seasons, but not to the day's swings, has no lag.
        pairs = zip(thermal["channel"], thermal["thermometer"], strict=True)
        overall = pd.Series([found.correlations.at[pair] for pair in pairs], thermal.index)
        driven = thermal.index.isin(following.index) | (overall.abs() >= _CLOSE)
        headline += (
            f", and {driven.sum()} of "
            f"{counted(len(thermal), 'response')} clearly "
            f"{'follows' if driven.sum() == 1 else 'follow'} temperature"
        )
    if len(following):
        row = following.iloc[int(following["correlation"].abs().argmax())]
        side = "behind" if row["lag_hours"] > 0 else "ahead of"
        lag = f"{hours(abs(row['lag_hours']))} {side}" if row["lag_hours"] else "in step with"
        details.append(
            f"{row['channel']} follows temperature most closely: "
            f"{figure_in(row['per_degree'], row['unit'])} per °C, {lag} {row['thermometer']}."
        )
    if len(faulty := quality[quality["faulty"] >= 0.01].sort_values("faulty", ascending=False)):
        names = [f"{row.channel} ({percent(row.faulty)})" for row in faulty.itertuples()]  # type: ignore[arg-type]
        details.append(f"Faulty readings were set aside in {listed(names)}.")
    if unused := quality["channel"][~quality["channel"].isin(found.record.usable())].tolist():
        details.append(f"Too few readings, or no variation, to analyse: {listed(unused)}.")
    worst = quality.iloc[int(quality["longest_gap_hours"].argmax())]
    if worst["longest_gap_hours"]:
        details.append(
            f"The longest gap is {hours(worst['longest_gap_hours'])}, in {worst['channel']}."
        )
    if len(found.scree):
        needed = min(int((found.scree["cumulative"] < 0.9).sum()), len(found.scree) - 1)
        details.append(
            f"{percent(found.scree['cumulative'][needed])} of the variation in "
            f"{len(found.loadings)} channels lies in {counted(needed + 1, 'principal component')}."
        )
    if len(found.predictors) > 1:
        details.append(
            f"{(found.predictors['r2_later'] >= 0.9).sum()} of {len(found.predictors)} channels "
            "can be predicted from a few others with an R² of 0.9 or more on later readings."
        )
    return [headline, *details]


def _quality(found: Exploration) -> Section:
    quality = found.quality
    table = pd.DataFrame({"Channel": quality["channel"], "Kind": quality["kind"]})
    table["Main fault"] = quality["main_fault"].str.replace("_", " ")
    for share in ("sound", "missing", "faulty"):
        table[share.capitalize()] = [percent(value, 1) for value in quality[share]]
    table["Longest gap"] = quality["longest_gap_hours"].map(hours)
    for end in ("minimum", "maximum"):
        table[end.capitalize()] = list(map(figure_in, quality[end], quality["unit"]))
    key = {name: colour for name, colour in AVAILABILITY_COLOURS.items() if name != "Learning"}
    figure = Card("", plots.availability(found.record), height=90 + 18 * len(quality), key=key)
    lead = "Each step as the monitor's screening judges it. Only sound readings are analysed."
    return Section("Availability", lead, [figure, Card(table=table, words=3)])


def _thermal(found: Exploration) -> Section:
    thermal = found.thermal
    table = pd.DataFrame({"Response": thermal["channel"], "Follows": thermal["thermometer"]})
    table["Per °C"] = list(map(figure_in, thermal["per_degree"], thermal["unit"]))
    table["Lag"] = thermal["lag_hours"].map(hours)
    table["Correlation"] = [number(value, 2) for value in thermal["correlation"]]
    cards = [Card(table=table, words=2)] if len(table) else []
    for row in thermal[thermal["channel"].isin(found.decompositions)].to_dict("records"):
        name = row["channel"]
        figure = plots.against_temperature(found.record, name, row["thermometer"], row["lag_hours"])
        cards.append(Card(name, figure, narrow=True))
    lead = (
        "The coefficient is the monitor's: the movement once the whole bridge has warmed by 1 °C, "
        "averaged over the record. The lag is how late a response's swings follow the thermometer "
        "most like it, and is given where they correlate by 0.5 or more."
    )
    return Section("Temperature", lead, cards)


def _together(found: Exploration) -> Section:
    groups = found.predictors
    table = pd.DataFrame({"Channel": groups["channel"], "Best predictors": groups["predictors"]})
    for title, column in (("R², first 70%", "r2_fitted"), ("R², last 30%", "r2_later")):
        table[title] = [number(value, 3) for value in groups[column]]
    figure = Card("", plots.matrix(found.correlations), height=_height(len(groups)))
    lead = (
        "Each channel's best group of up to four others is chosen and fitted on the first 70% of "
        "its readings. A much lower R² on the rest means that the relation did not last."
    )
    return Section("Correlations", lead, [figure, Card(table=table, words=2)] * (len(groups) > 1))


def _components(found: Exploration) -> Section:
    cards = []
    if len(found.scree):
        loadings = found.loadings.set_index("channel").iloc[:, :5]
        cards = [
            Card("Scree", plots.scree(found.scree), narrow=True),
            Card("Scores", plots.scores(found.scores), narrow=True),
            Card("Loadings", plots.matrix(loadings), height=_height(len(loadings))),
        ]
    lead = "Of the standardised responses and drivers, some of which may be missing in any step."
    return Section("Principal components", lead, cards)


def _cycles(found: Exploration) -> Section:
    cycles = found.cycles.set_index("channel", drop=False)
    table = pd.DataFrame({"Channel": cycles["channel"]})
    table["Suggested model"] = [
        f"ARIMA({row.p},{row.d},{row.q})"
        + f" on {row.differenced} differences" * bool(row.differenced)
        for row in cycles.itertuples()
    ]
    for part in ("trend", *CYCLES, "remainder"):
        table[part.capitalize()] = [percent(share, 1) for share in cycles[part]]
    cards = [Card("Shares of the variance", table=table, words=2)]
    for name, parts in found.decompositions.items():
        model, figure = table["Suggested model"][name], plots.correlogram(found.correlograms[name])
        cards.append(Card(name, plots.decomposition(parts, found.record), height=400))
        if week := plots.one_week(parts, found.record):
            cards.append(Card(f"{name}: its usual week", week, narrow=True))
        cards.append(Card(f"{name}: {model}", figure, narrow=True))
    lead = (
        "Each channel as a trend, cycles and a remainder. The ACF and PACF are of the series once "
        "it is differenced as its model says; the suggested order has the least BIC. "
        "Choose the channels to plot with --channel."
    )
    return Section("Cycles and ARIMA", lead, cards)


def _height(rows: int) -> int:
    return min(160 + 24 * rows, 900)
