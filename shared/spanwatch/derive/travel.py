"""The distance that a bearing or joint moves, back and forth, less noise."""

from dataclasses import dataclass, field

import numpy as np

from spanwatch.common.compiled import Array, kernel

_REMEMBERED, _FEWEST = 256, 12  # readings, among which slow ones are smoothed
_GATE = 8.0  # standard deviations of noise that a reversal must exceed
_MEDIAN_SIZE = 0.6745  # of Gaussian noise, in standard deviations
_BANDS = 200  # of the spectrum, in choosing how far to smooth


@dataclass
class Odometer:
    """Movement counts at once while it keeps its direction, and after a reversal once it is sure.

    >>> odometer = Odometer()
    >>> odometer.advance(np.array([0.0, 2.0, 3.0])), odometer.advance(np.array([1.0]))
    (3.0, 2.0)
    """

    position: float = np.nan  # up to which it has counted
    direction: float = 0.0
    recent: Array = field(default_factory=lambda: np.empty(0))
    held: int = 0  # of those: the newest, which cannot be smoothed until more follow

    def advance(self, values: np.ndarray, least: float = 0) -> float:
        """The travel in these readings. A reversal of no more than `least` is never counted."""
        known, new = np.append(self.recent, values), self.held + len(values)
        self.recent, gate = known[-_REMEMBERED:].copy(), least
        if len(known) >= _FEWEST:
            known, noise, reach = _smoothed(known[-max(new + _REMEMBERED // 2, _REMEMBERED) :])
            gate, self.held = max(noise, least), min(reach // 2, new, _REMEMBERED // 4)
        position = known[-new] if np.isnan(self.position) else self.position
        distance, self.position, self.direction = _follow(
            known[-new : len(known) - self.held], float(position), self.direction, gate
        )
        return distance


def _smoothed(values: np.ndarray) -> tuple[np.ndarray, float, int]:
    """The readings less noise, the largest reversal that noise may cause, and the filter's reach.

    The noise is the spectrum's median level. The low-pass filter is Whittaker's, with the cut-off
    that has the least expected error by Mallows's Cp.
    """
    from scipy import fft, ndimage

    count, ramp = len(values), np.linspace(-1, 1, len(values))
    line = values.mean() + ramp * (values @ ramp / (ramp @ ramp))
    terms, orders = fft.dct(values - line, norm="ortho"), np.arange(count)
    noise = float(np.median(abs(terms))) / _MEDIAN_SIZE

    starts = np.unique(np.geomspace(1, count, _BANDS).astype(int) - 1)
    sizes, powers = np.diff(starts, append=count), np.add.reduceat(terms**2, starts)
    cutoffs = np.geomspace(1, 30 * count, 60)
    gains = 1 / (1 + ((starts + (sizes - 1) / 2) / cutoffs[:, None]) ** 4)
    best = ((1 - gains) ** 2 @ powers + 2 * noise**2 * gains @ sizes).argmin()

    smooth = line + fft.idct(terms / (1 + (orders / cutoffs[best]) ** 4), norm="ortho")
    reach = int(count / cutoffs[best])
    # It must not overshoot a sudden slip.
    low = ndimage.minimum_filter1d(values, 2 * reach + 1)
    high = ndimage.maximum_filter1d(values, 2 * reach + 1)
    left = np.sqrt((gains[best] ** 2 @ sizes + 1) / count)
    return smooth.clip(low, high), noise * max(_GATE * float(left), 1), reach


@kernel
def _follow(
    values: np.ndarray, position: float, direction: float, gate: float
) -> tuple[float, float, float]:
    distance = 0.0
    for value in values:
        move = value - position
        if move * direction > 0 or abs(move) > gate:
            distance, position, direction = distance + abs(move), value, np.sign(move)
    return distance, position, direction
