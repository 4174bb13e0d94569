"""Find the shape and the onset that explain an alarm best."""

import numpy as np

from spanwatch.common.grid import FOREVER
from spanwatch.monitor.constants import BY_SHAPE, FADED
from spanwatch.monitor.ledger.exclusions import SHAPES, Shape
from spanwatch.monitor.predict.interventions import Intervention
from spanwatch.monitor.predict.regression import Regression

TRIED = 12  # onsets at a time
FEWEST_ROWS = 8  # a drift of fewer readings is a step


def diagnose(regression: Regression, shape: Shape, earliest: int) -> Intervention:
    """`shape` is the alarm's. Nothing new began before the step `earliest`."""
    steps = regression.steps
    start = int(steps.searchsorted(earliest))
    found = [_best_onset(regression, "step", start, len(steps) - 2)]
    found.append(_best_onset(regression, "drift", start, len(steps) - FEWEST_ROWS))
    # A seizure is often taken for a step until the weather has turned.
    if shape == "thermal_coefficient" or regression.open:
        since = steps.searchsorted(max((each.onset for each in regression.open), default=FOREVER))
        first = min(start, int(since) - FEWEST_ROWS)
        found.append(
            _best_onset(regression, "thermal_coefficient", first, len(steps) - FEWEST_ROWS)
        )
    handicaps = dict(zip(SHAPES, np.maximum(BY_SHAPE, 1) ** 0.25, strict=True))
    return max(found, key=lambda pair: pair[0] / handicaps[pair[1].shape])[1]


def slowing(regression: Regression, owner: str) -> list[Intervention]:
    """A turn against the alert's drift, if there is one. It needs little evidence: drifts end."""
    drifts = [each for each in regression.open if (each.owner, each.shape) == (owner, "drift")]
    if not drifts:
        return []
    first = int(regression.steps.searchsorted(max(each.onset for each in drifts))) + FEWEST_ROWS
    evidence, turn = _best_onset(regression, "drift", first, len(regression.steps) - FEWEST_ROWS)
    if evidence < FADED:
        return []
    *known, turn = regression.measure([*drifts, turn]).changes
    is_against = turn.size * sum(each.size for each in known) < 0
    return [turn._replace(owner=owner)] if is_against else []


def as_found(regression: Regression, shape: Shape, onset: int) -> Intervention:
    return Intervention(shape, onset, found=int(regression.steps[-1]), end=FOREVER)


def _best_onset(
    regression: Regression, shape: Shape, first: int, last: int
) -> tuple[float, Intervention]:
    """Close in on it, between two rows. A change begins just after the last reading without it."""
    first, is_possible = max(min(first, last), 1), last >= max(first, 1) or shape == "step"
    while True:
        rows = np.unique(np.linspace(first, max(last, first), TRIED).round().astype(int))
        tried = [as_found(regression, shape, int(step) + 1) for step in regression.steps[rows - 1]]
        evidence = regression.evidence(tried)
        best = int(evidence.argmax())
        if last - first < TRIED:
            return is_possible * float(evidence[best]), tried[best]
        first, last = rows[max(best - 1, 0)], rows[min(best + 1, len(rows) - 1)]
