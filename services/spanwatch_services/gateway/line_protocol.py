"""A batch of points, which may be for several bridges. No bad line holds up a good one."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal

import numpy as np
import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.formats import File
from spanwatch.formats.doubts import Cause
from spanwatch.formats.merge import Rows
from spanwatch.formats.messages.line_protocol import Point, parse_point, point_lines, readable_part
from spanwatch.formats.messages.owners import Series
from spanwatch.formats.messages.records import Tags
from spanwatch.formats.notes import MAX_NOTES
from spanwatch.formats.table import quote
from spanwatch.formats.unknown import MAX_UNKNOWN, keepable, left_out_note
from spanwatch.site.schema import Site
from spanwatch.site.wording import counted
from spanwatch_services.gateway.namers import namer_of
from spanwatch_services.gateway.parsed import Parsed, merged, rejection
from spanwatch_services.gateway.sizes import MAX_CELLS, TooLarge, check_count, check_lines
from spanwatch_services.runtime.messages import Rejected

Precision = Literal["ns", "n", "us", "u", "ms", "s", "m", "h"]
MAX_SERIES_FIELDS = 200_000  # distinct pairs of a series and a field
_LAST_INSTANT = 7_258_118_399 * 10**9  # the end of 2199
_NANOSECONDS = {"ns": 1, "n": 1, "us": 10**3, "u": 10**3, "ms": 10**6, "s": 10**9}
_NANOSECONDS |= {"m": 60 * 10**9, "h": 3600 * 10**9}


def parse_lines(
    file: File,
    sites: Mapping[str, Site],
    bucket: str,
    now: float | None,
    precision: Precision = "ns",
    tags: Tags = (),
) -> dict[str, Parsed]:
    """The readings by bridge: a point's `bridge` tag if it has one, or else the bucket.

    `tags` are for points that have none.
    """
    check_lines(file)
    batch, bad = _Batch(file.name, sites, bucket, now, precision, tags), _BadLines(file.name)
    for number, line in point_lines(file.text()):
        try:
            batch.add(line)
        except TooLarge:
            raise
        except InputError as error:
            bad.add(number, line, str(error))
            batch.add_in_doubt(line)
    rejected = bad.rejected()
    if not batch.runs:
        raise InputError(rejected[0].reason if rejected else f"{file.name}: found no readings")
    found = {name: _parsed(file, sites[name], runs.values()) for name, runs in batch.runs.items()}
    keeper = found.get(bucket) or next(iter(found.values()))
    keeper.rejected += rejected
    return found


class _BadLines:
    """Those with one cause are told of together."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._by_cause: dict[str, tuple[int, list[str]]] = {}

    def add(self, number: int, line: str, cause: str) -> None:
        if cause not in self._by_cause and len(self._by_cause) >= MAX_NOTES:
            cause = "it cannot be used either"
        self._by_cause.setdefault(cause, (number, []))[1].append(line)

    def rejected(self) -> list[Rejected]:
        found = []
        for cause, (number, lines) in self._by_cause.items():
            more = f" ({counted(len(lines), 'line')} in all)" if lines[1:] else ""
            reason = f"{self._source}, line {number}: {cause}{more}"
            found.append(rejection(self._source, reason, "\n".join(lines)))
        return found


@dataclass
class _Run:
    """Points with the same tags and fields."""

    series: list[Series]
    doubt: Cause | None
    instants: list[int] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)  # point after point

    def grid(self) -> np.ndarray:
        """Text counts only if it is a number."""
        try:
            values = np.array(self.values, float)
        except ValueError:
            values = pd.to_numeric(pd.Series(self.values), errors="coerce").to_numpy(float)
        return values.reshape(len(self.instants), -1)


