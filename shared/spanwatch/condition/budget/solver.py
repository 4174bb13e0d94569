"""One option for each bridge, with the least risk that each year's money allows.

This is a multiple-choice knapsack problem. Its linear programme splits at most one bridge for each
year, so rounding loses little unless those bridges are large. If it does lose, HiGHS searches
among the closest calls.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from spanwatch.condition.budget.bound import best_at, relax
from spanwatch.condition.budget.filling import fill, risk_if_affordable
from spanwatch.condition.budget.options import Options
from spanwatch.condition.budget.packing import pack

_FEW = 300  # options; among no more than these the search goes on to the optimum
_LARGE = 0.05  # of a year's money; smaller jobs may be split in the search, and are then rounded
_WEIGHTY = 0.25  # of the slack; nor may a job that saves so much be split
_LARGE_CALLS, _SMALL_CALLS, _NODES = 600, 3000, 50
# There is no search within these shares of the risk that the money removes, and that it leaves.
_OF_REMOVED, _OF_LEFT = 0.005, 0.01


@dataclass(frozen=True)
class Solution:
    choice: np.ndarray
    bound: float  # of the linear programme


def solve(options: Options, money: np.ndarray) -> Solution:
    if unit := options.common_cost:
        money = money // unit * unit  # the rest can buy nothing, and would only loosen the bound
    risk = risk_if_affordable(options.risk, options.year, options.cost, money)
    relaxed, affordable = relax(options, risk, money), np.isfinite(risk)

    def filled(choice: np.ndarray) -> np.ndarray:
        return fill(options, risk, money, choice, relaxed.prices)

    choice = filled(_best_among(options, money, relaxed.used))
    removed = risk[options.nothing].sum() - relaxed.bound
    slack = min(_OF_REMOVED * removed, _OF_LEFT * relaxed.bound)
    searched = choice
    if affordable.sum() <= _FEW:
        searched = _best_among(options, money, np.flatnonzero(affordable), choice, 0, 0, 10_000)
    elif risk[choice].sum() - relaxed.bound > slack:
        among = np.concatenate([_close_calls(options, risk, money, relaxed.prices), relaxed.used])
        searched = _best_among(options, money, among, choice, _LARGE, slack, _NODES)
    choice = min(choice, filled(searched), key=lambda each: risk[each].sum())
    return Solution(choice, min(relaxed.bound, risk[choice].sum()))


def _best_among(
    options: Options,
    money: np.ndarray,
    among: np.ndarray,
    start: np.ndarray | None = None,
    large: float = np.inf,
    slack: float = 0,
    nodes: int = 0,
) -> np.ndarray:
    """A bridge that is split gets no job, so options that it would hurt to lose stay whole.

    Those take a `large` share of a year's money, or save much of the `slack`.
    """
    choice = options.nothing
    among = np.setdiff1d(among if start is None else np.append(among, start), choice)
    if len(among):
        year, columns = options.year[among], np.arange(len(among))
        parts = _parts_of_year(options, money, among)
        spent = sparse.coo_array(
            (parts.ravel(), (year.ravel(), columns.repeat(2))), (len(money), len(among))
        )
        bridge = np.unique(options.bridge[among], return_inverse=True)[1]
        rows = sparse.vstack([spent, sparse.coo_array((np.ones(len(among)), (bridge, columns)))])
        begin = None if start is None else np.isin(among, start)
        savings = options.savings(among)
        whole = (parts.max(1) >= large) | (savings >= (_WEIGHTY * slack or np.inf))
        packed = pack(savings, rows, whole, begin, slack, nodes)
        taken = among[packed.shares > 1 - 1e-6]
        choice[options.bridge[taken]] = taken
    return choice


def _parts_of_year(options: Options, money: np.ndarray, among: np.ndarray | slice) -> np.ndarray:
    return options.cost[among] / np.where(money > 0, money, 1)[options.year[among]]


def _close_calls(
    options: Options, risk: np.ndarray, money: np.ndarray, prices: np.ndarray
) -> np.ndarray:
    """Large and small options that are nearly their bridge's best, for their cost."""
    priced = np.einsum("ij,ij->i", prices[options.year], options.cost)
    best = best_at(options.starts, risk, options.year, options.cost, prices)[0][options.bridge]
    parts = _parts_of_year(options, money, slice(None))
    part = np.maximum(parts[:, 0], parts[:, 1])
    regret = (risk + priced - (risk + priced)[best]) / (np.maximum(part, part[best]) + 1e-12)
    calls = []
    for kind, most in ((part >= _LARGE, _LARGE_CALLS), (part < _LARGE, _SMALL_CALLS)):
        found = np.flatnonzero(kind & np.isfinite(regret))
        calls.append(
            found[np.argpartition(regret[found], most)[:most]] if len(found) > most else found
        )
    return np.concatenate(calls)
