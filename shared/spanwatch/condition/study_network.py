"""The Brazilian study's neural network: five tanh neurons, and no chance of improving.

Its inputs are the level, the years to the next inspection and the covariates.
"""

import warnings

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from spanwatch.condition.blend import inverse_perplexity
from spanwatch.condition.continuous import fit_rates, tally, transition, whole_months
from spanwatch.condition.features import Standardiser
from spanwatch.condition.history import Pairs

FOLDS = 4


class StudyNetwork:
    """`features` has a row for each row of the history that the pairs refer to."""

    def __init__(self, features: np.ndarray, pairs: Pairs, size: int) -> None:
        self.size = size
        self.features = Standardiser.fit(features[pairs.start])(features)
        self.network = MLPClassifier(
            (5,),
            "tanh",
            alpha=min(300 / len(pairs), 0.3),
            batch_size=min(256, len(pairs)),
            learning_rate_init=0.02,
            max_iter=max(10, 150_000 // max(len(pairs), 1000)),
            random_state=0,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.network.fit(self._inputs(pairs.start, pairs.before, pairs.years), pairs.after)

    def probabilities(self, rows: np.ndarray, level: np.ndarray, years: np.ndarray) -> np.ndarray:
        chances = np.zeros((len(rows), self.size))
        found = self.network.predict_proba(self._inputs(rows, level, years))
        chances[:, self.network.classes_] = found[:, : len(self.network.classes_)]
        chances[np.arange(self.size) > level[:, None]] = 0
        chances[np.arange(len(rows)), level] += 1e-9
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
                following[now] = _draw(self.probabilities(rows[now], level[now], gap), random)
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
            drawn = np.where(left > 1, _draw(chances, random), last)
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
        return np.column_stack(
            [self.features[rows] / 2, 2 * np.eye(self.size)[level], np.log(years)]
        )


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


def _draw(chances: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return (chances / random.exponential(size=chances.shape)).argmax(1)
