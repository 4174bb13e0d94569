"""Put a structural change into words that an engineer can act on."""

from typing import Any

from spanwatch.alerts import Severity
from spanwatch.monitor.context import Context
from spanwatch.monitor.detect.change import Change
from spanwatch.monitor.predict.responses import BY_DRIVERS, Responses
from spanwatch.site.wording import amount, listed, located, when

_FIRST_CHECK = {
    "displacement": "the bearings and joint for debris, damage or lost travel",
    "strain": "the member for cracking, loose connections and new load",
    "tilt": "the pier and its foundation for scour or settlement",
    "crack": "the crack itself, against its last measured width",
    "frequency": "the supports, cables and main members for lost stiffness or added mass",
    "force": "the cable or tendon and its anchorages",
    "acceleration": "the surfacing, joints and dampers",
    "other": "the structure",
}


def describe(changes: list[Change], context: Context, models: Responses) -> dict[str, Any]:
    """An alert's fields for one event, whose most affected channel comes first."""
    site, first = context.site, changes[0]
    names = [site.names[models.channels[change.response]] for change in changes]
    channel, onset = site.channels[names[0]], context.grid.start(first.onset)
    place, others = located(site, names[0]), [located(site, name) for name in names[1:]]
    size, unit = _size(first, channel.unit, models)
    direction = "up" if size > 0 else "down"
    if first.shape == "thermal_coefficient":
        before = models.linear[first.response, BY_DRIVERS]["per_degree"]
        summary = (
            f"{place} has made {max(1 + first.told, 0):.0%} of its usual thermal movement since "
            f"{when(onset)}: {amount(before + size, unit)}, against {amount(before, unit)} before."
        )
    else:
        verb, joint = ("stepped", "on") if first.shape == "step" else ("has drifted", "since")
        summary = (
            f"{place} {verb} {direction} by {amount(abs(size), unit)} {joint} {when(onset)}, "
            "which temperature and traffic do not explain."
        )

    advice = f"Inspect {_FIRST_CHECK[channel.kind]} at {channel.location or names[0]}."
    if others:
        summary += f" Also affected: {listed(others)}."
    elif first.shape == "step":
        summary += " No neighbour confirms it, so it may be a knocked gauge."
        advice = f"Check the gauge's fixing and any recent work near it. {advice}"
    return {
        "type": first.shape,
        "channels": tuple(names),
        "onset": onset,
        "size": size,
        "unit": unit,
        "summary": summary,
        "evidence": _evidence(changes, names, context, models),
        "advice": advice,
    }


def severity(changes: list[Change]) -> Severity:
    return "critical" if len(changes) >= 3 or any(c.serious for c in changes) else "warning"


def _size(change: Change, unit: str, models: Responses) -> tuple[float, str]:
    if change.shape != "thermal_coefficient":
        return float(change.told), unit
    per_degree = models.linear[change.response, BY_DRIVERS]["per_degree"]
    return float(change.told * per_degree), f"{unit}/°C"


def _evidence(
    changes: list[Change], names: list[str], context: Context, models: Responses
) -> tuple[str, ...]:
    site, lines = context.site, []
    for change, name in zip(changes[:20], names, strict=False):
        size, unit = _size(change, site.channels[name].unit, models)
        against = "the weather and traffic"
        if change.view != BY_DRIVERS and (neighbours := models.neighbours(change.response)):
            against = listed([site.names[models.channels[other]] for other in neighbours], 4)
        times = abs(change.peak) / change.smallest
        weight = (
            f"it has reached {times:.1f} times its threshold"
            if times >= 1
            else "too little to alert alone"
        )
        signed = "+" * (size > 0) + amount(size, unit)
        lines.append(f"{located(site, name)}: {signed} against {against}; {weight}.")
    if all(change.score < 1 for change in changes):
        lines.append("Too small in any one channel, but together far beyond their usual pattern.")
    model, view = (part[changes[0].response, BY_DRIVERS] for part in (models.linear, models.views))
    if not model["thermometer_count"]:
        lines.append("No thermometer was available, so the weather could not be allowed for.")
    elif view["novelty"]:
        lines.append(
            f"The model has not seen this weather: {view['temperature']:.1f} °C, against "
            f"{model['coldest']:.1f} to {model['warmest']:.1f} °C. Its threshold was widened."
        )
    onset = context.grid.end(changes[0].onset)
    for event in site.events:
        if event.start <= onset <= event.end and names[0] in (event.channels or names):
            lines.append(f"It began during a logged event: {event.what or when(event.start)}.")
    return tuple(lines)
