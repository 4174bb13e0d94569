"""The predictor of all the responses: their history, their models, and when each is refitted."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array, Record, fitting_alone
from spanwatch.common.grid import FOREVER, NEVER
from spanwatch.monitor.constants import WATCHED_AFTER_HOURS, WATCHED_AFTER_READINGS
from spanwatch.monitor.context import Context
from spanwatch.monitor.predict import features, forecast, interventions, kalman, selection, trees
from spanwatch.monitor.predict.drift import DriftWatch
from spanwatch.monitor.predict.drivers import Drivers
from spanwatch.monitor.predict.history import History, one_in
from spanwatch.monitor.predict.interventions import Intervention
from spanwatch.monitor.predict.predictor import Refit, Step
from spanwatch.monitor.predict.regression import Regression
from spanwatch.monitor.predict.schedule import Schedule
from spanwatch.monitor.predict.training import (
    BY_DRIVERS,
    MIN_ROWS,
    VIEWS,
    WITH_NEIGHBOURS,
    Fit,
    model_type,
    state_size,
)
from spanwatch.monitor.predict.training_data import TrainingData
from spanwatch.monitor.screening.status import SILENT
from spanwatch.site.schema import RESPONSES


@dataclass
class Responses:
    channels: Array  # the site's indices
    history: History
    schedule: Schedule
    drift: DriftWatch
    related: Array  # response × response
    state: Array
    inputs: Array
    models: Array
    forests: Array
    filters: Array  # response × view, as are the innovations of the latest step
    innovations: Array
    values: Array  # of the latest step, as in the history
    moves: Array

    @classmethod
    def new(cls, context: Context, drivers: int) -> Self:
        channels = context.site.indices(*RESPONSES)
        count, size = len(channels), state_size(len(channels))
        state = np.zeros(count, forecast.STATE)
        state["origin"], state["width"] = np.nan, forecast.WIDTH
        state["watched_from"] = state["stale_at"] = FOREVER
        state["judged_until"] = state["recovered_at"] = NEVER
        return cls(
            channels=np.array(channels, np.int64),
            history=History.new(drivers, count),
            schedule=Schedule.new(count, context.grid),
            drift=DriftWatch.new(count),
            related=selection.related_responses(context.site),
            state=state,
            inputs=np.zeros(count, features.INPUTS),
            models=np.zeros(count, model_type(size)),
            forests=np.zeros((count, *trees.FOREST_SHAPE), trees.NODE),
            filters=np.zeros((count, len(VIEWS)), kalman.filter_type(size)),
            innovations=np.zeros((count, len(VIEWS)), kalman.innovation_type(size)),
            values=np.zeros(count, np.float32),
            moves=np.zeros(count, np.float32),
        )

    def resume(self, rows: np.ndarray, origins: np.ndarray) -> None:
        """Go on from a history that was gathered elsewhere, with nothing fitted to it yet."""
        followed = forecast.follow_history(rows)
        self.state["origin"] = origins
        self.state[["average", "read_at"]] = followed[["average", "read_at"]]
        self.history = History(rows, len(rows))
        if len(rows) > self.history.capacity:
            self.history.thin()

    def predict(self, step: Step, results: np.ndarray) -> None:
        drivers, now = step.drivers, (self.values, self.moves)
        is_read = forecast.follow(self.state, step.number, step.values[self.channels], *now)
        weather = (
            drivers.state,
            drivers.calendar,
            drivers.memory,
            drivers.unsettled,
            drivers.known,
        )
        own = (self.state, self.inputs, self.models, self.forests, self.filters, self.innovations)
        forecast.advance(*own, step.number, *weather, *now, results)
        if is_read:
            self.history.append(step.number, drivers, *now)
            self.drift.add(self.state["error"])

    def learn(self, step: Step, scores: np.ndarray) -> Iterator[Refit]:
        if step.number % step.context.grid.steps(24, at_least=8) == 0:
            for response in self.drift.close_block():
                self.schedule.drifted(response)
        learnt = np.isfinite(self.values) & step.teaches[self.channels]
        for response in self.schedule.due(step.number, learnt, self.state, scores):
            yield self.refit(step, response)

    def refit(self, step: Step, response: int) -> Refit:
        context, grow = step.context, self.schedule.forest_is_due(response)
        name, state = self.names(context)[response], self.state[response]
        before = self._unexplained(response) - state["commissioned"] + state["revision"]
        with fitting_alone():
            grow |= self._choose_inputs(step, response, keep=not grow)
            fit = self.fit(context, response)
            resolution = step.statistics["resolution"][self.channels[response]]
            fit.train(
                resolution if resolution < np.inf else 0.0, context.site.trees.get(name), grow
            )
            innovations = self.install(fit, response)
        revision = before - self._unexplained(response) + state["commissioned"]
        state["revision"] = np.nan_to_num(revision)
        self.schedule.done(response)
        self.drift.reset(response)
        watched_from = max([state["watched_from"], *(each.found + 1 for each in fit.data.changes)])
        watched_from = max(watched_from, state["judged_until"])
        scale, state = fit.model["scale"], self.filters[response, WITH_NEIGHBOURS]["mean"]
        slopes = scale * fit.coefficients(WITH_NEIGHBOURS, state)[features.NEIGHBOURS][::2]
        neighbours = dict(zip(self.neighbours(response), slopes.tolist(), strict=False))
        return Refit(response, innovations, scale, neighbours, int(watched_from))

    def fit(self, context: Context, response: int) -> Fit:
        """The response's model as it stands, with the data that it may now learn from."""
        rows, state, inputs = self.history.rows, self.state[response], self.inputs[response]
        if state["watched_from"] == FOREVER:
            steps = rows["step"][np.isfinite(rows["values"][:, response])]
            if len(steps) >= WATCHED_AFTER_READINGS:
                first_days = steps[0] + context.grid.steps(WATCHED_AFTER_HOURS)
                state["watched_from"] = max(first_days, steps[WATCHED_AFTER_READINGS - 1])
        names, watched_from = self.names(context), state["watched_from"]
        data = TrainingData.gather(context, rows, names, response, inputs, watched_from)
        return Fit(inputs, self.models[response], self.forests[response], data)

    def install(self, fit: Fit, response: int) -> list[np.ndarray | None]:
        """Put a trained model to work. Returns each view's innovations over the history."""
        state, model, data = self.state[response], fit.model, fit.data
        state["blocked"], state["stale_at"] = 0, data.stale_at
        innovations: list[np.ndarray | None] = [None] * len(VIEWS)
        if not model["views"]["fitted"][BY_DRIVERS]:
            return innovations
        thermal = model["scale"] * fit.thermal(data)
        self.describe(fit.inputs, model["scale"] * model["coefficients"].astype(float), data.steps)
        temperatures = data.table[data.learnt, features.TEMPERATURE]
        fit.inputs["coldest"], fit.inputs["warmest"] = temperatures.min(), temperatures.max()
        alerted = [change for change in data.changes if change.is_open]
        state["known"] = fit.known(BY_DRIVERS)
        state["alerted"] = interventions.formula(alerted, data.steps, thermal)
        state["commissioned"] = np.median((data.values - model["mean"] - thermal)[:48])
        for view in np.flatnonzero(model["views"]["fitted"]).tolist():
            started = fit.new_filter(view)
            innovations[view] = kalman.run(started, fit.series(view))
            # A view that lacks the readings before a seizure has measured it from another zero.
            shift = fit.known(view)[0] - state["known"][0]
            started["mean"][0, kalman.LEVEL] += shift / model["scale"]
            self.filters[response, view] = started[0]
        return innovations

    def describe(self, inputs: Record, coefficients: np.ndarray, steps: np.ndarray) -> None:
        """Note in `inputs` how a prediction follows each driver, over a sample of those steps."""
        rows, typical = self.history.rows, steps[one_in(len(steps) // 64 + 1, len(steps))]
        features.describe(inputs, coefficients, rows[rows["step"].searchsorted(typical)])

    def restate(self, response: int, regression: Regression, changes: list[Intervention]) -> None:
        """Take up new sizes of its open changes. The filters have found the difference already."""
        now = interventions.formula(changes, regression.steps, regression.thermal)
        self.state["alerted"][response] = now
        if _outline(changes) != _outline(regression.open):
            self.schedule.request_refit([response])
        if {each.until for each in changes} != {each.until for each in regression.open}:
            self.schedule.request_refit(
                self.users_of(response)
            )  # a drift that had settled has gone on

    def trusted(self, step: int) -> np.ndarray:
        """The responses whose models are not waiting for a refit."""
        return ~self.schedule.entries["urgent"] & (step < self.state["stale_at"])

    def names(self, context: Context) -> list[str]:
        return [context.site.names[channel] for channel in self.channels.tolist()]

    def drivers(self, response: int) -> list[int]:
        inputs = self.inputs[response]
        return inputs["drivers"][: inputs["driver_count"]].tolist()

    def neighbours(self, response: int) -> list[int]:
        inputs = self.inputs[response]
        return inputs["neighbours"][: inputs["neighbour_count"]].tolist()

    def users_of(self, response: int) -> list[int]:
        neighbours = self.inputs["neighbours"]
        in_use = np.arange(neighbours.shape[1]) < self.inputs["neighbour_count"][:, None]
        return np.flatnonzero((in_use & (neighbours == response)).any(axis=1)).tolist()

    def relearn(self, response: int) -> None:
        """What is known of its past has changed. Refit it, and all that lean on it."""
        self.schedule.request_refit([response, *self.users_of(response)])

    def dismiss(self, response: int, step: int) -> None:
        """An alarm was nothing new. No refit is to raise it again, and its users must drop it."""
        self.state["judged_until"][response] = step
        self.schedule.request_refit(self.users_of(response))

    def invalidate(self, drivers: Drivers, channel: int, since: int) -> None:
        """Take back what a channel reported between the start of its fault and its discovery."""
        for response in np.flatnonzero(self.channels == channel).tolist():
            self.history.erase(response, since)
            self.relearn(response)
        for driver in np.flatnonzero(drivers.channels == channel).tolist():
            self.history.invalidate(driver, since)
            self.schedule.request_refit(
                [r for r in range(len(self.state)) if driver in self.drivers(r)]
            )

    def readmit(self, drivers: Drivers, channels: np.ndarray) -> None:
        """Refit soon the models that have done without these drivers."""
        back = set(np.flatnonzero(np.isin(drivers.channels, channels)).tolist())
        for response in range(len(self.channels) if back else 0):
            if not back.issubset(self.drivers(response)):
                self.schedule.drifted(response)
                if not self.inputs[response]["thermometer_count"]:
                    self.schedule.request_refit([response])

    def _choose_inputs(self, step: Step, response: int, keep: bool) -> bool:
        """Sound drivers, and neighbours that are not on the move. True if the drivers differ."""
        rows, statistics, drivers = self.history.rows, step.statistics, step.drivers
        own = np.flatnonzero(np.isfinite(rows["values"][:, response]))
        if len(own) < MIN_ROWS:
            return False
        # A silent channel's alert lasts some readings longer, but it is of use from its first.
        faults, count = statistics["fault"], drivers.thermometer_count
        sound = (faults == 0) | ((faults == SILENT) & (statistics["good_run"] > 0))
        healthy = sound[drivers.channels]
        healthy[:count] &= ~drivers.thermometers.state["faulty"]
        moving = interventions.unsettled(step.context.exclusions, step.context.grid, step.number)
        allowed = ~self.related[response] & sound[self.channels]
        allowed &= ~np.isin(self.names(step.context), moving)
        before, near = self.drivers(response), self.neighbours(response)
        used = selection.choose_drivers(rows, own, response, count, healthy, before * keep)
        chosen = selection.choose_neighbours(rows, own, response, allowed, near * keep)
        self.inputs[response] = features.new_inputs(used, count, chosen)
        priors = self.models["views"]["priors"][response]
        if used != before:
            priors[:, features.EACH :] = self.models["coefficients"][response] = 0
        if chosen != near:
            priors[:, features.NEIGHBOURS] = 0
        return used != before

    def _unexplained(self, response: int) -> float:
        """The latest reading less the thermal movement that the present model gives it."""
        rows, inputs, model = self.history.rows, self.inputs[response], self.models[response]
        last = np.flatnonzero(np.isfinite(rows["values"][:, response]))[-1:]
        if not (len(last) and model["views"]["fitted"][BY_DRIVERS]):
            return np.nan
        [table] = np.nan_to_num(features.feature_table(inputs, rows, last))
        thermal = (table - model["centre"][: len(table)]) @ model["coefficients"][: len(table)]
        return rows["values"][last[0], response] - model["mean"] - model["scale"] * thermal


def _outline(changes: list[Intervention]) -> set[tuple[int, int]]:
    return {(each.onset, each.until) for each in interventions.modelled(changes)}
