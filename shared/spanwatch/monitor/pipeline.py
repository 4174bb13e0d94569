"""One closed step, from its readings to its results and alerts."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.alerts import Alert
from spanwatch.common.compiled import Array
from spanwatch.monitor.context import Context
from spanwatch.monitor.incidents.traffic import TrafficWatch
from spanwatch.monitor.predict.traffic import Traffic
from spanwatch.monitor.screening.faults import Faults
from spanwatch.monitor.screening.screen import Screen
from spanwatch.monitor.screening.status import (
    DISAGREES,
    LEARNING,
    MAINTENANCE,
    OK,
    SILENT,
    STATUSES,
    SUSPECT,
)
from spanwatch.monitor.structure import Structure
from spanwatch.monitor.update import RESULT, Update, modelled


@dataclass
class Pipeline:
    screen: Screen
    faults: Faults
    structure: Structure
    traffic: list[Traffic]
    traffic_watches: list[TrafficWatch]
    modelled: Array
    reported: Array  # each channel's fault, as the alerts have it
    blank: Array  # results with nothing in them

    @classmethod
    def new(cls, context: Context) -> Self:
        site, grid = context.site, context.grid
        return cls(
            screen=Screen.new(site, grid),
            faults=Faults(),
            structure=Structure.new(context),
            traffic=[Traffic.new(index, grid) for index in site.indices("traffic")],
            traffic_watches=[TrafficWatch(index) for index in site.indices("traffic")],
            modelled=np.array(modelled(site), np.int64),
            reported=np.zeros(len(site.channels), np.int64),
            blank=np.full(len(modelled(site)), np.nan, RESULT),
        )

    def advance(self, context: Context, step: int, readings: np.ndarray, update: Update) -> None:
        structure, habits, values = self.structure, self.screen.habits, readings["value"]
        muted, excluded = context.exclusions.at(step, context.grid, context.site.index)
        statuses = self.judge(context, step, readings, muted)

        believed, results = np.where(statuses == OK, values, np.nan), self.blank.copy()
        responses = structure.models.channels
        own = results[: len(responses)]
        structure.advance(context, step, believed[responses], ~excluded[responses], habits, own)
        counts = zip(self.traffic, self.traffic_watches, results[len(responses) :], strict=True)
        for traffic, watch, result in counts:
            value = believed[traffic.channel]
            traffic.advance(context, step, value, not excluded[traffic.channel], result)
            if not np.isnan(score := float(result["score"])):
                watch.advance(context, step, float(value), float(result["ensemble"]), score)

        unwatched = self.modelled[np.isnan(results["score"])]
        statuses[unwatched[statuses[unwatched] == OK]] = LEARNING
        update.add(step, readings, statuses, results)

    def judge(
        self, context: Context, step: int, readings: np.ndarray, muted: np.ndarray
    ) -> np.ndarray:
        """Screen the step's readings and follow the drivers. Returns each channel's status."""
        structure, habits, values = self.structure, self.screen.habits, readings["value"]
        self._calculate(context, readings)
        statuses = self.screen.judge(step, readings)
        self._pass_on_faults(context, statuses)
        if not muted.all():  # works on the whole bridge do not stop the weather being followed
            statuses[muted] = MAINTENANCE
        structure.drivers.advance(step, context.grid, values, statuses, habits)
        statuses[muted] = MAINTENANCE
        self._report_faults(context, step, values, muted)
        self.faults.raise_dismissed(context, step, muted)
        if habits["jolt"].any():
            self._report_impact(context, step, muted)
        return statuses

    def take_over(self, context: Context, step: int, cause: str) -> None:
        """Follow every open alert that can be, and mark the others with the `cause`. None ends."""
        ledger, structure = context.ledger, self.structure
        episodes = structure.episodes
        for episode in list(episodes.open):
            if not ledger.is_open(episode.alert):  # on record, which a replay may not bear out
                episodes.end(episode, structure.scene(context, step))
        followed = {e.alert for e in (*episodes.open, *episodes.closed_by_people) if e.is_whole}
        followed.update(*(fault.alerts for fault in self.faults.open))
        followed.update(*([watch.alert, *watch.dismissed] for watch in self.traffic_watches))
        for alert in sorted(ledger.open_alerts, key=lambda alert: alert.category != "sensor"):
            is_ours = alert.category != "limit" and alert.type != "not_current"
            if is_ours and not (
                alert.id in followed or alert.provisional or self._adopt(alert, context)
            ):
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

    def _calculate(self, context: Context, readings: np.ndarray) -> None:
        """Formulas whose inputs came in different rows are worked out from the step's values."""
        site, values = context.site, readings["value"]
        for name, formula in site.formulas.items():
            index, channel = site.index[name], site.channels[name]
            if np.isnan(values[index]) and not readings["rejected"][index]:
                inputs = {used: values[[site.index[used]]] for used in formula.inputs}
                value = formula(inputs) * channel.scale + channel.offset
                readings[index] = (value[0], value[0], value[0], 0)

    @staticmethod
    def _pass_on_faults(context: Context, statuses: np.ndarray) -> None:
        site = context.site
        for name, formula in site.formulas.items():
            if any(statuses[site.index[used]] >= SUSPECT for used in formula.inputs):
                statuses[site.index[name]] = max(statuses[site.index[name]], SUSPECT)

    def _report_faults(
        self, context: Context, step: int, values: np.ndarray, muted: np.ndarray
    ) -> None:
        structure, habits = self.structure, self.screen.habits
        faults, checks = habits["fault"].copy(), structure.drivers.thermometers.state
        disagreeing = structure.drivers.channels[: len(checks)][checks["faulty"]]
        faults[disagreeing[faults[disagreeing] == 0]] = DISAGREES
        faults[muted] = self.reported[muted]
        if (faults == self.reported).all():
            return
        since = habits["fault_since"].copy()
        wrong = faults[disagreeing] == DISAGREES
        since[disagreeing[wrong]] = checks["since"][checks["faulty"]][wrong]
        for index in np.flatnonzero((faults > SILENT) & (self.reported == 0)):
            structure.disown(int(index), int(since[index]))
        structure.welcome_back(np.flatnonzero((faults == 0) & (self.reported != 0)))
        self.faults.update(context, step, faults, since, np.isfinite(values) & (faults == 0))
        self.reported = faults

    def _report_impact(self, context: Context, step: int, muted: np.ndarray) -> None:
        """Screening sets jumps aside as spikes, so several at once must be reported from here."""
        habits, responses = self.screen.habits, self.structure.models.channels
        jolted = responses[(habits["jolt"][responses] > 0) & ~muted[responses]]
        jolted = [
            int(i) for i in jolted if not context.site.channels[context.site.names[i]].formula
        ]
        thermometers = self.structure.drivers.channels[: self.structure.drivers.thermometer_count]
        electrical = habits["jolt"][thermometers].any()  # no blow moves a thermometer
        if len(jolted) >= (2 if len(responses) <= 12 else 3) and not electrical:
            jolted.sort(key=lambda index: habits["largest_swing"][index] / habits["jolt"][index])
            swings = {index: float(habits["jolt"][index]) for index in jolted}
            self.structure.episodes.report_impact(swings, context, step)
