"""The study's rule from the ratings of a bridge's members to its score and grade.

With ratings R from 0 (perfect) to 5 and weights W that sum to 100, the score is 100 − ΣRW / 5.
"""

import math
from pathlib import Path
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from spanwatch.common.errors import InputError
from spanwatch.condition.scales import as_number
from spanwatch.formats import File
from spanwatch.formats.table import listing, quote
from spanwatch.rating.grades import is_missing
from spanwatch.rating.reading.headings import Columns, find_heading
from spanwatch.rating.reading.tables import read_sheets
from spanwatch.site.file import describe_problem, parse_toml


class Rule(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    weights: dict[str, Annotated[float, Field(ge=0)]]  # of each member
    grades: dict[str, Annotated[float, Field(ge=0, le=100)]]  # the lowest score of each
    best: float = 0  # a member's rating
    worst: float = 5

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        total = sum(self.weights.values())
        if not any(math.isclose(total, whole, rel_tol=0.002) for whole in (1, 100)):
            raise ValueError(f"the weights sum to {total:g}, not to 100 or 1")
        if 0 not in self.grades.values() or len(set(self.grades.values())) < len(self.grades):
            raise ValueError("each grade must start at a score of its own, and the worst at 0")
        if self.best == self.worst:
            raise ValueError("best and worst must differ")
        return self

    def score(self, ratings: pd.DataFrame) -> pd.DataFrame:
        """Each row's score and grade. Where a rating is NaN, the others share its weight.

        >>> rule = Rule(weights={"deck": 40, "pier": 60}, grades={"A": 88, "B": 60, "C": 0})
        >>> rule.score(pd.DataFrame({"deck": [1], "pier": [2]})).to_dict("records")
        [{'score': 68.0, 'grade': 'B'}]
        """
        if absent := [member for member in self.weights if member not in ratings]:
            raise InputError(f"there are no ratings of {listing(absent)}")
        values = ratings[list(self.weights)].to_numpy(float)
        losses = (values - self.best) / (self.worst - self.best)
        for row, column in np.argwhere((losses < 0) | (losses > 1))[:1]:
            raise InputError(
                f"{ratings.index[row]}: {quote(list(self.weights)[column])} is rated "
                f"{values[row, column]:g}, outside {self.best:g} to {self.worst:g}"
            )
        weights = np.array(list(self.weights.values())) * ~np.isnan(losses)
        if (unrated := weights.sum(axis=1) == 0).any():
            raise InputError(f"{ratings.index[unrated.argmax()]}: no member is rated")
        scores = (100 - 100 * np.nansum(losses * weights, axis=1) / weights.sum(axis=1)).round(6)
        names = sorted(self.grades, key=self.grades.__getitem__)
        bands = np.digitize(scores, sorted(self.grades.values())[1:])
        return pd.DataFrame({"score": scores, "grade": np.array(names)[bands]}, ratings.index)


def load_rule(path: str | Path) -> Rule:
    try:
        return Rule.model_validate(parse_toml(File.from_path(path).text(), str(path)))
    except ValidationError as error:
        raise InputError(f"{path}: {describe_problem(error.errors()[0])}") from None


def score_file(
    path: str | Path, rule: Rule, bridge: str | None = None, encoding: str | None = None
) -> pd.DataFrame:
    """source, bridge, score and grade, from a table with a column for each member."""
    columns = Columns(bridge=bridge)

    def recognise(cells: list[str]) -> int:
        found = all(find_heading(member, cells) for member in rule.weights)
        return 1 + columns.count(cells) if found else 0

    wanted = f"the columns {listing([*filter(None, [bridge]), *rule.weights])}"
    scored = []
    for sheet in read_sheets(File.from_path(path), recognise, wanted, encoding):
        if not sheet.rows:
            raise InputError(f"{path}: it has headings but no bridges")
        cells = {name: sheet.column(find_heading(name, sheet.headings)) for name in rule.weights}
        table = rule.score(pd.DataFrame(cells, sheet.places(), dtype=str).apply(_ratings))
        table.insert(0, "bridge", sheet.column(columns.find("bridge", sheet.headings)))
        scored.append(table)
    return pd.concat(scored).rename_axis("source").reset_index()


def _ratings(cells: pd.Series) -> pd.Series:
    """A blank is refused: it could hide the worst member."""
    numbers = cells.map(as_number).astype(float)
    wrong = numbers.isna() & ~(is_missing(cells) & cells.ne("") & ~cells.str.startswith("#"))
    if wrong.any():
        raise InputError(
            f"{wrong.idxmax()}: {quote(cells.name)} is rated {quote(cells[wrong].iloc[0])}; "
            "give a number, or n/a if the bridge has no such member"
        )
    return numbers
