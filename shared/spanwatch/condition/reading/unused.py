"""Columns that look like ratings and would not count. One may be what makes a bridge Poor."""

import re
from collections import Counter

import pandas as pd

from spanwatch.condition.inventory import COMPONENTS
from spanwatch.condition.reading.headings import as_component, find_role, states_a_fact
from spanwatch.condition.scales import as_number, is_unrated
from spanwatch.formats.table import Column, Table, listing

_JUDGED_CELLS = 10_000  # of those that are filled
_ALIKE = 0.8  # of a column's cells; the others may be garbled
_ENOUGH = 20  # bridges whose rating changed, to show that another column stays as it is
_NUMBERED = re.compile(r"(\d+(?:[.,]\d+)?)(?:[ \-–—:=(]+[^\W\d]{2}\D*)?|\D{2,}[-–:=(] ?(\d+)\)?")
_FAMILIES = (
    r"[a-f]\d?",
    r"[gfp]",
    r"i{1,3}|iv|v",
    r"(very )?(good|poor|bad)|fair|excellent|satisfactory|serious|severe|critical|failed",
)
_ADVICE = (
    "Name every rating with --rating, or in the service's setting ratings; "
    "the other columns are then covariates"
)


def look_alikes(ratings: list[Column], others: list[Column], bridge: Column) -> list[str]:
    """The headings of the other columns whose cells are of the same kind as the ratings'."""
    known = sum(map(_cells, ratings), Counter[str]())
    return [
        column.name
        for column in others
        if not states_a_fact(column.name)
        and _are_alike(known, _cells(column))
        and (as_component(column.name) or not _is_fixed(column, ratings, bridge))
    ]


def refuse_look_alikes(
    table: Table, ratings: list[Column], others: list[Column], bridge: Column, rated: list[str]
) -> None:
    """Beside the three main components, a rating of the whole bridge adds nothing."""
    if set(COMPONENTS[:3]) <= set(rated):
        others = [column for column in others if not find_role("summary", [column.name])]
    if found := look_alikes(ratings, others, bridge):
        used = listing([column.name for column in ratings])
        raise table.error(
            f"the cells of {listing(found)} look like the ratings in {used}, "
            f"but would not count in a bridge's condition. {_ADVICE}"
        )


def _cells(column: Column) -> Counter[str]:
    """How often each comes, apart from those that say "not rated"."""
    counts = column.text().value_counts()[:_JUDGED_CELLS].to_pylist()
    found = Counter[str]()
    for each in counts:
        if not is_unrated(each["values"]):
            found[each["values"].casefold()] += each["counts"]
    return found


def _are_alike(ratings: Counter[str], cells: Counter[str]) -> bool:
    numbers = {cell: n for cell in cells if (n := _number(cell)) is not None}
    scale = [n for cell in ratings if (n := _number(cell)) is not None]
    families = [f for f in _FAMILIES if any(re.fullmatch(f, cell) for cell in ratings)]
    alike = {c for c in cells if c in ratings or any(re.fullmatch(f, c) for f in families)}
    if scale and numbers:
        is_index, highest = max(scale) > 10, max(numbers.values())
        is_flag = set(numbers.values()) <= {0, 1} and (len(cells) > 1 or cells.total() >= 10)
        if (is_flag and min(scale) > 1) or (is_index and highest <= 10):
            return False
        is_whole = not is_index and all(n.is_integer() for n in scale)
        top = max(100, *scale) if is_index else 10
        alike |= {c for c, n in numbers.items() if n <= top and (n.is_integer() or not is_whole)}
    return bool(cells) and sum(cells[cell] for cell in alike) >= _ALIKE * cells.total()


def _number(cell: str) -> float | None:
    """Alone, or beside its meaning."""
    found = _NUMBERED.fullmatch(cell[:80])
    return as_number(found[1] or found[2]) if found else None


def _is_fixed(column: Column, ratings: list[Column], bridge: Column) -> bool:
    """Whether it stays the same while ratings change, as a fact of the bridge does."""
    cells = [each.text().dictionary_encode().to_pandas() for each in (bridge, column, *ratings)]
    frame = pd.DataFrame({n: each.cat.codes for n, each in enumerate(cells)})
    is_rated = ~cells[1].isin(list(filter(is_unrated, cells[1].cat.categories)))
    changes = frame[is_rated].groupby(0).nunique().to_numpy() > 1
    own = changes[changes[:, 1:].any(axis=1), 0]
    return len(own) >= _ENOUGH and own.mean() < 0.05