@dataclass
class _Batch:
    source: str
    sites: Mapping[str, Site]
    bucket: str
    now: float | None
    precision: Precision
    tags: Tags
    runs: dict[str, dict[object, _Run]] = field(default_factory=dict)  # by bridge
    _series: set[Series] = field(default_factory=set)

    def add(self, line: str) -> None:
        point = parse_point(line)
        if not _is_believable(instant := self._instant(point)):
            cause = f"{point.time} is not a Unix time in {self.precision}"
            raise InputError(f"{cause}; check the precision")
        self._add(point, instant, None)

    def add_in_doubt(self, line: str) -> None:
        """What can be read of a bad line."""
        try:
            if point := readable_part(line):
                doubt: Cause = "garbled" if _is_believable(at := self._instant(point)) else "clock"
                self._add(point, min(max(at, 0), _LAST_INSTANT), doubt)
        except TooLarge:
            raise
        except InputError:
            return

    def _instant(self, point: Point) -> int:
        if point.time is not None:
            return point.time * _NANOSECONDS[self.precision]
        if self.now is None:
            raise InputError("the point has no time")
        return round(self.now * 1e6) * 1000

    def _add(self, point: Point, instant: int, doubt: Cause | None) -> None:
        if (bridge := dict(point.tags).get("bridge", self.bucket)) not in self.sites:
            raise InputError(f"there is no bridge {quote(bridge)}")
        runs = self.runs.setdefault(bridge, {})
        if not (run := runs.get(key := (point.tags, doubt, *point.fields))):
            tags = point.tags if point.tags[1:] else self.tags + point.tags
            run = runs[key] = _Run([Series(tags, (name,)) for name in point.fields], doubt)
            self._series.update(run.series)
            count = max(len(self._series), len(runs))
            check_count(self.source, count, MAX_SERIES_FIELDS, "pairs of series and field")
        run.instants.append(instant)
        run.values += point.fields.values()


def _parsed(file: File, site: Site, runs: Iterable[_Run]) -> Parsed:
    runs = list(runs)
    series = dict.fromkeys(each for run in runs for each in run.series)
    named = namer_of(site).name(series)
    channels = {s: name for s, name in named.channels.items() if name in site.channels}
    sound = [run for run in runs if not run.doubt]
    parsed = _merged(file.name, site, sound, channels)
    if named.others:
        parsed.unknown = _merged(file.name, site, sound, _kept(site, sound, named.others)).unknown
    for doubt in dict.fromkeys(run.doubt for run in runs if run.doubt):
        doubted = _merged(file.name, site, [run for run in runs if run.doubt == doubt], channels)
        parsed.doubted += doubted.all_in_doubt(doubt)
    parsed.rejected += [
        rejection(file.name, f"{file.name}: {dispute}", file.data)
        for dispute in named.disputes[:MAX_NOTES]
    ]
    if unknown := {*named.others.values(), *named.channels.values()} - site.channels.keys():
        note = left_out_note(sorted(unknown), parsed.unknown.shape[1])
        parsed.rejected.append(rejection(file.name, note))
    return parsed


def _kept(site: Site, runs: list[_Run], unknown: dict[Series, str]) -> dict[Series, str]:
    """Of the series that the site file lacks, as many of those with numbers as fit."""
    firsts = (pair for run in runs for pair in zip(run.series, run.values, strict=False))
    numeric = {s: unknown[s] for s, value in firsts if s in unknown and not isinstance(value, str)}
    room = MAX_CELLS // max(len({instant for run in runs for instant in run.instants}), 1)
    names = set(islice(keepable(dict.fromkeys(numeric.values()), site), min(room, MAX_UNKNOWN)))
    return {series: name for series, name in numeric.items() if name in names}


def _merged(source: str, site: Site, runs: list[_Run], channels: dict[Series, str]) -> Parsed:
    """Each channel's first value at each instant makes one table; later ones follow it."""
    places: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)  # each a run and a field
    for number, run in enumerate(runs):
        for index, series in enumerate(run.series):
            if series in channels:
                places[channels[series]].append((number, index))
    alike: defaultdict[tuple[int, ...], list[str]] = defaultdict(list)  # channels, by their runs
    for name, own in places.items():
        alike[tuple(number for number, _ in own)].append(name)
    if not (clocks := {n: np.array(runs[n].instants, "M8[ns]") for ns in alike for n in ns}):
        return Parsed()
    times = np.unique(np.concatenate(list(clocks.values())))
    check_count(source, len(times) * len(places), MAX_CELLS, "times × channels")

    grids, firsts, later = {number: runs[number].grid() for number in clocks}, [], []
    for numbers, names in alike.items():
        instants = np.concatenate([clocks[number] for number in numbers])
        blocks = [grids[n][:, [places[c][k][1] for c in names]] for k, n in enumerate(numbers)]
        order = np.argsort(instants, kind="stable")
        instants, values = instants[order], np.concatenate(blocks)[order]
        is_first = np.append(True, instants[1:] != instants[:-1])
        firsts.append(np.full((len(times), len(names)), np.nan))
        firsts[-1][np.searchsorted(times, instants[is_first])] = values[is_first]
        later.append(Rows(instants[~is_first], names, values[~is_first]))
    every_name = [name for names in alike.values() for name in names]
    return merged([Rows(times, every_name, np.hstack(firsts)), *later], site)


def _is_believable(instant: int) -> bool:
    return 10**17 < instant < 2**63  # 1973 to 2262
