"""A regression with ARIMA errors in state-space form, and its Kalman filter.

The state is the noise (AR(1) terms of ever longer time constants, a level that wanders and a
slope) and then the coefficients. Harvey, "Forecasting, structural time series models and the
Kalman filter" (1989), chapter 3.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from spanwatch.common.compiled import Array, Record, inner, kernel, on_cache_lines, record
from spanwatch.monitor.constants import CALM_SHARE, VOLATILITY_RATE

TERMS, QUICK_TERMS = 6, 3
LEVEL, SLOPE, NOISE_STATES = 6, 7, 8
GAIN, TREES, COEFFICIENTS = 8, 9, 10  # GAIN multiplies the whole fitted thermal movement
MOTION_RATE, NEAR = 0.16, 4  # a reading; motion is measured between readings this many apart


@cache
def filter_type(size: int) -> np.dtype:
    """A fixed size lets the compiler unroll the loops."""
    return record(
        mean=(float, size),
        covariance=(float, (size, size)),
        inputs=(float, size),  # what each state is multiplied by in the coming reading
        pull=(float, size),  # each state's covariance with that reading
        wander=(float, size),  # the variance that a state after the AR terms gains in a step
        rates=(float, TERMS),  # 1 / time constant
        variances=(float, TERMS),
        decay=(float, NOISE_STATES),  # over `stride` steps
        stride=int,
        white=float,
        floor=float,
        huber=float,
        years=float,  # in a step
        cadence=float,  # usual steps between readings
        daily_term=int,  # the one that takes any doubt about the drivers
        doubt=float,
        volatility=float,
        motion=float,
        usual_motion=float,
        thermal=float,  # at the last reading
        read_at=int,
        step=int,
    )


@cache
def innovation_type(size: int) -> np.dtype:
    """What one reading taught the filter. It is all that the detectors see of the model."""
    return record(
        step=int,
        gap=int,  # steps since the reading before
        years=float,  # in a step
        predicted=float,
        variance=float,
        error=float,
        weight=float,  # 1 / variance, or less for an outlier; 0 if there was no reading
        thermal=float,
        doubt=float,
        motion=float,
        activity=float,  # scales the noise; the quick terms' scale is `unrest`
        unrest=float,
        decay=(np.float32, NOISE_STATES),
        inputs=(np.float32, size),
        gain=(np.float32, size),
    )


class Series(NamedTuple):
    """Readings as a filter takes them."""

    steps: np.ndarray
    values: np.ndarray  # NaN for one that counts as a reading, but whose error is not to be felt
    inputs: np.ndarray  # row × coefficient; the first is the fitted thermal movement
    doubts: np.ndarray  # the variance that wrong drivers may add
    shocks: np.ndarray  # row × (level, slope, gain): the variance of a break; any frees the level


@kernel
def predict(model: Record, out: Record, step: int, thermal: float, doubt: float) -> None:
    """Move on to `step`, and forecast its reading from `model.inputs`."""
    stride, gap = step - model.step, step - model.read_at
    if stride != model.stride:
        for term in range(TERMS):
            model.decay[term] = np.exp(-stride * model.rates[term])
    model.step, model.stride = step, stride
    if gap <= NEAR * model.cadence:
        out.motion = model.motion + MOTION_RATE * (
            abs(thermal - model.thermal) / gap - model.motion
        )
    else:
        kept = (1 - MOTION_RATE) ** (gap / model.cadence)
        out.motion = model.usual_motion + kept * (model.motion - model.usual_motion)
    out.activity = min(CALM_SHARE + (1 - CALM_SHARE) * (out.motion / model.usual_motion) ** 2, 30)
    out.unrest = out.activity * model.volatility
    _move(model, stride, out.activity, out.unrest, doubt)

    # As a sum of rows, which the symmetry allows: the compiler may not vectorise a dot product.
    for column in range(len(model.mean)):
        model.pull[column] = 0
    for row in range(len(model.mean)):
        multiplier = model.inputs[row]
        if multiplier:  # a model with few features leaves many states unused
            for column in range(len(model.mean)):
                model.pull[column] += model.covariance[row, column] * multiplier
    predicted, variance = 0.0, model.white * out.unrest
    for state in range(len(model.mean)):
        predicted += model.inputs[state] * model.mean[state]
        variance += model.inputs[state] * model.pull[state]
    out.step, out.gap, out.years, out.thermal = step, gap, model.years, thermal
    out.predicted, out.variance, out.weight, out.doubt = predicted, variance, 0.0, doubt


@inner
def _move(model: Record, stride: int, activity: float, unrest: float, doubt: float) -> None:
    size, covariance, years = len(model.mean), model.covariance, stride * model.years
    model.mean[LEVEL] += years * model.mean[SLOPE]
    for row in range(size):
        own = covariance[row]
        own[LEVEL] += years * own[SLOPE]
        for term in range(TERMS):
            own[term] *= model.decay[term]
    for column in range(size):
        covariance[LEVEL, column] += years * covariance[SLOPE, column]
    for term in range(TERMS):
        decay = model.decay[term]
        model.mean[term] *= decay
        for column in range(size):
            covariance[term, column] *= decay
    for term in range(TERMS):
        variance = model.variances[term] * (unrest if term < QUICK_TERMS else activity)
        variance += doubt / 2 if term == model.daily_term else 0.0
        covariance[term, term] += variance * (1 - model.decay[term] ** 2)
    # The error of a guess comes and goes with the guess itself.
    covariance[model.daily_term, model.daily_term] += (np.sqrt(doubt) - np.sqrt(model.doubt)) ** 2
    model.doubt = doubt
    covariance[LEVEL, LEVEL] += model.wander[LEVEL] * stride * activity
    for state in range(NOISE_STATES, size):
        covariance[state, state] += model.wander[state] * stride


@kernel
def update(model: Record, out: Record, value: float) -> None:
    """Take in the reading that `predict` has forecast. Huber's limit tames an outlier."""
    out.error = 0.0
    if not np.isnan(value):
        out.error = value - out.predicted
        surprise = min(out.error**2 / out.variance, 9.0)
        model.volatility *= 1 + VOLATILITY_RATE * (surprise - 1)
        model.volatility += 0.05 * VOLATILITY_RATE * (1 - model.volatility)
    variance = out.variance + model.floor
    out.weight = weight = 1 / max(variance, np.sqrt(variance) * abs(out.error) / model.huber)
    root = np.sqrt(weight)
    for state in range(len(model.mean)):
        out.inputs[state], out.gain[state] = model.inputs[state], model.pull[state] * weight
        model.mean[state] += model.pull[state] * weight * out.error
        model.pull[state] *= root  # so that the covariance stays symmetric to the last digit
    for row in range(len(model.mean)):
        pull = model.pull[row]
        if pull:
            for column in range(len(model.mean)):
                model.covariance[row, column] -= pull * model.pull[column]
    for term in range(TERMS):
        is_same = out.gap == model.stride
        out.decay[term] = model.decay[term] if is_same else np.exp(-out.gap * model.rates[term])
    out.decay[LEVEL] = out.decay[SLOPE] = 1
    model.motion, model.thermal, model.read_at = out.motion, out.thermal, out.step


