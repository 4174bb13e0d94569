"""What every detector is given, and what it returns."""

from typing import NamedTuple, Protocol

import numpy as np

from spanwatch.monitor.detect.evidence import Evidence


class Alarm(NamedTuple):
    response: int
    view: int
    candidate: int
    score: float  # under 1 for a channel that has too little evidence by itself
    suspect: int | None = None  # a neighbour that may be the one that moved


class Detector(Protocol):
    def alarms(self, step: int, evidence: Evidence, trusted: np.ndarray) -> list[Alarm]:
        """The changes that the evidence shows in the `trusted` responses, the clearest first."""
