"""Periods that the models must treat specially, and how operators' commands alter them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

import numpy as np

from spanwatch.commands import Exclude, Maintenance, Rebaseline
from spanwatch.common.grid import FOREVER, NEVER, Grid, to_instant
from spanwatch.monitor.ledger.decisions import Decision

# excluded: never trained on.  muted: also not watched.  struck, retired: its readings are not even
# screened.  restart: levels before and after its start are not compared.  A shape: a change that an
# alert reports, from its onset until it ends.
Shape = Literal["step", "drift", "thermal_coefficient"]
SHAPES: tuple[Shape, ...] = get_args(Shape)
Effect = Literal["excluded", "muted", "struck", "retired", "restart", Shape]


@dataclass(frozen=True)
class Exclusion:
    owner: str  # the id of the alert or command that it belongs to, or "event"
    effect: Effect
    channels: tuple[str, ...]  # empty for all
    start: int  # nanoseconds since 1970, UTC
    end: int
    found: int = NEVER  # of a change: when it was reported
    size: float = 0.0  # in the channel's unit; for a drift, a day; for a coefficient, as a share
    until: int = FOREVER  # of a drift: how far it has been seen to go on
    is_sure: bool = True  # else it may be the channel's own wander, and the model learns it as such

    def __deepcopy__(self, memo: object = None) -> Self:
        return self  # immutable


def in_force(found: Iterable[Exclusion], decisions: Iterable[Decision]) -> Iterator[Exclusion]:
    """What the monitor found, as the commands that stand leave it."""
    closings = defaultdict[str, list[Decision]](list)
    for decision in decisions:
        command = decision.command
        if isinstance(command, Maintenance):
            period = to_instant(command.start), to_instant(command.end)
            yield Exclusion(decision.id, "muted", command.channels, *period)
        if isinstance(command, Exclude):
            period = to_instant(command.start), to_instant(command.end)
            yield Exclusion(decision.id, "struck", command.channels, *period)
            yield Exclusion(decision.id, "excluded", command.channels, *period)  # if already learnt
        if isinstance(command, Rebaseline):
            since = to_instant(command.since)
            yield Exclusion(decision.id, "restart", command.channels, since, since)
        for alert in decision.alerts if command.action != "acknowledge" else ():
            closings[alert].append(decision)
    by_owner = defaultdict[tuple[str, tuple[str, ...]], list[Exclusion]](list)
    for exclusion in found:
        by_owner[exclusion.owner, exclusion.channels].append(exclusion)
    for (owner, channels), own in by_owner.items():
        closing = next((d for d in closings.get(owner, ()) if covers(d, channels[0])), None)
        yield from _after_closing(own, closing) if closing else own


def covers(closing: Decision, channel: str) -> bool:
    """Whether a command that touched an alert has dealt with this channel of it."""
    command = closing.command
    return not isinstance(command, Rebaseline) or channel in (command.channels or [channel])


def _after_closing(own: list[Exclusion], closing: Decision) -> Iterator[Exclusion]:
    """Of one alert and channel. Maintenance leaves none, so that what lasts is raised anew."""
    action, closed = closing.command.action, to_instant(closing.time)
    for each in own if action != "maintenance" else ():
        end, is_sure = (
            min(each.end, max(closed, each.start)),
            each.is_sure or action == "rebaseline",
        )
        yield replace(each, end=end, is_sure=is_sure)
    drifts = [each for each in own if each.effect == "drift"]
    if action == "rebaseline" and len(drifts) == len(own) == 1:  # it may go on, as a creep
        yield replace(drifts[0], start=closed, end=closed, until=FOREVER, is_sure=True)


class Exclusions:
    """Those in force, arranged for looking up."""

    def __init__(self, exclusions: Iterable[Exclusion]) -> None:
        everything = sorted(exclusions, key=lambda each: -each.end)
        self._latest_first = [each for each in everything if each.effect in ("excluded", "muted")]
        self._unread = [each for each in everything if each.effect in ("struck", "retired")]
        changes = (each for each in everything if each.effect in SHAPES)
        self.under_alert = [each.channels[0] for each in changes if each.end == FOREVER]
        self._by_channel = defaultdict[str | None, list[Exclusion]](list)
        for exclusion in everything:
            for channel in exclusion.channels or [None]:
                self._by_channel[channel].append(exclusion)

    def of(self, channel: str, *effects: Effect) -> list[Exclusion]:
        own = [*self._by_channel.get(channel, ()), *self._by_channel.get(None, ())]
        return [each for each in own if each.effect in effects]

    def during(self, channel: str, steps: np.ndarray, grid: Grid, *effects: Effect) -> np.ndarray:
        """Which of the ascending `steps` overlap a period with one of the effects."""
        starts, inside = steps * grid.interval + grid.phase, np.zeros(len(steps), bool)
        for each in self.of(channel, *effects):
            inside[slice(*starts.searchsorted([each.start - grid.interval + 1, each.end]))] = True
        return inside

    def at(self, step: int, grid: Grid, index: Mapping[str, int]) -> tuple[np.ndarray, np.ndarray]:
        """Which of a site's channels are muted in a step, and which may not be trained on."""
        muted, excluded = np.zeros((2, len(index)), bool)
        for effect, channels in _in_step(self._latest_first, step, grid, index):
            excluded[channels] = True
            muted[channels] |= effect == "muted"
        return muted, excluded

    def unread(
        self, step: int, grid: Grid, index: Mapping[str, int]
    ) -> list[tuple[Effect, list[int]]]:
        """The channels that are struck out or retired in a step."""
        return list(_in_step(self._unread, step, grid, index))


def _in_step(
    latest_first: list[Exclusion], step: int, grid: Grid, index: Mapping[str, int]
) -> Iterator[tuple[Effect, list[int]]]:
    start = grid.instant(step)
    for each in latest_first:
        if each.end <= start:
            break
        if each.start < start + grid.interval:
            yield each.effect, [index[name] for name in each.channels or index if name in index]
