"""What a response may learn from: the channels that are sound, and the rows that count."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from spanwatch.common.compiled import Record
from spanwatch.common.grid import FOREVER, NEVER, Grid
from spanwatch.monitor.context import Context
from spanwatch.monitor.predict.features import NEIGHBOURS, feature_table
from spanwatch.monitor.predict.history import usual_cadence
from spanwatch.monitor.predict.interventions import Intervention, interventions_of

LEAP = 30  # usual changes between readings
LASTING = 5  # readings on each side of a leap, most of which must bear it out


@dataclass
class TrainingData:
    """One response's part of the history."""

    grid: Grid
    steps: np.ndarray
    values: np.ndarray
    table: np.ndarray  # row × feature; 0 for the neighbours where they cannot be used
    unsettled: np.ndarray  # row × lag, as in the history
    doubts: np.ndarray  # row × the model's drivers, likewise
    learnt: np.ndarray  # False where a driver is a guess, and in a logged event that is not over
    shared: np.ndarray  # where its neighbours can be used
    changes: list[Intervention]
    neighbours_changes: list[Intervention]
    stale_at: int = FOREVER  # the step from which this data must be gathered again

    @classmethod
    def gather(
        cls,
        context: Context,
        rows: np.ndarray,
        names: list[str],
        response: int,
        inputs: Record,
        watched_from: int = NEVER,
    ) -> Self:
        """From the history's `rows`. `names` are those of all the responses."""
        exclusions, grid, name = context.exclusions, context.grid, names[response]
        everyone = [names[other] for other in inputs["neighbours"][: inputs["neighbour_count"]]]
        steps = np.ascontiguousarray(rows["step"])
        last = int(steps[-1]) if len(steps) else NEVER
        used = inputs["drivers"][: inputs["driver_count"]]
        known, doubts = rows["known"][:, used], rows["doubts"][:, used]
        usable = (known | (doubts > 0)).all(axis=1) & np.isfinite(rows["values"][:, response])
        usable &= ~exclusions.during(name, steps, grid, "muted")
        excluded = exclusions.during(name, steps, grid, "excluded")
        # An event is watched while it lasts, so the filter must follow it until it is over.
        lasting = np.logical_and.accumulate(excluded[::-1])[::-1]
        chosen = np.flatnonzero(usable & (lasting | ~excluded))
        steps, table = steps[chosen], feature_table(inputs, rows, chosen)
        values = rows["values"][chosen, response].astype(float)

        shared, theirs = np.isfinite(table[:, NEIGHBOURS]).all(axis=1), []
        for other in everyone:
            shared &= ~exclusions.during(other, steps, grid, "excluded", "muted")
            for change in interventions_of(other, exclusions, grid):
                if not (change.is_open or change.is_sure):  # a wander that has come and gone
                    continue
                start = NEVER if change.shape == "thermal_coefficient" else change.onset
                end = min(change.end, change.settled_at(grid))
                shared[slice(*steps.searchsorted([start, end]))] = False
                theirs.append(Intervention("step", max(change.onset, end)))
        table[~shared, NEIGHBOURS] = 0
        leaps = _leaps(steps, values, watched_from)
        changes = interventions_of(name, exclusions, grid) + leaps
        turns = [turn for each in (*changes, *theirs) for turn in (each.onset, each.end)]
        # Only the readings after a leap can tell whether it was a peak.
        turns += [leap.onset + round((LASTING - 1) * usual_cadence(steps)) for leap in leaps]
        for each in (name, *everyone):
            turns += [grid.first_step_from(e.end) for e in exclusions.of(each, "excluded")]
        return cls(
            grid=grid,
            steps=steps,
            values=values,
            table=table,
            unsettled=rows["unsettled"][chosen],
            doubts=doubts[chosen],
            learnt=(known.all(axis=1) & ~excluded)[chosen],
            shared=shared,
            changes=changes,
            neighbours_changes=theirs,
            stale_at=min((turn for turn in turns if turn > last), default=FOREVER),
        )

    @property
    def hours(self) -> float:
        """From its first row to its last."""
        return np.ptp(self.steps) * self.grid.hours

    def __getitem__(self, kept: np.ndarray) -> Self:
        if kept.all():
            return self
        by_row = ("steps", "values", "table", "unsettled", "doubts", "learnt", "shared")
        return replace(self, **{name: getattr(self, name).compress(kept, 0) for name in by_row})

    @cached_property
    def with_neighbours(self) -> Self:
        return replace(self[self.shared], changes=self.changes + self.neighbours_changes)


def _leaps(steps: np.ndarray, values: np.ndarray, watched_from: int) -> list[Intervention]:
    """Gauges are set and reset in their first days. That is neither damage nor noise."""
    moves = abs(np.diff(values))
    early = moves[: max(int(steps.searchsorted(watched_from)) - 1, 0)]
    if not early.any():
        return []
    rows = (np.flatnonzero(early > LEAP * np.median(moves[moves > 0])) + 1).tolist()
    leaps = [(row, values[row] - values[row - 1]) for row in rows]
    return [
        Intervention("step", int(steps[row]), size)
        for row, size in leaps
        if _lasting_move(values, row) / size > 0.5  # else it is a peak, or the fall from one
    ]


def _lasting_move(values: np.ndarray, row: int) -> float:
    before, after = values[max(row - LASTING, 0) : row], values[row : row + LASTING]
    return float(np.median(after) - np.median(before))
