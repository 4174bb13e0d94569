"""One extremely randomised regression tree (Geurts, Ernst and Wehenkel, 2006), best split first.

Draw for draw it is scikit-learn's `ExtraTreeRegressor`, whose import takes longer than all of a
small site's fits. The tests hold it to that.
"""

from dataclasses import dataclass

import numpy as np

from spanwatch.common.compiled import inner, kernel

LARGEST_DRAW = 2**31 - 1
MOST_TRIED = 12  # features at a split; a site's many thermometers say much the same
_CONSTANT, _PURE = np.float32(1e-7), float(np.finfo(float).eps)  # a range, and a variance


@dataclass
class Node:
    rows: np.ndarray  # the first `cut` are at or below the threshold
    mean: float
    gain: float  # of its best split; -inf if it has none
    feature: int
    threshold: float
    cut: int
    left: int = 0  # the place of its left child, which the right one follows; 0 for a leaf


def grow(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, leaf_size: int, splits: int, seed: int
) -> list[Node]:
    """`x` is feature × row. The root comes first."""
    features, state = np.arange(len(x)), np.array([seed or 1])

    def node(rows: np.ndarray) -> Node:
        return Node(rows, *_best_split(x, y, weights, rows, features, state, leaf_size))

    nodes = [node(np.flatnonzero(weights))]
    for _ in range(splits):
        best = max((each for each in nodes if not each.left), key=lambda each: each.gain)
        if best.gain == -np.inf:
            break
        best.left = len(nodes)
        nodes += [node(best.rows[: best.cut]), node(best.rows[best.cut :])]
    return nodes


@kernel
def _best_split(
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    features: np.ndarray,
    state: np.ndarray,
    leaf_size: int,
) -> tuple[float, float, int, float, int]:
    """Try a random threshold on each of some features. It reorders `rows` and `features`."""
    weight = total = squares = 0.0
    for row in rows:
        weight += weights[row]
        total += weights[row] * y[row]
        squares += weights[row] * y[row] * y[row]
    mean, best, chosen, at, best_cut = total / weight, -np.inf, 0, 0.0, 0
    can_split = len(rows) >= 2 * leaf_size and squares / weight - mean**2 > _PURE
    # The features from `first` to `stop` are undrawn. Those before have proved constant.
    feature, first, stop = 0, 0, len(features) * can_split
    while first < stop and (stop == len(features) or first + len(features) - stop < MOST_TRIED):
        place = first + _draw(state) % (stop - first)
        feature, values = features[place], x[features[place]]
        low = high = values[rows[0]]
        for row in rows:
            low, high = min(low, values[row]), max(high, values[row])
        if high <= low + _CONSTANT:
            features[place], features[first], first = features[first], feature, first + 1
            continue
        stop -= 1
        features[place], features[stop] = features[stop], feature
        threshold = (np.float64(high) - low) * _draw(state) / LARGEST_DRAW + low
        cut = _partition(rows, values, threshold)
        if min(cut, len(rows) - cut) < leaf_size:
            continue
        # Sum the shorter side. Its rounding decides between features that cut alike.
        is_left = 2 * cut <= len(rows)
        sign, left_weight, left = (1.0, 0.0, 0.0) if is_left else (-1.0, weight, total)
        for count in range(min(cut, len(rows) - cut)):
            row = rows[count if is_left else -1 - count]
            left_weight += sign * weights[row]
            left += sign * weights[row] * y[row]
        explained = left**2 / left_weight + (total - left) ** 2 / (weight - left_weight)
        if explained > best:
            best, chosen, at, best_cut = explained, feature, threshold, cut
    if best_cut and chosen != feature:
        _partition(rows, x[chosen], at)
    return mean, best - total * mean, chosen, at, best_cut


@inner
def _partition(rows: np.ndarray, values: np.ndarray, threshold: float) -> int:
    start, stop = 0, len(rows)
    while start < stop:
        if values[rows[start]] <= threshold:
            start += 1
        else:
            stop -= 1
            rows[start], rows[stop] = rows[stop], rows[start]
    return stop


@inner
def _draw(state: np.ndarray) -> int:
    """Marsaglia's 32-bit xorshift (2003)."""
    state[0] ^= state[0] << 13 & 0xFFFF_FFFF
    state[0] ^= state[0] >> 17
    state[0] ^= state[0] << 5 & 0xFFFF_FFFF
    return state[0] & LARGEST_DRAW
