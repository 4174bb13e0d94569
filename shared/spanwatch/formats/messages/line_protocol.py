"""InfluxDB line protocol: `measurement,tag=value field=1.5,other=2i 1700000000000000000`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from line_protocol_parser import LineFormatError, parse_line

from spanwatch.common.errors import InputError
from spanwatch.formats.messages.records import MEASUREMENT, Tags
from spanwatch.formats.text import MAX_LINE

MAX_TAGS = 100  # of a point
_NAME = r"(?:[^\\,= \n]|\\.)++"
_SERIES = rf"(?:[^\\, \n]|\\.)++(?:,{_NAME}={_NAME})*+ +"
_TEXT = r'"(?:[^"\\]|\\.)*+"'
_FIELD = rf'{_NAME}=(?:{_TEXT}|[^, "\n]++)'
_POINT = re.compile(
    rf"(?P<series>{_SERIES})(?P<fields>{_FIELD}(?:,{_FIELD})*+)(?P<time>(?: +-?\d++)?) *(?=\n|\Z)"
)
_TINY = re.compile(r"-?(?:\d(?:\.\d+)?[eE]-3\d\d|0\.0{300}\d+)")
# A file is known by a first point that has a time.
START = re.compile(
    rf"(?:#.*\n|\s)*+(?![{{\[]){_SERIES}{_FIELD}(?:,{_FIELD})*+ \d{{10,19}}\r?(?:\n|\Z)".encode()
)


class Point(NamedTuple):
    tags: Tags  # in the order of their names, and then the measurement
    fields: dict[str, Any]
    time: int | None


def point_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each point's text and line number. A quoted field may run over several lines."""
    start = end = 0  # of the line, and of the last point
    for number, line in enumerate(text.split("\n"), 1):
        if start >= end and (point := line.strip()) and not point.startswith("#"):
            if '="' in line and not _POINT.fullmatch(point):
                with suppress(InputError):
                    if longer := _POINT.match(text, start):
                        parse_point(longer[0])
                        point, end = longer[0], longer.end()
            yield number, point
        start += len(line) + 1


def parse_point(line: str) -> Point:
    if len(line) > MAX_LINE:
        raise InputError(f"longer than {MAX_LINE:,} characters")
    try:
        point = _parsed(line)
    except (LineFormatError, ValueError) as error:
        cause = str(error).removeprefix("Failed to parse ").rstrip(".")
        example = "measurement,tag=value field=1.5 timestamp"
        raise InputError(f"cannot read the {cause}; write it as {example}") from None
    if len(point["tags"]) > MAX_TAGS:
        raise InputError(f"a point may have at most {MAX_TAGS} tags")
    tags = (*sorted(point["tags"].items()), (MEASUREMENT, point["measurement"]))
    return Point(tags, point["fields"], point["time"])


def readable_part(line: str) -> Point | None:
    """The point without its garbled fields."""
    if len(line) > MAX_LINE or not (found := _POINT.fullmatch(line)):
        return None
    fields = [field for field in re.findall(_FIELD, found["fields"]) if _is_point(f"m {field}")]
    rest = found["series"] + ",".join(fields) + found["time"]
    return parse_point(rest) if fields and _is_point(rest) else None


def _parsed(line: str) -> Any:
    """As `parse_line`, which refuses the numbers nearest to zero although InfluxDB takes them."""
    with suppress(LineFormatError):
        return parse_line(line)
    tiny: dict[str, float] = {}
    if found := _POINT.fullmatch(line):
        fields = re.findall(_FIELD, found["fields"])
        for place, field in enumerate(fields):
            name, _, value = field.rpartition("=")
            if _TINY.fullmatch(value):
                fields[place] = f"{name}=0"
                tiny |= dict.fromkeys(parse_line(f"m {name}=0")["fields"], float(value))
        line = found["series"] + ",".join(fields) + found["time"]
    point = parse_line(line)
    point["fields"] |= tiny
    return point


def _is_point(line: str) -> bool:
    with suppress(InputError):
        return bool(parse_point(line))
    return False
