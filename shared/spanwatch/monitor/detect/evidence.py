"""The generalised likelihood-ratio test of Willsky and Jones (1976), for every view at once.

A candidate is a change of size 1 with some shape and onset. The filter would absorb it by degrees,
and what is left of it at each reading is the mark that it would make on the innovations. Their
regression on that mark gives the change's size, and its evidence in standard errors.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array, Record, inner, kernel, on_cache_lines, record
from spanwatch.common.grid import FOREVER, Grid
from spanwatch.monitor.constants import LEAST_COEFFICIENT_CHANGE, LEAST_READINGS, STATED
from spanwatch.monitor.detect.thresholds import AGES, COEFFICIENT, DRIFT, STEP, own_past, thresholds
from spanwatch.monitor.ledger.exclusions import SHAPES
from spanwatch.monitor.predict.features import MAX_NEIGHBOURS
from spanwatch.monitor.predict.kalman import GAIN, LEVEL, SLOPE, TERMS
from spanwatch.monitor.predict.predictor import Refit
from spanwatch.monitor.predict.training import BY_DRIVERS, VIEWS

# Onsets thin out with age: of the odd multiples of each power of 2, the latest two are kept.
_POWERS = (11, 15, 6)  # for each shape
CANDIDATES = 2 * sum(_POWERS)
SHAPE_OF = np.repeat(range(len(SHAPES)), 2 * np.array(_POWERS))
LASTING = 3  # readings in a row past the threshold, so that one outlier raises nothing
NEARING = 0.6
BASELINE = 0.2  # of a drift's age: the record that it needs before its onset
OUTGROWN = 3  # times its age when it was last dealt with
PLAIN = 1.15  # a score that counts twice


def horizon(grid: Grid) -> int:
    """The steps within which the stated smallest step or drift is found."""
    return grid.steps(14 * 24, at_least=120)


@cache
def _test_type(size: int) -> np.dtype:
    each = (np.float32, CANDIDATES)
    return record(
        unabsorbed=(np.float32, (size, CANDIDATES)),  # by each of the filter's states
        mark=each,
        shown=each,  # the sum of weighted marks times errors
        information=each,  # and of weighted squared marks
        peak=each,  # the most squared evidence at its present age
        strictness=each,  # 1 / its squared threshold
        onset=(np.int64, CANDIDATES),
        readings=(np.int32, CANDIDATES),
        age=(np.int8, CANDIDATES),  # in doublings of a step
        own_past=(np.float32, (len(SHAPES), AGES)),
        limits=(np.float32, (len(SHAPES), AGES)),  # 1 / squared threshold
        neighbours=(np.int32, MAX_NEIGHBOURS),  # -1 in the places left over
        slopes=(np.float32, MAX_NEIGHBOURS),
        scale=float,
        first_step=int,
        watched_from=int,
        step=int,  # of the last reading, as is the thermal movement
        thermal=float,
        score=float,  # of the best candidate; 1 is its threshold
        best=int,
        beyond=int,  # readings in a row
        smallest_step=float,  # in the filter's units, and for a drift those a year
        smallest_drift=float,
    )


@dataclass
class Evidence:
    tests: Array  # response × view
    powers: Array  # for each pair of candidates
    horizon: int
    sensitivity: float

    @classmethod
    def new(cls, responses: int, state_size: int, grid: Grid, sensitivity: float) -> Self:
        tests = np.zeros((responses, len(VIEWS)), _test_type(state_size))
        tests["watched_from"] = FOREVER
        # The oldest drift goes back two years, and a coefficient is watched for weeks.
        drifts = max(1, grid.steps(2 * 8766).bit_length() - _POWERS[DRIFT] - 1)
        firsts = (0, drifts, grid.steps(6, at_least=4).bit_length() - 1)
        powers = np.concatenate([np.arange(n) + at for n, at in zip(_POWERS, firsts, strict=True)])
        return cls(tests, powers, horizon(grid), sensitivity)

    def advance(self, innovations: Array, results: np.ndarray) -> bool:
        """Take in a step, and write its scores to `results`. True if any test is in alarm."""
        settings = (self.powers, self.horizon, self.sensitivity)
        return _advance(self.tests, innovations, *settings, results)

    def start_again(self, refit: Refit, grid: Grid) -> None:
        """Run through the past as the new model sees it, and set the thresholds by that."""
        for view, innovations in zip(VIEWS, refit.innovations, strict=True):
            own = self.tests[refit.response, view : view + 1]
            own[:] = 0
            own["watched_from"], own["neighbours"] = FOREVER, -1
            near, own["scale"] = slice(len(refit.neighbours)), refit.scale
            own["neighbours"][0, near] = list(refit.neighbours)
            own["slopes"][0, near] = list(refit.neighbours.values())
            if innovations is not None:
                own["first_step"], own["watched_from"] = innovations["step"][0], refit.watched_from
                with on_cache_lines(own) as moved:
                    peaks = _replay(moved, innovations, self.powers)
                own["own_past"] = past = own_past(*peaks)
                span = int(innovations["step"][-1] - innovations["step"][0]) + 1
                own["limits"] = thresholds(past, span, view, grid, len(self.tests)) ** -2.0
                own["strictness"] = own["limits"][0, SHAPE_OF, own["age"][0]]

    def nearing(self, since: int) -> int | None:
        """The onset of the clearest change `since` then, if it is well on its way to an alarm."""
        tests = self.tests[:, BY_DRIVERS]
        squares = self.standard_errors(BY_DRIVERS) ** 2 * tests["strictness"]
        squares *= tests["onset"] >= since
        is_near = squares.max(initial=0) > NEARING**2
        return int(tests["onset"].flat[squares.argmax()]) if is_near else None

    def forget(self, response: int, step: int) -> None:
        """What began before `step` has been dealt with."""
        own = self.tests[response]
        own["watched_from"], own["beyond"] = np.maximum(own["watched_from"], step), 0

    def standard_errors(self, view: int) -> np.ndarray:
        """Response × candidate: the size of each, in standard errors."""
        tests = self.tests[:, view]
        return tests["shown"] / np.sqrt(tests["information"] + np.float32(1e-30))


@kernel
def _advance(
    tests: Array,
    innovations: Array,
    powers: Array,
    horizon: int,
    sensitivity: float,
    results: np.ndarray,
) -> bool:
    alarm, unused = False, np.zeros((2, len(SHAPES), AGES))
    for response in range(len(tests)):
        result, score, smallest_step, smallest_drift = results[response], 0.0, np.inf, np.inf
        for view in range(len(VIEWS)):
            test, seen = tests[response, view], innovations[response, view]
            if seen.weight:
                _take_in(test, seen, powers, unused, seen.step)
                _judge(test, seen.step, horizon, sensitivity)
                alarm = alarm or test.beyond >= LASTING
                score = max(score, test.score)
            if test.smallest_step > 0:
                smallest_step = min(smallest_step, test.smallest_step)
                smallest_drift = min(smallest_drift, test.smallest_drift)
        alone = innovations[response, BY_DRIVERS]
        is_watched = alone.step >= tests[response, BY_DRIVERS].watched_from - 1
        if is_watched and smallest_step < np.inf:
            result.score = score if alone.weight else np.nan
            smallest_step = np.sqrt(smallest_step**2 + 4 * alone.doubt / sensitivity**2)
            result.smallest_step = tests[response, 0].scale * smallest_step
            result.smallest_drift = tests[response, 0].scale * smallest_drift / 365.25
    return alarm


@kernel
def _replay(tests: Array, innovations: Array, powers: Array) -> np.ndarray:
    peaks = np.zeros((2, len(SHAPES), AGES))
    for row in range(len(innovations)):
        _take_in(tests[0], innovations[row], powers, peaks, innovations[-1].step)
    return peaks


@inner
def _take_in(test: Record, seen: Record, powers: Array, peaks: np.ndarray, now: int) -> None:
    """`peaks` gathers, by shape and age, a count of past candidates and their peaks' 8th powers.

    One that may be a change still under way `now` is left out, or it would raise its own threshold.
    """
    unabsorbed, mark, years = test.unabsorbed, test.mark, np.float32(seen.gap * seen.years)
    for candidate in range(CANDIDATES):
        unabsorbed[LEVEL, candidate] += years * unabsorbed[SLOPE, candidate]
        mark[candidate] = 0
    for term in range(TERMS):
        decay = seen.decay[term]
        for candidate in range(CANDIDATES):
            unabsorbed[term, candidate] *= decay
    _begin_candidates(test, seen, powers)
    for state in range(len(seen.inputs)):
        multiplier = seen.inputs[state]
        for candidate in range(CANDIDATES):
            mark[candidate] += multiplier * unabsorbed[state, candidate]
    for state in range(len(seen.gain)):
        gain = seen.gain[state]
        for candidate in range(CANDIDATES):
            unabsorbed[state, candidate] -= gain * mark[candidate]

    weight, error = np.float32(seen.weight), np.float32(seen.error)
    for candidate in range(CANDIDATES):
        test.shown[candidate] += weight * error * mark[candidate]
        test.information[candidate] += weight * mark[candidate] ** 2
        test.readings[candidate] += 1
    for candidate in range(CANDIDATES):
        age, shape = test.age[candidate], SHAPE_OF[candidate]
        if seen.step + 1 - test.onset[candidate] >= 2 << age and age < AGES - 1:
            is_past = test.onset[candidate] < max(test.watched_from, now - (4 << age))
            if is_past and test.peak[candidate] and 2 * seen.gap <= 1 << age:
                peaks[0, shape, age] += 1
                peaks[1, shape, age] += min(float(test.peak[candidate]), 150.0) ** 4
            while seen.step + 1 - test.onset[candidate] >= 2 << age and age < AGES - 1:
                age += 1
            test.age[candidate], test.peak[candidate] = age, 0
            test.strictness[candidate] = test.limits[shape, age]
    for candidate in range(CANDIDATES):
        squared = test.shown[candidate] ** 2 / (test.information[candidate] + np.float32(1e-30))
        counts = test.readings[candidate] >= LEAST_READINGS
        test.peak[candidate] = max(test.peak[candidate], squared if counts else np.float32(0))
    test.step, test.thermal = seen.step, seen.thermal


@inner
def _begin_candidates(test: Record, seen: Record, powers: Array) -> None:
    """Those whose onsets have come since the last reading take the places of older ones."""
    for pair in range(len(powers)):
        latest, before = seen.step >> powers[pair], (seen.step - seen.gap) >> powers[pair]
        for multiple in range(max(before + 1, latest - 3) | 1, latest + 1, 2):
            candidate, onset = 2 * pair + (multiple >> 1) % 2, multiple << powers[pair]
            if pair < _POWERS[STEP] - 1:
                _hand_on(test, candidate, pair, multiple - 3)
            for state in range(len(seen.gain)):
                test.unabsorbed[state, candidate] = 0
            test.shown[candidate] = test.information[candidate] = test.peak[candidate] = 0
            test.onset[candidate], test.readings[candidate], test.age[candidate] = onset, 0, 0
            test.strictness[candidate] = 0
            if SHAPE_OF[candidate] == STEP:
                test.unabsorbed[LEVEL, candidate] = 1
            elif SHAPE_OF[candidate] == DRIFT:
                test.unabsorbed[SLOPE, candidate] = 1
                test.unabsorbed[LEVEL, candidate] = (seen.step + 1 - onset) * seen.years
            else:
                test.unabsorbed[GAIN, candidate] = 1
                test.unabsorbed[LEVEL, candidate] = -test.thermal


@inner
def _hand_on(test: Record, candidate: int, power: int, multiple: int) -> None:
    """A step shows only from its very onset, so if it is stronger it takes the next one's place."""
    while multiple % 2 == 0 and power < _POWERS[STEP]:
        multiple, power = multiple >> 1, power + 1
    heir = 2 * power + (multiple >> 1) % 2
    if power < _POWERS[STEP] and (
        test.shown[candidate] ** 2 * test.information[heir]
        > test.shown[heir] ** 2 * test.information[candidate]
    ):
        for state in range(len(test.unabsorbed)):
            test.unabsorbed[state, heir] = test.unabsorbed[state, candidate]
        test.shown[heir], test.information[heir] = (
            test.shown[candidate],
            test.information[candidate],
        )
        test.onset[heir], test.readings[heir] = test.onset[candidate], test.readings[candidate]
        test.peak[heir], test.age[heir] = test.peak[candidate], test.age[candidate]
        test.strictness[heir] = test.strictness[candidate]


