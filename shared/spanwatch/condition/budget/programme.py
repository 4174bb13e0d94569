"""The jobs as a table, each with its reason."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from spanwatch.condition.budget.network import Network
from spanwatch.condition.budget.settled import Job, Settled
from spanwatch.condition.inventory import OVERALL

COLUMNS = ("bridge", "year", "treatment", "cost", "name", "kind", "risk_removed", "reason")


def programme_table(settled: Settled, jobs: Sequence[Job]) -> pd.DataFrame:
    """By year; within a year settled work first, and then the most risk removed for the cost."""
    network = settled.network
    bridges = network.model.bridges
    ids, inspected = bridges["bridge"].tolist(), bridges["date"].dt.year.tolist()
    names = bridges.get("name", pd.Series("", bridges.index)).astype("str").fillna("").tolist()
    effects = _effects(settled, jobs)
    rows = []
    for job in jobs:
        at, removed = job.bridge, np.nan
        if job.kind == "committed":
            reason = "Committed."
        else:
            removed = effects[job].risk_removed
            if job.kind == "alert":
                reason = f"First in line: {settled.alerted[at]}. Inspect it to confirm the work."
            else:
                reason = f"{_ratings(network, job)} in {inspected[at]}. "
                reason += _benefit(network, job, effects[job])
            if network.is_cost_guessed[at, job.treatment]:
                reason += " Its size is unknown, so the cost is the median bridge's."
        year, treatment = network.years[job.year], network.treatments[job.treatment].name
        rows.append((ids[at], year, treatment, job.cost, names[at], job.kind, removed, reason))
    table = pd.DataFrame(rows, columns=COLUMNS)
    table = table.astype({"year": int, "cost": float, "risk_removed": float})
    worth = (table["risk_removed"] / table["cost"]).where(table["kind"] == "chosen", np.inf)
    return table.iloc[np.lexsort((-worth, table["year"]))].reset_index(drop=True)


class Effect(NamedTuple):
    """Of one job, given its bridge's other job."""

    poor_without: np.ndarray  # by year
    years_saved: float  # in Poor
    risk_removed: float


def _effects(settled: Settled, jobs: Sequence[Job]) -> dict[Job, Effect]:
    """By leaving out every bridge's first job, and then every bridge's second."""
    network = settled.network
    own, turns = Counter[int](), dict[Job, int]()
    for job in jobs:
        if job.kind != "committed":
            turns[job] = own[job.bridge]
            own[job.bridge] += 1

    def without(turn: int | None) -> tuple[np.ndarray, np.ndarray]:
        below = settled.below_after([job for job in turns if turns[job] != turn])
        risk = network.consequence * (network.harm(below) @ network.discount)
        return network.chance_below(below, network.rules.not_poor), risk

    (poor, risk), effects = without(None), {}
    for turn in set(turns.values()):
        chances, risks = without(turn)
        saved, removed = (chances - poor).sum(1), risks - risk
        for job in (job for job in turns if turns[job] == turn):
            effects[job] = Effect(chances[job.bridge], saved[job.bridge], removed[job.bridge])
    return effects


def _ratings(network: Network, job: Job) -> str:
    """Of the lowest component that it treats."""
    levels = np.where(network.rules.covers[job.treatment], network.level[job.bridge], np.inf)
    name = network.components[levels.argmin()]
    rated = "Rated" if name == OVERALL else f"{name[:1].upper()}{name[1:]} rated"
    return f"{rated} {network.model.scale.states[int(levels.min())]}"


def _benefit(network: Network, job: Job, effect: Effect) -> str:
    poor = effect.poor_without
    outlook = f"{poor[job.year]:.0%} in {network.years[job.year]}"
    if poor[-1] - poor[job.year] >= 0.05:
        outlook += f" and {poor[-1]:.0%} in {network.years[-1]}"
    gain = f"saves an expected {effect.years_saved:.1f} years in Poor"
    if effect.years_saved < 0.05:
        gain = "lowers the chance of the worst states"
    return f"Without this job the bridge's chance of Poor is {outlook}. It {gain}."
