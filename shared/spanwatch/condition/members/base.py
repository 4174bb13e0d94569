"""What the blended models learn from, and what they are asked."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd

from spanwatch.condition.features import Describer
from spanwatch.condition.hidden import HiddenChain
from spanwatch.condition.history import History, Pairs
from spanwatch.condition.scales import Scale

REACH_YEARS = 10  # the furthest that the models forecast directly
_MIN_HALF_LIFE_YEARS = 3
_MAX_CELLS = 5_000_000  # pairs times features, which bounds the memory of a fit


@dataclass(frozen=True)
class Cases:
    """Bridges as they stood at an inspection, and how many years ahead to forecast each."""

    features: pd.DataFrame
    level: np.ndarray
    value: np.ndarray
    years: np.ndarray
    baseline: np.ndarray  # the continuous-time model's answer, on which the others build


class Member(Protocol):
    def cumulative(self, cases: Cases) -> np.ndarray:
        """For each case and each level but the best, the chance of that level or a worse one."""


@dataclass(frozen=True)
class TrainingSet:
    scale: Scale
    history: History
    describe: Describer
    chain: HiddenChain
    count_matrix: np.ndarray

    @cached_property
    def pairs(self) -> Pairs:
        return self.history.spans(REACH_YEARS + 0.5).sample(_MAX_CELLS // self.features.shape[1])

    @cached_property
    def features(self) -> pd.DataFrame:
        return self.describe(self.history)

    @cached_property
    def beliefs(self) -> np.ndarray:
        return self.chain.beliefs(self.history)

    def recency(self, pairs: Pairs, haste: float = 1) -> np.ndarray:
        """Practice drifts, so a pair's weight halves with each quarter of the history."""
        history = self.history
        half_life = max(_MIN_HALF_LIFE_YEARS, (history.dated(0.9) - history.dated(0.1)) / 3.2)
        age = (history.dated(0.95) - history.time[pairs.end]).clip(0)
        weights = 0.5 ** (age * haste / half_life)
        return weights / weights.mean()

    def draw(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Positions in `pairs` at random, with replacement, the recent ones more often."""
        return random.choice(len(self.pairs), count, p=self.recency(self.pairs) / len(self.pairs))

    def cases(self, pairs: Pairs) -> Cases:
        rows = pairs.start
        baseline = self.chain.forecast(self.beliefs[rows], pairs.years)
        value = self.history.value[rows]
        return Cases(self.features.iloc[rows], pairs.before, value, pairs.years, baseline)
