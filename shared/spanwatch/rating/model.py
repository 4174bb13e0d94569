"""A trained model: the grade that a text suggests, how sure it is, and why."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from spanwatch.condition.scales import Scale
from spanwatch.rating import calibration
from spanwatch.rating.decision import choose
from spanwatch.rating.explain import find_phrases
from spanwatch.rating.features import Fragments, batches, find_fragments
from spanwatch.rating.grades import Grade
from spanwatch.rating.novelty import find_novelty
from spanwatch.rating.scoring import Scorer
from spanwatch.rating.text import Wording, checked

SURE = 0.7  # a grade that is less probable needs review
FAR_WORSE = 0.05  # and so does this chance of being at least two grades worse
ALARMING = 5  # and worse grades that are this many times likelier than among the examples
FEW_EXAMPLES = 5  # and a grade that was learnt from fewer


@dataclass(frozen=True, eq=False)
class RatingModel:
    grades: list[Grade]  # best first
    examples: list[int]  # of each grade
    scale: Scale | None
    wording: Wording
    vocabulary: np.ndarray  # the hashes of the fragments that it knows
    scorer: Scorer
    calibration: np.ndarray
    least_familiar: float  # a text with a smaller share of known fragments is unlike the examples
    cuts: np.ndarray | None  # between the grades' expected ranks; None takes the likeliest grade

    def predict(self, texts: Iterable[str]) -> np.ndarray:
        """The suggested grade of each text."""
        return self._labels[self._choose(self.probabilities(texts).to_numpy())]

    def probabilities(self, texts: Iterable[str]) -> pd.DataFrame:
        """A row for each text, and a column for each grade from the best."""
        parts = [np.empty((0, len(self.grades)))]
        for batch in batches(checked(texts)):
            fragments, columns = self._look_up(batch)
            scores = self.scorer.scores(fragments.presence(columns, len(self.vocabulary)))
            parts.append(calibration.probabilities(scores, self.calibration))
        return pd.DataFrame(np.concatenate(parts), _index(texts), self.grades)

    def assess(self, texts: Iterable[str]) -> pd.DataFrame:
        """A row for each text: grade, probability, needs_review, reason and phrases."""
        rows = [row for batch in batches(checked(texts)) for row in self._assess(batch)]
        names = ["grade", "probability", "needs_review", "reason", "phrases"]
        table = pd.DataFrame(rows, _index(texts), names)
        return table.astype({"probability": float, "needs_review": bool})

    def save(self, path: str | Path) -> None:
        """Write one file, whole or not at all, that `spanwatch.rating.load` opens."""
        from spanwatch.rating.storage import save

        save(self, path)

    def _assess(self, texts: list[str]) -> Iterable[tuple[Grade, float, bool, str, list[str]]]:
        fragments, columns = self._look_up(texts)
        presence = fragments.presence(columns, len(self.vocabulary))
        chances = calibration.probabilities(self.scorer.scores(presence), self.calibration)
        ranks = self._choose(chances)
        known = columns >= 0
        novelty = find_novelty(texts, fragments, known, self.least_familiar)

        # A grade's evidence raises the score of the step before it, and lowers the next one's.
        steps = np.arange(len(self.grades) - 1)
        signs = (steps == ranks[:, None] - 1).astype(float) - (steps == ranks[:, None])
        directions = (signs / self.scorer.lengths(presence))[fragments.rows[known]]
        pulls = np.zeros(len(columns))
        pulls[known] = np.sum(self.scorer.weights[columns[known]] * directions, axis=1)
        phrases = find_phrases(texts, fragments, pulls)

        for row, rank in enumerate(ranks):
            reason = self._reason(chances[row], rank, novelty[row])
            yield self.grades[rank], chances[row, rank], bool(reason), reason, phrases[row]

    def _reason(self, chances: np.ndarray, rank: int, novelty: str) -> str:
        if novelty:
            return f"unlike the training texts: {novelty}"
        if chances[rank] < SURE:
            other = next(each for each in np.argsort(-chances) if each != rank)
            return f"unsure: grade {self.grades[other]} has a {chances[other]:.0%} chance"
        for worse in range(rank + 1, len(chances)):
            usual = sum(self.examples[worse:]) / sum(self.examples)
            limit = min(max(ALARMING * usual, 0.01), FAR_WORSE if worse > rank + 1 else 1)
            if (chance := chances[worse:].sum()) >= limit:
                or_worse = " or worse" if worse < len(chances) - 1 else ""
                return (
                    f"may be worse: grade {self.grades[worse]}{or_worse} has a {chance:.0%} chance"
                )
        if self.examples[rank] < FEW_EXAMPLES:
            return f"too few training texts of this grade: {self.examples[rank]}"
        return ""

    def _look_up(self, texts: list[str]) -> tuple[Fragments, np.ndarray]:
        fragments = find_fragments(texts, self.wording)
        return fragments, self._columns.get_indexer(pd.Index(fragments.hashes))

    def _choose(self, chances: np.ndarray) -> np.ndarray:
        return choose(chances, self.examples, self.cuts)

    @cached_property
    def _columns(self) -> pd.Index:
        return pd.Index(self.vocabulary)

    @cached_property
    def _labels(self) -> np.ndarray:
        return pd.Series(self.grades).to_numpy()


def _index(texts: Iterable[str]) -> pd.Index | None:
    return texts.index if isinstance(texts, pd.Series) else None
