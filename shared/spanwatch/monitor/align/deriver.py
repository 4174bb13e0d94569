"""Derived channels, from the raw readings of each step.

Readings wait until their part of a step is whole, and only whole parts are measured, in order. So
no value depends on how the readings were cut into blocks.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array
from spanwatch.common.grid import HOUR, NEVER, Grid
from spanwatch.derive.modes import frequency
from spanwatch.derive.spectrum import Series, bursts
from spanwatch.monitor.align.block import Block
from spanwatch.monitor.align.calibration import factors
from spanwatch.monitor.align.meter import NO_MODE, Factors, Meter, struck_periods
from spanwatch.monitor.screening.status import MISSING, OUT_OF_RANGE, SILENT
from spanwatch.site.schema import Site

LONGEST_PART = HOUR // 3
MOST_WAITING = 8_000_000  # readings of a group, beyond which a lagging input is not waited for
LOST_HOURS, LOST_STEPS = 24, 6  # of readings without the mode, before that is a sensor alert
_MOST_CHUNKS = 64


@dataclass
class Queue:
    """One input's readings that are not yet measured."""

    chunks: list[tuple[Array, Array]] = field(default_factory=list)  # instants and values
    latest: int = NEVER

    def add(self, instants: np.ndarray, values: np.ndarray) -> None:
        """As in a step's mean, a reading counts only if it is later than all before it."""
        is_new = instants > np.maximum.accumulate(np.append(self.latest, instants))[:-1]
        if is_new.any():
            self.chunks.append((instants[is_new], values[is_new]))
            self.latest = int(self.chunks[-1][0][-1])
        if len(self.chunks) > _MOST_CHUNKS:
            self.chunks = [self._joined()]

    def take_before(self, end: int) -> Series:
        instants, values = self._joined()
        cut = instants.searchsorted(end)
        self.chunks = [(instants[cut:], values[cut:])] if cut < len(instants) else []
        self.latest = max(self.latest, end - 1)
        return Series(instants[:cut], values[:cut])

    def _joined(self) -> Series:
        chunks = self.chunks or [(np.empty(0, np.int64), np.empty(0))]
        return Series.joined([Series(*each) for each in chunks])


@dataclass
class Group:
    """The channels that are derived from the same inputs."""

    queues: dict[str, Queue]
    meters: list[Meter]

    def measure_before(self, instant: int, grid: Grid) -> None:
        """Each part that ends by this instant."""
        while firsts := [int(q.chunks[0][0][0]) for q in self.queues.values() if q.chunks]:
            is_full = sum(len(c[0]) for q in self.queues.values() for c in q.chunks) > MOST_WAITING
            end = _end_of_part(min(firsts), grid)
            if end > instant and not (is_full and end <= self.newest):
                return
            self._measure(grid.step_of(end - 1), [q.take_before(end) for q in self.queues.values()])

    @property
    def newest(self) -> int:
        return max(queue.latest for queue in self.queues.values())

    def _measure(self, step: int, sensors: list[Series]) -> None:
        found = None
        for meter in self.meters:
            if step in meter.kept:
                continue
            if between := meter.derive.between:
                found = bursts(sensors) if found is None else found
                value = frequency(found, between, meter.derive.shape)
            else:
                value = meter.count(sensors[0])
            meter.parts.setdefault(step, []).append(value)


