"""The running totals of an open step, and the one value for each channel that they come to."""

import numpy as np

from spanwatch.common.compiled import Array, kernel, record
from spanwatch.monitor.screening.status import OUT_OF_RANGE

MEAN, RMS, PEAK, RANGE, DIRECTION = range(5)
# Of a direction, `total` and `squares` are the sums of sines and cosines.
TALLY = record(count=float, total=float, squares=float, minimum=float, maximum=float, rejected=int)


@kernel
def tally_rows(
    tallies: Array,
    channels: Array,
    columns: np.ndarray,
    instants: np.ndarray,
    values: np.ndarray,
    rejected: np.ndarray,
    weights: np.ndarray | None,
    start: int,
    stop: int,
    unused: np.ndarray,
) -> None:
    """Add the rows from `start` to `stop`. `unused` counts the late values and the repeated."""
    for row in range(start, stop):
        for column, index in enumerate(columns):
            tally, channel, value = tallies[index], channels[index], values[row, column]
            if np.isnan(value):
                tally.rejected = max(tally.rejected, rejected[row, column])
            elif instants[row] <= channel.latest:  # the first value for an instant stands
                unused[int(instants[row] == channel.latest)] += 1
            elif not channel.lowest <= value <= channel.highest:
                tally.rejected = OUT_OF_RANGE
            else:
                channel.latest = instants[row]
                tally.minimum = min(tally.minimum, value) if tally.count else value
                tally.maximum = max(tally.maximum, value) if tally.count else value
                weight = 1.0 if weights is None else weights[row, column]
                tally.count += weight
                if channel.aggregate == DIRECTION:
                    tally.total += weight * np.sin(np.radians(value))
                    tally.squares += weight * np.cos(np.radians(value))
                else:
                    tally.total += weight * value
                    tally.squares += weight * value * value


@kernel
def combine(tallies: Array, channels: Array, readings: np.ndarray) -> None:
    for index in range(len(tallies)):
        tally, reading, how = tallies[index], readings[index], channels[index].aggregate
        reading.minimum, reading.maximum, reading.rejected = tally.minimum, tally.maximum, 0
        if tally.count == 0:
            reading.value = reading.minimum = reading.maximum = np.nan
            reading.rejected = tally.rejected
        elif how == RANGE:
            reading.value = tally.maximum - tally.minimum
        elif how == PEAK:
            reading.value = max(-tally.minimum, tally.maximum)
        elif how == RMS:
            reading.value = np.sqrt(tally.squares / tally.count)
        elif tally.minimum == tally.maximum:  # exact, so that a stuck channel repeats itself
            reading.value = tally.minimum
        elif how == DIRECTION:  # rounded, or a hair west of north would be 360
            reading.value = round(np.degrees(np.arctan2(tally.total, tally.squares)), 9) % 360
        else:
            reading.value = tally.total / tally.count
