"""The usual practice, for comparison: each year, repair the worst bridges until the money ends."""

import numpy as np

from spanwatch.condition.budget.effects import LIKELY, NONE
from spanwatch.condition.budget.network import Network
from spanwatch.condition.budget.options import Options


def worst_first(network: Network, options: Options, money: np.ndarray) -> np.ndarray:
    """A choice among the same options that the solver has.

    The bridges likeliest to be Poor go first, and among those the lowest rated. Each gets the job
    that saves most for its cost, of those that leave it out of Poor if any does. A job that the
    year cannot afford is passed over.
    """
    choice, is_pair = options.nothing, options.treatment[:, 1] != NONE
    last_year = np.where(is_pair, options.year[:, 1], options.year[:, 0])
    last_cost = np.where(is_pair, options.cost[:, 1], options.cost[:, 0])
    levels = range(1, network.model.scale.size)
    states_lost = sum(network.chance_below(network.below, level) for level in levels)
    for year, left in enumerate(money):
        offers = np.flatnonzero((last_year == year) & (last_cost > 0) & (last_cost <= left))
        held = choice[options.bridge[offers]]
        follows = (options.year[offers, 0] == options.year[held, 0]) & (
            options.treatment[offers, 0] == options.treatment[held, 0]
        )
        is_next = np.where(is_pair[offers], follows & ~is_pair[held], last_cost[held] == 0)
        offers, held = offers[is_next], held[is_next]
        bridge = options.bridge[offers]
        order = np.lexsort(
            (
                (options.risk[offers] - options.risk[held]) / last_cost[offers],
                options.poor_with[offers] >= LIKELY,
                bridge,
                -np.asarray(states_lost)[bridge, year],
                -options.poor_without[offers].round(2),
            )
        )
        for offer in offers[order[np.diff(bridge[order], prepend=NONE) != 0]]:
            if last_cost[offer] <= left:
                choice[options.bridge[offer]] = offer
                left -= last_cost[offer]
    return choice
