"""Changes too small in any one channel, but shared by several.

The channels' contrasts are whitened by the principal components of their residuals, so that weather
which moves them all together counts once. What is left is summed, as in the PCA's T² and Q.
"""

from dataclasses import dataclass, field

import numpy as np

from spanwatch.common.compiled import Array, record
from spanwatch.monitor.detect.contrasts import HALF_LIVES, SCALES, SLOWER
from spanwatch.monitor.predict.pca import Pca

LEAST_CHANNELS = 3
RECORD_MARGIN = 2.5
PERIODS_NEEDED = 6

# The highest sums: long ago, and in the last two periods, which may hold the change itself.
_HIGHS = record(settled=float, previous=float, current=float, periods=int, period=int)
_PERIODS = (2 * SLOWER * HALF_LIVES.clip(8)).astype(int)


@dataclass
class Pooled:
    pca: Pca | None = None
    highs: Array = field(default_factory=lambda: np.zeros(SCALES, _HIGHS))

    def test(self, step: int, spreads: np.ndarray) -> tuple[int, list[int]]:
        """The scale and the responses of a shared change; no responses if there is none."""
        if self.pca is None or spreads.shape[1] < LEAST_CHANNELS:
            return 0, []
        excess = np.maximum(self.pca.whiten(spreads) ** 2 - 2, 0) * (abs(spreads) > 1)
        sums, highs = excess.sum(axis=1) - excess.max(axis=1), self.highs
        ended = (highs["period"] != step // _PERIODS) & spreads.any(axis=1)
        for scale in np.flatnonzero(ended).tolist():
            settled, previous, current, periods, _ = highs[scale].tolist()
            period = step // _PERIODS[scale]
            highs[scale] = (max(0.995 * settled, previous), current, 0, periods + 1, period)
        highs["current"] = np.maximum(highs["current"], sums)

        count = spreads.shape[1]
        by_chance = 0.26 * count + 8 * np.sqrt(count) + 10  # far above independent normal noise
        margin = RECORD_MARGIN * (1 + 2 * PERIODS_NEEDED / (highs["periods"] + 1))  # of few, more
        scores = sums / np.maximum(by_chance, margin * highs["settled"])
        scale = int(np.where(highs["periods"] >= PERIODS_NEEDED, scores, 0).argmax())
        if highs["periods"][scale] < PERIODS_NEEDED or scores[scale] < 1:
            return 0, []
        moved = np.flatnonzero((abs(spreads[scale]) > 2) & (excess[scale] > 0))
        if len(moved) < LEAST_CHANNELS:
            return 0, []
        highs["current"] = highs["previous"] = 0  # damage must not raise the bar
        return scale, moved.tolist()
