"""Carry what a monitor has learnt over to an edited site file."""

from dataclasses import replace

import numpy as np

from spanwatch.errors import InputError
from spanwatch.grid import NEVER
from spanwatch.intake.joiner import Joiner
from spanwatch.intake.limits import KINDS
from spanwatch.models.responses import VIEWS
from spanwatch.pipeline import Pipeline
from spanwatch.site import Channel, Site
from spanwatch.snapshot import State
from spanwatch.structure import Structure

Moves = dict[int, int]  # from an old position to a new one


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
    context.grid, context.book = old.context.grid, old.context.book
    for stretch in old.context.stretches.all:
        channels = _moved(stretch.channels, moves)
        if stretch.owner != "event" and (channels or not stretch.channels):
            context.stretches.all.append(replace(stretch, channels=channels))

    _carry_joiner(old.joiner, new.joiner, moves)
    _carry_pipeline(old.pipeline, new.pipeline, moves)
    new.operations.count = old.operations.count
    new.operations.waiting = [c for c in new.operations.waiting if c not in before.commands]
    for command in old.operations.waiting:
        if command in site.commands or command not in before.commands:
            new.operations.schedule(command)
    if len(moves) == len(before.channels) and all(a == b for a, b in moves.items()):
        new.operations.done = old.operations.done  # it refers to channels by position

    if site.events != before.events:
        new.pipeline.structure.schedule.hurry(list(range(len(new.pipeline.structure.related))))
    for response, index in enumerate(new.pipeline.structure.models.channels):
        if site.trees.get(site.names[index]) != before.trees.get(site.names[index]):
            new.pipeline.structure.schedule.regrow(response)
    episodes = {episode.alert for episode in new.pipeline.structure.episodes.open}
    for alert in list(context.book.alerts):
        if alert not in episodes and not new.pipeline.still_holds(alert):
            reason = "its channels were changed or removed in the site file"
            if context.book.is_open(alert):
                context.book.clear(alert, context.grid.start(step), reason)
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
        new.held = replace(held, columns=columns, values=values, rejected=rejected)


def _carry_pipeline(old: Pipeline, new: Pipeline, moves: Moves) -> None:
    for name in ("level", "worst", "last_beyond"):
        _copy(old.limits.limits[name], new.limits.limits[name], moves)
    limited = new.limits.channels["limited"] | new.limits.limits["level"].any(axis=1)
    _copy(old.limits.channels, new.limits.channels, moves)
    new.limits.channels["limited"] = limited
    for key, alert in old.limits.alerts.items():
        index, kind = divmod(key, len(KINDS))
        if index in moves:
            new.limits.alerts[moves[index] * len(KINDS) + kind] = alert

    _copy(old.screen.habits, new.screen.habits, moves)
    _copy(old.reported, new.reported, moves)
    for fault in old.faults.open:
        if still_faulty := _moved(fault.still_faulty, moves):
            channels = _moved(fault.channels, moves)
            new.faults.open.append(replace(fault, channels=channels, still_faulty=still_faulty))
    kept = {moves[t.channel]: t for t in old.traffic if t.channel in moves}
    new.traffic = [replace(kept.get(t.channel, t), channel=t.channel) for t in new.traffic]
    _carry_structure(old.structure, new.structure, moves)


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

    for episode in old.episodes.open:
        changes = [
            replace(change, response=responses[change.response])
            for change in episode.changes
            if change.response in responses
        ]
        if changes or episode.jolts:
            new.episodes.open.append(replace(episode, changes=changes))
