import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanwatch.condition import parse_scale
from spanwatch.condition.continuous import (
    chi_square,
    fit_generator,
    fit_rates,
    tally,
    transition,
    with_diagonal,
)
from spanwatch.condition.count_matrix import (
    check_against_later_years,
    fit_count_matrix,
    matrix_powers,
)
from spanwatch.condition.history import Pairs
from spanwatch.condition.inventory import take_inventory
from spanwatch.condition.simulate import simulate_inspections
from spanwatch.condition.study_network import StudyNetwork, cross_validate

BRAZIL = np.array([0.0695101, 0.0597748, 0.09922577, 0.42326519])  # worst level first


def pairs_of(*moves):
    """Each move is (before, after, years, how many)."""
    before, after, years, counts = map(np.array, zip(*moves, strict=True))
    rows = np.zeros(counts.sum(), int)
    return Pairs(rows, rows, before.repeat(counts), after.repeat(counts), years.repeat(counts))


def simulated_history(bridges, seed=0):
    table = simulate_inspections(bridges, 14, BRAZIL, repair_rate=0, alike=True, seed=seed)
    return take_inventory(table, parse_scale("grades:4,3,2,1,0"), ["rating"]).history()


@pytest.fixture(scope="module")
def history():
    return simulated_history(6000)


def test_the_brazilian_rates_give_the_published_matrix():
    published = [
        [0.655, 0.3274, 0.017, 0.0004, 0],
        [0, 0.9055, 0.092, 0.003, 0],
        [0, 0, 0.942, 0.056, 0.002],
        [0, 0, 0, 0.933, 0.067],
        [0, 0, 0, 0, 1],
    ]
    matrix = transition(with_diagonal(np.diag(BRAZIL, -1)), 1)[::-1, ::-1]
    assert matrix == pytest.approx(np.array(published), abs=5e-4)


def test_the_brazilian_rates_give_the_published_life():
    chances = transition(with_diagonal(np.diag(BRAZIL, -1)), np.arange(51))[:, 4]
    mean = chances @ [1, 2, 3, 4, 5]
    assert mean[14] > 3 > mean[15]
    assert mean[32] > 2 > mean[33]
    assert chances[50, 0] == pytest.approx(0.674, abs=5e-4)


def test_irregular_inspections_recover_the_rates_within_their_limits(history):
    counts = tally(history.steps(), 5)
    fitted = fit_rates(counts)
    lower, upper = fitted.interval()
    assert fitted.rates == pytest.approx(BRAZIL, rel=0.05)
    assert ((lower < BRAZIL) & (upper > BRAZIL)).all()
    assert (upper / lower).max() < 1.2


def test_limits_and_chi_square_are_wrong_about_one_time_in_twenty():
    missed, rejected = [], []
    for seed in range(100):
        counts = tally(simulated_history(500, seed).steps(), 5)
        fitted = fit_rates(counts)
        lower, upper = fitted.interval()
        missed.append((lower > BRAZIL) | (upper < BRAZIL))
        rejected.append(chi_square(fitted, counts)[2] < 0.05)
    assert 0.02 < np.mean(missed) < 0.08
    assert 0.01 <= np.mean(rejected) <= 0.1


def test_chi_square_rejects_bridges_that_skip_states():
    counts = tally(pairs_of((2, 2, 1, 900), (2, 0, 1, 100), (1, 1, 1, 900), (1, 0, 1, 100)), 3)
    assert chi_square(fit_rates(counts), counts)[2] < 1e-6


def test_rates_agree_with_msm_on_real_inspections(shared):
    table = pd.read_csv(shared / "inspections/ontario.csv").query("year <= 2012")
    table = table[["bridge", "bci"]].assign(date=table["year"])
    history = take_inventory(table, parse_scale("index:60,70,80,90"), ["bci"]).history()
    steps = history.unrepaired_steps()
    steps = steps[steps.years < 10.1]
    assert len(steps) == 18_034
    rates = fit_rates(tally(steps, 5)).rates[::-1]
    assert rates == pytest.approx([0.295452, 0.581707, 0.059824, 0.069452], abs=2e-6)


def test_a_thin_group_stays_near_the_whole_and_a_large_one_does_not():
    whole = fit_rates(tally(pairs_of((1, 1, 1, 900), (1, 0, 1, 100)), 2))
    thin = fit_rates(tally(pairs_of((1, 1, 1, 1), (1, 0, 1, 1)), 2), whole=whole)
    large = fit_rates(tally(pairs_of((1, 1, 1, 5000), (1, 0, 1, 5000)), 2), whole=whole)
    assert whole.rates == pytest.approx([0.10536], abs=1e-5)
    assert thin.rates == pytest.approx([0.123], abs=1e-3)
    assert large.rates == pytest.approx([0.693], abs=5e-3)


def test_yearly_pairs_are_plain_counts_with_repairs_allowed():
    matrix = fit_count_matrix(pairs_of((2, 2, 1, 8), (2, 0, 1, 2), (0, 2, 1, 1), (0, 0, 1, 3)), 3)
    assert matrix == pytest.approx(np.array([[0.75, 0, 0.25], [0, 1, 0], [0.2, 0, 0.8]]))


def test_two_year_gaps_are_not_counted_as_one():
    matrix = fit_count_matrix(pairs_of((1, 1, 2, 81), (1, 0, 2, 19)), 2)
    assert matrix[1] == pytest.approx([0.1, 0.9])
    assert matrix_powers(matrix, 4)[4, 1, 1] == pytest.approx(0.6561)


def test_a_true_chain_passes_the_check_against_later_years(history):
    check = check_against_later_years(history, 5)
    assert check["years"].tolist() == [1, 2, 3, 4, 5]
    assert check["mad"].max() < 0.03


@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.integers(0, 3), st.floats(0.05, 30), st.integers(1, 50)),
        min_size=1,
        max_size=6,
    )
)
def test_any_pairs_give_matrices_of_probabilities(moves):
    pairs = pairs_of(*moves)
    chain = transition(fit_generator(tally(pairs, 4)), 1)
    for matrix in (chain, fit_count_matrix(pairs, 4)):
        assert matrix.min() >= 0
        assert matrix.sum(1) == pytest.approx(1)


@pytest.fixture(scope="module")
def network(history):
    return StudyNetwork(np.zeros((len(history), 1)), history.steps().sample(8000), 5)


def test_the_network_gives_no_chance_of_improving(network):
    chances = network.probabilities(np.zeros(5, int), np.arange(5), np.full(5, 2.0))
    assert np.triu(chances, 1).max() == 0
    assert chances.sum(1) == pytest.approx(1)


def test_the_networks_monte_carlo_curve_follows_the_true_one(network, history):
    mean_rating = network.monte_carlo(history.steps(), 50).mean(1) + 1
    assert mean_rating[[0, 15, 33]] == pytest.approx([5, 3, 2], abs=0.3)


def test_filled_gaps_are_yearly_and_lose_no_fall(network):
    filled = network.fill_gaps(pairs_of((4, 2, 3, 100)))
    assert filled.years.tolist() == [1] * 300
    assert (filled.after <= filled.before).all()
    assert (filled.before - filled.after).sum() == 200


def test_only_real_inspections_are_tested(history):
    steps = history.steps().sample(400)
    scores = cross_validate(np.zeros((len(history), 1)), steps, history.bridge[steps.start], 5)
    assert scores["pairs"].tolist() == [400, 400, 400]
