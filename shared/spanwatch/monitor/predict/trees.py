"""Bagged or boosted trees on what the linear model leaves, flattened into arrays.

They are grown twice, on alternate stretches of time. Each past row is predicted by the half that
has not seen it, so the filter gives the trees only the weight that they earn on new days.
"""

import numpy as np

from spanwatch.common.compiled import Array, Record, inner, kernel, record
from spanwatch.monitor.predict import extra_tree
from spanwatch.monitor.predict.history import one_in
from spanwatch.site.schema import MAX_SPLITS, Trees

TREES = 8  # in each half
DEFAULT = Trees(method="boosting")
MAX_LEAVES, MAX_ROWS = MAX_SPLITS + 1, 750
MIN_ROWS = 200  # for trees that have not been tuned to the channel

# A leaf has left = 0 and keeps its share of the prediction in `value`; a branch, its threshold.
NODE = record(value=np.float32, feature=np.int16, left=np.int8, right=np.int8)
FOREST_SHAPE = (2, TREES, 2 * MAX_LEAVES - 1)


def fit_forest(
    table: np.ndarray,
    columns: np.ndarray,
    target: np.ndarray,
    halves: np.ndarray,
    settings: Trees | None = None,
) -> np.ndarray:
    """Trees on some `columns` of the table. `halves` gives each row's half, 0 or 1."""
    forest, scale = np.zeros(FOREST_SHAPE, NODE), float(target.std())
    if (len(target) < MIN_ROWS and not settings) or not scale or not np.ptp(halves):
        return forest
    y, own = (target / scale).clip(-4, 4), [np.flatnonzero(halves == half) for half in (0, 1)]
    own = [rows[one_in(len(rows) // MAX_ROWS + 1, len(rows))] for rows in own]
    for half, (unseen, rows) in enumerate((own, own[::-1])):
        x = np.ascontiguousarray(table[np.ix_(rows, columns)].T, np.float32)
        grown = _grow(x, y[rows], columns, settings or DEFAULT, TREES)
        if predict_table(grown, table[unseen]) @ (y[unseen] - y[unseen].mean()) <= 0:
            return np.zeros_like(forest)  # as for most gauges: only noise was left
        grown["value"][grown["left"] == 0] *= scale
        forest[half, : len(grown)] = grown
    return forest


def _grow(
    x: np.ndarray, y: np.ndarray, columns: np.ndarray, settings: Trees, count: int
) -> np.ndarray:
    """Bag or boost trees on feature × row, for a mean of 0. Returns tree × node records."""
    random, bagging = np.random.RandomState(0), settings.method == "bagging"
    forest, share = np.zeros((count, FOREST_SHAPE[-1]), NODE), settings.shrinkage
    weights, y = np.ones(len(y)), y.astype(float)
    for records in forest:
        if bagging:
            drawn = np.bincount(random.randint(len(y), size=len(y)), minlength=len(y))
            weights, share = drawn.astype(float), 1 / count
        seed = random.randint(extra_tree.LARGEST_DRAW)
        nodes = extra_tree.grow(x, y, weights, settings.leaf_size, settings.splits, seed)
        for place, node in enumerate(nodes):
            if node.left:
                records[place] = node.threshold, columns[node.feature], node.left, node.left + 1
                continue
            records[place] = share * node.mean, columns[0], 0, 0
            if not bagging:
                y[node.rows] -= share * node.mean
    return forest[forest["left"][:, 0] > 0]  # a tree with no split says nothing


@inner
def predict_row(forest: Array, features: np.ndarray) -> float:
    total = 0.0
    for tree in range(len(forest)):
        node: Record = forest[tree, 0]
        if not node.left:  # the trees in use come first
            break
        while node.left:
            lower = features[node.feature] <= node.value
            node = forest[tree, node.left if lower else node.right]
        total += node.value
    return total


@kernel
def predict_table(forest: Array, table: np.ndarray) -> np.ndarray:
    predictions = np.empty(len(table))
    for row in range(len(table)):
        predictions[row] = predict_row(forest, table[row])
    return predictions


@kernel
def predict_unseen(forest: Array, table: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """Each row by the half of the trees that was not grown on it."""
    predictions = np.empty(len(table))
    for row in range(len(table)):
        predictions[row] = predict_row(forest[halves[row]], table[row])
    return predictions
