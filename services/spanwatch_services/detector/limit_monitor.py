"""A copy of a monitor that leaves its models behind, and so can run far ahead of it."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spanwatch.alert_book import AlertBook
from spanwatch.alerts import Alert
from spanwatch.context import Context
from spanwatch.intake.block import Block
from spanwatch.intake.calibration import Calibration
from spanwatch.intake.joiner import Joiner
from spanwatch.intake.limits import Limits
from spanwatch.monitor import Monitor
from spanwatch.operations import Done, Operations
from spanwatch.pipeline import Pipeline
from spanwatch.site import Channel, Site
from spanwatch.snapshot import State
from spanwatch.stretches import Stretches
from spanwatch.update import Update


@dataclass(frozen=True)
class LimitState:
    """All that a monitor's limit alerts depend on."""

    context: Context
    calibration: Calibration
    joiner: Joiner
    limits: Limits
    operations: Operations

    @classmethod
    def of(cls, monitor: Monitor) -> Self:
        """A copy that is cheap enough to make after every entry: it shares what never changes."""
        state = monitor._state
        context, operations = state.context, state.operations
        muted = Stretches([each for each in context.stretches.all if each.effect == "muted"])
        alerts = {name: a for name, a in context.book.alerts.items() if a.category == "limit"}
        done = {
            name: Done(each.command, [a for a in each.alerts if a.category == "limit"])
            for name, each in operations.done.items()
        }
        return cls(
            Context(
                context.site, replace(context.grid), muted, AlertBook(context.book.bridge, alerts)
            ),
            state.calibration,
            deepcopy(state.joiner),
            deepcopy(state.pipeline.limits),
            Operations([*operations.waiting], done, operations.count),
        )


class LimitMonitor(Monitor):
    """Told what the original is told, it gives the same limit alerts, and nothing else."""

    def __init__(self, state: LimitState) -> None:
        """Its pipeline takes every channel for a health channel, so has no room for models."""
        site = state.context.site
        channels = dict.fromkeys(site.channels, Channel(kind="health"))
        bare = replace(state.context, site=Site(bridge=site.bridge, channels=channels))
        pipeline = replace(Pipeline.new(bare), limits=state.limits)
        self._state = State(
            state.context, state.calibration, state.joiner, pipeline, state.operations
        )

    def passed_since(self, instant: int) -> list[Alert]:
        """The open alerts whose limit has been passed at this instant or after it."""
        book, names = self._state.context.book, self._state.pipeline.limits.passed_since(instant)
        return [book.alerts[name] for name in names if book.is_open(name)]

    def _join(self, block: Block, update: Update) -> None:
        """Steps take most of the time, and only a formula's limits can depend on them."""
        state, site = self._state, self.site
        limited = state.pipeline.limits.channels["limited"]
        if not any(limited[site.index[name]] for name in site.formulas):
            block = state.joiner.pass_over(block, state.context.grid)
        if len(block):
            super()._join(block, update)

    def _close(self, steps: Iterator[tuple[int, np.ndarray]], update: Update) -> None:
        for step, readings in steps:
            self._state.pipeline.calculate(self._state.context, step, readings)
