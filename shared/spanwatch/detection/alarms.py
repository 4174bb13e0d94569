"""Decide what the detectors' alarms mean: an old change, a new one, an echo, or a thermometer."""

import numpy as np

from spanwatch.detection import thermal_gain
from spanwatch.detection.change import Change, find_shape
from spanwatch.detection.contrasts import SLOWER
from spanwatch.detection.detectors import Detectors
from spanwatch.detection.episodes import Episodes, Scene
from spanwatch.models.responses import BY_DRIVERS, WITH_NEIGHBOURS

SUPPORT = 0.7  # a score that is no alarm, but is named beside one
FASTER = 4.0  # a drift that quickens by more than this is a further change


def new_changes(detectors: Detectors, episodes: Episodes, scene: Scene) -> list[Change]:
    """The changes behind this step's alarms that no open alert covers, most affected first."""
    scores, gains = detectors.signals["score"], detectors.gains
    changes = [
        change
        for response in np.flatnonzero(gains["beyond"] > gains["window"]).tolist()
        if (change := _changed_coefficient(response, detectors, episodes, scene))
    ]
    if scores.max() <= 1:
        return changes

    # A change in one channel also shows in those that use it; the drivers' view breaks the tie.
    strength = scores.max(axis=1) + scores[:, BY_DRIVERS] / 2
    taken = {change.response for change in changes}
    for response in np.argsort(-strength, kind="stable").tolist():
        view = int(scores[response].argmax())
        signal = detectors.signals[response, view]
        if signal["score"] < SUPPORT or response in taken:
            continue
        if scores[response, BY_DRIVERS] > 1 or _is_echo(response, changes, scene):
            view, signal = BY_DRIVERS, detectors.signals[response, BY_DRIVERS]
        supports = changes and signal["score"] >= SUPPORT and not episodes.changes(response)
        if signal["score"] > 1 or supports:
            change = _measure(response, view, int(signal["scale"]), detectors, scene)
            if change.score <= 1 and abs(change.onset - changes[0].onset) > 3:
                continue
            if not (_continues(change, detectors, episodes, scene) or _recovers(change, scene)):
                changes.append(change)

    # Of two channels that part from each other, either may be the one that moved.
    if changes and changes[0].view == WITH_NEIGHBOURS:
        for other in scene.models.neighbours(changes[0].response):
            signal = detectors.signals[other, WITH_NEIGHBOURS]
            twin = (
                signal["scale"] == detectors.signals[changes[0].response, WITH_NEIGHBOURS]["scale"]
            )
            named = any(change.response == other for change in changes) or episodes.changes(other)
            if signal["score"] > 0.6 * changes[0].score and not named and twin:
                changes.append(_measure(other, WITH_NEIGHBOURS, signal["scale"], detectors, scene))
    return changes


def shared_changes(
    scale: int, responses: list[int], detectors: Detectors, scene: Scene
) -> list[Change]:
    ranked = sorted(responses, key=lambda response: -abs(detectors.spreads[scale, response]))
    return [_measure(response, BY_DRIVERS, scale, detectors, scene) for response in ranked]


def _is_echo(response: int, changes: list[Change], scene: Scene) -> bool:
    return any(change.response in scene.models.neighbours(response) for change in changes)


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
    )
    # With a changed coefficient, every swing of the weather looks like a step.
    gain = detectors.gains[new.response]
    lost = max((abs(c.peak) for _, c in earlier if c.shape == "thermal_coefficient"), default=0.0)
    if thermal_gain.correlation(gain) > thermal_gain.LEAST_CORRELATION:
        lost = max(lost, abs(gain["gain"]))
    weather = abs(new.size) < 2 * lost * _predicted_swing(new, scene)
    if not (recent or weather or coming_back or going_on):
        return False
    old.last_alarm = scene.step
    episodes.mark_restart(episode, old, scene)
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
            change.shape, change.view, change.smallest = (
                "thermal_coefficient",
                BY_DRIVERS,
                threshold,
            )
            change.size = change.peak = gain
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
