"""Rating scales. A *state* is what the inspector writes; its *level* counts from 0, the worst."""

import math
import re
import unicodedata
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.formats.table import listing, quote
from spanwatch.formats.units import fold

MAX_STATES = 12
CONDITIONS = ("Poor", "Fair", "Good")
_NO_SUCH_PART = re.compile(r"n|(?:n\W*)?notapplicable\)?")
_UNRATED = re.compile(rf"|{_NO_SUCH_PART.pattern}|n/?a|nan|none|null|[-–]+|#[a-z/0]+[!?]?")

# A rating beside its meaning: "6 - Satisfactory", "6 Satisfactory", "Fair (5)"; but not "below 5".
_CODE, _WORDS = r"(?P<code>\d+[.,]\d+|[a-z\d]{1,4})", r"(?P<words>[^\W\d]{2}\D*?)"
_WORDED = [
    re.compile(rf"{_CODE}[ \-–—:=.(]+{_WORDS}\)?"),
    re.compile(rf"{_WORDS}[\-–—:=(] ?{_CODE}\)?"),
]
# Words that show a rating to be from another scale, as "1 - Good" is on the NBI's.
_NEVER_CALLED = {
    "Poor": re.compile(r"excellent|(very ?)?good|sehr gut|gut|健全"),
    "Good": re.compile(r"(very ?)?(poor|bad)|serious|severe|critical|failed|ungenügend"),
}

# Table 1 of the Brazilian study. DNIT-010 and NBR 9452 share their five grades.
_ARTESP_AS_DNIT = {"C0": 1, "C1": 2, "C2": 3, "B2": 3, "B3": 3, "B4": 4, "A4": 4, "A5": 5}
_FIVE = ("1", "2", "3", "4", "5")


