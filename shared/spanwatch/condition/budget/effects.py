"""What treatments do to one bridge's chances. These are compiled loops.

`below[component, year, level]` is the chance of being below that level: 0 at level 0, and 1 at one
past the best. A component that the bridge lacks is never below any level of the scale.
A year's harm is its chance of Poor times the severity, and so its risk for a consequence of 1.
"""

from typing import NamedTuple

import numpy as np

from spanwatch.common.compiled import kernel

LIKELY = 0.5  # a forecast is in the state where its chance of "this or worse" reaches this
REST_YEARS = 5  # before a component is treated again
MIN_SAVING = 0.01  # of discounted harm; a job that saves less is not worth listing
NONE = -1


class Rules(NamedTuple):
    """The treatments, by number."""

    covers: np.ndarray  # treatment × component
    worst: np.ndarray  # and `best`: the levels that it applies to
    best: np.ndarray
    after: np.ndarray  # treatment × level: the level that it leaves
    not_poor: int  # the worst level that is not Poor
    severity: np.ndarray  # what being below each level adds to the harm of a year, up to `not_poor`


class Bridge(NamedTuple):
    below: np.ndarray
    # By year and level: the bridge's own forecast over the one that independent components imply.
    ratio: np.ndarray
    ahead: np.ndarray  # component × years on × level × starting level: the chance of being below
    ready: np.ndarray  # the first year in which each component may be treated


@kernel
def treat(
    bridge: Bridge, below: np.ndarray, rules: Rules, treatment: int, year: int, up_to: int
) -> None:
    """Change `below` in place, for the levels `up_to` one.

    A component that has fallen past the treatment's states by then gains nothing. After it, the
    component deteriorates at the bridge's pace, but is never worse than it would have been.
    """
    components, years, edges = below.shape
    chances = np.empty(edges - 1, np.float32)
    for component in range(components):
        if not rules.covers[treatment, component] or below[component, -1, -2] == 0:
            continue
        chances[:] = 0
        for level in range(edges - 1):
            after = rules.after[treatment, level] if level >= rules.worst[treatment] else level
            chances[after] += below[component, year, level + 1] - below[component, year, level]
        for later in range(year, years):
            for edge in range(1, up_to + 1):
                total = np.float32(0)
                for level in range(edges - 1):
                    total += chances[level] * bridge.ahead[component, later - year, edge, level]
                below[component, later, edge] = min(below[component, later, edge], total)


@kernel
def _lowest_below(
    bridge: Bridge, below: np.ndarray, covers: np.ndarray, year: int, level: int
) -> float:
    """The chance that any of the covered components is below the level."""
    none_below, is_whole = 1.0, True
    for component in range(len(below)):
        if covers[component]:
            none_below *= 1 - below[component, year, level]
        else:
            is_whole = False
    return min(1.0, (1 - none_below) * (bridge.ratio[year, level] if is_whole else 1.0))


@kernel
def _applies(bridge: Bridge, below: np.ndarray, rules: Rules, treatment: int, year: int) -> bool:
    covers = rules.covers[treatment]
    return (
        _lowest_below(bridge, below, covers, year, rules.worst[treatment])
        < LIKELY
        <= _lowest_below(bridge, below, covers, year, rules.best[treatment] + 1)
    )


@kernel
def _is_ready(ready: np.ndarray, covers: np.ndarray, year: int) -> bool:
    latest = 0
    for component in range(len(ready)):
        latest = max(latest, ready[component] * covers[component])
    return latest <= year


@kernel
def list_options(
    bridge: Bridge, rules: Rules, discount: np.ndarray, jobs: np.ndarray, figures: np.ndarray
) -> int:
    """Fill in no job, each one job and each pair of jobs that is worth having. Returns how many.

    A job is year × treatments + treatment. An option's `figures` are its discounted harm,
    and the chance of Poor in the year of its last job, without and with that job.
    """
    treatments, edge = len(rules.covers), rules.not_poor
    every_job = len(discount) * treatments
    whole, alone = np.ones(len(bridge.below), np.bool_), np.full(every_job, np.inf)
    untreated = _harm(bridge, bridge.below, whole, rules, discount)
    first_done, both_done, count = bridge.below.copy(), bridge.below.copy(), 0

    # Backwards, so that each later job has been judged alone before it is judged as a second.
    for first in range(every_job - 1, NONE - 1, -1):
        start, treatment = divmod(max(first, 0), treatments)
        covers = rules.covers[treatment]
        if first != NONE and not (
            _is_ready(bridge.ready, covers, start)
            and _applies(bridge, bridge.below, rules, treatment, start)
        ):
            continue
        first_done[:] = bridge.below
        if first != NONE:
            treat(bridge, first_done, rules, treatment, start, bridge.below.shape[2] - 2)
        harm = _harm(bridge, first_done, whole, rules, discount)
        if first == NONE or (harm <= untreated - MIN_SAVING):
            jobs[count, 0], jobs[count, 1], figures[count, 0] = first, NONE, harm
            figures[count, 1] = _lowest_below(bridge, bridge.below, whole, start, edge)
            figures[count, 2] = _lowest_below(bridge, first_done, whole, start, edge)
            count += 1
        if first == NONE:
            break
        alone[first] = harm
        ready = np.where(covers, start + REST_YEARS, bridge.ready)
        both_done[:] = first_done
        for second in range(first + 1, every_job):
            year, other = divmod(second, treatments)
            if not _is_ready(ready, rules.covers[other], year):
                continue
            if not _applies(bridge, first_done, rules, other, year):
                continue
            treat(bridge, both_done, rules, other, year, edge)
            with_both = _harm(bridge, both_done, whole, rules, discount)
            if with_both <= min(harm, alone[second]) - MIN_SAVING:
                jobs[count, 0], jobs[count, 1], figures[count, 0] = first, second, with_both
                figures[count, 1] = _lowest_below(bridge, first_done, whole, year, edge)
                figures[count, 2] = _lowest_below(bridge, both_done, whole, year, edge)
                count += 1
            for component in range(len(whole)):
                for later in range(year, len(discount)):
                    for level in range(edge + 1):
                        both_done[component, later, level] = first_done[component, later, level]
    return count


@kernel
def _harm(
    bridge: Bridge, below: np.ndarray, whole: np.ndarray, rules: Rules, discount: np.ndarray
) -> float:
    total = 0.0
    for year in range(len(discount)):
        for level in range(1, rules.not_poor + 1):
            chance = _lowest_below(bridge, below, whole, year, level)
            total += discount[year] * rules.severity[level] * chance
    return total
