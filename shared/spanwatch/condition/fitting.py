"""From a table of inspections to a fitted model, one component at a time."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from spanwatch.common.errors import InputError
from spanwatch.condition import findings
from spanwatch.condition.blend import COMMON_NOISE, Blend, run_backtest
from spanwatch.condition.continuous import Rates, fit_rates, tally, transition, with_diagonal
from spanwatch.condition.count_matrix import check_against_later_years, fit_count_matrix
from spanwatch.condition.covariates import Covariates, find_covariates
from spanwatch.condition.doubts import doubt_notes
from spanwatch.condition.features import Describer
from spanwatch.condition.hidden import HiddenChain
from spanwatch.condition.history import MAX_GAP_YEARS, History, Pairs
from spanwatch.condition.inventory import (
    COMPONENTS,
    LAST_YEAR,
    OVERALL,
    Inventory,
    take_inventory,
    to_dates,
)
from spanwatch.condition.members import TrainingSet
from spanwatch.condition.model import ConditionModel
from spanwatch.condition.outlook import Outlook
from spanwatch.condition.pace import fit_pace
from spanwatch.condition.scales import Scale, as_scale
from spanwatch.formats.table import listing
from spanwatch.site.wording import counted

MAX_TRAINING_BRIDGES = 20_000  # for the models with covariates; the chains learn from all
_FEW_PAIRS = 30


def fit(
    inspections: pd.DataFrame,
    scale: str | Scale = "nbi",
    components: Sequence[str] | None = None,
    progress: Callable[[float], object] | None = None,
    this_year: int = LAST_YEAR,
) -> ConditionModel:
    """Learn from `bridge`, `date` and `rating`. Other columns are covariates.

    In place of `rating` there may be a column for each of several `components`; deck,
    superstructure, substructure and culvert are found by name. `year_built` gives ages and shows
    replacements. `progress` is called with the share that is done. Rows dated after `this_year`
    are left out: one mistyped year would otherwise become the plan's present.
    """
    scale = as_scale(scale)
    if not components:
        usual = [name for name in COMPONENTS if name in inspections]
        components = usual if usual and "rating" not in inspections else ["rating"]
    inventory = take_inventory(inspections, scale, list(components), this_year)
    covariates = find_covariates(inventory, [*components, "name"])

    overall = inventory.history()
    latest = overall.row[overall.latest()]
    outlooks: dict[str, Outlook] = {}
    tables: dict[str, list[pd.DataFrame]] = {}
    notes = _input_notes(inventory, overall, covariates)
    for done, (component, ratings) in enumerate(inventory.ratings.items(), 1):
        if not np.isnan(ratings[latest]).all():
            with threadpool_limits(1):  # the matrices are small, and threads would change sums
                outlooks[component], found = _fit_component(
                    inventory, covariates, component, latest, notes
                )
            for name, table in found.items():
                table.insert(0, "component", component)
                tables.setdefault(name, []).append(table)
        if progress:
            progress(done / len(inventory.ratings))

    bridges = inspections.iloc[latest].reset_index(drop=True).rename(columns=str)
    bridges["bridge"] = inventory.names[inventory.bridge[latest]]
    bridges["date"] = to_dates(inventory.time[latest])
    position = np.cumsum(np.diff(overall.bridge, prepend=-1) != 0, dtype=np.int32) - 1
    past = {"position": position, "date": to_dates(overall.time), "level": overall.level}
    joined = {name: pd.concat(parts, ignore_index=True) for name, parts in tables.items()}
    return ConditionModel(
        scale, bridges, pd.DataFrame(past), inventory.left_out, outlooks, joined, notes
    )


def _fit_component(
    inventory: Inventory, covariates: Covariates, name: str, latest: np.ndarray, notes: list[str]
) -> tuple[Outlook, findings.Tables]:
    """`latest` holds the table's row for each bridge's last inspection."""
    scale, history = inventory.scale, inventory.history(name)
    describe = Describer(name, inventory.built, covariates)
    steps = history.steps()
    lives = _since_built(history, inventory)
    if from_ages := len(steps) < min(_FEW_PAIRS, len(lives)):
        steps = lives
        notes.append(
            f"Few bridges were inspected twice, so rates assume that those up to {MAX_GAP_YEARS} "
            "years old were built in the best state and never repaired. Add earlier inspections."
        )
    if name == OVERALL and not len(steps):
        raise InputError(
            "inspections: no bridge was inspected twice, so there is no change to learn from; "
            "add earlier inspections, or a year_built column"
        )
    chain = HiddenChain.fit(history, steps, scale.size)
    true = chain.without_slips(history)
    counts = tally(lives if from_ages else true.unrepaired_steps(), scale.size)
    rates = fit_rates(counts)
    unrepaired = with_diagonal(np.tril(chain.generator, -1))
    count_matrix = fit_count_matrix(steps, scale.size)

    sample = history.sample(MAX_TRAINING_BRIDGES)
    backtest = run_backtest(sample, describe, scale)
    blend = Blend(TrainingSet(scale, sample, describe, chain, count_matrix), backtest)
    pace = fit_pace(true.sample(MAX_TRAINING_BRIDGES), describe, rates)

    rows = history.latest()
    rows = rows[np.isin(history.row[rows], latest)]  # a component that is gone has no future
    outlook = Outlook(
        bridge=np.searchsorted(inventory.bridge[latest], history.bridge[rows]),
        level=history.level[rows],
        pace=pace(history, rows),
        knots=blend.knots,
        blended=blend.at_knots(history, rows),
        with_repairs=chain.generator,
        without_repairs=unrepaired,
    )

    matrices = {
        "count matrix": count_matrix,
        "continuous time, as maintained": transition(chain.generator, 1),
        "continuous time, no repairs": transition(unrepaired, 1),
    }
    tables = findings.rate_tables(true, covariates, rates, counts, scale)
    tables |= {"matrices": findings.matrix_table(matrices, scale), "drivers": pace.drivers}
    if backtest:
        tables |= findings.backtest_tables(backtest, blend.weights, scale)
    if name == OVERALL:
        tables["count_steps"] = findings.count_steps_table(count_matrix, scale)
        tables["count_check"] = check_against_later_years(sample, scale.size)
        tables |= findings.study_tables(sample, describe, rates, scale)
        if not backtest:
            notes.append("The history is too short for a backtest, so the forecast is untested.")
    if chain.noise >= COMMON_NOISE:
        notes.append(
            f"About {chain.noise:.0%} of the {name} ratings seem to be off by one state. "
            "The forecasts are of the true state, which may differ from the last rating."
        )
    notes[:] = dict.fromkeys(notes + _unidentified(name, rates, scale))
    return outlook, tables


def _since_built(history: History, inventory: Inventory) -> Pairs:
    """Pairs from each young bridge's construction, in the best state, to its last inspection."""
    rows = history.latest()
    age = history.time[rows] - inventory.built[history.row[rows]]
    best = np.full(len(rows), inventory.scale.size - 1, np.int8)
    return Pairs(rows, rows, best, history.level[rows], age)[age <= MAX_GAP_YEARS]


