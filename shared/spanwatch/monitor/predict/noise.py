"""The variances of a channel's noise, by maximum likelihood."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array, kernel
from spanwatch.monitor.constants import CREEP_PRIOR, HUBER, LEAN, QUICKEST, SLOWER
from spanwatch.monitor.predict import kalman
from spanwatch.monitor.predict.kalman import (
    LEVEL,
    MOTION_RATE,
    NEAR,
    NOISE_STATES,
    QUICK_TERMS,
    SLOPE,
    TERMS,
    Series,
)

VARIANCES = TERMS + 2  # white noise, the AR terms, and the level's wander
_BETWEEN_TERMS = np.diff(np.eye(VARIANCES)[1:], axis=0)


@dataclass
class Noise:
    log_variances: np.ndarray
    cadence: float  # usual steps between readings
    years: float  # in a step
    usual_motion: float = 1.0
    floor: float = 0.0
    creep: float = CREEP_PRIOR
    huber: float = HUBER

    @classmethod
    def guess(cls, residuals: np.ndarray, cadence: float, years: float) -> Self:
        return cls(np.full(VARIANCES, np.log(residuals.var() / VARIANCES + 1e-12)), cadence, years)

    @property
    def time_constants(self) -> np.ndarray:
        """In steps. The level is the limit of a last and still slower term."""
        return QUICKEST * self.cadence * SLOWER ** np.arange(TERMS + 1)

    @property
    def wander(self) -> float:
        """The standard deviation of the AR terms, but for the slowest, which is seldom seen."""
        return float(np.sqrt(np.exp(self.log_variances[1:TERMS]).sum()))

    def new_filter(self, size: int = NOISE_STATES) -> Array:
        """One that has seen nothing. Its coefficients, if any, are left to be given priors."""
        models, variances = np.zeros(1, kalman.filter_type(size)), np.exp(self.log_variances)
        model, constants = models[0], self.time_constants
        model["white"], model["variances"], model["floor"] = (
            variances[0],
            variances[1:-1],
            self.floor,
        )
        model["wander"][LEVEL] = 2 * variances[-1] / constants[-1]
        model["rates"], model["years"], model["cadence"] = (
            1 / constants[:-1],
            self.years,
            self.cadence,
        )
        model["daily_term"] = abs(np.log(constants[:-1] * self.years * 365)).argmin()
        model["huber"] = self.huber
        model["inputs"][:SLOPE] = model["volatility"] = 1
        model["motion"] = model["usual_motion"] = self.usual_motion
        states = np.arange(NOISE_STATES)
        model["covariance"][states, states] = (*variances[1:-1], 100, self.creep**2)
        return models

    def measure_motion(self, series: Series) -> None:
        self.usual_motion = _usual_motion(series.steps, series.inputs[:, 0], self.cadence)

    def improve(self, series: Series, rounds: int, resolution: float = 0.0) -> None:
        """Move towards the most likely variances for a series of residuals."""
        self.measure_motion(series)
        span = series.steps[-1] - series.steps[0] + 1
        firmness = np.minimum(0.5, (60 * self.time_constants[1:] / span) ** 2 + 0.01)
        leaning = 2 * _BETWEEN_TERMS.T * firmness
        for _ in range(rounds):
            model = self.new_filter()
            model["floor"] = 0
            seen, due = _shock_sizes(model, kalman.run(model, series)) + 1e-12
            logs = self.log_variances
            slope = due / 2 * np.log(seen / due).clip(-2, 2)
            slope -= leaning @ (_BETWEEN_TERMS @ logs - LEAN)
            move = np.linalg.solve(np.diag(due / 2 + 1e-3) + leaning @ _BETWEEN_TERMS, slope)
            self.log_variances = (logs + move.clip(-2, 2)).clip(-22, 2)
            rounding = np.log(resolution**2 / 48 + 1e-300)
            self.log_variances[0] = max(self.log_variances[0], rounding)


@kernel
def _usual_motion(steps: np.ndarray, thermal: np.ndarray, cadence: float) -> float:
    """The root mean square of the motion that a filter would measure."""
    motion, total, count = 0.0, 0.0, 0
    for row in range(1, len(steps)):
        gap = steps[row] - steps[row - 1]
        if gap <= NEAR * cadence:
            count += 1
            moved = abs(thermal[row] - thermal[row - 1]) / gap
            motion += max(MOTION_RATE, 1 / count) * (moved - motion)
            total += motion**2
    return np.sqrt(total / count) if total else 1.0


@kernel
def _shock_sizes(models: Array, innovations: Array) -> np.ndarray:
    """For each variance, the squares of its smoothed shocks, and what they should add up to.

    Half their difference is the slope of the log likelihood (Koopman and Shephard, 1992).
    """
    model, sums = models[0], np.zeros((2, VARIANCES))
    pull, weighted = np.zeros(NOISE_STATES), np.zeros(NOISE_STATES)
    information, inputs = np.zeros((NOISE_STATES, NOISE_STATES)), model.inputs
    for row in range(len(innovations) - 1, 0, -1):
        seen = innovations[row]
        surprise, precision = seen.error * seen.weight, seen.weight
        for state in range(NOISE_STATES):
            total = 0.0
            for other in range(NOISE_STATES):
                total += information[state, other] * seen.gain[other]
            weighted[state] = total
            surprise -= seen.gain[state] * pull[state]
            precision += total * seen.gain[state]
        sums[0, 0] += model.white * seen.unrest * surprise**2
        sums[1, 0] += model.white * seen.unrest * precision
        for state in range(NOISE_STATES):
            pull[state] += inputs[state] * surprise
            own = precision * inputs[state] - weighted[state]
            for other in range(NOISE_STATES):
                information[state, other] += own * inputs[other] - inputs[state] * weighted[other]

        for state in range(SLOPE):
            variance = model.wander[LEVEL] * seen.gap
            if state < TERMS:
                variance = model.variances[state] * (1 - float(seen.decay[state]) ** 2)
            variance *= seen.unrest if state < QUICK_TERMS else seen.activity
            sums[0, state + 1] += variance * pull[state] ** 2
            sums[1, state + 1] += variance * max(information[state, state], 0.0)

        years = seen.gap * seen.years
        pull[SLOPE] += years * pull[LEVEL]
        for state in range(NOISE_STATES):
            information[SLOPE, state] += years * information[LEVEL, state]
        for state in range(NOISE_STATES):
            information[state, SLOPE] += years * information[state, LEVEL]
            pull[state] *= seen.decay[state]
            for other in range(NOISE_STATES):
                information[state, other] *= float(seen.decay[state]) * seen.decay[other]
    return sums
