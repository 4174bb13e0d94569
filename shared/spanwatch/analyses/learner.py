"""Fit the monitor's models once, to a record or to its earlier part, and predict any of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spanwatch.analyses.record import Record
from spanwatch.common.compiled import single_threaded
from spanwatch.monitor.predict import arima, lessons, selection, training, trees
from spanwatch.monitor.predict.drivers import FROST, NOW, TREND, Drivers
from spanwatch.monitor.predict.features import complete, feature_table
from spanwatch.monitor.predict.history import MAX_ROWS, History
from spanwatch.monitor.predict.responses import VIEWS, Responses
from spanwatch.monitor.predict.traffic import Traffic
from spanwatch.monitor.update import RESULT
from spanwatch.site.schema import RESPONSES

_ROWS_AT_ONCE = 20_000


@dataclass
class Model:
    """One view of one response. Its predictions are in the channel's unit."""

    record: Record
    name: str
    trained: training.Trained
    plain: bool = False  # of the present weather and a trend only

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """The linear model and the trees, without the slow level; NaN where a neighbour lacks."""
        linear, parts = self.trained.linear, []
        rows = _plain(rows) if self.plain else rows
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            chosen = np.arange(start, min(start + _ROWS_AT_ONCE, len(rows)))
            table = feature_table(linear, rows, chosen)
            straight = table @ linear["coefficients"][: table.shape[1]]
            parts.append(straight + trees.predict_table(self.trained.forest, table))
        return np.concatenate(parts) + self.record.origins[self.record.response(self.name)]

    @property
    def level(self) -> float:
        """The slow level of the residual, at the last reading that the model was fitted to."""
        return float(self.trained.arima["level"])

    @property
    def measured(self) -> np.ndarray:
        """Which of the record's rows have the channel's reading and all of the model's inputs."""
        return complete(self.trained.linear, self.record.rows, self.record.response(self.name))

    def held_out_residuals(self, predicted: np.ndarray) -> np.ndarray:
        """For each row, about the residual of a linear model that was not fitted to it."""
        past, steps = self.trained.past, self.record.rows["step"]
        origin = self.record.origins[self.record.response(self.name)]
        values = self.record.series(self.name)
        own = values[past.steps - steps[0]] - origin - past.predicted
        residuals = values - predicted + np.interp(steps, past.steps, past.held_out - own)
        return np.where(self.measured, residuals, np.nan)


