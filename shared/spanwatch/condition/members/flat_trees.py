"""Boosted trees as flat arrays, which a national inventory runs through several times faster."""

from typing import Any

import numpy as np
from scipy.special import expit

from spanwatch.common.compiled import kernel

_BLOCK_ROWS = 64  # go down a tree together, so that the processor can overlap their steps


class FlatTrees:
    def __init__(self, classifier: Any) -> None:
        """From a fitted binary HistGradientBoostingClassifier, which has no public export."""
        trees = [predictor.nodes for (predictor,) in classifier._predictors]
        nodes, sizes = np.concatenate(trees), [len(tree) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.column_stack([nodes["left"], nodes["right"]]) + roots.repeat(sizes)[:, None]
        leaves = np.flatnonzero(nodes["is_leaf"])
        children[leaves] = leaves[:, None]  # a row that has arrived stays
        self.start = classifier._baseline_prediction.item()
        self.arrays = (
            roots.astype(np.uint32),
            np.array([tree["depth"].max() for tree in trees]),
            children.astype(np.uint32),
            nodes["feature_idx"].astype(np.uint32),
            nodes["num_threshold"].copy(),
            nodes["missing_go_to_left"] == 0,
            nodes["value"].copy(),
        )

    def probability(self, inputs: np.ndarray) -> np.ndarray:
        return expit(self.start + _sum_leaves(np.ascontiguousarray(inputs), *self.arrays))


@kernel
def _sum_leaves(
    inputs: np.ndarray,
    roots: np.ndarray,
    depths: np.ndarray,
    children: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    missing_goes_right: np.ndarray,
    value: np.ndarray,
) -> np.ndarray:
    totals = np.zeros(len(inputs))
    at = np.empty(_BLOCK_ROWS, np.uint32)
    for first in range(0, len(inputs), _BLOCK_ROWS):
        block, sums = inputs[first : first + _BLOCK_ROWS], totals[first : first + _BLOCK_ROWS]
        for tree in range(len(roots)):
            at[:] = roots[tree]
            for _ in range(depths[tree]):
                for row in range(len(block)):
                    node = at[row]
                    seen = block[row, feature[node]]
                    right = (seen > threshold[node]) | (np.isnan(seen) & missing_goes_right[node])
                    at[row] = children[node, np.uint8(right)]
            for row in range(len(block)):
                sums[row] += value[at[row]]
    return totals
