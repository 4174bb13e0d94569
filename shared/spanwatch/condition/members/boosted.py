"""Boosted trees that answer one question: will the rating be below this threshold by then?

All thresholds share the trees, so rare states learn from common ones. On a banded index the
thresholds are jittered in training, which teaches the whole distribution of the change.
"""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from spanwatch.condition.hidden import draw
from spanwatch.condition.members.base import Cases, TrainingSet

_DRAWN_PAIRS = 150_000
_NEAR = 2  # thresholds on each side of the present level; further ones follow the baseline


class Boosted:
    def __init__(self, training: TrainingSet) -> None:
        scale, random = training.scale, np.random.default_rng(0)
        self.thresholds = np.array(scale.edges or np.arange(scale.size - 1) + 0.5, np.float32)
        self.varying = (training.features.nunique() > 1).to_numpy()

        pairs = training.pairs[training.draw(min(_DRAWN_PAIRS, 6 * len(training.pairs)), random)]
        cases = training.cases(pairs)
        asked = draw(np.abs(self._distance(cases)) ** -1.5, random)
        threshold = self.thresholds[asked]
        if scale.edges:
            threshold += random.normal(0, np.ptp(training.history.value) / 50, len(pairs))
        rows = np.arange(len(pairs))
        inputs = self._inputs(cases, rows, threshold, cases.baseline[rows, asked])

        self.trees = HistGradientBoostingClassifier(
            max_iter=60,
            learning_rate=0.12,
            max_depth=6,
            min_samples_leaf=400,
            l2_regularization=50,
            max_features=0.3,
            monotonic_cst=[0] * (inputs.shape[1] - 3) + [1, 1, 1],
            early_stopping=False,
            random_state=0,
        )
        with threadpool_limits(1):  # again, since this module may have only now loaded OpenMP
            self.trees.fit(inputs, training.history.value[pairs.end] < threshold)

    def cumulative(self, cases: Cases) -> np.ndarray:
        chances = cases.baseline.copy()
        rows, asked = np.nonzero(np.abs(self._distance(cases)) < _NEAR)
        inputs = self._inputs(cases, rows, self.thresholds[asked], chances[rows, asked])
        with threadpool_limits(1):
            chances[rows, asked] = self.trees.predict_proba(inputs)[:, 1]
        return np.sort(chances, axis=1)

    def _distance(self, cases: Cases) -> np.ndarray:
        """From each case's level to each threshold, in levels."""
        return np.arange(len(self.thresholds)) + 0.5 - cases.level[:, None]

    def _inputs(
        self, cases: Cases, rows: np.ndarray, threshold: np.ndarray, baseline: np.ndarray
    ) -> np.ndarray:
        features = cases.features.to_numpy()[:, self.varying][rows]
        margin = threshold - cases.value[rows]
        return np.column_stack(
            [features, cases.years[rows].astype("f4"), margin, threshold, baseline]
        )
