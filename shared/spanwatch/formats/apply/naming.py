"""The channel of each sensor and quantity in a table."""

from collections import Counter
from collections.abc import Iterator
from copy import copy
from itertools import combinations
from typing import NamedTuple

from spanwatch.formats.names import Namer
from spanwatch.formats.table import Label, Origin
from spanwatch.formats.units import fold, split_unit

_MOST_OPTIONAL = 4  # parts of a name, whose every combination is looked for in the site


class Named(NamedTuple):
    channel: str
    origin: Origin  # what else is known of the sensor, and is not in that name
    unit: str


def name_channels(
    series: list[Origin], usual: list[bool], optional: list[bool], prefix: str, namer: Namer
) -> list[Named | None]:
    """Each series has the same kinds of label, of which the last is its quantity or its only id.

    A name is made of the `usual` labels. A site may have any of the `optional` ones in it or not,
    and the fullest name that it lists is taken. None is for a series that it does not list.
    """
    found: list[Named | None] = [None] * len(series)
    trying = copy(namer)
    trying.unknown = {}
    for used in _choices(optional) if namer.site else [usual]:
        if not (open_ := [index for index, each in enumerate(found) if each is None]):
            break
        headings = [_heading(series[index], used, prefix) for index in open_]
        for index, heading, channel in zip(open_, headings, trying.channels(headings), strict=True):
            if channel:
                rest = (label for label, kept in zip(series[index], used, strict=True) if not kept)
                found[index] = Named(channel, tuple(rest), split_unit(heading)[1])
    missing = (each for each, named in zip(series, found, strict=True) if not named)
    namer.unknown |= dict.fromkeys(_heading(each, usual, prefix) for each in missing)
    return found


def numbered(headings: list[str]) -> list[str]:
    """
    >>> numbered(["Temp [°C]", "RH", "Temp [°C]"])
    ['Temp [°C]', 'RH', 'Temp_2 [°C]']
    """
    uses, taken, result = Counter[str](), set(map(fold, headings)), []
    for heading in headings:
        name, unit = split_unit(heading)
        uses[new := heading] += 1
        while uses[heading] > 1 and fold(new) in taken:
            new = f"{name}_{uses[heading]}" + (f" [{unit}]" if unit else "")
            uses[heading] += fold(new) in taken
        taken.add(fold(new))
        result.append(new)
    return result


def _choices(optional: list[bool]) -> Iterator[list[bool]]:
    places = [index for index, each in enumerate(optional) if each][::-1]
    for size in range(len(free := places[:_MOST_OPTIONAL]), -1, -1):
        for kept in combinations(free, size):
            if any(used := [n in kept or not each for n, each in enumerate(optional)]):
                yield used


def _heading(labels: tuple[Label, ...], used: list[bool], prefix: str) -> str:
    texts = (label.text for label, kept in zip(labels, used, strict=True) if kept)
    return prefix + "_".join(filter(None, texts))
