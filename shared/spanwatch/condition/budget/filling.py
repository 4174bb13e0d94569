"""Make a choice fit each year's money, and use what is left of it."""

import numpy as np

from spanwatch.common.compiled import kernel
from spanwatch.condition.budget.options import Options


def fill(
    options: Options, risk: np.ndarray, money: np.ndarray, choice: np.ndarray, prices: np.ndarray
) -> np.ndarray:
    """Drop any job that HiGHS's tolerance let past the money, then spend what is left."""
    choice, years = choice.copy(), len(money)
    while (over := options.spending(choice, years) > money).any():
        in_year = (over[options.year[choice]] & (options.cost[choice] > 0)).any(1)
        bridge = np.where(in_year, options.savings(choice), np.inf).argmin()
        choice[bridge] = options.nothing[bridge]
    left = money - options.spending(choice, years)
    arrays = options.bridge, risk, options.year, options.cost
    while len(better := _switches(*arrays, choice, left, prices)):
        _switch(*arrays, choice, left, better)
    return choice


@kernel
def risk_if_affordable(
    risk: np.ndarray, year: np.ndarray, cost: np.ndarray, money: np.ndarray
) -> np.ndarray:
    result = risk.copy()
    for at in range(len(risk)):
        for job in range(2):
            if _cost_in(year, cost, at, year[at, job]) > money[year[at, job]]:
                result[at] = np.inf
    return result


@kernel
def _cost_in(year: np.ndarray, cost: np.ndarray, at: int, wanted: int) -> float:
    return cost[at, 0] * (year[at, 0] == wanted) + cost[at, 1] * (year[at, 1] == wanted)


@kernel
def _improves(
    risk: np.ndarray, year: np.ndarray, cost: np.ndarray, left: np.ndarray, old: int, new: int
) -> bool:
    if risk[new] >= risk[old]:
        return False
    for job in range(2):
        when = year[new, job]
        if _cost_in(year, cost, new, when) - _cost_in(year, cost, old, when) > max(left[when], 0):
            return False
    return True


@kernel
def _switches(
    bridge: np.ndarray,
    risk: np.ndarray,
    year: np.ndarray,
    cost: np.ndarray,
    choice: np.ndarray,
    left: np.ndarray,
    prices: np.ndarray,
) -> np.ndarray:
    """Each bridge's best switch that fits, in order of the priced money for the risk removed."""
    best, dearness = choice.copy(), np.full(len(choice), np.inf)
    for new in range(len(risk)):
        at, old = bridge[new], choice[bridge[new]]
        if _improves(risk, year, cost, left, old, new):
            extra = 0.0
            for job in range(2):
                extra += prices[year[new, job]] * cost[new, job]
                extra -= prices[year[old, job]] * cost[old, job]
            if (extra / (risk[old] - risk[new]), risk[new]) < (dearness[at], risk[best[at]]):
                best[at], dearness[at] = new, extra / (risk[old] - risk[new])
    order = np.argsort(dearness, kind="mergesort")
    return best[order[np.isfinite(dearness[order])]]


@kernel
def _switch(
    bridge: np.ndarray,
    risk: np.ndarray,
    year: np.ndarray,
    cost: np.ndarray,
    choice: np.ndarray,
    left: np.ndarray,
    wanted: np.ndarray,
) -> None:
    """Make each switch in turn, if it still improves and fits."""
    for new in wanted:
        old = choice[bridge[new]]
        if _improves(risk, year, cost, left, old, new):
            choice[bridge[new]] = new
            for job in range(2):
                left[year[old, job]] += cost[old, job]
                left[year[new, job]] -= cost[new, job]
