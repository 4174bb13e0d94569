"""Principal components of standardised channels, any of which may be missing."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array, inner, kernel

MAX_COMPONENTS = 10
MIN_ROWS = 24
WITHIN_LIMITS = 0.99  # of the training rows


@dataclass
class Pca:
    mean: Array
    scale: Array  # NaN for a channel that is left out
    components: Array  # component × channel
    variances: Array  # along each component
    explained: Array  # each component's share of the total
    noise: float  # the mean variance of the components not kept
    t2_limit: float = np.nan
    q_limit: float = np.nan

    @classmethod
    def fit(cls, table: np.ndarray, share: float = 0.9) -> Self | None:
        """Keep the components that explain `share`. None with fewer than two usable channels."""
        known = np.isfinite(table)
        counts = np.maximum(known.sum(axis=0), 2)
        mean = np.nansum(table, axis=0, dtype=float) / counts
        centred = np.where(known, table - mean, 0.0)
        scale = np.sqrt((centred**2).sum(axis=0) / (counts - 1))
        used = (counts >= MIN_ROWS) & (scale > 0)
        if (known[:, used].sum(axis=1) < 2).all():
            return None
        # Each pair's correlation comes from the rows that have both.
        standard, both = centred[:, used] / scale[used], known[:, used].astype(float)
        variances, vectors = np.linalg.eigh(
            standard.T @ standard / np.maximum(both.T @ both - 1, 1)
        )
        variances, vectors = variances[::-1].clip(1e-9), vectors[:, ::-1]
        explained = variances / variances.sum()
        kept = min(np.cumsum(explained).searchsorted(share) + 1, used.sum() - 1, MAX_COMPONENTS)
        components = np.zeros((kept, len(used)))
        components[:, used] = vectors[:, :kept].T
        scale[~used], noise = np.nan, float(variances[kept:].mean())
        pca = cls(mean, scale, components, variances[:kept].copy(), explained[:kept].copy(), noise)
        limits = np.nanquantile(pca.statistics(table), WITHIN_LIMITS, axis=1) + 1e-12
        pca.t2_limit, pca.q_limit = limits.tolist()
        return pca

    def statistics(self, table: np.ndarray) -> np.ndarray:
        """For each row, Hotelling's T² along the usual patterns; and Q, its distance from them."""
        return _score_table(self._standardised(table), *self._model)

    def project(self, values: np.ndarray) -> np.ndarray:
        """One row's place along each component."""
        return _project(self._standardised(values), *self._model)

    def score(self, values: np.ndarray, results: np.ndarray) -> float:
        """Write one step's `pca_` columns. Returns Q as a share of its limit."""
        parts = self._standardised(values[None])
        found = _score_table(parts, *self._model)
        _write_step(found, parts, self.explained.sum(), self.t2_limit, self.q_limit, results)
        return found[1, 0] / self.q_limit

    def _standardised(self, values: np.ndarray) -> np.ndarray:
        return np.subtract(values, self.mean, order="C") / self.scale

    @property
    def _model(self) -> tuple[Array, Array, float]:
        return self.components, self.variances, self.noise


@kernel
def _project(standard: np.ndarray, components: Array, variances: Array, noise: float) -> np.ndarray:
    """With channels missing, a row's place along the components is the most probable one."""
    count, lacking = len(variances), 0
    gram, along = np.zeros((count, count)), np.zeros(count)
    for channel in range(len(standard)):
        lacking += np.isnan(standard[channel])
        for row in range(count):
            if not np.isnan(standard[channel]):
                along[row] += components[row, channel] * standard[channel]
                continue
            for column in range(count):
                gram[row, column] -= components[row, channel] * components[column, channel]
    for row in range(count):
        gram[row, row] += 1 + noise / variances[row] * lacking / len(standard)
        if len(standard) - lacking < 2:
            along[row] = np.nan
    if lacking:
        _solve(gram, along)
    return along


@inner
def _solve(matrix: np.ndarray, vector: np.ndarray) -> None:
    """In place, for a positive definite matrix. numba takes seconds to compile its own solver."""
    for pivot in range(len(vector)):
        for row in range(len(vector)):
            if row != pivot:
                factor = matrix[row, pivot] / matrix[pivot, pivot]
                vector[row] -= factor * vector[pivot]
                for column in range(pivot, len(vector)):
                    matrix[row, column] -= factor * matrix[pivot, column]
    for row in range(len(vector)):
        vector[row] /= matrix[row, row]


@inner
def _score(
    standard: np.ndarray, components: Array, variances: Array, noise: float
) -> tuple[float, float]:
    """T² and Q of a row, which is left holding each channel's part of Q."""
    along, t2, q = _project(standard, components, variances, noise), 0.0, 0.0
    for component in range(len(along)):
        t2 += along[component] ** 2 / variances[component]
        for channel in range(len(standard)):
            standard[channel] -= along[component] * components[component, channel]
    for channel in range(len(standard)):
        standard[channel] *= standard[channel]
        q += 0.0 if np.isnan(standard[channel]) else standard[channel]
    return t2, np.nan if np.isnan(t2) else q


@kernel
def _score_table(table: np.ndarray, components: Array, variances: Array, noise: float) -> Array:
    found = np.zeros((2, len(table)))
    for row in range(len(table)):
        found[0, row], found[1, row] = _score(table[row], components, variances, noise)
    return found


@kernel
def _write_step(
    found: np.ndarray,
    parts: np.ndarray,
    share: float,
    t2_limit: float,
    q_limit: float,
    results: np.ndarray,
) -> None:
    for channel in range(len(results)):
        result = results[channel]
        result.pca_t2, result.pca_q = found[0, 0], found[1, 0]
        result.pca_t2_limit, result.pca_q_limit, result.pca_explained = t2_limit, q_limit, share
        result.pca_contribution = parts[0, channel]
