"""Changes that pass the threshold in one channel."""

from dataclasses import dataclass

import numpy as np

from spanwatch.monitor.detect.detector import Alarm
from spanwatch.monitor.detect.evidence import LASTING, Evidence
from spanwatch.monitor.predict.training import BY_DRIVERS, VIEWS, WITH_NEIGHBOURS

CLOSE = 0.6  # a second suspect is named if it explains this share of what the first does


@dataclass
class SingleChanges:
    def alarms(self, step: int, evidence: Evidence, trusted: np.ndarray) -> list[Alarm]:
        tests = evidence.tests
        scores = np.where((tests["beyond"] >= LASTING) & trusted[:, None], tests["score"], 0)
        if scores[:, BY_DRIVERS].any():
            alone = tests[:, BY_DRIVERS]
            beyond = np.where(trusted & (alone["beyond"] > 0), alone["score"], 0)
            order = np.argsort(-beyond, kind="stable")[: np.count_nonzero(beyond)].tolist()
            return [Alarm(r, BY_DRIVERS, int(alone["best"][r]), float(beyond[r])) for r in order]
        if not scores.any():
            return []
        return [_culprit(int(scores[:, WITH_NEIGHBOURS].argmax()), evidence, trusted)]


def _culprit(response: int, evidence: Evidence, trusted: np.ndarray) -> Alarm:
    """When a channel parts from its neighbours, any of them may be the one that moved.

    The likeliest has the most evidence of its own, in both views. The rest are only its echoes.
    """
    test = evidence.tests[response, WITH_NEIGHBOURS]
    candidate, near = int(test["best"]), test["neighbours"]
    suspects = [response, *(other for other in near[near >= 0].tolist() if trusted[other])]
    squares = np.array([evidence.standard_errors(view)[suspects, candidate] for view in VIEWS]) ** 2
    fits = squares.max(axis=0) + squares[BY_DRIVERS]
    first, *others = np.argsort(-fits, kind="stable").tolist()
    is_close = others and fits[others[0]] >= CLOSE * fits[first]
    second = suspects[others[0]] if is_close else None
    view = int(squares[:, first].argmax())
    return Alarm(suspects[first], view, candidate, float(test["score"]), second)
