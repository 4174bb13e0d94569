"""The solver on made-up options, against exhaustive search and the whole linear programme."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from spanwatch.condition.budget.options import Options
from spanwatch.condition.budget.solver import solve


def random_options(random, bridges, each, years, spread=1.0):
    count = bridges * each
    size = random.lognormal(0, spread, bridges).repeat(each)
    cost = (size[:, None] * random.uniform(1, 9, (count, 2))).round(1) + 0.1
    cost[random.random(count) < 0.5, 1] = 0
    risk = size * random.uniform(0, 10, count)
    cost[each - 1 :: each], risk[each - 1 :: each] = 0, 10 * size[::each]
    year = np.where(cost > 0, random.integers(0, years, (count, 2)), 0).astype(np.int8)
    unused = np.zeros(count, np.float32)
    treatment = np.where(cost > 0, 0, -1).astype(np.int8)
    return Options(np.arange(0, count + 1, each), risk, year, treatment, cost, unused, unused)


def by_year(options, years):
    return (options.cost[..., None] * (options.year[..., None] == np.arange(years))).sum(1)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.integers(0, 10**6), st.integers(1, 6), st.lists(st.integers(0, 30), min_size=1, max_size=3)
)
def test_tiny_cases_equal_exhaustive_search(seed, bridges, amounts):
    options = random_options(np.random.default_rng(seed), bridges, 4, len(amounts))
    money = np.array(amounts, float) * (1 + 1e-12)
    every = np.array(list(product(range(4), repeat=bridges))) + options.starts[:-1]
    allowed = every[(by_year(options, len(money))[every].sum(1) <= money).all(1)]
    found = solve(options, money)
    assert found.choice.tolist() in allowed.tolist()
    assert options.risk[found.choice].sum() == pytest.approx(options.risk[allowed].sum(1).min())


def test_a_larger_case_is_within_two_per_cent_of_the_linear_programme_solved_whole():
    options, money = random_options(np.random.default_rng(0), 300, 8, 5), np.full(5, 250.0)
    spent = by_year(options, 5)
    fits = [(0, int(each)) for each in (spent <= money).all(1)]
    one_each = np.eye(300).repeat(8, axis=1)
    least = linprog(options.risk, spent.T, money, one_each, np.ones(300), fits).fun
    found = solve(options, money)
    assert least * 0.999 <= found.bound <= least * (1 + 1e-9)
    assert options.risk[found.choice].sum() <= 1.02 * least
    assert (spent[found.choice].sum(0) <= money).all()
    assert (solve(options, money).choice == found.choice).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_cheap_job_that_removes_much_risk_is_not_lost_in_rounding(seed):
    """Every bridge is mended in the end, and the question is only when."""
    random, bridges, years = np.random.default_rng(seed), 400, 8
    price = random.uniform(0.5, 1.5, (bridges, 1))
    waited = np.append(np.arange(years), 3 * years)  # years in Poor; the last option is no job
    risk = (price * random.lognormal(0, 2, (bridges, 1)) * waited).ravel()
    cost, year = np.zeros((len(risk), 2)), np.zeros((len(risk), 2), np.int8)
    cost[:, 0], year[:, 0] = (price * (waited < years)).ravel(), np.tile(waited % years, bridges)
    starts, unused = np.arange(0, len(risk) + 1, years + 1), np.zeros(len(risk), np.float32)
    options = Options(starts, risk, year, np.where(cost > 0, 0, -1), cost, unused, unused)
    found = solve(options, np.full(years, 40.0))
    assert risk[found.choice].sum() <= 1.02 * found.bound