@dataclass(frozen=True)
class Scale:
    name: str
    states: tuple[str, ...]  # worst first
    poor: int  # the best level that is Poor
    good: int  # the worst level that is Good
    interval_months: int = 24  # between routine inspections
    edges: tuple[float, ...] = ()  # the lowest value of each band of an index, but the worst
    sign: int = 1  # a value is the index times this, so that a higher one is always better

    @property
    def size(self) -> int:
        return len(self.states)

    @property
    def labels(self) -> np.ndarray:
        """The states as tables give them: integers, if they all are."""
        numbered = all(state.isdecimal() for state in self.states)
        return np.array([int(state) for state in self.states] if numbered else self.states)

    @property
    def conditions(self) -> np.ndarray:
        """Poor, Fair or Good, for each level."""
        return np.array(CONDITIONS)[np.digitize(range(self.size), [self.poor + 1, self.good])]

    @property
    def likely_top(self) -> float:
        """The highest index to expect: 100 for bands at 60 to 90, and 10 for bands at 1.5 to 3."""
        highest = max(map(abs, self.edges), default=0)
        return 10.0 ** (math.floor(math.log10(highest) + 1e-6) + 1) if highest else math.inf

    @property
    def refusal(self) -> str:
        """What to say of a rating that is not allowed."""
        hint = "an index of 0 or more" if self.edges else ", ".join(self.states)
        return f"is not on the scale {self.name} ({hint})"

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        tuples: dict[str, Any] = {name: tuple(fields[name]) for name in ("states", "edges")}
        return cls(**fields | tuples)

    def allows(self, rating: object) -> bool:
        """Whether it is on the scale, or says "not rated"."""
        return not math.isnan(self.value(rating)) or is_unrated(rating)

    def read(self, ratings: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Each rating's `value` (NaN if unrated), and which are not on the scale."""
        codes, distinct = pd.factorize(ratings)
        values = np.array([*map(self.value, distinct), np.nan], np.float32)
        unrated = np.array([*map(is_unrated, distinct), True])
        return values[codes], (np.isnan(values) & ~unrated)[codes]

    def value(self, rating: object) -> float:
        """Its level, or its index times `sign`. NaN if it is neither.

        >>> parse_scale("nbi").value("6 - Satisfactory"), parse_scale("nbi").value("6 or 7")
        (6, nan)
        """
        if not math.isnan(plain := self._value(fold(str(rating)))):
            return plain
        text = unicodedata.normalize("NFKC", str(rating)).casefold().strip()
        for found in filter(None, (pattern.fullmatch(text) for pattern in _WORDED)):
            value, words = self._value(found["code"]), found["words"].strip()
            names_two = any(self._value(word) >= 0 for word in re.findall(r"\w+", words))
            if not (math.isnan(value) or names_two):
                level = int(self.levels(np.array(value, np.float32)))
                never = _NEVER_CALLED.get(str(self.conditions[level]))
                return math.nan if never and never.fullmatch(words) else value
        return math.nan

    def levels(self, values: np.ndarray) -> np.ndarray:
        edges = np.array(self.edges, np.float32)
        return (np.digitize(values, edges) if self.edges else values).astype(np.int8)

    def bands(self, probabilities: np.ndarray) -> np.ndarray:
        """The last axis summed to Poor, Fair and Good."""
        parts = np.split(probabilities, [self.poor + 1, self.good], axis=-1)
        return np.stack([part.sum(-1) for part in parts], axis=-1)

    def _value(self, text: str) -> float:
        if self.name in ("dnit", "nbr9452"):
            text = str(_ARTESP_AS_DNIT.get(text.upper(), text))
        number = as_number(text)
        if self.edges:
            return self.sign * number if 0 <= number < 1e9 else np.nan
        states = [fold(state) for state in self.states]
        found = [states.index(each) for each in (text, f"{number:g}") if each in states]
        return found[0] if found else np.nan


_STANDARD = {
    "nbi": Scale("nbi", tuple("0123456789"), poor=4, good=7),
    "dnit": Scale("dnit", _FIVE, poor=1, good=3),
    "nbr9452": Scale("nbr9452", _FIVE, poor=1, good=3, interval_months=12),
    "artesp": Scale("artesp", tuple(_ARTESP_AS_DNIT), poor=1, good=5, interval_months=12),
    "tu1406": Scale("tu1406", _FIVE[::-1], poor=1, good=3),
}


def parse_scale(text: str, poor: str | None = None) -> Scale:
    """A standard's name, `index:60,70,80,90`, or `grades:A,B,C,D` with the best first.

    An index's bands run from the worst, so they fall where low is good: `index:3,2.5,2,1.5`.
    `poor` names the best state that counts as Poor.

    >>> parse_scale("grades:A,B,C,D", poor="C").poor
    1
    """
    scale = _STANDARD.get(text.lower().replace(" ", "").replace("-", "")) or _own_scale(text)
    if poor is None:
        return scale
    if poor not in scale.states[:-1]:
        allowed = listing(list(scale.states[:-1]))
        raise InputError(f"Poor cannot start at {quote(poor)}; choose one of {allowed}")
    level = scale.states.index(poor)
    return replace(scale, poor=level, good=min(max(scale.good, level + 2), scale.size - 1))


def as_scale(scale: str | Scale) -> Scale:
    return parse_scale(scale) if isinstance(scale, str) else scale


def is_unrated(rating: object) -> bool:
    return bool(_UNRATED.fullmatch(fold(str(rating))))


def is_blank(rating: object) -> bool:
    """Whether it says nothing, as a dash or "n/a" does. `N` says that there is no such part."""
    return is_unrated(rating) and not _NO_SUCH_PART.fullmatch(fold(str(rating)))


def blanks(ratings: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(ratings)
    return np.array([*map(is_blank, distinct), True])[codes]


def as_number(text: str) -> float:
    """A rating with a decimal point or comma; NaN if it is no number."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return np.nan


def _own_scale(text: str) -> Scale:
    kind, _, rest = text.partition(":")
    parts = [part.strip() for part in rest.split(",")]
    edges: tuple[float, ...] = ()
    sign = 1
    if kind == "index":
        edges = tuple(map(float, pd.to_numeric(pd.Series(parts), errors="coerce")))
        if edges[0] > edges[-1]:
            # A band still starts at its number, which is therefore just outside the better band.
            sign, edges = -1, tuple(np.nextafter(-np.array(edges, np.float32), np.inf).tolist())
        if not np.isfinite(edges).all() or any(low >= high for low, high in pairwise(edges)):
            raise InputError(
                f"scale {quote(text)}: give the bands from the worst, as in index:60,70,80,90 "
                "or, where low is good, index:3,2.5,2,1.5"
            )
        states = tuple(str(state + 1) for state in range(len(edges) + 1))
    elif kind == "grades":
        states = tuple(reversed(parts))
        if not all(parts) or len(set(map(fold, parts))) < max(len(parts), 2):
            raise InputError(f"scale {quote(text)}: give different grades, as in grades:A,B,C,D")
    else:
        raise InputError(
            f"unknown scale {quote(text)}: use {', '.join(_STANDARD)}, "
            "index:60,70,80,90 or grades:A,B,C,D (best first)"
        )
    if len(states) > MAX_STATES:
        raise InputError(f"scale {quote(text)}: a scale may have at most {MAX_STATES} states")
    return Scale(text, states, poor=0, good=min(2, len(states) - 1), edges=edges, sign=sign)


def to_dnit(ratings: pd.Series, scale: str) -> pd.Series:
    """ARTESP classes, NBR 9452 grades or TU1406 indices as DNIT grades, where 5 is best.

    >>> to_dnit(pd.Series(["A5", "B2", "C0"]), "artesp").tolist()
    [5, 3, 1]
    """
    source = parse_scale(scale)
    if source.name not in ("artesp", "nbr9452", "tu1406", "dnit"):
        raise InputError(f"there is no published conversion from {quote(scale)} to DNIT grades")
    levels, wrong = (_STANDARD["dnit"] if source.name == "artesp" else source).read(ratings)
    if wrong.any():
        raise InputError(f"{quote(ratings[wrong].iloc[0])} is not on the scale {source.name}")
    return pd.Series(levels + 1, ratings.index).astype("Int64")
