"""The network's condition and risk in each year, given some jobs."""

from collections.abc import Sequence

import numpy as np

from spanwatch.condition.budget.effects import LIKELY
from spanwatch.condition.budget.network import Network
from spanwatch.condition.budget.results import Outcome, YearOutcome
from spanwatch.condition.budget.settled import Job, Settled, spending


def outcome_of(settled: Settled, jobs: Sequence[Job], amount: float, money: np.ndarray) -> Outcome:
    network, below = settled.network, settled.below_after(jobs)
    poor = network.chance_below(below, network.rules.not_poor)
    not_good = np.maximum(network.chance_below(below, network.model.scale.good), poor)
    risk = network.consequence @ network.harm(below) * network.discount

    spent = np.minimum(spending(jobs, len(money)), money)  # which it can pass only by rounding
    last_job = settled.ready.min(1) - 1
    for job in jobs:
        last_job[job.bridge] = max(last_job[job.bridge], job.year)
    reserve, mended = _reserve(network, poor, money - spent, last_job)
    poor = (poor - mended).clip(0)
    columns = {
        "year": network.years,
        "budget": money,
        "spent": spent,
        "reserve": reserve,
        "jobs": np.bincount(np.array([job.year for job in jobs], int), minlength=len(money)),
        "poor": poor.sum(0),
        "fair": (not_good - poor).sum(0),
        "good": (1 - not_good).sum(0),
        "poor_share": network.size @ poor / network.size.sum(),
        "risk": risk,
    }
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    years = [YearOutcome(**dict(zip(columns, row, strict=True))) for row in rows]
    return Outcome(amount=amount, years=years)


def _reserve(
    network: Network, poor: np.ndarray, left: np.ndarray, last_job: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each year's expected spending on bridges found Poor, and the chance that each was mended.

    Ten bridges that are each 10% likely to be Poor give no job that can be named, yet one of them
    will need it. Money that the programme leaves goes to these, the most at stake for the cost
    first. Otherwise no budget, however large, would seem to lower their share.
    """
    remedies = network.remedies(network.model.scale.poor)
    cost = np.where(remedies, network.cost, np.inf).min(1)
    order = np.argsort(-network.consequence / cost, kind="stable")
    reserve, mended = np.zeros(len(left)), np.zeros_like(poor)
    for year, money in enumerate(left):
        is_open = (cost <= money) & (last_job < year) & (poor[:, year] < LIKELY)
        bridges = order[is_open[order]]
        need = (poor[bridges, year] - mended[bridges, year]).clip(0) * cost[bridges]
        paid = (money - (need.cumsum() - need)).clip(0, need)
        mended[bridges, year:] += (paid / cost[bridges])[:, None]
        reserve[year] = min(paid.sum(), money)
    return reserve, mended
