"""How many standard errors make an alarm, by a change's shape and age."""

import numpy as np

from spanwatch.common.grid import Grid
from spanwatch.monitor import constants
from spanwatch.monitor.ledger.exclusions import SHAPES
from spanwatch.monitor.predict.drivers import HOURS_A_YEAR
from spanwatch.monitor.predict.features import DAILY_CYCLE_HOURS

STEP, DRIFT, COEFFICIENT = range(len(SHAPES))
AGES = 24  # doublings of a step
PRIOR_PEAKS = 8  # a record with fewer at some age leans on a usual one, and on the age before
LONGEST_HOURS = 4 * HOURS_A_YEAR  # a longer record raises the thresholds no further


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


def thresholds(past: np.ndarray, span: int, view: int, grid: Grid, responses: int) -> np.ndarray:
    """Shape × age, for a view with a record of `span` steps and that `own_past`."""
    ages = 2.0 ** np.arange(AGES)
    chances = np.maximum(min(span, grid.steps(LONGEST_HOURS)) / ages / constants.CHANCES, 1)
    # Sparse readings teach less in a day, and a large site's filters learn less from each.
    days = span * min(grid.hours, 4) / 24 / np.sqrt(max(responses / 8, 1))
    allowance = past**constants.OWN_PAST_POWER * chances ** np.c_[constants.CHANCES_POWER].T
    allowance *= np.maximum(constants.SETTLED_HOURS / (ages * grid.hours), 1) ** constants.SUDDEN
    allowance *= constants.BY_VIEW[view] * (1 + constants.YOUNG_DAYS / days)
    if grid.hours >= DAILY_CYCLE_HOURS:  # only the seasons can teach how it follows the weather
        allowance *= 1 + (constants.YOUNG_YEARS * HOURS_A_YEAR / (span * grid.hours)) ** 2
    unseen = np.tile(ages / span, (len(SHAPES), 1))
    # Past a month, a drift's rivals are the seasons and creep, which the model allows for itself.
    slow = np.minimum(constants.SLOW_HOURS / (ages * grid.hours), 1)
    unseen[DRIFT] *= slow
    allowance[DRIFT] *= slow**constants.SLOW_POWER
    allowance *= 1 + unseen  # a record says little of wanders near its own length
    crowd = max(responses / 16, 1) ** constants.CROWD_POWER
    found = constants.THRESHOLD * crowd * np.c_[constants.BY_SHAPE].T * np.maximum(allowance, 1)
    found[COEFFICIENT, 2 * ages * grid.hours <= 24] = np.inf  # a coefficient needs a day's swing
    return found
