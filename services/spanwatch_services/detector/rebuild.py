"""Teach a new monitor all that a log holds, in the order of data time."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.common.grid import HOUR
from spanwatch.formats.strays import find_strays
from spanwatch.monitor.monitor import Monitor
from spanwatch.monitor.update import Update
from spanwatch_services.runtime.log import LogReader, entries
from spanwatch_services.runtime.messages import Order, Readings, instants_of, is_current
from spanwatch_services.runtime.raw import readings_in_order


def relearn(monitor: Monitor, log: LogReader, before: int) -> Iterator[Update]:
    """Operators' commands are repeated where they fell."""
    commands, stray_hours = _survey(monitor, log, before)
    for frame in readings_in_order(log, monitor.site.bridge.id, before):
        frame = frame[~np.isin(instants_of(frame) // HOUR, stray_hours)]
        while commands and len(frame) and commands[0][0] < frame.index[-1]:
            moment, command = commands.pop(0)
            yield monitor.process(frame[frame.index <= moment], vetted=True)
            yield from _repeat(monitor, moment, command)
            frame = frame[frame.index > moment]
        yield monitor.process(frame, vetted=True)
    for moment, command in commands:
        yield from _repeat(monitor, moment, command)


def _survey(
    monitor: Monitor, log: LogReader, before: int
) -> tuple[list[tuple[datetime, Order]], np.ndarray]:
    """Each command with the data time at which it came, and the hours from broken clocks."""
    commands, hours, current_hours, newest = [], set(), set(), 0
    for entry in entries(log, monitor.site.bridge.id, before):
        if isinstance(entry.message, Readings):
            hours.update(np.unique(entry.message.instants // HOUR).tolist())
            newest = max(newest, int(entry.message.instants[-1]))
            if is_current(newest / 1e9, entry.received, monitor.site):
                current_hours.add(newest // HOUR)
        elif isinstance(entry.message, Order):
            received = round(entry.received * 1e6) * 1000
            instant = max(newest, received) if current_hours else newest
            commands.append((pd.Timestamp(instant, tz=UTC), entry.message))
    ordered = np.array(sorted(hours), np.int64)
    strays = ordered[find_strays(ordered.astype("M8[h]").astype("M8[us]"))]
    # The record that leads up to current rows is right, even if a wrong clock gave more hours.
    return list(commands), strays[strays < min(current_hours, default=np.inf) - 365 * 24]


def _repeat(monitor: Monitor, moment: datetime, order: Order) -> Iterator[Update]:
    with suppress(InputError):  # as it was refused when it was given
        yield monitor.tick(moment)
        yield monitor.obey(order.decision) if order.decision else monitor.command(order.command)
