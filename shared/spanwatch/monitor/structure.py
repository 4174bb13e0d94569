"""The structure's side of a step: predict each response, weigh the evidence, report, and learn."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.common.compiled import fitting_alone
from spanwatch.common.grid import FOREVER
from spanwatch.monitor.context import Context
from spanwatch.monitor.detect import diagnosis
from spanwatch.monitor.detect.detector import Alarm, Detector
from spanwatch.monitor.detect.evidence import SHAPE_OF, Evidence
from spanwatch.monitor.detect.shared import SharedChanges
from spanwatch.monitor.detect.single import SingleChanges
from spanwatch.monitor.incidents.incident import StepContext
from spanwatch.monitor.incidents.incidents import Finding, Incidents
from spanwatch.monitor.ledger.exclusions import SHAPES
from spanwatch.monitor.predict.overview import Overview
from spanwatch.monitor.predict.predictor import Step
from spanwatch.monitor.predict.regression import Regression
from spanwatch.monitor.predict.responses import Responses
from spanwatch.monitor.predict.training import BY_DRIVERS, MIN_ROWS, state_size


@dataclass
class Structure:
    responses: Responses
    overview: Overview
    evidence: Evidence
    shared: SharedChanges
    incidents: Incidents

    @classmethod
    def new(cls, context: Context, drivers: int) -> Self:
        responses, grid = Responses.new(context, drivers), context.grid
        count, sensitivity = len(responses.channels), context.site.bridge.sensitivity
        return cls(
            responses=responses,
            overview=Overview.new(),
            evidence=Evidence.new(count, state_size(count), grid, sensitivity),
            shared=SharedChanges.new(count, every=grid.steps(3)),
            incidents=Incidents(),
        )

    def step_context(self, context: Context, step: int, statistics: np.ndarray) -> StepContext:
        return StepContext(context, step, self.responses, statistics["resolution"])

    def advance(self, step: Step, results: np.ndarray) -> None:
        responses = self.responses
        responses.predict(step, results)
        self.overview.advance(step, responses, results)
        is_beyond = self.evidence.advance(responses.innovations, results)
        if is_beyond or step.number % self.shared.every == 0:
            self._detect(step, SingleChanges() if is_beyond else self.shared)
        if step.number % (2 * self.shared.every) == 0:
            since = step.number - step.context.grid.steps(48, at_least=8)
            if (onset := self.evidence.nearing(since)) is not None:
                self._blame_thermometer(step, onset)
        if self.incidents.open:
            self._review(step)
        for refit in responses.learn(step, results["score"]):
            self.evidence.start_again(refit, step.context.grid)

    def obey(self, current: StepContext, channels: list[int]) -> None:
        """Follow the commands that stand, and refit these channels and any that those affect."""
        named = np.flatnonzero(np.isin(self.responses.channels, channels)).tolist()
        for response in {*self.incidents.obey(current), *named}:
            self.responses.relearn(response)

    def _detect(self, step: Step, detector: Detector) -> None:
        responses = self.responses
        alarms = detector.alarms(step.number, self.evidence, responses.trusted(step.number))
        findings = [found for alarm in alarms if (found := self._diagnose(step, alarm))]
        if not findings or self._blame_thermometer(step, findings[0].intervention.onset):
            return  # the refit without it will raise the alarm again if the change is real
        current = self.step_context(step.context, step.number, step.statistics)
        self.incidents.report(findings, current)
        # Its alert may be on record, and closed.
        self.obey(current, responses.channels[[each.alarm.response for each in findings]].tolist())

    def _blame_thermometer(self, step: Step, onset: int) -> bool:
        history, drivers = self.responses.history, step.drivers
        temperatures = history.temperatures(drivers.thermometer_count)
        return drivers.thermometers.flag_shifted(temperatures, history.rows["step"], onset)

    def _diagnose(self, step: Step, alarm: Alarm) -> Finding | None:
        test = self.evidence.tests[alarm.response, alarm.view]
        shape, onset = SHAPES[SHAPE_OF[alarm.candidate]], int(test["onset"][alarm.candidate])
        since = max(2 * onset - step.number - 2, int(test["watched_from"]))
        with fitting_alone():
            if not (regression := self.regression(step, alarm.response, alarm.view, since)):
                return None
            if alarm.score < 1:
                found = diagnosis.as_found(regression, shape, onset)
            else:
                found = diagnosis.diagnose(regression, shape, since)
            if diagnosis.is_new(regression, found, step.context.grid):
                return Finding(alarm, regression, found)
        self.incidents.request_refit(alarm.response)
        self.evidence.forget(alarm.response, step.number)
        self.responses.dismiss(alarm.response, step.number)
        return None

    def _review(self, step: Step) -> None:
        responses, incidents = self.responses, self.incidents
        for incident, change in incidents.due(step.number):
            response = change.response
            is_read = responses.innovations["weight"][response, BY_DRIVERS] > 0
            is_ready = is_read and responses.trusted(step.number)[response]
            if not (is_ready and incident in incidents.open):
                continue
            current = self.step_context(step.context, step.number, step.statistics)
            with fitting_alone():
                regression = self.regression(step, response, change.view, FOREVER)
                measured = incidents.review(incident, change, regression, current)
            if regression and measured:
                responses.restate(response, regression, measured)
            if incident.is_over:
                responses.schedule.request_refit(incidents.end(incident, current))

    def regression(self, step: Step, response: int, view: int, since: int) -> Regression | None:
        """In that view, or by the drivers alone if it is out of use."""
        fit = self.responses.fit(step.context, response)
        for each in (view, BY_DRIVERS):
            if fit.model["views"]["fitted"][each] and len(fit.rows_for(each).steps) >= MIN_ROWS:
                state = self.responses.filters[response, each]["mean"]
                own_past = self.evidence.tests[response, each]["own_past"]
                return Regression(fit, each, state, since, np.maximum(own_past, 1))
        return None
