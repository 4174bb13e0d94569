"""Carry a model's residual across a gap from both of its ends, with a band to match."""

from typing import NamedTuple

import numpy as np

from spanwatch.analyses.relations import sample
from spanwatch.common.smoothing import smoothed
from spanwatch.monitor.predict.forecast import COVERAGE

MIN_RESIDUALS, MIN_PAIRS, SAMPLED = 12, 8, 3000
GROWTH = 0.4  # of the band with distance, as a power, beyond what the record can measure


class Estimate(NamedTuple):
    value: np.ndarray
    half_width: np.ndarray  # of the 95% band; inf where there is no estimate


def bridge(residuals: np.ndarray, gaps: np.ndarray, level_rate: float) -> Estimate:
    """The residuals in the rows `gaps`, where they are NaN.

    This is kriging between two anchors, with the errors measured on the record itself. The anchors
    are the nearest readings, which suit a smooth channel, or the slow level, for a noisy one.
    """
    rows = np.flatnonzero(np.isfinite(residuals))
    if len(rows) < MIN_RESIDUALS:
        return Estimate(np.full(len(gaps), np.nan), np.full(len(gaps), np.inf))
    known = residuals[rows]
    forward, backward = (slow_level(part, level_rate) for part in (known, known[::-1]))
    anchors = ((known, known), (forward, backward[::-1]))
    return blend([_between(rows, known, *pair, gaps) for pair in anchors])


def slow_level(residuals: np.ndarray, rate: float) -> np.ndarray:
    """The exponential average up to each of these residuals, none of which is NaN.

    >>> slow_level(np.array([2.0, 4, 4]), 0.5).tolist()
    [2.0, 3.0, 3.5]
    """
    return residuals[0] + smoothed(residuals - residuals[0], rate, 1 - rate)


def blend(estimates: list[Estimate]) -> Estimate:
    """Favour the narrower band, as the monitor does between its two views."""
    values, widths = np.array(estimates).swapaxes(0, 1)
    usable = np.isfinite(values) & np.isfinite(widths)
    weights = np.where(usable, widths + 1e-30, np.inf) ** -4
    total = np.where(usable.any(axis=0), weights.sum(axis=0), np.nan)
    value, width = (
        (weights * np.where(usable, part, 0)).sum(axis=0) / total for part in (values, widths)
    )
    return Estimate(value, np.nan_to_num(width, nan=np.inf))


def _between(
    rows: np.ndarray, known: np.ndarray, forward: np.ndarray, backward: np.ndarray, gaps: np.ndarray
) -> Estimate:
    after = rows.searchsorted(gaps)
    first, last = after == 0, after == len(rows)
    before, after = np.maximum(after - 1, 0), np.minimum(after, len(rows) - 1)
    since, until = abs(gaps - rows[before]), abs(rows[after] - gaps)
    from_before = _variogram(rows, forward, known, since)
    from_after = _variogram(rows, known, backward, until)
    apart = _variogram(rows, forward, backward, since + until)
    share = np.clip(0.5 + (from_after - from_before) / (2 * apart + 1e-300), 0, 1)
    share = np.where(first, 0, np.where(last, 1, share))
    square = share * from_before + (1 - share) * from_after - share * (1 - share) * apart
    # Two anchors can at best halve the nearer one's squared error; less is noise in the variogram.
    square = np.maximum(square, np.minimum(from_before, from_after) / 2)
    return Estimate(share * forward[before] + (1 - share) * backward[after], np.sqrt(square))


def _variogram(
    rows: np.ndarray, earlier: np.ndarray, later: np.ndarray, distances: np.ndarray
) -> np.ndarray:
    """The squared 95% limit of the difference between two series, at these distances in rows."""
    starts, span = sample(len(rows), SAMPLED), rows[-1] - rows[0]
    lags, limits = [], []
    for lag in 2 ** np.arange(max(int(np.log2(span / 3)), 0) + 1):
        ends = np.minimum(rows.searchsorted(rows[starts] + lag), len(rows) - 1)
        paired = (lag <= rows[ends] - rows[starts]) & (rows[ends] - rows[starts] < 2 * lag)
        if paired.sum() >= MIN_PAIRS:
            errors = abs(later[ends[paired]] - earlier[starts[paired]])
            lags.append(lag)
            limits.append(np.quantile(errors, min(COVERAGE * (1 + 1 / len(errors)), 1)))
            if lag >= distances.max(initial=0):
                break
    if not lags:
        lags, limits = [span], [np.ptp(later)]
    squares = np.interp(distances, lags, np.maximum.accumulate(limits) ** 2)
    return squares * np.maximum(distances / lags[-1], 1) ** (2 * GROWTH)