@inner
def _is_watched(test: Record, candidate: int, step: int) -> bool:
    """A drift whose start has been dealt with counts again once it has run far beyond that.

    One that spans nearly all the record does not count: it is the channel's own creep.
    """
    onset = test.onset[candidate]
    if SHAPE_OF[candidate] != DRIFT:
        return bool(onset >= test.watched_from)
    has_baseline = onset - test.first_step >= BASELINE * (step - onset)
    return bool(has_baseline and onset + (step - onset) // OUTGROWN >= test.watched_from)


@inner
def _judge(test: Record, step: int, horizon: int, sensitivity: float) -> None:
    most, sharpest_step, sharpest_drift = np.float32(0), np.float32(0), np.float32(0)
    for candidate in range(CANDIDATES):
        if test.readings[candidate] < LEAST_READINGS:
            continue
        shown, information = test.shown[candidate], test.information[candidate]
        strictness, shape = test.strictness[candidate], SHAPE_OF[candidate]
        if step - test.onset[candidate] < horizon:
            if shape == STEP:
                sharpest_step = max(sharpest_step, information * strictness)
            elif shape == DRIFT:
                sharpest_drift = max(sharpest_drift, information * strictness)
        if (
            shown**2 * strictness > most * information
            and _is_watched(test, candidate, step)
            and (shape != COEFFICIENT or abs(shown) > LEAST_COEFFICIENT_CHANGE * information)
            and information > 0
        ):
            most, test.best = shown**2 * strictness / information, candidate
    test.score = np.sqrt(most) * sensitivity
    test.beyond = test.beyond + 1 + (test.score > PLAIN) if test.score > 1 else 0
    test.smallest_step = STATED / (np.sqrt(sharpest_step) * sensitivity)
    test.smallest_drift = 1 / (np.sqrt(sharpest_drift) * sensitivity)
