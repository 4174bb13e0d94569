"""The filter and the test, against statsmodels and plain generalised least squares."""

from functools import reduce

import numpy as np
import pytest
from scipy.signal import lfilter
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.statespace.kalman_filter import KalmanFilter

from spanwatch.common.grid import HOUR, Grid
from spanwatch.monitor.detect.evidence import SHAPE_OF, Evidence
from spanwatch.monitor.detect.thresholds import DRIFT, STEP
from spanwatch.monitor.predict import kalman
from spanwatch.monitor.predict.noise import Noise
from spanwatch.monitor.predict.predictor import Refit

VARIANCES = np.array([0.04, 0.09, 0.02, 0.3, 0.1, 0.2, 0.1, 0.3])
YEARS = 1 / 8766


def gaussian(variances=VARIANCES, creep=0.3):
    return Noise(np.log(variances), 1.0, YEARS, creep=creep, huber=np.inf)


def series(values, steps=None, inputs=None):
    """The bridge moves at its usual pace throughout, so that the noise is not scaled."""
    steps = np.arange(len(values)) if steps is None else steps
    inputs = np.c_[steps.astype(float)] if inputs is None else inputs
    return kalman.Series(steps, values, inputs, np.zeros(len(steps)), np.zeros((len(steps), 3)))


def steady(noise, steps, size=kalman.NOISE_STATES):
    """Innovations with no error felt, and so with the volatility held at 1."""
    model = noise.new_filter(size)
    inputs = np.zeros((len(steps), max(size - kalman.NOISE_STATES, 1)))
    inputs[:, 0] = steps
    model["motion"] = 1 / (1 - kalman.MOTION_RATE)  # the first reading shows no motion
    return model, kalman.run(model, series(np.full(len(steps), np.nan), steps, inputs))


def sample(noise, count, seed=0):
    rng, variances = np.random.default_rng(seed), np.exp(noise.log_variances)
    total = np.sqrt(variances[0]) * rng.normal(size=count)
    for variance, decay in zip(variances[1:], np.exp(-1 / noise.time_constants), strict=True):
        total += lfilter([np.sqrt(variance * (1 - decay**2))], [1, -decay], rng.normal(size=count))
    return total


def test_the_innovations_are_those_of_statsmodels_kalman_filter_with_gaps():
    noise, values = gaussian(), sample(gaussian(), 600)
    steps = np.delete(np.arange(600), [*range(100, 103), 300, 400, 401])
    start = noise.new_filter()[0]
    transition = np.diag([*np.exp(-start["rates"]), 1, 1])
    transition[kalman.LEVEL, kalman.SLOPE] = YEARS
    shocks = np.diag([*start["variances"] * -np.expm1(-2 * start["rates"]), *start["wander"][6:]])
    theirs = KalmanFilter(
        1, 8, design=start["inputs"][None], transition=transition, selection=np.eye(8),
        state_cov=shocks, obs_cov=[[start["white"]]],
    )  # fmt: skip
    theirs.bind(np.where(np.isin(np.arange(600), steps), values, np.nan)[:, None].copy())
    theirs.initialize_known(np.zeros(8), transition @ start["covariance"] @ transition.T + shocks)
    expected = theirs.filter().standardized_forecasts_error[0, steps]
    ours = kalman.whiten(steady(noise, steps)[1], values[steps, None])[:, 0]
    np.testing.assert_allclose(ours, expected, atol=1e-4)


def test_the_errors_are_an_arima_process():
    """White noise, two AR(1) terms and a wandering level make an ARIMA(2,1,3)."""
    noise = gaussian(np.array([0.04, 0.09, 0.2, 1e-14, 1e-14, 1e-14, 1e-14, 50.0]), creep=0)
    model, values = noise.new_filter()[0], sample(noise, 3000)
    decays = np.exp(-model["rates"][:2])
    factors = [[1, -decays[0]], [1, -decays[1]], [1, -1]]
    parts = [(model["white"], factors), (model["wander"][kalman.LEVEL], factors[:2])]
    parts += [
        (model["variances"][term] * (1 - decays[term] ** 2), [factors[1 - term], factors[2]])
        for term in (0, 1)
    ]
    lags = np.zeros(7)  # the autocovariances of the moving average
    for variance, own in parts:
        weights = np.resize(np.r_[reduce(np.convolve, own), 0], 4)
        lags += variance * np.convolve(weights, weights[::-1])
    roots = np.roots(lags)
    moving = np.poly(roots[abs(roots) < 1]).real
    parameters = [*-np.convolve(*factors[:2])[1:], *moving[1:], lags[3] / (moving @ moving)]
    theirs = ARIMA(values, order=(2, 1, 3)).filter(parameters).standardized_forecasts_error[0]
    ours = kalman.whiten(steady(noise, np.arange(3000))[1], values[:, None])[:, 0]
    np.testing.assert_allclose(ours[300:], theirs[300:], atol=1e-3)


def test_the_fitted_noise_predicts_as_well_as_the_true_one():
    values, steps = sample(gaussian(), 4000), np.arange(4000)
    fitted = Noise.guess(5 * values, 1.0, YEARS)
    fitted.improve(series(values), rounds=12)
    (_, ours), (_, true) = steady(fitted, steps), steady(gaussian(), steps)
    errors = [
        kalman.whiten(each, values[:, None])[:, 0] * each["variance"] ** 0.5
        for each in (ours, true)
    ]
    assert errors[0][50:].std() < 1.01 * errors[1][50:].std()
    felt = kalman.run(fitted.new_filter(), series(values))[50:]
    assert (felt["error"] / felt["variance"] ** 0.5).std() == pytest.approx(1, abs=0.05)


def test_each_candidates_size_and_error_are_those_of_generalised_least_squares():
    steps, grid = np.arange(1000, 1700), Grid(HOUR)
    values, (_, innovations) = sample(gaussian(), 700), steady(gaussian(), steps)
    wide = np.zeros(700, kalman.innovation_type(20))
    for name in innovations.dtype.names:
        wide[name][..., : 8 if innovations[name].ndim > 1 else None] = innovations[name]
    white = kalman.whiten(innovations, values[:, None])[:, 0]
    wide["error"] = white / innovations["weight"] ** 0.5
    evidence = Evidence.new(1, 20, grid, 1.0)
    evidence.start_again(Refit(0, [wide, None], 1.0, {}, 0), grid)
    test = evidence.tests[0, 0]
    compared = np.flatnonzero((test["onset"] > 1010) & np.isin(SHAPE_OF, (STEP, DRIFT)))
    for candidate in compared:
        elapsed = (steps + 1 - test["onset"][candidate]).clip(0)
        pattern = elapsed > 0 if SHAPE_OF[candidate] == STEP else elapsed * YEARS
        mark = kalman.whiten(innovations, pattern[:, None].astype(float))[:, 0]
        assert test["information"][candidate] == pytest.approx(mark @ mark, rel=1e-3)
        size = np.linalg.norm(mark)
        assert test["shown"][candidate] / size == pytest.approx(mark @ white / size, abs=0.01)
    assert len(compared) > 25
