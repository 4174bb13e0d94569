"""The jobs as a table, each with its reason."""

from collections import Counter
from collections.abc import Sequence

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
    poor, without = _with_and_without(settled, jobs)
    rows = []
    for job in jobs:
        at, removed = job.bridge, np.nan
        if job.kind == "committed":
            reason = "Committed."
        else:
            saved = without[job] - poor[at]
            removed = network.consequence[at] * saved @ network.discount
            if job.kind == "alert":
                reason = f"First in line: {settled.alerted[at]}. Inspect it to confirm the work."
            else:
                reason = f"{_ratings(network, job)} in {inspected[at]}. "
                reason += _benefit(network, job, without[job], saved.sum())
            if network.is_cost_guessed[at, job.treatment]:
                reason += " Its size is unknown, so the cost is the median bridge's."
        year, treatment = network.years[job.year], network.treatments[job.treatment].name
        rows.append((ids[at], year, treatment, job.cost, names[at], job.kind, removed, reason))
    table = pd.DataFrame(rows, columns=COLUMNS)
    table = table.astype({"year": int, "cost": float, "risk_removed": float})
    worth = (table["risk_removed"] / table["cost"]).where(table["kind"] == "chosen", np.inf)
    return table.iloc[np.lexsort((-worth, table["year"]))].reset_index(drop=True)


def _with_and_without(
    settled: Settled, jobs: Sequence[Job]
) -> tuple[np.ndarray, dict[Job, np.ndarray]]:
    """The chances of Poor with all the jobs, and for each job its bridge's without that one."""
    network = settled.network
    own, turns = Counter[int](), dict[Job, int]()
    for job in jobs:
        if job.kind != "committed":
            turns[job] = own[job.bridge]
            own[job.bridge] += 1

    def poor_without(turn: int | None) -> np.ndarray:
        below = settled.below_after([job for job in turns if turns[job] != turn])
        return network.chance_below(below, network.rules.not_poor)

    chances = {turn: poor_without(turn) for turn in set(turns.values())}
    return poor_without(None), {job: chances[turn][job.bridge] for job, turn in turns.items()}


def _ratings(network: Network, job: Job) -> str:
    """Of the lowest component that it treats."""
    levels = np.where(network.rules.covers[job.treatment], network.level[job.bridge], np.inf)
    name = network.components[levels.argmin()]
    rated = "Rated" if name == OVERALL else f"{name[:1].upper()}{name[1:]} rated"
    return f"{rated} {network.model.scale.states[int(levels.min())]}"


def _benefit(network: Network, job: Job, poor: np.ndarray, years_saved: float) -> str:
    chances = {network.years[job.year]: poor[job.year]}
    if poor[-1] - poor[job.year] >= 0.05:
        chances[network.years[-1]] = poor[-1]
    outlook = " and ".join(f"{chance:.0%} in {year}" for year, chance in chances.items())
    return (
        f"Without this job the bridge's chance of Poor is {outlook}. "
        f"It saves an expected {years_saved:.{1 if years_saved >= 0.1 else 2}f} years in Poor."
    )
