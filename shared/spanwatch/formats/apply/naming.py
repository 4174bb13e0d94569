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
    is_known: bool  # if not, the site lacks it, and this is the name that its channel would have


def name_channels(
    series: list[Origin], usual: list[bool], optional: list[bool], prefix: str, namer: Namer
) -> list[Named]:
    """Each series has the same kinds of label, of which the last is its quantity or its only id.

    A name is made of the `usual` labels. A site may have any of the `optional` ones in it or not,
    and the fullest name that it lists is taken. Those that it lacks are named as the others are.
    """
    found: dict[int, Named] = {}

    def name_the_rest(used: list[bool], by: Namer, is_known: bool) -> list[str]:
        rest = [index for index in range(len(series)) if index not in found]
        headings = [_heading(series[index], used, prefix) for index in rest]
        for index, heading, channel in zip(rest, headings, by.channels(headings), strict=True):
            if channel is not None:
                origin = (each for each, kept in zip(series[index], used, strict=True) if not kept)
                found[index] = Named(channel, tuple(origin), split_unit(heading)[1], is_known)
        return headings

    trying = copy(namer)
    trying.unknown = {}
    for used in _choices(optional) if namer.site else [usual]:
        if (before := len(found)) < len(series):
            name_the_rest(used, trying, is_known=True)
        if len(found) > before:
            usual = [one or other for one, other in zip(usual, used, strict=True)]
    namer.unknown |= dict.fromkeys(name_the_rest(usual, Namer(None), is_known=False))
    return [found[index] for index in range(len(series))]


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
