"""Carry what a monitor has learnt over to an edited site file."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from spanwatch.common.errors import InputError
from spanwatch.common.grid import NEVER
from spanwatch.monitor.align.aligner import StepAligner
from spanwatch.monitor.align.block import Block
from spanwatch.monitor.incidents.change import Change
from spanwatch.monitor.incidents.incident import Incident
from spanwatch.monitor.incidents.traffic import TrafficWatch
from spanwatch.monitor.pipeline import Pipeline
from spanwatch.monitor.predict.drivers import Drivers
from spanwatch.monitor.predict.history import History
from spanwatch.monitor.predict.traffic import Traffic
from spanwatch.monitor.snapshot import State
from spanwatch.monitor.structure import Structure
from spanwatch.site.edits import difference
from spanwatch.site.schema import Channel, Site

Moves = dict[int, int]  # from an old position to a new one
Counted = TypeVar("Counted", Traffic, TrafficWatch)


def carry_over(old: State, site: Site) -> State:
    """The state for `site`. A channel is kept unless what its numbers mean has changed."""
    before = old.context.site
    if (site.bridge.id, site.bridge.interval) != (before.bridge.id, before.bridge.interval):
        raise InputError("a new bridge id or interval needs a rebuild from the stored readings")
    present = {name: site.renamed.get(name, name) for name in before.channels}
    moves = {
        before.index[was]: site.index[name]
        for was, name in present.items()
        if name in site.channels and _meaning(before.channels[was]) == _meaning(site.channels[name])
    }
    new = State.new(site)
    context, step = new.context, old.aligner.watermark
    context.grid, context.ledger = old.context.grid, old.context.ledger
    context.ledger.rename(site.renamed)
    context.exclude_events()
    kept = {(site.names[index],) for index in moves.values()}
    for incident in (
        *old.pipeline.structure.incidents.open,
        *old.pipeline.structure.incidents.closed_by_people,
    ):
        # A channel that learns afresh would otherwise have nothing to learn from.
        context.ledger.alter_exclusions(
            incident.alert, lambda each: each if each.channels in kept else None
        )
    new.limits = old.limits and old.limits.with_site(site, context.ledger)
    new.agenda = old.agenda
    new.agenda.follow_edit(before, site)
    _carry_aligner(old.aligner, new.aligner, moves)
    since = difference(before, site).since
    if since > NEVER:  # only dated settings differ, so a replay would have come to the same state
        shifts, carried = old.pipeline.datums.shifts, old.pipeline.datums.carried
        datums = replace(new.pipeline.datums, shifts=shifts, carried=carried)
        new.pipeline = replace(old.pipeline, datums=datums)
    else:
        _carry_pipeline(old.pipeline, new.pipeline, moves)

    responses = new.pipeline.structure.responses
    for response, name in enumerate(responses.names(context)):
        if site.trees.get(name) != before.trees.get(name):
            responses.schedule.regrow(response)
        elif site.events != before.events and since < context.grid.instant(step):
            responses.schedule.request_refit([response])
    cause = "Its channels were changed or removed in the site file"
    new.pipeline.take_over(context, max(step, 0) - 1, cause)
    return new


def _meaning(channel: Channel) -> tuple[object, ...]:
    unit = channel.unit if channel.kind == "temperature" else None  # elsewhere only a label
    made = channel.combined_by, channel.formula, channel.derive and channel.derive.meaning
    return channel.kind, unit, channel.scale, channel.offset, *made


def _moved(indices: list[int], moves: Moves) -> list[int]:
    return [moves[index] for index in indices if index in moves]


def _within(old: np.ndarray, new: np.ndarray, moves: Moves) -> Moves:
    """The same moves, as positions in two lists of channels."""
    places = {index: place for place, index in enumerate(new.tolist())}
    return {place: places[moves[i]] for place, i in enumerate(old.tolist()) if i in moves}


def _copy(old: np.ndarray, new: np.ndarray, moves: Moves) -> None:
    new[list(moves.values())] = old[list(moves)]


def _carry_aligner(old: StepAligner, new: StepAligner, moves: Moves) -> None:
    new.first, new.clock, new.watermark = old.first, old.clock, old.watermark
    new.last_with_rows = old.last_with_rows
    new.sources["reached"] = old.watermark
    _copy(old.channels["latest"], new.channels["latest"], moves)
    for source, target in moves.items():
        source, target = old.channels["source"][source], new.channels["source"][target]
        if source >= 0 and old.clock != NEVER:
            new.sources["reached"][target] = old.sources["reached"][source]
    for step, tallies in old.pending.items():
        new.pending[step] = np.zeros(len(new.channels), tallies.dtype)
        _copy(tallies, new.pending[step], moves)
    if new.deriver and old.deriver:
        new.deriver.carry_on_from(old.deriver)
    if held := old.held:
        kept = np.isin(held.columns, list(moves))
        columns = np.array(_moved(held.columns.tolist(), moves), np.int64)
        values, rejected = held.values[:, kept], held.rejected[:, kept]
        new.held = Block(held.instants, columns, values, rejected)


def _carry_pipeline(old: Pipeline, new: Pipeline, moves: Moves) -> None:
    _copy(old.screen.statistics, new.screen.statistics, moves)
    _copy(old.datums.shifts, new.datums.shifts, moves)
    _copy(old.datums.carried, new.datums.carried, moves)
    _copy(old.reported, new.reported, moves)
    for fault in old.faults.open:
        if len(still_faulty := _moved(fault.still_faulty, moves)) == len(fault.still_faulty):
            channels = _moved(fault.channels, moves)
            new.faults.open.append(replace(fault, channels=channels, still_faulty=still_faulty))
    new.traffic = _carry_traffic(old.traffic, new.traffic, moves)
    new.traffic_watches = _carry_traffic(old.traffic_watches, new.traffic_watches, moves)
    drivers = _carry_drivers(old.drivers, new.drivers, moves)
    _carry_structure(old.structure, new.structure, drivers, moves)


def _carry_traffic(old: list[Counted], new: list[Counted], moves: Moves) -> list[Counted]:
    kept = {moves[each.channel]: each for each in old if each.channel in moves}
    return [replace(kept.get(each.channel, each), channel=each.channel) for each in new]


def _carry_drivers(old: Drivers, new: Drivers, moves: Moves) -> Moves:
    drivers = _within(old.channels, new.channels, moves)
    for name in ("state", "memory", "known", "lag_doubts"):
        _copy(getattr(old, name), getattr(new, name), drivers)
    thermometers = {a: b for a, b in drivers.items() if a < old.thermometer_count}
    _copy(old.thermometers.state, new.thermometers.state, thermometers)
    return drivers


def _carry_history(old: History, new: History, drivers: Moves, responses: Moves) -> None:
    past, rows = old.rows, np.zeros(old.length, new.buffer.dtype)
    rows["values"] = np.nan
    for name in ("step", "width", "calendar", "unsettled"):
        rows[name] = past[name]
    for name in ("memory", "known", "doubts", "values", "moves"):
        columns = drivers if name not in ("values", "moves") else responses
        _copy(past[name].swapaxes(0, 1), rows[name].swapaxes(0, 1), columns)
    new.buffer, new.length = rows, len(rows)


def _carry_structure(old: Structure, new: Structure, drivers: Moves, moves: Moves) -> None:
    before, after = old.responses, new.responses
    responses = _within(before.channels, after.channels, moves)
    _carry_history(before.history, after.history, drivers, responses)
    _copy(before.state, after.state, responses)
    _copy(before.schedule.entries, after.schedule.entries, responses)
    new.overview.rows_seen = old.overview.rows_seen
    if before.channels.size == after.channels.size == len(responses) and all(
        a == b for a, b in responses.items()
    ):
        new.shared = old.shared
    for source, target in responses.items():
        used, near = before.drivers(source), before.neighbours(source)
        kept = _moved(used, drivers), _moved(near, responses)
        if (len(used), len(near)) != tuple(
            map(len, kept)
        ) or before.models.dtype != after.models.dtype:
            after.schedule.regrow(target)
            continue
        for name in ("inputs", "models", "forests", "filters"):
            getattr(after, name)[target] = getattr(before, name)[source]
        new.evidence.tests[target] = old.evidence.tests[source]
        after.inputs["drivers"][target, : len(used)] = kept[0]
        after.inputs["neighbours"][target, : len(near)] = kept[1]
        new.evidence.tests["neighbours"][target, :, : len(near)] = kept[1]

    new.incidents.open = _carry_incidents(old.incidents.open, responses)
    new.incidents.closed_by_people = _carry_incidents(old.incidents.closed_by_people, responses)


def _carry_incidents(incidents: list[Incident], responses: Moves) -> list[Incident]:
    """The others of its channels cannot tell that an alert is over, so one that is lost stays."""

    def moved(changes: list[Change]) -> list[Change]:
        return [
            replace(c, response=responses[c.response], suspect=responses.get(c.suspect))  # type: ignore[arg-type]
            for c in changes
            if c.response in responses
        ]

    carried = []
    for incident in incidents:
        changes, set_aside = moved(incident.changes), moved(incident.set_aside)
        is_whole = incident.is_whole and len(changes) == len(incident.changes)
        if changes or set_aside or incident.jolts:
            carried.append(
                replace(incident, changes=changes, set_aside=set_aside, is_whole=is_whole)
            )
    return carried
