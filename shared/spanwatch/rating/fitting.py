"""Train the default model on an agency's graded texts."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from spanwatch.common.errors import InputError
from spanwatch.condition.scales import Scale, as_scale
from spanwatch.formats.table import quote
from spanwatch.rating.calibration import calibrate, probabilities
from spanwatch.rating.decision import learn_cuts
from spanwatch.rating.features import MAX_VOCABULARY, learn_vocabulary
from spanwatch.rating.grades import Grade, check_direction, rank_grades
from spanwatch.rating.model import RatingModel
from spanwatch.rating.scoring import fit_scorer
from spanwatch.rating.text import Wording, checked, lower
from spanwatch.site.wording import counted

MIN_EXAMPLES = 10
MAX_EXAMPLES = 100_000
MAX_TRAINING_CHARACTERS = 30_000_000
FOLDS = 5
STOCK_PHRASE = 5  # a text that occurs this often will come again
UNFAMILIAR_SHARE = 0.02  # of texts like the examples, which are flagged as unlike them
FAMILIAR_RANGE = (0.2, 0.8)


def fit(
    texts: Iterable[str],
    grades: Iterable[Any],
    scale: str | Scale | None = None,
    *,
    groups: Iterable[Any] | None = None,
    stop_words: Iterable[str] = (),
    phrases: Iterable[str] = (),
) -> RatingModel:
    """Learn grades from texts. The lowest grade is the best, unless `scale` says otherwise.

    `groups` names each text's bridge, so that its other reports cannot make the model too sure.
    """
    texts, grades = checked(texts), list(grades)
    groups = [None] * len(texts) if groups is None else list(groups)
    for name, values in (("grade", grades), ("group", groups)):
        if len(values) != len(texts):
            raise InputError(
                f"there are {counted(len(texts), 'text')} but {counted(len(values), name)}"
            )
    labels, ranks = rank_grades(grades, scale)
    check_examples(texts, labels)
    check_direction(labels, scale)

    wording = Wording.of(texts, stop_words, phrases)
    vocabulary, presence = learn_vocabulary(texts, wording)
    frequency = np.bincount(presence.indices, minlength=len(vocabulary))
    kept = np.sort(np.argsort(-frequency, kind="stable")[:MAX_VOCABULARY])
    kept = kept[frequency[kept] >= 2]
    if not len(kept):
        raise InputError("the texts have no words in common, so there is nothing to learn from")
    totals, presence = presence.sum(axis=1), presence[:, kept]

    steps = len(labels) - 1
    scores, known = _held_out(presence, ranks, steps, _folds(texts, ranks, groups))
    least_familiar = np.quantile(known / np.maximum(totals, 1), UNFAMILIAR_SHARE)
    calibration = calibrate(scores, ranks)
    return RatingModel(
        grades=labels,
        examples=np.bincount(ranks).tolist(),
        scale=None if scale is None else as_scale(scale),
        wording=wording,
        vocabulary=vocabulary[kept],
        scorer=fit_scorer(presence, ranks, steps),
        calibration=calibration,
        least_familiar=float(np.clip(least_familiar, *FAMILIAR_RANGE)),
        cuts=learn_cuts(probabilities(scores, calibration), ranks),
    )


def check_examples(texts: list[str], grades: list[Grade]) -> None:
    """Refuse what cannot be learnt from, given the distinct grades."""
    if len(texts) < MIN_EXAMPLES:
        raise InputError(
            f"too few examples: {counted(len(texts), 'graded text')}, "
            f"and training needs at least {MIN_EXAMPLES}"
        )
    if len(grades) < 2:
        raise InputError(f"every text has the grade {quote(grades[0])}; training needs two grades")
    if len(texts) > MAX_EXAMPLES or sum(map(len, texts)) > MAX_TRAINING_CHARACTERS:
        raise InputError(
            f"training takes at most {MAX_EXAMPLES:,} texts and {MAX_TRAINING_CHARACTERS:,} "
            "characters in all; use the most recent reports"
        )


def _folds(texts: list[str], ranks: np.ndarray, groups: list[Any]) -> np.ndarray:
    """Each text's fold. A group or a copied text stays together, and grades are spread evenly."""
    copies = pd.factorize(pd.Series([lower(text) for text in texts]))[0]
    stock = np.bincount(copies)[copies] >= STOCK_PHRASE
    units = np.where(stock, len(texts) + np.arange(len(texts)), copies)
    named = pd.factorize(pd.Series([None if group == "" else group for group in groups]))[0]
    if named.max() + 1 >= FOLDS:
        units = np.where(named >= 0, -1 - named, units)
    units = pd.factorize(units)[0]
    mean_rank = np.bincount(units, ranks) / np.bincount(units)
    order = np.lexsort((np.random.default_rng(0).random(len(mean_rank)), mean_rank))
    return (order.argsort() % FOLDS)[units]


def _held_out(
    presence: sparse.csr_array, ranks: np.ndarray, steps: int, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each text's scores and number of known fragments, as the other folds see it."""
    scores, known = np.zeros((len(ranks), steps)), np.zeros(len(ranks))
    for fold in np.unique(folds):
        held = folds == fold
        rest = presence[~held]
        scores[held] = fit_scorer(rest, ranks[~held], steps).scores(presence[held])
        known[held] = presence[held] @ (rest.sum(axis=0) >= 2)
    return scores, known
