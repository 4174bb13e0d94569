"""Test the default model on texts of bridges or offices that it has not seen."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.condition.scales import Scale
from spanwatch.formats.units import fold
from spanwatch.rating.disagreement import compare
from spanwatch.rating.fitting import check_examples, fit
from spanwatch.rating.grades import Grade, check_direction, rank_grades
from spanwatch.rating.metrics import Confusion
from spanwatch.rating.stated import states_own_grade, warning_about
from spanwatch.rating.text import Wording, checked
from spanwatch.site.wording import counted

MIN_TEXTS = 30
MIN_GROUPS = 3
FOLDS = 5

HoldOut = Literal["office", "bridge"]


@dataclass(frozen=True)
class Evaluation:
    grades: list[Grade]  # best first
    # A row for each distinct text: the report's columns, the inspector's `rank`, the `group` that
    # it was held out with, `states_grade`, and what `compare` says, with its `predicted` rank.
    table: pd.DataFrame
    held_out: str  # office, bridge or text
    wording: Wording
    notes: list[str]

    def confusion(self, rows: pd.Series | None = None) -> Confusion:
        table = self.table if rows is None else self.table[rows]
        return Confusion.of(self.grades, table["rank"].to_numpy(), table["predicted"].to_numpy())

    @property
    def disagreements(self) -> pd.DataFrame:
        """Those where the inspector's grade is least likely come first."""
        differing = self.table[self.table["disagreement"] != ""]
        return differing.sort_values("inspector_probability", kind="stable")


def evaluate(
    reports: pd.DataFrame,
    scale: str | Scale | None = None,
    *,
    hold_out: HoldOut | None = None,
    stop_words: Iterable[str] = (),
    phrases: Iterable[str] = (),
    progress: Callable[[float], object] = lambda share: None,
) -> Evaluation:
    """Cross-validate on a table of text and grade and, if known, bridge, office and source."""
    from sklearn.model_selection import GroupKFold

    table = reports.reindex(columns=["source", "bridge", "office", "text", "grade"])
    table = table.astype(object).fillna("").reset_index(drop=True)
    table["source"] = [source or f"text {n}" for n, source in enumerate(table["source"], 1)]
    texts = checked(table["text"])
    grades, table["rank"] = rank_grades(table["grade"], scale)
    check_examples(texts, grades)
    check_direction(grades, scale)
    wording = Wording.of(texts, stop_words, phrases)
    table, notes = _without_repeats(table.rename(columns={"grade": "inspector_grade"}))
    if len(table) < MIN_TEXTS:
        raise InputError(
            f"too few examples: {counted(len(table), 'different graded text')}, "
            f"and an evaluation needs at least {MIN_TEXTS}"
        )
    held_out, table["group"] = _groups(table, hold_out)
    if held_out == "text":
        notes.append(
            "Too few bridges or offices are named to hold out whole ones. If a bridge has several "
            "texts, the figures are too good."
        )
    table["states_grade"] = states_own_grade(table["text"], table["inspector_grade"])
    notes += warning_about(table["source"][table["states_grade"]])

    folds = GroupKFold(min(FOLDS, table["group"].nunique()))
    parts = []
    for train, test in folds.split(table, groups=table["group"]):
        parts.append(rate_unseen(table.iloc[train], table.iloc[test], grades, wording))
        progress(len(parts) / folds.n_splits)
    return Evaluation(grades, table.join(pd.concat(parts)), held_out, wording, notes)


def rate_unseen(
    train: pd.DataFrame, test: pd.DataFrame, grades: list[Grade], wording: Wording
) -> pd.DataFrame:
    """What `compare` says of the test rows, and their `predicted` rank."""
    labels = pd.Series(grades)
    scale = Scale("", tuple(map(str, reversed(grades))), 0, 0)
    try:
        model = fit(
            train["text"],
            labels[train["rank"]],
            scale,
            groups=train["bridge"],
            stop_words=wording.stop_words,
            phrases=wording.phrases,
        )
    except InputError as error:
        raise InputError(f"with some bridges or offices held out, {error}") from None
    found = compare(model, test["text"], labels[test["rank"]].set_axis(test.index))
    return found.assign(predicted=found["grade"].map(scale.labels[::-1].tolist().index))


def _without_repeats(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """One row for texts that differ only in case, spacing or punctuation.

    It has the text's commonest grade; in a tie, the worst.
    """
    keys = table["text"].map(lambda text: re.sub(r"[,.;:!。、](?!\d)", "", fold(text)))
    votes = table.groupby([keys, "rank"])["rank"].transform("size")
    preferred = np.lexsort((-table["rank"], -votes))
    kept = table.iloc[preferred][~keys.iloc[preferred].duplicated()].sort_index()
    notes = []
    if repeats := len(table) - len(kept):
        notes.append(f"Left out {counted(repeats, 'repeated text')}.")
    if mixed := (table.groupby(keys)["rank"].nunique() > 1).sum():
        notes.append(f"Texts that were given different grades at different times: {mixed:,}.")
    return kept.reset_index(drop=True), notes


def _groups(table: pd.DataFrame, hold_out: HoldOut | None) -> tuple[str, np.ndarray]:
    """Offices if there are enough, or else bridges. A row that names none goes with its bridge."""
    office, bridge = (
        table[name].map(lambda cell: fold(str(cell))) for name in ("office", "bridge")
    )
    by_bridge = ("bridge " + bridge).where(bridge != "", table.index.to_series().astype(str))
    units = {"office": ("office " + office).where(office != "", by_bridge), "bridge": by_bridge}
    for name, cells in (("office", office), ("bridge", bridge)):
        if hold_out in (None, name) and cells[cells != ""].nunique() >= MIN_GROUPS:
            return name, pd.factorize(units[name])[0]
    if hold_out:
        raise InputError(
            f"to hold out whole {hold_out}s, the reports must name {MIN_GROUPS} or more"
        )
    return "text", np.arange(len(table))
