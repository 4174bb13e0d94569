"""Values that the models are not given, and that must meet their limits all the same."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from spanwatch.formats import merge
from spanwatch.formats.merge import Rows
from spanwatch.site.schema import Channel, Site

Cause = Literal["repeat", "clock", "future", "garbled"]
DOUBTS: dict[Cause, str] = {
    "repeat": "another value came for the same time",
    "clock": "its date is not believable, so the logger's clock may be wrong",
    "future": "it is dated in the future, so the logger's clock may be wrong",
    "garbled": "it came with data that could not be used",
}


class Doubted(NamedTuple):
    frame: pd.DataFrame  # raw values, on UTC times that may repeat but do not fall
    cause: Cause

    @property
    def doubt(self) -> str:
        """Completes "This reading is in doubt: …"."""
        return DOUBTS[self.cause]


def limit_inputs(site: Site) -> set[str]:
    """The channels that have limits, and those that these are calculated from."""
    return set().union(*(site.rests_on[name] for name in _limited(site)))


def later_values(parts: list[Rows], site: Site) -> Iterator[pd.DataFrame]:
    """The values that differ from the first one for their channel and time."""
    cells = _cells(parts, site)
    first = cells[cells["turn"] == 0]
    later = cells[cells["value"] != cells.groupby(["time", "column"])["value"].transform("first")]
    return _frames(pd.concat([later, *_other_inputs(later, first, site)]), site)


def all_values(parts: list[Rows], site: Site) -> Iterator[pd.DataFrame]:
    return _frames(_cells(parts, site), site)


def _limited(site: Site) -> list[str]:
    return [name for name, channel in site.channels.items() if _has_limits(channel)]


def _has_limits(channel: Channel) -> bool:
    levels = channel.amber, channel.red
    return any(limit is not None for each in levels for limit in (each.high, each.low, each.rate))


def _cells(parts: list[Rows], site: Site) -> pd.DataFrame:
    """Each value that a limit rests on. Its `turn` counts those before it in the same place."""
    wanted, found = limit_inputs(site), []
    for times, names, values in parts:
        places = np.array([site.index[name] if name in wanted else -1 for name in names], int)
        rows, columns = np.nonzero(~np.isnan(values) & (places >= 0))
        found.append((times[rows], places[columns], values[rows, columns]))
    arrays = map(np.concatenate, zip(*found, strict=True))
    cells = pd.DataFrame(dict(zip(("time", "column", "value"), arrays, strict=True)))
    return cells.assign(turn=cells.groupby(["time", "column"]).cumcount())


def _other_inputs(later: pd.DataFrame, first: pd.DataFrame, site: Site) -> Iterator[pd.DataFrame]:
    """A formula can be worked out from a later value only with its other inputs beside it."""
    for name in site.formulas.keys() & _limited(site):
        inputs = [site.index[each] for each in site.rests_on[name]]
        rows = later.loc[later["column"].isin(inputs), ["time", "turn"]].drop_duplicates()
        yield rows.merge(first[first["column"].isin(inputs)].drop(columns="turn"), on="time")


def _frames(cells: pd.DataFrame, site: Site) -> Iterator[pd.DataFrame]:
    """A row for each time and turn."""
    cells = cells.drop_duplicates(["time", "turn", "column"]).sort_values(["time", "turn"])
    rows = cells.groupby(["time", "turn"]).ngroup()
    size = max(merge.FRAME_CELLS // max(cells["column"].nunique(), 1), 1)
    for _, some in cells.groupby(rows // size):
        table = some.pivot(index=["time", "turn"], columns="column", values="value")
        times = table.index.get_level_values("time").to_numpy()
        yield merge.frame_at(times, [site.names[int(n)] for n in table.columns], table.to_numpy())
