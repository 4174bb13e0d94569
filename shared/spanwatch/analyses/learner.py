"""Fit the monitor's models once, to a record or to its earlier part, and predict any of it."""

import copy
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spanwatch.analyses.model import Model, plain
from spanwatch.analyses.record import ScreenedRecord
from spanwatch.common.compiled import single_threaded
from spanwatch.monitor.predict import features, selection, trees
from spanwatch.monitor.predict.drivers import Drivers
from spanwatch.monitor.predict.history import History
from spanwatch.monitor.predict.predictor import RESULT, Step
from spanwatch.monitor.predict.responses import Responses
from spanwatch.monitor.predict.traffic import Traffic
from spanwatch.monitor.predict.training import MIN_ROWS, Fit
from spanwatch.monitor.predict.training_data import TrainingData
from spanwatch.site.schema import Trees


class Learner:
    """Knows the record before the row `stop`, thinned as the monitor thins its history."""

    def __init__(self, record: ScreenedRecord, stop: int | None = None) -> None:
        self.record, rows = record, record.rows[:stop]
        self._stop, self._responses = (
            len(rows),
            Responses.new(record.context, len(record.drivers.channels)),
        )
        self._responses.resume(rows[np.isfinite(rows["values"]).any(axis=1)], record.origins)

    def drivers(
        self, name: str, working_at_end: bool = True, among: list[int] | None = None
    ) -> list[int]:
        """The drivers that the monitor would give this response, if it had only those `among`."""
        rows, own, drivers = self._responses.history.rows, self._own(name), self.record.drivers
        if len(own) < MIN_ROWS:
            return []
        everyone, response = np.arange(len(drivers.channels)), self.record.response(name)
        healthy = np.isin(everyone, everyone if among is None else among)
        recent = selection.RECENT if working_at_end else len(own)
        return selection.choose_drivers(
            rows, own, response, drivers.thermometer_count, healthy, recent=recent
        )

    def neighbours(self, name: str, among: np.ndarray | None = None) -> list[int]:
        """Likewise; `among` marks the responses to choose from, whether or not they still work."""
        rows, own = self._responses.history.rows, self._own(name)
        if len(own) < MIN_ROWS:
            return []
        response = self.record.response(name)
        allowed = ~self._responses.related[response] & (True if among is None else among)
        recent = selection.RECENT if among is None else len(own)
        return selection.choose_neighbours(rows, own, response, allowed, [], recent)

    def fit(self, name: str, drivers: list[int], neighbours: Sequence[int] = ()) -> list[Model]:
        """By the drivers, and then with the neighbours: each view that has enough readings."""
        return self._fit(name, drivers, neighbours, self.record.site.trees.get(name))

    def fit_with(self, name: str, drivers: list[int], settings: Trees | None) -> list[Model]:
        """With these trees, whatever the site file says."""
        return self._fit(name, drivers, (), settings)

    def fit_for_slope(self, name: str, drivers: list[int]) -> Model | None:
        """The model to extrapolate with.

        A few readings cannot tell temperature from its lags and the seasons, so those are then left
        out unless they clearly predict better.
        """
        full = next(iter(self.fit(name, drivers)), None)
        if not full or len(full.trained_on) >= trees.MIN_ROWS:
            return full
        history = self._responses.history
        self._responses.history = History(plain(history.rows), history.length)
        [simple] = self.fit_with(name, drivers, None)
        self._responses.history = history
        is_clearly_better = full.recent_error < 0.7 * simple.recent_error
        return full if is_clearly_better else replace(simple, is_plain=True)

    def with_later(self, model: Model, later: np.ndarray) -> TrainingData:
        """The model's data, followed by the record's rows `later`."""
        record, responses = self.record, self._responses
        rows = np.concatenate([responses.history.rows, record.rows[later]])
        names, response = responses.names(record.context), record.response(model.name)
        data = TrainingData.gather(record.context, rows, names, response, model.fit.inputs)
        data = data[
            np.isin(data.steps, model.fit.data.steps) | (data.steps >= rows["step"][-len(later)])
        ]
        return replace(data, changes=model.fit.data.changes)

    def one_step(self, name: str) -> np.ndarray:
        """What the monitor would expect of a channel just fitted, in each row from `stop` on."""
        record, responses = self.record, copy.deepcopy(self._responses)
        drivers, rows = Drivers.new(record.site, record.context.grid), record.rows[self._stop :]
        results, expected = np.zeros(len(record.origins), RESULT), np.empty(len(rows))
        step, response = _step(record, drivers), record.response(name)
        inputs = (rows[field] for field in ("step", "calendar", "memory", "known", "unsettled"))
        for row, (number, *now) in enumerate(zip(*inputs, strict=True)):
            drivers.calendar, drivers.memory, drivers.known, drivers.unsettled = now
            drivers.state["doubt"] = rows["doubts"][row]
            step.values[:] = record.values[self._stop + row]
            responses.predict(step._replace(number=int(number)), results)
            expected[row] = results["expected"][response]
        return expected

    def _fit(
        self, name: str, drivers: list[int], neighbours: Sequence[int], settings: Trees | None
    ) -> list[Model]:
        record, responses, response = self.record, self._responses, self.record.response(name)
        count, resolution = record.drivers.thermometer_count, record.resolution(name)
        responses.inputs[response] = features.new_inputs(drivers, count, list(neighbours))
        responses.models[response] = responses.forests[response] = 0  # no fit starts from another
        with single_threaded():
            fit = responses.fit(record.context, response)
            fit.train(resolution, settings, grow=True)
            innovations = responses.install(fit, response)
        models = []
        for view, own in enumerate(innovations):
            if own is not None:
                kept = Fit(fit.inputs.copy(), fit.model.copy(), fit.forest.copy(), fit.data)
                model = Model(
                    record, name, kept, view, responses.filters[response, view].copy(), own
                )
                responses.describe(kept.inputs, model.coefficients, own["step"])
                models.append(model)
        return models

    def _own(self, name: str) -> np.ndarray:
        values = self._responses.history.rows["values"][:, self.record.response(name)]
        return np.flatnonzero(np.isfinite(values))


def follow_traffic(record: ScreenedRecord, name: str, values: np.ndarray) -> np.ndarray:
    """The traffic model's results for `values`, which start with the record and may outlast it.

    Each step is forecast before its value is seen.
    """
    context, channel, blank = record.context, record.site.index[name], _step(record, record.drivers)
    traffic, results = Traffic.new(channel, context.grid), np.full(len(values), np.nan, RESULT)
    steps = np.arange(len(values)) + record.rows["step"][0]
    held = context.exclusions.during(name, steps, context.grid, "excluded", "muted")
    for row, number in enumerate(steps.tolist()):
        step, own = blank._replace(number=number), results[row : row + 1]
        step.values[channel], step.teaches[channel] = values[row], not held[row]
        traffic.predict(step, own)
        traffic.learn(step, own["score"])
    return results


def _step(record: ScreenedRecord, drivers: Drivers) -> Step:
    """One to be filled in."""
    values = np.full(len(record.site.channels), np.nan)
    return Step(record.context, 0, values, np.isfinite(values), record.statistics, drivers)


def r_squared(actual: np.ndarray, predicted: np.ndarray) -> float:
    """
    >>> r_squared(np.array([1.0, 2, 3]), np.array([1.0, 2, 4]))
    0.5
    """
    if len(actual) < 2 or not actual.std():
        return np.nan
    return float(1 - np.mean((actual - predicted) ** 2) / actual.var())
