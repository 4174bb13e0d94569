"""From a logger's numbers to engineering values, with codes and impossible values taken out."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array, kernel, record
from spanwatch.common.grid import NEVER, to_instant
from spanwatch.monitor.screening.status import OUT_OF_RANGE, SENTINEL
from spanwatch.site.schema import Channel, Site

SENTINELS = (-9999.0, -7999.0, -6999.0, -99999.0, -999999.0, -1e6, -9999.9, -9999.99, 1e6, 999999.0)
LARGEST = 1e15  # beyond this a number is an overflow code such as 9.9e37
POSSIBLE_CELSIUS = (-80.0, 120.0)

_CALIBRATION = record(scale=float, offset=float, lowest=float, highest=float, is_dated=bool)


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


def factors(channel: Channel, instants: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its scale and offset at these times. Once it is retired they are NaN."""
    since, scales, offsets = zip(
        (NEVER, channel.scale, channel.offset), *channel.dated_factors, strict=True
    )
    places = np.searchsorted(since, instants, "right").clip(1) - 1
    is_read = instants < to_instant(channel.retired) if channel.retired else True
    return np.where(is_read, np.take(scales, places), np.nan), np.take(offsets, places)


@dataclass
class Calibration:
    channels: Array
    sentinels: Array  # channel × code, padded with NaN

    @classmethod
    def new(cls, site: Site) -> Self:
        channels = site.channels.values()
        codes = [(*(() if c.formula or c.derive else SENTINELS), *c.sentinels) for c in channels]
        sentinels = np.full((len(codes), max(map(len, codes))), np.nan)
        for row, own in zip(sentinels, codes, strict=True):
            row[: len(own)] = own
        rows = [
            (c.scale, c.offset, *possible(c), bool(c.calibrations or c.retired)) for c in channels
        ]
        return cls(np.array(rows, _CALIBRATION), sentinels)

    def apply(
        self, site: Site, instants: np.ndarray, raw: np.ndarray, columns: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The values of rows × `columns`, and why any is unusable."""
        channels = self.channels[columns]
        with np.errstate(all="ignore"):
            values = np.ascontiguousarray(raw * channels["scale"] + channels["offset"])
            for place in np.flatnonzero(channels["is_dated"]):
                scales, offsets = factors(site.channels[site.names[columns[place]]], instants)
                values[:, place] = raw[:, place] * scales + offsets
        rejected = np.zeros(raw.shape, np.int8)
        _reject(np.array(raw, order="C"), values, rejected, columns, self.channels, self.sentinels)
        return values, rejected


@kernel
def _reject(
    given: np.ndarray,
    values: np.ndarray,
    rejected: np.ndarray,
    columns: np.ndarray,
    channels: Array,
    codes: Array,
) -> None:
    # Codes are nearly always far from zero, so most values need not be compared with each.
    smallest = np.empty(len(columns))
    for column, index in enumerate(columns):
        smallest[column] = LARGEST
        for code in range(codes.shape[1]):
            if abs(codes[index, code]) < smallest[column]:
                smallest[column] = abs(codes[index, code])
    for row in range(len(values)):
        for column, index in enumerate(columns):
            raw, value, channel = given[row, column], values[row, column], channels[index]
            if value < channel.lowest or value > channel.highest:
                rejected[row, column] = OUT_OF_RANGE
            if abs(raw) >= smallest[column]:
                for code in range(codes.shape[1]):
                    if raw == codes[index, code] or abs(raw) > LARGEST:
                        rejected[row, column] = SENTINEL
