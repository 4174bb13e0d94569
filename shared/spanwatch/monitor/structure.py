"""The structure's side of a monitor: predict each response, watch its residual, learn, refit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array, fitting_alone
from spanwatch.monitor.context import Context
from spanwatch.monitor.detect import alarms
from spanwatch.monitor.detect.change import Change
from spanwatch.monitor.detect.detectors import Detectors
from spanwatch.monitor.detect.episodes import Episodes, Scene
from spanwatch.monitor.detect.pooled import Pooled
from spanwatch.monitor.predict import lessons, training
from spanwatch.monitor.predict.drift import DriftWatch
from spanwatch.monitor.predict.drivers import Drivers
from spanwatch.monitor.predict.history import History
from spanwatch.monitor.predict.pca import Pca
from spanwatch.monitor.predict.responses import BY_DRIVERS, VIEWS, WITH_NEIGHBOURS, Responses
from spanwatch.monitor.predict.schedule import Schedule
from spanwatch.site.schema import RESPONSES

SITE_GROWTH = 1.1  # of the history, between refits of the PCA and the thermometers' model
PCA_ROWS = 4000


@dataclass
class Structure:
    drivers: Drivers
    history: History
    models: Responses
    schedule: Schedule
    drift: DriftWatch  # one for each response, and a last for the PCA
    detectors: Detectors
    pooled: Pooled
    episodes: Episodes
    related: Array  # response × response
    pca: Pca | None = None
    rows_seen: int = 0
    site_fitted_at: int = 0
    site_due_at: int = 48

    @classmethod
    def new(cls, context: Context) -> Self:
        site, grid = context.site, context.grid
        channels, drivers = site.indices(*RESPONSES), Drivers.new(site, grid)
        return cls(
            drivers=drivers,
            history=History.new(len(drivers.channels), len(channels)),
            models=Responses.new(channels),
            schedule=Schedule.new(len(channels), grid),
            drift=DriftWatch.new(len(channels) + 1),
            detectors=Detectors.new(len(channels), grid, site.bridge.sensitivity),
            pooled=Pooled(),
            episodes=Episodes(),
            related=lessons.related_responses(site),
        )

    def scene(self, context: Context, step: int) -> Scene:
        return Scene(context, step, self.models, self.history.rows)

    def advance(
        self,
        context: Context,
        step: int,
        values: np.ndarray,
        learn: np.ndarray,
        habits: np.ndarray,
        results: np.ndarray,
    ) -> None:
        """One step. `values` are the responses' believed readings; `learn` says which may teach."""
        grid, values = context.grid, self.models.from_origin(values)
        self.models.advance(self.drivers, values, results)
        alarm, present = self.detectors.advance(step, self.models, results), np.isfinite(values)
        if present.any():
            self.history.append(step, self.drivers, values, self.models.state["departure"])
            self.rows_seen += 1
            self.drift.add(np.append(self.models.state["error"], self._score_pca(values, results)))
            self._interpret(self.scene(context, step), alarm)
        if self.episodes.open and step % grid.steps(6, at_least=3) == 0 and self.history.length:
            for response in self.episodes.review(self.scene(context, step), self.detectors.gains):
                self.detectors.restart(response)
                self.schedule.hurry([response])
        if step % grid.steps(24, at_least=8) == 0:
            self._heed_drift()
        if self.rows_seen >= self.site_due_at:
            self._refit_site(context)
        scores = results["score"].copy()
        for response in self.schedule.due(step, present & learn, self.models.views, scores):
            self.refit(context, step, response, habits)

    def relearn(self, context: Context, step: int, channels: list[int]) -> None:
        """Follow the commands that stand, and refit these channels and any that those affect."""
        affected = self.episodes.obey(self.scene(context, step))
        named = np.flatnonzero(np.isin(self.models.channels, channels)).tolist()
        for response in sorted({*affected, *named}):
            self.episodes.set_healthy_level(response, self.scene(context, step))
            for stale in (response, *self.models.users_of_neighbour(response)):
                self.detectors.restart(stale)
                self.schedule.hurry([stale])

    def disown(self, channel: int, since: int) -> None:
        """Take back what a channel reported between the start of its fault and its discovery."""
        for response in np.flatnonzero(self.models.channels == channel).tolist():
            self.history.erase(response, since)
            self.schedule.hurry([response, *self.models.users_of_neighbour(response)])
        for driver in np.flatnonzero(self.drivers.channels == channel).tolist():
            self.history.disown(driver, since)
            self.schedule.hurry(self.models.users_of_driver(driver))

    def welcome_back(self, channels: np.ndarray) -> None:
        """Refit soon the models that have done without these drivers."""
        back = set(np.flatnonzero(np.isin(self.drivers.channels, channels)).tolist())
        for response in range(len(self.models.channels) if back else 0):
            if not back.issubset(self.models.drivers(response)):
                self.schedule.drifted(response)
                if not self.models.linear[response, BY_DRIVERS]["thermometer_count"]:
                    self.schedule.hurry([response])

    def _score_pca(self, values: np.ndarray, results: np.ndarray) -> float:
        """Returns Q as a share of its limit, for the drift detector."""
        if self.pca is None:
            return np.nan
        results["pca_t2"], q, results["pca_contribution"] = self.pca.score(values)
        results["pca_q"], results["pca_explained"] = q, self.pca.explained.sum()
        return np.sqrt(q / (self.pca.q_limit + 1e-12))

    def _interpret(self, scene: Scene, alarm: bool) -> None:
        changes: list[Change] = []
        if alarm:
            changes = alarms.new_changes(self.detectors, self.episodes, scene)
        elif scene.step % scene.context.grid.steps(1) == 0:
            spreads = self.detectors.spreads * ~self.models.alerted
            shared = self.pooled.test(scene.step, spreads)
            changes = alarms.shared_changes(*shared, self.detectors, scene)
        if not changes:
            return
        temperatures = self.history.temperatures(self.drivers.thermometer_count)
        if self.drivers.thermometers.convict(temperatures, scene.rows["step"], changes[0].onset):
            return  # the refit without it will raise the alarm again if the change is real
        self.episodes.report(changes, scene)
        for change in changes:
            self.detectors.restart(change.response)
        self.schedule.hurry([change.response for change in changes])
        self.relearn(scene.context, scene.step, [])  # its alert may be on record, and closed

    def _heed_drift(self) -> None:
        for model in self.drift.close_block():
            if model < len(self.models.channels):
                self.schedule.drifted(model)
            else:
                self.site_due_at = (self.site_due_at + self.site_fitted_at) // 2

    def _refit_site(self, context: Context) -> None:
        rows = self.history.rows
        recent = rows[-2 * PCA_ROWS :: len(rows) // PCA_ROWS // 2 + 1]
        values, departures = recent["values"].copy(), recent["departures"].copy()
        for response, channel in enumerate(self.models.channels):
            name = context.site.names[channel]
            held = context.exclusions.during(
                name, recent["step"], context.grid, "excluded", "muted"
            )
            values[held, response] = departures[held, response] = np.nan
        with fitting_alone():
            self.pca, self.pooled.pca = Pca.fit(values), Pca.fit(departures)
            temperatures = self.history.temperatures(self.drivers.thermometer_count)
            self.drivers.thermometers.fit(
                temperatures, np.ptp(rows["step"]) * context.grid.hours / 24
            )
        self.drift.reset(-1)
        wait = min((SITE_GROWTH - 1) * self.rows_seen, self.schedule.longest / 4)
        self.site_fitted_at, self.site_due_at = self.rows_seen, self.rows_seen + max(int(wait), 8)

    def refit(self, context: Context, step: int, response: int, habits: np.ndarray) -> None:
        """Fit both of a response's views, and set its detectors by their held-out residuals."""
        rows, models, drivers = self.history.rows, self.models, self.drivers
        resolution = habits["resolution"][models.channels[response]]
        keep, related = not self.schedule.forest_is_due(response), self.related[response]
        with fitting_alone():
            used, near = lessons.choose_inputs(
                rows, response, models, drivers, habits, related, keep
            )
            for view in VIEWS:
                neighbours, trained = near if view == WITH_NEIGHBOURS else [], None
                if neighbours or view == BY_DRIVERS:
                    model = training.linear_model(used, drivers.thermometer_count, neighbours)
                    forest = models.forest_for(response, view, model) if keep else None
                    trained = lessons.fit_view(
                        context, rows, models.channels, response, model, forest
                    )
                models.install(response, view, trained, step)
                past = trained.past if trained else None
                self.detectors.calibrate(response, view, past, resolution, context.grid)
        own = np.flatnonzero(np.isfinite(rows["values"][:, response]))
        since_last = np.append(rows["step"][own[-1:]], step + 1)
        name = context.site.names[models.channels[response]]
        if np.ptp(context.exclusions.segments(name, since_last, context.grid)):
            self.detectors.restart(response)
        if models.linear[response, BY_DRIVERS]["fitted"]:
            models.find_commissioned_level(rows, response)
        self.episodes.set_healthy_level(response, self.scene(context, step))
        self.schedule.done(response)
        self.drift.reset(response)
