"""Predict each thermometer from the others: to stand in for a lost one and expose a wrong one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array, Record, inner, kernel, record

LEAST_ERROR = 3.0  # °C; sun and shade can part two healthy thermometers by less
SPREADS = 5.0
YOUTH_DAYS = 10.0  # the limit is doubled for a record this short
OUTAGE = 24  # usual waits between readings
NOISE = 0.05  # °C
MIN_ROWS, MAX_ROWS = 48, 4000

_STATE = record(
    estimate=float,
    spread=float,
    error=float,
    contradicted=bool,  # in this step
    strikes=int,
    since=int,
    faulty=bool,
    shift=float,  # a smaller error than is caught here, found when it raised a structural alarm
    error_before=float,
)


@dataclass
class Thermometers:
    """A joint normal model of the site's temperatures in °C."""

    state: Array
    mean: Array
    precision: Array  # the inverse covariance; all 0 for a thermometer that is not modelled
    patience: int  # readings in disagreement that make a fault
    limit: float = SPREADS

    @classmethod
    def new(cls, count: int, patience: int) -> Self:
        return cls(np.zeros(count, _STATE), np.zeros(count), np.zeros((count, count)), patience)

    def fit(self, temperatures: np.ndarray, days: float) -> None:
        """Learn from rows × thermometers that span `days`, with NaN where one was not believed.

        Each thermometer is regressed on those with fuller records, so that one which has long
        been out neither costs the others their rows nor is forgotten.
        """
        table = temperatures[:: len(temperatures) // MAX_ROWS + 1].astype(float)
        known = np.isfinite(table)
        self.precision = np.zeros_like(self.precision)
        earlier: list[int] = []
        for index in np.argsort(-known.sum(axis=0), kind="stable").tolist():
            rows = known[:, index]
            if rows.sum() < MIN_ROWS + 2 * len(earlier):
                break
            x = np.column_stack([table[:, earlier], np.ones(len(table))])
            ridge = np.diag([NOISE**2 * rows.sum()] * len(earlier) + [0])
            slopes = np.linalg.solve(x[rows].T @ x[rows] + ridge, x[rows].T @ table[rows, index])
            fitted, direction = x @ slopes, np.zeros(len(self.mean))
            table[~rows, index] = fitted[~rows]
            direction[earlier], direction[index] = -slopes[:-1], 1
            variance = (table[:, index] - fitted)[rows].var() + NOISE**2
            self.precision += np.outer(direction, direction) / variance
            self.mean[index] = table[:, index].mean()
            earlier.append(index)
        self.limit = SPREADS * (1 + YOUTH_DAYS / days)

    def compare(self, step: int, temperatures: np.ndarray) -> None:
        """Estimate every thermometer from the believed others, and count its disagreements."""
        model = (self.mean, self.precision, self.limit, self.patience)
        _compare(self.state, *model, temperatures, step)

    def flag_shifted(self, temperatures: np.ndarray, steps: np.ndarray, onset: int) -> bool:
        """Mark a thermometer as faulty if about `onset` it left the others as never before."""
        used = np.flatnonzero((np.diag(self.precision) > 0) & ~self.state["faulty"])
        rows = np.isfinite(temperatures[:, used]).all(axis=1)
        table, steps = temperatures[rows][:, used].astype(float), steps[rows]
        if len(used) < 3 or not (steps >= onset).any():
            return False
        # A wrong thermometer reaches the models through their lags, so it may predate `onset`.
        after = max(int((steps >= onset).sum()), 4)
        windows = [(1, 4 * after), (after, 1), (2 * after, 1)]  # a jump, or a slower slide
        trials = [
            _odd_one_out(table, length, count)
            for length, count in windows
            if len(table) > length * (4 * len(used) + 2 * count)
        ]
        strength, worst, shift, length = max(trials, default=(0.0, 0, 0.0, 0))
        if strength < 1:
            return False
        # Across an outage the weather has changed, and thermometers with their lags part anyway.
        if np.diff(steps[-2 * length :]).max() > OUTAGE * np.median(np.diff(steps[-256:])):
            return False
        state = self.state[used[worst]]
        state["shift"], state["error_before"] = shift, state["error"] - shift
        state["faulty"], state["strikes"], state["since"] = True, 6 * self.patience, steps[-length]
        return True


def _odd_one_out(table: np.ndarray, length: int, count: int) -> tuple[float, int, float, int]:
    """The strangest lasting shift of one column, given the others, in the last `count` blocks.

    Returns how far past anything usual it is (1 is the limit), the column, the shift, and how many
    rows ago it was. A block is `length` rows.
    """
    means = table[len(table) % length :].reshape(-1, length, table.shape[1]).mean(axis=1)
    changes = np.diff(means, axis=0)
    precision = np.linalg.inv(np.cov(changes[:-count].T) + NOISE**2 * np.eye(table.shape[1]))
    shifts, spreads = changes @ precision / np.diag(precision), np.diag(precision) ** -0.5
    block, worst = divmod(int(abs(shifts[-count:] / spreads).argmax()), table.shape[1])
    since = shifts[block - count :, worst]
    limit = max(8 * spreads[worst], 2 * abs(shifts[:-count, worst]).max(), LEAST_ERROR / 6)
    lasting = since.sum() / since[0] > 0.5
    return lasting * abs(since[0]) / limit, worst, since[0], len(since) * length


@kernel
def _compare(
    states: Array,
    mean: Array,
    precision: Array,
    limit: float,
    patience: int,
    temperatures: np.ndarray,
    step: int,
) -> None:
    count = len(states)
    swept, left_out, believed = precision.copy(), np.zeros(count, np.bool_), 0
    for index in range(count):
        states[index].estimate, states[index].contradicted = np.nan, False
        if precision[index, index] > 0:
            believed += 1
            if np.isnan(temperatures[index]) or states[index].faulty:
                believed -= _leave_out(swept, left_out, index)
    while believed:
        worst, worst_score = -1, limit
        for index in range(count):
            if precision[index, index] > 0:
                score = _estimate(states[index], index, mean, swept, left_out, temperatures)
                if not left_out[index] and score > worst_score:
                    worst, worst_score = index, score
        if (
            worst < 0 or abs(states[worst].error) < LEAST_ERROR or believed < 3
        ):  # of two that disagree, either may be right
            break
        believed -= _leave_out(swept, left_out, worst)

    for index in range(count):
        state = states[index]
        if np.isnan(temperatures[index]) or np.isnan(state.estimate):
            continue
        tolerated = max(LEAST_ERROR / 2, limit * state.spread / 2)
        state.contradicted = left_out[index] and abs(state.error) > tolerated
        if state.shift and (state.error - state.error_before) / state.shift > 0.5:
            state.strikes = min(state.strikes + 1, 6 * patience)
        elif state.contradicted:
            if not state.strikes:
                state.since = step
            state.strikes = min(state.strikes + 1, patience)
        else:
            state.strikes = max(state.strikes - 1, 0)
        state.faulty = state.strikes >= (1 if state.faulty else patience)
        state.shift *= state.faulty


@inner
def _leave_out(swept: np.ndarray, left_out: np.ndarray, pivot: int) -> int:
    """The sweep operator. It leaves the others' precision, and the pivot's regression on them."""
    diagonal = swept[pivot, pivot]
    for row in range(len(swept)):
        for column in range(len(swept)):
            if row != pivot and column != pivot:
                swept[row, column] -= swept[row, pivot] * swept[pivot, column] / diagonal
    for other in range(len(swept)):
        swept[pivot, other] = swept[other, pivot] = swept[other, pivot] / diagonal
    swept[pivot, pivot], left_out[pivot] = -1 / diagonal, True
    return 1


@inner
def _estimate(
    state: Record,
    index: int,
    mean: Array,
    swept: np.ndarray,
    left_out: np.ndarray,
    temperatures: np.ndarray,
) -> float:
    """Set one thermometer's estimate; return its error in spreads."""
    pull = 0.0
    for other in range(len(mean)):
        if other != index and not left_out[other] and swept[index, other]:
            pull += swept[index, other] * (temperatures[other] - mean[other])
    variance = -swept[index, index] if left_out[index] else 1 / swept[index, index]
    state.estimate = mean[index] - pull * (1.0 if left_out[index] else variance)
    state.spread, state.error = np.sqrt(variance), temperatures[index] - state.estimate
    return abs(state.error) / state.spread
