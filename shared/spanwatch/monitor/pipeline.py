"""One closed step, from its readings to its results and alerts."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.alerts import Alert
from spanwatch.common.compiled import Array, copied
from spanwatch.monitor.align.calibration import factors
from spanwatch.monitor.align.datums import Datums
from spanwatch.monitor.context import Context
from spanwatch.monitor.incidents.incident import StepContext
from spanwatch.monitor.incidents.incidents import is_near_zero
from spanwatch.monitor.incidents.traffic import TrafficWatch
from spanwatch.monitor.predict.drivers import Drivers
from spanwatch.monitor.predict.predictor import RESULT, Step
from spanwatch.monitor.predict.traffic import Traffic
from spanwatch.monitor.screening.faults import Faults
from spanwatch.monitor.screening.screen import Screen
from spanwatch.monitor.screening.status import (
    DISAGREES,
    EXCLUDED,
    LEARNING,
    MAINTENANCE,
    OK,
    RETIRED,
    SILENT,
    STATUSES,
    SUSPECT,
)
from spanwatch.monitor.structure import Structure
from spanwatch.monitor.update import Update, modelled


@dataclass
class Pipeline:
    screen: Screen
    faults: Faults
    drivers: Drivers
    structure: Structure
    traffic: list[Traffic]
    traffic_watches: list[TrafficWatch]
    modelled: Array
    reported: Array  # each channel's fault, as the alerts have it
    blank: Array  # results with nothing in them
    datums: Datums

    @classmethod
    def new(cls, context: Context) -> Self:
        site, grid = context.site, context.grid
        drivers = Drivers.new(site, grid)
        return cls(
            screen=Screen.new(site, grid),
            faults=Faults(),
            drivers=drivers,
            structure=Structure.new(context, len(drivers.channels)),
            traffic=[Traffic.new(index, grid) for index in site.indices("traffic")],
            traffic_watches=[TrafficWatch(index) for index in site.indices("traffic")],
            modelled=np.array(modelled(site), np.int64),
            reported=np.zeros(len(site.channels), np.int64),
            blank=np.full(len(modelled(site)), np.nan, RESULT),
            datums=Datums.new(site),
        )

    def advance(self, context: Context, step: int, readings: np.ndarray, update: Update) -> None:
        muted, excluded = context.exclusions.at(step, context.grid, context.site.index)
        statuses = self.judge(context, step, readings, muted)

        values = readings["value"] - self.datums.shifts
        believed, results = np.where(statuses == OK, values, np.nan), copied(self.blank)
        closed = Step(context, step, believed, ~excluded, self.screen.statistics, self.drivers)
        row = len(self.structure.responses.channels)
        self.structure.advance(closed, results[:row])
        for traffic, watch in zip(self.traffic, self.traffic_watches, strict=True):
            own, row = results[row : row + 1], row + 1
            traffic.predict(closed, own)
            if not np.isnan(score := float(own[0]["score"])):
                value, usual = float(believed[traffic.channel]), float(own[0]["ensemble"])
                watch.advance(context, step, value, usual, score)
            traffic.learn(closed, own["score"])

        unwatched = self.modelled[np.isnan(results["score"])]
        statuses[unwatched[statuses[unwatched] == OK]] = LEARNING
        self.datums.restore(readings, results, self.modelled)
        update.add(step, readings, statuses, results)

    def judge(
        self, context: Context, step: int, readings: np.ndarray, muted: np.ndarray
    ) -> np.ndarray:
        """Screen the step's readings and follow the drivers. Returns each channel's status."""
        statistics, statuses = self.screen.statistics, np.zeros(len(readings), np.int8)
        for effect, channels in context.exclusions.unread(step, context.grid, context.site.index):
            statuses[channels] = EXCLUDED if effect == "struck" else RETIRED
        self._calculate(context, step, readings)
        readings = self.datums.carry(context, step, readings, statuses, statistics)
        values = readings["value"]
        self.screen.judge(step, readings, statuses)
        self._pass_on_faults(context, statuses)
        # Here and below, count_nonzero() is several times quicker than any() and all().
        count, muted = np.count_nonzero(muted), muted & (statuses < EXCLUDED)
        if 0 < count < len(muted):  # works on the whole bridge do not stop the weather
            statuses[muted] = MAINTENANCE
        self.drivers.advance(step, context.grid, values, statuses, statistics)
        statuses[muted] = MAINTENANCE
        self._report_faults(context, step, values, muted, statuses == RETIRED)
        self.faults.raise_dismissed(context, step, muted)
        if np.count_nonzero(statistics["jolt"]):
            self._report_impact(context, step, values, muted)
        return statuses

    def step_context(self, context: Context, step: int) -> StepContext:
        return self.structure.step_context(context, step, self.screen.statistics)

    def take_over(self, context: Context, step: int, cause: str) -> None:
        """Follow every open alert that can be, and mark the others with the `cause`. None ends."""
        ledger, incidents = context.ledger, self.structure.incidents
        for incident in list(incidents.open):
            if not ledger.is_open(incident.alert):  # on record, which a replay may not bear out
                for response in incidents.end(incident, self.step_context(context, step)):
                    self.structure.responses.relearn(response)
        followed = {i.alert for i in (*incidents.open, *incidents.closed_by_people) if i.is_whole}
        followed.update(*(fault.alerts for fault in self.faults.open))
        followed.update(*([watch.alert, *watch.dismissed] for watch in self.traffic_watches))
        for alert in sorted(ledger.open_alerts, key=lambda alert: alert.category != "sensor"):
            is_ours = alert.category != "limit"
            if is_ours and not (alert.id in followed or self._adopt(alert, context)):
                ledger.lose_track(alert.id, max(context.grid.end(step), alert.raised), cause)

    def _adopt(self, alert: Alert, context: Context) -> bool:
        if alert.category == "traffic":
            for watch in self.traffic_watches:
                if context.site.names[watch.channel] == alert.channels[0]:
                    watch.follow(alert.id)
                    return True
            return False
        if channels := self.faults.adopt(alert, context):
            self.screen.presume_faulty(channels, STATUSES.index(alert.type))
            self.reported[channels] = STATUSES.index(alert.type)
        return channels is not None

    def _calculate(self, context: Context, step: int, readings: np.ndarray) -> None:
        """Formulas whose inputs came in different rows are worked out from the step's values."""
        site, values = context.site, readings["value"]
        for name, formula in site.formulas.items():
            index, channel = site.index[name], site.channels[name]
            if np.isnan(values[index]) and not readings["rejected"][index]:
                inputs = {used: values[[site.index[used]]] for used in formula.inputs}
                scale, offset = factors(channel, np.array([context.grid.instant(step)]))
                value = formula(inputs) * scale + offset
                readings[index] = (value[0], value[0], value[0], 0)

    @staticmethod
    def _pass_on_faults(context: Context, statuses: np.ndarray) -> None:
        site = context.site
        for name, derive in site.derived.items():  # a frequency does without some of its sensors
            gauges = (site.calculated_from[each] & site.measured for each in derive.of)
            if all(any(statuses[site.index[used]] >= SUSPECT for used in own) for own in gauges):
                statuses[site.index[name]] = max(statuses[site.index[name]], SUSPECT)
        for name, formula in site.formulas.items():
            if any(statuses[site.index[used]] >= SUSPECT for used in formula.inputs):
                statuses[site.index[name]] = max(statuses[site.index[name]], SUSPECT)

    def _report_faults(
        self,
        context: Context,
        step: int,
        values: np.ndarray,
        muted: np.ndarray,
        retired: np.ndarray,
    ) -> None:
        responses, drivers, statistics = (
            self.structure.responses,
            self.drivers,
            self.screen.statistics,
        )
        faults, checks = statistics["fault"].copy(), drivers.thermometers.state
        disagreeing = drivers.channels[: len(checks)][checks["faulty"]]
        faults[disagreeing[faults[disagreeing] == 0]] = DISAGREES
        faults[muted] = self.reported[muted]
        faults[retired] = RETIRED
        if not np.count_nonzero(faults != self.reported):
            return
        since = statistics["fault_since"].copy()
        wrong = faults[disagreeing] == DISAGREES
        since[disagreeing[wrong]] = checks["since"][checks["faulty"]][wrong]
        for index in np.flatnonzero((faults > SILENT) & ~retired & (self.reported == 0)):
            responses.invalidate(drivers, int(index), int(since[index]))
        responses.readmit(drivers, np.flatnonzero((faults == 0) & (self.reported != 0)))
        self.faults.update(context, step, faults, since, np.isfinite(values) & (faults == 0))
        self.reported = faults

    def _report_impact(
        self, context: Context, step: int, values: np.ndarray, muted: np.ndarray
    ) -> None:
        """Screening sets jumps aside as spikes, so several at once must be reported from here."""
        statistics, responses = self.screen.statistics, self.structure.responses.channels
        jolted = responses[(statistics["jolt"][responses] > 0) & ~muted[responses]]
        jolted = jolted[~is_near_zero(values[jolted], statistics["good"][jolted])]  # re-zeroed
        jolted = [int(i) for i in jolted if context.site.names[i] in context.site.measured]
        thermometers = self.drivers.channels[: self.drivers.thermometer_count]
        electrical = statistics["jolt"][thermometers].any()  # no blow moves a thermometer
        if len(jolted) >= (2 if len(responses) <= 12 else 3) and not electrical:
            jolted.sort(
                key=lambda index: statistics["largest_swing"][index] / statistics["jolt"][index]
            )
            swings = {index: float(statistics["jolt"][index]) for index in jolted}
            self.structure.incidents.report_impact(swings, self.step_context(context, step))
