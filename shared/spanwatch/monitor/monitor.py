"""The monitor of one bridge: a pure function of the readings, ticks and commands given to it."""

from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from spanwatch.alerts import Alert
from spanwatch.commands import Command, Exclude, Maintenance, Rebaseline, Undo
from spanwatch.common.errors import InputError
from spanwatch.common.grid import NEVER, Grid, to_instant, to_moment
from spanwatch.common.output import whole_file
from spanwatch.monitor import archive
from spanwatch.monitor.align.block import Block, calibrated, derived_block, read_frame
from spanwatch.monitor.align.table import Table
from spanwatch.monitor.ledger import Ledger
from spanwatch.monitor.ledger.agenda import due
from spanwatch.monitor.ledger.decisions import Decision
from spanwatch.monitor.limits import changes
from spanwatch.monitor.pipeline import Pipeline
from spanwatch.monitor.site_change import carry_over
from spanwatch.monitor.snapshot import State
from spanwatch.monitor.update import Update
from spanwatch.monitor.upgrade.monitor import monitor_of_version_1
from spanwatch.site.schema import Site
from spanwatch.site.wording import when

Listener = Callable[[list[Alert]], None]
_FAR_AHEAD = "it is dated far ahead of those before it"


class Monitor:
    """Feed it readings in the order in which they arrived; it returns results and alerts."""

    def __init__(self, site: Site) -> None:
        self._state = State.new(site)

    @classmethod
    def of_state(cls, state: State) -> Self:
        monitor = cls.__new__(cls)
        monitor._state = state
        return monitor

    @property
    def site(self) -> Site:
        return self._state.context.site

    @property
    def ledger(self) -> Ledger:
        return self._state.context.ledger

    @property
    def open_alerts(self) -> list[Alert]:
        return self.ledger.open_alerts

    @property
    def commands(self) -> dict[str, Command]:
        """The commands that can still be undone, by id, oldest first."""
        return {name: decision.command for name, decision in self.ledger.undoable.items()}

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
        for part, verdict in state.aligner.admit(block, self.grid, update.counts, vetted):
            if verdict == "corrected":
                self._start_again(part, update)
            if verdict != "doubted":
                self._take(part, update, on_limits)
            elif state.limits:
                doubt, horizon = ("", part.instants[0]) if vetted else (_FAR_AHEAD, self._clock)
                state.limits.check_apart(part, self.ledger, doubt, int(horizon))
                self._tell_of_limits(on_limits)
        return self._complete(update)

    def check_limits(self, frame: pd.DataFrame, doubt: str = "") -> Update:
        """For readings that the models cannot be given. An alert states the `doubt`, if any."""
        state, update = self._state, self._new_update()
        block = read_frame(frame, self.site, state.calibration, update.counts)
        if state.limits and doubt:
            state.limits.check_apart(block, self.ledger, doubt)
        elif state.limits:
            state.limits.check(block, self.ledger)
        return self._complete(update)

    def tick(self, now: datetime) -> Update:
        """Say that it is `now`, so that silence is noticed although nothing arrives."""
        state, update = self._state, self._new_update()
        grid = self.grid
        if row := state.aligner.corrected_by_tick(grid.step(now), grid):
            self._start_again(row, update)
            self._take(row, update)
        self._close(state.aligner.tick(grid.step(now), grid), update)
        if state.limits:
            state.limits.close_before(to_instant(now), self.ledger)
        self._run_commands(to_instant(now), update)
        return self._complete(update)

    def finish(self) -> Update:
        """Close every step that has readings, at the end of a record."""
        state, update = self._state, self._new_update()
        if last_row := state.aligner.release(self.grid, update.counts):
            self._take(last_row, update)
        if state.aligner.clock != NEVER:
            if state.limits:
                state.limits.close_before(self._clock + 2 * self.grid.interval, self.ledger)
            self._close(state.aligner.close_before(state.aligner.clock + 1, self.grid), update)
        return self._complete(update)

    def preview(self, command: Command) -> list[Alert]:
        """The alerts that the command would touch now. Raises InputError if it cannot be done."""
        touched = self.ledger.decide(command, self.judged_until, self.site).alerts
        return [self.ledger.alerts[name] for name in touched if name in self.ledger.alerts]

    def command(self, command: Command) -> Update:
        """Carry out an operator's command: now, or at its `at` if that is still to come."""
        if command.at and self.grid.step(command.at) > self._state.aligner.clock:
            self._state.agenda.schedule(command)
        else:
            self._obey(self.ledger.decide(command, command.at or self.judged_until, self.site))
        return self._complete(self._new_update())

    def with_site(self, site: Site) -> Update:
        """Adopt an edited site file. Channels whose meaning is unchanged keep what they learnt."""
        self._state = carry_over(self._state, site)
        return self._complete(self._new_update())

    def snapshot(self) -> bytes:
        return archive.dump(self._state)

    @classmethod
    def restore(cls, data: bytes, name: str = "snapshot") -> Self:
        """The monitor that made the snapshot, with its site. `name` is for error messages."""
        monitor = cls.of_state(state := archive.load(State, data, name, monitor_of_version_1))
        if state.limits:
            state.limits.take_over(monitor.ledger)
        return monitor

    def save(self, path: str | Path) -> None:
        """Write a snapshot. A crash leaves the old file or the new one, never a part of either."""
        with whole_file(Path(path)) as file:
            file.write_bytes(self.snapshot())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls.restore(Path(path).read_bytes(), str(path))

    # For the detector service.

    @property
    def state(self) -> State:
        return self._state

    @property
    def grid(self) -> Grid:
        return self._state.context.grid

    @property
    def judged_until(self) -> datetime:
        return self.grid.end(self._last_step)

    def leave_limits(self) -> None:
        """From now on another checks the limits, and owns their alerts."""
        self._state.limits = None
        self.ledger.alerts = {n: a for n, a in self.ledger.alerts.items() if a.category != "limit"}

    def obey(self, decision: Decision) -> Update:
        """A command whose alerts were chosen elsewhere."""
        self._obey(decision)
        return self._complete(self._new_update())

    def judge(self, table: Table, until: int) -> Update:
        """Take in all the readings from the last closed step up to `until`, and close their steps.

        The caller answers for their times, and has laid the `grid`.
        """
        state, update, stop = self._state, self._new_update(), self.grid.step_of(until)
        self._take(calibrated(table, self.site, state.calibration, update.counts), update)
        if state.aligner.clock != NEVER:
            state.aligner.clock = max(state.aligner.clock, stop)
            self._close(state.aligner.close_before(stop, self.grid), update)
        return self._complete(update)

    @property
    def _last_step(self) -> int:
        """That was closed."""
        return max(self._state.aligner.watermark, 0) - 1

    @property
    def _clock(self) -> int:
        return self.grid.instant(max(self._state.aligner.clock, 0))

    def _take(self, block: Block, update: Update, on_limits: Listener | None = None) -> None:
        """Limits first, then the models; a waiting command goes in before the first row past it."""
        state = self._state
        while len(block):
            if not state.agenda.rows_before_next(block.instants[:1]):
                step = self.grid.step_of(int(block.instants[0]))
                self._close(state.aligner.reach(step, block.columns, self.grid), update)
                self._run_commands(int(block.instants[0]), update)
            stop = state.agenda.rows_before_next(block.instants)
            if state.limits:
                state.limits.check(block[:stop], self.ledger)
                self._tell_of_limits(on_limits)
            self._close(state.aligner.add(block[:stop], self.grid, update.counts), update)
            block = block[stop:]

    def _tell_of_limits(self, on_limits: Listener | None) -> None:
        changed = [alert for alert in self.ledger.changed.values() if alert.category == "limit"]
        if on_limits and changed:
            on_limits(changed)

    def _start_again(self, first_row: Block, update: Update) -> None:
        """Forget all that was learnt. No alert ends by that."""
        state, context = self._state, self._state.context
        last, now = context.grid.end(state.aligner.clock), to_moment(first_row.instants[0])
        if state.aligner.watermark > state.aligner.first:  # else nothing has been judged
            update.notes.append(leap_note(last, now))
        state.aligner.start_again(update.counts)
        state.pipeline = Pipeline.new(context)
        for owner in {each.owner for each in self.ledger.exclusions} & self.ledger.alerts.keys():
            self.ledger.alter_exclusions(owner, lambda _: None)
        cause = "Learning started again after a leap in time"
        state.pipeline.take_over(context, context.grid.step(now), cause)

    def _close(self, steps: Iterator[tuple[int, np.ndarray]], update: Update) -> None:
        for step, readings in steps:
            if self._state.agenda.waiting:
                self._run_commands(self.grid.instant(step + 1) - 1, update)
            self._advance(step, readings, update)

    def _advance(self, step: int, readings: np.ndarray, update: Update) -> None:
        state, site = self._state, self.site
        if state.limits and site.derived:
            values = {name: readings["value"][site.index[name]] for name in site.derived}
            block = derived_block(self.grid.instant(step), values, site, state.calibration)
            state.limits.check(block, self.ledger)
        state.pipeline.advance(state.context, step, readings, update)

    def _run_commands(self, instant: int, update: Update) -> None:
        for command in self._state.agenda.take_due(instant):
            now = command.at or self.judged_until
            named = getattr(command, "alert", None)
            if named and named not in self.ledger.alerts and not self._state.limits:
                continue  # it may be one of the limits' alerts
            try:
                self._obey(self.ledger.decide(command, now, self.site))
            except InputError as error:
                update.notes.append(f"{command.action} at {to_moment(due(command))}: {error}")

    def _obey(self, decision: Decision) -> None:
        command, site, pipeline = decision.command, self.site, self._state.pipeline
        undone = self.ledger.decisions.get(command.command) if isinstance(command, Undo) else None
        self.ledger.enter(decision)
        if self._state.limits:
            changes.obey(self._state.limits, decision, self.ledger)
        command, channels = (undone or decision).command, []
        if isinstance(command, Rebaseline) or (
            isinstance(command, Maintenance | Exclude) and command.start < self.judged_until
        ):
            channels = [site.index[n] for n in command.channels or site.names if n in site.index]
        if isinstance(decision.command, Rebaseline) and decision.command.channels:
            pipeline.screen.forget([index for index in channels if pipeline.reported[index]])
        self._follow_ledger(channels, "What was learnt of it is no longer kept")

    def _follow_ledger(self, channels: list[int], cause: str) -> None:
        state = self._state
        state.pipeline.structure.obey(
            state.pipeline.step_context(state.context, self._last_step), channels
        )
        state.pipeline.take_over(state.context, self._last_step, cause)

    def _new_update(self) -> Update:
        return Update(self.site, self.grid)

    def _complete(self, update: Update) -> Update:
        update.alerts, update.decisions = self.ledger.take_changes()
        update.counts = +update.counts
        return update


def leap_note(last: datetime, now: datetime) -> str:
    return (
        f"The readings leapt from {when(last)} to {when(now)}, as when a logger's clock is put "
        "right. Learning started again from there."
    )
