"""When each response is refitted: less often as its history grows, and a few at a time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array, Record, kernel, record
from spanwatch.common.grid import FOREVER, Grid
from spanwatch.monitor.predict.selection import RECENT
from spanwatch.monitor.predict.training import MIN_ROWS

FOREST_GROWTH = 0.4  # trees cost more than the rest, so they are regrown less often
UNEASY = 0.5  # of the way to an alarm

_ENTRY = record(
    seen=int,  # readings that could be learnt from
    first_step=int,
    fitted_at=int,  # in readings seen, as are the next two
    forest_at=int,
    due_at=int,
    urgent=bool,  # something that the model relies on has changed
)


@dataclass
class Schedule:
    entries: Array
    growth: float  # of the history, between refits
    first_wait: int  # steps
    shortest: int  # readings between refits
    longest: int
    a_step: int  # refits

    @classmethod
    def new(cls, count: int, grid: Grid) -> Self:
        entries = np.zeros(count, _ENTRY)
        entries["first_step"], entries["due_at"] = FOREVER, MIN_ROWS
        # A large site trades freshness for time.
        growth = min(max(0.02 + 0.0022 * count, count / 300), 0.5)
        waits = grid.steps(48), grid.steps(8, at_least=4), grid.steps(120 * 24, at_least=8)
        return cls(entries, growth, *waits, a_step=-(-count // grid.steps(6)))

    def due(
        self, step: int, learnt: np.ndarray, views: np.ndarray, scores: np.ndarray
    ) -> list[int]:
        """Count the readings just `learnt` from, and return the responses to refit now."""
        priorities = np.zeros(len(learnt))
        if not _prioritise(
            self.entries, learnt, views, scores, step - self.first_wait, step, priorities
        ):
            return []
        order = np.argsort(-priorities, kind="stable")[: self.a_step]
        return order[priorities[order] > 0].tolist()

    def hurry(self, responses: list[int]) -> None:
        self.entries["urgent"][responses] = True

    def regrow(self, response: int) -> None:
        """Refit now, with new trees."""
        self.entries["forest_at"][response] = 0
        self.hurry([response])

    def drifted(self, response: int) -> None:
        entry = self.entries[response]
        soon = entry["fitted_at"] + self._interval(entry) // 3
        entry["due_at"] = min(entry["due_at"], soon)

    def forest_is_due(self, response: int) -> bool:
        entry = self.entries[response]
        grown, growth = entry["seen"] - entry["forest_at"], max(FOREST_GROWTH, 2 * self.growth)
        return grown >= min(growth * entry["forest_at"], 2 * self.longest)

    def done(self, response: int) -> None:
        entry = self.entries[response]
        if self.forest_is_due(response):
            entry["forest_at"] = entry["seen"]
        entry["fitted_at"], entry["urgent"] = entry["seen"], False
        stagger = 0.85 + 0.3 * response / len(self.entries)
        entry["due_at"] = entry["seen"] + round(stagger * self._interval(entry))

    def _interval(self, entry: Record) -> int:
        shortest = min(self.shortest, entry["fitted_at"] // 2)
        return int(np.clip(self.growth * entry["fitted_at"], shortest, self.longest))


@kernel
def _prioritise(
    entries: Array,
    learnt: np.ndarray,
    views: Array,
    scores: np.ndarray,
    begun_by: int,
    step: int,
    out: np.ndarray,
) -> bool:
    any_due = False
    for response in range(len(entries)):
        entry = entries[response]
        if learnt[response]:
            entry.seen, entry.first_step = entry.seen + 1, min(entry.first_step, step)
        if entry.first_step <= begun_by and entry.seen >= MIN_ROWS:
            blocked = max(views[response, 0].blocked, views[response, 1].blocked) >= RECENT
            # A refit could explain away a change that is on its way to an alarm.
            wait = 3 * (entry.due_at - entry.fitted_at) if scores[response] > UNEASY else 0
            if entry.urgent or blocked or (learnt[response] and entry.seen >= entry.due_at + wait):
                out[response] = entry.seen / entry.due_at + 100 * (entry.urgent or blocked)
                any_due = True
    return any_due
