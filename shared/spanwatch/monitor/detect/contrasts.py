"""The change detector: a fast average of the residual against a slower one, at many time scales.

A residual is too autocorrelated and heavy-tailed for textbook limits, so each scale's threshold
comes from its own history, replayed through the same code with held-out residuals. The threshold
widens while the channel moves a lot, while it is rough, in new weather and after a gap.
"""

import numpy as np

from spanwatch.common.compiled import Array, Record, kernel, record
from spanwatch.monitor.predict.regression import FOLDS
from spanwatch.monitor.predict.training import Past

SCALES = 20
HALF_LIVES = 2.0 ** np.arange(-2, SCALES - 2)  # of the fast average, in steps
SLOWER = 4  # the slow average's half-life, its span, is this many times longer
SPANS_NEEDED = 7  # of history before a scale is used
MEDIAN_OF = 5
LASTING_SPANS, LASTING_SHARE = 5, 1 / 3  # about two spreads, which noise does not keep up
SPREADS, RECORD_MARGIN = 5.7, 1.4
SCATTER = 1.25  # a threshold within this factor of the last is averaged with it
UNSETTLED = 5.0  # times the likely error of lags that are recovering from a gap
FROST_WEIGHT = 2.0  # a new degree of frost counts extra: ice changes how a bridge behaves

FILTER = record(
    count=int,
    last_step=int,
    cadence=float,
    scales=int,  # how many are running
    residuals=(np.float64, MEDIAN_OF),
    changes=(np.float64, MEDIAN_OF),
    slope=float,
)
SCALE = record(
    half_life=float,
    fast_decay=float,  # over one step
    fast_weight=float,
    slow_weight=float,
    middle_weight=float,
    fast=float,
    slow=float,
    unsettled_fast=float,
    unsettled_slow=float,
    predicted_fast=float,
    predicted_slow=float,
    motion=float,  # the recent square of the predicted contrast
    roughness=float,  # the recent change from one residual to the next
    temperature=float,
    coldest=float,
    warmest=float,
    novelty=float,  # degrees beyond the weather seen until lately
    doubt=float,  # from gaps
    frost=float,  # the recent square of the degrees of frost
    usual_frost=float,
    usual_unsettled=float,  # half of the most so far, which has had its say in the threshold
    usual_motion=float,
    usual_roughness=float,  # squared
    temperature_spread=float,
    threshold=float,  # before widening; inf until there is enough history
)
_TRACE = ("contrast", "motion", "roughness", "novelty", "doubt", "frost", "unsettled")


