"""Robust sparse regression for series whose noise is strongly autocorrelated.

It is fitted to changes, not levels: the mean of a window less the mean of the window before, for
windows of 4, 8, 16... steps. Each length is weighted by its own noise, which approximates
generalised least squares for any noise spectrum, and keeps creep out of the thermal coefficients.
Relevance determination (MacKay, "Bayesian interpolation", 1992) then shrinks each coefficient.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from spanwatch.compiled import kernel
from spanwatch.models.history import usual_cadence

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
    changes = _changes(table, columns, scales, y, start, middle, stop)
    a, b = changes[:, :-1], changes[:, -1]
    if not (a.any() and b.any()):
        return Fit(np.zeros(len(columns)), np.zeros(len(y)))

    folds = place[order].searchsorted(bounds)
    # Favour slow changes, which a long forecast rests on, and recent ones.
    emphasis = 2.0 ** (length / 4 + 1.5 * (middle / len(y) - 0.5))
    errors, identity = b, np.eye(len(columns))
    for turn in range(3):
        noise = np.bincount(length, abs(errors) * weight) / (np.bincount(length, weight) + 1e-300)
        noise = 1.25 * np.maximum(noise, 1e-6 * abs(b).mean())[length]
        weights = weight * emphasis / (noise**2 + (errors**2 / 5 if turn else 0))  # Student's t
        weighted = changes * np.sqrt(weights)[:, None]
        parts = np.array([part.T @ part for part in np.split(weighted, folds[1:-1])])
        gram, moment = parts.sum(axis=0)[:-1, :-1], parts.sum(axis=0)[:-1, -1]
        typical = np.trace(gram) / len(gram)
        errors = b - a @ _solve(gram + 1e-4 * typical * identity, moment)

    gram += np.diag(_penalties(gram, moment, 1e-3 * typical))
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
        middles = middles[:: len(middles) // (4 * WINDOWS_A_LENGTH) + 1]
        start, middle, stop = steps.searchsorted([middles - length, middles, middles + length])
        usable = (start < middle) & (middle < stop)
        usable[usable] = segments[start[usable]] == segments[stop[usable] - 1]
        sparser = usable.sum() // WINDOWS_A_LENGTH + 1
        start, middle, stop = (edge[usable][::sparser] for edge in (start, middle, stop))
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
    table: np.ndarray,
    columns: np.ndarray,
    scales: np.ndarray,
    y: np.ndarray,
    starts: np.ndarray,
    middles: np.ndarray,
    stops: np.ndarray,
) -> np.ndarray:
    """For each pair of windows, the change in the mean of each scaled column and, last, of `y`."""
    sums = np.zeros((len(table) + 1, len(columns) + 1))
    for row in range(len(table)):
        for place, column in enumerate(columns):
            scaled = (table[row, column] - table[0, column]) / scales[place]
            sums[row + 1, place] = sums[row, place] + scaled
        sums[row + 1, -1] = sums[row, -1] + y[row]
    changes = np.empty((len(starts), sums.shape[1]))
    for row in range(len(starts)):
        start, middle, stop = starts[row], middles[row], stops[row]
        for place in range(sums.shape[1]):
            before = (sums[middle, place] - sums[start, place]) / (middle - start)
            after = (sums[stop, place] - sums[middle, place]) / (stop - middle)
            changes[row, place] = after - before
    return changes
