"""Ask for an early refit when a model's errors grow."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array, kernel

BLOCKS = 32


@dataclass
class DriftWatch:
    """Keeps each model's mean error over recent blocks of steps, as a share of its band.

    river's detectors cannot be stored without pickle, so one is run afresh over those few numbers.
    """

    totals: Array
    counts: Array
    recent: Array  # model × block, NaN before the last refit

    @classmethod
    def new(cls, models: int) -> Self:
        return cls(np.zeros(models), np.zeros(models), np.full((models, BLOCKS), np.nan))

    def add(self, errors: np.ndarray) -> None:
        _add(self.totals, self.counts, errors)

    def reset(self, model: int) -> None:
        self.recent[model] = np.nan

    def close_block(self) -> list[int]:
        """The models that have drifted."""
        seen = np.flatnonzero(self.counts)
        latest = self.totals[seen] / self.counts[seen]
        self.recent[seen] = np.column_stack([self.recent[seen, 1:], latest])
        self.totals[:] = self.counts[:] = 0
        return [model for model in seen[latest > 0.6].tolist() if self._drifted(model)]

    def _drifted(self, model: int) -> bool:
        from river.drift import PageHinkley

        detector = PageHinkley(min_instances=2, delta=0.1, threshold=1.0, mode="up")
        honest = [0.4] * 8  # the mean error of a model whose 95% band is right
        for error in (*honest, *self.recent[model][np.isfinite(self.recent[model])]):
            detector.update(error)
            if detector.drift_detected:
                return True
        return False


@kernel
def _add(totals: Array, counts: Array, errors: np.ndarray) -> None:
    for model, error in enumerate(errors):
        if error >= 0:
            totals[model] += min(error, 4.0)
            counts[model] += 1
