"""Each bridge's chances in any year: the blend's up to its reach, then a chain at its own pace.

Arrays of chances run by bridge, year and level, and are cumulative: "this level or worse".
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy.linalg import expm

from spanwatch.condition.continuous import transition, with_diagonal

Scenario = Literal["as maintained", "no repairs"]
AS_MAINTAINED: Scenario = "as maintained"
NO_REPAIRS: Scenario = "no repairs"


@dataclass(frozen=True)
class Outlook:
    bridge: np.ndarray  # positions in the model's list of bridges
    level: np.ndarray
    pace: np.ndarray  # of deterioration, as a multiple of the network's; takes few values
    knots: np.ndarray  # years after the last inspection, from 0
    blended: np.ndarray  # the chances at the knots
    with_repairs: np.ndarray  # generators
    without_repairs: np.ndarray

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        per_bridge = ("bridge", "level", "pace", "blended")
        return replace(self, **{name: getattr(self, name)[rows] for name in per_bridge})

    def cumulative(self, years: np.ndarray, scenario: Scenario) -> np.ndarray:
        maintained = self._curve(self.blended, self.with_repairs, years)
        if scenario == AS_MAINTAINED:
            return maintained
        return np.maximum(self._curve(self._unrepaired, self.without_repairs, years), maintained)

    def matrices(self, scenario: Scenario) -> np.ndarray:
        """One-year transition matrices. The row of a bridge's present level is its forecast."""
        generator = self.with_repairs if scenario == AS_MAINTAINED else self.without_repairs
        paces, which = np.unique(self.pace, return_inverse=True)
        matrices = expm(_at_pace(generator, paces[:, None, None])).clip(0, 1)[which]
        next_year = self.cumulative(np.array([1.0]), scenario)[:, 0]
        matrices[np.arange(len(which)), self.level] = probabilities(next_year)
        return matrices

    @cached_property
    def _unrepaired(self) -> np.ndarray:
        """The blend's odds, raised as much as stopping repairs raises those of the chains."""
        start = self.blended[:, 0]
        without, with_ = (
            _odds(self._advance(start, generator, self.knots))
            for generator in (self.without_repairs, self.with_repairs)
        )
        odds = _odds(self.blended) * np.maximum(without / with_, 1)
        chances = odds / (1 + odds)
        chances[:, 0] = start
        return np.maximum.accumulate(np.maximum.accumulate(chances, axis=2), axis=1)

    def _curve(self, at_knots: np.ndarray, generator: np.ndarray, years: np.ndarray) -> np.ndarray:
        shares = [np.interp(years, self.knots, knot) for knot in np.eye(len(self.knots))]
        curve = np.array(shares, np.float32).T @ at_knots
        if (beyond := years > self.knots[-1]).any():
            extra = years[beyond] - self.knots[-1]
            curve[:, beyond] = self._advance(at_knots[:, -1], generator, extra)
        return curve.clip(0, 1)

    def _advance(self, start: np.ndarray, generator: np.ndarray, years: np.ndarray) -> np.ndarray:
        chances = probabilities(start)
        ahead = np.empty((len(start), len(years), start.shape[1]), np.float32)
        for pace in np.unique(self.pace):
            rows = self.pace == pace
            matrices = transition(_at_pace(generator, pace), years).cumsum(-1)[..., :-1]
            ahead[rows] = np.tensordot(chances[rows], matrices.astype(np.float32), (1, 1))
        return ahead


def certain(level: np.ndarray, size: int) -> np.ndarray:
    """The cumulative chances of bridges that are known to be at these levels."""
    return (level[:, None] <= np.arange(size - 1)).astype(np.float32)


def probabilities(cumulative: np.ndarray) -> np.ndarray:
    """The chance of each level."""
    return np.diff(cumulative, prepend=np.float32(0), append=np.float32(1)).clip(0)


def _odds(chances: np.ndarray) -> np.ndarray:
    chances = chances.clip(1e-6, 1 - 1e-6)
    return chances / (1 - chances)


def _at_pace(generator: np.ndarray, pace: np.ndarray) -> np.ndarray:
    return with_diagonal(np.tril(generator, -1) * pace + np.triu(generator, 1))
