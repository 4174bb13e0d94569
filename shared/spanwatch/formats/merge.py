"""Blocks of readings from any number of files, merged by time and by channel."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from spanwatch.errors import InputError
from spanwatch.formats.columns import Block
from spanwatch.formats.strays import find_strays
from spanwatch.formats.table import check_shape, count, quote
from spanwatch.formats.units import fold, known_unit
from spanwatch.site import Site


@dataclass(frozen=True)
class Readings:
    frame: pd.DataFrame  # raw float64 values by channel, on a sorted UTC index named "time"
    units: dict[str, str]  # those that the files state
    notes: list[str]  # sentences for the user: what was set aside, left out or assumed


def merge(blocks: list[Block], site: Site | None) -> Readings:
    units, notes = _units(blocks, site)
    times = np.unique(np.concatenate([block.times for block in blocks]))
    stray = find_strays(times)
    positions = [np.searchsorted(times, block.times) for block in blocks]
    notes += _stray_notes(blocks, [stray[each] for each in positions])

    holders: dict[str, list[int]] = {}
    for index, block in enumerate(blocks):
        for name in block.values:
            holders.setdefault(name, []).append(index)
    names = [name for name in site.channels if name in holders] if site else list(holders)
    check_shape("the files together", len(times), len(names))

    grid = np.full((len(names), len(times)), np.nan)
    repeats, conflicts, example = 0, 0, ""
    for name, column in zip(names, grid, strict=True):
        values = np.concatenate([blocks[index].values.pop(name) for index in holders[name]])
        rows = np.concatenate([positions[index] for index in holders[name]])
        known = ~np.isnan(values) & ~stray[rows]
        values, rows = values[known], rows[known]
        column[rows[::-1]] = values[::-1]  # the last assignment stays, so the first value wins
        repeats += len(values) - int((~np.isnan(column)).sum())
        differing = rows[column[rows] != values]
        conflicts += len(differing)
        if len(differing) and not example:
            example = f", such as {quote(name)} at {pd.Timestamp(times[differing[0]])} UTC"
    if repeats:
        notes.append(
            f"Dropped {count(repeats, 'value')} whose channel and time had been read already: "
            f"the first is kept. {conflicts:,} differed from it{example}."
        )

    index_ = pd.DatetimeIndex(times, name="time").tz_localize("UTC")
    frame = pd.DataFrame(grid.T, index_, names, copy=False)
    return Readings(frame[~stray] if stray.any() else frame, units, notes)


def _stray_notes(blocks: list[Block], strays: list[np.ndarray]) -> Iterator[str]:
    found: dict[str, list[tuple[int, str, np.datetime64]]] = {}
    for block, rows in zip(blocks, strays, strict=True):
        for line, time in zip(block.lines[rows], block.times[rows], strict=True):
            found.setdefault(block.file, []).append((line, block.line_word, time))
    for file, places in found.items():
        line, word, time = min(places)
        yield (
            f"{file}, {word} {line}: set aside {count(len(set(places)), 'row')} dated far from "
            f"the rest, such as {time.astype('datetime64[D]')} UTC; check the logger's clock."
        )


def _units(blocks: list[Block], site: Site | None) -> tuple[dict[str, str], list[str]]:
    """Each channel's unit, checked against the other files and the site file."""
    claims: dict[str, tuple[str, str]] = {}  # a channel's unit, and who says so
    for name, channel in site.channels.items() if site else ():
        if channel.unit and (channel.scale, channel.offset) == (1, 0):  # else it is converted
            claims[name] = channel.unit, "the site file"
    units, notes = {}, []
    for block in blocks:
        for name, unit in block.units.items():
            if not unit:
                continue
            units[name] = unit
            other, source = claims.setdefault(name, (unit, block.file))
            if fold(known_unit(unit) or unit) != fold(known_unit(other) or other):
                remark = (
                    f"{block.file}, column {quote(name)}: its unit is {quote(unit)}, "
                    f"but {quote(other)} in {source}"
                )
                if known_unit(unit) and known_unit(other):
                    raise InputError(remark)
                notes.append(f"{remark}; check that they are the same.")
    return units, notes
