"""Suggested grades beside the inspectors' own."""

import numpy as np
import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.rating.grades import is_missing, rank_grades
from spanwatch.rating.model import RatingModel

WORSE, BETTER = "text reads worse", "text reads better"


def compare(model: RatingModel, texts: pd.Series, grades: pd.Series) -> pd.DataFrame:
    """`assess`, with the `inspector_probability` of each given grade and any `disagreement`."""
    table = model.assess(texts)
    table["inspector_probability"], table["disagreement"] = np.nan, ""
    given = ~is_missing(grades, model.scale)
    if given.any():
        own, theirs = _in_one_order(model, grades[given])
        chances = model.probabilities(texts[given]).to_numpy()
        suggested = own[pd.Index(model.grades).get_indexer(pd.Index(table["grade"][given]))]
        table.loc[given, "inspector_probability"] = np.sum(chances * (own == theirs[:, None]), 1)
        words = np.array([BETTER, "", WORSE])
        table.loc[given, "disagreement"] = words[np.sign(suggested - theirs) + 1]
    return table


def rate_reports(model: RatingModel, reports: pd.DataFrame) -> pd.DataFrame:
    """A row for each row of `Reports.table`. One that cannot be read needs review."""
    readable = reports[reports["problem"] == ""]
    if readable.empty:
        raise InputError(f"{reports['source'].iloc[0]}: {reports['problem'].iloc[0]}")
    found = compare(model, readable["text"], readable["grade"]).astype({"grade": object})
    found = found.reindex(reports.index)
    found["reason"] = found["reason"].fillna(reports["problem"])
    found["needs_review"] = found["reason"] != ""
    found.insert(5, "inspector_grade", reports["grade"])
    return pd.concat([reports[["source", "bridge", "office"]], found, reports["text"]], axis=1)


def _in_one_order(model: RatingModel, grades: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Ranks of the model's grades and of the given ones, which may include some it never saw."""
    if model.scale is None:
        _, ranks = rank_grades([*model.grades, *grades])
        return ranks[: len(model.grades)], ranks[len(model.grades) :]
    best_first = model.scale.labels[::-1].tolist()
    labels, ranks = rank_grades(grades, model.scale)
    own, theirs = ([best_first.index(g) for g in each] for each in (model.grades, labels))
    return np.array(own), np.array(theirs)[ranks]
