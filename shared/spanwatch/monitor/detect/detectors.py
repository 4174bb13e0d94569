"""Every response's detectors, and one live step of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array, kernel, record
from spanwatch.common.grid import Grid
from spanwatch.monitor.detect import contrasts, thermal_gain
from spanwatch.monitor.detect.contrasts import HALF_LIVES, SCALES, SLOWER, SPREADS
from spanwatch.monitor.predict.responses import BY_DRIVERS, VIEWS, Responses
from spanwatch.monitor.predict.training import Past

MIN_READINGS, MIN_HOURS = 48, 7 * 24  # learnt before a channel is watched
YOUTH, YOUNG_READINGS = 10.0, 140
VIEW_CAUTION = (1.1, 1.05)  # without neighbours, weather that nobody measures goes unexplained
UNDER_ALERT = 1.35  # a model that may not learn grows stale, so a further alarm takes more

# The scale that is nearest to its threshold. A score of 1 is an alarm.
SIGNAL = record(score=float, scale=int, contrast=float, threshold=float)


def horizon(grid: Grid) -> int:
    """The steps within which the stated smallest step or drift is found."""
    return grid.steps(14 * 24, at_least=120)


@dataclass
class Detectors:
    filters: Array  # response × view
    scales: Array  # response × view × scale
    signals: Array  # response × view
    gains: Array
    spreads: Array  # scale × response: each contrast in spreads, for pooling
    responses_to: Array  # scale × (the contrast from a unit step, from a drift of one a day)
    strictness: float

    @classmethod
    def new(cls, count: int, grid: Grid, sensitivity: float) -> Self:
        shape, fast = (count, len(VIEWS)), HALF_LIVES / np.log(2)
        slow, peak = SLOWER * fast, fast * np.log(SLOWER) / (1 - 1 / SLOWER)
        at, end = np.clip(peak, 1, horizon(grid)), horizon(grid)
        to_step = np.exp(-at / slow) - np.exp(-at / fast)
        to_drift = (fast * np.expm1(-end / fast) - slow * np.expm1(-end / slow)) * grid.hours / 24
        gains = np.zeros(count, thermal_gain.GAIN)
        gains["threshold"], gains["window"] = np.inf, 1
        return cls(
            filters=np.zeros(shape, contrasts.FILTER),
            scales=np.zeros((*shape, SCALES), contrasts.SCALE),
            signals=np.zeros(shape, SIGNAL),
            gains=gains,
            spreads=np.zeros((SCALES, count)),
            responses_to=np.column_stack([to_step, to_drift]),
            strictness=1 / sensitivity,
        )

    def calibrate(
        self, response: int, view: int, past: Past | None, resolution: float, grid: Grid
    ) -> None:
        """Start again from a new model's past. With too little, the view is not watched."""
        self.filters[response, view] = self.signals[response, view] = 0
        if view == BY_DRIVERS:
            self.gains[response]["threshold"], self.gains[response]["beyond"] = np.inf, 0
        if past is None or past.learnt.sum() < MIN_READINGS:
            return
        age = np.ptp(past.steps[past.learnt]) * grid.hours / MIN_HOURS
        if age >= 1:
            # A young record has not shown its worst, and one count of a coarse sensor is no change.
            age = min(age, max(1, past.widths[past.learnt].sum() / YOUNG_READINGS))
            youth = YOUTH * np.sqrt(max(len(self.gains) / 8, 1))
            caution = min(1 + youth / age**3, 5) * VIEW_CAUTION[view]
            before = self.scales["threshold"][response, view]
            long_span = grid.steps(120, at_least=16)
            detector = contrasts.calibrate(
                past, before, len(self.gains), caution, resolution / 2, long_span
            )
            self.filters[response, view], self.scales[response, view] = detector
            if view == BY_DRIVERS:
                self.gains[response] = thermal_gain.calibrate(past, grid)
                self.gains[response]["threshold"] *= self.strictness * caution / VIEW_CAUTION[view]

    def restart(self, response: int) -> None:
        self.signals[response], self.spreads[:, response], self.gains["count"][response] = 0, 0, 0
        for view in VIEWS:
            contrasts.restart(self.filters[response, view], self.scales[response, view])

    def advance(self, step: int, models: Responses, results: np.ndarray) -> bool:
        """Take in the step's residuals and write scores to `results`. True if any is an alarm."""
        own = (self.filters, self.scales, self.signals, self.gains, self.spreads, self.responses_to)
        return _advance(*own, self.strictness, step, models.views, models.linear, results)


@kernel
def _advance(
    filters: Array,
    all_scales: Array,
    signals: Array,
    gains: Array,
    spreads: Array,
    responses_to: Array,
    strictness: float,
    step: int,
    views: Array,
    linear: Array,
    results: np.ndarray,
) -> bool:
    alarm = False
    for response in range(len(filters)):
        result, gain = results[response], gains[response]
        score, smallest_step, smallest_drift = 0.0, np.inf, np.inf
        for number in range(len(VIEWS)):
            state, scales = filters[response, number], all_scales[response, number]
            view, signal = views[response, number], signals[response, number]
            fresh = state.scales > 0 and not np.isnan(view.residual)
            healthy = np.isnan(view.healthy_level)
            if fresh:
                reading = (view.residual, view.linear, view.unsettled, view.temperature)
                contrasts.advance(state, scales, step, 1, *reading, healthy)
                if number == BY_DRIVERS:
                    thermal_gain.advance(gain, view.residual, view.linear)
                    gain.beyond *= view.novelty < 2  # in new weather the slope is only a guess
            signal.score = 0.0
            for place in range(state.scales):
                scale = scales[place]
                if scale.threshold == np.inf:
                    continue
                widening, contrast = contrasts.widening(scale), scale.fast - scale.slow
                threshold = scale.threshold * widening * (1 if healthy else UNDER_ALERT)
                threshold = max(threshold, contrasts.allowance(scale)) * strictness
                smallest_step = min(smallest_step, threshold / responses_to[place, 0])
                smallest_drift = min(smallest_drift, threshold / responses_to[place, 1])
                if number == BY_DRIVERS:
                    spreads[place, response] = SPREADS * contrast / threshold if fresh else 0
                if fresh and abs(contrast) > signal.score * threshold:
                    signal.score, signal.scale = abs(contrast) / threshold, place
                    signal.contrast, signal.threshold = contrast, threshold
            score = max(score, signal.score)

        watched = smallest_step < np.inf
        judged = watched and not np.isnan(views[response, BY_DRIVERS].residual)
        result.score = score if judged else np.nan
        result.smallest_step = smallest_step if watched else np.nan
        result.smallest_drift = smallest_drift if watched else np.nan
        model = linear[response, BY_DRIVERS]
        tracked = gain.gain if gain.threshold < np.inf else 0.0
        result.thermal_coefficient = (
            model.per_degree * (1 + tracked) if model.thermometer_count else np.nan
        )
        alarm = alarm or score > 1 or gain.beyond > gain.window
    return alarm
