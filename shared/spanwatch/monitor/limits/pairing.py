"""Work out a calculated channel whose inputs come in different rows, for its limits' sake."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from spanwatch.common.compiled import Array
from spanwatch.common.grid import DAY, NEVER, nanoseconds
from spanwatch.monitor.align.block import Block, with_formulas
from spanwatch.monitor.align.calibration import Calibration
from spanwatch.site.schema import Site

KEPT_ROWS, KEPT_FOR = 20_000, 3 * DAY  # that wait for their fellows


@dataclass
class Pairing:
    """Each reading meets the latest of the other inputs in its step, once those have come."""

    channel: str
    inputs: list[str]  # measured or derived channels
    instants: Array  # of rows that lack some input, in order
    values: Array  # row × input
    reached: Array  # each input's latest instant
    done: int = NEVER  # the latest instant that has a result

    @classmethod
    def new(cls, site: Site, name: str) -> Self:
        inputs = sorted(site.calculated_from[name] - site.formulas.keys())
        rows = np.empty(0, np.int64), np.empty((0, len(inputs)))
        return cls(name, inputs, *rows, np.full(len(inputs), NEVER))

    def add(self, block: Block, site: Site, calibration: Calibration) -> Block | None:
        """The results that these rows complete."""
        values = np.full((len(block), len(self.inputs)), np.nan)
        for place, name in enumerate(self.inputs):
            for column in np.flatnonzero(block.columns == site.index[name]):
                values[:, place] = block.values[:, column]
        given = np.isfinite(values)
        newest = np.where(given, block.instants[:, None], NEVER).max(axis=0)
        self.reached = np.maximum(self.reached, newest)
        partial = given.any(axis=1) & ~given.all(axis=1)
        instants = np.concatenate([self.instants, block.instants[partial]])
        order = np.argsort(instants, kind="stable")
        self.instants, self.values = (
            instants[order],
            np.vstack([self.values, values[partial]])[order],
        )
        first = int(block.instants[partial].min(initial=self.done + 1))
        results = self._results(first, int(self.reached.min()), site, calibration)
        start = self.instants.searchsorted(self.reached.max() - KEPT_FOR)
        kept = slice(max(int(start), len(self.instants) - KEPT_ROWS), None)
        self.instants, self.values = self.instants[kept], self.values[kept]
        return results

    def close_before(self, instant: int, site: Site, calibration: Calibration) -> Block | None:
        """The results of the steps before this instant's, with whatever has come."""
        last = instant - instant % nanoseconds(site.bridge.interval) - 1
        return self._results(self.done + 1, last, site, calibration)

    def _results(self, first: int, last: int, site: Site, calibration: Calibration) -> Block | None:
        interval = nanoseconds(site.bridge.interval)
        rows = slice(*self.instants.searchsorted([first - first % interval, last + 1]))
        if not len(instants := self.instants[rows]):
            return None
        filled = pd.DataFrame(self.values[rows]).groupby(instants // interval).ffill().to_numpy()
        wanted = np.append(np.diff(instants) > 0, True) & (instants >= first)
        wanted &= np.isfinite(filled).all(axis=1)
        if not wanted.any():
            return None
        self.done = max(self.done, int(instants[wanted][-1]))
        columns = np.array([site.index[name] for name in self.inputs])
        sound = np.zeros(filled[wanted].shape, np.int8)
        block = with_formulas(
            Block(instants[wanted], columns, filled[wanted], sound), site, calibration
        )
        own = block.columns == site.index[self.channel]
        return Block(
            block.instants, block.columns[own], block.values[:, own], block.rejected[:, own]
        )
