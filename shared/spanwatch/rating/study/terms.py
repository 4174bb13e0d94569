"""Texts as the study reads them: words and phrases without stop words, by TF and TF-IDF."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from spanwatch.common.errors import InputError
from spanwatch.rating.study.segmentation import learn_words, split_words
from spanwatch.rating.text import GAP, UNSPACED, Wording, code_points, kinds_of, lower, tidy

DENIED = "[no] "  # before a term that the text denies

_STOP_WORDS = frozenset(
    """a an and are as at be been but by for from has have in is it its no nor not of on or that the
    there this to was were with without ao aos com da das de do dos e em há na nas nos não o os ou
    para por que se sem um uma al con del el en la las los sin un una y am an auf bei das dem den
    der des die ein eine im ist kein keine mit nicht oder ohne sind und von zu au aux dans du est et
    le les pas sans sur une 的 了 和 与 及 在 有 为 是 等 无 未见 には では
    から より また および 及び ため こと する ある いる れる
    ない なし され など による により ている である られる している ており""".split()  # noqa: SIM905
)
_RUN = re.compile(f"(?P<unspaced>[{UNSPACED}]+)|[^ {UNSPACED}]+")
_PARTICLE = re.compile("^[がをにはのでと](?=[^ぁ-ん]|あ)")
_NO_TERM = re.compile(r"\d+|[ぁ-んa-z]")


@dataclass(frozen=True)
class Splitter:
    wording: Wording
    words: dict[str, float]  # of scripts without spaces

    @classmethod
    def learn(cls, texts: list[str], wording: Wording) -> Self:
        runs = (run for text in texts for run in re.findall(f"[{UNSPACED}]+", tidy(text)))
        return cls(wording, learn_words(runs))

    def terms(self, text: str) -> list[str]:
        text = lower(tidy(text))
        codes = code_points(text).copy()
        codes[kinds_of(codes) == GAP] = ord(" ")
        phrases = self.wording.phrase_spans(text)
        for start, end in [*phrases, *self.wording.stop_spans(text)]:
            codes[start:end] = ord(" ")
        found = [(start, " ".join(text[start:end].split())) for start, end in phrases]
        for run in _RUN.finditer(codes.tobytes().decode("utf-32-le")):
            start = run.start()
            for word in split_words(run[0], self.words) if run["unspaced"] else [run[0]]:
                term = _PARTICLE.sub("", word)
                if _STOP_WORDS.isdisjoint((word, term)) and not _NO_TERM.fullmatch(term):
                    found.append((start, term))
                start += len(word)
        denied = np.zeros(len(text), bool)
        for start, end in self.wording.denied(text):
            denied[start:end] = True
        return [DENIED + term if denied[start] else term for start, term in sorted(found)]


def count_terms(terms: list[list[str]]) -> tuple[np.ndarray, sparse.csr_array]:
    """The distinct terms, and how often each text has each."""
    columns, names = pd.factorize(
        pd.Series([term for text in terms for term in text], dtype=object)
    )
    if not len(names):
        raise InputError("the texts hold nothing but stop words and numbers")
    rows = np.repeat(np.arange(len(terms)), [len(text) for text in terms])
    cells = (rows.astype(np.int32), columns.astype(np.int32))
    return names.to_numpy(), sparse.csr_array((np.ones(len(rows)), cells), (len(terms), len(names)))


def terms_by_grade(names: np.ndarray, counts: sparse.csr_array, ranks: np.ndarray) -> pd.DataFrame:
    """For each rank and term, its means over that grade's texts.

    `tf` is the term's share of a text's terms, and `tf_idf` that times ln(texts / texts with it).
    `lift` is its `tf` in this grade over that in all texts.
    """
    shares = sparse.diags_array(1 / np.maximum(counts.sum(axis=1), 1)) @ counts
    idf = np.log(counts.shape[0] / (counts > 0).sum(axis=0))
    tables = []
    for rank in np.unique(ranks):
        tf = shares[ranks == rank].mean(axis=0)
        figures = {"tf": tf, "tf_idf": tf * idf, "lift": tf / shares.mean(axis=0)}
        tables.append(pd.DataFrame({"rank": rank, "term": names} | figures)[tf > 0])
    return pd.concat(tables).sort_values(["rank", "tf"], ascending=[True, False], ignore_index=True)
