"""Tables with a row for each bridge, and the dates in the headings: 2018, or "Deck 2018"."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from spanwatch.condition.inventory import COMPONENTS
from spanwatch.condition.reading.dates import YEAR_ONLY, names_a_date, read_dates
from spanwatch.condition.reading.headings import as_component, find_named, find_role, simplify
from spanwatch.formats import ReadOptions
from spanwatch.formats.table import Column, Table, listing

_HINDSIGHT = ("current", "last", "latest")  # these describe today, not each date
_WHEN = r"(?P<when>(?:FY ?)?(?:\d\d?[-/.]){0,2}(?:19|20)\d\d(?:[-/.]\d\d?){0,2})"
_LABELLED = [
    re.compile(rf"(?P<label>.*?\D)[ _(-]*{_WHEN}\)?", re.IGNORECASE),
    re.compile(rf"{_WHEN}[ _-]*(?P<label>\D.*)", re.IGNORECASE),
]


class Dated(NamedTuple):
    rates: str  # a component, or "rating"
    label: str
    when: str
    column: Column


def take_dated_columns(
    table: Table, rest: dict[str, Column], named: tuple[str, ...]
) -> list[Dated]:
    """Remove the ratings by date from `rest`, and what earlier inspectors could not have known."""
    headings = {name: parts for name in rest if (parts := _label_and_date(name))}
    dated = [
        Dated(rates, label, when, rest[name])
        for name, (label, when) in headings.items()
        if (rates := _what_it_rates(label, named))
    ]
    if any(each.rates != "rating" for each in dated):  # the lowest of them is the bridge's rating
        dated = [each for each in dated if each.rates != "rating"]
    if find_role("date", list(rest)):  # then "S1" is a span, and a lone "Score 2020" a covariate
        dated = [each for each in dated if re.search(r"\d{4}", each.when)]
        is_rated = any(find_named(name, list(rest)) for name in named or ("rating", *COMPONENTS))
        dated = [] if is_rated and len({each.when for each in dated}) == 1 else dated
    if not dated:
        return []
    first: dict[tuple[str, str], str] = {}
    for rates, _, when, column in dated:
        if (other := first.setdefault((rates, when), column.name)) != column.name:
            raise table.error(f"{listing([other, column.name])} both rate it; choose with --rating")
        del rest[column.name]
    later = [
        name
        for name in rest
        if name in headings or simplify(name).startswith(_HINDSIGHT) or find_role("rating", [name])
    ]
    for name in later:
        del rest[name]
    if later:
        table.note(f"left out {listing(later)}, which earlier inspectors could not have known")
    return dated


def lengthen(
    table: Table, frame: pd.DataFrame, dated: list[Dated], options: ReadOptions
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each rated date, and the ratings' names. An unrated bridge keeps one row."""
    whens = list(dict.fromkeys(each.when for each in dated))
    in_headings = replace(table, file=f"{table.file}, headings", lines=np.full(len(whens), None))
    dates = read_dates(in_headings, Column("", pa.array(whens)), options)
    cells = {each.rates: np.full((len(frame), len(whens)), "", object) for each in dated}
    for each in dated:
        text = each.column.text().to_numpy(zero_copy_only=False)
        cells[each.rates][:, whens.index(each.when)] = text
    kept = np.any([each != "" for each in cells.values()], axis=0)
    kept[:, 0] |= ~kept.any(1)
    row, at = np.nonzero(kept)
    columns = {name: dates[name][at] for name in ("date", YEAR_ONLY)}
    ratings = {
        name: pd.Categorical(np.where(each == "", None, each)[row, at])  # type: ignore[call-overload]
        for name, each in cells.items()
    }
    return frame.iloc[row].assign(**columns, **ratings), list(cells)


def may_rate(heading: str) -> bool:
    """In such a table, only a column with a date or one for a component could hold ratings."""
    return bool(_label_and_date(heading) or as_component(heading))


def _label_and_date(heading: str) -> tuple[str, str] | None:
    if names_a_date(heading):
        return "", heading
    for found in filter(None, (pattern.fullmatch(heading) for pattern in _LABELLED)):
        if names_a_date(found["when"]):
            return found["label"], found["when"]
    return None


def _what_it_rates(label: str, named: tuple[str, ...]) -> str | None:
    if not simplify(label):
        return "rating"
    if named:
        own = next((name for name in named if find_named(name, [label])), None)
        return own and (own if named[1:] else "rating")
    return as_component(label) or (find_role("rating", [label]) and "rating")
