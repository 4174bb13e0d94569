"""What rows show of a column that might name their sensors.

| Sign | The column's labels |
|---|---|
| varies, recurs | Differ between rows; come again and again |
| resolves | Tell apart rows that have the same time |
| turns, restarts | Take turns; or follow each other, each starting again in time |
| steps | Go with values that differ far more between labels than within one |
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from spanwatch.formats.numbers import evident_mark, read_numbers
from spanwatch.formats.table import Column, Garbled, Table
from spanwatch.formats.units import known_unit
from spanwatch.formats.vocabulary import is_counter, roles

_JUDGED_ROWS = 200_000  # of a piece
_CYCLED = 66  # rows, for two rounds of a 32-channel multiplexer
_STEP = 5  # times more that values change between two sensors than within one
_NUMERIC = re.compile(r"[<>(+−-]? ?[.,]?\d.*|nan|n/?a|[+-]?inf|null|-+", re.IGNORECASE)


def is_named(column: Column) -> bool:
    return bool(roles(column.name) & {"key", "place"})


def is_worded(column: Column) -> bool:
    return column.is_text and column.is_mostly(lambda cell: not _NUMERIC.fullmatch(cell))


def holds_units(column: Column) -> bool:
    """A "unit" may as well be a logger."""
    return "unit" in roles(column.name) and any(map(known_unit, column.sample()))


def cycles(column: Column) -> bool:
    """Whether its first cells are a few whole numbers, again and again in the same order."""
    first = column.cells[:_CYCLED].to_pylist()
    period = len(set(first))
    is_cycle = 2 <= period <= len(first) / 2 and first[period:] == first[:-period]
    return is_cycle and all(re.fullmatch(r"\d+(?:\.0)?", str(cell)) for cell in first[:period])


@dataclass
class Signs:
    """What a piece's rows show of a column that might name their sensors."""

    table: Table
    times: np.ndarray

    def repeats(self, ids: list[Column]) -> int:
        """How many rows have the time and the ids of an earlier one."""
        if not ids and self._is_rising:
            return 0
        key = tuple(column.name for column in ids)
        if key not in self._repeats:
            self._repeats[key] = int(self._frame(ids).duplicated().sum())
        return self._repeats[key]

    def of(self, ids: list[Column], column: Column, is_hinted: bool) -> set[str]:
        rows = self._frame(ids).assign(label=_codes(column))
        count = rows["label"].nunique()
        group = rows.groupby([c for c in rows if c not in ("time", "label")]).ngroup()
        if rows.groupby(group)["label"].nunique().max() < 2:
            return set()
        is_one_time = rows["time"].nunique() == 1
        recurs = 2 * count <= len(rows)
        signs = {"varies", "recurs"} if recurs else {"varies"} if len(rows) <= 20 else set()
        fewer = self.repeats(ids) - int(rows.duplicated().sum())
        if is_hinted:
            resolves = 5 * fewer >= len(rows) and (recurs or is_one_time)
        else:  # any measurement differs between two rows, but is not the same few each time
            most = rows.groupby([group, "time"]).size().max()
            resolves = fewer == self.repeats(ids) >= len(rows) / 4 and recurs and count == most
        if resolves:
            return signs | {"resolves"}
        if not recurs or not (is_hinted or cycles(column)):
            return signs
        patterns = set(self._patterns(rows[group == group.mode()[0]], column))
        return signs | patterns if is_hinted or "steps" in patterns else signs

    def counts(self, column: Column) -> bool:
        """Whether it rises evenly among rows of one time, and starts again with the next time."""
        if 2 * self.repeats([]) < len(self.times[:_JUDGED_ROWS]):
            return False
        if (values := self._numbers(column)) is None:
            return False
        is_same, steps = np.diff(self.times) == np.timedelta64(0), np.diff(values)
        within = steps[is_same]
        is_even = len(within) > 1 and within.min() > 0 and np.ptp(within) < 0.05 * within.min()
        return bool(is_even and (steps[~is_same] < 0).all())

    def _patterns(self, rows: pd.DataFrame, column: Column) -> Iterator[str]:
        """Sensors take turns, or each starts again in time, and their values differ."""
        steps, changes = np.sign(np.diff(rows["time"])), np.diff(rows["label"]) != 0
        if not changes.any() or (changes.all() and rows["label"].nunique() == len(rows)):
            return
        forward = np.sign(steps[~changes].sum())
        if forward and (steps[changes] == -forward).mean() > 0.5:
            yield "restarts"
        labels = rows.sort_values("time", kind="stable")["label"]
        pairs = pd.DataFrame({"this": labels, "next": labels.shift(-1)})[:-1]
        usual = pairs[pairs["this"] != pairs["next"]].value_counts().groupby("this").max().sum()
        if usual >= 0.8 * len(pairs):
            yield "turns"
        across = labels.diff().fillna(0) != 0
        is_often = across.sum() >= 3  # if not, the step must stand out from every other change
        for values in self._values(column):
            own = values[labels.index]
            within = own.groupby(labels).diff().abs()
            usual = within.median() if is_often else _STEP * within.max()
            if own.diff().abs()[across].median() > _STEP * usual and (is_often or usual):
                yield "steps"

    def _values(self, but: Column) -> Iterator[pd.Series]:
        columns = [c for c in self.table.columns if c is not but and not is_worded(c)]
        for column in [c for c in columns if not is_counter(c.name) and not is_named(c)][:5]:
            if (values := self._numbers(column)) is not None and np.isfinite(values).any():
                yield pd.Series(np.where(np.isfinite(values), values, np.nan))

    def _numbers(self, column: Column) -> np.ndarray | None:
        quiet = replace(self.table, notes=[], garbled=Garbled())
        mark = self.table.decimal or evident_mark([column]) or "point"
        return read_numbers(quiet, column, mark, required=False)

    def _frame(self, ids: list[Column]) -> pd.DataFrame:
        codes = {f"id {number}": _codes(column) for number, column in enumerate(ids)}
        return pd.DataFrame({"time": self.times[:_JUDGED_ROWS].view(np.int64), "all": 0, **codes})

    @cached_property
    def _repeats(self) -> dict[tuple[str, ...], int]:
        return {}

    @cached_property
    def _is_rising(self) -> bool:
        return bool((self.times[1:] > self.times[:-1]).all())


def _codes(column: Column) -> np.ndarray:
    return pd.factorize(column.cells[:_JUDGED_ROWS].to_pandas(), use_na_sentinel=False)[0]