def run(model: Array, series: Series) -> np.ndarray:
    """Take the one filter in `model` through a series, and return its innovations."""
    innovations = np.empty(len(series.steps), innovation_type(model["mean"].shape[1]))
    model["step"] = model["read_at"] = series.steps[0] - 1
    model["thermal"] = series.inputs[0, 0]
    with on_cache_lines(model) as moved:
        _run(moved, innovations, *series)
    return innovations


@kernel
def _run(
    models: Array,
    innovations: Array,
    steps: np.ndarray,
    values: np.ndarray,
    inputs: np.ndarray,
    doubts: np.ndarray,
    shocks: np.ndarray,
) -> None:
    model = models[0]
    for row in range(len(steps)):
        for state in range(NOISE_STATES, len(model.mean)):
            model.inputs[state] = inputs[row, state - NOISE_STATES]
        if shocks[row, 0] or shocks[row, 1] or shocks[row, 2]:
            leap = values[row] - values[max(row - 1, 0)]
            model.covariance[LEVEL, LEVEL] += 100 + (0 if np.isnan(leap) else 9 * leap**2)
            model.covariance[SLOPE, SLOPE] += shocks[row, 1]
            for state in range(GAIN, min(GAIN + 1, len(model.mean))):
                model.covariance[state, state] += shocks[row, 2]
        predict(model, innovations[row], steps[row], inputs[row, 0], doubts[row])
        update(model, innovations[row], values[row])


@kernel
def whiten(innovations: Array, columns: np.ndarray) -> np.ndarray:
    """Each column's standardised innovations, under the noise filter that made `innovations`.

    Least squares on these is generalised least squares on the columns (de Jong, 1991).
    """
    states, errors = np.zeros((NOISE_STATES, columns.shape[1])), np.empty(columns.shape)
    for row in range(len(columns)):
        seen, error = innovations[row], errors[row]
        years, root = seen.gap * seen.years, np.sqrt(seen.weight)
        for column in range(len(error)):
            states[LEVEL, column] += years * states[SLOPE, column]
            total = columns[row, column]
            for state in range(SLOPE):
                total -= seen.decay[state] * states[state, column]
            error[column] = total
        for state in range(NOISE_STATES):
            decay, gain = float(seen.decay[state]), float(seen.gain[state])
            for column in range(len(error)):
                states[state, column] = decay * states[state, column] + gain * error[column]
        for column in range(len(error)):
            error[column] *= root
    return errors
