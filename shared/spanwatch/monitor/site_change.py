"""Carry what a monitor has learnt over to an edited site file."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from spanwatch.common.errors import InputError
from spanwatch.common.grid import NEVER
from spanwatch.monitor.align.block import Block
from spanwatch.monitor.align.joiner import Joiner
from spanwatch.monitor.detect.change import Change
from spanwatch.monitor.detect.episodes import Episode
from spanwatch.monitor.incidents.traffic import TrafficWatch
from spanwatch.monitor.pipeline import Pipeline
from spanwatch.monitor.predict.responses import VIEWS
from spanwatch.monitor.predict.traffic import Traffic
from spanwatch.monitor.snapshot import State
from spanwatch.monitor.structure import Structure
from spanwatch.site.schema import Channel, Site

Moves = dict[int, int]  # from an old position to a new one
Counted = TypeVar("Counted", Traffic, TrafficWatch)


def carry_over(old: State, site: Site) -> State:
    """The state for `site`. A channel is kept unless what its numbers mean has changed."""
    before = old.context.site
    if (site.bridge.id, site.bridge.interval) != (before.bridge.id, before.bridge.interval):
        raise InputError("a new bridge id or interval needs a rebuild from the stored readings")
    moves = {
        before.index[name]: site.index[name]
        for name, channel in before.channels.items()
        if name in site.channels and _meaning(channel) == _meaning(site.channels[name])
    }
    new = State.new(site)
    context, step = new.context, old.joiner.open_from
    context.grid, context.ledger = old.context.grid, old.context.ledger
    context.exclude_events()
    kept = {(before.names[index],) for index in moves}
    for episode in (
        *old.pipeline.structure.episodes.open,
        *old.pipeline.structure.episodes.closed_by_people,
    ):
        # A channel that learns afresh would otherwise have nothing to learn from.
        context.ledger.alter_exclusions(
            episode.alert, lambda each: each if each.channels in kept else None
        )
    new.limits = old.limits and old.limits.with_site(site, context.ledger)
    new.agenda = old.agenda
    new.agenda.follow_edit(before, site)
    _carry_joiner(old.joiner, new.joiner, moves)
    _carry_pipeline(old.pipeline, new.pipeline, moves)

    if site.events != before.events:
        new.pipeline.structure.schedule.hurry(list(range(len(new.pipeline.structure.related))))
    for response, index in enumerate(new.pipeline.structure.models.channels):
        if site.trees.get(site.names[index]) != before.trees.get(site.names[index]):
            new.pipeline.structure.schedule.regrow(response)
    cause = "Its channels were changed or removed in the site file"
    new.pipeline.take_over(context, max(step, 0) - 1, cause)
    return new


def _meaning(channel: Channel) -> tuple[object, ...]:
    unit = channel.unit if channel.kind == "temperature" else None  # elsewhere only a label
    return channel.kind, unit, channel.scale, channel.offset, channel.combined_by, channel.formula


def _moved(indices: list[int], moves: Moves) -> list[int]:
    return [moves[index] for index in indices if index in moves]


def _within(old: np.ndarray, new: np.ndarray, moves: Moves) -> Moves:
    """The same moves, as positions in two lists of channels."""
    places = {index: place for place, index in enumerate(new.tolist())}
    return {place: places[moves[i]] for place, i in enumerate(old.tolist()) if i in moves}


def _copy(old: np.ndarray, new: np.ndarray, moves: Moves) -> None:
    new[list(moves.values())] = old[list(moves)]


def _carry_joiner(old: Joiner, new: Joiner, moves: Moves) -> None:
    new.first, new.clock, new.open_from = old.first, old.clock, old.open_from
    new.sources["reached"] = old.open_from
    _copy(old.channels["latest"], new.channels["latest"], moves)
    for source, target in moves.items():
        source, target = old.channels["source"][source], new.channels["source"][target]
        if source >= 0 and old.clock != NEVER:
            new.sources["reached"][target] = old.sources["reached"][source]
    for step, tallies in old.pending.items():
        new.pending[step] = np.zeros(len(new.channels), tallies.dtype)
        _copy(tallies, new.pending[step], moves)
    if held := old.held:
        kept = np.isin(held.columns, list(moves))
        columns = np.array(_moved(held.columns.tolist(), moves), np.int64)
        values, rejected = held.values[:, kept], held.rejected[:, kept]
        new.held = Block(held.instants, columns, values, rejected)


def _carry_pipeline(old: Pipeline, new: Pipeline, moves: Moves) -> None:
    _copy(old.screen.habits, new.screen.habits, moves)
    _copy(old.reported, new.reported, moves)
    for fault in old.faults.open:
        if len(still_faulty := _moved(fault.still_faulty, moves)) == len(fault.still_faulty):
            channels = _moved(fault.channels, moves)
            new.faults.open.append(replace(fault, channels=channels, still_faulty=still_faulty))
    new.traffic = _carry_traffic(old.traffic, new.traffic, moves)
    new.traffic_watches = _carry_traffic(old.traffic_watches, new.traffic_watches, moves)
    _carry_structure(old.structure, new.structure, moves)


def _carry_traffic(old: list[Counted], new: list[Counted], moves: Moves) -> list[Counted]:
    kept = {moves[each.channel]: each for each in old if each.channel in moves}
    return [replace(kept.get(each.channel, each), channel=each.channel) for each in new]


def _carry_structure(old: Structure, new: Structure, moves: Moves) -> None:
    drivers = _within(old.drivers.channels, new.drivers.channels, moves)
    responses = _within(old.models.channels, new.models.channels, moves)
    thermometers = {a: b for a, b in drivers.items() if a < old.drivers.thermometer_count}
    for name in ("state", "memory", "known", "lag_doubts"):
        _copy(getattr(old.drivers, name), getattr(new.drivers, name), drivers)
    _copy(old.drivers.thermometers.state, new.drivers.thermometers.state, thermometers)

    past, rows = old.history.rows, np.zeros(old.history.length, new.history.buffer.dtype)
    rows["values"] = rows["departures"] = np.nan
    for name in ("step", "width", "calendar", "unsettled"):
        rows[name] = past[name]
    for name in ("memory", "known", "values", "departures"):
        columns = drivers if name in ("memory", "known") else responses
        _copy(past[name].swapaxes(0, 1), rows[name].swapaxes(0, 1), columns)
    new.history.buffer, new.history.length = rows, len(rows)
    new.rows_seen, new.pooled.highs = old.rows_seen, old.pooled.highs

    for part, names in (
        ("models", ("state", "views", "linear", "forests", "arima")),
        ("detectors", ("filters", "scales", "gains")),
        ("schedule", ("entries",)),
    ):
        for name in names:
            _copy(getattr(getattr(old, part), name), getattr(getattr(new, part), name), responses)
    for response in responses.values():
        for view in VIEWS:
            model = new.models.linear[response, view]
            for name, places in (("driver", drivers), ("neighbour", responses)):
                inputs = model[f"{name}s"][: model[f"{name}_count"]]
                if len(kept := _moved(inputs.tolist(), places)) == len(inputs):
                    inputs[:] = kept
                else:
                    new.models.linear[response, view] = 0
                    new.schedule.hurry([response])

    new.episodes.open = _carry_episodes(old.episodes.open, responses)
    new.episodes.closed_by_people = _carry_episodes(old.episodes.closed_by_people, responses)


def _carry_episodes(episodes: list[Episode], responses: Moves) -> list[Episode]:
    """The others of its channels cannot tell that an alert is over, so one that is lost stays."""

    def moved(changes: list[Change]) -> list[Change]:
        return [
            replace(c, response=responses[c.response]) for c in changes if c.response in responses
        ]

    carried = []
    for episode in episodes:
        changes, set_aside = moved(episode.changes), moved(episode.set_aside)
        is_whole = episode.is_whole and len(changes) == len(episode.changes)
        if changes or set_aside or episode.jolts:
            carried.append(
                replace(episode, changes=changes, set_aside=set_aside, is_whole=is_whole)
            )
    return carried
