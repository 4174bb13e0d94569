"""Readings as a logger gave them, in plain arrays."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from spanwatch.site.schema import Site


class Table(NamedTuple):
    instants: np.ndarray
    names: tuple[str, ...]
    values: np.ndarray  # row × name; NaN where there is none
    weights: np.ndarray | None = None  # how many readings each value stands for, if not one

    def rows(self, chosen: slice | np.ndarray) -> Self:
        weights = None if self.weights is None else self.weights[chosen]
        return type(self)(self.instants[chosen], self.names, self.values[chosen], weights)

    def between(self, start: int, end: int) -> Self:
        """From `start` up to `end`, of a table that is in order."""
        return self.rows(slice(*self.instants.searchsorted([start, end])))

    def columns(self, names: Sequence[str]) -> Self:
        """Those of these that it has."""
        place = {name: index for index, name in enumerate(self.names)}
        places = [place[name] for name in names if name in place]
        weights = None if self.weights is None else self.weights[:, places]
        kept = tuple(self.names[index] for index in places)
        return type(self)(self.instants, kept, self.values[:, places], weights)

    def of_site(self, site: Site) -> Self:
        """Only its measured channels, each with the readings of its former names."""
        if site.measured.issuperset(self.names):
            return self
        table = self.columns([name for name in self.names if name in site.measured])
        for old in self.names:
            if site.renamed.get(old) in site.measured:
                table = table._beside(self.columns([old])._replace(names=(site.renamed[old],)))
        return table

    def _beside(self, column: Self) -> Self:
        """With one more column on the same rows, or its values where this has none."""
        names = tuple(dict.fromkeys([*self.names, *column.names]))
        place, more = names.index(column.names[0]), ((0, 0), (0, len(names) - len(self.names)))
        values = np.pad(self.values, more, constant_values=np.nan)
        empty = np.isnan(values[:, place])
        values[empty, place] = column.values[empty, 0]
        if self.weights is None or column.weights is None:
            return type(self)(self.instants, names, values)
        weights = np.pad(self.weights, more, constant_values=1)
        weights[empty, place] = column.weights[empty, 0]
        return type(self)(self.instants, names, values, weights)
