"""Robust sparse regression for series whose noise is strongly autocorrelated.

It is fitted to changes, not levels: the mean of a window less the mean of the window before, for
windows of 4, 8, 16... steps. Each length is weighted by its own noise, which approximates
generalised least squares for any noise spectrum, and keeps creep out of the thermal coefficients.
Relevance determination (MacKay, "Bayesian interpolation", 1992) then shrinks each coefficient.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from spanwatch.common.compiled import kernel
from spanwatch.monitor.predict.history import one_in, usual_cadence

FOLDS = 7  # few, so that the last is long enough to hold a change in progress
WINDOWS_A_LENGTH = 1000
INDEPENDENCE = 0.1  # what one change is worth as an independent observation


class Fit(NamedTuple):
    coefficients: np.ndarray
    held_out: np.ndarray  # the prediction for each row by a model that did not see its fold


def fit_changes(
    table: np.ndarray,
    columns: np.ndarray,
    scales: np.ndarray,
    y: np.ndarray,
    steps: np.ndarray,
    segments: np.ndarray,
) -> Fit | None:
    """Regress `y` on `columns` of the table, of typical size `scales`. None if it is too short."""
    windows = _windows(steps, segments)
    if len(windows[0]) < 8:
        return None
    bounds = np.arange(FOLDS + 1) * len(y) // FOLDS
    # A pair of windows that reaches into the last fold at all belongs to it.
    place = np.where(windows[2] > bounds[-2], len(y) - 1, windows[1])
    order = place.argsort(kind="stable")
    start, middle, stop, length, weight = (part[order] for part in windows)
    changes = _changes(table, columns, scales, y, np.array([start, middle, stop]))
    if not (changes[:, -1].any() and changes[:, :-1].any()):
        return Fit(np.zeros(len(columns)), np.zeros(len(y)))

    # Favour slow changes, which a long forecast rests on, and recent ones.
    emphasis = 2.0 ** (length / 4 + 1.5 * (middle / len(y) - 0.5))
    changes *= np.sqrt(_robust_weights(changes, length, weight, emphasis))[:, None]
    edges = place[order].searchsorted(bounds[1:-1])
    parts = np.array([_gram(part) for part in np.split(changes, edges)])
    whole = parts.sum(axis=0)
    gram, moment = whole[:-1, :-1], whole[:-1, -1]
    gram += np.diag(_penalties(gram, moment, 1e-3 * np.trace(gram) / len(gram)))
    coefficients, others = _solve(gram, moment) / scales, np.zeros((FOLDS, table.shape[1]))
    for other, part in zip(others, parts, strict=True):
        other[columns] = _solve(gram - part[:-1, :-1], moment - part[:-1, -1]) / scales
    # Each fold's model has its own level. Join them end to end, and to the full model at the last.
    held_out, following = np.empty(len(y)), table[-1, columns] @ coefficients
    for fold in reversed(range(FOLDS)):
        rows = slice(max(bounds[fold] - 1, 0), bounds[fold + 1])
        prediction = table[rows] @ others[fold]
        prediction += following - prediction[-1]
        held_out[rows], following = prediction, prediction[0]
    return Fit(coefficients, held_out)


def _robust_weights(
    changes: np.ndarray, length: np.ndarray, weight: np.ndarray, emphasis: np.ndarray
) -> np.ndarray:
    """Each change's weight, by the noise of its length and its own error in two rough fits."""
    size = abs(changes[:, -1]).mean()
    rough = changes.astype(np.float32)  # twice as quick
    rough[:, -1] = errors = changes[:, -1] / size
    for turn in range(3):
        noise = np.bincount(length, abs(errors) * weight) / (np.bincount(length, weight) + 1e-300)
        noise = 1.25 * np.maximum(noise, 1e-6)[length]
        weights = weight * emphasis / (noise**2 + (errors**2 / 5 if turn else 0))  # Student's t
        if turn < 2:
            whole = _gram(rough * np.sqrt(weights, dtype=np.float32)[:, None]).astype(float)
            gram, moment = whole[:-1, :-1], whole[:-1, -1]
            slopes = _solve(gram + 1e-4 * np.trace(gram) / len(gram) * np.eye(len(gram)), moment)
            errors = changes[:, -1] / size - changes[:, :-1] @ slopes
    return weights / size**2


