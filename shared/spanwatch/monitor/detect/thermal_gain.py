"""Track how much of its expected thermal movement a channel still makes.

The gain is the regression of the residual's swings on the predicted swings: 0 when healthy, -0.5
when a bearing has lost half of its travel, and positive when a joint has freed.
"""

import numpy as np

from spanwatch.common.compiled import Array, Record, kernel, record
from spanwatch.common.grid import Grid
from spanwatch.monitor.predict.training import Past

LEAST_CHANGE = 0.2
SPREADS, RECORD_MARGIN = 6.0, 1.5
LEAST_CORRELATION = 0.6

GAIN = record(
    level_rate=float,
    window=float,  # the half-life of the regression, in readings
    count=int,  # readings since a restart, after which the levels are found again
    residual_level=float,
    predicted_level=float,
    cross=float,
    predicted_power=float,
    residual_power=float,
    usual_power=float,  # damps the gain in calm weather, when it cannot be measured
    gain=float,
    threshold=float,
    beyond=int,  # readings in a row past the threshold
)


def calibrate(past: Past, grid: Grid) -> Record:
    """A tracker that has run through the past, with its threshold from the part that was learnt."""
    dense = past.widths <= max(1, grid.steps(2) / past.cadence)
    series = past.held_out[dense], past.predicted[dense], past.segments[dense]
    learnt = past.learnt[dense]
    window = max(12.0, grid.steps(24) / past.cadence)
    tracker = np.zeros(1, GAIN)
    tracker["window"], tracker["threshold"] = window, np.inf
    tracker["level_rate"] = 1 - 0.5 ** (1 / max(6.0, window / 4))
    if not learnt.any():
        return tracker[0]
    tracker["usual_power"] = np.median(_replay(tracker, *series)[learnt, 1])
    gains = abs(_replay(tracker, *series)[learnt, 0])[int(window) : -int(3 * window)]
    if len(gains) >= 4 * window and tracker["usual_power"] > 0:
        usual = max(SPREADS * 1.25 * gains.mean(), RECORD_MARGIN * gains.max())
        tracker["threshold"] = max(LEAST_CHANGE, usual)
        _replay(tracker, *series)
    return tracker[0]


@kernel
def advance(tracker: Record, residual: float, predicted: float) -> None:
    if not tracker.count:
        tracker.residual_level, tracker.predicted_level = residual, predicted
    tracker.count += 1
    residual, predicted = residual - tracker.residual_level, predicted - tracker.predicted_level
    tracker.residual_level += tracker.level_rate * residual
    tracker.predicted_level += tracker.level_rate * predicted
    rate = 0.7 / tracker.window
    tracker.cross += rate * (residual * predicted - tracker.cross)
    tracker.predicted_power += rate * (predicted**2 - tracker.predicted_power)
    tracker.residual_power += rate * (residual**2 - tracker.residual_power)
    tracker.gain = tracker.cross / (tracker.predicted_power + 0.03 * tracker.usual_power + 1e-300)
    beyond = abs(tracker.gain) > tracker.threshold and correlation(tracker) > LEAST_CORRELATION
    tracker.beyond = tracker.beyond + 1 if beyond else 0


@kernel
def correlation(tracker: Record) -> float:
    """High when the residual follows the weather, as it does not after a mere step."""
    return abs(tracker.cross) / np.sqrt(tracker.predicted_power * tracker.residual_power + 1e-300)


@kernel
def _replay(
    trackers: Array, residuals: np.ndarray, predicted: np.ndarray, segments: np.ndarray
) -> np.ndarray:
    tracker, trace = trackers[0], np.empty((len(residuals), 2))
    tracker.cross = tracker.predicted_power = tracker.residual_power = 0.0
    for row in range(len(residuals)):
        if not row or segments[row] != segments[row - 1]:
            tracker.count = 0
        advance(tracker, residuals[row], predicted[row])
        trace[row, 0], trace[row, 1] = tracker.gain, tracker.predicted_power
    return trace
