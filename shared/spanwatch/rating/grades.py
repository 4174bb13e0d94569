"""Grades in order. A grade's *rank* counts from 0, the best."""

import math
from collections.abc import Iterable
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.condition.scales import MAX_STATES, Scale, as_number, as_scale
from spanwatch.formats.table import listing, quote
from spanwatch.formats.units import fold

Grade = int | float | str

OFTEN_BEST = (7, 8, 9, 10)  # as the highest of the grades
NUMERALS = {
    numeral: number
    for numerals in ("i ii iii iv v vi vii viii ix x", "一 二 三 四 五")
    for number, numeral in enumerate(numerals.split(), 1)
}
_SEQUENCES = (
    "a b c d e f g h",
    "excellent verygood good satisfactory fair poor verypoor serious severe critical failed",
)


def rank_grades(
    grades: Iterable[Any], scale: str | Scale | None = None
) -> tuple[list[Grade], np.ndarray]:
    """The grades that occur, best first, and the rank of each example.

    >>> rank_grades(["IV", "ii", "II"])
    (['ii', 'IV'], array([1, 0, 0]))
    """
    given = pd.Series(list(grades), dtype=object)
    if (missing := is_missing(given, scale)).any():
        raise InputError(f"text {missing.argmax() + 1} has no grade")
    if scale is not None:
        scale = as_scale(scale)
        values, wrong = scale.read(given)
        if wrong.any():
            raise InputError(f"{quote(given[wrong].iloc[0])} is not on the scale {scale.name}")
        levels, ranks = np.unique(-scale.levels(values), return_inverse=True)
        return scale.labels[-levels].tolist(), ranks
    codes, distinct = pd.factorize(given)
    _, first, ranks = np.unique(_order(list(distinct)), return_index=True, return_inverse=True)
    if len(first) > MAX_STATES:
        raise InputError(
            f"there are {len(first):,} different grades, and the limit is {MAX_STATES}; "
            "band them with a scale such as index:60,70,80,90"
        )
    return [_plain(distinct[index]) for index in first], ranks[codes]


def check_direction(grades: list[Grade], scale: str | Scale | None) -> None:
    """Short scales mostly begin with the best grade. Longer ones, like the NBI's, end with it."""
    if scale is None and as_number(str(grades[-1])) in OFTEN_BEST:
        raise InputError(
            f"the grades run from {grades[0]} to {grades[-1]}, and either end may be the best; "
            "give a scale, such as nbi, or list them best first, as in grades:1,2,3,4,5,6,7"
        )


def is_missing(grades: pd.Series, scale: str | Scale | None = None) -> np.ndarray:
    """Which grades are blank, or a mark such as "N" or "n/a"."""
    values, wrong = as_scale(scale or "nbi").read(grades)
    return np.isnan(values) & ~wrong


def _order(grades: list[Any]) -> list[float]:
    """A key for each grade that rises from the best: numbers, numerals, letters or usual words."""
    texts = [fold(str(grade)) for grade in grades]
    if len(set(texts)) == 1:
        return [0] * len(texts)
    for keys in (texts, _without_shared_words(texts)):  # "Level A", "2类"
        numbers = [NUMERALS.get(key) or as_number(key) for key in keys]
        if all(map(math.isfinite, numbers)):
            return numbers
        for sequence in map(str.split, _SEQUENCES):
            if set(keys) <= set(sequence):
                return [sequence.index(key) for key in keys]
    raise InputError(
        f"cannot tell the order of the grades {listing([str(grade) for grade in grades])}; "
        "list them best first in a scale, as in grades:A,B,C,D"
    )


def _without_shared_words(texts: list[str]) -> list[str]:
    head, tail = _shared_word(texts), _shared_word([text[::-1] for text in texts])[::-1]
    return [text.removeprefix(head).removesuffix(tail) for text in texts]


def _shared_word(texts: list[str]) -> str:
    """What all the texts start with, short of a number or numeral."""
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    return "".join(letters[0] for letters in shared).rstrip("0123456789.,ivx")


def _plain(grade: Any) -> Grade:
    grade = grade.item() if isinstance(grade, np.generic) else grade
    return grade if isinstance(grade, int | float) else str(grade).strip()
