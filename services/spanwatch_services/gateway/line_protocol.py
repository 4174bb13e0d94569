"""InfluxDB line protocol: `measurement,tag=value field=1.5,other=2i 1700000000000000000`."""

import re
from array import array
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from spanwatch.common.errors import InputError
from spanwatch.formats import File
from spanwatch.formats.doubts import Cause
from spanwatch.formats.merge import Rows
from spanwatch.formats.table import listing, quote
from spanwatch.formats.text import MAX_LINE
from spanwatch.site.schema import Site
from spanwatch_services.gateway.parsed import Parsed, merged, rejection
from spanwatch_services.gateway.payloads import MAX_BAD_ROWS
from spanwatch_services.gateway.sizes import MAX_CELLS, TooLarge, check_count, check_lines

Precision = Literal["ns", "us", "ms", "s"]
MAX_TAGS = 100  # of a point
MAX_SERIES_FIELDS = 200_000  # distinct pairs of a series and a field, for each bridge
_LAST_INSTANT = 7_258_118_399 * 10**9  # the end of 2199
_NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}
_NAME = r"(?:[^\\,= ]|\\.)++"
_VALUE = r'"(?:[^"\\]|\\.)*+"|[^, "]++'
_PAIR = re.compile(rf"({_NAME})=({_VALUE})")
_TAG = re.compile(rf",({_NAME})=({_NAME})")
_LINE = re.compile(
    rf"(?P<measurement>(?:[^\\, ]|\\.)++)(?P<tags>(?:,{_NAME}={_NAME})*+) +"
    rf"(?P<fields>{_NAME}=(?:{_VALUE})(?:,{_NAME}=(?:{_VALUE}))*+)(?: +(?P<time>-?\d{{1,19}}))?"
)
_PLAIN_LINE = re.compile(  # with no escapes, and only floats
    r"([^\\, ]++)((?:,[^\\,= ]++=[^\\,= ]++)*+) "
    r"((?:[^\\,= ]++=[-+.\deE]++(?:,(?=[^ ])|(?= |$)))++)(?: (-?\d{1,19}))?"
)
_NUMBER = re.compile(r"[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?|-?\d++i|\d++u")
_BOOLEANS = dict.fromkeys(["t", "T", "true", "True", "TRUE"], 1.0)
_BOOLEANS |= dict.fromkeys(["f", "F", "false", "False", "FALSE"], 0.0)


@dataclass(frozen=True)
class Point:
    measurement: str
    tags: dict[str, str]
    fields: dict[str, float]  # those that hold text are NaN
    time: int | None


def parse_line(line: str, skip_garbled: bool = False) -> Point:
    if len(line) > MAX_LINE:
        raise InputError(f"longer than {MAX_LINE:,} characters")
    if plain := _PLAIN_LINE.fullmatch(line):
        measurement, tags, pairs, time = plain.groups()
        parts = pairs.replace("=", ",").split(",")
        with suppress(ValueError):
            fields = dict(zip(parts[::2], map(float, parts[1::2]), strict=True))
            return Point(measurement, dict(_TAG.findall(tags)), fields, int(time) if time else None)
    found = _LINE.fullmatch(line)
    if not found:
        raise InputError("write it as measurement,tag=value field=1.5 timestamp")
    return Point(
        _unescaped(found["measurement"]),
        {_unescaped(key): _unescaped(value) for key, value in _TAG.findall(found["tags"])},
        {
            _unescaped(key): _number(value, skip_garbled)
            for key, value in _PAIR.findall(found["fields"])
        },
        int(found["time"]) if found["time"] else None,
    )


def parse_lines(
    file: File,
    sites: Mapping[str, Site],
    bucket: str,
    now: float | None,
    precision: Precision = "ns",
) -> dict[str, Parsed]:
    """The readings by bridge: a point's `bridge` tag if it has one, or else the bucket."""
    check_lines(file)
    batch, bad = _Batch(file.name, sites, bucket, now, precision), list[tuple[str, str]]()
    for number, text in enumerate(file.text().split("\n"), 1):
        if (line := text.strip()) and not line.startswith("#"):
            try:
                batch.add(line)
            except TooLarge:
                raise
            except InputError as error:
                if len(bad) <= MAX_BAD_ROWS:
                    bad.append((f"{file.name}, line {number}: {error}", line))
                batch.add_in_doubt(line)
    if not (found := batch.parsed()):
        raise InputError(bad[0][0] if bad else f"{file.name}: found no readings")
    if len(bad) > MAX_BAD_ROWS:
        found = {bridge: Parsed(doubted=p.all_in_doubt("garbled")) for bridge, p in found.items()}
        bad = [(bad[0][0], file.text())]
    keeper = found.get(bucket) or next(iter(found.values()))
    keeper.rejected += [rejection(file.name, *each) for each in bad]
    return found


