"""A few small neural networks that give the next level's probabilities, repairs included."""

import numpy as np
from sklearn.neural_network import MLPClassifier

from spanwatch.condition.features import AGE, YEARS_IN_STATE, Standardiser, log_years
from spanwatch.condition.members.base import Cases, TrainingSet

_NETWORKS = 4
_ROUNDS, _SETTLING_ROUNDS, _ROUND_PAIRS = 15, 5, 20_000
_PENALTY = 3_000  # divided among the inspections


class Network:
    def __init__(self, training: TrainingSet) -> None:
        self.training = training
        cases = training.cases(training.pairs)
        self.standardise = Standardiser.fit(_terms(cases))
        inputs = self._inputs(cases)
        self.networks = [_train(training, inputs, seed) for seed in range(_NETWORKS)]

    def cumulative(self, cases: Cases) -> np.ndarray:
        inputs = self._inputs(cases)
        chances = np.zeros((len(inputs), self.training.scale.size), np.float32)
        for network in self.networks:
            chances[:, network.classes_] += network.predict_proba(inputs) / _NETWORKS
        return chances.cumsum(1)[:, :-1]

    def _inputs(self, cases: Cases) -> np.ndarray:
        """Level and horizon are scaled up, so that the penalty falls mostly on the covariates."""
        scale = self.training.scale
        inputs = [
            self.standardise(_terms(cases)) / 2,
            2 * (np.log(cases.years) - 1),
            3 * np.eye(scale.size, dtype=np.float32)[cases.level],
        ]
        if scale.edges:
            width = np.ptp(self.training.history.value) / 30
            inputs.append(3 * np.tanh((cases.value[:, None] - scale.edges) / width))
        return np.column_stack(inputs).astype(np.float32)


def _train(training: TrainingSet, inputs: np.ndarray, seed: int) -> MLPClassifier:
    """Weights are averaged over the rounds, so that the luck of the last draw hardly counts."""
    penalty, after = _PENALTY / len(training.history), training.pairs.after
    network = MLPClassifier(
        (32,), alpha=penalty, batch_size=400, learning_rate_init=0.006, random_state=seed
    )
    drawn = training.draw(_ROUNDS * _ROUND_PAIRS, np.random.default_rng(seed))
    levels, visited = np.unique(after), []
    for rows in np.split(drawn, _ROUNDS):
        network.partial_fit(inputs[rows], after[rows], classes=levels)
        visited.append([each.copy() for each in network.coefs_ + network.intercepts_])
    means = [np.mean(each, axis=0) for each in zip(*visited[_SETTLING_ROUNDS:], strict=True)]
    network.coefs_, network.intercepts_ = means[:2], means[2:]
    return network


def _terms(cases: Cases) -> np.ndarray:
    features = cases.features
    return np.column_stack([features, log_years(features[[AGE, YEARS_IN_STATE]])])