@dataclass
class Deriver:
    site: Site
    groups: list[Group]
    summarised: dict[int, set[str]] = field(default_factory=dict)  # inputs, by open step

    @classmethod
    def new(cls, site: Site, names: Iterable[str]) -> Self:
        groups: dict[tuple[str, ...], Group] = {}
        for name in names:
            inputs = site.derived[name].of
            group = groups.setdefault(inputs, Group({each: Queue() for each in inputs}, []))
            group.meters.append(Meter.new(site, name))
        return cls(site, list(groups.values()))

    @property
    def meters(self) -> list[Meter]:
        return [meter for group in self.groups for meter in group.meters]

    def carry_on_from(self, old: Self) -> None:
        """After an edit of the site file, wherever the values still mean the same."""
        groups = {tuple(group.queues): group for group in old.groups}
        for group in self.groups:
            before = groups.get(tuple(group.queues))
            if before and all(self._scales(name) == old._scales(name) for name in group.queues):
                group.queues = before.queues
                meters = {self.site.renamed.get(m.name, m.name): m for m in before.meters}
                group.meters = [_carried(meters.get(new.name), new) for new in group.meters]
        self.summarised = old.summarised

    def add(self, block: Block, grid: Grid) -> None:
        """Rows of one step, which is not yet closed."""
        step, site = grid.step_of(int(block.instants[0])), self.site
        places = {site.names[index]: place for place, index in enumerate(block.columns.tolist())}
        if block.weights is not None:
            self._note_thinned(block, step, places)
        for group in self.groups:
            for name in group.queues.keys() & places.keys() - self.summarised.get(step, set()):
                if self._is_struck(name, step, grid):
                    continue
                values = np.ascontiguousarray(block.values[:, places[name]])
                low, high = site.channels[name].range or (-np.inf, np.inf)
                is_sound = (low <= values) & (values <= high)
                group.queues[name].add(block.instants[is_sound], values[is_sound])
            # A thinned step that brings a state must close before a later one is measured.
            if not any(meter.kept_states for meter in group.meters):
                group.measure_before(min(q.latest for q in group.queues.values()), grid)

    def measures(self, step: int, grid: Grid) -> dict[str, float]:
        """Close the step. The values lack the channel's own calibration, and may be NO_MODE."""
        start, end, found = grid.instant(step), grid.instant(step + 1), {}
        summarised = self.summarised.pop(step, set())
        for group in self.groups:
            group.measure_before(end, grid)
            for meter in group.meters:
                is_kept = step in meter.kept
                if is_kept or summarised.issuperset(group.queues):
                    meter.pass_over(step, end)
                is_stored = is_kept or step in meter.kept_states
                value = meter.close(step, self.factors(meter, start) if is_stored else (1, 0))
                is_struck = is_kept and all(self._is_struck(n, step, grid) for n in group.queues)
                found[meter.name] = np.nan if is_struck else value
        return found

    def close(self, step: int, grid: Grid) -> dict[str, tuple[float, int]]:
        """Each channel's value, and if that is NaN, the status that says why."""
        measures, found = self.measures(step, grid), {}
        for meter in self.meters:
            channel, value = self.site.channels[meter.name], measures[meter.name]
            if value == NO_MODE or np.isnan(value):
                unfound = 0 if meter.unfound_since is None else step - meter.unfound_since
                is_lost = value == NO_MODE and unfound >= grid.steps(LOST_HOURS, LOST_STEPS)
                found[meter.name] = np.nan, SILENT if is_lost else MISSING
                continue
            scale, offset = factors(channel, np.array([grid.instant(step)]))
            value, (low, high) = value * scale[0] + offset[0], channel.range or (-np.inf, np.inf)
            found[meter.name] = (
                (np.nan, OUT_OF_RANGE) if value < low or value > high else (value, 0)
            )
        return found

    def factors(self, meter: Meter, instant: int) -> Factors:
        gauge = self.site.channels[meter.derive.of[0]].model_copy(update={"retired": None})
        scale, offset = factors(gauge, np.array([instant]))
        return float(scale[0]), float(offset[0])

    def _note_thinned(self, block: Block, step: int, places: dict[str, int]) -> None:
        """Summaries are no readings: only what was derived before the thinning counts."""
        assert block.weights is not None
        is_summary = ((block.weights != 1) & ~np.isnan(block.values)).any(axis=0)
        if names := {name for name, place in places.items() if is_summary[place]}:
            self.summarised.setdefault(step, set()).update(names)
        for meter in self.meters:
            for name in (meter.name, *self.site.channels[meter.name].formerly):
                values, states = (block.kept_runs(each) for each in meter.derive.columns(name))
                if values:
                    meter.kept.setdefault(step, []).extend(np.concatenate(values).tolist())
                if states:
                    meter.kept_states[step] = states[-1]

    def _is_struck(self, name: str, step: int, grid: Grid) -> bool:
        start, periods = grid.instant(step), struck_periods(self.site, self.site.rests_on[name])
        return any(first < start + grid.interval and start < last for first, last in periods)

    def _scales(self, name: str) -> dict[str, tuple[object, ...]]:
        inputs = {each: self.site.channels[each] for each in self.site.rests_on[name]}
        return {each: (c.scale, c.offset, c.formula) for each, c in inputs.items()}


def _carried(old: Meter | None, new: Meter) -> Meter:
    if old and old.derive.meaning == new.derive.meaning:
        return replace(old, name=new.name, derive=new.derive, breaks=new.breaks)
    return new


def _end_of_part(instant: int, grid: Grid) -> int:
    """A step is cut into equal parts, so that a long one need not be held in memory."""
    start, parts = grid.floor(instant), -(-grid.interval // LONGEST_PART)
    width = -(-grid.interval // parts)
    return start + min(((instant - start) // width + 1) * width, grid.interval)
