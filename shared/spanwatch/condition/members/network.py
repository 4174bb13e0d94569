"""A few small neural networks that give the next level's probabilities, repairs included."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from spanwatch.condition.features import AGE, YEARS_IN_STATE, Standardiser, log_years
from spanwatch.condition.members.base import Cases, Lesson

_NETWORKS = 4
_DRAWN_PAIRS = 60_000  # for each
_PENALTY = 3_000  # divided among the inspections


class Network:
    def __init__(self, lesson: Lesson) -> None:
        self.lesson = lesson
        self.standardise = Standardiser.fit(_terms(lesson.cases(lesson.pairs.sample(_DRAWN_PAIRS))))
        self.networks = []
        for seed in range(_NETWORKS):
            count = min(_DRAWN_PAIRS, 20 * len(lesson.pairs))
            pairs = lesson.draw(count, np.random.default_rng(seed))
            network = MLPClassifier(
                (32,),
                alpha=_PENALTY / len(lesson.history),
                batch_size=256,
                learning_rate_init=0.005,
                max_iter=6,
                random_state=seed,
            )
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                self.networks.append(network.fit(self._inputs(lesson.cases(pairs)), pairs.after))

    def cumulative(self, cases: Cases) -> np.ndarray:
        inputs = self._inputs(cases)
        chances = np.zeros((len(inputs), self.lesson.scale.size), np.float32)
        for network in self.networks:
            chances[:, network.classes_] += network.predict_proba(inputs) / _NETWORKS
        return chances.cumsum(1)[:, :-1]

    def _inputs(self, cases: Cases) -> np.ndarray:
        """Level and horizon are scaled up, so that the penalty falls mostly on the covariates."""
        scale = self.lesson.scale
        inputs = [
            self.standardise(_terms(cases)) / 2,
            2 * (np.log(cases.years) - 1),
            3 * np.eye(scale.size, dtype=np.float32)[cases.level],
        ]
        if scale.edges:
            width = np.ptp(self.lesson.history.value) / 30
            inputs.append(3 * np.tanh((cases.value[:, None] - scale.edges) / width))
        return np.column_stack(inputs).astype(np.float32)


def _terms(cases: Cases) -> np.ndarray:
    features = cases.features
    return np.column_stack([features, log_years(features[[AGE, YEARS_IN_STATE]])])
