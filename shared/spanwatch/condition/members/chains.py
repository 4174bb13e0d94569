"""Markov chains, which know only where a bridge stands now."""

import numpy as np

from spanwatch.condition.count_matrix import matrix_powers
from spanwatch.condition.members.base import REACH_YEARS, Cases, TrainingSet


class ContinuousTime:
    def cumulative(self, cases: Cases) -> np.ndarray:
        return cases.baseline


class CountMatrix:
    def __init__(self, training: TrainingSet) -> None:
        self.by_year = matrix_powers(training.count_matrix, REACH_YEARS + 1).cumsum(-1)[..., :-1]

    def cumulative(self, cases: Cases) -> np.ndarray:
        return _between_steps(self.by_year, cases.years, cases.level)


class IndexChain:
    """A chain on the index itself, cut into fine cells, so that 70.2 and 79.8 differ.

    A cell's next values are its own plus the changes seen from the nearest values.
    """

    def __init__(self, training: TrainingSet) -> None:
        steps, value = training.history.steps(), training.history.value
        usual = np.quantile(steps.years, 0.5, method="lower")
        steps = steps[np.abs(steps.years - usual) < 0.6 * usual]
        weights = training.recency(steps, haste=2)  # single steps are plentiful
        self.step_years = np.average(steps.years, weights=weights)

        edges = np.array(training.scale.edges, np.float32)
        crowded = np.quantile(value, np.linspace(0, 1, 150)[1:-1])
        self.cuts = np.unique([*crowded, *np.linspace(value.min(), value.max(), 50), *edges])
        low, high = np.append(self.cuts[0] - 1e-3, self.cuts), np.append(self.cuts, self.cuts[-1])
        start, change = value[steps.start], value[steps.end] - value[steps.start]
        random = np.random.default_rng(0)
        matrix = np.zeros((len(low), len(low)))
        for cell, row in enumerate(matrix):
            distance = np.abs(start - (low[cell] + high[cell]) / 2)
            nearest = np.argsort(distance, kind="stable")[: int(3 * len(steps) ** 0.5)]
            reached = random.uniform(low[cell], high[cell], len(nearest)) + change[nearest]
            np.add.at(row, np.digitize(reached, self.cuts), weights[nearest])
        matrix /= matrix.sum(1, keepdims=True)

        by_step = [(low[:, None] < edges).astype(float)]
        for _ in range(int(REACH_YEARS / self.step_years) + 1):
            by_step.append(matrix @ by_step[-1])
        self.by_step = np.array(by_step)

    def cumulative(self, cases: Cases) -> np.ndarray:
        cell = np.digitize(cases.value, self.cuts)
        return _between_steps(self.by_step, cases.years / self.step_years, cell)


def _between_steps(by_step: np.ndarray, steps: np.ndarray, start: np.ndarray) -> np.ndarray:
    whole = np.minimum(steps.astype(int), len(by_step) - 2)
    share = np.minimum(steps - whole, 1)[:, None]
    return (1 - share) * by_step[whole, start] + share * by_step[whole + 1, start]
