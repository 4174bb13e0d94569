"""Commands that wait for their data time: those of the site file, and any given with `at`."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from spanwatch.commands import Command
from spanwatch.common.grid import NEVER, to_instant
from spanwatch.site.schema import Site


@dataclass
class Agenda:
    waiting: list[Command] = field(default_factory=list)  # earliest first

    def schedule(self, *commands: Command) -> None:
        self.waiting = sorted([*self.waiting, *commands], key=due)

    def follow_edit(self, before: Site, site: Site) -> None:
        self.waiting = [c for c in self.waiting if c in site.commands or c not in before.commands]
        self.schedule(*(command for command in site.commands if command not in before.commands))

    def take_due(self, instant: int) -> Iterator[Command]:
        while self.waiting and due(self.waiting[0]) <= instant:
            yield self.waiting.pop(0)

    def rows_before_next(self, instants: np.ndarray) -> int:
        """How many of these rows come before the first that is past the next command."""
        if not self.waiting:
            return len(instants)
        past = np.flatnonzero(instants >= due(self.waiting[0]))
        return int(past[0]) if len(past) else len(instants)


def due(command: Command) -> int:
    """The instant at which a command from a site file takes effect."""
    moment = command.at or getattr(command, "since", None) or getattr(command, "start", None)
    return to_instant(moment) if moment else NEVER
