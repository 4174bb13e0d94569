"""Which series feeds each channel, so that a second sensor's values never join the first's."""

import math
import threading
from collections.abc import Callable, Collection
from typing import NamedTuple

from spanwatch.formats.messages.records import Key, Tags

CHANGEABLE = ("host", "dev_eui")  # tags that change when a computer or a radio is replaced
MAX_WAITING = 100  # series that are remembered as wanting one channel


class Series(NamedTuple):
    tags: Tags
    key: Key

    def without(self, names: Collection[str]) -> "Series":
        return Series(tuple(tag for tag in self.tags if tag[0] not in names), self.key)

    def __str__(self) -> str:
        named = [*self.tags, ("field", ".".join(self.key))]
        return "{ " + ", ".join(f'{name:.60} = "{value:.100}"' for name, value in named) + " }"


class Owners:
    """A channel belongs to the first series that wants it alone.

    One that differs only in a changeable tag takes over, once it has asked for `patience` seconds
    of `clock` in which the owner has not.
    """

    def __init__(self, clock: Callable[[], float] = lambda: 0, patience: float = math.inf) -> None:
        self._clock, self._patience, self._lock = clock, patience, threading.Lock()
        self._owners: dict[str, Series] = {}
        self._due: dict[str, dict[Series, float]] = {}  # when each may take a channel over
        self._disputes: dict[str, list[Series]] = {}

    def settle(self, channel: str, rivals: Collection[Series]) -> Series | None:
        """The channel's owner, after a message in which these want it."""
        with self._lock:
            owner, due = self._award(channel, rivals), self._due[channel]
            if refused := [s for s in rivals if s != owner and due.get(s, math.inf) == math.inf]:
                self._disputes[channel] = [*filter(None, [owner]), *sorted(refused)]
            return owner

    def take_disputes(self) -> dict[str, list[Series]]:
        """Since last asked: the channels that refused a series which is not about to take over."""
        with self._lock:
            disputes, self._disputes = self._disputes, {}
            return disputes

    def _award(self, channel: str, rivals: Collection[Series]) -> Series | None:
        owner, due = self._owners.get(channel), self._due.setdefault(channel, {})
        if owner in rivals or len(rivals) > 1:  # they are alive side by side, so none is heir
            due |= dict.fromkeys([*due, *rivals][:MAX_WAITING], math.inf)
            return owner
        (series,) = rivals
        if series in due:
            is_taken = self._clock() >= due[series]
        elif owner and owner.without(CHANGEABLE) == series.without(CHANGEABLE):
            is_taken = False
            due |= {series: self._clock() + self._patience} if len(due) < MAX_WAITING else {}
        else:
            is_taken = owner is None and not due
        if is_taken:
            due |= dict.fromkeys([*due, *filter(None, [owner])], math.inf)
            self._owners[channel] = series
        return self._owners.get(channel)
