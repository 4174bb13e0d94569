"""Tables with a row for each part of a bridge, which must not pass for corrections."""

import re

import numpy as np
import pandas as pd

from spanwatch.condition.inventory import COMPONENTS
from spanwatch.condition.reading.dates import YEAR_ONLY
from spanwatch.condition.reading.headings import as_component, find_named, find_role, simplify
from spanwatch.formats.table import Column, Table, listing, quote
from spanwatch.site.wording import counted

MAX_PARTS = 20  # each is a model to fit
_INSPECTION = ["bridge", "date"]
_NOT_STRUCTURAL = re.compile(r"(item)?(0?61)?(channel|waterway|approach)\w*|(item)?0?61")


def column_of_components(rest: dict[str, Column]) -> str | None:
    """The heading of a column whose cells name components, or which is called "component"."""
    for name, column in rest.items():
        cells = column.text()[:1000].unique().to_pylist()
        words = [cell for cell in cells if not cell.isdecimal()] if len(cells) <= MAX_PARTS else []
        if len(set(map(as_component, words)) - {None}) > 1:
            return name
    return find_role("part", list(rest))


def tells_rows_apart(frame: pd.DataFrame, part: str) -> bool:
    """Not so a column "span" that gives a length, or "item" that numbers the rows."""
    names = _names(frame, part)
    if len(usual := set(names) & set(COMPONENTS)) > 1 or usual == set(names):
        return True
    pairs = pd.DataFrame({"inspection": _inspections(frame), "part": names}).drop_duplicates()
    numbers_rows = frame[part].dtype.kind == "f" and pairs["part"].is_unique
    return bool(pairs["inspection"].duplicated().any()) and not numbers_rows


def side_by_side(
    table: Table, frame: pd.DataFrame, part: str, wanted: tuple[str, ...]
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each inspection, with a rating for each part; and the ratings' names."""
    names = _names(frame, part)
    found = list(dict.fromkeys(names))
    if absent := [each for each in wanted if not find_named(each, found)]:
        raise table.error(f"no part {listing(absent)} among {listing(found)}; see --rating")
    chosen = [name for each in wanted if (name := find_named(each, found))]
    chosen = chosen or [name for name in found if not _NOT_STRUCTURAL.fullmatch(simplify(name))]
    if len(chosen) > MAX_PARTS:
        raise table.error(
            f"column {quote(part)} names {len(chosen):,} parts, and the limit is {MAX_PARTS}; "
            "choose some with --rating, or give each inspection its lowest rating"
        )
    if unused := [name for name in found if name not in chosen]:
        table.note(f"the rows for {listing(unused)} do not count in a bridge's condition")
    frame = frame.assign(**{part: names})
    check_one_row_each(table, frame, ["rating"], part)

    by = _inspections(frame)
    ratings = {name: frame["rating"].where(names == name).array for name in chosen}
    facts = frame.drop(columns=[part, "rating", *chosen], errors="ignore").assign(**ratings)
    merged = facts.groupby(by).last()  # of each column, the last cell that is filled
    merged.index = frame.index[np.unique(by, return_index=True)[1]]
    if len(wanted) == 1:
        return merged.rename(columns={chosen[0]: "rating"}), ["rating"]
    return merged, chosen


def check_one_row_each(table: Table, frame: pd.DataFrame, rated: list[str], *keys: str) -> None:
    """A later row corrects an earlier one, unless the rows look like parts of one bridge."""
    key = [*_INSPECTION, *keys]
    if not frame.duplicated(key).any():
        return
    placed = frame.dropna(subset=key).dropna(subset=rated, how="all")
    variety = placed[placed.duplicated(key, keep=False)].groupby(key, observed=True).nunique()
    disputed = variety[(variety[rated] > 1).any(axis=1)].drop(columns=[*rated, YEAR_ONLY])
    apart = [str(name) for name in disputed if (disputed[name] > 1).mean() > 0.5]
    parts = [name for name in apart if find_role("part", [name])]
    share = len(disputed) / max(int((~placed.duplicated(key)).sum()), 1)
    if parts or (len(disputed) > 2 and share > (0.25 if apart else 0.5)):
        how = f"told apart by {listing(parts or apart)}" if apart else "too many to be corrections"
        raise table.error(
            f"the rows of {counted(len(disputed), 'inspection')}, as of bridge "
            f"{quote(disputed.index[0][0])}, give different ratings, {how}. Give one row with the "
            'lowest rating; or rows with one rating each, and their part in a column "component"'
        )


def _inspections(frame: pd.DataFrame) -> np.ndarray:
    """A number for each row's inspection."""
    return frame.groupby(_INSPECTION, observed=True, dropna=False, sort=False).ngroup().to_numpy()


def _names(frame: pd.DataFrame, part: str) -> np.ndarray:
    codes, written = pd.factorize(frame[part], use_na_sentinel=False)
    return np.array([_name(part, each) for each in written], object)[codes]


def _name(heading: str, cell: object) -> str:
    text = f"{cell:g}" if isinstance(cell, float) else " ".join(str(cell).casefold().split())
    if text == "nan":
        return f"no {heading.casefold()}"
    is_taken = text in (*_INSPECTION, "rating", "overall", "name", "text", "year_built")
    is_vague = is_taken or not re.search(r"[^\W\d]{2}", text)
    is_span = "span" in heading.casefold()  # span 58 is no NBI item
    usual = None if is_span else as_component(text)
    return usual or (f"{heading.casefold()} {text}" if is_vague else text)
