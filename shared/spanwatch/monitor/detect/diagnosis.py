"""Find the shape and the onset that explain an alarm best."""

import numpy as np

from spanwatch.common.grid import FOREVER, Grid
from spanwatch.monitor.constants import FADED, LEAST_COEFFICIENT_CHANGE, SURELY
from spanwatch.monitor.ledger.exclusions import Shape
from spanwatch.monitor.predict.interventions import Intervention
from spanwatch.monitor.predict.regression import Regression

TRIED = 12  # onsets at a time
CLEARER = 1.2  # times the evidence for a step or a drift, to call it a changed coefficient
UNEXPLAINED = 0.7  # of the evidence for the alarm's shape: if so much is left, that shape stands
SEIZURE_ROWS = 500  # how far back earlier guesses at one may lie
FEWEST_ROWS = 8  # a drift of fewer readings is a step


def diagnose(regression: Regression, shape: Shape, earliest: int) -> Intervention:
    """`shape` is the alarm's. Nothing new began before the step `earliest`."""
    steps = regression.steps
    start = int(steps.searchsorted(earliest))
    found = [_best_onset(regression, "step", start, len(steps) - 2, regression.open)]
    found.append(_best_onset(regression, "drift", start, len(steps) - FEWEST_ROWS, regression.open))
    (evidence, best), (weaker, other) = sorted(found, key=lambda pair: -pair[0])
    # A small jump during a long drift may be the clearer, and yet not be what raised the alarm.
    if other.shape == shape and weaker:
        [left] = regression.evidence([other], [*regression.open, best])
        if left > UNEXPLAINED * weaker:
            evidence, best = weaker, other
    if shape == "thermal_coefficient" or regression.open:
        return _seizure(regression, start, evidence) or best
    return best


def _seizure(regression: Regression, start: int, rival: float) -> Intervention | None:
    """A changed coefficient is often taken for a few drifts until the weather has turned."""
    steps, lately = regression.steps, regression.steps[-SEIZURE_ROWS:][0]
    guesses = [each for each in regression.open if each.shape == "drift" and each.onset >= lately]
    known = [each for each in regression.open if each not in guesses]
    squares = rival**2 + _explained(regression, guesses, known)
    onsets = [each.onset for each in regression.open if each.onset >= lately]
    first = min(start, int(steps.searchsorted(min(onsets, default=FOREVER))) - FEWEST_ROWS)
    last = len(steps) - FEWEST_ROWS
    evidence, seizure = _best_onset(regression, "thermal_coefficient", first, last, known)
    size = regression.measure([*known, seizure]).changes[-1].size
    # One change is likelier than several that explain a little more.
    margin = 1 / CLEARER if guesses else CLEARER
    is_clearer = evidence > margin * np.sqrt(squares)
    return seizure if is_clearer and LEAST_COEFFICIENT_CHANGE < abs(size) < 1.5 else None


def reconsidered(
    regression: Regression, owner: str, known: list[Intervention]
) -> list[Intervention]:
    """The `known` changes, with a seizure for this alert's if the weather has since shown one.

    Until the temperature has turned, a seizure looks like a small step or drift. The next refit
    would learn the rest of it, so that it might never raise an alarm of its own.
    """
    guesses = [each for each in known if each.owner == owner]
    onset, steps = min(each.onset for each in guesses), regression.steps
    if (
        any(each.shape == "thermal_coefficient" for each in guesses)
        or onset < steps[-SEIZURE_ROWS:][0]
    ):
        return known
    others, found = [each for each in known if each.owner != owner], min(e.found for e in guesses)
    first, last = steps.searchsorted([2 * onset - found, found]).tolist()
    last = min(last, len(steps) - FEWEST_ROWS)
    evidence, seizure = _best_onset(
        regression, "thermal_coefficient", first - FEWEST_ROWS, last, others
    )
    size = regression.measure([*others, seizure]).changes[-1].size
    rival = np.sqrt(_explained(regression, guesses, others))
    is_clear = evidence > max(CLEARER * rival, SURELY * regression.understatement(seizure))
    if is_clear and LEAST_COEFFICIENT_CHANGE < abs(size) < 1.5:
        return [*others, seizure._replace(owner=owner)]
    return known


def _explained(
    regression: Regression, changes: list[Intervention], given: list[Intervention]
) -> float:
    """The sum of the squares of their evidence, each beside those before it."""
    return sum(
        regression.evidence([each], given + changes[:count])[0] ** 2
        for count, each in enumerate(changes)
    )


def followed(regression: Regression, owner: str, known: list[Intervention]) -> list[Intervention]:
    """The `known` changes, with this alert's latest drift taken as far as it has gone on."""
    drifts = [each for each in known if (each.owner, each.shape) == (owner, "drift")]
    if not drifts:
        return known
    last = max(drifts, key=lambda each: each.until)
    others = [each for each in known if each is not last]
    ends = np.unique(np.linspace(last.until, regression.steps[-1], 4).astype(int)).tolist()
    tried = [last._replace(until=end) for end in ends]
    squares = regression.evidence(tried, others) ** 2
    return [*others, tried[squares.argmax()] if squares.max() > squares[0] + FADED**2 else last]


def is_new(regression: Regression, change: Intervention, grid: Grid) -> bool:
    """Whether it is more than the open changes, measured afresh and followed up to now."""
    known = regression.open
    unsettled = [each.owner for each in known if change.onset < each.settled_at(grid)]
    if not unsettled:
        return True
    for owner in dict.fromkeys(unsettled):
        known = followed(regression, owner, known)
    [evidence] = regression.evidence([change], known)
    return bool(evidence > SURELY * regression.understatement(change))


def joined(changes: list[Intervention]) -> list[Intervention]:
    """If the last is a drift that only goes on from another at much the same rate, make one."""
    *others, last = changes
    for each in others:
        is_alike = each.shape == last.shape == "drift" and each.owner == last.owner
        is_next = 4 * (last.onset - each.until) <= each.until - each.onset
        if is_alike and is_next and 0.5 * each.size**2 < each.size * last.size < 2 * each.size**2:
            others.remove(each)
            return [*others, each._replace(until=last.until, found=max(each.found, last.found))]
    return changes


def as_found(regression: Regression, shape: Shape, onset: int) -> Intervention:
    now = int(regression.steps[-1])
    return Intervention(shape, onset, found=now, end=FOREVER, until=now, is_sure=False)


def _best_onset(
    regression: Regression, shape: Shape, first: int, last: int, known: list[Intervention]
) -> tuple[float, Intervention]:
    """Close in on it, between two rows. A change begins just after the last reading without it."""
    first, is_possible = max(min(first, last), 1), last >= max(first, 1) or shape == "step"
    while True:
        rows = np.unique(np.linspace(first, max(last, first), TRIED).round().astype(int))
        tried = [as_found(regression, shape, int(step) + 1) for step in regression.steps[rows - 1]]
        evidence = regression.evidence(tried, known)
        best = int(evidence.argmax())
        if last - first < TRIED:
            return is_possible * float(evidence[best]), tried[best]
        first, last = rows[max(best - 1, 0)], rows[min(best + 1, len(rows) - 1)]
