"""One table's cells as bridges, dates, ratings and covariates."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spanwatch.common.errors import InputError
from spanwatch.condition.ids import state_code
from spanwatch.condition.inventory import COMPONENTS, INTERVAL
from spanwatch.condition.reading import nbi, parts, unused, wide
from spanwatch.condition.reading.dates import read_dates
from spanwatch.condition.reading.headings import (
    Columns,
    find_named,
    find_role,
    may_rate_a_part,
    simplify,
)
from spanwatch.formats import ReadOptions
from spanwatch.formats.numbers import decimal_mark, read_numbers
from spanwatch.formats.options import DecimalMark
from spanwatch.formats.table import Cells, Column, Table, composed, listing, matches, quote

_TOTAL = r"(?:grand |sub-?)?totals?:?|sum|summe|gesamt"
_MEAN = "average|mean"  # which may also be a rating
_NO_LETTERS = r"\PL*\d\PL*"


class _Unread(dict[str, Column]):
    """A table's columns that have not been given a meaning yet, by heading."""

    def __init__(self, table: Table) -> None:
        self.table, self.headings = table, [each.name for each in table.columns if each.name]
        super().__init__({column.name: column for column in table.columns if column.name})
        if twice := [name for name in self if self.headings.count(name) > 1]:
            raise table.error(f"more than one column is named {listing(twice)}")

    def take(self, name: str) -> Column | None:
        return self.pop(find_named(name, list(self)) or "", None)

    def need(self, name: str, option: str) -> Column:
        if column := self.take(name):
            return column
        among = listing(self.headings)
        raise self.table.error(f"no column {quote(name)} among {among}; see {option}")


