"""Fit one view of one channel from the history: linear model, then trees, then ARIMA."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from spanwatch.common.compiled import Record
from spanwatch.common.grid import Grid
from spanwatch.monitor.predict import arima, trees
from spanwatch.monitor.predict.drivers import FROST, NOW, QUICK
from spanwatch.monitor.predict.features import (
    EACH,
    LEVEL,
    LINEAR,
    PER_DRIVER,
    TEMPERATURE,
    feature_table,
    prior_scales,
    tree_columns,
)
from spanwatch.monitor.predict.history import one_in, usual_cadence
from spanwatch.monitor.predict.regression import fit_changes
from spanwatch.site.schema import Trees

MIN_ROWS = 24


class Past(NamedTuple):
    """A channel's history as a newly fitted model sees it. Detectors are calibrated on this."""

    steps: np.ndarray
    widths: np.ndarray
    segments: np.ndarray
    learnt: np.ndarray  # False under an alert or a logged event
    held_out: np.ndarray  # residuals, each from a model that was not fitted to it
    predicted: np.ndarray
    temperatures: np.ndarray
    unsettled: np.ndarray  # how far off a prediction may be, while the lags recover from a gap
    cadence: float  # usual steps between readings


class Trained(NamedTuple):
    linear: Record
    forest: np.ndarray
    arima: Record
    past: Past


def linear_model(drivers: list[int], thermometers: int, neighbours: list[int]) -> Record:
    """An unfitted model with these inputs. Drivers below `thermometers` are thermometers."""
    model = np.zeros(1, LINEAR)[0]
    model["drivers"][: len(drivers)], model["neighbours"][: len(neighbours)] = drivers, neighbours
    model["driver_count"], model["neighbour_count"] = len(drivers), len(neighbours)
    model["thermometer_count"] = sum(driver < thermometers for driver in drivers)
    return model


def train(
    model: Record,
    rows: np.ndarray,
    channel: int,
    chosen: np.ndarray,
    learnt: np.ndarray,
    segments: np.ndarray,
    forest: np.ndarray | None,
    grid: Grid,
    settings: Trees | None = None,
) -> Trained | None:
    """Fit `model` to the `chosen` rows that may be `learnt`; grow a forest unless given one."""
    if learnt.sum() < MIN_ROWS:
        return None
    table, steps = feature_table(model, rows, chosen), rows["step"][chosen]
    values = rows["values"][chosen, channel].astype(float)
    lesson = table if learnt.all() else table[learnt]
    scales = prior_scales(model, lesson, np.ptp(steps[learnt]) * grid.hours, grid)
    used = np.flatnonzero(scales < np.inf)
    fit = fit_changes(lesson, used, scales[used], values[learnt], steps[learnt], segments[learnt])
    if fit is None:
        return None
    model["coefficients"][used] = fit.coefficients
    predicted = table @ model["coefficients"][: table.shape[1]]
    residuals = values - predicted
    held_out = residuals + np.interp(steps, steps[learnt], predicted[learnt] - fit.held_out)
    _describe(model, rows, chosen[learnt], lesson[:, TEMPERATURE])

    if forest is None:
        forest = grow_forest(lesson, scales, residuals[learnt], settings)
    cadence = usual_cadence(steps)
    rate = level_rate(grid, cadence)
    recent = np.flatnonzero(learnt)[-2 * arima.FIT_ROWS :]
    left = held_out[recent] - trees.predict_table(forest, table[recent[0] :])[recent - recent[0]]
    forecaster = np.array([arima.fit_arima(left, steps[recent], rate)])
    tail = slice(-int(10 / rate), None)
    arima.replay(
        forecaster, residuals[tail] - trees.predict_table(forest, table[tail]), steps[tail]
    )

    past = Past(
        steps=steps,
        widths=rows["width"][chosen],
        segments=segments,
        learnt=learnt,
        held_out=held_out,
        predicted=predicted,
        temperatures=table[:, TEMPERATURE].copy(),
        unsettled=rows["unsettled"][chosen] @ model["per_lag"],
        cadence=cadence,
    )
    return Trained(model, forest, forecaster[0], past)


def level_rate(grid: Grid, cadence: float) -> float:
    """Of the slow level, whose half-life is six hours, or twelve readings if that is longer."""
    return 1 - 0.5 ** (1 / max(12, grid.steps(6) / cadence))


def grow_forest(
    table: np.ndarray, scales: np.ndarray, residuals: np.ndarray, settings: Trees | None
) -> np.ndarray:
    """Trees on the linear model's residuals, less the slow wander that the level follows."""
    slow = uniform_filter1d(residuals, len(table) // 8 + 1, mode="nearest")
    return trees.fit_forest(table, tree_columns(scales), residuals - slow, settings)


def _describe(
    model: Record, rows: np.ndarray, chosen: np.ndarray, temperatures: np.ndarray
) -> None:
    """Note the model's sensitivities and the weather that it knows."""
    coefficients = model["coefficients"]
    each = coefficients[EACH:].reshape(-1, PER_DRIVER)
    model["fitted"], model["gains"] = True, abs(each[:, [0, LEVEL, LEVEL + 1]]).max(axis=1)
    model["coldest"], model["warmest"] = temperatures.min(), temperatures.max()
    model["temperature_spread"] = max(temperatures.std(), 1.0)

    sample = rows[chosen[one_in(len(chosen) // 64 + 1, len(chosen))]]
    thermometers, everything = (
        model["drivers"][: model["thermometer_count"]],
        np.arange(len(sample)),
    )

    def mean_prediction() -> float:
        table = feature_table(model, sample, everything)
        return table.mean(axis=0) @ coefficients[: table.shape[1]]

    # Warm the thermometers by a degree: their quick averages one by one, and then all the rest.
    warmed = [mean_prediction()]
    for slots in (*range(1, QUICK + 1), [NOW, *range(QUICK + 1, FROST)]):
        sample["memory"][:, thermometers[:, None], slots] += 1
        warmed.append(mean_prediction())
    model["per_lag"], model["per_degree"] = abs(np.diff(warmed))[:QUICK], warmed[-1] - warmed[0]
