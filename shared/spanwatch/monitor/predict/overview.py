"""The models of the whole site: the PCA of its responses, and how its thermometers agree."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.common.compiled import fitting_alone
from spanwatch.monitor.predict.drift import DriftWatch
from spanwatch.monitor.predict.interventions import interventions_of
from spanwatch.monitor.predict.pca import Pca
from spanwatch.monitor.predict.predictor import Step
from spanwatch.monitor.predict.responses import Responses

GROWTH = 0.2  # of the history, between refits
LONGEST_HOURS = 30 * 24


@dataclass
class Overview:
    drift: DriftWatch
    pca: Pca | None = None
    rows_seen: int = 0
    fitted_at: int = 0
    due_at: int = 48

    @classmethod
    def new(cls) -> Self:
        return cls(DriftWatch.new(1))

    def advance(self, step: Step, responses: Responses, results: np.ndarray) -> None:
        if responses.history.latest != step.number:
            return
        self.rows_seen += 1
        if self.pca:
            self.drift.add(np.array([self.pca.score(responses.values, results) ** 0.5]))
        if (
            self.rows_seen % step.context.grid.steps(24, at_least=8) == 0
            and self.drift.close_block()
        ):
            self.due_at = (self.due_at + self.fitted_at) // 2
        if self.rows_seen >= self.due_at:
            self._refit(step, responses)

    def _refit(self, step: Step, responses: Responses) -> None:
        history, grid, exclusions = responses.history, step.context.grid, step.context.exclusions
        steps, values = history.rows["step"], history.rows["values"].copy()
        for column, name in zip(values.T, responses.names(step.context), strict=True):
            column[exclusions.during(name, steps, grid, "excluded", "muted")] = np.nan
            for change in interventions_of(name, exclusions, grid):
                if change.is_open:
                    column[steps >= change.onset] = np.nan
        with fitting_alone():
            self.pca = Pca.fit(values)
            temperatures = history.temperatures(step.drivers.thermometer_count)
            step.drivers.thermometers.fit(temperatures, np.ptp(steps) * grid.hours / 24)
        self.drift.reset(0)
        wait = min(GROWTH * self.rows_seen, grid.steps(LONGEST_HOURS))
        self.fitted_at, self.due_at = self.rows_seen, self.rows_seen + max(int(wait), 8)
