"""A first-order lag. scipy's `lfilter` gives the same, but takes half a second to import."""

import numpy as np

from spanwatch.common.compiled import kernel


def smoothed(values: np.ndarray, gain: float, kept: float, before: float = 0.0) -> np.ndarray:
    """Each result is `gain` times the value, plus `kept` times the result before it.

    >>> smoothed(np.array([4.0, 4, 0]), 0.5, 0.5).tolist()
    [2.0, 3.0, 1.5]
    """
    results = gain * np.asarray(values, float)
    _carry(results, float(kept), float(before))
    return results


@kernel
def _carry(results: np.ndarray, kept: float, before: float) -> None:
    for place in range(len(results)):
        results[place] = before = results[place] + kept * before
