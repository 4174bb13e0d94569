"""One table's cells as bridges, dates, ratings and covariates."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from spanwatch.common.errors import InputError
from spanwatch.condition.inventory import COMPONENTS
from spanwatch.condition.reading import nbi
from spanwatch.condition.reading.headings import Columns, find_named, find_role, is_year, simplify
from spanwatch.formats import ReadOptions
from spanwatch.formats.numbers import decimal_mark, read_numbers
from spanwatch.formats.options import DecimalMark
from spanwatch.formats.table import Cells, Column, Table, composed, listing, matches, quote
from spanwatch.formats.times import read_times

_NO_DATE = r"|n/?a|nan|nat|null|none|unknown|-+"
_TOTAL = r"(?:grand |sub-?)?totals?:?|sum|summe|gesamt"
_MEAN = "average|mean"  # which may also be a rating
_NO_LETTERS = r"\PL*\d\PL*"
_PARTIAL_DATES = {r"\d{4}-\d\d": "%Y-%m", r"\d\d?/\d{4}": "%m/%Y", r"[a-z]+ \d{4}": "%B %Y"}
_HINDSIGHT = ("current", "last", "latest")  # in a wide table these describe today, not each year


def read_table(table: Table, named: Columns, options: ReadOptions) -> pd.DataFrame:
    """A row for each inspection, indexed by file and line."""
    headings = [column.name for column in table.columns if column.name]
    if twice := [name for name in dict.fromkeys(headings) if headings.count(name) > 1]:
        raise table.error(f"more than one column is named {listing(twice)}")
    rest = {column.name: column for column in table.columns if column.name}

    def take(name: str) -> Column | None:
        return rest.pop(find_named(name, list(rest)) or "", None)

    def need(name: str, option: str) -> Column:
        if column := take(name):
            return column
        raise table.error(f"no column {quote(name)} among {listing(headings)}; see {option}")

    bridge = need(named.bridge or "bridge", "--bridge")
    is_heading = pc.equal(bridge.text(), bridge.name).to_numpy(zero_copy_only=False)
    table.keep(np.any([column.filled() for column in table.columns], axis=0) & ~is_heading)
    if (totals := _is_total(table.columns[0], bridge)).any():
        table.note("set aside # of totals", int(totals.argmax()), tally=(int(totals.sum()), "row"))
        table.keep(~totals)
    found: dict[str, object] = {"bridge": _bridge_ids(bridge, take("territory"))}
    is_nbi = nbi.DATE_HEADING in headings
    mark = options.decimal or table.decimal
    measures = [column for name, column in rest.items() if not is_nbi or name in nbi.QUANTITIES]
    mark = mark or decimal_mark(table, measures)

    years = [rest.pop(name) for name in headings if is_year(name) and not named.date]
    if years:
        _drop_hindsight(table, rest)
    else:
        found["date"] = _read_dates(table, need(named.date or "date", "--date"), options)
        for name in named.ratings:
            role = name if len(named.ratings) > 1 else "rating"
            found[role] = _categories(need(name, "--rating").text())
        rated = [name for name in COMPONENTS if name not in found and find_role(name, list(rest))]
        if not named.ratings and (not rated or "rating" in map(simplify, rest)):
            found["rating"] = _categories(need("rating", "--rating").text())
        found |= {name: _categories(need(name, "--rating").text()) for name in rated}
    if built := take("year_built"):
        found["year_built"] = _covariate(table, built, mark)
    if title := take("name"):
        found["name"] = _categories(pc.utf8_trim(title.text(), "' "))
    others = _covariates(table, rest, named, mark, is_nbi)

    index = pd.MultiIndex.from_product([[table.file], table.lines], names=["file", "line"])
    frame = pd.DataFrame(found | {n: v for n, v in others.items() if n not in found}, index)
    return _lengthen(frame, years) if years else frame


def _is_total(first: Column, bridge: Column) -> np.ndarray:
    labels, ids = first.text(), bridge.text()
    means = matches(labels, _MEAN) & matches(ids, "")
    return matches(labels, _TOTAL) | matches(ids, f"{_TOTAL}|{_MEAN}") | means


def _bridge_ids(bridge: Column, territory: Column | None) -> pd.Categorical:
    """US structure numbers are unique only within a state, so its code goes in front."""
    ids = pc.utf8_trim(bridge.text(), "' ")
    if territory:
        prefixed = pc.binary_join_element_wise(pc.utf8_lpad(territory.text(), 2, "0"), ids, "-")
        ids = pc.if_else(pc.equal(ids, ""), "", prefixed)
    return _categories(ids)


def _read_dates(table: Table, column: Column, options: ReadOptions) -> np.ndarray:
    text = column.text()
    if column.name == nbi.DATE_HEADING:
        return nbi.inspection_months(text.to_pandas())
    dates = np.full(len(text), "NaT", "datetime64[s]")
    open_rows = ~matches(text, _NO_DATE)
    if (rows := matches(text, r"(?:19|20)\d\d(?:[.,]0+)?")).any():
        years = pc.utf8_slice_codeunits(text.filter(rows), 0, 4).cast("int64").to_numpy()
        dates[rows] = (12 * (years - 1970) + 6).astype("datetime64[M]")
        open_rows &= ~rows
    for pattern, layout in _PARTIAL_DATES.items():
        if (rows := matches(text, pattern)).any():
            dates[rows] = pd.to_datetime(
                text.filter(rows).to_pandas(), format=layout, errors="coerce"
            )
            open_rows &= np.isnat(dates)
    if open_rows.any():
        dated = Column(column.name, column.cells.filter(open_rows))
        part = replace(table, lines=table.lines[open_rows])
        dates[open_rows] = read_times(part, dated, options.date_order).clock
    return dates


def _drop_hindsight(table: Table, rest: dict[str, Column]) -> None:
    """Columns that were filled in later would hand the future to the models."""
    dropped = [name for name in rest if simplify(name).startswith(_HINDSIGHT)]
    if rating := find_role("rating", list(rest)):
        dropped.append(rating)
    for name in dropped:
        rest.pop(name, None)
    if dropped:
        table.note(f"left out {listing(dropped)}, which earlier inspectors could not have known")


def _lengthen(frame: pd.DataFrame, years: list[Column]) -> pd.DataFrame:
    """A row for each year's rating. A bridge without any keeps one row, to be accounted for."""
    ratings = np.column_stack([year.text().to_numpy(zero_copy_only=False) for year in years])
    kept = ratings != ""
    kept[:, 0] |= ~kept.any(1)
    row, year = np.nonzero(kept)
    dates = pd.to_datetime([f"{each.name[:4]}-07-01" for each in years])
    return frame.iloc[row].assign(date=dates[year], rating=pd.Categorical(ratings[row, year]))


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
