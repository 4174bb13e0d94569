"""Join streams that arrive at different rates and delays onto the site's steps."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import pairwise
from typing import Annotated, Literal, Self, get_args

import numpy as np

from spanwatch.common.compiled import Array, kernel, record, stored_as
from spanwatch.common.errors import InputError
from spanwatch.common.grid import NEVER, Grid, nanoseconds, to_instant, to_moment
from spanwatch.monitor.align.block import Block
from spanwatch.monitor.align.deriver import Deriver
from spanwatch.monitor.align.tallies import TALLY, combine, tally_rows
from spanwatch.site.schema import Aggregate, Site

MAX_GAP_STEPS = 1_000_000
# A logger that starts without the time says 1970, 1990 or the like until its clock is set.
_RESET_BEFORE = to_instant(datetime(2001, 1, 1, tzinfo=UTC))
_RESET_LASTS_DAYS, _RESET_LEAPS_DAYS = 90, 25 * 365
_STRAYS_LAST_DAYS = 2  # at most, of a wrong clock's rows before a leap of a year
_LONG_GAP_STEPS = 10_000  # and at least 30 days. From then on, only one step a day is closed

_CHANNEL = record(source=int, aggregate=int, lowest=float, highest=float, latest=int)
_SOURCE = record(reached=int, delay=int)  # both in steps
READING = record(value=float, minimum=float, maximum=float, rejected=int)

# Of rows' times. "corrected": they are believed, and all the times before them were wrong.
Verdict = Literal["believed", "doubted", "corrected"]


@dataclass
class StepAligner:
    """Rows count in the order given. A step closes when every source not overdue has passed it."""

    channels: Array
    sources: Array
    clock: int = NEVER  # the latest step that a reading or a tick has reached
    watermark: Annotated[int, stored_as("open_from")] = NEVER  # the first step not yet closed
    first: int = NEVER  # the step of the first reading
    pending: dict[int, Array] = field(default_factory=dict)
    held: Block | None = None  # a row far ahead of the clock, waiting for another to confirm it
    last_with_rows: int = NEVER  # of the closed steps
    thins_gaps: bool = True
    deriver: Deriver | None = None

    @classmethod
    def new(cls, site: Site, grid: Grid) -> Self:
        measured = {name: c for name, c in site.channels.items() if name in site.measured}
        keys = {name: (c.source, None if c.source else name) for name, c in measured.items()}
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys.values()))}
        sources = np.array([(NEVER, usual_delay(grid))] * len(numbers), _SOURCE)
        for source, settings in site.sources.items():
            if settings.delay and (source, None) in numbers:
                delay = -(-nanoseconds(settings.delay) // grid.interval)
                sources["delay"][numbers[source, None]] = delay
        rows = [
            (
                numbers[keys[name]] if name in keys else -1,
                get_args(Aggregate).index(channel.combined_by),
                *(channel.range or (-np.inf, np.inf)),
                NEVER,
            )
            for name, channel in site.channels.items()
        ]
        deriver = Deriver.new(site, site.derived) if site.derived else None
        return cls(np.array(rows, _CHANNEL), sources, deriver=deriver)

    def admit(
        self, block: Block, grid: Grid, counts: Counter[str], vetted: bool
    ) -> list[tuple[Block, Verdict]]:
        """The block in parts, each with a verdict on its times.

        A lone row from a wrong clock would make all later rows late. So a row far ahead is held
        back, and comes a second time once the next row follows it there.
        """
        leap = _leap(grid)
        if self.clock == NEVER:
            grid.anchor(int(block.instants[0]))
        steps = (block.instants - grid.phase) // grid.interval
        first, clock = (int(steps[0]),) * 2 if self.clock == NEVER else (self.first, self.clock)
        if self.held is None and steps[0] - clock <= leap and np.all(np.diff(steps) <= leap):
            return [(block, "believed")]

        parts: list[tuple[Block, Verdict]] = []
        held, start, strays = self.held, 0, 0
        for row, step in enumerate(steps.tolist()):
            if held is not None:
                held_step = _step_of(held, grid)
                if step < held_step - leap:
                    strays += 1
                elif began_wrong(first, clock, held_step, grid, vetted):
                    parts.append((held, "corrected"))
                    first = clock = held_step
                else:
                    _refuse_long_gap(held_step - clock, int(held.instants[0]))
                    parts.append((held, "believed"))
                    clock = max(clock, held_step)
                held = None
            if step > clock + leap:
                held = block[np.array([row])]
                parts += [(block[start:row], "believed"), (held, "doubted")]
                start = row + 1
            else:
                clock = max(clock, step)
        self.held = held
        counts["set_aside"] += strays
        parts.append((block[start:], "believed"))
        return [part for part in parts if len(part[0])]

    def corrected_by_tick(self, step: int, grid: Grid) -> Block | None:
        """The held row, if the time of day agrees with it and so all before it was wrong."""
        held = self.held
        if held is None or abs(step - _step_of(held, grid)) > _leap(grid):
            return None
        if not began_wrong(self.first, self.clock, _step_of(held, grid), grid, vetted=True):
            return None
        self.held = None
        return held

    def start_again(self, counts: Counter[str]) -> None:
        counts["set_aside"] += sum(int(tally["count"].max()) for tally in self.pending.values())
        self.clock, self.watermark, self.pending = NEVER, NEVER, {}
        if self.deriver:
            self.deriver = Deriver.new(self.deriver.site, self.deriver.site.derived)

    def release(self, grid: Grid, counts: Counter[str]) -> Block | None:
        """At the end of a record, the held row if it is within a year of the others."""
        held, self.held = self.held, None
        if held is None:
            return None
        ahead = (held.instants[0] - grid.instant(self.clock)) // grid.interval
        if ahead <= min(grid.steps(366 * 24), MAX_GAP_STEPS):
            return held
        counts["set_aside"] += 1
        return None

    def add(
        self, block: Block, grid: Grid, counts: Counter[str]
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Take in the rows, and yield each step that they close with its readings."""
        steps = (block.instants - grid.phase) // grid.interval
        unused = np.zeros(2, np.int64)
        for start, stop in pairwise([0, *(np.flatnonzero(np.diff(steps)) + 1), len(steps)]):
            step = int(steps[start])
            yield from self.reach(step, block.columns, grid)
            if step < self.watermark:
                unused[0] += np.isfinite(block.values[start:stop]).sum()
                continue
            if step not in self.pending:
                self.pending[step] = np.zeros(len(self.channels), TALLY)
            rows = (block.instants, block.values, block.rejected, block.weights, start, stop)
            tally_rows(self.pending[step], self.channels, block.columns, *rows, unused)
            if self.deriver:
                self.deriver.add(block[start:stop], grid)
        counts["late"] += int(unused[0])
        counts["repeated"] += int(unused[1])

    def reach(self, step: int, columns: np.ndarray, grid: Grid) -> Iterator[tuple[int, np.ndarray]]:
        """These channels have a row in the step. Yields the steps which that closes."""
        if self.clock == NEVER:
            self.first = self.clock = self.watermark = self.sources["reached"][:] = step
        self.clock = max(self.clock, step)
        passed = _passed(self.sources, self.channels, columns, step, self.clock)
        return self.close_before(passed, grid)

    def tick(self, step: int, grid: Grid) -> Iterator[tuple[int, np.ndarray]]:
        """Let time pass with no readings, so that overdue sources stop holding steps open."""
        if self.clock != NEVER:
            _refuse_long_gap(step - self.clock, grid.instant(step))
            yield from self.reach(step, np.empty(0, np.int64), grid)

    def close_before(self, stop: int, grid: Grid) -> Iterator[tuple[int, np.ndarray]]:
        while (step := self._next_to_close(stop, grid)) < stop:
            readings, tally = np.empty(len(self.channels), READING), self.pending.pop(step, None)
            if tally is not None or self.last_with_rows == NEVER:
                self.last_with_rows = step
            tally = np.zeros(len(readings), TALLY) if tally is None else tally
            combine(tally, self.channels, readings)
            if self.deriver:
                for name, (value, why) in self.deriver.close(step, grid).items():
                    readings[self.deriver.site.index[name]] = value, value, value, why
            self.watermark = step
            yield step, readings
            self.watermark = step + 1
        self.watermark = max(self.watermark, stop)

    def _next_to_close(self, stop: int, grid: Grid) -> int:
        step, gap = self.watermark, self.watermark - self.last_with_rows
        if gap <= _LONG_GAP_STEPS or self.last_with_rows == NEVER or not self.thins_gaps:
            return step
        daily = step + -step % grid.steps(24)
        return min(daily, stop, *self.pending) if gap > grid.steps(30 * 24) else step


