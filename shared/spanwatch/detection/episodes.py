"""Structural alerts: one for each event, open until its channels return or an operator says so."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from spanwatch.compiled import Record
from spanwatch.context import Context
from spanwatch.detection import explain
from spanwatch.detection.change import Change
from spanwatch.grid import FOREVER
from spanwatch.models.arima import HORIZONS
from spanwatch.models.responses import BY_DRIVERS, VIEWS, Responses
from spanwatch.stretches import Stretch
from spanwatch.wording import amount, listed, located, when


class Scene(NamedTuple):
    """What the structural stages look at in one step."""

    context: Context
    step: int
    models: Responses
    rows: np.ndarray


@dataclass
class Episode:
    alert: str
    changes: list[Change]  # most affected first; none for an impact that has left no offset yet
    onset: int
    raised: int
    reported_size: float = 0.0
    jolts: tuple[str, ...] = ()  # the evidence of an impact


@dataclass
class Episodes:
    open: list[Episode] = field(default_factory=list)

    def changes(self, response: int) -> list[tuple[Episode, Change]]:
        """The response's open changes, oldest first."""
        pairs = [(e, c) for e in self.open for c in e.changes if c.response == response]
        return sorted(pairs, key=lambda pair: pair[1].onset)

    def report(self, changes: list[Change], scene: Scene) -> None:
        """Raise an alert, or add the changes to the open one for the same event."""
        context, step = scene.context, scene.step
        onset, responses = changes[0].onset, {change.response for change in changes}
        for episode in self.open:
            doubt = max(3, (step - onset) // 2, (episode.raised - episode.onset) // 2)
            apart = responses.isdisjoint(change.response for change in episode.changes)
            if apart and abs(onset - episode.onset) <= doubt:
                episode.changes += changes
                break
        else:
            fields = explain.describe(changes, context, scene.models)
            alert = context.book.open(
                category="structural", raised=context.grid.end(step), **fields
            )
            self.open.append(episode := Episode(alert, changes, onset, step))
        for change in changes:
            channel = [int(scene.models.channels[change.response])]
            # Start early: a change is often under way before it can be seen.
            early = max((step - change.onset) // 4, context.grid.steps(36))
            start = context.grid.instant(change.onset - early)
            context.stretches.all.append(
                Stretch(episode.alert, "unlearnt", channel, start, FOREVER)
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
        alert = context.book.open(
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
            evidence=tuple(
                f"{place}: a swing of {amount(size, unit)} within one step."
                for place, size, unit in zip(places, sizes, units, strict=True)
            ),
            advice="Look for a strike, fracture or abnormal load; then for a surge at the logger.",
        )
        self.open.append(Episode(alert, [], step, step, jolts=context.book.alerts[alert].evidence))

    def revise(self, episode: Episode, scene: Scene) -> None:
        book = scene.context.book
        episode.reported_size = episode.changes[0].size
        fields, alert = (
            explain.describe(episode.changes, scene.context, scene.models),
            episode.alert,
        )
        if episode.jolts:
            earlier = book.alerts[alert]
            fields = {
                "channels": tuple(dict.fromkeys(earlier.channels + fields["channels"])),
                "evidence": episode.jolts + fields["evidence"],
            }
        elif book.alerts[alert].severity == "critical":
            del fields["severity"]
        book.revise(alert, **fields)

    def review(self, scene: Scene, gains: np.ndarray) -> list[int]:
        """Measure every open change again. Returns the responses whose alerts have cleared."""
        released = []
        for episode in list(self.open):
            back = [_has_returned(c, episode, scene, gains[c.response]) for c in episode.changes]
            for change, is_back in list(zip(episode.changes, back, strict=True))[1:]:
                if is_back and change.score < 1 and not back[0]:
                    released.append(self._acquit(episode, change, scene))
            if back and all(back) and not episode.jolts:  # only a person can clear an impact
                released += self._clear(episode, scene)
            elif back and abs(episode.changes[0].size / episode.reported_size - 1) > 0.25:
                self.revise(episode, scene)
        return released

    def _acquit(self, episode: Episode, change: Change, scene: Scene) -> int:
        """Let go of a channel that was only named beside another, and has not moved."""
        episode.changes.remove(change)
        stretches, channel = scene.context.stretches, [int(scene.models.channels[change.response])]
        stretches.all = [
            s for s in stretches.all if (s.owner, s.channels) != (episode.alert, channel)
        ]
        self.set_healthy_level(change.response, scene)
        self.revise(episode, scene)
        return change.response

    def _clear(self, episode: Episode, scene: Scene) -> list[int]:
        context, now = scene.context, scene.context.grid.instant(scene.step + 1)
        self.open.remove(episode)
        context.book.clear(
            episode.alert, context.grid.end(scene.step), "the channels have returned"
        )
        for stretch in context.stretches.owned_by(episode.alert):
            stretch.end = min(stretch.end, now)
        # What was slight, or came with new weather, and has gone by itself was the bridge's habit.
        if all(change.in_new_weather or not change.serious for change in episode.changes):
            context.stretches.remove(episode.alert, "unlearnt", "restart")
        for change in episode.changes:
            self.mark_restart(episode, change, scene)
            self.set_healthy_level(change.response, scene)
        return [change.response for change in episode.changes]

    def mark_restart(self, episode: Episode, change: Change, scene: Scene) -> None:
        channel = [int(scene.models.channels[change.response])]
        now = scene.context.grid.instant(scene.step + 1)
        scene.context.stretches.all.append(Stretch(episode.alert, "restart", channel, now, now))

    def set_healthy_level(self, response: int, scene: Scene) -> None:
        """Hold the response's expected value where it was before its oldest open change."""
        changes, models = self.changes(response), scene.models
        for view in VIEWS:
            level = np.nan
            if changes:
                level = changes[0][1].healthy_level(models, scene.rows, view, scene.context.grid)
                level = models.arima[response, view]["level"] if np.isnan(level) else level
            models.views["healthy_level"][response, view] = level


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
        change.shape, change.peak, change.smallest = "step", size, float(2 * wander[BY_DRIVERS])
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