@dataclass
class _Batch:
    source: str
    sites: Mapping[str, Site]
    bucket: str
    now: float | None
    precision: Precision
    # By bridge, and by why they are in doubt if they are.
    points: dict[tuple[str, Cause | None], "_Points"] = field(default_factory=dict)

    def add(self, line: str) -> None:
        point = parse_line(line)
        self._add(point, _instant(point, self.now, self.precision), None)

    def add_in_doubt(self, line: str) -> None:
        """What can be read of a bad line."""
        try:
            point = parse_line(line, skip_garbled=True)
            if point.time is None or _is_believable(point.time * _NANOSECONDS[self.precision]):
                self._add(point, _instant(point, self.now, self.precision), "garbled")
            else:
                instant = point.time * _NANOSECONDS[self.precision]
                self._add(point, min(max(instant, 0), _LAST_INSTANT), "clock")
        except TooLarge:
            raise
        except InputError:
            return

    def parsed(self) -> dict[str, Parsed]:
        found: defaultdict[str, Parsed] = defaultdict(Parsed)
        for (bridge, cause), points in sorted(self.points.items(), key=lambda e: bool(e[0][1])):
            if cause:
                found[bridge].doubted += points.parsed().all_in_doubt(cause)
            else:
                found[bridge] = points.parsed()
        return dict(found)

    def _add(self, point: Point, instant: int, cause: Cause | None) -> None:
        if (bridge := point.tags.get("bridge", self.bucket)) not in self.sites:
            raise InputError(f"there is no bridge {quote(bridge)}")
        if len(point.tags) > MAX_TAGS:
            raise InputError(f"a point may have at most {MAX_TAGS} tags")
        if (bridge, cause) not in self.points:
            self.points[bridge, cause] = _Points(self.source, self.sites[bridge])
        self.points[bridge, cause].add(point, instant)


class _Column:
    """A channel's first value at each instant, and any that came after it."""

    def __init__(self) -> None:
        self.first: dict[int, float] = {}
        self.later_instants, self.later_values = array("q"), array("d")

    def later_rows(self, name: str) -> Rows:
        order = np.argsort(instants := np.array(self.later_instants), kind="stable")
        values = np.array(self.later_values)[order, None]
        return Rows(instants[order].view("M8[ns]"), [name], values)


class _Points:
    def __init__(self, source: str, site: Site) -> None:
        self._source, self._site = source, site
        self._columns: defaultdict[str, _Column] = defaultdict(_Column)
        self._unknown: dict[str, None] = {}
        # Where the values of each series' fields go, so that a channel is looked for only once.
        self._targets: dict[tuple[str, ...], dict[str, _Column | None]] = {}
        self._lookups = 0

    def add(self, point: Point, instant: int) -> None:
        labels = (
            *(value for tag, value in point.tags.items() if tag != "bridge"),
            point.measurement,
        )
        targets = self._targets.setdefault(labels, {})
        for key, value in point.fields.items():
            if key not in targets:
                targets[key] = self._look_up(labels, key)
            if (column := targets[key]) and column.first.setdefault(instant, value) is not value:
                column.later_instants.append(instant)
                column.later_values.append(value)

    def parsed(self) -> Parsed:
        firsts = [column.first for column in self._columns.values()]
        instants = np.array(sorted(set().union(*firsts)), np.int64)
        check_count(self._source, len(instants) * len(firsts), MAX_CELLS, "times × channels")
        values = np.full((len(instants), len(firsts)), np.nan)
        for index, first in enumerate(firsts):
            values[np.searchsorted(instants, list(first)), index] = list(first.values())
        later = [c.later_rows(name) for name, c in self._columns.items() if c.later_values]
        first_rows = Rows(instants.view("M8[ns]"), list(self._columns), values)
        parsed = merged([first_rows, *later], self._site)
        if self._unknown:
            note = f"Left out, as they are not in the site file: {listing(sorted(self._unknown))}."
            parsed.rejected.append(rejection(self._source, note))
        return parsed

    def _look_up(self, labels: tuple[str, ...], key: str) -> _Column | None:
        self._lookups += 1
        check_count(self._source, self._lookups, MAX_SERIES_FIELDS, "pairs of series and field")
        if name := _channel(labels, key, self._site):
            return self._columns[name]
        self._unknown[f"{labels[-1]:.100} {key}"] = None
        return None


def _channel(labels: tuple[str, ...], key: str, site: Site) -> str | None:
    """The most specific name that the site file has."""
    for name in (*(f"{label}_{key}" for label in labels), *(labels if key == "value" else ()), key):
        if name in site.channels and not site.channels[name].formula:
            return name
    return None


def _instant(point: Point, now: float | None, precision: Precision) -> int:
    if point.time is None:
        if now is None:
            raise InputError("the point has no time")
        return round(now * 1e6) * 1000
    instant = point.time * _NANOSECONDS[precision]
    if not _is_believable(instant):
        raise InputError(f"{point.time} is not a Unix time in {precision}; check the precision")
    return instant


def _is_believable(instant: int) -> bool:
    return 10**17 < instant < 2**63  # 1973 to 2262


def _number(text: str, skip_garbled: bool) -> float:
    if _NUMBER.fullmatch(text):
        return float(text.rstrip("iu"))
    if text.startswith('"'):
        return float(text[1:-1].rstrip("iu")) if _NUMBER.fullmatch(text[1:-1]) else np.nan
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    if skip_garbled:
        return np.nan
    raise InputError(f"{quote(text)} is not a number")


def _unescaped(name: str) -> str:
    return re.sub(r"\\([\\,= ])", r"\1", name) if "\\" in name else name
