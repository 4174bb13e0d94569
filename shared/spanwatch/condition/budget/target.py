"""The least yearly amount whose programme holds a target."""

import math

import numpy as np

from spanwatch.condition.budget.inputs import Target
from spanwatch.condition.budget.planner import Planner
from spanwatch.condition.budget.results import Held
from spanwatch.condition.budget.settled import spending

_PRECISION = 1.01  # of the answer


def hold(planner: Planner, target: Target) -> Held:
    """By bisection among round amounts, so that the answer is one whose programme was checked."""
    network = planner.settled.network
    by = target.by or int(network.years[0 if network.poor_share_now <= target.share else -1])

    def highest_share(amount: float) -> float:
        return max(
            year.poor_share for year in planner.plan(amount).outcome.years if year.year >= by
        )

    committed = spending(planner.settled.committed, len(network.years))
    low = committed[~np.isin(network.years, list(planner.amount_in))].max(initial=0)
    high = _round_up(low + 2 * network.cost.max(1).sum())  # two jobs on every bridge in one year
    if (best := highest_share(high)) > target.share:
        return Held(share=target.share, by=by, amount=None, best_share=best)
    if highest_share(low) <= target.share:
        return Held(share=target.share, by=by, amount=low, best_share=best)
    low = max(low, network.cost.min() / _PRECISION)
    while high > low * _PRECISION and (middle := _round_up(math.sqrt(low * high))) < high:
        low, high = (low, middle) if highest_share(middle) <= target.share else (middle, high)
    return Held(share=target.share, by=by, amount=high, best_share=best)


def _round_up(amount: float) -> float:
    """To three figures.

    >>> _round_up(1234567), _round_up(0.5)
    (1240000.0, 0.5)
    """
    digits = 2 - math.floor(math.log10(amount))
    return round(math.ceil(round(amount * 10.0**digits, 9)) / 10.0**digits, digits)