def _unidentified(component: str, rates: Rates, scale: Scale) -> list[str]:
    levels = np.flatnonzero(~rates.identified)[::-1]
    falls = ", ".join(f"{scale.states[level + 1]} to {scale.states[level]}" for level in levels)
    note = (
        f"The data cannot identify the {component} rates from {falls}: too few bridges were seen "
        "there. They lean on the average of the other rates."
    )
    return [note] if falls else []


def _input_notes(inventory: Inventory, overall: History, covariates: Covariates) -> list[str]:
    reasons = inventory.left_out["reason"].value_counts()
    notes = [f"Left out {counted(rows, 'row')}: {why}." for why, rows in reasons.items() if rows]
    if replaced := int(overall.is_new.sum()) - len(overall.latest()):
        notes.append(f"Found {counted(replaced, 'replacement')}; replacing counts as repairing.")
    if np.ptp(overall.time % 1) < 0.01 and np.ptp(overall.time) > 0:
        notes.append("Dates give only the year, so a rating carried over counts as an inspection.")
    if "year_built" in inventory.table and (ageless := np.isnan(inventory.built).sum()):
        notes.append(f"No usable year of construction in {counted(ageless, 'row')}.")
    if covariates.unused:
        notes.append(f"Not used as covariates: {listing(covariates.unused)}.")
    return notes + doubt_notes(inventory)
