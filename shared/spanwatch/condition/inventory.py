"""A table of inspections, checked and put in order, with the reason for every row left out."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.condition.history import History
from spanwatch.condition.scales import Scale, blanks
from spanwatch.formats.table import listing, quote

COMPONENTS = ("deck", "superstructure", "substructure", "culvert")
OVERALL = "overall"  # a bridge's only rating, or the lowest of its components
INTERVAL = "interval_months"  # the column with a bridge's own legal interval
MAX_ROWS = 30_000_000
FIRST_YEAR, LAST_YEAR = 1900, 2200
SAME_INSPECTION_DAYS = 15

_SAME_INSPECTION_YEARS = (SAME_INSPECTION_DAYS - 0.5) / 365.25
_NO_BRIDGE, _NO_DATE, _UNRATED = "no bridge id", "no date", "not rated"
_BEFORE_BUILT = "dated before the structure was built"
_FUTURE = "dated in the future"
_REPEATED = "repeated or corrected by another row"
_REASONS = ["", _NO_BRIDGE, _NO_DATE, _UNRATED, _FUTURE, _BEFORE_BUILT, _REPEATED]


@dataclass(frozen=True)
class Inventory:
    table: pd.DataFrame  # as given
    scale: Scale
    names: pd.Index  # of the bridges, by number
    bridge: np.ndarray  # this and the next four have a value for each row of the table
    time: np.ndarray
    built: np.ndarray
    built_later: np.ndarray  # whether `year_built` is after the date
    ratings: dict[str, np.ndarray]  # by component, and overall; a blank one is as it last was
    order: np.ndarray  # the rows that are used, by bridge and time
    left_out: pd.DataFrame  # bridge, date and reason, under the table's own index

    def history(self, component: str = OVERALL) -> History:
        rows = self.order[~np.isnan(self.ratings[component][self.order])]
        bridge, time, built = self.bridge[rows], self.time[rows], self.built[rows]
        value, is_new = self.ratings[component][rows], _is_new(bridge, time, built)
        return History(bridge, time, self.scale.levels(value), value, is_new, rows)


def take_inventory(
    table: pd.DataFrame, scale: Scale, components: list[str], this_year: int = LAST_YEAR
) -> Inventory:
    if absent := [name for name in ("bridge", "date", *components) if name not in table]:
        found = listing(list(map(str, table.columns)))
        raise InputError(f"inspections: no column {listing(absent)} among {found}")
    if not table.columns.is_unique:
        raise InputError("inspections: two columns have the same name")
    if len(table) > MAX_ROWS:
        raise InputError(f"inspections: {len(table):,} rows are more than {MAX_ROWS:,}")

    time, built = read_times(table), _read_year_built(table)
    bridge, names = pd.factorize(table["bridge"], sort=True)
    unnamed = np.append(names.astype(str).str.strip() == "", True)[bridge]
    placed = ~unnamed & ~np.isnan(time)
    ratings = {name: read_ratings(table, name, scale, placed) for name in components}
    unrated = np.isnan(np.fmin.reduce(list(ratings.values())))

    faults = [unnamed, np.isnan(time), unrated, time > this_year + 1]
    reason = np.select(faults, list(np.arange(1, len(faults) + 1, dtype=np.int8)), np.int8(0))
    order = np.flatnonzero(reason == 0).astype(np.int32)
    order = order[np.lexsort((time[order], bridge[order]))]  # stable, so a later row corrects

    # Such a row is of an earlier structure, but a mistyped year must not hide the latest rating.
    built_later = (time + 0.01 < built) & (reason == 0)
    built[built_later] = np.nan
    is_latest = np.diff(bridge[order], append=-1) != 0
    reason[order[built_later[order] & ~is_latest]] = _REASONS.index(_BEFORE_BUILT)
    if len(components) > 1:
        _carry_blanks(table, ratings, order, _is_new(bridge[order], time[order], built[order]))
    lowest = np.fmin.reduce(list(ratings.values()))
    ratings = {OVERALL: lowest} | (ratings if len(components) > 1 else {})

    order = order[reason[order] == 0]
    repeated = (np.diff(bridge[order]) == 0) & (np.diff(time[order]) < _SAME_INSPECTION_YEARS)
    reason[order[:-1][repeated]] = _REASONS.index(_REPEATED)
    order = order[reason[order] == 0]

    left_out = table.loc[reason > 0, ["bridge", "date"]]
    left_out["reason"] = pd.Categorical.from_codes(reason[reason > 0], pd.Index(_REASONS))
    if not len(order):
        why = "; ".join(left_out["reason"].unique())
        raise InputError(f"inspections: no row can be used ({why or 'the table is empty'})")
    names, bridge = pd.Index(np.asarray(names)), bridge.astype(np.int32)
    return Inventory(
        table, scale, names, bridge, time, built, built_later, ratings, order, left_out
    )


def _is_new(bridge: np.ndarray, time: np.ndarray, built: np.ndarray) -> np.ndarray:
    """Of rows in order, the first of each bridge and of each replacement."""
    is_new = np.diff(bridge, prepend=-1) != 0
    # A year of construction that merely moves is a correction, not a new structure.
    is_new[1:] |= (built[1:] > built[:-1]) & (built[1:] > time[:-1] - 5)
    return is_new


def _carry_blanks(
    table: pd.DataFrame, ratings: dict[str, np.ndarray], order: np.ndarray, is_new: np.ndarray
) -> None:
    """Give a blank component its last rating, so that a look at the deck hides no Poor pier.

    That ends at an `N`, at a replacement, and where a bridge is reclassed as a culvert or back.
    """
    rated = {name: ~np.isnan(values[order]) for name, values in ratings.items()}
    if (is_culvert := rated.get("culvert")) is not None:
        is_bridge = np.any([each for name, each in rated.items() if name != "culvert"], axis=0)
        is_new[1:] |= (is_culvert[1:] != is_culvert[:-1]) & (is_bridge[1:] != is_bridge[:-1])
    for name, values in ratings.items():
        values[order] = values[order[last_where(~blanks(table[name])[order] | is_new)]]


def last_where(marks: np.ndarray) -> np.ndarray:
    """For each position, the nearest one at or above it that is marked."""
    return np.maximum.accumulate(np.where(marks, np.arange(len(marks), dtype=np.int32), 0))


def to_years(dates: np.ndarray) -> np.ndarray:
    return 1970 + (dates - np.datetime64("1970-01-01")) / np.timedelta64(1, "D") / 365.25


def to_dates(years: np.ndarray) -> np.ndarray:
    return np.round((years - 1970) * 365.25).astype("datetime64[D]").astype("datetime64[us]")


def read_ratings(table: pd.DataFrame, column: str, scale: Scale, placed: np.ndarray) -> np.ndarray:
    values, wrong = scale.read(table[column])
    _refuse(table, column, wrong & placed, f"{scale.refusal}; see --scale")
    return values


def read_times(table: pd.DataFrame) -> np.ndarray:
    """A bare year stands for its middle."""
    codes, distinct = pd.factorize(table["date"])
    if not isinstance(distinct, pd.DatetimeIndex):
        distinct = distinct.astype(str).str.replace(r"^(\d{4})(?:\.0)?$", r"\1-07-01", regex=True)
    dates = pd.to_datetime(distinct, format="ISO8601", errors="coerce", utc=True)
    years = to_years(dates.tz_localize(None).to_numpy("datetime64[D]"))
    time = np.append(years, np.nan)[codes]
    wrong = (codes >= 0) & ~((time > FIRST_YEAR) & (time < LAST_YEAR))
    _refuse(table, "date", wrong, f"is not a date like 2024-01-31, in {FIRST_YEAR}–{LAST_YEAR}")
    return time


def _read_year_built(table: pd.DataFrame) -> np.ndarray:
    if "year_built" not in table:
        return np.full(len(table), np.nan, np.float32)
    built = pd.to_numeric(table["year_built"], errors="coerce").to_numpy(
        np.float32, na_value=np.nan
    )
    return np.where((built > 1000) & (built < LAST_YEAR), built, np.nan)  # 0 and 9999 mean unknown


def _refuse(table: pd.DataFrame, column: str, wrong: np.ndarray, cause: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        label = table.index[row]
        from_file = table.index.names == ["file", "line"]
        place = f"{label[0]}, line {label[1]}" if from_file else f"inspections, row {label}"
        cell = quote(table[column].iloc[row])
        raise InputError(f"{place}, column {quote(column)}: {cell} {cause}")