def calibrate(
    past: Past, before: Array, channels: int, caution: float, least: float, long_span: int
) -> tuple[Record, Array]:
    """A detector that has run through the past, with thresholds from the part that was learnt.

    Thresholds allow for the site's number of `channels`, are multiplied by `caution`, and are
    never below `least`. Scales of `long_span` steps or more also look for very slow drifts.
    `before` are the thresholds of the fit before this one.
    """
    steps, widths, learnt, cadence = past.steps, past.widths, past.learnt, past.cadence
    # Steps of real experience: gaps count only as far as they are the channel's habit.
    lived = np.minimum(np.diff(steps, prepend=steps[0]), 4 * cadence * widths) * learnt
    state, scales = np.zeros(1, FILTER), np.zeros(SCALES, SCALE)
    scales["half_life"], scales["fast_decay"] = HALF_LIVES, 0.5 ** (1 / HALF_LIVES)
    scales["temperature_spread"], scales["threshold"] = max(past.temperatures.std(), 1.0), np.inf
    state["scales"] = np.sum(lived.sum() >= SLOWER * (SPANS_NEEDED + 3) * HALF_LIVES)
    state["cadence"] = cadence
    trace = _replay(state, scales, past)

    spreads: list[float] = []
    for scale, history, old in zip(scales, trace, before, strict=False):
        span = SLOWER * max(scale["half_life"], cadence)
        shown = learnt & (8 * cadence * (widths - 1) <= span)  # thinned rows hide quick changes
        # Leave out the latest spans, which may hold the very change that is being looked for.
        lately = max(2 * span, lived[shown].sum() / FOLDS)
        usable = np.flatnonzero(shown & (steps >= steps[0] + span) & (steps <= steps[-1] - lately))
        if (spans := lived[usable].sum() / span) < SPANS_NEEDED:
            continue
        sample = usable[:: max(1, min(int(span / cadence) // 8, len(usable) // 200))]
        spread, largest = _sizes(scale, history, sample)
        if len(spreads) >= 4 and spreads[-2]:  # few spans understate it: lean on the faster scales
            expected, trust = spreads[-1] * np.clip(spreads[-1] / spreads[-2], 0.9, 1.5), 30 / spans
            spread = max(spread, (spread * expected**trust) ** (1 / (1 + trust)))
        spreads.append(spread)
        threshold = max(SPREADS * spread, RECORD_MARGIN * largest) * _chances(spans, channels)
        threshold = max(caution * threshold, least)
        # From one fit to the next it scatters by chance, and false alarms would find the lows.
        alike = old / SCATTER < threshold < old * SCATTER
        scale["threshold"] = np.sqrt(threshold * old) if alike else threshold
        if span >= long_span:
            _heed_persistence(scale, history, steps, past.segments, span, least)
    return state[0], scales


def _heed_persistence(
    scale: Record, history: Array, steps: Array, segments: Array, span: float, least: float
) -> None:
    """A drift that has lasted for months has raised its own threshold: lower it again.

    A contrast that has kept one sign and a good share of the threshold for many spans is an
    alarm. A creep that has always been there sets the threshold, and so stays under that share.
    """
    start = int(steps.searchsorted(steps[-1] - LASTING_SPANS * span))
    if len(steps) - start < 8 * LASTING_SPANS or segments[start] != segments[-1]:
        return
    lately = history[start:, 0] * np.sign(history[-1, 0])
    lowest = np.quantile(lately, 0.1) / widening(scale)
    if lowest > max(LASTING_SHARE * scale["threshold"], least):
        scale["threshold"] = lowest


def _chances(spans: float, channels: int) -> float:
    """More spans and channels are more chances of a false alarm; few spans leave much unknown."""
    crowd = max(channels / 4, 1) ** (0.04 + 0.6 / spans)
    return (min(spans, 600) / 80) ** 0.15 * (1 + 1 / spans) * crowd


@kernel
def _sizes(scale: Record, history: np.ndarray, sample: np.ndarray) -> tuple[float, float]:
    """Set what is usual for a scale; return the spread and the largest of its widened contrasts."""
    scale.usual_motion = scale.usual_roughness = 1e-300
    scale.usual_frost = 0.25
    for row in sample:
        scale.usual_motion += history[row, 1] / len(sample)
        scale.usual_roughness += history[row, 2] ** 2 / len(sample)
        scale.usual_frost += history[row, 5] / len(sample)
        scale.usual_unsettled = max(scale.usual_unsettled, history[row, 6] / 2)
    total = largest = 0.0
    for row in sample:
        past = history[row]
        size = abs(past[0]) / _widening(scale, past[1], past[2], past[3], past[4], past[5])
        total, largest = total + size, max(largest, size)
    return 1.25 * total / len(sample), largest  # 1.25 makes a mean size a standard deviation


@kernel
def _widening(
    scale: Record, motion: float, roughness: float, novelty: float, doubt: float, frost: float
) -> float:
    unrest = 0.7 * motion / scale.usual_motion + 2 * roughness**2 / scale.usual_roughness
    unrest += 0.4 * frost / scale.usual_frost
    return np.sqrt((1 + unrest) * (1 + (novelty / scale.temperature_spread) ** 2) * (1 + doubt))


@kernel
def widening(scale: Record) -> float:
    """How much wider the threshold is now than in calm, familiar conditions."""
    return _widening(scale, scale.motion, scale.roughness, scale.novelty, scale.doubt, scale.frost)


@kernel
def widenings(scales: Array) -> np.ndarray:
    """For many at once, as handing a single record to a kernel is slow."""
    return np.array([widening(scale) for scale in scales])


@kernel
def allowance(scale: Record) -> float:
    """The contrast that lags could cause as they recover from a gap, beyond what is on record."""
    return UNSETTLED * max(
        max(scale.unsettled_fast, scale.unsettled_slow) - scale.usual_unsettled, 0
    )


@kernel
def restart(state: Record, scales: Array) -> None:
    """Forget the level, so that only a further change can be found."""
    state.count = 0
    for scale in scales:
        scale.fast_weight = scale.slow_weight = 0.0
        scale.fast = scale.slow


@kernel
def advance(
    state: Record,
    scales: Array,
    step: int,
    width: int,
    residual: float,
    predicted: float,
    unsettled: float,
    temperature: float,
    learnt: bool,
) -> None:
    """Take in one reading, which stands for `width` of them."""
    frost = min(temperature - 2, 0.0)  # a surface freezes before the mean does
    temperature += FROST_WEIGHT * min(temperature, 0.0)
    gap = step - state.last_step if state.count else 1
    previous = state.residuals[(state.count - 1) % MEDIAN_OF] if state.count else residual
    state.residuals[state.count % MEDIAN_OF] = residual
    # The change in slope, so that a steep drift does not widen its own threshold.
    state.changes[state.count % MEDIAN_OF] = abs(residual - previous - state.slope)
    state.slope = residual - previous
    state.count, state.last_step = state.count + 1, step
    if state.count < MEDIAN_OF:
        return
    smooth, change = _median(state.residuals), _median(state.changes)

    for number in range(state.scales):
        scale = scales[number]
        # The averages do not fade through a gap, or a change during it would be missed.
        elapsed = min(gap, max(1.0, scale.half_life / 2))
        fast = scale.fast_decay if elapsed == 1 else scale.fast_decay**elapsed
        middle = np.sqrt(fast)
        slow = np.sqrt(middle)
        missed = max(gap - max(elapsed, 4 * state.cadence), 0.0)
        if not scale.middle_weight:
            scale.temperature = scale.coldest = scale.warmest = temperature
        scale.fast_weight = scale.fast_weight * fast + width
        scale.middle_weight = scale.middle_weight * middle + width
        scale.slow_weight = scale.slow_weight * slow + width
        scale.doubt = scale.doubt * slow + missed / (
            2 * SLOWER * max(scale.half_life, state.cadence)
        )

        rate = width / scale.fast_weight
        scale.fast += rate * (smooth - scale.fast)
        scale.unsettled_fast += rate * (unsettled - scale.unsettled_fast)
        scale.predicted_fast += rate * (predicted - scale.predicted_fast)
        scale.temperature += min(rate, 0.16) * (temperature - scale.temperature)
        rate = width / scale.slow_weight
        scale.slow += rate * (smooth - scale.slow)
        scale.unsettled_slow += rate * (unsettled - scale.unsettled_slow)
        scale.predicted_slow += rate * (predicted - scale.predicted_slow)
        scale.frost += min(rate, 0.05) * (frost**2 - scale.frost)
        rate = width / scale.middle_weight
        scale.motion += rate * ((scale.predicted_fast - scale.predicted_slow) ** 2 - scale.motion)
        scale.roughness += min(rate, 0.2) * (change - scale.roughness)

        colder = max(scale.coldest - scale.temperature, 0.0)
        warmer = max(scale.temperature - scale.warmest, 0.0)
        scale.novelty = colder + warmer
        if learnt:
            scale.coldest -= (1 - slow) * colder
            scale.warmest += (1 - slow) * warmer


@kernel
def _median(five: np.ndarray) -> float:
    low = max(min(five[0], five[1]), min(five[2], five[3]))
    high = min(max(five[0], five[1]), max(five[2], five[3]))
    return max(min(low, high), min(max(low, high), five[4]))


@kernel
def _replay(states: Array, scales: Array, past: Past) -> np.ndarray:
    state = states[0]
    trace = np.empty((state.scales, len(past.steps), len(_TRACE)))
    for row, step in enumerate(past.steps):
        if row and past.segments[row] != past.segments[row - 1]:
            restart(state, scales)
        reading = (past.held_out[row], past.predicted[row], past.unsettled[row])
        weather = (past.temperatures[row], past.learnt[row])
        advance(state, scales, step, past.widths[row], *reading, *weather)
        for number in range(state.scales):
            scale, out = scales[number], trace[number, row]
            out[0], out[1], out[2] = scale.fast - scale.slow, scale.motion, scale.roughness
            out[3], out[4], out[5] = scale.novelty, scale.doubt, scale.frost
            out[6] = max(scale.unsettled_fast, scale.unsettled_slow)
    return trace
