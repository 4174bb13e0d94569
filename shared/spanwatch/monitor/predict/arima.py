"""Forecast a residual: a slow level, an ARMA(2,1) about it, and a band for any horizon.

An exponentially smoothed level is ARIMA(0,1,1), so the two together are an ARIMA(2,1,2).
"""

import warnings

import numpy as np

from spanwatch.common.compiled import Array, Record, kernel, record

COVERAGE = 0.95
HORIZONS = 16  # the band is measured 1, 2, 4... steps ahead
FIT_ROWS = 2000

ARIMA = record(
    ar1=float,
    ar2=float,
    ma=float,
    level_rate=float,
    half_widths=(np.float64, HORIZONS),
    stretch=float,  # corrects the band by how often live readings have left it
    level=float,
    forecast=float,  # about the level, for the coming step
    previous=float,
    age=int,  # steps since the last reading
)


def fit_arima(residuals: np.ndarray, steps: np.ndarray, level_rate: float) -> Record:
    """Coefficients from statsmodels; the band from the errors that they make on `residuals`."""
    model = np.zeros(1, ARIMA)
    model["level_rate"], model["stretch"] = level_rate, 1.0
    levels, _ = replay(model, residuals, steps)
    model["ar1"], model["ar2"], model["ma"] = arma_coefficients((residuals - levels)[-FIT_ROWS:])

    levels, forecasts = replay(model, residuals, steps)
    widths = [_covering((residuals - levels - forecasts)[-FIT_ROWS:])]
    origins = np.arange(1, len(steps), len(steps) // FIT_ROWS + 1)
    persistence = np.clip(model["ar1"] + model["ar2"], 0, 1)
    for horizon in 2 ** np.arange(1, HORIZONS):
        targets = steps.searchsorted(steps[origins - 1] + horizon)
        first, later = origins[targets < len(steps)], targets[targets < len(steps)]
        if 3 * horizon > steps[-1] - steps[0] or not len(first):
            widths.append(widths[-1] * 2**0.4)  # beyond the record: nearly a random walk
            continue
        errors = residuals[later] - levels[first] - forecasts[first] * persistence ** (horizon - 1)
        widths.append(_covering(errors))
    model["half_widths"] = np.maximum.accumulate(widths)
    return model[0]


def _covering(errors: np.ndarray) -> float:
    """The size that COVERAGE of the errors stay within; np.quantile takes three times as long."""
    sizes = np.sort(abs(errors))
    return float(np.interp(COVERAGE * (len(sizes) - 1), np.arange(len(sizes)), sizes))


def arma_coefficients(series: np.ndarray) -> tuple[float, float, float]:
    """Hannan and Rissanen's estimate if it is stable, otherwise Yule and Walker's AR(2)."""
    from statsmodels.tsa.arima.estimators.hannan_rissanen import hannan_rissanen
    from statsmodels.tsa.arima.estimators.yule_walker import yule_walker

    if len(series) < 8 or not series.std():
        return 0.0, 0.0, 0.0
    series = (series / series.std()).clip(-5, 5)
    with warnings.catch_warnings(action="ignore"):
        if len(series) >= 100:
            fit = hannan_rissanen(series, 2, 1, initial_ar_order=10, unbiased=False)[0]
            if fit.is_stationary and abs(fit.ma_params[0]) < 0.9:
                return fit.ar_params[0], fit.ar_params[1], fit.ma_params[0]
        fit = yule_walker(series, 2)[0]
    return fit.ar_params[0], fit.ar_params[1], 0.0


@kernel
def observe(model: Record, residual: float) -> None:
    """Move one step on. A NaN residual is a gap, which the forecast itself fills."""
    surprise = 0.0
    if not np.isnan(residual):
        surprise = residual - model.level - model.forecast
    current = model.forecast + surprise
    model.forecast = model.ar1 * current + model.ar2 * model.previous + model.ma * surprise
    model.previous = current
    model.age += 1
    if not np.isnan(residual):
        model.level += model.level_rate * current
        model.age = 1


@kernel
def half_width(model: Record) -> float:
    doublings = min(np.log2(max(model.age, 1)), HORIZONS - 1.001)
    shorter, part = int(doublings), doublings % 1
    width = model.half_widths[shorter] * (1 - part) + model.half_widths[shorter + 1] * part
    return width * model.stretch ** (1 / (1 + doublings / 4))


@kernel
def keep_band_honest(model: Record, inside: bool) -> None:
    """Adaptive conformal inference (Gibbs and Candès, 2021): a miss widens, a hit narrows."""
    model.stretch = min(max(model.stretch * np.exp(0.05 * (COVERAGE - inside)), 0.3), 10.0)


@kernel
def replay(models: Array, residuals: np.ndarray, steps: np.ndarray) -> tuple[Array, Array]:
    """Run `models[0]` afresh over a record: the level and the forecast before each reading."""
    model, levels, forecasts = models[0], np.empty(len(steps)), np.empty(len(steps))
    model.level, model.forecast, model.previous = residuals[0] * (model.level_rate > 0), 0.0, 0.0
    for row in range(len(steps)):
        for _ in range(min(steps[row] - steps[max(row - 1, 0)] - 1, 32)):
            observe(model, np.nan)
        levels[row], forecasts[row] = model.level, model.forecast
        observe(model, residuals[row])
    return levels, forecasts
