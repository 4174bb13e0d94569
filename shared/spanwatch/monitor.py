"""The monitor of one bridge: a pure function of the readings, ticks and commands given to it."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from spanwatch import snapshot
from spanwatch.alerts import Alert
from spanwatch.commands import Command
from spanwatch.errors import InputError
from spanwatch.grid import NEVER, to_instant, to_moment
from spanwatch.intake.block import Block, read_frame
from spanwatch.operations import due
from spanwatch.pipeline import Pipeline
from spanwatch.site import Site
from spanwatch.site_change import carry_over
from spanwatch.update import Update
from spanwatch.wording import when

Listener = Callable[[list[Alert]], None]


class Monitor:
    """Feed it readings in the order in which they arrived; it returns results and alerts."""

    def __init__(self, site: Site) -> None:
        self._state = snapshot.State.new(site)

    @property
    def site(self) -> Site:
        return self._state.context.site

    @property
    def open_alerts(self) -> list[Alert]:
        return [alert for alert in self._state.context.book.alerts.values() if not alert.cleared]

    @property
    def commands(self) -> dict[str, Command]:
        """The commands that can still be undone, by id, oldest first."""
        return {name: done.command for name, done in self._state.operations.done.items()}

    def process(
        self, frame: pd.DataFrame, on_limits: Listener | None = None, vetted: bool = False
    ) -> Update:
        """Take in readings: a DatetimeIndex, and a column for each channel that reported.

        `on_limits` hears of changed limit alerts at once, before any model runs or is refitted.
        `vetted` says that no row is from the future. After a gap too long to cross, the monitor
        then starts again rather than refuse them.
        Raises InputError, and changes nothing, if the frame cannot be used.
        """
        state, update = self._state, self._new_update()
        block = read_frame(frame, self.site, state.calibration, update.counts)
        if not len(block):
            return self._complete(update)
        for part, verdict in state.joiner.admit(block, state.context.grid, update.counts, vetted):
            if verdict == "corrected":
                self._start_again(part, update)
            if verdict == "doubted":
                state.pipeline.limits.check(part, state.context, timely=False)
                self._tell_of_limits(on_limits)
            else:
                self._take(part, update, on_limits)
        return self._complete(update)

    def check_limits(self, frame: pd.DataFrame, doubt: str = "") -> Update:
        """For readings that the models cannot be given."""
        state, update = self._state, self._new_update()
        block = read_frame(frame, self.site, state.calibration, update.counts)
        state.pipeline.limits.check(block, state.context)
        return self._complete(update)

    def tick(self, now: datetime) -> Update:
        """Say that it is `now`, so that silence is noticed although nothing arrives."""
        state, update = self._state, self._new_update()
        grid = state.context.grid
        if row := state.joiner.corrected_by_tick(grid.step(now), grid):
            self._start_again(row, update)
            self._take(row, update)
        self._close(state.joiner.tick(grid.step(now), grid), update)
        self._run_commands(to_instant(now), update)
        return self._complete(update)

    def finish(self) -> Update:
        """Close every step that has readings, at the end of a record."""
        state, update = self._state, self._new_update()
        if last_row := state.joiner.release(state.context.grid, update.counts):
            self._take(last_row, update)
        if state.joiner.clock != NEVER:
            self._close(state.joiner.close_before(state.joiner.clock + 1), update)
        return self._complete(update)

    def command(self, command: Command) -> Update:
        """Carry out an operator's command: now, or at its `at` if that is still to come."""
        state, update = self._state, self._new_update()
        if command.at and state.context.grid.step(command.at) > state.joiner.clock:
            state.operations.schedule(command)
        else:
            self._carry_out(command)
        return self._complete(update)

    def with_site(self, site: Site) -> Update:
        """Adopt an edited site file. Channels whose meaning is unchanged keep what they learnt."""
        self._state = carry_over(self._state, site)
        return self._complete(self._new_update())

    def snapshot(self) -> bytes:
        return snapshot.dump(self._state)

    @classmethod
    def restore(cls, data: bytes, name: str = "snapshot") -> Self:
        """The monitor that made the snapshot, with its site. `name` is for error messages."""
        monitor = cls.__new__(cls)
        monitor._state = snapshot.load(data, name)
        return monitor

    def save(self, path: str | Path) -> None:
        """Write a snapshot. A crash leaves the old file or the new one, never a part of either."""
        partial = Path(f"{path}.partial")
        with partial.open("wb") as file:
            file.write(self.snapshot())
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls.restore(Path(path).read_bytes(), str(path))

    def _take(self, block: Block, update: Update, on_limits: Listener | None = None) -> None:
        """Limits first, then the models; a waiting command goes in before the first row past it."""
        state = self._state
        while len(block):
            self._run_commands(int(block.instants[0]), update)
            stop = len(block)
            if state.operations.waiting:
                past = np.flatnonzero(block.instants >= due(state.operations.waiting[0]))
                stop = int(past[0]) if len(past) else stop
            state.pipeline.limits.check(block[:stop], state.context)
            self._tell_of_limits(on_limits)
            self._join(block[:stop], update)
            block = block[stop:]

    def _tell_of_limits(self, on_limits: Listener | None) -> None:
        changed = [a for a in self._state.context.book.changed.values() if a.category == "limit"]
        if on_limits and changed:
            on_limits(changed)

    def _start_again(self, first_row: Block, update: Update) -> None:
        """Forget all that was learnt. Limits are passed whatever the date, so their alerts stay."""
        state, context = self._state, self._state.context
        last, now = context.grid.end(state.joiner.clock), to_moment(first_row.instants[0])
        if state.joiner.open_from > state.joiner.first:  # else nothing has been judged
            update.notes.append(
                f"The readings leapt from {when(last)} to {when(now)}, as when a logger's clock is "
                "put right. Learning started again from there."
            )
        state.joiner.start_again(update.counts)
        state.pipeline = replace(Pipeline.new(context), limits=state.pipeline.limits)
        state.operations.done = {}  # it refers to what is forgotten
        for alert in self.open_alerts:
            if alert.category != "limit":
                context.book.clear(alert.id, last, "learning started again after a leap in time")
                context.stretches.remove(alert.id, "unlearnt", "restart")

    def _join(self, block: Block, update: Update) -> None:
        state = self._state
        self._close(state.joiner.add(block, state.context.grid, update.counts), update)

    def _close(self, steps: Iterator[tuple[int, np.ndarray]], update: Update) -> None:
        for step, readings in steps:
            self._state.pipeline.advance(self._state.context, step, readings, update)

    def _run_commands(self, instant: int, update: Update) -> None:
        waiting = self._state.operations.waiting
        while waiting and due(waiting[0]) <= instant:
            command = waiting.pop(0)
            try:
                self._carry_out(command)
            except InputError as error:
                update.notes.append(f"{command.action} at {to_moment(due(command))}: {error}")

    def _carry_out(self, command: Command) -> None:
        state = self._state
        step = max(state.joiner.open_from, 0) - 1
        now = command.at or state.context.grid.end(step)
        state.operations.carry_out(command, state.context, state.pipeline, step, now)

    def _new_update(self) -> Update:
        return Update(self.site, self._state.context.grid)

    def _complete(self, update: Update) -> Update:
        update.alerts, update.counts = self._state.context.book.take_changes(), +update.counts
        return update
