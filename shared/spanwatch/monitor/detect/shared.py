"""Changes too small in any one channel, but shared by several.

A PCA learns how the channels' evidence usually moves together, as when unmeasured weather acts on
them all. T² measures a candidate along those patterns, and Q across them. Each has a limit.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array, fitting_alone
from spanwatch.monitor.detect.detector import Alarm
from spanwatch.monitor.detect.evidence import SHAPE_OF, Evidence
from spanwatch.monitor.detect.thresholds import COEFFICIENT
from spanwatch.monitor.predict.pca import Pca
from spanwatch.monitor.predict.training import BY_DRIVERS

LEAST_CHANNELS = 3
MOVED = 0.45  # of its own threshold: a channel that takes part
MARGIN = 4.0  # times the limit that 1% of the past has passed
SAMPLES = 256


@dataclass
class SharedChanges:
    samples: Array  # of the past: a candidate's score in each response
    every: int  # steps between tests
    count: int = 0
    pca: Pca | None = None

    @classmethod
    def new(cls, responses: int, every: int) -> Self:
        return cls(np.full((SAMPLES, responses), np.nan, np.float32), every)

    def alarms(self, step: int, evidence: Evidence, trusted: np.ndarray) -> list[Alarm]:
        if step % self.every or len(trusted) < LEAST_CHANNELS:
            return []
        tests = evidence.tests[:, BY_DRIVERS]
        scores = evidence.standard_errors(BY_DRIVERS) * np.sqrt(tests["strictness"])
        counts = tests["onset"] >= tests["watched_from"][:, None]
        counts &= (trusted & (tests["step"] == step))[:, None] & (SHAPE_OF != COEFFICIENT)
        scores = np.where(counts, scores.clip(-1, 1), 0).T
        found = self._test(scores * evidence.sensitivity)
        if counts.any() and not found:
            self._learn(scores, counts.T)
        return found

    def _test(self, scores: np.ndarray) -> list[Alarm]:
        moved = abs(scores) > MOVED
        # Of many channels, a few always move together by chance. So their evidence beyond MOVED
        # must add up to that of one channel at its own threshold.
        is_clear = ((scores**2 - MOVED**2) * moved).sum(axis=1) > 1 - MOVED**2
        candidates = np.flatnonzero(is_clear & (moved.sum(axis=1) >= LEAST_CHANNELS))
        if self.pca is None or not len(candidates):
            return []
        t2, q = self.pca.statistics(scores[candidates])
        beyond = np.maximum(t2 / self.pca.t2_limit, q / self.pca.q_limit)
        if beyond.max() < MARGIN:
            return []
        best = int(candidates[beyond.argmax()])
        sizes = abs(scores[best])
        order = np.argsort(-sizes, kind="stable")[: moved[best].sum()].tolist()
        return [Alarm(each, BY_DRIVERS, best, min(float(sizes[each]), 0.99)) for each in order]

    def _learn(self, scores: np.ndarray, counts: np.ndarray) -> None:
        """Keep the candidate that stands out most: the test, too, picks the best of them."""
        best = int((scores**2).sum(axis=1).argmax())
        self.count += 1
        # Once it is full, ever fewer are kept, so that the sample goes on spanning the record.
        if self.count % (stride := self.count // SAMPLES + 1) == 0:
            place = self.count // stride * 97 % SAMPLES if stride > 1 else self.count
            self.samples[place] = np.where(counts[best], scores[best], np.nan)
        if self.count % (SAMPLES // 2 * stride) == 0:
            with fitting_alone():
                self.pca = Pca.fit(np.vstack([self.samples, -self.samples]), share=0.6)
