"""Structural alerts: one for each event, open until its channels return or an operator says so."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from spanwatch.common.grid import FOREVER
from spanwatch.monitor.constants import FADED, SHORTEST_HOLD_HOURS
from spanwatch.monitor.detect.detector import Alarm
from spanwatch.monitor.detect.diagnosis import followed, joined, reconsidered
from spanwatch.monitor.incidents import explain
from spanwatch.monitor.incidents.change import Change
from spanwatch.monitor.incidents.incident import Incident, StepContext
from spanwatch.monitor.predict.interventions import Intervention, sizes
from spanwatch.monitor.predict.regression import Estimate, Regression

REZEROED = 0.1  # of the reading before, at most, is left after a re-zeroing


class Finding(NamedTuple):
    alarm: Alarm
    regression: Regression
    intervention: Intervention


@dataclass
class Incidents:
    open: list[Incident] = field(default_factory=list)
    closed_by_people: list[Incident] = field(default_factory=list)  # while that can be undone

    def report(self, findings: list[Finding], current: StepContext) -> None:
        """Add each to the change or the event that it belongs to, or else raise an alert."""
        ledger, grid, estimates = current.context.ledger, current.context.grid, []
        for alarm, regression, new in findings:
            estimate = regression.measure([*regression.open, new])
            incident, change = self._home(alarm, estimate.changes[-1], regression, current)
            estimate = _simplest(estimate, incident.alert, regression)
            change.measure(regression, estimate, incident.alert, grid)
            change.is_rezeroed = change.shape == "step" and _is_rezeroed(
                change, regression, current
            )
            estimates.append((incident, change, estimate))
        for incident in dict.fromkeys(each[0] for each in estimates):
            incident.rank_changes()
            if not incident.alert:
                fields = incident.tell(current) | explain.describe(incident, current)
                incident.alert = ledger.open(
                    category="structural", raised=grid.end(current.step), **fields
                )
            else:
                self.revise(incident, current)
        for incident, change, estimate in estimates:
            _keep(estimate.changes, incident, change, current)

    def report_impact(self, swings: dict[int, float], current: StepContext) -> None:
        """Several channels jumped at once; `swings` has the most unusual first."""
        if all(current.step - incident.onset > 3 for incident in self.open):
            fields = explain.describe_impact(swings, current)
            alert = current.context.ledger.open(category="structural", **fields)
            jolts, jolted = fields["evidence"], fields["channels"]
            self.open.append(Incident(alert, [], current.step, current.step, jolts, jolted))

    def request_refit(self, response: int) -> None:
        """Measure its open changes at the next chance."""
        for change in (change for incident in self.open for change in incident.changes):
            change.review_at *= change.response != response

    def due(self, step: int) -> list[tuple[Incident, Change]]:
        return [(i, c) for i in self.open for c in i.changes if c.review_at <= step]

    def review(
        self,
        incident: Incident,
        change: Change,
        regression: Regression | None,
        current: StepContext,
    ) -> list[Intervention]:
        """Measure an open change again. Returns its channel's open interventions, if it could."""
        grid = current.context.grid
        if not regression or all(each.owner != incident.alert for each in regression.open):
            change.review_at = current.step + grid.steps(24, at_least=4)
            return []
        known = followed(regression, incident.alert, regression.open)
        estimate = regression.measure(reconsidered(regression, incident.alert, known))
        change.measure(regression, estimate, incident.alert, grid)
        kept = _keep(estimate.changes, incident, change, current)
        if incident.is_outdated(change, current):
            self.revise(incident, current)
        return kept

    def revise(self, incident: Incident, current: StepContext) -> None:
        """Give the alert its changes' present sizes. One that has doubled pages again."""
        context, is_worse = current.context, incident.has_doubled(current)
        fields = incident.tell(current) | explain.describe(incident, current)
        context.ledger.revise(incident.alert, context.grid.end(current.step), is_worse, **fields)

    def obey(self, current: StepContext) -> list[int]:
        """Follow just what the commands that stand leave open. Returns the responses affected."""
        ledger, affected = current.context.ledger, []
        everything = sorted([*self.open, *self.closed_by_people], key=lambda each: each.raised)
        undoable = {alert for decision in ledger.undoable.values() for alert in decision.alerts}
        self.open, self.closed_by_people = [], []
        for incident in everything:
            before, is_aside = incident.changes, partial(ledger.is_set_aside, incident.alert)
            changes = sorted([*before, *incident.set_aside], key=lambda change: change.rank)
            incident.changes = [change for change in changes if not is_aside(current.name(change))]
            incident.set_aside = [change for change in changes if change not in incident.changes]
            affected += [c.response for c in changes if (c in before) != (c in incident.changes)]
            if incident.changes or not all(map(is_aside, incident.jolted)):
                self.open.append(incident)
                fields, named = (
                    explain.describe(incident, current),
                    ledger.alerts[incident.alert].channels,
                )
                if fields.get("channels", named) != named:
                    ledger.revise(incident.alert, current.context.grid.end(current.step), **fields)
            elif incident.alert in undoable:
                self.closed_by_people.append(incident)
        return affected

    def end(self, incident: Incident, current: StepContext) -> list[int]:
        """Its channels have returned. Gives their responses."""
        ledger, grid = current.context.ledger, current.context.grid
        now = grid.instant(current.step + 1)
        self.open.remove(incident)
        if incident.is_whole:
            ledger.end(incident.alert, grid.end(current.step), "the channels have returned")
        ledger.alter_exclusions(incident.alert, lambda each: replace(each, end=min(each.end, now)))
        return [change.response for change in incident.changes]

    def _home(
        self, alarm: Alarm, new: Intervention, regression: Regression, current: StepContext
    ) -> tuple[Incident, Change]:
        known = [
            (i, c) for i in reversed(self.open) for c in i.changes if c.response == alarm.response
        ]
        for incident, change in sorted(known, key=lambda pair: pair[1].shape != new.shape):
            own = [each for each in regression.open if each.owner == incident.alert]
            if own and change.takes_in(new, own, current.context.grid):
                return incident, change
        for incident in self.open:
            # A change found long after an alert would be lost in it, however near their onsets.
            lead = incident.raised - incident.onset
            age = min(
                current.step - new.onset, lead + current.context.grid.steps(SHORTEST_HOLD_HOURS)
            )
            doubt = max(3, age // 2, lead // 2)
            named = [change.response for change in (*incident.changes, *incident.set_aside)]
            if alarm.response not in named and abs(new.onset - incident.onset) <= doubt:
                break
        else:
            self.open.append(incident := Incident("", [], new.onset, current.step))
        rank = len(incident.changes) + len(incident.set_aside)
        incident.changes.append(
            Change(alarm.response, alarm.view, alarm.score < 1, alarm.suspect, rank)
        )
        return incident, incident.changes[-1]


def _simplest(estimate: Estimate, owner: str, regression: Regression) -> Estimate:
    """Give the last change to `owner`, less earlier guesses that it prolongs or explains away."""
    owned = [*estimate.changes[:-1], estimate.changes[-1]._replace(owner=owner)]
    changes = joined(owned)
    estimate = estimate._replace(changes=owned) if changes == owned else regression.measure(changes)
    while True:
        changes = estimate.changes
        evidence = abs(sizes(changes)) / np.sqrt(abs(np.diag(estimate.covariance)))
        earlier = [place for place, each in enumerate(changes[:-1]) if each.owner == owner]
        weakest = min(earlier, key=evidence.__getitem__, default=None)
        if weakest is None or evidence[weakest] >= FADED:
            return estimate
        estimate = regression.measure(changes[:weakest] + changes[weakest + 1 :])


def _keep(
    measured: list[Intervention], incident: Incident, change: Change, current: StepContext
) -> list[Intervention]:
    """Write a channel's open interventions to the ledger, in place of those that were there."""
    ledger, channels = current.context.ledger, (current.name(change),)
    kept = [
        each._replace(owner=incident.alert, is_sure=change.is_sure)
        if each.owner in ("", incident.alert)
        else each
        for each in measured
    ]
    for owner in dict.fromkeys(each.owner for each in kept):
        ledger.alter_exclusions(
            owner, lambda each: None if (each.channels, each.end) == (channels, FOREVER) else each
        )
    ledger.exclude(*(each.as_exclusion(channels[0], current.context.grid) for each in kept))
    return kept


def _is_rezeroed(change: Change, regression: Regression, current: StepContext) -> bool:
    row = int(regression.steps.searchsorted(change.onset))
    readings = regression.values[max(row - 1, 0) : row + 1] + current.origin(change)
    is_far = abs(change.size) > 4 * regression.scale  # or it may just be passing through 0
    is_gauge = (
        current.name(change) not in current.context.site.derived
    )  # no travel is a real change
    return bool(is_gauge and is_far and is_near_zero(readings[-1], readings[0]))


def is_near_zero(reading: np.ndarray, before: np.ndarray) -> np.ndarray:
    return abs(reading) < REZEROED * abs(before)
