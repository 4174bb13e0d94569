"""Operational modal analysis: a structure's modes, from its response to traffic and wind alone.

The sensors are combined so that one resonance stands out most against all else near it, and a
mode's response is fitted to that combination. What is left of the sensors is then searched again.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spanwatch.derive.peaks import HALF_WIDTHS, Peak, excess, find_peaks
from spanwatch.derive.spectrum import FEWEST_CYCLES, Burst, Series, Spectrum, bursts

MARGIN = 1.15  # a band is widened by this factor, to see the background and any neighbours
EVIDENCE = 10.0  # of a peak, and 1.5 more for each sensor, as their weights are fitted too
MOST_DAMPING = 0.08  # a broader peak is a hump in the forces
LEAST_DAMPING = 0.0005  # a sharper one is a machine's tone
MOST_DOUBT = 0.01  # of a frequency that is given
RIVAL = 0.1  # of the strongest mode's prominence, from which another confuses it
ALIKE = 0.8  # the modal assurance criterion of two shapes of one mode
_WIDEST = 1.5  # ratio of the ends of a band that is fitted at once
_FEWEST_LINES = 8  # for each combination of sensors
_SEARCHES = 3


class Mode(NamedTuple):
    frequency: float  # Hz
    damping: float  # as a share of critical
    doubt: float  # the frequency's standard error, as a share of it
    prominence: float
    shape: np.ndarray  # at each sensor; the largest is 1


def frequency(
    transformed: Sequence[Burst], between: tuple[float, float], shape: Sequence[float] = ()
) -> float:
    """Of the one mode in the band, or the one with this shape. NaN if there is not just one."""
    found = find_modes(transformed, *between)
    if len(shape):
        found = [mode for mode in found if assurance(mode.shape, np.array(shape)) >= ALIKE]
    strongest = max((mode.prominence for mode in found), default=0)
    found = [mode for mode in found if mode.prominence >= RIVAL * strongest]
    return found[0].frequency if len(found) == 1 else np.nan


def find_modes(transformed: Sequence[Burst], low: float = 0, high: float = np.inf) -> list[Mode]:
    """Those from `low` to `high` Hz, lowest first."""
    if not transformed:
        return []
    low = max(low, 2 * FEWEST_CYCLES / max(burst.seconds for burst in transformed))
    high = min(high, max(burst.highest for burst in transformed) / 1.03)
    if low >= high:
        return []
    edges = np.geomspace(low, high, int(np.log(high / low) / np.log(_WIDEST)) + 2)
    found: list[Mode] = []
    # The bands overlap, so that a mode on an edge is not lost between two.
    for start, end in zip(edges[:-1] / 1.02, edges[1:] * 1.02, strict=True):
        if spectrum := Spectrum.of(transformed, start / MARGIN, end * MARGIN, levelled=True):
            found += [m for m in _in_band(spectrum, start, end) if start <= m.frequency <= end]
    distinct: list[Mode] = []
    for mode in sorted(found, key=lambda mode: -mode.prominence):
        if not any(_is_same(mode, other) for other in distinct):
            distinct.append(mode)
    inside = (mode for mode in distinct if low <= mode.frequency <= high)
    return sorted(inside, key=lambda mode: mode.frequency)


def recurring(modes: Sequence[Mode], sensors: Sequence[Series]) -> list[bool]:
    """Whether each shows in both halves of the readings, as the vehicles' own peaks seldom do."""
    instants = max((each.instants for each in sensors), key=len)
    halves, middle = [], instants[len(instants) // 2]
    for side in (np.less, np.greater_equal):
        own = [Series(*(row[side(each.instants, middle)] for row in each)) for each in sensors]
        halves.append(np.array([mode.frequency for mode in find_modes(bursts(own))]))
    return [
        all((abs(half / mode.frequency - 1) < 2 * MOST_DOUBT).any() for half in halves)
        for mode in modes
    ]


def assurance(one: np.ndarray, other: np.ndarray) -> float:
    """The modal assurance criterion: 1 for shapes that are alike, 0 for unrelated ones."""
    return float((one @ other) ** 2 / (one @ one) / (other @ other))


def _is_same(mode: Mode, stronger: Mode) -> bool:
    """Peaks that overlap at half their power can be told apart only by their shapes."""
    width = stronger.damping * (2 if assurance(mode.shape, stronger.shape) >= ALIKE else 0.7)
    return bool(abs(np.log(mode.frequency / stronger.frequency)) < width)


def _in_band(spectrum: Spectrum, low: float, high: float) -> Iterator[Mode]:
    basis = _whitening(spectrum)
    threshold = EVIDENCE + 1.5 * basis.shape[1]
    for _ in range(min(basis.shape[1], _SEARCHES)):
        promise, directions = _sharpest(spectrum, basis, low, high)
        if promise < threshold / 3:
            return
        weights, basis = basis @ directions[:, -1], basis @ directions[:, :-1]
        peaks = find_peaks(spectrum.logs, spectrum.counts, spectrum.along(weights), threshold)
        for peak in peaks:
            is_resolved = spectrum.resolution < 2 * LEAST_DAMPING * peak.frequency
            is_mode = LEAST_DAMPING * is_resolved < peak.damping <= MOST_DAMPING
            if is_mode and peak.doubt <= MOST_DOUBT:
                yield Mode(*peak, _shape(spectrum, peak, weights))
        if not peaks:
            return


def _whitening(spectrum: Spectrum) -> np.ndarray:
    """Sensor × combination: uncorrelated, and of unit density. So no sensor's unit matters."""
    mean = spectrum.sums.sum(axis=0) / spectrum.counts.sum()
    sizes = np.sqrt(mean.diagonal().real)
    scales = np.divide(1, sizes, out=np.zeros(len(sizes)), where=sizes > 0)
    powers, vectors = np.linalg.eigh(mean * np.outer(scales, scales))
    kept = np.flatnonzero(powers > 1e-6)[::-1][: spectrum.counts.sum() // _FEWEST_LINES]
    return scales[:, None] * vectors[:, kept] / np.sqrt(powers[kept])


def _sharpest(
    spectrum: Spectrum, basis: np.ndarray, low: float, high: float
) -> tuple[float, np.ndarray]:
    """The evidence of the window that stands out most, and its directions, the strongest last."""
    logs, whitened = spectrum.logs, basis.conj().T @ spectrum.sums @ basis
    totals = np.concatenate([np.zeros_like(whitened[:1]), whitened.cumsum(axis=0)])
    lines = np.append(0, spectrum.counts.cumsum())
    edges = [np.arange(np.log(low) - w, np.log(high) + 2 * w, w) for w in HALF_WIDTHS[1:]]
    starts = logs.searchsorted(np.concatenate([each[:-2] for each in edges]))
    stops = logs.searchsorted(np.concatenate([each[2:] for each in edges]))
    counts = np.maximum(lines[stops] - lines[starts], 1)
    means = (totals[stops] - totals[starts]) / counts[:, None, None]
    evidence = excess(np.linalg.eigvalsh(means)[:, -1], counts)
    return float(evidence.max()), np.linalg.eigh(means[evidence.argmax()])[1]


def _shape(spectrum: Spectrum, peak: Peak, weights: np.ndarray) -> np.ndarray:
    """How each sensor moves with the combination, at the peak."""
    offsets = (spectrum.logs - np.log(peak.frequency)) / peak.damping
    shape = 1 / (1 + offsets**2) ** 2 @ (spectrum.sums @ weights)
    return (shape / shape[abs(shape).argmax()]).real
