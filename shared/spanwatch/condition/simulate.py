"""Simulated inspections with known rates, for tests, demonstrations and benchmarks."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from spanwatch.condition.continuous import transition, with_diagonal
from spanwatch.condition.inventory import to_dates

NBI_RATES = (0.05, 0.05, 0.06, 0.06, 0.05, 0.06, 0.08, 0.16, 0.4)  # from level 1 up
MATERIAL_PACES = {"concrete": 1.0, "prestressed": 0.8, "steel": 1.3, "timber": 1.9}


def simulate_inspections(
    bridges: int,
    years: int,
    rates: Sequence[float] = NBI_RATES,
    components: Sequence[str] = ("rating",),
    repair_rate: float = 0.08,
    alike: bool = False,
    seed: int = 0,
    slips: float = 0.0,
) -> pd.DataFrame:
    """Levels (0 is worst) at inspections one to three years apart, from 1995.

    Material and traffic change each bridge's rates, unless the bridges are `alike`. In the lower
    half of the scale a component is repaired at `repair_rate` a year. A share of the ratings,
    `slips`, is off by one; the same seed without slips gives the true levels.
    """
    random = np.random.default_rng(seed)
    material = random.choice(len(MATERIAL_PACES), bridges, p=[0.45, 0.25, 0.25, 0.05])
    busy = random.normal(size=bridges)
    pace = np.array(list(MATERIAL_PACES.values()))[material] * np.exp(0.2 * busy)
    pace = np.ones(bridges) if alike else pace
    stock = pd.DataFrame(
        {
            "bridge": pd.Categorical([f"B{number:06d}" for number in range(bridges)]),
            "year_built": random.integers(1950, 1995, bridges, dtype=np.int16),
            "material": pd.Categorical.from_codes(material, pd.Index(list(MATERIAL_PACES))),
            "daily_traffic": np.exp(8 + busy).astype(np.int32),
        }
    )
    best = len(rates)
    levels = {name: random.integers(best // 2, best + 1, bridges, np.int8) for name in components}
    time = 1995 + random.uniform(0, 2, bridges)
    rounds = []
    while (within := time < 1995 + years).any():
        rounds.append(stock.assign(date=to_dates(time), **levels)[within])
        gap = random.uniform(1, 3, bridges)
        time += gap
        for name, level in levels.items():
            level = _deteriorate(level, gap * pace, np.array([1e-12, *rates]), random)
            repaired = (level <= best // 2) & (random.random(bridges) < repair_rate * gap)
            levels[name] = np.where(repaired, best - random.integers(0, 2, bridges, np.int8), level)
    table = pd.concat(rounds, ignore_index=True)
    for name in components:
        errors = random.choice([-1, 0, 1], len(table), p=[slips / 2, 1 - slips, slips / 2])
        table[name] = (table[name] + errors).clip(0, best).astype(np.int8)
    return table


def true_chance_of_poor(true: pd.DataFrame, years: float) -> np.ndarray:
    """Of NBI 4 or less with no repairs, for `alike` bridges simulated without slips."""
    level = true.groupby("bridge")["rating"].last().to_numpy()
    return transition(with_diagonal(np.diag(NBI_RATES, -1)), years)[level, :5].sum(1)


def _deteriorate(
    level: np.ndarray, years: np.ndarray, rates: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    while (years > 0).any():
        years = years - random.exponential(1 / rates[level])
        level = level - (years > 0)
    return level
