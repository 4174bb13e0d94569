"""Blocks of readings, kept until all are read: the first in memory, the rest on disk."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import IO, NamedTuple

import numpy as np

from spanwatch.common.errors import InputError
from spanwatch.formats.block import Block
from spanwatch.formats.merge import Rows
from spanwatch.formats.table import Origin

IN_MEMORY = 100_000_000  # bytes
WINDOW_VALUES = 2_000_000  # taken down at a time
_MARK_VALUES = 1000  # between the times that stay in memory as a block's index

Span = tuple[np.datetime64, np.datetime64]  # from the first, and before the second
_TICK = np.timedelta64(1, "us")


@dataclass(frozen=True)
class _Spilled:
    """An array in the temporary file."""

    file: IO[bytes]
    position: int
    like: np.ndarray  # with no rows
    length: int

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(self.length)
        array = np.empty((stop - start, *self.like.shape[1:]), self.like.dtype)
        self.file.seek(self.position + start * array[:1].nbytes)
        self.file.readinto(array.view(np.uint8))  # type: ignore[attr-defined]
        return array


@dataclass(frozen=True)
class Stored:
    """A block, with its rows in the order of time."""

    file: str
    line_word: str
    units: dict[str, str]
    origins: dict[str, Origin]
    lines: np.ndarray | _Spilled
    times: np.ndarray | _Spilled
    values: np.ndarray | _Spilled
    marks: np.ndarray  # the time of every `stride`th row
    stride: int
    span: Span

    def rows_in(self, span: Span) -> tuple[slice, np.ndarray]:
        """The rows in the span, and their times."""
        first, last = np.searchsorted(self.marks, span)
        start = max(first - 1, 0) * self.stride
        times = self.times[start : last * self.stride]
        low, high = np.searchsorted(times, span)
        return slice(start + low, start + high), times[low:high]


class Part(NamedTuple):
    block: Stored
    rows: slice
    times: np.ndarray

    def read(self) -> Rows:
        return Rows(self.times, list(self.block.units), self.block.values[self.rows])


class Shelf:
    def __init__(self) -> None:
        self.blocks: list[Stored] = []  # in the order read
        self.values = 0
        self.remarks: dict[str, str] = {}  # channels that have held only words, and their place
        self._has_values: dict[str, bool] = {}
        self._bytes = 0
        self._file: IO[bytes] | None = None

    def put(self, block: Block) -> None:
        self._note_channels(block)
        if not block.values.size:
            return
        if (block.times[1:] < block.times[:-1]).any():
            block = block[np.argsort(block.times, kind="stable")]
        stride = max(_MARK_VALUES // len(block.units), 1)
        lines, times, values = map(self._keep, (block.lines, block.times, block.values))
        index = block.times[::stride].copy(), stride, (block.times[0], block.times[-1] + _TICK)
        about = block.file, block.line_word, block.units, block.origins
        self.blocks.append(Stored(*about, lines, times, values, *index))
        self.values += block.values.size

    def rename(self, names: dict[tuple[str, Origin], str]) -> None:
        """Give new names to channels, by their old name and origin."""
        has_values, remarks = self._has_values, self.remarks
        self._has_values, self.remarks = {}, {}
        for number, block in enumerate(self.blocks):
            new = {n: names.get((n, block.origins.get(n, ())), n) for n in block.units}
            if len(set(new.values())) < len(new):
                raise InputError(f"{block.file}: two of its channels would have the same name")
            for old, name in new.items():
                self._has_values[name] = has_values[old] or self._has_values.get(name, False)
                self.remarks |= {name: remarks[old]} if old in remarks else {}
            units = {new[name]: unit for name, unit in block.units.items()}
            self.blocks[number] = replace(block, units=units)

    def channels(self) -> list[str]:
        """In the order met, without those that turned out to be remarks."""
        return [name for name, has in self._has_values.items() if has or name not in self.remarks]

    def remark_notes(self) -> list[str]:
        places = (place for name, place in self.remarks.items() if not self._has_values.get(name))
        return [f"{place}: left out, as it holds no numbers." for place in places]

    def span(self) -> Span:
        return min(b.span[0] for b in self.blocks), max(b.span[1] for b in self.blocks)

    def windows(self, within: Span) -> Iterator[list[Part]]:
        """The rows of one short span after another, each with about `WINDOW_VALUES` values."""
        cuts = np.empty(0, "datetime64[us]")
        if self.values > WINDOW_VALUES:
            marks = np.concatenate([block.marks for block in self.blocks])
            sizes = [np.full(len(b.marks), b.stride * len(b.units)) for b in self.blocks]
            order = np.argsort(marks, kind="stable")
            window = np.cumsum(np.concatenate(sizes)[order]) // WINDOW_VALUES
            cuts = np.unique(marks[order][1:][np.diff(window) > 0])
            cuts = cuts[(within[0] < cuts) & (cuts < within[1])]
        starts, ends = np.array([block.span for block in self.blocks]).T
        for span in pairwise([within[0], *cuts, within[1]]):
            blocks = [self.blocks[n] for n in np.flatnonzero((starts < span[1]) & (span[0] < ends))]
            parts = [Part(block, *block.rows_in(span)) for block in blocks]
            if parts := [part for part in parts if len(part.times)]:
                yield parts

    def times(self, within: Span) -> Iterator[np.ndarray]:
        """The distinct times of each window."""
        return (np.unique(np.concatenate([p.times for p in own])) for own in self.windows(within))

    def stations(self) -> dict[str, str]:
        """Each channel's station, where the files name it and the channel's name does not."""
        origins = (each for block in self.blocks for each in block.origins.items())
        named = {name: [label.text for label in own if label.is_sure] for name, own in origins}
        return {name: "_".join(texts) for name, texts in named.items() if texts}

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _note_channels(self, block: Block) -> None:
        self.remarks |= block.remarks
        if not all(map(self._has_values.get, block.units)):
            filled = (~np.isnan(block.values).all(axis=0)).tolist()
            for name, has in zip(block.units, filled, strict=True):
                self._has_values[name] = has or self._has_values.get(name, False)

    def _keep(self, array: np.ndarray) -> np.ndarray | _Spilled:
        self._bytes += array.nbytes
        if self._bytes <= IN_MEMORY:
            return array
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115  (until `close`)
            position = self._file.tell()
            self._file.write(np.ascontiguousarray(array).view(np.uint8).data)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"cannot keep the readings in {tempfile.gettempdir()} while they are sorted: "
                f"{error.strerror}. Set TMPDIR to a folder with more room"
            ) from None
        return _Spilled(self._file, position, array[:0].copy(), len(array))
