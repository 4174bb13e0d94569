"""What can be read and is probably a mistake all the same, for a person to look at."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from spanwatch.condition.ids import lookalikes
from spanwatch.condition.inventory import OVERALL, Inventory
from spanwatch.condition.scales import Scale
from spanwatch.formats.table import quote
from spanwatch.site.wording import counted

_ENOUGH_RATINGS, _ENOUGH_RISES = 10, 5  # to doubt the scale
_FIVE_GRADES = 5  # as most other scales have


class Doubt(NamedTuple):
    row: int  # of the inventory's table
    words: str


def doubtful_rows(inventory: Inventory) -> list[Doubt]:
    return sorted(_built_later(inventory) + _beyond_the_bands(inventory))


def doubtful_id(bridge: str, other: str) -> str:
    return f"{quote(bridge)} looks like {quote(other)}, and counts as another bridge"


def doubtful_scale(table: pd.DataFrame, components: Sequence[str], scale: Scale) -> str | None:
    """Grades 1 to 5 of any other scale are also NBI ratings, and nearly all Poor."""
    if scale.name != "nbi":
        return None
    read = [scale.read(table[name]) for name in components]
    rated = sum(int((values >= 0).sum()) for values, _ in read)
    if rated < _ENOUGH_RATINGS or any((wrong | (v > _FIVE_GRADES)).any() for v, wrong in read):
        return None
    return (
        f"no rating is above {_FIVE_GRADES}, but on the scale nbi 9 is best and 4 is Poor; "
        "say which scale it is with --scale, such as grades:1,2,3,4 (best first), dnit or nbi"
    )


def doubtful_direction(inventory: Inventory) -> str | None:
    history = inventory.history()
    steps = history.steps()
    change = history.value[steps.end] - history.value[steps.start]
    rises, falls = int((change > 0).sum()), int((change < 0).sum())
    if rises < max(_ENOUGH_RISES, 3 * falls):
        return None
    return (
        f"on the scale {inventory.scale.name}, ratings improve {rises:,} times and worsen "
        f"{counted(falls, 'time')}; if the other end is best, turn --scale round"
    )


def doubt_notes(inventory: Inventory) -> list[str]:
    """Each kind of doubt once, with its first case."""
    found = [doubtful_direction(inventory)]
    if alike := lookalikes(map(str, inventory.names)):
        found.append(doubtful_id(*alike[0]) + _others(len(alike), "id"))
    for rows in filter(None, (_built_later(inventory), _beyond_the_bands(inventory))):
        bridge = quote(inventory.names[inventory.bridge[rows[0].row]])
        found.append(f"bridge {bridge}: {rows[0].words}{_others(len(rows), 'row')}")
    return [f"Check this: {each}." for each in found if each]


def _others(count: int, noun: str) -> str:
    return f" (and {counted(count - 1, f'more such {noun}')})" if count > 1 else ""


def _built_later(inventory: Inventory) -> list[Doubt]:
    if not len(rows := np.flatnonzero(inventory.built_later)):
        return []
    years = pd.to_numeric(inventory.table["year_built"].iloc[rows])
    outcomes = np.where(
        np.isin(rows, inventory.order),
        "the year is ignored, so that this latest rating counts",
        "its rating is left out of the forecast, as an earlier structure's",
    )
    return [
        Doubt(int(row), f"year_built {year:g} is after the inspection; {outcome}")
        for row, year, outcome in zip(rows, years, outcomes, strict=True)
    ]


def _beyond_the_bands(inventory: Inventory) -> list[Doubt]:
    top, order = inventory.scale.likely_top, inventory.order
    parts = [name for name in inventory.ratings if name != OVERALL] or [OVERALL]
    highest = np.fmax.reduce([np.abs(inventory.ratings[name][order]) for name in parts])
    return [
        Doubt(int(row), f"an index of {value:g} is above {top:g}, and far beyond the scale's bands")
        for row, value in zip(order[highest > top], highest[highest > top], strict=True)
    ]
