"""The default forecast: several models, weighted by a backtest on the user's own inspections."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, logit

from spanwatch.condition.count_matrix import fit_count_matrix
from spanwatch.condition.features import Describer
from spanwatch.condition.hidden import HiddenChain
from spanwatch.condition.history import History, Pairs
from spanwatch.condition.members import Cases, Member, TrainingSet, supported_members
from spanwatch.condition.members.base import REACH_YEARS
from spanwatch.condition.outlook import certain, probabilities
from spanwatch.condition.scales import Scale

BLEND = "blend"
COMMON_NOISE = 0.05  # with less, taking the last rating as true moves the chance of Poor little
_HELD_OUT_SHARE = 0.3  # of the inspections, the latest
_MIN_TEST_PAIRS = 30
_PULL = 0.2  # of weights towards the votes: one period is a weak guide to the next
_LEAST_WEIGHT = 0.04
_KNOTS = (1, 2, 4, 7)
_CHUNK_BRIDGES = 20_000
_PLAIN_CHAINS = {"count matrix": 0.2, "continuous time": 0.4}  # votes; other models have up to 1


@dataclass(frozen=True)
class Backtest:
    """Forecasts made at a past date, beside what inspectors then found."""

    pairs: Pairs
    forecasts: dict[str, np.ndarray]  # cumulative, by model; the blend's among them
    weights: dict[str, float]
    cut: float


def run_backtest(history: History, describe: Describer, scale: Scale) -> Backtest | None:
    """None where the history is too short to hold any of it back."""
    cut = history.dated(1 - _HELD_OUT_SHARE) - 0.01
    past, test = history.split(cut, REACH_YEARS)
    steps = past.steps()
    if min(len(test), len(steps)) < _MIN_TEST_PAIRS:
        return None
    chain = HiddenChain.fit(past, steps, scale.size)
    training = TrainingSet(scale, past, describe, chain, fit_count_matrix(steps, scale.size))
    cases = training.cases(test)
    forecasts = {
        name: train(training).cumulative(cases)
        for name, train in supported_members(training).items()
    }

    stacked, truth = np.array(list(forecasts.values()), float), certain(test.after, scale.size)
    bridge, prior = past.bridge[test.start], _prior(list(forecasts), training)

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
    def __init__(self, training: TrainingSet, backtest: Backtest | None) -> None:
        self.training = training
        members = supported_members(training)
        # A model that no backtest has tried gets no say.
        weights = backtest.weights if backtest else _PLAIN_CHAINS
        weights = {name: weights[name] for name in members if weights.get(name, 0) > _LEAST_WEIGHT}
        weights = weights or _PLAIN_CHAINS
        self.weights = {name: weight / sum(weights.values()) for name, weight in weights.items()}
        self.members: dict[str, Member] = {name: members[name](training) for name in weights}
        self.knots = _knots(training.pairs)

    def at_knots(self, history: History, rows: np.ndarray) -> np.ndarray:
        """Cumulative chances for the bridges whose last inspections are these rows."""
        chunks = np.split(rows, range(_CHUNK_BRIDGES, len(rows), _CHUNK_BRIDGES))
        parts = []
        for last in chunks:
            first = np.searchsorted(history.bridge, history.bridge[last[0]])
            parts.append(self._forecast(history[first : last[-1] + 1], last - first))
        return np.concatenate(parts).clip(0, 1)

    def _forecast(self, history: History, rows: np.ndarray) -> np.ndarray:
        """Of the ratings; or, where slips are common, of the true levels."""
        training, level = self.training, history.level[rows]
        features, beliefs = training.describe(history, rows), training.chain.beliefs(history)[rows]
        is_noisy, exact = training.chain.noise >= COMMON_NOISE, replace(training.chain, noise=0)
        by_knot = [
            _present(history, rows, beliefs) if is_noisy else certain(level, beliefs.shape[1])
        ]
        for years in self.knots[1:]:
            ahead = np.full(len(rows), years)
            baseline = training.chain.forecast(beliefs, ahead)
            cases = Cases(features, level, history.value[rows], ahead, baseline)
            answers = [member.cumulative(cases) for member in self.members.values()]
            chances = np.average(answers, axis=0, weights=list(self.weights.values()))
            if is_noisy:  # take out as much of the odds as slips add to the chain's
                blur = logit(baseline) - logit(exact.forecast(beliefs, ahead))
                chances = np.sort(expit(logit(chances.clip(0, 1)) - blur), axis=1)
            by_knot.append(chances)
        return np.stack(by_knot, axis=1, dtype=np.float32)


def ranked_probability_score(cumulative: np.ndarray, level: np.ndarray) -> float:
    """The mean squared error of "this level or worse", summed over levels. Lower is better."""
    return float(((cumulative - certain(level, cumulative.shape[1] + 1)) ** 2).sum(1).mean())


def inverse_perplexity(cumulative: np.ndarray, level: np.ndarray) -> float:
    """The typical probability given to what happened (the Brazilian study, eq. 9)."""
    given = probabilities(cumulative)[np.arange(len(level)), level]
    return float(np.exp(np.log(np.maximum(given, 1e-4)).mean()))


def _present(history: History, rows: np.ndarray, beliefs: np.ndarray) -> np.ndarray:
    """The true level now. A fall of two or more is never doubted: it may be sudden damage."""
    level, true = history.level[rows], beliefs.cumsum(1)[:, :-1]
    is_sudden = ~history.is_new[rows] & (history.level[rows - 1] - level > 1)
    return np.maximum(true, certain(level, beliefs.shape[1]) * is_sudden[:, None])


def _knots(pairs: Pairs) -> np.ndarray:
    """Years at which the models are asked: only within the gaps that they have often seen."""
    gaps = pairs.years if len(pairs) >= _MIN_TEST_PAIRS else np.ones(1)
    shortest, longest = np.rint(np.quantile(gaps, [0.03, 0.99]))
    reach = min(max(longest, 1), REACH_YEARS)
    return np.array([0, *(knot for knot in _KNOTS if shortest <= knot < reach), reach], float)


def _prior(names: list[str], training: TrainingSet) -> np.ndarray:
    """Votes before any backtest. The richer models earn theirs as the panel grows."""
    bridges = len(training.history.latest())
    votes = dict.fromkeys(names, bridges / (bridges + 250)) | _PLAIN_CHAINS
    votes["boosted trees"] = 0  # they pay only where covariates act sharply; the backtest will tell
    if training.chain.noise >= COMMON_NOISE:  # the count matrix takes every slip for a real move
        votes |= {"count matrix": 0, "continuous time": 1}
    if "index chain" in names:  # it knows all that they do, and more
        votes |= dict.fromkeys(_PLAIN_CHAINS, 0)
    prior = np.array([votes[name] for name in names])
    return prior / prior.sum()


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
