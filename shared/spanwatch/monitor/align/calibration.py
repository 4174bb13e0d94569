"""From a logger's numbers to engineering values, with codes and impossible values taken out."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array, kernel, record
from spanwatch.monitor.screening.status import OUT_OF_RANGE, SENTINEL
from spanwatch.site.schema import Channel, Site

SENTINELS = (-9999.0, -7999.0, -6999.0, -99999.0, -999999.0, -1e6, -9999.9, -9999.99, 1e6, 999999.0)
LARGEST = 1e15  # beyond this a number is an overflow code such as 9.9e37
POSSIBLE_CELSIUS = (-80.0, 120.0)

_CALIBRATION = record(scale=float, offset=float, lowest=float, highest=float)


def to_celsius(channel: Channel) -> tuple[float, float]:
    """The scale and offset that turn a thermometer's unit into °C."""
    unit = channel.unit.lower().replace("°", "").replace("deg", "").strip(" _")
    if channel.kind == "temperature" and unit in ("f", "fahrenheit"):
        return 5 / 9, -160 / 9
    if channel.kind == "temperature" and unit in ("k", "kelvin"):
        return 1.0, -273.15
    return 1.0, 0.0


def possible(channel: Channel) -> tuple[float, float]:
    if channel.kind == "temperature" and channel.range is None and channel.formula is None:
        scale, offset = to_celsius(channel)
        return (POSSIBLE_CELSIUS[0] - offset) / scale, (POSSIBLE_CELSIUS[1] - offset) / scale
    return (0.0 if channel.kind == "traffic" else -LARGEST), LARGEST


@dataclass
class Calibration:
    channels: Array
    sentinels: Array  # channel × code, padded with NaN

    @classmethod
    def new(cls, site: Site) -> Self:
        channels = site.channels.values()
        codes = [(*(() if c.formula else SENTINELS), *c.sentinels) for c in channels]
        sentinels = np.full((len(codes), max(map(len, codes))), np.nan)
        for row, own in zip(sentinels, codes, strict=True):
            row[: len(own)] = own
        rows = [(c.scale, c.offset, *possible(c)) for c in channels]
        return cls(np.array(rows, _CALIBRATION), sentinels)

    def apply(self, raw: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Values (NaN where unusable) and why each was rejected, for rows × `columns`."""
        values, rejected = np.array(raw, order="C"), np.zeros(raw.shape, np.int8)
        _calibrate(values, rejected, columns, self.channels, self.sentinels)
        return values, rejected


@kernel
def _calibrate(
    values: np.ndarray, rejected: np.ndarray, columns: np.ndarray, channels: Array, codes: Array
) -> None:
    # Codes are nearly always far from zero, so most values need not be compared with each.
    smallest = np.full(len(columns), LARGEST)
    for column, index in enumerate(columns):
        for code in range(codes.shape[1]):
            if abs(codes[index, code]) < smallest[column]:
                smallest[column] = abs(codes[index, code])
    for row in range(len(values)):
        for column, index in enumerate(columns):
            raw, channel = values[row, column], channels[index]
            value = raw * channel.scale + channel.offset
            if value < channel.lowest or value > channel.highest:
                rejected[row, column] = OUT_OF_RANGE
            if abs(raw) >= smallest[column]:
                for code in range(codes.shape[1]):
                    if raw == codes[index, code] or abs(raw) > LARGEST:
                        rejected[row, column] = SENTINEL
            values[row, column] = np.nan if rejected[row, column] else value
