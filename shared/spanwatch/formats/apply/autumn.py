"""The hour that autumn repeats. The order of rows, or a message's arrival, tells which pass."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, tzinfo
from typing import Literal

import numpy as np
import pandas as pd

from spanwatch.formats.block import Block
from spanwatch.formats.zones import fixed_offset_advice

_AHEAD = np.timedelta64(15, "m")  # that a logger's clock may be
_LIVE = np.timedelta64(1, "h")  # the arrival of a message that is later than this says nothing
_END_OF_TIME = np.datetime64("9999", "us")


@dataclass
class _Held:
    """One series' rows in repeated hours."""

    zone: tzinfo
    blocks: list[Block] = field(default_factory=list)
    repeats: list[np.ndarray] = field(default_factory=list)
    falls: int = 0  # how many more of all its rows went back in time than forward
    earliest: np.datetime64 = _END_OF_TIME  # of all its rows


class RepeatedHour:
    """Holds back a table's rows in that hour until its end, however it was cut into pieces."""

    def __init__(self, notes: list[str], arrival: datetime | None = None) -> None:
        self._notes = notes
        self._arrival = np.datetime64(round(arrival.timestamp()), "s") if arrival else None
        self._held: dict[tuple[str, ...], _Held] = {}

    def hold(self, block: Block, repeat: np.ndarray, zone: tzinfo) -> Block:
        """The block's other rows. `repeat` is how much later a row may be than its time says."""
        if zone.utcoffset(None) is not None:
            return block
        held = self._held.setdefault(tuple(block.units), _Held(zone))
        held.falls -= int(np.sign(np.diff(block.times.view(np.int64))).sum())
        held.earliest = np.append(block.times, held.earliest).min()
        if not (twice := repeat != 0).any():
            return block
        held.blocks.append(block[twice])
        held.repeats.append(repeat[twice])
        return block[~twice]

    def release(self) -> Iterator[Block]:
        for held in self._held.values():
            if held.blocks:
                yield self._place(held)
        self._held = {}

    def _place(self, held: _Held) -> Block:
        lines, times, values = (
            np.concatenate([getattr(block, part) for block in held.blocks])
            for part in ("lines", "times", "values")
        )
        repeat = np.concatenate(held.repeats)
        clock = pd.Series(times).dt.tz_localize("UTC").dt.tz_convert(held.zone).dt.tz_localize(None)
        if held.falls > 0:  # the newest row comes first
            clock = clock[::-1]
        for _, hour in clock.groupby(clock.dt.normalize()):
            second = hour.index[_second_pass(hour)]
            rows = hour.index.to_numpy()
            live = self._live_pass(times[rows], repeat[rows], held) if second.empty else None
            second = hour.index if live == "second" else second
            times[second] += repeat[second]
            if second.empty and not live:
                night = hour.iloc[0]
                self._notes.append(
                    f"{held.blocks[0].file}: the hour that {held.zone} repeats on {night:%Y-%m-%d} "
                    "appears only once, and was taken as summer time. "
                    f"{fixed_offset_advice(night, held.zone)}."
                )
        return replace(held.blocks[0], lines=lines, times=times, values=values)

    def _live_pass(
        self, times: np.ndarray, repeat: np.ndarray, held: _Held
    ) -> Literal["first", "second"] | None:
        """The pass that fits the arrival. Rows that run on from before the hour are the first."""
        if self._arrival is None:
            return None
        first, second = self._arrival - times.max(), self._arrival - (times + repeat).max()
        if -_AHEAD <= second <= _LIVE and held.earliest >= times.min():
            return "second"
        return "first" if -_AHEAD <= first <= _LIVE else None


def _second_pass(clock: pd.Series) -> np.ndarray:
    """Which readings in the repeated hour were taken after the clocks went back."""
    gone_back = (clock.diff() <= timedelta(0)).cummax()
    return (clock.duplicated() | (gone_back & ~clock.duplicated(keep=False))).to_numpy()
