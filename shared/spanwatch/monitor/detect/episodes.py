"""Structural alerts: one for each event, open until its channels return or an operator says so."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from spanwatch.common.compiled import Record
from spanwatch.common.grid import FOREVER
from spanwatch.monitor.context import Context
from spanwatch.monitor.detect import explain
from spanwatch.monitor.detect.change import Change
from spanwatch.monitor.ledger.exclusions import Exclusion
from spanwatch.monitor.predict.arima import HORIZONS
from spanwatch.monitor.predict.responses import BY_DRIVERS, VIEWS, Responses
from spanwatch.site.wording import amount, listed, located, when


class Scene(NamedTuple):
    """What the structural stages look at in one step."""

    context: Context
    step: int
    models: Responses
    rows: np.ndarray

    def name(self, change: Change) -> str:
        return self.context.site.names[self.models.channels[change.response]]


@dataclass
class Episode:
    alert: str
    changes: list[Change]  # most affected first; none for an impact that has left no offset yet
    onset: int
    raised: int
    jolts: tuple[str, ...] = ()  # the evidence of an impact
    jolted: tuple[str, ...] = ()  # and its channels
    set_aside: list[Change] = field(default_factory=list)  # by a command, which may be undone
    is_whole: bool = True  # else a site edit took one of its changes away, and the alert must stay


@dataclass
class Episodes:
    open: list[Episode] = field(default_factory=list)
    closed_by_people: list[Episode] = field(default_factory=list)  # while that can be undone

    def changes(self, response: int) -> list[tuple[Episode, Change]]:
        """The response's open changes, oldest first."""
        pairs = [(e, c) for e in self.open for c in e.changes if c.response == response]
        return sorted(pairs, key=lambda pair: pair[1].onset)

    def report(self, changes: list[Change], scene: Scene) -> None:
        """Raise an alert, or add the changes to the open one for the same event."""
        context, step = scene.context, scene.step
        onset, responses = changes[0].onset, {change.response for change in changes}
        for change in changes:
            change.told, change.paged = change.size, abs(change.size)
        for episode in self.open:
            doubt = max(3, (step - onset) // 2, (episode.raised - episode.onset) // 2)
            apart = responses.isdisjoint(change.response for change in episode.changes)
            if apart and abs(onset - episode.onset) <= doubt:
                episode.changes += changes
                break
        else:
            fields = explain.describe(changes, context, scene.models)
            alert = context.ledger.open(
                category="structural",
                severity=explain.severity(changes),
                raised=context.grid.end(step),
                **fields,
            )
            self.open.append(episode := Episode(alert, changes, onset, step))
        last_rank = max(change.rank for change in (*episode.changes, *episode.set_aside))
        for change in changes:
            change.rank = last_rank = last_rank + 1
            # Start early: a change is often under way before it can be seen.
            early = max((step - change.onset) // 4, context.grid.steps(36))
            start, settled = map(context.grid.instant, (change.onset - early, change.onset + 1))
            channel = (scene.name(change),)
            context.ledger.exclude(
                Exclusion(episode.alert, "excluded", channel, start, FOREVER, settled)
            )
            self.mark_restart(episode, change, scene)
            self.set_healthy_level(change.response, scene)
        self.revise(episode, scene)

    def report_impact(self, swings: dict[int, float], context: Context, step: int) -> None:
        """Several channels jumped at once; `swings` has the largest, for its habits, first."""
        site, grid = context.site, context.grid
        if any(step - episode.onset <= 3 for episode in self.open):
            return
        names = [site.names[index] for index in swings]
        units = [site.channels[name].unit for name in names]
        places, sizes = [located(site, name) for name in names], list(swings.values())
        jolts = tuple(
            f"{place}: a swing of {amount(size, unit)} within one step."
            for place, size, unit in zip(places, sizes, units, strict=True)
        )
        alert = context.ledger.open(
            category="structural",
            type="impact",
            severity="critical",
            channels=tuple(names),
            onset=grid.start(step),
            raised=grid.end(step),
            size=sizes[0],
            unit=units[0],
            summary=(
                f"{listed(places)} jumped together on {when(grid.start(step))}, "
                "each by more than twice anything seen before."
            ),
            evidence=jolts,
            advice="Look for a strike, fracture or abnormal load; then for a surge at the logger.",
        )
        self.open.append(Episode(alert, [], step, step, jolts, tuple(names)))

    def revise(self, episode: Episode, scene: Scene) -> None:
        """Give the alert its changes' present sizes. One that has doubled pages again."""
        ledger, changes = scene.context.ledger, episode.changes
        for change in changes:
            change.told = change.size
        fields, worse = _describe(episode, scene), any(change.has_doubled for change in changes)
        if not episode.jolts and ledger.alerts[episode.alert].severity != "critical":
            fields["severity"] = explain.severity(changes)
        for change in changes if worse else ():
            change.paged = max(change.paged, abs(change.size))
        ledger.revise(episode.alert, scene.context.grid.end(scene.step), worse, **fields)
        thermal = [(scene.name(c),) for c in changes if c.shape == "thermal_coefficient"]
        ledger.alter_exclusions(
            episode.alert, lambda each: replace(each, new_coefficient=each.channels in thermal)
        )

    def check_growth(self, episode: Episode, change: Change, scene: Scene) -> None:
        """A further alarm need not wait for the next review, which goes by a day's readings."""
        size = change.present_size(scene.models, scene.rows, 3, scene.context.grid)
        if change.shape != "thermal_coefficient" and replace(change, size=size).has_doubled:
            change.size = size
            change.peak = max(change.peak, size, key=abs)
            self.revise(episode, scene)

    def review(self, scene: Scene, gains: np.ndarray) -> list[int]:
        """Measure every open change again. Returns the responses whose alerts have cleared."""
        released = []
        for episode in list(self.open):
            back = [_has_returned(c, episode, scene, gains[c.response]) for c in episode.changes]
            for change, is_back in list(zip(episode.changes, back, strict=True))[1:]:
                if is_back and change.score < 1 and not back[0]:
                    released.append(self._acquit(episode, change, scene))
            if back and all(back) and not episode.jolts:  # only a person can clear an impact
                released += self.end(episode, scene)
            elif back:
                first = episode.changes[0]
                is_outdated = abs(first.size - first.told) > 0.25 * abs(first.told)
                if is_outdated or any(change.has_doubled for change in episode.changes):
                    self.revise(episode, scene)
        return released

    def obey(self, scene: Scene) -> list[int]:
        """Follow just what the commands that stand leave open. Returns the responses affected."""
        ledger, affected = scene.context.ledger, []
        everything = sorted([*self.open, *self.closed_by_people], key=lambda each: each.raised)
        undoable = {alert for decision in ledger.undoable.values() for alert in decision.alerts}
        self.open, self.closed_by_people = [], []
        for episode in everything:
            before, is_aside = episode.changes, partial(ledger.is_set_aside, episode.alert)
            changes = sorted([*before, *episode.set_aside], key=lambda change: change.rank)
            episode.changes = [change for change in changes if not is_aside(scene.name(change))]
            episode.set_aside = [change for change in changes if change not in episode.changes]
            affected += [c.response for c in changes if (c in before) != (c in episode.changes)]
            if episode.changes or not all(map(is_aside, episode.jolted)):
                self.open.append(episode)
                fields, named = _describe(episode, scene), ledger.alerts[episode.alert].channels
                if fields.get("channels", named) != named:
                    ledger.revise(episode.alert, scene.context.grid.end(scene.step), **fields)
            elif episode.alert in undoable:
                self.closed_by_people.append(episode)
        return affected

    def end(self, episode: Episode, scene: Scene) -> list[int]:
        """Its channels have returned. Gives their responses."""
        ledger, grid = scene.context.ledger, scene.context.grid
        now = grid.instant(scene.step + 1)
        self.open.remove(episode)
        if episode.is_whole:
            ledger.end(episode.alert, grid.end(scene.step), "the channels have returned")
        ledger.alter_exclusions(episode.alert, lambda each: replace(each, end=min(each.end, now)))
        # What was slight, or came with new weather, and has gone by itself was the bridge's habit.
        if all(change.in_new_weather or not change.serious for change in episode.changes):
            _drop_exclusions(episode, episode.changes, scene)
        for change in episode.changes:
            self.mark_restart(episode, change, scene)
            self.set_healthy_level(change.response, scene)
        return [change.response for change in episode.changes]

    def _acquit(self, episode: Episode, change: Change, scene: Scene) -> int:
        """Let go of a channel that was only named beside another, and has not moved."""
        episode.changes.remove(change)
        _drop_exclusions(episode, [change], scene)
        self.set_healthy_level(change.response, scene)
        self.revise(episode, scene)
        return change.response

    def mark_restart(self, episode: Episode, change: Change, scene: Scene) -> None:
        now, channel = scene.context.grid.instant(scene.step + 1), (scene.name(change),)
        scene.context.ledger.exclude(Exclusion(episode.alert, "restart", channel, now, now))

    def set_healthy_level(self, response: int, scene: Scene) -> None:
        """Hold the response's expected value where it was before its oldest open change."""
        changes, models = self.changes(response), scene.models
        for view in VIEWS:
            level = np.nan
            if changes:
                level = changes[0][1].healthy_level(models, scene.rows, view, scene.context.grid)
                level = models.arima[response, view]["level"] if np.isnan(level) else level
            models.views["healthy_level"][response, view] = level


def _describe(episode: Episode, scene: Scene) -> dict[str, Any]:
    """An impact stays one, whatever offsets it turns out to have left."""
    context = scene.context
    fields = explain.describe(episode.changes, context, scene.models) if episode.changes else {}
    if not (episode.is_whole or episode.jolts):  # it goes on naming the channel that was lost
        return {"evidence": fields["evidence"]}
    if not episode.jolts:
        return fields
    jolted = [
        name for name in episode.jolted if not context.ledger.is_set_aside(episode.alert, name)
    ]
    return {
        "channels": tuple(dict.fromkeys([*jolted, *fields.get("channels", ())])),
        "evidence": episode.jolts + fields.get("evidence", ()),
    }


def _drop_exclusions(episode: Episode, changes: list[Change], scene: Scene) -> None:
    gone = [(scene.name(change),) for change in changes]
    scene.context.ledger.alter_exclusions(
        episode.alert, lambda each: None if each.channels in gone else each
    )


def _has_returned(change: Change, episode: Episode, scene: Scene, tracker: Record) -> bool:
    """Measure a change again, and say whether it has been back for long enough."""
    models, rows, grid = scene.models, scene.rows, scene.context.grid
    length = max(change.span // 4, grid.steps(24, at_least=6))
    horizon = min((scene.step - change.onset).bit_length(), HORIZONS - 1)
    wander = models.arima[change.response]["half_widths"][:, horizon]
    change.in_new_weather |= bool(models.views[change.response, BY_DRIVERS]["novelty"] > 1)
    size = change.present_size(models, rows, length, grid)
    if np.isnan(size) or scene.step - rows["step"][-1] >= length:
        return change.follow(np.nan, np.inf, scene.step, grid)

    if change.shape == "thermal_coefficient":
        lively = tracker["predicted_power"] > 0.25 * tracker["usual_power"] > 0
        back = change.follow(float(tracker["gain"]) if lively else np.nan, 0, scene.step, grid)
        if not back or abs(size) <= 2 * wander[BY_DRIVERS]:
            return back
        # It moves freely again, but about another position.
        change.reshape("step", size, float(2 * wander[BY_DRIVERS]))
    elif not change.serious:
        size = min(size, size + change.excursion(models, rows, grid), key=abs)
    if change.view != BY_DRIVERS:  # agreeing with damaged neighbours is no return
        alone = replace(change, view=BY_DRIVERS).present_size(models, rows, length, grid)
        others = set(models.neighbours(change.response))
        if change is episode.changes[0] or change.score >= 1 or abs(change.peak) < wander[0]:
            others -= {partner.response for partner in episode.changes}
        damaged = models.alerted[list(others)].any()
        size = alone if damaged or alone * np.sign(change.peak) > wander[BY_DRIVERS] else size
    return change.follow(size, wander[change.view], scene.step, grid)
