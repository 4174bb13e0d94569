"""Ridge-penalised log-odds on top of the continuous-time model, one set for falls, one for repairs.

With little data it shrinks to the continuous-time model.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from spanwatch.condition.features import AGE, YEARS_IN_STATE, Standardiser, log_years
from spanwatch.condition.members.base import Cases, Lesson

_MAX_PAIRS = 40_000
_PENALTY = 100.0  # for one pair an inspection; pairs that share an inspection are not independent


class Regression:
    def __init__(self, lesson: Lesson) -> None:
        self.lesson = lesson
        pairs = lesson.pairs.sample(_MAX_PAIRS)
        cases = lesson.cases(pairs)
        self.standardise = Standardiser.fit(self._terms(cases))
        design, offset = self._design(cases).astype(float), logit(lesson.baseline(cases))
        is_repair = self._is_repair(cases)
        reached = pairs.after[:, None] <= np.arange(lesson.scale.size - 1)
        weights = lesson.recency(pairs)[:, None] / len(pairs)
        penalty = _PENALTY / len(lesson.history)

        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            odds = offset + _choose(design @ flat.reshape(-1, 2), is_repair)
            error = (expit(odds) - reached) * weights
            by_kind = np.column_stack([(error * ~is_repair).sum(1), (error * is_repair).sum(1)])
            misfit = ((np.logaddexp(0, odds) - reached * odds) * weights).sum()
            return misfit + penalty / 2 * flat @ flat, (design.T @ by_kind).ravel() + penalty * flat

        start = np.zeros(2 * design.shape[1])
        found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 30})
        self.coefficients = found.x.reshape(-1, 2).astype(np.float32)

    def cumulative(self, cases: Cases) -> np.ndarray:
        shift = _choose(self._design(cases) @ self.coefficients, self._is_repair(cases))
        return np.sort(expit(logit(self.lesson.baseline(cases)) + shift), axis=1)

    def _is_repair(self, cases: Cases) -> np.ndarray:
        """Which boundaries between levels only a repair can cross."""
        return np.arange(self.lesson.scale.size - 1) >= cases.level[:, None]

    def _terms(self, cases: Cases) -> np.ndarray:
        features, scale = cases.features, self.lesson.scale
        level = cases.level - np.float32(self.lesson.history.level.mean())
        age, stay = log_years(features[AGE]) - 3, log_years(features[YEARS_IN_STATE]) - 1.5
        terms = [age, stay, level * age, level * stay, age * stay, level**2]
        if scale.edges:  # how near the index is to each end of its band
            width = np.ptp(self.lesson.history.value) / 10
            ends = np.array([scale.edges[0] - width, *scale.edges, scale.edges[-1] + width])
            room = (cases.value - ends[cases.level], ends[cases.level + 1] - cases.value)
            terms += [np.log(np.maximum(each, 0) + width / 20 + 1e-9) for each in room]
        return np.column_stack([features, *terms]).astype(np.float32)

    def _design(self, cases: Cases) -> np.ndarray:
        terms = self.standardise(self._terms(cases))
        ahead = (np.log(cases.years, dtype=np.float32) - 1)[:, None]
        return np.hstack([terms, terms * (ahead / 2), ahead, np.ones_like(ahead)])


def _choose(shifts: np.ndarray, is_repair: np.ndarray) -> np.ndarray:
    return np.where(is_repair, shifts[:, 1:], shifts[:, :1])
