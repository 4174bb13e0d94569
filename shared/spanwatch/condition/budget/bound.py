"""The linear programme in which a bridge may get parts of several options.

It has millions of columns, so it is solved by Dantzig–Wolfe decomposition: each year's money has
a price, each group of bridges proposes its best options at those prices, and HiGHS mixes the
proposals and sets new prices. Any prices give a bound below which no programme's risk can be.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from spanwatch.common.compiled import kernel
from spanwatch.condition.budget.options import Options
from spanwatch.condition.budget.packing import pack

_GROUPS, _MAX_ROUNDS = 40, 200
_TOLERANCE = 2e-4  # of the risk that the money removes
_SMOOTHING = 0.5  # the weight of the best prices so far, which keeps new ones from swinging


@dataclass(frozen=True)
class Relaxation:
    bound: float
    prices: np.ndarray  # the risk that one more unit of money in each year would remove
    used: np.ndarray  # the options of which the solution has some part


def relax(options: Options, risk: np.ndarray, money: np.ndarray) -> Relaxation:
    """`risk` is the options', but infinite for those that the money can never buy."""
    years, group = len(money), np.arange(len(options.nothing)) % _GROUPS
    groups, idle = group.max() + 1, risk[options.nothing]
    unit = np.where(money > 0, money, 1)
    proposals: list[np.ndarray] = []
    savings, spendings = np.empty(0), np.empty((years, 0))
    bound, prices, trial = -np.inf, np.zeros(years), np.zeros(years)
    for _ in range(_MAX_ROUNDS):
        choice, total = best_at(options.starts, risk, options.year, options.cost, trial)
        if total - trial @ money > bound:
            bound, prices = total - trial @ money, trial
        cells = options.year[choice].astype(int) * groups + group[:, None]
        spent = np.bincount(cells.ravel(), options.cost[choice].ravel(), years * groups)
        proposals.append(choice)
        savings = np.append(savings, np.bincount(group, idle - risk[choice]))
        spendings = np.hstack([spendings, spent.reshape(years, groups) / unit[:, None]])

        one_each = np.tile(np.eye(groups), len(proposals))
        shares, worth = pack(savings, sparse.csc_array(np.vstack([spendings, one_each])))
        saved = savings @ shares
        if idle.sum() - saved - bound <= _TOLERANCE * saved + 1e-12 * idle.sum():
            break
        trial = _SMOOTHING * prices + (1 - _SMOOTHING) * worth[:years] / unit
    used = [proposals[at // groups][group == at % groups] for at in np.flatnonzero(shares > 0)]
    return Relaxation(bound, prices, np.unique(np.concatenate([options.nothing, *used])))


@kernel
def best_at(
    starts: np.ndarray, risk: np.ndarray, year: np.ndarray, cost: np.ndarray, prices: np.ndarray
) -> tuple[np.ndarray, float]:
    """Each bridge's option of least risk plus priced cost, and the sum of those."""
    choice, total = starts[1:] - 1, 0.0
    for bridge in range(len(choice)):
        least = risk[choice[bridge]]
        for at in range(starts[bridge], starts[bridge + 1]):
            value = risk[at] + prices[year[at, 0]] * cost[at, 0] + prices[year[at, 1]] * cost[at, 1]
            if value < least:
                least, choice[bridge] = value, at
        total += least
    return choice, total
