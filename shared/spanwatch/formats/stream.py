"""What the reader gives: the readings of all files in the order of time, whole or in frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.formats.doubts import Doubted, all_values, later_values, limit_inputs
from spanwatch.formats.merge import Merger
from spanwatch.formats.notes import tidied
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.shelf import Part, Shelf, Span, Stored
from spanwatch.formats.strays import believable_spans, may_have_strays, within_calendar
from spanwatch.formats.table import check_shape, listing, quote
from spanwatch.formats.tables import TableReader
from spanwatch.formats.units import known_unit, unit_key
from spanwatch.site.layout import Layout
from spanwatch.site.schema import Site
from spanwatch.site.wording import counted

SAMPLE_VALUES = 10_000_000


@dataclass(frozen=True)
class Readings:
    frame: pd.DataFrame  # raw float64 values by channel, on a sorted UTC index named "time"
    units: dict[str, str]  # those that the files state
    notes: list[str]  # sentences for the user: what was set aside, left out or assumed
    layouts: tuple[Layout, ...] = ()  # of the tables, as declared and guessed


class Stream:
    """Iterate over it, as often as need be, for frames like `Readings.frame` that follow on."""

    def __init__(self, shelf: Shelf, reader: TableReader, options: ReadOptions) -> None:
        namer, notes, self.layouts = reader.namer, reader.notes, tuple(reader.layouts)
        self._shelf, found = shelf, dict.fromkeys(shelf.channels())
        self._site, self._most_cells = namer.site, options.most_cells
        self.names = [name for name in namer.measured if name in found] or list(found)
        check_shape("the files together", 0, len(self.names))
        self.units, unit_notes = _units(shelf.blocks, found, namer.site, options.lenient)
        self._spans = [shelf.span()]
        if may_have_strays(shelf.span()):
            self._spans = believable_spans(self.times())
        if not self._spans:
            raise InputError(f"{shelf.blocks[0].file}: no time is between the years 1900 and 2200")
        self._file_notes = tidied(
            [*notes, *shelf.remark_notes(), *unit_notes, *self._stray_notes()]
        )
        self._repeat_notes: list[str] = []
        self._may_conflict = True  # until a pass over the frames has found otherwise
        self._site_notes = _site_notes(reader, found)
        self.share_done = 0.0  # of the frames, in the latest pass over them

    @property
    def notes(self) -> list[str]:
        """Repeated values are counted only once every frame has been taken."""
        return self._file_notes + self._repeat_notes + self._site_notes

    @property
    def start(self) -> pd.Timestamp:
        return pd.Timestamp(self._spans[0][0], tz="UTC")

    @property
    def stations(self) -> dict[str, str]:
        return self._shelf.stations()

    def __iter__(self) -> Iterator[pd.DataFrame]:
        merger, done = Merger(self.names), 0
        for parts in self._windows():
            done += sum(len(part.times) * len(part.block.units) for part in parts)
            self.share_done = done / self._shelf.values
            yield from merger.frames([part.read() for part in parts])
        self._repeat_notes, self._may_conflict = merger.notes(), merger.conflicts > 0

    def doubted(self) -> Iterator[Doubted]:
        """What the frames leave out and the site's limits rest on: for `Monitor.check_limits`."""
        site = self._site
        if not site or not (self._may_conflict or self._gaps()) or not limit_inputs(site):
            return
        for parts in self._windows() if self._may_conflict else ():
            for frame in later_values([part.read() for part in parts], site):
                yield Doubted(frame, "repeat")
        for parts in self._stray_windows():
            rows = [part.read()._replace(times=within_calendar(part.times)) for part in parts]
            yield from (Doubted(frame, "clock") for frame in all_values(rows, site))

    def in_rows(self, size: int) -> Iterator[pd.DataFrame]:
        """Frames of exactly this many rows, but for the last, whatever files they came from."""
        rest: list[pd.DataFrame] = []
        for frame in self:
            rows = pd.concat([*rest, frame])
            whole = len(rows) // size * size
            yield from (rows.iloc[start : start + size] for start in range(0, whole, size))
            rest = [rows.iloc[whole:]] if whole < len(rows) else []
        yield from rest

    def times(self) -> Iterator[np.ndarray]:
        """The frames' times alone, which is far quicker."""
        return (times for span in self._spans for times in self._shelf.times(span))

    def whole(self) -> Readings:
        if self._shelf.values * len(self.names) > self._most_cells:
            rows = sum(map(len, self.times()))
            check_shape("the files together", rows, len(self.names), self._most_cells)
        frames = list(self)
        return Readings(
            pd.concat(frames) if len(frames) > 1 else frames[0],
            self.units,
            self.notes,
            self.layouts,
        )

    def sample(self) -> Readings:
        """All the readings or, of a large record, stretches from all over it."""
        cells = sum(map(len, self.times())) * len(self.names)
        if cells <= SAMPLE_VALUES:
            return self.whole()
        frames = islice(self, 0, None, cells // SAMPLE_VALUES + 1)
        return Readings(pd.concat(frames), self.units, self.notes, self.layouts)

    def _windows(self) -> Iterator[list[Part]]:
        return (parts for span in self._spans for parts in self._shelf.windows(span))

    def _gaps(self) -> list[Span]:
        """Where the strays lie."""
        first, last = self._shelf.span()
        edges = [first, *(edge for span in self._spans for edge in span), last]
        return [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if a < b]

    def _stray_windows(self) -> Iterator[list[Part]]:
        return (parts for gap in self._gaps() for parts in self._shelf.windows(gap))

    def _stray_notes(self) -> Iterator[str]:
        found: dict[str, list[tuple[np.ndarray, str, np.datetime64]]] = {}
        for part in (part for parts in self._stray_windows() for part in parts):
            lines = part.block.lines[part.rows]
            place = lines, part.block.line_word, part.times[lines.argmin()]
            found.setdefault(part.block.file, []).append(place)
        for file, places in found.items():
            lines, word, time = min(places, key=lambda place: place[0].min())
            rows = len(np.unique(np.concatenate([place[0] for place in places])))
            yield (
                f"{file}, {word} {lines.min()}: set aside {counted(rows, 'row')} dated far from "
                f"the rest, such as {time.astype('datetime64[D]')} UTC; check the logger's clock."
            )


def _site_notes(reader: TableReader, found: dict[str, None]) -> list[str]:
    namer = reader.namer
    notes = [reader.unknown_note()] if namer.unknown else []
    if absent := [name for name in namer.measured if name not in found]:
        notes.append(f"In the site file, but not in the readings: {listing(absent)}.")
    return notes


def _units(
    blocks: list[Stored], found: dict[str, None], site: Site | None, lenient: bool
) -> tuple[dict[str, str], list[str]]:
    """Each channel's unit, checked against the other files and the site file."""
    claims: dict[str, tuple[str, str]] = {}  # a channel's unit, and who says so
    for name, channel in site.channels.items() if site else ():
        if channel.unit and (channel.scale, channel.offset) == (1, 0):  # else it is converted
            claims[name] = channel.unit, "the site file"
    units, notes = {}, []
    for block in blocks:
        for name, unit in block.units.items():
            if not unit or name not in found:
                continue
            units[name] = unit
            other, source = claims.setdefault(name, (unit, block.file))
            if unit_key(unit) != unit_key(other):
                remark = (
                    f"{block.file}, column {quote(name)}: its unit is {quote(unit)}, "
                    f"but {quote(other)} in {source}"
                )
                if known_unit(unit) and known_unit(other) and not lenient:
                    raise InputError(remark)
                notes.append(f"{remark}; check that they are the same.")
    return units, notes
