"""What every predictor is given, and what it must do."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np

from spanwatch.common.compiled import record
from spanwatch.monitor.context import Context
from spanwatch.monitor.predict.drivers import Drivers

DETAILS = (
    "arima",
    "movement",
    "score",
    "smallest_step",
    "smallest_drift",
    "thermal_coefficient",
    "novelty",
    "pca_t2",
    "pca_t2_limit",
    "pca_q",
    "pca_q_limit",
    "pca_contribution",
    "pca_explained",
)
RESULT = record(
    **dict.fromkeys(("expected", "half_width", "thermal", "ensemble"), np.float64),
    **dict.fromkeys(DETAILS, np.float32),
)


class Step(NamedTuple):
    """One closed step, as screening leaves it. Each array has a place for every channel."""

    context: Context
    number: int
    values: np.ndarray  # NaN where a reading is not believed
    teaches: np.ndarray  # False in an exclusion period
    statistics: np.ndarray  # what screening has learnt of each channel
    drivers: Drivers


class Refit(NamedTuple):
    """A new model's view of a response's past."""

    response: int
    innovations: list[np.ndarray | None]  # for each view; None for one that is out of use
    scale: float  # the channel's units in one of its filters'
    neighbours: dict[int, float]  # each with its coefficient
    watched_from: int  # changes that began before this step are known, or of no concern


class Predictor(Protocol):
    def predict(self, step: Step, results: np.ndarray) -> None:
        """Forecast the step into a RESULT for each of its channels, and then take in its values."""

    def learn(self, step: Step, scores: np.ndarray) -> Iterable[Refit]:
        """Refit what is due. `scores` say how near each channel is to an alarm."""
