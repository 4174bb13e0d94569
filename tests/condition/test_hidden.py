"""Inspectors' noise, on simulated inventories whose true levels are known."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from spanwatch.condition import NO_REPAIRS, fit, load, parse_scale, save
from spanwatch.condition.continuous import transition, with_diagonal
from spanwatch.condition.hidden import HiddenChain
from spanwatch.condition.history import History
from spanwatch.condition.inventory import take_inventory
from spanwatch.condition.simulate import NBI_RATES, simulate_inspections, true_chance_of_poor

TEN_YEARS = np.array([10])


def chain_of(table):
    history = take_inventory(table, parse_scale("nbi"), ["rating"]).history()
    return HiddenChain.fit(history, history.steps(), 10), history


def copies_of(times, levels, copies):
    bridge = np.arange(copies).repeat(len(times))
    level = np.tile(np.array(levels, np.int8), copies)
    is_new = np.diff(bridge, prepend=-1) > 0
    return History(bridge, np.tile(times, copies), level, level, is_new, np.arange(len(bridge)))


@pytest.mark.parametrize("repair_rate", [0, 0.08])
def test_the_chance_of_poor_is_right_though_a_fifth_of_the_ratings_slip(repair_rate):
    true, rated = (
        simulate_inspections(480, 30, repair_rate=repair_rate, alike=True, slips=slips)
        for slips in (0, 0.2)
    )
    model = fit(rated[["bridge", "date", "rating"]])
    chance = model.cumulative(TEN_YEARS, NO_REPAIRS)[:, 0, model.scale.poor]
    error = chance - true_chance_of_poor(true, 10)
    assert abs(error.mean()) < 0.03
    assert abs(error[model.bridges["rating"] > 4].mean()) < 0.03
    assert "of the overall ratings seem to be off by one" in " ".join(model.notes)


def test_the_noise_and_the_rates_are_recovered():
    chain, _ = chain_of(simulate_inspections(1500, 20, alike=True, slips=0.2))
    assert chain.noise == pytest.approx(0.2, abs=0.02)
    assert np.diagonal(chain.generator, -1)[4:] == pytest.approx(NBI_RATES[4:], rel=0.2)


def test_repairs_by_one_level_are_not_taken_for_noise():
    random = np.random.default_rng(0)
    moves = random.choice([-1, 0, 1], (500, 10), p=[0.12, 0.8, 0.08])
    bridge, year = np.indices(moves.shape).reshape(2, -1)
    rating = (6 + moves.cumsum(1)).clip(0, 9).ravel()
    chain, history = chain_of(
        pd.DataFrame({"bridge": bridge, "date": 2000 + year, "rating": rating})
    )
    assert chain.noise == 0
    assert chain.without_slips(history) is history


def test_beliefs_and_draws_agree_with_a_sum_over_every_path():
    generator = with_diagonal(np.array([[0, 0.02, 0.1], [0.2, 0, 0.05], [0, 0.3, 0]]))
    chain = HiddenChain(generator, 0.3, np.array([0.2, 0.3, 0.5]))
    times, rated = np.array([2000, 2001, 2003.5]), [2, 1, 2]
    first, second = transition(generator, np.diff(times))
    paths = np.zeros((3, 3, 3))
    for a, b, c in product(range(3), repeat=3):
        seen = chain.ratings[[a, b, c], rated].prod()
        paths[a, b, c] = chain.start[a] * first[a, b] * second[b, c] * seen
    paths /= paths.sum()

    history = copies_of(times, rated, 25_000)
    assert chain.beliefs(history)[-1] == pytest.approx(paths.sum((0, 1)))
    drawn = np.zeros_like(paths)
    np.add.at(drawn, tuple(chain.without_slips(history).level.reshape(-1, 3).T), 1 / 25_000)
    assert drawn == pytest.approx(paths, abs=0.01)


def test_a_lone_poor_rating_is_doubted_but_not_a_repeated_or_sudden_one(tmp_path):
    pasts = {"lone": [5, 5, 5, 4], "repeated": [5, 4, 4, 4], "sudden": [7, 7, 7, 4]}
    rows = [
        (name, pd.Timestamp(2008 + 2 * n, 1, 1), rating)
        for name, past in pasts.items()
        for n, rating in enumerate(past)
    ]
    own = pd.DataFrame(rows, columns=["bridge", "date", "rating"])
    others = simulate_inspections(300, 20, slips=0.2)[list(own)].astype({"bridge": str})
    save(fit(pd.concat([others, own])), tmp_path / "model.zip")
    model = load(tmp_path / "model.zip").select(pasts)
    lone, repeated, sudden = model.cumulative(TEN_YEARS, NO_REPAIRS)[:, 0, model.scale.poor]
    assert 0.5 < lone < 0.9
    assert repeated > 0.97
    assert sudden == pytest.approx(1)
