"""Derived values for the limits, which see readings in their order of arrival and cannot rewind."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Self

import numpy as np

from spanwatch.common.compiled import stored_as
from spanwatch.common.grid import HOUR, NEVER, Grid, nanoseconds
from spanwatch.monitor.align.block import Block
from spanwatch.monitor.align.deriver import Deriver
from spanwatch.site.schema import Limit, Site

PATIENCE = 2  # steps, for an input that lags behind the others
QUIET = HOUR // 12  # without readings, after which a step that is over is taken to be whole
Closed = tuple[int, dict[str, float]]  # a step's first instant, and its values


@dataclass
class Pass:
    """Goes forward through the readings of one group of inputs."""

    deriver: Deriver
    open: list[int] = field(default_factory=list)  # steps
    watermark: Annotated[int, stored_as("open_from")] = NEVER
    quiet_since: int | None = None  # the first tick after its latest readings

    def add(self, block: Block, step: int, grid: Grid) -> Iterator[Closed]:
        self.deriver.add(block, grid)
        self.open, self.quiet_since = sorted({*self.open, step}), None
        (group,) = self.deriver.groups
        slowest = grid.step_of(min(queue.latest for queue in group.queues.values()))
        return self.close_before(max(slowest, step - PATIENCE), grid)

    def tick(self, now: int, grid: Grid) -> Iterator[Closed]:
        site, (group,) = self.deriver.site, self.deriver.groups
        sources = [site.sources.get(site.channels[name].source or "") for name in group.queues]
        delays = [nanoseconds(each.delay) for each in sources if each and each.delay]
        self.quiet_since = self.quiet_since or now
        if now - self.quiet_since >= QUIET:
            yield from self.close_before(grid.step_of(now - max([QUIET, *delays])), grid)

    def close_before(self, stop: int, grid: Grid) -> Iterator[Closed]:
        while self.open and self.open[0] < stop:
            self.watermark = (step := self.open.pop(0)) + 1
            found = self.deriver.close(step, grid)
            yield grid.instant(step), {name: value for name, (value, _) in found.items()}


@dataclass
class Arrivals:
    """A backlog that comes after later readings has a pass of its own."""

    grid: Grid
    timely: list[Pass]
    late: dict[int, Pass] = field(default_factory=dict)  # by the timely one's place

    @classmethod
    def new(cls, site: Site, old: Self | None = None) -> Self | None:
        """For the derived channels that a limit rests on, if there are any."""
        limited = [n for n, c in site.channels.items() if not c.amber == c.red == Limit()]
        needed = set[str]().union(*(site.calculated_from[name] for name in limited))
        groups = Deriver.new(site, [name for name in site.derived if name in needed]).groups
        passes = [Pass(Deriver(site, [group])) for group in groups]
        grid = Grid(nanoseconds(site.bridge.interval))
        if old and old.grid.interval == grid.interval:
            grid, earlier = old.grid, {_inputs(each): each for each in old.timely}
            for each in passes:
                if before := earlier.get(_inputs(each)):
                    each.deriver.carry_on_from(before.deriver)
                    each.open, each.watermark = before.open, before.watermark
        return cls(grid, passes) if passes else None

    def add(self, block: Block) -> Iterator[tuple[Closed, bool]]:
        """Each step that these rows close, and whether it is late, and so may lack readings."""
        grid, site = self.grid, self.timely[0].deriver.site
        if not any(each.open or each.watermark > NEVER for each in self.timely):
            grid.anchor(int(block.instants[0]))
        for place, timely in enumerate(self.timely):
            if not np.isin(block.columns, [site.index[name] for name in _inputs(timely)]).any():
                continue
            for step, rows in block.by_step(grid):
                own = timely
                if is_late := step < max([timely.watermark, *timely.open[:1]]):
                    yield from ((closed, True) for closed in self._rewind(place, step))
                    own = self.late[place]
                yield from ((closed, is_late) for closed in own.add(rows, step, grid))

    def tick(self, now: int) -> Iterator[tuple[Closed, bool]]:
        for passes, is_late in ((self.timely, False), (self.late.values(), True)):
            yield from (
                (closed, is_late) for each in passes for closed in each.tick(now, self.grid)
            )

    def _rewind(self, place: int, step: int) -> Iterator[Closed]:
        """See that the late pass can take this step."""
        late, deriver = self.late.get(place), self.timely[place].deriver
        if late and step >= max([late.watermark, *late.open[:1]]):
            return
        if late and late.open:
            yield from late.close_before(late.open[-1] + 1, self.grid)
        self.late[place] = Pass(Deriver.new(deriver.site, [each.name for each in deriver.meters]))


def _inputs(own: Pass) -> tuple[str, ...]:
    return tuple(own.deriver.groups[0].queues)