class Learner:
    """Knows the record before the row `stop`, thinned as the monitor thins its history."""

    def __init__(self, record: Record, stop: int | None = None) -> None:
        self.record, self._related = record, lessons.related_responses(record.site)
        self._channels = np.array(record.site.indices(*RESPONSES))
        rows = record.rows[:stop]
        rows = rows[np.isfinite(rows["values"]).any(axis=1)]
        history = self.history = History(rows, len(rows))
        if len(rows) > MAX_ROWS:
            history.thin()
            history.buffer = history.rows.copy()

    def drivers(
        self, name: str, working_at_end: bool = True, among: list[int] | None = None
    ) -> list[int]:
        """The drivers that the monitor would give this response, if it had only those `among`."""
        rows, own, drivers = self.history.rows, self._own(name), self.record.drivers
        if len(own) < training.MIN_ROWS:
            return []
        everyone, response = np.arange(len(drivers.channels)), self.record.response(name)
        healthy = np.isin(everyone, everyone if among is None else among)
        recent = selection.RECENT if working_at_end else len(own)
        return selection.choose_drivers(
            rows, own, response, drivers.thermometer_count, healthy, recent=recent
        )

    def neighbours(self, name: str, among: np.ndarray | None = None) -> list[int]:
        """Likewise; `among` marks the responses to choose from, whether or not they still work."""
        rows, own = self.history.rows, self._own(name)
        if len(own) < training.MIN_ROWS:
            return []
        response = self.record.response(name)
        allowed = ~self._related[response] & (True if among is None else among)
        recent = selection.RECENT if among is None else len(own)
        return selection.choose_neighbours(rows, own, response, allowed, [], recent)

    def fit(
        self, name: str, drivers: list[int], neighbours: Sequence[int] = (), with_trees: bool = True
    ) -> Model | None:
        """None if there are too few readings."""
        record = self.record
        model = training.linear_model(drivers, record.drivers.thermometer_count, list(neighbours))
        forest = None if with_trees else np.zeros(trees.FOREST_SHAPE, trees.NODE)
        with single_threaded():
            trained = lessons.fit_view(
                record.context,
                self.history.rows,
                self._channels,
                record.response(name),
                model,
                forest,
            )
        return Model(record, name, trained) if trained else None

    def fit_for_slope(self, name: str, drivers: list[int], with_trees: bool = True) -> Model | None:
        """The model to extrapolate with.

        A few readings cannot tell temperature from its lags and the seasons, so those are then left
        out unless they clearly predict better.
        """
        full = self.fit(name, drivers, with_trees=with_trees)
        if not full or len(full.trained.past.steps) >= trees.MIN_ROWS:
            return full
        history = self.history
        self.history = History(_plain(history.rows), history.length)
        plain = self.fit(name, drivers, with_trees=False)
        self.history = history
        if not plain or full.trained.past.held_out.std() < 0.7 * plain.trained.past.held_out.std():
            return full
        return replace(plain, plain=True)

    def one_step(self, views: Sequence[Model | None], name: str, start: int) -> np.ndarray:
        """What the monitor would expect in each row from `start` on, if it never refitted."""
        record, models = self.record, Responses.new(self._channels.tolist())
        drivers = Drivers.new(record.site, record.context.grid)
        response, rows = record.response(name), record.rows[start:]
        models.state["origin"] = record.origins
        for view, model in zip(VIEWS, views, strict=True):
            trained = model.trained if model else None
            models.install(response, view, trained, int(rows["step"][0]) - 1)
        results, expected = np.zeros(len(record.origins), RESULT), np.empty(len(rows))
        inputs = (rows[field] for field in ("calendar", "memory", "known", "unsettled"))
        for row, now in enumerate(zip(*inputs, strict=True)):
            drivers.calendar, drivers.memory, drivers.known, drivers.unsettled = now
            drivers.state["doubt"] = record.doubts[start + row]
            models.advance(drivers, rows["values"][row], results)
            expected[row] = results["expected"][response]
        return expected

    def _own(self, name: str) -> np.ndarray:
        values = self.history.rows["values"][:, self.record.response(name)]
        return np.flatnonzero(np.isfinite(values))


def _plain(rows: np.ndarray) -> np.ndarray:
    """The rows with no memory of earlier weather, and no calendar but the trend."""
    plain = rows.copy()
    plain["memory"], plain["calendar"] = rows["memory"][..., [NOW]], 0
    plain["memory"][..., FROST], plain["calendar"][:, TREND] = 0, rows["calendar"][:, TREND]
    return plain


def follow_traffic(record: Record, name: str, values: np.ndarray) -> np.ndarray:
    """The traffic model's results for `values`, which start with the record and may outlast it.

    Each step is forecast before its value is seen.
    """
    context = record.context
    traffic = Traffic.new(record.site.index[name], context.grid)
    results, steps = np.full(len(values), np.nan, RESULT), np.arange(len(values))
    steps += record.rows["step"][0]
    held = record.context.exclusions.during(name, steps, context.grid, "excluded", "muted")
    for row, (step, value) in enumerate(zip(steps.tolist(), values.tolist(), strict=True)):
        traffic.advance(context, step, value, not held[row], results[row])
    return results


def slow_level(residuals: np.ndarray, rate: float) -> np.ndarray:
    """The monitor's slow level before each of these residuals, none of which is NaN."""
    model = np.zeros(1, arima.ARIMA)
    model["level_rate"] = rate
    return arima.replay(model, np.ascontiguousarray(residuals), np.arange(len(residuals)))[0]


def r_squared(actual: np.ndarray, predicted: np.ndarray) -> float:
    """
    >>> r_squared(np.array([1.0, 2, 3]), np.array([1.0, 2, 4]))
    0.5
    """
    if len(actual) < 2 or not actual.std():
        return np.nan
    return float(1 - np.mean((actual - predicted) ** 2) / actual.var())
