"""Bagged and boosted trees on what the linear model leaves, flattened into arrays."""

from itertools import compress
from typing import Any

import numpy as np

from spanwatch.common.compiled import Array, Record, kernel, record
from spanwatch.site.schema import MAX_SPLITS, Trees

TREES = 24
DEFAULTS = [Trees(method="boosting"), Trees(method="bagging", splits=MAX_SPLITS)]
MAX_LEAVES, MAX_ROWS = MAX_SPLITS + 1, 1500
MIN_ROWS = 200  # for trees that have not been tuned to the channel
MOST_TRIED = 12  # features at a split; a site's many thermometers say much the same
TRUST = 0.6  # unseen days lie between seen ones, so they flatter the trees

# A leaf has left = 0 and keeps its share of the prediction in `value`; a branch, its threshold.
NODE = record(value=np.float64, feature=np.int16, left=np.int8, right=np.int8)
FOREST_SHAPE = (TREES, 2 * MAX_LEAVES - 1)


def fit_forest(
    table: np.ndarray, columns: np.ndarray, target: np.ndarray, settings: Trees | None = None
) -> np.ndarray:
    """Trees on some `columns` of the table, each ensemble weighted by its skill on unseen days."""
    from scipy.optimize import nnls

    forest, scale = np.zeros(FOREST_SHAPE, NODE), float(target.std())
    if (len(target) < MIN_ROWS and not settings) or not len(columns) or not scale:
        return forest
    rows = np.linspace(0, len(target) - 1, min(len(target), MAX_ROWS)).astype(int)
    y, unseen = (target[rows] / scale).clip(-4, 4), np.arange(len(rows)) * 24 // len(rows) % 4 == 2
    x = np.asfortranarray(table[np.ix_(rows[~unseen], columns)], np.float32)
    kinds, ensembles, trials = [settings] if settings else DEFAULTS, [], []
    truth, later = y[unseen] - y[unseen].mean(), table[rows[unseen]]
    for kind in kinds:
        ensembles.append(_grow(x, y[~unseen], columns, kind, TREES // len(kinds)))
        trials.append(predict_table(ensembles[-1], later))
        if trials[0] @ truth <= 0:  # as for most gauges: the linear model has left only noise
            return forest
    trial = np.column_stack(trials)
    weights = nnls(trial - trial.mean(axis=0), truth)[0]
    for trees, weight in zip(ensembles, TRUST * weights / max(1, weights.sum()), strict=True):
        trees["value"][trees["left"] == 0] *= weight * scale
    kept = np.concatenate([forest[:0], *compress(ensembles, weights)])
    forest[: len(kept)] = kept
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
    forest = np.zeros((len(estimators), FOREST_SHAPE[1]), NODE)
    for nodes, estimator in zip(forest, estimators, strict=True):
        tree = estimator.tree_
        leaf, used = tree.children_left < 0, nodes[: tree.node_count]
        used["value"] = np.where(leaf, share * tree.value[:, 0, 0], tree.threshold)
        used["feature"] = columns[np.where(leaf, 0, tree.feature)]
        used["left"], used["right"] = np.maximum([tree.children_left, tree.children_right], 0)
    return forest[forest["left"][:, 0] > 0]  # a tree with no split says nothing


@kernel
def predict_row(forest: Array, features: np.ndarray) -> float:
    total = 0.0
    for tree in range(len(forest)):
        node: Record = forest[tree, 0]
        if not node.left:  # the trees in use come first
            break
        while node.left:
            lower = np.float32(features[node.feature]) <= node.value  # as scikit-learn compares
            node = forest[tree, node.left if lower else node.right]
        total += node.value
    return total


@kernel
def predict_table(forest: Array, table: np.ndarray) -> np.ndarray:
    predictions = np.empty(len(table))
    for row in range(len(table)):
        predictions[row] = predict_row(forest, table[row])
    return predictions
