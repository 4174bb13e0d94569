"""When each response is refitted: less often as its history grows, and a few at a time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array, Record, kernel, record
from spanwatch.common.grid import FOREVER, Grid
from spanwatch.monitor.constants import WATCHED_AFTER_READINGS
from spanwatch.monitor.predict.selection import RECENT
from spanwatch.monitor.predict.training import MIN_ROWS

FOREST_SLOWER = 2  # trees cost more than the rest, so they are regrown less often
UNEASY = 0.7  # of the way to an alarm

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
    growth: float  # of the history, between refits; the filters go on learning meanwhile
    first_wait: int  # steps
    patience: int  # readings without an input, before the model is fitted without it
    longest: int  # readings between refits
    a_step: int  # refits

    @classmethod
    def new(cls, count: int, grid: Grid) -> Self:
        entries = np.zeros(count, _ENTRY)
        entries["first_step"], entries["due_at"] = FOREVER, MIN_ROWS
        waits = grid.steps(48), grid.steps(24, at_least=RECENT), grid.steps(120 * 24, at_least=8)
        growth = min(0.5 + count / 150, 1.5)  # a large site trades freshness for time
        return cls(entries, growth, *waits, a_step=max(-(-count // grid.steps(6)), 8))

    def due(self, step: int, learnt: np.ndarray, states: Array, scores: np.ndarray) -> list[int]:
        """Count the readings just `learnt` from, and return the responses to refit now."""
        priorities, begun_by = np.zeros(len(learnt)), step - self.first_wait
        if not _prioritise(
            self.entries, learnt, states, scores, self.patience, begun_by, step, priorities
        ):
            return []
        order = np.argsort(-priorities, kind="stable")[: self.a_step]
        return order[priorities[order] > 0].tolist()

    def request_refit(self, responses: list[int]) -> None:
        self.entries["urgent"][responses] = True

    def regrow(self, response: int) -> None:
        """Refit now, with new trees."""
        self.entries["forest_at"][response] = 0
        self.request_refit([response])

    def drifted(self, response: int) -> None:
        entry = self.entries[response]
        soon = entry["fitted_at"] + self._interval(entry) // 3
        entry["due_at"] = min(entry["due_at"], soon)

    def forest_is_due(self, response: int) -> bool:
        entry = self.entries[response]
        grown = entry["seen"] - entry["forest_at"]
        return bool(grown >= min(self.growth * entry["forest_at"], self.longest) * FOREST_SLOWER)

    def done(self, response: int) -> None:
        entry = self.entries[response]
        if self.forest_is_due(response):
            entry["forest_at"] = entry["seen"]
        entry["fitted_at"], entry["urgent"] = entry["seen"], False
        stagger = 0.85 + 0.3 * response / len(self.entries)
        entry["due_at"] = entry["seen"] + round(stagger * self._interval(entry))
        if entry["seen"] < WATCHED_AFTER_READINGS:
            entry["due_at"] = WATCHED_AFTER_READINGS

    def _interval(self, entry: Record) -> int:
        return int(min(self.growth * entry["fitted_at"], self.longest))


@kernel
def _prioritise(
    entries: Array,
    learnt: np.ndarray,
    states: Array,
    scores: np.ndarray,
    patience: int,
    begun_by: int,
    step: int,
    out: np.ndarray,
) -> bool:
    any_due = False
    for response in range(len(entries)):
        entry, state = entries[response], states[response]
        if learnt[response]:
            entry.seen, entry.first_step = entry.seen + 1, min(entry.first_step, step)
            entry.urgent |= step >= state.stale_at
        if entry.first_step <= begun_by and entry.seen >= MIN_ROWS:
            blocked = max(state.blocked[0], state.blocked[1]) >= patience
            # A refit could explain away a change that is on its way to an alarm.
            wait = entry.due_at - entry.fitted_at if scores[response] > UNEASY else 0
            if entry.urgent or blocked or (learnt[response] and entry.seen >= entry.due_at + wait):
                out[response] = entry.seen / entry.due_at + 100 * (entry.urgent or blocked)
                any_due = True
    return any_due
