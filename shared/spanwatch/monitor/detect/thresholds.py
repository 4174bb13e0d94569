"""How many standard errors make an alarm, by a change's shape and age."""

import numpy as np

from spanwatch.common.grid import Grid
from spanwatch.monitor import constants

AGES = 24  # doublings of a step
PRIOR_PEAKS = 8  # a record with fewer at some age leans on a usual one, and on the age before
LONGEST_HOURS = 4 * 8766  # a longer record raises the thresholds no further


def own_past(counts: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """Shape × age: how far past peaks ran beyond the usual, from their summed 8th powers."""
    counts, peaks = counts.copy(), peaks.copy()
    for age in range(1, AGES):
        lent = np.minimum(counts[:, age - 1], PRIOR_PEAKS)
        peaks[:, age] += lent * peaks[:, age - 1] / np.maximum(counts[:, age - 1], 1)
        counts[:, age] += lent
    usual = PRIOR_PEAKS * (0.8 * constants.USUAL_PEAK) ** 8
    return np.maximum(
        ((peaks + usual) / (counts + PRIOR_PEAKS)) ** (1 / 8) / constants.USUAL_PEAK, 1
    )


def thresholds(span: int, grid: Grid, responses: int) -> np.ndarray:
    """Shape × age, for a record of `span` steps whose past holds no surprises."""
    ages = 2.0 ** np.arange(AGES)
    chances = min(span, grid.steps(LONGEST_HOURS)) / ages
    sudden = np.maximum(constants.SETTLED_HOURS / (ages * grid.hours), 1)
    # Sparse readings teach less in a day, and a large site's filters learn less from each.
    days = span * min(grid.hours, 4) / 24 / np.sqrt(max(responses / 8, 1))
    crowd = max(responses / 16, 1) ** constants.CROWD_POWER
    found = constants.THRESHOLD * crowd * (1 + constants.YOUNG_DAYS / days) * (1 + ages / span)
    found *= np.maximum(chances / constants.CHANCES, 1) ** constants.CHANCES_POWER
    by_shape = np.c_[constants.BY_SHAPE].T * sudden ** np.c_[constants.SUDDEN].T
    found = found * by_shape
    found[-1, 2 * ages * grid.hours <= 24] = np.inf  # a coefficient needs a day's swing
    return found
