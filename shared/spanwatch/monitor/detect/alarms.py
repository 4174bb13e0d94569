"""Decide what the detectors' alarms mean: an old change, a new one, an echo, or a thermometer."""

import numpy as np

from spanwatch.monitor.detect import thermal_gain
from spanwatch.monitor.detect.change import Change, find_shape
from spanwatch.monitor.detect.contrasts import SLOWER, widenings
from spanwatch.monitor.detect.detectors import Detectors
from spanwatch.monitor.detect.episodes import Episodes, Scene
from spanwatch.monitor.predict.features import NEIGHBOURS
from spanwatch.monitor.predict.responses import BY_DRIVERS, VIEWS, WITH_NEIGHBOURS

SUPPORT = 0.7  # a score that is no alarm, but is named beside one
CLOSE = 0.6  # a second suspect is named if it explains this share of what the first does
FASTER = 4.0  # a drift that quickens by more than this is a further change


def new_changes(detectors: Detectors, episodes: Episodes, scene: Scene) -> list[Change]:
    """The changes behind this step's alarms that no open alert covers, most affected first."""
    scores, gains = detectors.signals["score"].copy(), detectors.gains
    changes = [
        change
        for response in np.flatnonzero(gains["beyond"] > gains["window"]).tolist()
        if (change := _changed_coefficient(response, detectors, episodes, scene))
    ]
    named = {change.response for change in changes}

    def consider(response: int, view: int, scale: int) -> Change | None:
        change = _measure(response, view, scale, detectors, scene)
        named.add(response)
        old = _continues(change, detectors, episodes, scene) or _recovers(change, scene)
        return None if old else change

    for view in VIEWS:
        for response in np.argsort(-scores[:, view], kind="stable").tolist():
            score, scale = scores[response, view], int(detectors.signals[response, view]["scale"])
            if response in named or score <= 1:
                continue
            if view == WITH_NEIGHBOURS and named & set(scene.models.neighbours(response)):
                continue  # an echo of a neighbour's change
            if not (change := consider(response, view, scale)):
                continue
            if view == BY_DRIVERS or episodes.changes(response):
                changes.append(change)
                continue
            for suspect in _suspects(response, scale, detectors, scene):
                if suspect == response:
                    changes.append(change)
                elif not episodes.changes(suspect):
                    named.add(suspect)
                    changes.append(_measure(suspect, view, scale, detectors, scene))

    for response in np.flatnonzero(scores[:, BY_DRIVERS] >= SUPPORT).tolist():
        if changes and response not in named and not episodes.changes(response):
            scale = int(detectors.signals[response, BY_DRIVERS]["scale"])
            change = _measure(response, BY_DRIVERS, scale, detectors, scene)
            changes += [change] if abs(change.onset - changes[0].onset) <= 3 else []
    return changes


def shared_changes(
    scale: int, responses: list[int], detectors: Detectors, scene: Scene
) -> list[Change]:
    ranked = sorted(responses, key=lambda response: -abs(detectors.spreads[scale, response]))
    return [_measure(response, BY_DRIVERS, scale, detectors, scene) for response in ranked]


def _suspects(response: int, scale: int, detectors: Detectors, scene: Scene) -> list[int]:
    """When a channel parts from its neighbours, any of them may be the one that moved.

    A move shows in the mover's two views and, through their coefficients, in the views of all that
    use it. Returns the one that fits what all the views say best, and a close second.
    """
    count = len(detectors.gains)
    seen, precision = np.zeros((2, count, len(VIEWS)))
    running = (detectors.signals["score"] > 0) & (scale < detectors.filters["scales"])
    running &= detectors.scales["threshold"][:, :, scale] < np.inf
    states = detectors.scales[:, :, scale][running]
    seen[running] = states["fast"] - states["slow"]
    precision[running] = (states["threshold"] * widenings(states)) ** -2.0
    fits = {}
    for suspect in (response, *scene.models.neighbours(response)):
        effect = np.zeros_like(seen)
        effect[suspect] = 1
        for user in scene.models.users_of_neighbour(suspect):
            slot = NEIGHBOURS + scene.models.neighbours(user).index(suspect)
            model = scene.models.linear[user, WITH_NEIGHBOURS]
            effect[user, WITH_NEIGHBOURS] = -model["coefficients"][slot]
        if precision[suspect, WITH_NEIGHBOURS]:
            fits[suspect] = (effect * seen * precision).sum() ** 2 / (effect**2 * precision).sum()
    ranked = sorted(fits, key=lambda suspect: -fits[suspect])[:2]
    return [suspect for suspect in ranked if fits[suspect] >= CLOSE * fits[ranked[0]]]


