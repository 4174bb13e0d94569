"""Ridge-penalised log-odds on top of the continuous-time model, one set for falls, one for repairs.

With little data it shrinks to the continuous-time model.
"""

import numpy as np
from scipy.special import expit, logit

from spanwatch.condition.features import AGE, YEARS_IN_STATE, Standardiser, log_years
from spanwatch.condition.members.base import Cases, TrainingSet

_PENALTY = 100.0  # for one pair an inspection; pairs that share an inspection are not independent
_MAX_STEPS, _LONGEST_STEP = 12, 2.0


class Regression:
    def __init__(self, training: TrainingSet) -> None:
        self.training = training
        pairs = training.pairs
        cases = training.cases(pairs)
        self.standardise = Standardiser.fit(self._terms(cases))
        design, is_repair = self._design(cases), self._is_repair(cases)
        reached = pairs.after[:, None] <= np.arange(training.scale.size - 1)
        weights = training.recency(pairs) * len(training.history) / len(pairs)
        offset = logit(cases.baseline)
        self.coefficients = np.column_stack(
            [_fit(design, offset, reached, weights, cells) for cells in (~is_repair, is_repair)]
        )

    def cumulative(self, cases: Cases) -> np.ndarray:
        fall, repair = np.hsplit(self._design(cases) @ self.coefficients, 2)
        shift = np.where(self._is_repair(cases), repair, fall)
        return np.sort(expit(logit(cases.baseline) + shift), axis=1)

    def _is_repair(self, cases: Cases) -> np.ndarray:
        """Which boundaries between levels only a repair can cross."""
        return np.arange(self.training.scale.size - 1) >= cases.level[:, None]

    def _terms(self, cases: Cases) -> np.ndarray:
        features, scale = cases.features, self.training.scale
        level = cases.level - np.float32(self.training.history.level.mean())
        age, stay = log_years(features[AGE]) - 3, log_years(features[YEARS_IN_STATE]) - 1.5
        terms = [age, stay, level * age, level * stay, age * stay, age**2]
        terms.append(np.eye(scale.size, dtype=bool)[cases.level])
        if scale.edges:  # how near the index is to each end of its band
            width = np.ptp(self.training.history.value) / 10
            ends = np.array([scale.edges[0] - width, *scale.edges, scale.edges[-1] + width])
            room = (cases.value - ends[cases.level], ends[cases.level + 1] - cases.value)
            terms += [np.log(np.maximum(each, 0) + width / 20 + 1e-9) for each in room]
        else:  # a feature may matter more at one end of the scale
            terms.append(features.to_numpy() * level[:, None])
        return np.column_stack([features, *terms]).astype(np.float32)

    def _design(self, cases: Cases) -> np.ndarray:
        terms = self.standardise(self._terms(cases))
        ahead = (np.log(cases.years, dtype=np.float32) - 1)[:, None]
        return np.hstack([terms, terms * (ahead / 2), ahead, np.ones_like(ahead)])


def _fit(
    design: np.ndarray,
    offset: np.ndarray,
    reached: np.ndarray,
    weights: np.ndarray,
    cells: np.ndarray,
) -> np.ndarray:
    """Ridge logistic regression by Newton's method. A pair's `cells` share one row of design."""
    row = np.nonzero(cells)[0]
    offset, reached = offset[cells], reached[cells]
    coefficients = np.zeros(design.shape[1], np.float32)
    for _ in range(_MAX_STEPS):
        chances = 0.5 + np.tanh((offset + (design @ coefficients)[row]) / 2) / 2
        error, variance = (
            (np.bincount(row, each, len(design)) * weights).astype(np.float32)
            for each in (chances - reached, chances * (1 - chances))
        )
        scaled = design * np.sqrt(variance)[:, None]
        curvature = scaled.T @ scaled + _PENALTY * np.eye(len(coefficients))
        step = np.linalg.solve(curvature, error @ design + _PENALTY * coefficients)
        longest = np.abs(design @ step.astype(np.float32)).max()  # in log odds
        coefficients -= step / max(longest / _LONGEST_STEP, 1)
        if longest < 0.05:
            break
    return coefficients
