"""Principal components of standardised channels, any of which may be missing."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array, kernel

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
        return _score_table(table.astype(float), *self._model)

    def project(self, values: np.ndarray) -> np.ndarray:
        """One row's place along each component."""
        standard = (values - self.mean) / self.scale
        return _project(standard, self.components, self.variances, self.noise)

    def score(self, values: np.ndarray, results: np.ndarray) -> float:
        """Write one step's `pca_` columns. Returns Q as a share of its limit."""
        return _score_step(
            values, *self._model, self.explained, self.t2_limit, self.q_limit, results
        )

    @property
    def _model(self) -> tuple[Array, Array, Array, Array, float]:
        return self.mean, self.scale, self.components, self.variances, self.noise


@kernel
def _project(standard: np.ndarray, components: Array, variances: Array, noise: float) -> np.ndarray:
    """With channels missing, a row's place along the components is the most probable one."""
    count, lacking = len(variances), 0
    gram, along = np.eye(count), np.zeros(count)
    for channel, value in enumerate(standard):
        if np.isnan(value):
            lacking += 1
            gram -= np.outer(components[:, channel], components[:, channel])
        else:
            for component in range(count):
                along[component] += components[component, channel] * value
    if len(standard) - lacking < 2:
        return along * np.nan
    if lacking:
        along = np.linalg.solve(gram + np.diag(noise / variances * lacking / len(standard)), along)
    return along


@kernel
def _score(
    standard: np.ndarray, components: Array, variances: Array, noise: float
) -> tuple[float, float]:
    """T² and Q of a row, which is left holding each channel's part of Q."""
    along, t2 = _project(standard, components, variances, noise), 0.0
    for component in range(len(along)):
        t2 += along[component] ** 2 / variances[component]
        for channel in range(len(standard)):
            standard[channel] -= along[component] * components[component, channel]
    standard *= standard
    return t2, np.nan if np.isnan(t2) else np.nansum(standard)


@kernel
def _score_table(
    table: np.ndarray, mean: Array, scale: Array, components: Array, variances: Array, noise: float
) -> np.ndarray:
    found = np.empty((2, len(table)))
    for row in range(len(table)):
        found[0, row], found[1, row] = _score(
            (table[row] - mean) / scale, components, variances, noise
        )
    return found


@kernel
def _score_step(
    values: np.ndarray,
    mean: Array,
    scale: Array,
    components: Array,
    variances: Array,
    noise: float,
    explained: Array,
    t2_limit: float,
    q_limit: float,
    results: np.ndarray,
) -> float:
    parts, share = (values - mean) / scale, explained.sum()
    t2, q = _score(parts, components, variances, noise)
    for channel in range(len(results)):
        result = results[channel]
        result.pca_t2, result.pca_q, result.pca_contribution = t2, q, parts[channel]
        result.pca_t2_limit, result.pca_q_limit, result.pca_explained = t2_limit, q_limit, share
    return q / q_limit
