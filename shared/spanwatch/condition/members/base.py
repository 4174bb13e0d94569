"""What the blended models learn from, and what they are asked."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd

from spanwatch.condition.continuous import transition, whole_months
from spanwatch.condition.features import Describer
from spanwatch.condition.history import History, Pairs
from spanwatch.condition.scales import Scale

REACH_YEARS = 10  # the furthest that the models forecast directly
_MIN_HALF_LIFE_YEARS = 3


@dataclass(frozen=True)
class Cases:
    """Bridges as they stood at an inspection, and how many years ahead to forecast each."""

    features: pd.DataFrame
    level: np.ndarray
    value: np.ndarray
    years: np.ndarray


class Member(Protocol):
    def cumulative(self, cases: Cases) -> np.ndarray:
        """For each case and each level but the best, the chance of that level or a worse one."""


@dataclass(frozen=True)
class Lesson:
    scale: Scale
    history: History
    describe: Describer
    generator: np.ndarray  # of the continuous-time model with repairs
    count_matrix: np.ndarray

    @cached_property
    def pairs(self) -> Pairs:
        return self.history.spans(REACH_YEARS + 0.5)

    @cached_property
    def features(self) -> pd.DataFrame:
        return self.describe(self.history)

    def recency(self, pairs: Pairs, haste: float = 1) -> np.ndarray:
        """Practice drifts, so a pair's weight halves with each quarter of the history."""
        time = self.history.time
        half_life = max(_MIN_HALF_LIFE_YEARS, np.ptp(time) / 4) / haste
        weights = 0.5 ** ((time.max() - time[pairs.end]) / half_life)
        return weights / weights.mean()

    def draw(self, count: int, random: np.random.Generator) -> Pairs:
        """Pairs at random, with replacement, the recent ones more often."""
        chances = self.recency(self.pairs) / len(self.pairs)
        return self.pairs[random.choice(len(self.pairs), count, p=chances)]

    def cases(self, pairs: Pairs) -> Cases:
        value = self.history.value[pairs.start]
        return Cases(self.features.iloc[pairs.start], pairs.before, value, pairs.years)

    def baseline(self, cases: Cases) -> np.ndarray:
        """The continuous-time model's answer, on which the others build."""
        which, months = pd.factorize(whole_months(cases.years))
        matrices = transition(self.generator, months / 12).cumsum(-1)[..., :-1]
        return matrices.clip(1e-5, 1 - 1e-5).astype(np.float32)[which, cases.level]