def _gram(rows: np.ndarray) -> np.ndarray:
    return rows.T @ rows


def _solve(gram: np.ndarray, moment: np.ndarray) -> np.ndarray:
    return lapack.dposv(gram, moment)[1]


def _penalties(gram: np.ndarray, moment: np.ndarray, start: float) -> np.ndarray:
    """A ridge penalty for each coefficient: large for those that the data do not support."""
    penalties = np.full(len(gram), start)
    for _ in range(10):
        factor = lapack.dtrtri(lapack.dpotrf(gram + np.diag(penalties))[0])[0]
        coefficients = factor @ (moment @ factor)
        determined = np.clip(1 - penalties * (factor**2).sum(axis=1), 1e-9, 1)
        usual = (coefficients @ coefficients + 1e-300) / determined.sum()
        penalties = (determined + 0.01) / (coefficients**2 + 0.01 * usual) / INDEPENDENCE
        penalties = penalties.clip(1e-7 * start, 1e12 * start)
    return penalties


def _windows(steps: np.ndarray, segments: np.ndarray) -> list[np.ndarray]:
    """Pairs of windows, each within one segment: start, middle, stop, length number and weight."""
    cadence = int(usual_cadence(steps))
    windows: list[tuple[np.ndarray, ...]] = []
    length = 4 * cadence
    while length <= (steps[-1] - steps[0]) / 2:
        middles = np.arange(steps[-1] + 1 - length, steps[0] + length - 1, -(length // 2))[::-1]
        rows = steps.searchsorted(middles)
        middles = middles[np.diff(rows, prepend=0) > 0]
        middles = middles[one_in(len(middles) // (4 * WINDOWS_A_LENGTH) + 1, len(middles))]
        start, middle, stop = steps.searchsorted([middles - length, middles, middles + length])
        usable = (start < middle) & (middle < stop)
        usable[usable] = segments[start[usable]] == segments[stop[usable] - 1]
        sparser = usable.sum() // WINDOWS_A_LENGTH + 1
        kept = np.flatnonzero(usable)[one_in(sparser, usable.sum())]
        start, middle, stop = start[kept], middle[kept], stop[kept]
        # Windows overlap by half unless thinned; one with few rows says less than the others.
        rows = 2 / (1 / (middle - start) + 1 / (stop - middle))
        weight = rows / max(rows.max(initial=0), 1) * min(1, sparser / 2)
        windows.append((start, middle, stop, np.full(len(start), len(windows)), weight))
        length *= 2
    if not windows:
        return [steps[:0]] * 5
    return [np.concatenate(part) for part in zip(*windows, strict=True)]


@kernel
def _changes(
    table: np.ndarray, columns: np.ndarray, scales: np.ndarray, y: np.ndarray, edges: np.ndarray
) -> np.ndarray:
    """For each pair of windows, the change in the mean of each scaled column and, last, of `y`.

    That is a weighted sum of the running totals at its three edges, so one pass finds them all.
    """
    before, after = 1 / (edges[1] - edges[0]), 1 / (edges[2] - edges[1])
    shares, rows = np.concatenate((before, -before - after, after)), edges.ravel()
    changes, totals = np.zeros((len(before), len(columns) + 1)), np.zeros(len(columns) + 1)
    row, factors = 0, 1 / scales
    for edge in np.argsort(rows, kind="mergesort"):
        while row < rows[edge]:
            for place, column in enumerate(columns):
                totals[place] += (table[row, column] - table[0, column]) * factors[place]
            totals[-1], row = totals[-1] + y[row], row + 1
        change, share = changes[edge % len(before)], shares[edge]
        for place in range(len(totals)):
            change[place] += share * totals[place]
    return changes
