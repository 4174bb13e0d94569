"""From a text's probabilities to one suggested grade.

Where the words say much, the likeliest grade is best. Where they say little it is nearly always the
commonest grade, and the bad bridges go unfound. Then the texts are put in order of their expected
grade and cut, so that each grade gets about its usual share.
"""

import numpy as np

from spanwatch.rating.metrics import Confusion

RARITY_POWER = 0.15  # a grade that is 100 times rarer wins with half the probability
CAUTION = 1.15  # each worse grade counts for this much more
SHARE_POWER = 0.85  # where 10% of the examples are worse than a step, 14% of the texts are rated so


def choose(chances: np.ndarray, examples: list[int], cuts: np.ndarray | None) -> np.ndarray:
    """Each text's rank: by the cuts, or else the likeliest, with close calls to rare and bad."""
    if cuts is not None:
        return np.searchsorted(cuts, _expected_rank(chances))
    stakes = np.power(examples, -RARITY_POWER) * CAUTION ** np.arange(len(examples))
    return (chances * stakes).argmax(axis=1)


def learn_cuts(held_out: np.ndarray, ranks: np.ndarray) -> np.ndarray | None:
    """Cuts, if they agree better with the inspectors on the probabilities of held-out texts."""
    examples = np.bincount(ranks).tolist()
    worse = 1 - np.cumsum(examples)[:-1] / len(ranks)
    cuts = np.quantile(_expected_rank(held_out), 1 - worse**SHARE_POWER)

    def kappa(rule: np.ndarray | None) -> float:
        return Confusion.of([*range(len(examples))], ranks, choose(held_out, examples, rule)).kappa

    return cuts if kappa(cuts) > kappa(None) else None


def _expected_rank(chances: np.ndarray) -> np.ndarray:
    return chances @ np.arange(chances.shape[1])
