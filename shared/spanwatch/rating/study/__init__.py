"""The published pipeline, to compare with the default model: `terms`, then `classifiers`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.rating.evaluation import Evaluation, rate_unseen
from spanwatch.rating.metrics import Confusion
from spanwatch.rating.study.classifiers import NAMES, Result, Split, compare_classifiers
from spanwatch.rating.study.terms import Splitter, count_terms, terms_by_grade

__all__ = ["Study", "run_study", "top_terms"]

TEST_SHARE = 0.3
FOLDS = 10
MAX_TERMS = 1_000
MAX_TRAINING_TEXTS = 3_000  # the SVM's time grows with their square


@dataclass(frozen=True)
class Study:
    results: list[Result]
    default: Confusion  # of the default model, on the same split
    folds: int


def top_terms(evaluation: Evaluation) -> pd.DataFrame:
    """rank, term, tf, tf_idf and lift, over all the texts."""
    texts = evaluation.table["text"].tolist()
    splitter = Splitter.learn(texts, evaluation.wording)
    names, counts = count_terms([splitter.terms(text) for text in texts])
    return terms_by_grade(names, counts, evaluation.table["rank"].to_numpy())


def run_study(
    evaluation: Evaluation,
    folds: int = FOLDS,
    progress: Callable[[float], object] = lambda share: None,
) -> Study:
    """Tune on about 70% of the texts and test on the rest, keeping bridges or offices whole."""
    from sklearn.model_selection import GroupKFold

    table = evaluation.table
    ranks, groups = table["rank"].to_numpy(), table["group"].to_numpy()
    train, test = _split(ranks, groups)
    default = rate_unseen(
        table.iloc[train], table.iloc[test], evaluation.grades, evaluation.wording
    )

    splitter = Splitter.learn(table["text"].iloc[train].tolist(), evaluation.wording)
    _, counts = count_terms([splitter.terms(text) for text in table["text"]])
    frequency = (counts[train] > 0).sum(axis=0)
    commonest = np.argsort(-frequency, kind="stable")[: min(MAX_TERMS, (frequency > 0).sum())]
    inner = GroupKFold(min(folds, len(set(groups[train])))).split(train, groups=groups[train])
    usable = [fold for fold in inner if len(set(ranks[train[fold[0]]])) > 1]
    if not usable:
        raise InputError("no fold of the grid search has two grades to learn from; use --no-study")

    split = Split(evaluation.grades, counts[:, np.sort(commonest)], ranks, train, test, usable)
    results = []
    for result in compare_classifiers(split):
        results.append(result)
        progress(len(results) / len(NAMES))
    predicted = default["predicted"].to_numpy()
    return Study(results, Confusion.of(evaluation.grades, ranks[test], predicted), len(usable))


def _split(ranks: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of some random splits, the one that comes closest to testing 30% of every grade."""
    from sklearn.model_selection import GroupShuffleSplit

    def imbalance(split: tuple[np.ndarray, np.ndarray]) -> float:
        tested = pd.Series(np.isin(np.arange(len(ranks)), split[1]))
        by_grade = tested.groupby(ranks).mean()
        return abs(tested.mean() - TEST_SHARE) + (by_grade - TEST_SHARE).abs().mean()

    splits = GroupShuffleSplit(30, test_size=TEST_SHARE, random_state=0).split(ranks, groups=groups)
    train, test = min(splits, key=imbalance)
    return np.random.default_rng(0).permutation(train)[:MAX_TRAINING_TEXTS], test
