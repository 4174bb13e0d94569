"""Put a structural change into words that an engineer can act on."""

from typing import Any

from spanwatch.monitor.incidents.advice import allowed_for, doubt, inspection
from spanwatch.monitor.incidents.change import Change
from spanwatch.monitor.incidents.incident import Incident, StepContext
from spanwatch.monitor.predict.training import BY_DRIVERS
from spanwatch.site.wording import amount, counted, listed, located, when


def describe(incident: Incident, current: StepContext) -> dict[str, Any]:
    """An alert's fields. An impact stays one, whatever offsets it turns out to have left."""
    fields = _describe(incident, current) if incident.changes else {}
    if not (incident.is_whole or incident.jolts):  # it goes on naming the channel that was lost
        return {"evidence": fields["evidence"]}
    if not incident.jolts:
        return fields
    ledger = current.context.ledger
    jolted = [name for name in incident.jolted if not ledger.is_set_aside(incident.alert, name)]
    return {
        "channels": tuple(dict.fromkeys([*jolted, *fields.get("channels", ())])),
        "evidence": incident.jolts + fields.get("evidence", ()),
    }


def describe_impact(swings: dict[int, float], current: StepContext) -> dict[str, Any]:
    site, onset = current.context.site, current.context.grid.start(current.step)
    names = [site.names[index] for index in swings]
    units = [site.channels[name].unit for name in names]
    places, sizes = [located(site, name) for name in names], list(swings.values())
    return {
        "type": "impact",
        "severity": "critical",
        "channels": tuple(names),
        "onset": onset,
        "raised": current.context.grid.end(current.step),
        "size": sizes[0],
        "unit": units[0],
        "summary": (
            f"{listed(places)} jumped together on {when(onset)}, "
            "each by more than twice anything seen before."
        ),
        "evidence": tuple(
            f"{place}: a swing of {amount(size, unit)} within one step."
            for place, size, unit in zip(places, sizes, units, strict=True)
        ),
        "advice": "Look for a strike, fracture or abnormal load; then for a surge at the logger.",
    }


def _describe(incident: Incident, current: StepContext) -> dict[str, Any]:
    changes = incident.changes
    site, first, names = current.context.site, changes[0], [current.name(each) for each in changes]
    onset = current.context.grid.start(min(first.onset, incident.raised))
    place, others = located(site, names[0]), [located(site, name) for name in names[1:]]
    size, unit = _size(first, current)
    is_rezeroed = all(each.is_rezeroed for each in changes) and names[0] not in site.derived
    direction = "up" if size > 0 else "down"
    advice = inspection(site, names[0])
    if first.shape == "thermal_coefficient":
        before = current.responses.inputs["per_degree"][first.response]
        summary = (
            f"{place} has made {max(1 + first.told, 0):.0%} of its usual thermal movement since "
            f"{when(onset)}: {amount(before + size, unit)}, against {amount(before, unit)} before."
        )
    elif is_rezeroed:
        summary = (
            f"{place} went {direction} by {amount(abs(size), unit)} to about 0 on {when(onset)}, "
            "as when a gauge is re-zeroed."
        )
        otherwise = advice[0].lower() + advice[1:]
        advice = f"Ask whether it was re-zeroed, and if so re-baseline it. If not, {otherwise}"
    else:
        verb, joint = ("stepped", "on") if first.shape == "step" else ("has drifted", "since")
        summary = f"{place} {verb} {direction} by {amount(abs(size), unit)} {joint} {when(onset)}"
        summary += (
            f", which is not explained by {drivers}." if (drivers := allowed_for(site)) else "."
        )

    if others:
        summary += f" Also affected: {listed(others)}."
    elif first.suspect is not None:
        names.append(site.names[current.responses.channels[first.suspect]])
        summary += (
            f" It has parted from {located(site, names[1])}, which may be the one that moved."
        )
    elif first.shape == "step" and not is_rezeroed:
        other_cause, check = doubt(site, names[0])
        summary, advice = f"{summary} {other_cause}", f"{check} {advice}"
    return {
        "type": "rezeroed" if is_rezeroed else first.shape,
        "channels": tuple(names),
        "onset": onset,
        "size": size,
        "offset": None if first.shape == "thermal_coefficient" else first.offset,
        "unit": unit,
        "summary": summary,
        "evidence": _evidence(incident, current),
        "advice": advice,
    }


def _size(change: Change, current: StepContext) -> tuple[float, str]:
    unit = current.context.site.channels[current.name(change)].unit
    if change.shape != "thermal_coefficient":
        return change.told, unit
    return float(
        change.told * current.responses.inputs["per_degree"][change.response]
    ), f"{unit}/°C"


def _evidence(incident: Incident, current: StepContext) -> tuple[str, ...]:
    changes = incident.changes
    site, responses, lines = current.context.site, current.responses, []
    for change in changes[:20]:
        (size, unit), against = _size(change, current), allowed_for(site) or "its own past"
        if change.view != BY_DRIVERS and (neighbours := responses.neighbours(change.response)):
            names = [site.names[responses.channels[other]] for other in neighbours]
            against = listed([site.label(name) for name in names], 4)
        errors = round(abs(change.peak) / change.error) if change.error > 0 else None
        weight = "" if errors is None else counted(errors, "standard error")
        signed = "+" * (size > 0) + amount(size, unit)
        said = "; ".join(filter(None, [f"{signed} against {against}", weight]))
        lines.append(f"{located(site, current.name(change))}: {said}.")
    if all(change.is_shared for change in changes):
        lines.append("Too small in any one channel, but together far beyond their usual pattern.")
    if incident.severity(current) == "notice":
        lines.append("It is not yet surely large enough to matter.")
    inputs = responses.inputs[changes[0].response]
    if not inputs["thermometer_count"]:
        lines.append("No thermometer was available, so the weather could not be allowed for.")
    elif responses.state["novelty"][changes[0].response] > 0:
        lines.append(
            f"The model had seen only {inputs['coldest']:.1f} to {inputs['warmest']:.1f} °C, "
            "and the weather is now beyond that. It has allowed for this."
        )
    onset, name = current.context.grid.end(changes[0].onset), current.name(changes[0])
    for event in site.events:
        if event.start <= onset <= event.end and name in (event.channels or [name]):
            lines.append(f"It began during a logged event: {event.what or when(event.start)}.")
    return tuple(lines)
