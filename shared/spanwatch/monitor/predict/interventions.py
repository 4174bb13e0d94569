"""Known changes in a channel, as terms of its model (Box and Tiao, 1975)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spanwatch.common.grid import FOREVER, NEVER, Grid
from spanwatch.monitor.constants import LONGEST_HOLD_HOURS
from spanwatch.monitor.ledger.exclusions import SHAPES, Exclusion, Exclusions, Shape


class Intervention(NamedTuple):
    shape: Shape
    onset: int  # a step, as are `found` and `end`
    size: float = 0.0  # in the channel's unit; for a drift, a step; for a coefficient, as a share
    found: int = NEVER
    end: int = NEVER  # of its alert. From then on it is part of the healthy bridge
    owner: str = ""
    until: int = FOREVER  # the last step of a drift
    is_sure: bool = True

    @property
    def is_open(self) -> bool:
        return self.end == FOREVER

    def settled_at(self, grid: Grid) -> int:
        """The step by which it has rested for long enough to be taken as over."""
        if self.shape == "thermal_coefficient" or (self.shape, self.until) == ("drift", FOREVER):
            return FOREVER
        rest = settling_steps(grid)
        if self.shape == "step":
            return max(self.found, self.onset) + rest
        return self.until + max(rest, (self.until - self.onset) // 2)

    def as_exclusion(self, channel: str, grid: Grid) -> Exclusion:
        """Of an open one. The ledger goes by time, not by steps."""
        onset, found, until = map(grid.instant, (self.onset, self.found, self.until))
        size = self.size * (24 / grid.hours if self.shape == "drift" else 1)
        until = FOREVER if self.until == FOREVER else until
        return Exclusion(
            self.owner, self.shape, (channel,), onset, FOREVER, found, size, until, self.is_sure
        )


def settling_steps(grid: Grid) -> int:
    return grid.steps(LONGEST_HOLD_HOURS, at_least=12)


def interventions_of(channel: str, exclusions: Exclusions, grid: Grid) -> list[Intervention]:
    """Those in force. A restart is a step of unknown size that has been accepted."""
    found = [
        Intervention(
            "step" if each.effect == "restart" else each.effect,  # type: ignore[arg-type]
            grid.first_step_from(each.start),
            each.size * (grid.hours / 24 if each.effect == "drift" else 1),
            grid.first_step_from(each.found),
            grid.first_step_from(each.end),
            each.owner,
            grid.first_step_from(each.until),
            each.is_sure,
        )
        for each in exclusions.of(channel, *SHAPES, "restart")
    ]
    return sorted(found, key=lambda each: (each.onset, each.found, each.shape))


def unsettled(exclusions: Exclusions, grid: Grid, step: int) -> list[str]:
    """The channels with an open change that may still be going on."""
    return [
        channel
        for channel in dict.fromkeys(exclusions.under_alert)
        for each in interventions_of(channel, exclusions, grid)
        if each.is_open and step < each.settled_at(grid)
    ]


def patterns(changes: Sequence[Intervention], steps: np.ndarray, thermal: np.ndarray) -> np.ndarray:
    """Row × change: what each would add to the readings if its size were 1."""
    columns = np.zeros((len(steps), len(changes)))
    for column, change in zip(columns.T, changes, strict=True):
        row = int(steps.searchsorted(change.onset))
        if change.shape == "step":
            column[row:] = 1
        elif change.shape == "drift":
            column[row:] = np.minimum(steps[row:], change.until) + 1 - change.onset
        else:  # a bearing seizes where it stands
            column[row:] = thermal[row:] - thermal[max(row - 1, 0)]
    return columns


def formula(changes: Sequence[Intervention], steps: np.ndarray, thermal: np.ndarray) -> np.ndarray:
    """What they add from now on: a constant, and multiples of the step and the thermal movement."""
    rate = sum(each.size for each in changes if (each.shape, each.until) == ("drift", FOREVER))
    gain = sum(each.size for each in changes if each.shape == "thermal_coefficient")
    now = patterns(changes, steps, thermal)[-1] @ sizes(changes)
    return np.array([now - rate * steps[-1] - gain * thermal[-1], rate, gain])


def sizes(changes: Sequence[Intervention]) -> np.ndarray:
    return np.array([each.size for each in changes], float)


def modelled(changes: Sequence[Intervention]) -> list[Intervention]:
    """Those that the model allows for. It takes the others for noise."""
    return [each for each in changes if each.is_sure]


def shocks(changes: Sequence[Intervention], steps: np.ndarray, unit_rate: float) -> np.ndarray:
    """The breaks that free a filter from errors in the changes' sizes.

    `unit_rate` is the drift, in the channel's unit a step, that makes a slope of 1.
    """
    variances = np.zeros((len(steps) + 1, 3))
    for change in modelled(changes):
        row = steps.searchsorted(change.onset)
        if change.shape == "step":
            variances[row, 0] = 1
        elif change.shape == "thermal_coefficient":
            variances[row, 2] += change.size**2 / 4
        elif change.until == FOREVER:
            variances[steps.searchsorted(change.end), 1] += (change.size / unit_rate) ** 2
    return variances[:-1]