def _measure(response: int, view: int, scale: int, detectors: Detectors, scene: Scene) -> Change:
    state, signal = detectors.scales[response, view, scale], detectors.signals[response, view]
    span, steps = int(SLOWER * max(state["half_life"], 1)), scene.rows["step"]
    # Look back over three spans, but not past the last restart.
    readings = np.flatnonzero(np.isfinite(scene.rows["values"][:, response]))
    readings = readings[-max(detectors.filters[response, view]["count"], 2) :]
    start = min(steps.searchsorted(scene.step - 3 * span), readings[-24:][0])
    rows = scene.rows[max(start, readings[0]) :]
    contrast = state["fast"] - state["slow"]
    shape, onset, size = find_shape(*scene.models.residuals(rows, response, view), contrast)
    size = float(size if size * contrast > 0 else contrast)
    return Change(
        response=response,
        view=view,
        shape=shape,
        onset=onset,
        span=span,
        size=size,
        peak=size,
        smallest=abs(size) / max(float(signal["score"]), 0.1),
        score=float(signal["score"]),
        last_alarm=scene.step,
        away_until=scene.step,
    )


def _continues(new: Change, detectors: Detectors, episodes: Episodes, scene: Scene) -> bool:
    """Whether an open alert covers this alarm: the same change going on, or its way back."""
    if not (earlier := episodes.changes(new.response)):
        return False
    (episode, old), grid = earlier[-1], scene.context.grid
    recent = scene.step - old.last_alarm <= grid.steps(24, at_least=6) and (
        scene.step - old.onset <= 3 * max(grid.steps(24, at_least=6), old.span)
    )
    unbroken = old.shape == "drift" or new.onset - old.last_alarm <= 2 * old.span
    pace, old_pace = (change.size / (scene.step + 1 - change.onset) for change in (new, old))
    going_on = unbroken and 0 < pace / old_pace <= FASTER
    coming_back = any(
        new.size * change.peak < 0
        and abs(change.present_size(scene.models, scene.rows, 3, grid)) < abs(change.peak)
        for _, change in earlier
        if change.shape != "thermal_coefficient"
        and (change.score >= 1 or change is episode.changes[0])
    )
    # With a changed coefficient, every swing of the weather looks like a step.
    gain = detectors.gains[new.response]
    lost = max((abs(c.peak) for _, c in earlier if c.shape == "thermal_coefficient"), default=0.0)
    young = scene.step - old.onset <= 7 * grid.steps(24, at_least=12)
    if young and thermal_gain.correlation(gain) > thermal_gain.LEAST_CORRELATION:
        lost = max(lost, abs(gain["gain"]))
    weather = abs(new.size) < 2 * lost * _predicted_swing(new, scene)
    only_named = old.score < 1 and old is not episode.changes[0]  # it has raised no alarm itself
    if not (recent or weather or coming_back or (going_on and not only_named)):
        return False
    old.last_alarm = scene.step
    episodes.mark_restart(episode, old, scene)
    if not (weather or coming_back):
        episodes.check_growth(episode, old, scene)
    detectors.restart(new.response)
    return True


def _recovers(change: Change, scene: Scene) -> bool:
    """Whether the channel is only coming back from a swing that was too slight to report."""
    excursion = change.excursion(scene.models, scene.rows, scene.context.grid)
    return abs(excursion + change.size) < abs(excursion) - abs(change.size) / 2


def _predicted_swing(change: Change, scene: Scene) -> float:
    rows = scene.rows[scene.rows["step"].searchsorted(change.onset - change.span) :]
    steps, residuals = scene.models.residuals(rows, change.response, BY_DRIVERS)
    values = rows["values"][rows["step"].searchsorted(steps), change.response]
    return float(np.ptp(values - residuals)) if len(steps) else 0.0


def _changed_coefficient(
    response: int, detectors: Detectors, episodes: Episodes, scene: Scene
) -> Change | None:
    """A new change, unless one is open for it. What was first taken for a step is renamed."""
    tracker, earlier = detectors.gains[response], episodes.changes(response)
    gain, threshold = float(tracker["gain"]), float(tracker["threshold"])
    window = scene.context.grid.steps(24, at_least=12)
    tracker["beyond"] = 0
    if any(change.shape == "thermal_coefficient" for _, change in earlier):
        return None
    for episode, change in earlier:
        if scene.step - change.onset <= 7 * window:
            change.view = BY_DRIVERS
            change.reshape("thermal_coefficient", gain, threshold)
            episodes.revise(episode, scene)
            return None
    return Change(
        response=response,
        view=BY_DRIVERS,
        shape="thermal_coefficient",
        onset=scene.step - 2 * window,
        span=window,
        size=gain,
        peak=gain,
        smallest=threshold,
        score=abs(gain) / threshold,
        last_alarm=scene.step,
        away_until=scene.step,
    )