def usual_delay(grid: Grid) -> int:
    """The steps that a source may lag, if nothing is known of it."""
    return min(max(36, grid.steps(1)), grid.steps(48))


def _step_of(block: Block, grid: Grid) -> int:
    return (int(block.instants[0]) - grid.phase) // grid.interval


def _leap(grid: Grid) -> int:
    """The most steps that a row may be ahead and still be believed on its own."""
    return grid.steps(24, at_least=10)


def began_wrong(first: int, last: int, step: int, grid: Grid, vetted: bool) -> bool:
    """Whether to give up the record from `first` to `last`, now that rows go on from `step`."""
    if step - last > MAX_GAP_STEPS and (vetted or first == last):
        return True
    is_brief = last - first <= grid.steps(24 * _STRAYS_LAST_DAYS)
    if vetted and is_brief and step - last > max(grid.steps(365 * 24), _LONG_GAP_STEPS):
        return True
    return (
        grid.instant(last) < _RESET_BEFORE
        and last - first <= grid.steps(24 * _RESET_LASTS_DAYS)
        and step - last > grid.steps(24 * _RESET_LEAPS_DAYS)
    )


def _refuse_long_gap(steps: int, instant: int) -> None:
    if steps > MAX_GAP_STEPS:
        raise InputError(
            f"{to_moment(instant):%Y-%m-%d %H:%M} is {steps:,} steps after the reading before "
            f"it, and a gap may be at most {MAX_GAP_STEPS:,}: check the logger's clock"
        )


@kernel
def _passed(sources: Array, channels: Array, columns: np.ndarray, step: int, clock: int) -> int:
    """Note that `columns` have reached `step`; return the first step that a source owes."""
    for column in columns:
        if channels[column].source >= 0:
            source = sources[channels[column].source]
            source.reached = max(source.reached, step)
    owed = clock
    for source in sources:
        if clock - source.reached <= source.delay + 1:
            owed = min(owed, source.reached)
    return owed
