"""Stretches of time that the models must treat specially, and who asked for each."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from spanwatch.grid import Grid

# unlearnt: never trained on.  muted: also not watched.  restart: levels before and after its
# start are not compared.
Effect = Literal["unlearnt", "muted", "restart"]


@dataclass
class Stretch:
    owner: str  # the alert, command or event that it belongs to
    effect: Effect
    channels: list[int]  # the site's indices; empty for all
    start: int  # instants
    end: int

    def covers(self, channel: int) -> bool:
        return not self.channels or channel in self.channels


@dataclass
class Stretches:
    all: list[Stretch] = field(default_factory=list)

    def owned_by(self, owner: str) -> list[Stretch]:
        return [stretch for stretch in self.all if stretch.owner == owner]

    def remove(self, owner: str, *effects: Effect) -> None:
        self.all = [s for s in self.all if s.owner != owner or s.effect not in effects]

    def during(self, channel: int, steps: np.ndarray, grid: Grid, *effects: Effect) -> np.ndarray:
        """Which of the ascending `steps` overlap a stretch with one of the effects."""
        starts, inside = steps * grid.interval + grid.phase, np.zeros(len(steps), bool)
        for stretch in self.all:
            if stretch.effect in effects and stretch.covers(channel):
                first, stop = starts.searchsorted([stretch.start - grid.interval + 1, stretch.end])
                inside[first:stop] = True
        return inside

    def segments(self, channel: int, steps: np.ndarray, grid: Grid) -> np.ndarray:
        """For each step, the number of restarts up to it."""
        restarts = [s.start for s in self.all if s.effect == "restart" and s.covers(channel)]
        return np.searchsorted(sorted(restarts), steps * grid.interval + grid.phase, "right")

    def at(self, step: int, grid: Grid, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Which of the site's `count` channels are muted in a step, and which may not teach."""
        muted, unlearnt, start = np.zeros(count, bool), np.zeros(count, bool), grid.instant(step)
        for stretch in self.all:
            if start < stretch.end and stretch.start < start + grid.interval:
                channels = stretch.channels or slice(None)
                unlearnt[channels] |= stretch.effect != "restart"
                muted[channels] |= stretch.effect == "muted"
        return muted, unlearnt
