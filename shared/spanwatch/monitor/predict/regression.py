"""Measure changes in a response by generalised least squares, under its filter's own model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from spanwatch.monitor.ledger.exclusions import SHAPES
from spanwatch.monitor.predict import kalman
from spanwatch.monitor.predict.interventions import Intervention, modelled, patterns, sizes
from spanwatch.monitor.predict.kalman import NOISE_STATES, SLOPE
from spanwatch.monitor.predict.training import Fit, priors


class Estimate(NamedTuple):
    changes: list[Intervention]
    covariance: np.ndarray  # of their sizes


class Regression:
    """One view of one response, with its open changes left in the readings.

    The errors from `since` on may hold a change, so none of them is taken for an outlier.
    """

    def __init__(
        self, fit: Fit, view: int, state: np.ndarray, since: int, own_past: np.ndarray
    ) -> None:
        self._own_past = own_past
        data, series, noise = fit.rows_for(view), fit.series(view), fit.noise(view)
        self.view, self.steps, self.values = view, data.steps, data.values
        self.scale, self.swing = float(fit.model["scale"]), float(fit.model["swing"])
        self.thermal = self.scale * series.inputs[:, 0]
        self.open = [change for change in data.changes if change.is_open]
        accepted = replace(data, changes=[c for c in data.changes if not c.is_open])
        residuals = series.values - series.inputs @ state[NOISE_STATES:]
        felt = np.where(self.steps < since, residuals, np.nan)
        self._noise = kalman.run(
            noise.new_filter(), series._replace(values=felt, shocks=fit.shocks(accepted))
        )
        added = self.patterns(modelled(self.open)) @ sizes(modelled(self.open))
        self._years = noise.years * (self.steps - self.steps[-1])
        self._residuals = self.scale * (residuals - state[SLOPE] * self._years) + added

        spreads = np.sqrt(priors(len(state)))
        columns = np.column_stack([series.inputs * spreads, series.values + added / self.scale])
        white = kalman.whiten(self._noise, columns)
        inputs, self._values = white[:, :-1], white[:, -1]
        factor = cholesky(inputs.T @ inputs + np.eye(len(spreads)), lower=True, check_finite=False)
        self._learnable = solve_triangular(factor, inputs.T, lower=True, check_finite=False)
        self._learnt = self._learnable @ self._values
        self._inputs, self._white_inputs, self._factor = columns[:, :-1], inputs, factor

    def residuals(self, changes: Sequence[Intervention] = ()) -> np.ndarray:
        """The readings less the weather and the creep, about some level.

        The filter has put a part of each of the `changes` that it takes for noise down to those
        two. That part is given back, or a slow drift would seem to have returned as it was learnt.
        """
        unsure = [each for each in changes if not each.is_sure]
        [white] = kalman.whiten(self._noise, (self.patterns(unsure) @ sizes(unsure))[:, None]).T
        weather = solve_triangular(self._factor.T, self._learnable @ white, check_finite=False)
        errors = (white - self._white_inputs @ weather) / np.sqrt(self._noise["weight"])
        creep = self._noise["gain"][:, SLOPE] @ errors
        return self._residuals + self._inputs @ weather + creep * self._years

    def patterns(self, changes: Sequence[Intervention]) -> np.ndarray:
        return patterns(changes, self.steps, self.thermal)

    def understatement(self, change: Intervention) -> float:
        """How many times its standard error such a change has passed for in the channel's past."""
        last = change.until if change.shape == "drift" else self.steps[-1]
        age = int(max(min(last, self.steps[-1]) + 1 - change.onset, 1)).bit_length() - 1
        return float(self._own_past[SHAPES.index(change.shape), age])

    def measure(self, changes: Sequence[Intervention]) -> Estimate:
        """Their sizes, taken together. One that no reading bears on keeps its own."""
        gram, moments = self._products(changes)
        covariance = _inverse(gram)
        found = sizes(changes) + covariance @ (moments - gram @ sizes(changes))
        pairs = zip(changes, found.tolist(), strict=True)
        return Estimate([change._replace(size=size) for change, size in pairs], covariance)

    def evidence(
        self, candidates: Sequence[Intervention], given: Sequence[Intervention]
    ) -> np.ndarray:
        """For each as one more change beside those `given`, its size in standard errors."""
        count, (gram, moments) = len(given), self._products([*given, *candidates])
        explained = gram[count:, :count] @ _inverse(gram[:count, :count])
        left = np.diag(gram)[count:] - (explained * gram[count:, :count]).sum(axis=1)
        is_new = left > 1e-6 * np.diag(gram)[count:]
        shown = abs(moments[count:] - explained @ moments[:count])
        return is_new * shown / np.sqrt(np.where(is_new, left, 1))

    def _products(self, changes: Sequence[Intervention]) -> tuple[np.ndarray, np.ndarray]:
        """Of the whitened patterns with each other and the readings, less what would be learnt."""
        white = kalman.whiten(self._noise, self.patterns(changes) / self.scale)
        learnt = self._learnable @ white
        return white.T @ white - learnt.T @ learnt, white.T @ self._values - learnt.T @ self._learnt


def _inverse(gram: np.ndarray) -> np.ndarray:
    return np.linalg.inv(gram + np.diag(1e-8 * abs(np.diag(gram)) + 1e-30))
