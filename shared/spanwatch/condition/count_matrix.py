"""The yearly count matrix with unrestricted transitions (the Connecticut study)."""

import numpy as np
import pandas as pd

from spanwatch.condition.history import History, Pairs

_MAX_GAP_YEARS = 10
_CHECKED_YEARS = 5
_MIN_CHECKED_PAIRS = 10  # from one state, for its row to be compared


def fit_count_matrix(steps: Pairs, size: int) -> np.ndarray:
    """The share of bridges that go from each level to each other in one year.

    With yearly pairs these are plain counts. A longer gap is shared out among the yearly moves that
    could have bridged it (expectation–maximisation), and so never counts as one year.
    """
    steps = steps[np.rint(steps.years) <= _MAX_GAP_YEARS]
    gaps = np.maximum(np.rint(steps.years), 1).astype(np.int32)
    cells = (gaps * size + steps.before) * size + steps.after
    longest = gaps.max(initial=1)
    counts = np.bincount(cells, minlength=(longest + 1) * size**2).reshape(-1, size, size)

    matrix = _shares(counts.sum(0) + np.diag(np.arange(-1, longest) @ counts.sum(2)))
    for _ in range(200):
        powers = matrix_powers(matrix, longest)
        surprise = counts / np.maximum(powers, 1e-200)
        for gap in range(longest - 1, 0, -1):
            surprise[gap] += surprise[gap + 1] @ matrix.T
        matrix = _shares(matrix * np.einsum("gki,gkj->ij", powers[:-1], surprise[1:]))
    return matrix


def matrix_powers(matrix: np.ndarray, most_years: int) -> np.ndarray:
    """The n-step matrices, for n from 0."""
    return np.array([np.linalg.matrix_power(matrix, years) for years in range(most_years + 1)])


def check_against_later_years(history: History, size: int) -> pd.DataFrame:
    """Fit on all but the last years; compare each n-step matrix with the one then observed.

    The study accepts a mean squared error and a mean absolute deviation below 0.1.
    """
    cut = max(history.dated(0.95) - _CHECKED_YEARS, history.dated(0.45))
    past, later = history.split(cut + 0.1, _CHECKED_YEARS + 0.5)
    powers = matrix_powers(fit_count_matrix(past.steps(), size), _CHECKED_YEARS)
    rows = []
    for years in range(1, _CHECKED_YEARS + 1):
        pairs = later[np.rint(later.years) == years]
        seen = np.zeros((size, size))
        np.add.at(seen, (pairs.before, pairs.after), 1)
        if len(past.steps()) and (compared := seen.sum(1) >= _MIN_CHECKED_PAIRS).any():
            error = (powers[years] - _shares(seen))[compared][:, seen.sum(0) > 0]
            rows.append((years, len(pairs), (error**2).mean(), np.abs(error).mean()))
    return pd.DataFrame(rows, columns=["years", "pairs", "mse", "mad"])


def _shares(counts: np.ndarray) -> np.ndarray:
    """Rows that sum to 1. A level that no bridge was seen to leave keeps its bridges."""
    counts = counts + np.diag(counts.sum(1) == 0)
    return counts / counts.sum(1, keepdims=True)
