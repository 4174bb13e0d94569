"""The default forecast: several models, weighted by a backtest on the user's own inspections."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from spanwatch.condition.continuous import fit_rates, tally
from spanwatch.condition.count_matrix import fit_count_matrix
from spanwatch.condition.features import Describer
from spanwatch.condition.history import History, Pairs
from spanwatch.condition.members import Cases, Lesson, Member, train_members
from spanwatch.condition.members.base import REACH_YEARS
from spanwatch.condition.outlook import certain, probabilities
from spanwatch.condition.scales import Scale

BLEND = "blend"
_HELD_OUT_YEARS = 5  # or a third of the history, if that is less
_MIN_TEST_PAIRS = 30
_PULL = 0.5  # of weights towards equal votes: one period is a weak guide to the next
_KNOTS = (1, 2, 4, 7)
_CHUNK_BRIDGES = 20_000
_PLAIN_CHAINS = {"count matrix": 0.3, "continuous time": 0.7}  # they share one model's vote


@dataclass(frozen=True)
class Backtest:
    """Forecasts made at a past date, beside what inspectors then found."""

    pairs: Pairs
    forecasts: dict[str, np.ndarray]  # cumulative, by model; the blend's among them
    weights: dict[str, float]
    cut: float


def run_backtest(history: History, describe: Describer, scale: Scale) -> Backtest | None:
    """None where the history is too short to hold any of it back."""
    cut = history.time.max() - min(_HELD_OUT_YEARS, np.ptp(history.time) / 3) - 0.01
    past, test = history.split(cut, REACH_YEARS)
    steps = past.steps()
    if min(len(test), len(steps)) < _MIN_TEST_PAIRS:
        return None
    generator = fit_rates(tally(steps, scale.size), repairs=True).generator
    lesson = Lesson(scale, past, describe, generator, fit_count_matrix(steps, scale.size))
    cases = lesson.cases(test)
    forecasts = {name: each.cumulative(cases) for name, each in train_members(lesson).items()}

    stacked, truth = np.array(list(forecasts.values()), float), certain(test.after, scale.size)
    bridge, prior = past.bridge[test.start], _prior(list(forecasts), len(history.latest()))

    def weigh(rows: np.ndarray) -> np.ndarray:
        return _best_weights(stacked[:, rows] - truth[rows], prior, len(set(bridge[rows])))

    weights = dict(zip(forecasts, weigh(np.ones(len(test), bool)), strict=True))
    # The blend is scored on each half of the bridges with weights from the other half.
    forecasts[BLEND] = np.empty_like(truth)
    is_odd = pd.factorize(bridge)[0] % 2 == 1
    for half in (is_odd, ~is_odd):
        forecasts[BLEND][half] = np.tensordot(weigh(~half), stacked[:, half], 1)
    return Backtest(test, forecasts, weights, cut)


class Blend:
    def __init__(self, lesson: Lesson, backtest: Backtest | None) -> None:
        self.lesson = lesson
        members = train_members(lesson)
        # A model that no backtest has tried gets no say.
        weights = backtest.weights if backtest else _PLAIN_CHAINS
        weights = {name: weights[name] for name in members if weights.get(name, 0) > 0.02}
        weights = weights or _PLAIN_CHAINS
        self.weights = {name: weight / sum(weights.values()) for name, weight in weights.items()}
        self.members: dict[str, Member] = {name: members[name] for name in weights}
        self.knots = _knots(lesson.pairs)

    def at_knots(self, history: History, rows: np.ndarray) -> np.ndarray:
        """Cumulative chances for the bridges whose last inspections are these rows."""
        size = self.lesson.scale.size
        chances = np.zeros((len(rows), len(self.knots), size - 1), np.float32)
        chances[:, 0] = certain(history.level[rows], size)
        for start in range(0, len(rows), _CHUNK_BRIDGES):
            chunk = slice(start, start + _CHUNK_BRIDGES)
            last = rows[chunk]
            first = np.searchsorted(history.bridge, history.bridge[last[0]])
            features = self.lesson.describe(history[first : last[-1] + 1], last - first)
            for knot, years in enumerate(self.knots[1:], 1):
                ahead = np.full(len(last), years)
                cases = Cases(features, history.level[last], history.value[last], ahead)
                for name, member in self.members.items():
                    chances[chunk, knot] += self.weights[name] * member.cumulative(cases)
        return chances.clip(0, 1)


def ranked_probability_score(cumulative: np.ndarray, level: np.ndarray) -> float:
    """The mean squared error of "this level or worse", summed over levels. Lower is better."""
    return float(((cumulative - certain(level, cumulative.shape[1] + 1)) ** 2).sum(1).mean())


def inverse_perplexity(cumulative: np.ndarray, level: np.ndarray) -> float:
    """The typical probability given to what happened (the Brazilian study, eq. 9)."""
    given = probabilities(cumulative)[np.arange(len(level)), level]
    return float(np.exp(np.log(np.maximum(given, 1e-4)).mean()))


def _knots(pairs: Pairs) -> np.ndarray:
    """Years at which the models are asked: only within the gaps that they have seen."""
    shortest, longest = np.rint(np.quantile(pairs.years, [0.03, 0.99])) if len(pairs) else (1, 1)
    reach = min(max(longest, 1), REACH_YEARS)
    return np.array([0, *(knot for knot in _KNOTS if shortest <= knot < reach), reach], float)


def _prior(names: list[str], bridges: int) -> np.ndarray:
    """Equal votes, except that the richer models earn theirs as the panel grows."""
    votes = np.array([_PLAIN_CHAINS.get(name, bridges / (bridges + 250)) for name in names])
    return votes / votes.sum()


def _best_weights(errors: np.ndarray, prior: np.ndarray, bridges: int) -> np.ndarray:
    """The weights with the least RPS, pulled towards the prior: hard if there are few bridges."""
    if not bridges:
        return prior
    flat = errors.reshape(len(prior), -1)
    products = flat @ flat.T
    products /= prior @ products @ prior + 1e-12
    pull = _PULL + 20 / bridges
    found = minimize(
        lambda weights: weights @ products @ weights + pull * ((weights - prior) ** 2).sum(),
        prior,
        bounds=[(0, 1)] * len(prior),
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        tol=1e-10,
    )
    return found.x.clip(0) / found.x.clip(0).sum()
