"""Bagged or boosted trees on what the linear model leaves, flattened into arrays.

They are grown twice, on alternate stretches of time. Each past row is predicted by the half that
has not seen it, so the filter gives the trees only the weight that they earn on new days.
"""

from typing import Any

import numpy as np

from spanwatch.common.compiled import Array, Record, inner, kernel, record
from spanwatch.monitor.predict.history import one_in
from spanwatch.site.schema import MAX_SPLITS, Trees

TREES = 8  # in each half
DEFAULT = Trees(method="boosting")
MAX_LEAVES, MAX_ROWS = MAX_SPLITS + 1, 750
MIN_ROWS = 200  # for trees that have not been tuned to the channel
MOST_TRIED = 12  # features at a split; a site's many thermometers say much the same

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
        x = np.asfortranarray(table[np.ix_(rows, columns)], np.float32)
        grown = _grow(x, y[rows], columns, settings or DEFAULT, TREES)
        if predict_table(grown, table[unseen]) @ (y[unseen] - y[unseen].mean()) <= 0:
            return np.zeros_like(forest)  # as for most gauges: only noise was left
        grown["value"][grown["left"] == 0] *= scale
        forest[half, : len(grown)] = grown
    return forest


def _grow(
    x: np.ndarray, y: np.ndarray, columns: np.ndarray, settings: Trees, count: int
) -> np.ndarray:
    """Bag or boost extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), for a mean of 0.

    scikit-learn's own ensembles take five times as long, in sorting and in checking their input.
    """
    from sklearn import config_context
    from sklearn.tree import ExtraTreeRegressor

    random, bagging, grown = np.random.RandomState(0), settings.method == "bagging", []
    with config_context(skip_parameter_validation=True):
        for _ in range(count):
            tree = ExtraTreeRegressor(
                min_samples_leaf=settings.leaf_size,
                max_leaf_nodes=settings.splits + 1,
                max_features=min(len(columns), MOST_TRIED),
                random_state=random,
            )
            if bagging:
                drawn = np.bincount(random.randint(len(y), size=len(y)), minlength=len(y))
                tree.fit(x, y, drawn, check_input=False)
            else:
                tree.fit(x, y, check_input=False)
                y = y - settings.shrinkage * tree.predict(x, check_input=False)
            grown.append(tree)
    return flatten(grown, columns, 1 / count if bagging else settings.shrinkage)


def flatten(estimators: Any, columns: np.ndarray, share: float) -> np.ndarray:
    """scikit-learn's trees as tree × node records, with each leaf's value times `share`."""
    forest = np.zeros((len(estimators), FOREST_SHAPE[-1]), NODE)
    for nodes, estimator in zip(forest, estimators, strict=True):
        tree = estimator.tree_
        leaf, used = tree.children_left < 0, nodes[: tree.node_count]
        used["value"] = np.where(leaf, share * tree.value[:, 0, 0], tree.threshold)
        used["feature"] = columns[np.where(leaf, 0, tree.feature)]
        used["left"], used["right"] = np.maximum([tree.children_left, tree.children_right], 0)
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
