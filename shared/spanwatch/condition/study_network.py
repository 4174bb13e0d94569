"""The Brazilian study's neural network: five tanh neurons, and no chance of improving.

Its inputs are the level, the years to the next inspection and the covariates.
"""

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import softmax

from spanwatch.condition.blend import inverse_perplexity
from spanwatch.condition.continuous import fit_rates, tally, transition, whole_months
from spanwatch.condition.features import Standardiser
from spanwatch.condition.hidden import draw
from spanwatch.condition.history import Pairs

FOLDS = 4
_NEURONS = 5
_PENALTY = 2.0  # the precision of each weight's prior
_MAX_STEPS = 50


class StudyNetwork:
    """`features` has a row for each row of the history that the pairs refer to."""

    def __init__(self, features: np.ndarray, pairs: Pairs, size: int) -> None:
        self.size = size
        self.features = Standardiser.fit(features[pairs.start])(features)
        inputs = self._inputs(pairs.start, pairs.before, pairs.years)
        barred, found = self._barred(pairs.before), (pairs.after, np.arange(len(pairs)))

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            hidden, chances = self._forward(weights, inputs, barred)
            misfit = -np.log(chances[found] + 1e-30).sum(dtype=float)
            chances[found] -= 1  # now the slope by each output
            by_hidden = self._layers(weights)[1].T @ chances * (1 - hidden**2)
            slopes = [by_hidden @ inputs, chances @ hidden.T, chances.sum(1)]
            gradient = np.concatenate([slope.ravel() for slope in slopes])
            return misfit + _PENALTY / 2 * weights @ weights, gradient + _PENALTY * weights

        start = np.random.default_rng(0).normal(0, 0.2, _NEURONS * (inputs.shape[1] + size) + size)
        options = {"maxiter": _MAX_STEPS}
        self.weights = minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x

    def probabilities(self, rows: np.ndarray, level: np.ndarray, years: np.ndarray) -> np.ndarray:
        inputs = self._inputs(rows, level, years)
        chances = self._forward(self.weights, inputs, self._barred(level))[1].T.astype(float)
        return chances / chances.sum(1, keepdims=True)

    def monte_carlo(self, pairs: Pairs, years: int, bridges: int = 5_000) -> np.ndarray:
        """Levels by year of artificial bridges that start in the best state that was seen.

        Each takes a real bridge's covariates, and is inspected at gaps drawn from the real ones.
        """
        random = np.random.default_rng(0)
        rows, gaps = random.choice(pairs.start, bridges), np.maximum(np.rint(pairs.years), 1)
        level, found = np.full(bridges, pairs.before.max()), np.zeros((years + 1, bridges), int)
        following, due = level.copy(), np.zeros(bridges)
        for year in range(years + 1):
            if (now := due == year).any():
                level[now], gap = following[now], random.choice(gaps, now.sum())
                following[now] = draw(self.probabilities(rows[now], level[now], gap), random)
                due[now] += gap
            found[year] = level
        return found

    def fill_gaps(self, pairs: Pairs) -> Pairs:
        """One-year pairs through every gap, with drawn states that lead to the one then found."""
        random = np.random.default_rng(0)
        filled = []
        start, end, level, last = pairs.start, pairs.end, pairs.before, pairs.after
        left = np.maximum(np.rint(pairs.years), 1)
        while len(start):
            year = np.ones(len(start))
            chances = self.probabilities(start, level, year) + 1e-9
            for via in range(self.size):
                onward = self.probabilities(start, np.full(len(start), via), (left - 1).clip(1))
                possible = (via <= level) & (via >= last)
                chances[:, via] *= (onward[np.arange(len(start)), last] + 1e-9) * possible
            drawn = np.where(left > 1, draw(chances, random), last)
            filled.append((start, end, level, drawn, year))
            start, end, level, last, left = (
                a[left > 1] for a in (start, end, drawn, last, left - 1)
            )
        return Pairs(*map(np.concatenate, zip(*filled, strict=True)))

    def year_by_year(self, pairs: Pairs) -> np.ndarray:
        """Each pair's probabilities from one-year steps, for a network trained on filled gaps."""
        year = np.ones(len(pairs))
        rows = [
            self.probabilities(pairs.start, np.full(len(pairs), level), year)
            for level in range(self.size)
        ]
        matrices, chances = np.stack(rows, axis=1), np.eye(self.size)[pairs.before]
        gaps = np.maximum(np.rint(pairs.years), 1)
        for done in range(int(gaps.max())):
            going = gaps > done
            chances[going] = np.einsum("ni,nij->nj", chances[going], matrices[going])
        return chances

    def _inputs(self, rows: np.ndarray, level: np.ndarray, years: np.ndarray) -> np.ndarray:
        """The level's indicators also serve as the neurons' biases."""
        inputs = [self.features[rows] / 2, 2 * np.eye(self.size)[level], np.log(years)]
        return np.column_stack(inputs).astype(np.float32)

    def _barred(self, level: np.ndarray) -> np.ndarray:
        """What to add to each output, so that no better level has a chance."""
        return np.where(np.arange(self.size)[:, None] > level, -np.inf, 0).astype(np.float32)

    def _layers(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        ends = [-(_NEURONS + 1) * self.size, -self.size]
        first, second, bias = np.split(weights.astype(np.float32), ends)
        return first.reshape(_NEURONS, -1), second.reshape(-1, _NEURONS), bias[:, None]

    def _forward(
        self, weights: np.ndarray, inputs: np.ndarray, barred: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The neurons' values and the levels' chances, with a column for each row of inputs."""
        first, second, bias = self._layers(weights)
        hidden = np.tanh(first @ inputs.T)
        return hidden, softmax(second @ hidden + bias + barred, axis=0)


def cross_validate(
    features: np.ndarray, pairs: Pairs, bridge: np.ndarray, size: int
) -> pd.DataFrame:
    """The study's comparison by inverse perplexity, with whole bridges held out.

    Gaps are filled after the split and only for training, so every tested inspection is real.
    """
    fold = pd.factorize(bridge)[0] % FOLDS
    scores = []
    for held_out in range(FOLDS):
        train, test = pairs[fold != held_out], pairs[fold == held_out]
        markov = transition(fit_rates(tally(train, size)).generator, whole_months(test.years) / 12)
        network = StudyNetwork(features, train, size)
        refitted = StudyNetwork(features, network.fill_gaps(train), size)
        forecasts = {
            "continuous time": markov[np.arange(len(test)), test.before],
            "neural network": network.probabilities(test.start, test.before, test.years),
            "neural network, gaps filled": refitted.year_by_year(test),
        }
        for name, chances in forecasts.items():
            scores.append(
                (name, len(test), inverse_perplexity(chances.cumsum(1)[:, :-1], test.after))
            )
    by_model = pd.DataFrame(scores, columns=["model", "pairs", "ipp"]).groupby("model")
    summary = by_model.agg(pairs=("pairs", "sum"), ipp=("ipp", "mean"), ipp_spread=("ipp", "std"))
    return summary.reset_index()
