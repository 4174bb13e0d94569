"""The fitted models of all responses, and one live step of them.

Each response has two views. The drivers alone see damage that moves every channel at once;
adding its neighbours is sharper for a local change, and covers for a lost thermometer.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array, Record, kernel, record
from spanwatch.monitor.predict import arima, trees
from spanwatch.monitor.predict.drivers import TREND, Drivers
from spanwatch.monitor.predict.features import (
    FEATURE_COUNT,
    LINEAR,
    TEMPERATURE,
    complete,
    feature_table,
    fill_features,
    has_inputs,
)
from spanwatch.monitor.predict.training import Trained

BY_DRIVERS, WITH_NEIGHBOURS = VIEWS = (0, 1)

VIEW = record(
    linear=float,
    trees=float,
    residual=float,  # from the linear model; NaN unless all of its inputs were measured
    unsettled=float,  # how far off it may be, while the drivers' lags recover from a gap
    temperature=float,
    novelty=float,  # degrees beyond the weather that the model was trained on
    blocked=int,  # readings in a row that the view could not judge
    healthy_level=float,  # of the residual before an open structural alert; otherwise NaN
)
RESPONSE = record(
    origin=float,  # its first value; the models work from here, to keep their precision
    commissioned=float,  # its first residuals, from which movement is counted
    departure=float,
    error=float,  # as a share of the band
)


@dataclass
class Responses:
    channels: Array  # the site's indices
    state: Array
    views: Array  # response × view, as are the three below
    linear: Array
    forests: Array
    arima: Array

    @classmethod
    def new(cls, channels: list[int]) -> Self:
        shape = (len(channels), len(VIEWS))
        state, views = np.zeros(len(channels), RESPONSE), np.zeros(shape, VIEW)
        state["origin"] = views["healthy_level"] = np.nan
        forests = np.zeros(shape + trees.FOREST_SHAPE, trees.NODE)
        linear, forecasters = np.zeros(shape, LINEAR), np.zeros(shape, arima.ARIMA)
        return cls(np.array(channels, np.int64), state, views, linear, forests, forecasters)

    @property
    def alerted(self) -> np.ndarray:
        return np.isfinite(self.views["healthy_level"][:, BY_DRIVERS])

    def drivers(self, response: int) -> list[int]:
        model = self.linear[response, BY_DRIVERS]
        return model["drivers"][: model["driver_count"]].tolist()

    def neighbours(self, response: int) -> list[int]:
        model = self.linear[response, WITH_NEIGHBOURS]
        return model["neighbours"][: model["neighbour_count"]].tolist()

    def users_of_neighbour(self, response: int) -> list[int]:
        models = self.linear[:, WITH_NEIGHBOURS]
        in_use = np.arange(models["neighbours"].shape[1]) < models["neighbour_count"][:, None]
        return np.flatnonzero((in_use & (models["neighbours"] == response)).any(axis=1)).tolist()

    def users_of_driver(self, driver: int) -> list[int]:
        return [user for user in range(len(self.channels)) if driver in self.drivers(user)]

    def from_origin(self, values: np.ndarray) -> np.ndarray:
        self.state["origin"] = np.where(
            np.isnan(self.state["origin"]), values, self.state["origin"]
        )
        return (values - self.state["origin"]).astype(np.float32)

    def advance(self, drivers: Drivers, values: np.ndarray, results: np.ndarray) -> None:
        """Predict one step into `results`, then take in its values (NaN where not believed)."""
        inputs = (drivers.calendar, drivers.memory, drivers.unsettled, drivers.known, values)
        _evaluate(self.views, self.linear, self.forests, *inputs)
        models = (self.state, self.views, self.linear, self.arima)
        _combine(*models, drivers.state, drivers.calendar, values, results)

    def install(self, response: int, view: int, trained: Trained | None, step: int) -> None:
        """Put a new fit to work, or with None take the view out of use."""
        self.views["blocked"][response, view] = 0
        if trained is None:
            self.linear[response, view] = 0
            return
        stretch = self.arima["stretch"][response, view] or 1.0
        self.linear[response, view], self.forests[response, view] = trained.linear, trained.forest
        self.arima[response, view] = trained.arima
        self.arima["stretch"][response, view] = stretch
        self.arima["age"][response, view] += step - trained.past.steps[-1]

    def forest_for(self, response: int, view: int, model: Record) -> np.ndarray | None:
        """The present trees, if they were grown on the same inputs as `model` has."""
        old = self.linear[response, view]
        same = all(np.array_equal(old[name], model[name]) for name in ("drivers", "neighbours"))
        return self.forests[response, view] if old["fitted"] and same else None

    def residuals(
        self, rows: np.ndarray, response: int, view: int, most: int = 256
    ) -> tuple[np.ndarray, np.ndarray]:
        """The steps and residuals of at most `most` of the rows, under the present model."""
        model = self.linear[response, view]
        chosen = np.flatnonzero(complete(model, rows, response) & model["fitted"])
        chosen = chosen[:: -(len(chosen) // most + 1)][::-1].copy()
        table = feature_table(model, rows, chosen)
        predicted = table @ model["coefficients"][: table.shape[1]]
        return rows["step"][chosen], rows["values"][chosen, response] - predicted

    def find_commissioned_level(self, rows: np.ndarray, response: int) -> None:
        model = self.linear[response, BY_DRIVERS]
        first = rows[np.flatnonzero(complete(model, rows, response))[:48]]
        creep = model["coefficients"][TREND] * first["calendar"][:, TREND].astype(float)
        level = np.median(self.residuals(first, response, BY_DRIVERS)[1] + creep)
        self.state["commissioned"][response] = level


@kernel
def _evaluate(
    views: Array,
    linear: Array,
    forests: Array,
    calendar: Array,
    memory: Array,
    unsettled: Array,
    known: Array,
    values: np.ndarray,
) -> None:
    features, trusted = np.zeros(FEATURE_COUNT), values.copy()
    for response in range(len(views)):  # a neighbour under alert would drag a healthy one along
        if not np.isnan(views[response, BY_DRIVERS].healthy_level):
            trusted[response] = np.nan
    for response in range(len(views)):
        alerted = not np.isnan(views[response, BY_DRIVERS].healthy_level)
        for number in range(len(VIEWS)):
            view, model = views[response, number], linear[response, number]
            view.linear = view.residual = np.nan
            if not model.fitted:
                continue
            count = fill_features(features, model, calendar, memory, values if alerted else trusted)
            total = 0.0
            for feature in range(count):
                total += model.coefficients[feature] * features[feature]
            view.linear, view.temperature = total, features[TEMPERATURE]
            view.unsettled = 0.0
            for slot in range(len(unsettled)):
                view.unsettled += model.per_lag[slot] * unsettled[slot]
            view.novelty = max(
                model.coldest - view.temperature, view.temperature - model.warmest, 0
            )
            view.trees = trees.predict_row(forests[response, number], features)
            if has_inputs(model, known):
                view.residual = values[response] - total
            if not np.isnan(values[response]):
                view.blocked = view.blocked + 1 if np.isnan(view.residual) else 0


@kernel
def _combine(
    states: Array,
    views: Array,
    linear: Array,
    forecasters: Array,
    drivers: Array,
    calendar: Array,
    values: np.ndarray,
    results: np.ndarray,
) -> None:
    """Blend the views, favouring the narrower band, and move their ARIMA models on."""
    for response in range(len(views)):
        state, result, value = states[response], results[response], values[response]
        weights = ensemble = ahead = width = 0.0
        for number in range(len(VIEWS)):
            view, model = views[response, number], linear[response, number]
            forecaster = forecasters[response, number]
            level, forecast = forecaster.level, forecaster.forecast
            own_width = _half_width(view, model, forecaster, drivers)
            left = value - view.linear - view.trees
            # Under an alert, expect the healthy bridge; but fill an outage with the one there is.
            if not np.isnan(view.healthy_level) and (forecaster.age < 6 or not np.isnan(value)):
                level, forecast = view.healthy_level, 0.0
                own_width = max(own_width, forecaster.half_widths[7])
            elif not np.isnan(view.residual):
                arima.keep_band_honest(forecaster, abs(left - level - forecast) <= own_width)
            arima.observe(forecaster, left)
            if number == BY_DRIVERS:
                result.thermal = state.origin + view.linear + level
                result.novelty = view.novelty if model.fitted else np.nan
                creep = model.coefficients[TREND] * calendar[TREND]
                result.movement = view.residual + creep - state.commissioned
                state.departure = view.residual - level
            if not np.isnan(view.linear):
                weight = (own_width + 1e-30) ** -4
                weights += weight
                ensemble += weight * (view.linear + view.trees + level)
                ahead += weight * forecast
                width += weight * own_width
        result.ensemble, result.arima = state.origin + ensemble / weights, ahead / weights
        result.expected, result.half_width = result.ensemble + ahead / weights, width / weights
        state.error = abs(state.origin + value - result.expected) / result.half_width


@kernel
def _half_width(view: Record, model: Record, forecaster: Record, drivers: Array) -> float:
    """Of the 95% band: wider after a gap, in new weather, and while a guessed driver counts."""
    unseen = view.novelty / model.temperature_spread
    guessed = 0.0
    for place in range(model.driver_count):
        guessed += model.gains[place] * drivers[model.drivers[place]].doubt
    guessed = max(guessed, view.unsettled)
    return np.sqrt(arima.half_width(forecaster) ** 2 * (1 + 4 * unseen**2) + (2 * guessed) ** 2)
