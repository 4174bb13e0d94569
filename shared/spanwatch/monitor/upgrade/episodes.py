"""Version 1's episodes as incidents, measured by the present model without telling anyone."""

import copy
from dataclasses import replace

import numpy as np

from spanwatch.common.compiled import fitting_alone
from spanwatch.common.grid import FOREVER
from spanwatch.monitor.archive import Json
from spanwatch.monitor.constants import SURELY
from spanwatch.monitor.context import Context
from spanwatch.monitor.detect.diagnosis import TRIED, as_found, diagnose
from spanwatch.monitor.incidents.change import Change
from spanwatch.monitor.incidents.incident import Incident, StepContext
from spanwatch.monitor.ledger.exclusions import Exclusion
from spanwatch.monitor.predict.interventions import Intervention
from spanwatch.monitor.predict.predictor import Step
from spanwatch.monitor.predict.regression import Regression
from spanwatch.monitor.structure import Structure
from spanwatch.monitor.upgrade.ledger import was_closed_by_a_person

MOST_TURNS = 4  # that are sought in a channel's course since its alert began
PLAIN = 2 * SURELY  # standard errors of a turn; the filter follows a fainter one by itself


def take_over_episodes(state: Json, structure: Structure, step: Step) -> None:
    """Those that are open, and those that an undo would reopen."""
    ledger, current = (
        step.context.ledger,
        structure.step_context(step.context, step.number, step.statistics),
    )
    incidents = structure.incidents.open = _incidents(state, current)
    for incident in incidents:
        ledger.alter_exclusions(incident.alert, lambda _: None)
        ledger.exclude(*(_intervention(incident, change, current) for change in incident.changes))

    # Measure in a copy of the ledger, in which no command has closed them.
    draft, followed = copy.deepcopy(ledger), {incident.alert for incident in incidents}
    draft.decisions = {n: d for n, d in draft.decisions.items() if followed.isdisjoint(d.alerts)}
    draft.exclude()
    drafting = step._replace(context=Context(step.context.site, step.context.grid, draft))
    for response in sorted({change.response for each in incidents for change in each.changes}):
        _measure(structure, drafting, response)
    for incident in incidents:
        ledger.alter_exclusions(incident.alert, lambda _: None)
        ledger.exclude(*(each for each in draft.exclusions if each.owner == incident.alert))
        for change in incident.changes:
            change.told, change.paged = change.size, abs(change.peak)
        incident.is_regraded = incident.severity(current) != ledger.alerts[incident.alert].severity
    structure.incidents.obey(current)
    ledger.take_changes()


def _incidents(state: Json, current: StepContext) -> list[Incident]:
    """A command took changes out of an episode, and kept a copy of it as it had been."""
    ledger, alerts = current.context.ledger, state["context"]["book"]["alerts"]
    present = {e["alert"]: e for e in state["pipeline"]["structure"]["episodes"]["open"]}
    earlier = [e for done in state["operations"]["done"].values() for e in done["episodes"]]
    closed = {name for name, alert in alerts.items() if was_closed_by_a_person(alert)}
    incidents: dict[str, Incident] = {}
    for old in (*earlier, *present.values()):
        if (alert := old["alert"]) not in present and alert not in closed:
            continue
        jolts = tuple(old["jolts"])
        jolted = ledger.alerts[alert].channels if jolts else ()
        new = Incident(alert, [], old["onset"], old["raised"], jolts, jolted)
        incident = incidents.setdefault(alert, new)
        changes = {change.response: change for change in incident.changes}
        for each in old["changes"]:
            kept = {name: each[name] for name in ("response", "view", "shape", "onset", "size")}
            peak = 0.0 if each["shape"] == "thermal_coefficient" else each["peak"]  # was a share
            change = Change(**kept, peak=peak, is_sure=True, is_shared=each["score"] < 1)
            if old is present.get(alert) or ledger.is_set_aside(alert, current.name(change)):
                changes[change.response] = change
        incident.changes = [replace(c, rank=rank) for rank, c in enumerate(changes.values())]
    return list(incidents.values())


def _intervention(incident: Incident, change: Change, current: StepContext) -> Exclusion:
    """A first guess, from the size that version 1 last gave it."""
    size = (
        change.size / (current.step + 1 - change.onset) if change.shape == "drift" else change.size
    )
    found = max(incident.raised, change.onset)
    guess = Intervention(
        change.shape, change.onset, size, found, FOREVER, incident.alert, current.step
    )
    return guess.as_exclusion(current.name(change), current.context.grid)


def _measure(structure: Structure, step: Step, response: int) -> None:
    """Version 1 kept one shape for a change, though it may since have grown, stopped or gone."""
    context, incidents = step.context, structure.incidents
    current = structure.step_context(context, step.number, step.statistics)
    own = [(i, c) for i in incidents.open for c in i.changes if c.response == response]
    own.sort(key=lambda pair: pair[1].onset)
    since, view = own[0][1].onset, own[0][1].view
    for turns in range(MOST_TURNS + 1):
        structure.responses.schedule.regrow(response)
        structure.responses.refit(step, response)
        with fitting_alone():
            if not (regression := structure.regression(step, response, view, since)):
                return
            for incident, change in own:
                incidents.review(incident, change, regression, current)
            found = [*_largest_jumps(regression, since), diagnose(regression, "drift", since)]
            evidence = regression.evidence(found, regression.open)
        turn = found[evidence.argmax()]
        if evidence.max() < PLAIN or turns == MOST_TURNS:
            break
        incident, change = max(own, key=lambda pair: pair[1].onset * (pair[1].onset <= turn.onset))
        unmeasured = replace(change, shape=turn.shape, onset=turn.onset, size=0.0)
        context.ledger.exclude(_intervention(incident, unmeasured, current))
    structure.responses.schedule.regrow(response)


def _largest_jumps(regression: Regression, since: int) -> list[Intervention]:
    """A search by ever finer onsets can pass over a sharp step in a long period."""
    onsets = regression.steps[:-1] + 1
    jumps = abs(np.diff(regression.residuals())) * (onsets >= since)
    largest = onsets[np.argsort(-jumps, kind="stable")[:TRIED]]
    return [as_found(regression, "step", onset) for onset in largest[largest >= since].tolist()]
