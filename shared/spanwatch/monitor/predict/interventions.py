"""Known changes in a channel, as terms of its model (Box and Tiao, 1975)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spanwatch.common.grid import FOREVER, NEVER, Grid
from spanwatch.monitor.ledger.exclusions import SHAPES, Exclusions, Shape


class Intervention(NamedTuple):
    shape: Shape
    onset: int  # a step, as are `found` and `end`
    size: float = 0.0  # in the channel's unit; for a drift, a step; for a coefficient, as a share
    found: int = NEVER
    end: int = NEVER  # of its alert. From then on it is part of the healthy bridge
    owner: str = ""

    @property
    def is_open(self) -> bool:
        return self.end == FOREVER


def interventions_of(channel: str, exclusions: Exclusions, grid: Grid) -> list[Intervention]:
    """Those in force. A restart is a step of unknown size that has been accepted."""
    found = [
        Intervention(
            "step" if each.effect == "restart" else each.effect,  # type: ignore[arg-type]
            grid.first_step_from(each.start),
            each.size * (grid.hours / 24 if each.effect == "drift" else 1),
            grid.first_step_from(each.found),
            FOREVER if each.end == FOREVER else grid.first_step_from(each.end),
            each.owner,
        )
        for each in exclusions.of(channel, *SHAPES, "restart")
    ]
    return sorted(found, key=lambda each: (each.onset, each.found, each.shape))


def patterns(changes: Sequence[Intervention], steps: np.ndarray, thermal: np.ndarray) -> np.ndarray:
    """Row × change: what each would add to the readings if its size were 1."""
    terms = formulas(changes, steps, thermal)
    begun = steps[:, None] >= np.array([each.onset for each in changes], np.int64)
    return begun * (terms[:, 0] + steps[:, None] * terms[:, 1] + thermal[:, None] * terms[:, 2])


def formulas(changes: Sequence[Intervention], steps: np.ndarray, thermal: np.ndarray) -> np.ndarray:
    """For each change of size 1, a constant and multiples of the step and the thermal movement."""
    terms = np.zeros((len(changes), 3))
    for term, change in zip(terms, changes, strict=True):
        if change.shape == "step":
            term[0] = 1
        elif change.shape == "drift":
            term[:2] = 1 - change.onset, 1
        else:  # a bearing seizes where it stands
            term[::2] = -thermal[max(int(steps.searchsorted(change.onset)) - 1, 0)], 1
    return terms


def sizes(changes: Sequence[Intervention]) -> np.ndarray:
    return np.array([each.size for each in changes], float)


def shocks(changes: Sequence[Intervention], steps: np.ndarray, unit_rate: float) -> np.ndarray:
    """The breaks that free a filter from errors in the changes' sizes.

    `unit_rate` is the drift, in the channel's unit a step, that makes a slope of 1.
    """
    variances = np.zeros((len(steps) + 1, 3))
    for change in changes:
        rows = steps.searchsorted([change.onset, change.end])
        variances[rows[0], 0] = 1
        if change.shape == "drift":  # by the end of its alert it may have stopped, or not
            variances[rows, 1] += (change.size / unit_rate) ** 2
        elif change.shape == "thermal_coefficient":
            variances[rows[0], 2] += change.size**2 / 4
    return variances[:-1]
