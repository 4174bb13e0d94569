"""HiGHS, for the one kind of problem that budgets pose: take the most value within limits of 1."""

from typing import NamedTuple

import highspy
import numpy as np
from scipy import sparse


class Packed(NamedTuple):
    shares: np.ndarray  # of each column
    prices: np.ndarray  # the value of more room in each row; only if no column had to be whole


def pack(
    values: np.ndarray,
    rows: sparse.sparray,
    whole: np.ndarray | None = None,
    start: np.ndarray | None = None,
    slack: float = 0,
    nodes: int = 0,
) -> Packed:
    """Maximise `values @ shares` with `rows @ shares <= 1`.

    Where some columns must be taken `whole`, the search begins at `start`. It ends within `slack`
    of the best value, or after so many `nodes`: never by the clock, so that it can be repeated.
    """
    matrix, scale = sparse.csc_array(rows), (values.max() or 1) / 1e4
    problem = highspy.HighsLp()
    problem.num_row_, problem.num_col_ = matrix.shape
    problem.col_cost_ = -values / scale
    problem.col_lower_, problem.col_upper_ = np.zeros(len(values)), np.full(len(values), np.inf)
    problem.row_lower_ = np.full(problem.num_row_, -np.inf)
    problem.row_upper_ = np.ones(problem.num_row_)
    problem.a_matrix_.start_, problem.a_matrix_.index_ = matrix.indptr, matrix.indices
    problem.a_matrix_.value_ = matrix.data
    if whole is not None:
        problem.integrality_ = [highspy.HighsVarType(int(each)) for each in whole]

    solver = highspy.Highs()  # type: ignore[no-untyped-call]
    settings = {"output_flag": False, "threads": 1, "mip_max_nodes": nodes, "mip_rel_gap": 0.0}
    settings |= {"mip_abs_gap": slack / scale, "mip_feasibility_tolerance": 1e-8}
    for name, value in settings.items():
        solver.setOptionValue(name, value)
    solver.passModel(problem)
    if start is not None:
        solver.setSolution(len(start), np.arange(len(start), dtype=np.int32), start.astype(float))
    solver.run()
    found = solver.getSolution()
    return Packed(np.array(found.col_value), np.abs(found.row_dual) * scale)
