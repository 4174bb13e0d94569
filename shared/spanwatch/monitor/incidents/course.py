"""What one alert's interventions in a channel add up to."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.monitor.constants import FADED, LEAST_COEFFICIENT_CHANGE, RETURNED
from spanwatch.monitor.predict.interventions import Intervention, sizes
from spanwatch.monitor.predict.regression import Estimate, Regression


@dataclass
class Course:
    own: list[Intervention]
    parts: np.ndarray  # what each adds towards the peak
    offset: float  # now
    peak: float  # the largest offset, or the usual thermal swing that is lost or gained
    error: float  # the peak's standard error
    has_seized: bool  # so the peak is of the thermal swing
    is_borne_out: bool  # by the readings since it was found
    has_reversed: bool  # by a later one of the interventions

    @classmethod
    def of(cls, regression: Regression, estimate: Estimate, owner: str) -> Self:
        is_own = np.array([each.owner == owner for each in estimate.changes])
        own = [each for each in estimate.changes if each.owner == owner]
        patterns, amounts = regression.patterns(own), sizes(own)
        begun = regression.steps[:, None] >= [each.onset for each in own]
        gains = begun * [each.shape == "thermal_coefficient" for each in own]
        has_seized = bool(abs(gains @ amounts).max() >= LEAST_COEFFICIENT_CHANGE / 2)
        effects = regression.swing * gains if has_seized else patterns
        weights = effects[abs(effects @ amounts).argmax()]
        peak, offsets = float(weights @ amounts), patterns @ amounts
        error = np.sqrt(abs(weights @ estimate.covariance[np.ix_(is_own, is_own)] @ weights))
        is_borne_out = bool(abs(peak) >= FADED * error)
        # A bearing that has come free must also stand about where it should.
        is_near = not has_seized or (abs(offsets[begun.all(axis=1)][:1]) < abs(peak)).all()
        is_undone = effects[-1] @ amounts * peak < RETURNED * peak**2
        largest = own[int(abs(weights * amounts).argmax())]
        return cls(
            own=own,
            parts=weights * amounts * np.sign(peak),
            offset=float(offsets[-1]),
            peak=peak,
            error=float(error) * regression.understatement(largest),
            has_seized=has_seized,
            is_borne_out=is_borne_out,
            has_reversed=bool(is_borne_out and is_undone and is_near),
        )

    @property
    def found(self) -> int:
        return min(each.found for each in self.own)

    @property
    def latest(self) -> int:
        """The last of the onsets."""
        return max(each.onset for each in self.own)