def read_table(
    table: Table, named: Columns, options: ReadOptions
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each inspection, indexed by file and line; and the columns that are ratings."""
    rest = _Unread(table)
    bridge = rest.need(named.bridge or "bridge", "--bridge")
    is_heading = pc.equal(bridge.text(), bridge.name).to_numpy(zero_copy_only=False)
    table.keep(np.any([column.filled() for column in table.columns], axis=0) & ~is_heading)
    if (totals := _is_total(table.columns[0], bridge)).any():
        table.note("set aside # of totals", int(totals.argmax()), tally=(int(totals.sum()), "row"))
        table.keep(~totals)
    is_standard = nbi.DATE_HEADING in rest or bool(find_role("territory", list(rest)))
    found: dict[str, object] = {"bridge": _bridge_ids(bridge, rest)}
    is_nbi = nbi.DATE_HEADING in rest
    mark = options.decimal or table.decimal
    measures = [column for name, column in rest.items() if not is_nbi or name in nbi.QUANTITIES]
    mark = mark or decimal_mark(table, measures)

    before = dict(rest)
    dated = [] if named.date else wide.take_dated_columns(table, rest, named.ratings)
    part = None if is_nbi else parts.column_of_components(rest)
    part = None if part and any(find_named(name, [part]) for name in named.ratings) else part
    # `--rating` names headings or, failing that, the parts that the rows are for.
    by_heading = not part or any(find_named(name, list(rest)) for name in named.ratings)
    # Its heading, such as "Name", must not give it another role.
    of_parts = {part: rest.pop(part)} if part else {}
    rated: list[str] = []
    if not dated:
        found |= read_dates(table, rest.need(named.date or "date", "--date"), options)
        ratings = _take_ratings(rest, named.ratings if by_heading else ())
        found |= {name: _categories(column.text()) for name, column in ratings.items()}
        rated = ["rating"] if "rating" in ratings else list(ratings)
        rated = list(named.ratings) if by_heading and named.ratings[1:] else rated
    for role in ("year_built", INTERVAL):
        if column := rest.take(role):
            found[role] = _covariate(table, column, mark)
    if title := rest.take("name"):
        found["name"] = _categories(pc.utf8_trim(title.text(), "' "))
    rest.update(of_parts)
    if dated and not named.ratings:
        used = [each.column for each in dated]
        spare = [c for n, c in before.items() if c not in used and wide.may_rate(n)]
        unused.refuse_look_alikes(table, used, spare, bridge, [each.rates for each in dated])
    elif not (dated or is_standard or (named.ratings and by_heading)):
        taken = {part, *(find_named(name, list(rest)) for name in named.keep)}
        _check_unused(table, ratings, [c for n, c in rest.items() if n not in taken], bridge)
    others = _covariates(table, rest, named, mark, is_nbi)

    index = pd.MultiIndex.from_product([[table.file], table.lines], names=["file", "line"])
    frame = pd.DataFrame(found | {n: v for n, v in others.items() if n not in found}, index)
    if dated:
        frame, rated = wide.lengthen(table, frame, dated, options)
    is_labelled = any(find_named(name, [each.label for each in dated]) for name in named.ratings)
    wanted = () if by_heading or is_labelled else named.ratings
    if part and rated == ["rating"] and parts.tells_rows_apart(frame, part):
        return parts.side_by_side(table, frame, part, wanted)
    if wanted and not dated:
        rest.need(wanted[0], "--rating")
    parts.check_one_row_each(table, frame, rated)
    return frame, rated


def _take_ratings(rest: _Unread, named: tuple[str, ...]) -> dict[str, Column]:
    """By component, or as `rating`. Components that are not asked for become covariates."""
    found = {name if named[1:] else "rating": rest.need(name, "--rating") for name in named}
    usual = {name: at for name in COMPONENTS if (at := find_role(name, list(rest)))}
    if len(usual) == 1 and find_role("rating", list(rest)):  # "Sub" alone may be anything
        usual = {name: at for name, at in usual.items() if name in simplify(at)}
    if not named and (not usual or "rating" in map(simplify, rest)):
        found["rating"] = rest.need("rating", "--rating")
    return found | {name: rest.pop(at) for name, at in usual.items() if name not in found}


def _check_unused(
    table: Table, ratings: dict[str, Column], others: list[Column], bridge: Column
) -> None:
    """A column that is headed "rating" is as good as named, so there a note is enough."""
    used = [ratings["rating"]] if "rating" in ratings else list(ratings.values())
    if simplify(used[0].name) == "rating":
        unread = unused.look_alikes(used, others, bridge)
    else:
        unused.refuse_look_alikes(table, used, others, bridge, list(ratings))
        unread = [column.name for column in others if may_rate_a_part(column.name)]
    if unread:
        advice = "if they are ratings, name every rating with --rating"
        table.note(f"the condition does not count {listing(unread)}; {advice}")


def _is_total(first: Column, bridge: Column) -> np.ndarray:
    labels, ids = first.text(), bridge.text()
    means = matches(labels, _MEAN) & matches(ids, "")
    return matches(labels, _TOTAL) | matches(ids, f"{_TOTAL}|{_MEAN}") | means


def _bridge_ids(bridge: Column, rest: _Unread) -> pd.Categorical:
    """US structure numbers are unique only within a state, so its code goes in front."""
    ids = pc.utf8_trim(bridge.text(), "' ")
    if territory := rest.take("territory"):
        if simplify(bridge.name).endswith("nbistructurenumber") and (
            at_the_time := rest.take("8 - Structure Number")
        ):
            ids = pc.if_else(pc.equal(ids, ""), pc.utf8_trim(at_the_time.text(), "' "), ids)
        written = territory.text().unique()
        codes = pa.array(map(state_code, written.to_pylist()), pa.string())
        states = codes.take(pc.index_in(territory.text(), written))
        ids = pc.if_else(pc.equal(ids, ""), "", pc.binary_join_element_wise(states, ids, "-"))
    return _categories(ids)


def _covariates(
    table: Table, rest: dict[str, Column], named: Columns, mark: DecimalMark, is_nbi: bool
) -> dict[str, object]:
    wanted = {name: rest[heading] for name in named.keep if (heading := find_named(name, [*rest]))}
    if is_nbi:
        wanted |= {name: rest[item] for item, name in nbi.QUANTITIES.items() if item in rest}
    else:
        wanted |= {name: column for name, column in rest.items() if column not in wanted.values()}
    found = {
        name: _covariate(table, column, mark, name in named.keep) for name, column in wanted.items()
    }
    for item, name in nbi.CODES.items():
        if is_nbi and item in rest:
            codes = _categories(pc.utf8_lpad(rest[item].text(), 2, "0"))
            found[name] = codes.rename_categories(lambda code: f"code {code}")
    return found


def _covariate(table: Table, column: Column, mark: DecimalMark, is_named: bool = False) -> object:
    """Numbers where they all are, otherwise text.

    A named column of numbers decides costs or ranks, so there a garbled one is an error.
    """
    if is_named and 2 * matches(column.text(), _NO_LETTERS).sum() > column.filled().sum():
        return read_numbers(table, column, mark)
    quiet = replace(table, notes=[])
    with suppress(InputError):
        numbers = read_numbers(quiet, column, mark, required=False)
        if numbers is not None and np.isfinite(numbers).sum() >= 0.8 * column.filled().sum():
            table.notes += quiet.notes
            return numbers
    return _categories(column.text())


def _categories(text: Cells) -> pd.Categorical:
    values = pd.Categorical(
        pc.if_else(pc.equal(text, ""), None, composed(text)).dictionary_encode().to_pandas()
    )
    return values.reorder_categories(values.categories.sort_values())
