"""What the models learn from: every recent step, and an ever thinner sample of older ones."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array, record
from spanwatch.common.grid import NEVER
from spanwatch.monitor.predict.drivers import CALENDAR_SIZE, MEMORY_SIZE, NOW, QUICK, Drivers

MAX_BYTES, FEWEST_ROWS, MAX_ROWS = 2_300_000, 800, 4096
WHOLE = 1 / 4  # of the rows: the latest, which are never thinned
GOLDEN_RATIO = (1 + 5**0.5) / 2  # its multiples fall into step with no cycle


def usual_cadence(steps: np.ndarray, recent: int = 256) -> float:
    """The median number of steps from one to the next of the most `recent` readings."""
    return max(1.0, float(np.median(np.diff(steps[-recent:]))))


def one_in(every: int, count: int) -> np.ndarray:
    """Of `count` places, one in each run of `every`. An even stride would lock on to some hours.

    >>> one_in(4, 20).tolist()
    [0, 6, 8, 15, 17]
    """
    runs = np.arange(count // every)
    return runs * every + (runs * GOLDEN_RATIO % 1 * every).astype(int)


@dataclass
class History:
    buffer: Array
    length: int = 0

    @classmethod
    def new(cls, drivers: int, responses: int) -> Self:
        row = record(
            step=np.int64,
            width=np.int64,  # the rows that this one stands for
            calendar=(np.float32, (CALENDAR_SIZE,)),
            unsettled=(np.float32, (QUICK,)),
            memory=(np.float32, (drivers, MEMORY_SIZE)),
            values=(np.float32, (responses,)),  # from each channel's origin; NaN if not believed
            moves=(np.float32, (responses,)),  # each value less its recent average
            doubts=(np.float32, (drivers,)),  # the error of a guess; 0 if there is none
            known=(np.bool_, (drivers,)),
        )
        return cls(np.zeros(0, row))

    @property
    def rows(self) -> np.ndarray:
        return self.buffer[: self.length]

    @property
    def latest(self) -> int:
        return self.buffer["step"][self.length - 1] if self.length else NEVER

    @property
    def capacity(self) -> int:
        """A site of many channels keeps fewer rows."""
        return min(max(MAX_BYTES // self.buffer.itemsize, FEWEST_ROWS), MAX_ROWS)

    def temperatures(self, count: int) -> np.ndarray:
        """Rows × thermometers in °C, NaN where one was not believed."""
        return np.where(self.rows["known"][:, :count], self.rows["memory"][:, :count, NOW], np.nan)

    def invalidate(self, driver: int, since: int) -> None:
        for name in ("known", "doubts"):
            self.rows[name][self.rows["step"] >= since, driver] = 0

    def erase(self, response: int, since: int) -> None:
        self.rows["values"][self.rows["step"] >= since, response] = np.nan

    def append(self, step: int, drivers: Drivers, values: np.ndarray, moves: np.ndarray) -> None:
        if self.length >= self.capacity:
            self.thin()
        elif self.length == len(self.buffer):
            room = np.zeros(min(self.length + 64, self.capacity - self.length), self.buffer.dtype)
            self.buffer = np.concatenate([self.buffer, room])
        weather = (drivers.calendar, drivers.unsettled, drivers.memory)
        doubts = drivers.state["doubt"]
        self.buffer[self.length] = (step, 1, *weather, values, moves, doubts, drivers.known)
        self.length += 1

    def thin(self) -> None:
        """Keep the most complete row of each bucket. Buckets widen with age, up to what fits."""
        rows = self.rows
        steps, age = rows["step"], np.cumsum(rows["width"][::-1])[::-1]
        cadence, whole = int(usual_cadence(steps)), WHOLE * self.capacity
        by_age = np.log2(np.maximum(4 * age * cadence / whole, 1)).astype(int)
        by_age[age <= whole] = 0
        for widest in range(1, 64):
            doublings = np.minimum(by_age, widest)
            bucket = steps >> doublings << doublings
            starts = np.flatnonzero(np.diff(bucket, prepend=bucket[0] - 1))
            if len(starts) <= 0.85 * self.capacity:
                break
        group = np.repeat(starts, np.diff(starts, append=len(rows)))
        complete = np.isfinite(rows["values"]).sum(axis=1) + rows["known"].sum(axis=1)
        # Ties fall at random, or the sample could lock on to a few hours of the day.
        luck = np.random.default_rng(0).random(len(rows))
        kept = rows[np.lexsort((luck, -complete, group))[starts]]
        kept["width"] = np.add.reduceat(rows["width"], starts)
        self.length, self.buffer = len(kept), np.zeros(self.capacity, rows.dtype)
        self.buffer[: self.length] = kept
