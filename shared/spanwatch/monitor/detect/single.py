"""Changes that pass the threshold in one channel."""

from dataclasses import dataclass

import numpy as np

from spanwatch.monitor.detect.detector import Alarm
from spanwatch.monitor.detect.evidence import LASTING, Evidence
from spanwatch.monitor.predict.training import BY_DRIVERS, WITH_NEIGHBOURS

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

    A move shows in the mover's two views and, through their coefficients, in the views of all that
    use it. The one that fits what they all show is taken, and the rest are only its echoes.
    """
    tests, test = evidence.tests, evidence.tests[response, WITH_NEIGHBOURS]
    candidate, near, using = int(test["best"]), test["neighbours"], tests[:, WITH_NEIGHBOURS]
    suspects = [response, *(other for other in near[near >= 0].tolist() if trusted[other])]
    scales = np.where(tests["scale"] > 0, tests["scale"], np.inf)
    weights = tests["strictness"][..., candidate] * trusted[:, None]
    shown = weights * tests["shown"][..., candidate] / scales
    information = weights * tests["information"][..., candidate] / scales**2
    fits = []
    for suspect in suspects:
        effects = np.zeros(shown.shape)
        effects[:, WITH_NEIGHBOURS] = -(using["slopes"] * (using["neighbours"] == suspect)).sum(
            axis=1
        )
        effects[suspect] = 1
        fits.append((effects * shown).sum() ** 2 / ((effects**2 * information).sum() + 1e-300))
    first, *others = np.argsort(np.negative(fits), kind="stable").tolist()
    is_close = others and fits[others[0]] >= CLOSE * fits[first]
    view = int((shown**2 / (information + 1e-300))[suspects[first]].argmax())
    second = suspects[others[0]] if is_close else None
    return Alarm(suspects[first], view, candidate, float(test["score"]), second)
