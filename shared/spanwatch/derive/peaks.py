"""Resonances in one spectrum, by Whittle's likelihood.

With x the logarithm of frequency, the density is a sloping background plus, for each resonance,

    height × damping² / (sinh²(x − centre) + damping²) × exp(tilt × (x − centre)).

That is the response of one mode, exactly. The tilt is 2 for acceleration under white forces and
−2 for displacement; it is fitted, as real forces are not white.
"""

from typing import NamedTuple

import numpy as np

MOST_PEAKS = 4
LIGHTEST, HEAVIEST = 0.0002, 0.2  # the bounds of a fitted damping ratio
HALF_WIDTHS = (0.002, 0.006, 0.015, 0.04)  # of the windows in which a peak is looked for
_SLOPE_DOUBT = 5.0  # the standard deviation of slope and tilt, before any readings
_ITERATIONS, _SETTLED = 40, 0.01
_SHARED = 3  # parameters: the background's level and slope, and the tilt
_LONGEST_MOVE = 1.5  # of a logarithm, or of a centre in half-widths, in one iteration


class Peak(NamedTuple):
    frequency: float  # Hz
    damping: float  # as a share of critical
    doubt: float  # the frequency's standard error, as a share of it
    prominence: float  # the sum over all lines of the logarithm by which it lifts them


class _Data(NamedTuple):
    x: np.ndarray  # from the middle of the band
    counts: np.ndarray
    density: np.ndarray


class _Fit(NamedTuple):
    parameters: np.ndarray  # the shared ones; then each peak's log height, centre and log damping
    cost: float  # the negative log-likelihood
    model: np.ndarray
    information: np.ndarray  # Fisher's


def find_peaks(
    logs: np.ndarray, counts: np.ndarray, density: np.ndarray, threshold: float
) -> list[Peak]:
    """Peaks are added for as long as each gives at least the `threshold` of evidence."""
    middle = logs.mean()
    data = _Data(logs - middle, counts, density / np.average(density, weights=counts))
    fit = _refined(np.zeros(_SHARED), data)
    for _ in range(MOST_PEAKS):
        promise, guess = _likeliest_peak(fit, data)
        if promise < threshold / 3:
            break
        trial = _refined(np.append(fit.parameters, guess), data)
        if fit.cost - trial.cost < threshold * _dispersion(trial, data):
            break
        fit = trial
    dispersion, peaks = _dispersion(fit, data), []
    variances = abs(np.linalg.inv(fit.information).diagonal()) * dispersion
    for place in range(_SHARED, len(fit.parameters), 3):
        _, centre, damping = fit.parameters[place : place + 3]
        without = np.delete(fit.parameters, slice(place, place + 3))
        prominence = counts @ np.log(fit.model / _evaluate(without, data)[1])
        doubt = np.sqrt(variances[place + 1])
        peaks.append(
            Peak(*map(float, (np.exp(centre + middle), np.exp(damping), doubt, prominence)))
        )
    return peaks


def _dispersion(fit: _Fit, data: _Data) -> float:
    """Single vehicles make a spectrum rougher than random forces would, and less sure."""
    return max(float(np.mean(data.counts * (data.density / fit.model - 1) ** 2)), 1)


def excess(ratios: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The evidence that so many lines, with this mean ratio to what is expected, exceed it."""
    ratios = np.maximum(ratios, 1)
    return counts * (ratios - 1 - np.log(ratios))


def _likeliest_peak(fit: _Fit, data: _Data) -> tuple[float, list[float]]:
    """Where the density most exceeds the model: the evidence, and a peak to start from."""
    widths = np.array(HALF_WIDTHS)[:, None]
    starts, stops = data.x.searchsorted(data.x - widths), data.x.searchsorted(data.x + widths)
    totals = np.zeros((2, len(data.x) + 1))
    np.cumsum([data.counts, data.counts * data.density / fit.model], axis=1, out=totals[:, 1:])
    counts, sums = totals[:, stops] - totals[:, starts]
    evidence = excess(sums / counts, counts)
    best = width, place = np.unravel_index(evidence.argmax(), evidence.shape)
    height = fit.model[place] * sums[best] / counts[best]
    return evidence[best], [np.log(height), data.x[place], np.log(0.7 * HALF_WIDTHS[width])]


def _refined(parameters: np.ndarray, data: _Data) -> _Fit:
    """Fisher scoring, with steps that are halved until they gain."""
    prior = _prior(parameters)
    cost, model, slopes = _evaluate(parameters, data)
    for _ in range(_ITERATIONS):
        information = (slopes * data.counts) @ slopes.T + np.diag(prior)
        gradient = slopes @ (data.counts * (data.density / model - 1)) - prior * parameters
        move = np.linalg.solve(information, gradient)
        if move @ gradient < _SETTLED:
            break
        limits = np.full(len(move), _LONGEST_MOVE)
        limits[1:_SHARED] *= _SLOPE_DOUBT
        limits[_SHARED + 1 :: 3] *= np.exp(parameters[_SHARED + 2 :: 3])
        move, before = move.clip(-limits, limits), cost
        for share in (1, 0.5, 0.2, 0.05):
            trial = parameters + share * move
            trial[_SHARED + 2 :: 3] = trial[_SHARED + 2 :: 3].clip(*np.log([LIGHTEST, HEAVIEST]))
            if (found := _evaluate(trial, data))[0] < cost:
                parameters, (cost, model, slopes) = trial, found
                break
        if before - cost < _SETTLED:
            break
    return _Fit(parameters, cost, model, information)


def _prior(parameters: np.ndarray) -> np.ndarray:
    """The precision with which each is held to 0: only enough to keep the fit determined."""
    prior = np.full(len(parameters), 1e-3)
    prior[1:_SHARED] = _SLOPE_DOUBT**-2
    return prior


def _evaluate(parameters: np.ndarray, data: _Data) -> tuple[float, np.ndarray, np.ndarray]:
    """The cost, the model, and the slope of its logarithm with each parameter."""
    level, slope, tilt = parameters[:_SHARED]
    heights, centres, dampings = parameters[_SHARED:].reshape(-1, 3).T[:, :, None]
    offsets, squares = data.x - centres, np.exp(2 * dampings)
    spread = np.sinh(offsets) ** 2 + squares
    peaks = np.exp(heights + tilt * offsets) * squares / spread
    background = np.exp(level + slope * data.x)
    model = background + peaks.sum(axis=0)
    slopes = np.empty((len(parameters), len(model)))
    slopes[:_SHARED] = background, background * data.x, (peaks * offsets).sum(axis=0)
    slopes[_SHARED::3] = peaks
    slopes[_SHARED + 1 :: 3] = peaks * (np.sinh(2 * offsets) / spread - tilt)
    slopes[_SHARED + 2 :: 3] = peaks * 2 * (1 - squares / spread)
    cost = (
        data.counts @ (np.log(model) + data.density / model)
        + _prior(parameters) @ parameters**2 / 2
    )
    return float(cost), model, slopes / model
