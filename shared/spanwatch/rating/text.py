"""Inspection text made regular, and the classes of its characters."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from spanwatch.common.errors import InputError
from spanwatch.rating.negation import denied_spans, looks_portuguese

MAX_CHARACTERS = 1_000_000  # of one text: about 300 pages
MAX_LISTED = 5_000  # stop words, or phrases

# Scripts without spaces between words: Thai, Lao, Tibetan, Burmese, Khmer, kana and Han.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\U00020000-\U0002ffff"
GAP, LETTER, DENSE = range(3)  # a dense character says about as much as a syllable or a word

_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\xad\u200b\ufeff\ud800-\udfff]")


def tidy(text: str) -> str:
    """One Unicode form, single spaces and no empty lines.

    >>> tidy(" Ｐ１  pier\\r\\n\\r\\nﾋﾋﾞ ")
    'P1 pier\\nヒビ'
    """
    lines = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).splitlines()
    return "\n".join(filter(None, (" ".join(line.split()) for line in lines)))


def lower(text: str) -> str:
    """Lower case of the same length, so that positions carry over."""
    return text.replace("İ", "i").lower()


def checked(texts: Iterable[str]) -> list[str]:
    """The texts, tidied."""
    if isinstance(texts, str | bytes):
        raise InputError("give a list of texts, not one string")
    tidied = []
    for number, text in enumerate(texts, 1):
        if isinstance(text, str) and len(text) > MAX_CHARACTERS:
            raise InputError(f"text {number} is longer than {MAX_CHARACTERS:,} characters")
        tidied.append(tidy(text) if isinstance(text, str) else "")
        if not tidied[-1]:
            cause = "is empty" if isinstance(text, str) else f"is empty or not text: {text!r:.40}"
            raise InputError(f"text {number} {cause}")
    return tidied


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def kinds_of(codes: np.ndarray) -> np.ndarray:
    """GAP, LETTER or DENSE for each code point."""
    return _kinds().take(codes, mode="clip")


@cache
def _kinds() -> np.ndarray:
    characters = "".join(map(chr, range(0x30001)))
    kinds = np.array([unicodedata.category(each)[0] in "LMN" for each in characters], np.int8)
    for run in re.finditer("[\u3005\u3041-\u9fff\uac00-\ud7a3\U00020000-\U0002ffff]+", characters):
        kinds[run.start() : run.end()] *= DENSE
    return kinds


@dataclass(frozen=True)
class Wording:
    """What is known of an agency's language before any grade is seen."""

    stop_words: tuple[str, ...] = ()
    phrases: tuple[str, ...] = ()
    portuguese: bool = False

    @classmethod
    def of(cls, texts: list[str], stop_words: Iterable[str], phrases: Iterable[str]) -> Self:
        sample = texts[:: len(texts) // 500 + 1]
        portuguese = 2 * sum(looks_portuguese(lower(text)) for text in sample) > len(sample)
        return cls(_listed(stop_words, "stop words"), _listed(phrases, "phrases"), portuguese)

    def denied(self, lowered: str) -> list[tuple[int, int]]:
        return list(denied_spans(lowered, self.portuguese))

    def phrase_spans(self, lowered: str) -> list[tuple[int, int]]:
        return [found.span() for found in self._phrases.finditer(lowered)] if self.phrases else []

    def stop_spans(self, lowered: str) -> list[tuple[int, int]]:
        return [found.span() for found in self._stops.finditer(lowered)] if self.stop_words else []

    @cached_property
    def _phrases(self) -> re.Pattern[str]:
        return _any_of(self.phrases)

    @cached_property
    def _stops(self) -> re.Pattern[str]:
        return _any_of(self.stop_words)


def _listed(entries: Iterable[str], name: str) -> tuple[str, ...]:
    if isinstance(entries, str):
        raise InputError(f"give the {name} as a list, not one string")
    distinct = {" ".join(lower(tidy(entry)).split()) for entry in entries} - {""}
    if len(distinct) > MAX_LISTED:
        raise InputError(f"{len(distinct):,} {name} are more than the limit of {MAX_LISTED:,}")
    return tuple(sorted(distinct))


def _any_of(entries: tuple[str, ...]) -> re.Pattern[str]:
    """The longest entry that matches, as whole words where the script has spaces."""
    letter = f"[^\\W{UNSPACED}]"
    edge = f"(?:(?<!{letter})|(?!{letter}))"
    choices = (re.escape(entry) for entry in sorted(entries, key=len, reverse=True))
    return re.compile(f"{edge}(?:{'|'.join(choices)}){edge}".replace("\\ ", "\\s"))
