"""Times that can only come from a logger's broken clock."""

import numpy as np

_YEAR = np.timedelta64(365, "D")
_FEW = 10  # distinct times
# Where clocks start again after they lose power.
_RESETS = np.array(["1904", "1970", "1980", "1990", "2000"], "datetime64[us]")


def find_strays(times: np.ndarray) -> np.ndarray:
    """Which of the sorted, distinct times lie apart from the record.

    Gaps of over a year and 50 usual steps cut the record into stretches. Beside the longest, a
    stretch is stray if it is tiny, starts where clocks reset, or lies over 25 years away.
    """
    stray = (times < np.datetime64("1900")) | (times >= np.datetime64("2200"))
    gaps = np.diff(times)
    if not len(gaps):
        return stray
    usual = np.sort(gaps)[(len(gaps) - 1) // 2]
    cuts = np.flatnonzero((gaps > _YEAR) & (gaps / usual > 50)) + 1
    stretches = np.split(np.arange(len(times)), cuts)

    def is_reset(rows: np.ndarray) -> bool:
        return bool((abs(times[rows[0]] - _RESETS) < np.timedelta64(1, "D")).any())

    main = max(stretches, key=lambda rows: (len(rows) > _FEW and not is_reset(rows), len(rows)))
    for rows in stretches:
        distance = max(times[rows[0]] - times[main[-1]], times[main[0]] - times[rows[-1]])
        is_tiny = len(rows) <= min(_FEW, len(main) / 2)
        if rows is not main and (is_tiny or is_reset(rows) or distance > 25 * _YEAR):
            stray[rows] = True
    return stray
