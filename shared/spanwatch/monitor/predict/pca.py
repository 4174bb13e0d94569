"""Principal components of standardised channels, any of which may be missing."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from spanwatch.common.compiled import Array

MAX_COMPONENTS = 10
MIN_ROWS = 24


class Scores(NamedTuple):
    t2: float  # Hotelling's T²: how far along the usual patterns
    q: float  # squared distance from them
    contributions: np.ndarray  # each channel's part of Q; NaN where it is missing


@dataclass
class Pca:
    mean: Array
    scale: Array  # NaN for a channel that is left out
    components: Array  # component × channel
    variances: Array  # along each component
    explained: Array  # each component's share of the total
    noise: float  # the mean variance of the components not kept
    q_limit: float = np.nan  # passed by 1% of the training rows

    @classmethod
    def fit(cls, table: np.ndarray, share: float = 0.9) -> Self | None:
        """Keep the components that explain `share`. None with fewer than two usable channels."""
        known = np.isfinite(table)
        counts = np.maximum(known.sum(axis=0), 2)
        mean = np.nansum(table, axis=0, dtype=float) / counts
        centred = np.where(known, table - mean, 0.0)
        scale = np.sqrt((centred**2).sum(axis=0) / (counts - 1))
        used = (counts >= MIN_ROWS) & (scale > 0)
        if used.sum() < 2:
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
        sample = [pca.score(row)[1] for row in table[:: len(table) // 200 + 1]]
        pca.q_limit = float(np.nanquantile(sample, 0.99))
        return pca

    def project(self, standard: np.ndarray) -> np.ndarray:
        """One row of standardised channels along each component: the most probable, if any lack."""
        known = np.isfinite(standard)
        if known.all():
            return self.components @ standard
        present = self.components * known
        gram = present @ present.T + np.diag(self.noise / self.variances * (1 - known.mean()))
        return np.linalg.solve(gram, present @ np.where(known, standard, 0.0))

    def score(self, values: np.ndarray) -> Scores:
        standard = (values - self.mean) / self.scale
        known = np.isfinite(standard)
        if known.sum() < 2:
            return Scores(np.nan, np.nan, np.full(len(values), np.nan))
        along = self.project(standard)
        contributions = (standard - along @ self.components) ** 2
        t2 = along @ (along / self.variances)
        return Scores(float(t2), float(contributions[known].sum()), contributions)

    def whiten(self, standard: np.ndarray) -> np.ndarray:
        """Rows of standardised channels with their usual correlation taken out."""
        along = standard @ self.components.T
        shrink = self.variances**-0.5 - self.noise**-0.5
        return standard * self.noise**-0.5 + (along * shrink) @ self.components
