"""What the models learn from: every recent step, and an ever thinner sample of older ones."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array, record
from spanwatch.monitor.predict.drivers import CALENDAR_SIZE, MEMORY_SIZE, NOW, QUICK, Drivers

MAX_ROWS = 16_384
WHOLE = 4096  # recent rows that are never thinned: the quickest detectors are calibrated on them
ROWS_A_DOUBLING = 512  # a row stands for at most this fraction of its age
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
            departures=(np.float32, (responses,)),  # unexplained by the drivers, at the time
            known=(np.bool_, (drivers,)),
        )
        return cls(np.zeros(0, row))

    @property
    def rows(self) -> np.ndarray:
        return self.buffer[: self.length]

    def temperatures(self, count: int) -> np.ndarray:
        """Rows × thermometers in °C, NaN where one was not believed."""
        return np.where(self.rows["known"][:, :count], self.rows["memory"][:, :count, NOW], np.nan)

    def disown(self, driver: int, since: int) -> None:
        self.rows["known"][self.rows["step"] >= since, driver] = False

    def erase(self, response: int, since: int) -> None:
        for name in ("values", "departures"):
            self.rows[name][self.rows["step"] >= since, response] = np.nan

    def append(
        self, step: int, drivers: Drivers, values: np.ndarray, departures: np.ndarray
    ) -> None:
        if self.length == MAX_ROWS:
            self.thin()
        elif self.length == len(self.buffer):
            room = np.zeros(min(self.length + 64, MAX_ROWS - self.length), self.buffer.dtype)
            self.buffer = np.concatenate([self.buffer, room])
        weather = (drivers.calendar, drivers.unsettled, drivers.memory)
        self.buffer[self.length] = (step, 1, *weather, values, departures, drivers.known)
        self.length += 1

    def thin(self) -> None:
        """Keep the most complete row of each bucket. Buckets widen with age, up to what fits."""
        rows = self.rows
        steps, age = rows["step"], np.cumsum(rows["width"][::-1])[::-1]
        cadence = int(usual_cadence(steps, ROWS_A_DOUBLING))
        by_age = np.log2(np.maximum(age * cadence / ROWS_A_DOUBLING, 1)).astype(int)
        by_age[age <= WHOLE] = 0
        for widest in range(1, 64):
            doublings = np.minimum(by_age, widest)
            bucket = steps >> doublings << doublings
            starts = np.flatnonzero(np.diff(bucket, prepend=bucket[0] - 1))
            if len(starts) <= 0.8 * MAX_ROWS:
                break
        group = np.repeat(starts, np.diff(starts, append=len(rows)))
        complete = np.isfinite(rows["values"]).sum(axis=1) + rows["known"].sum(axis=1)
        # Ties fall at random, or the sample could lock on to a few hours of the day.
        luck = np.random.default_rng(0).random(len(rows))
        kept = rows[np.lexsort((luck, -complete, group))[starts]]
        kept["width"] = np.add.reduceat(rows["width"], starts)
        self.length = len(kept)
        self.buffer[: self.length] = kept
