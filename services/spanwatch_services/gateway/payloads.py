"""Text as readings. A row that cannot be read is set aside, and the others go on."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.formats import File, ReadOptions, stream_readings
from spanwatch.formats.doubts import Doubted
from spanwatch.formats.json_records import START as JSON_START
from spanwatch.formats.times import is_date
from spanwatch.formats.vocabulary import is_time_name, roles
from spanwatch.site.schema import Site
from spanwatch_services.gateway.parsed import Parsed, Unusable, rejection
from spanwatch_services.gateway.sizes import (
    MAX_CELLS,
    MAX_JSON_CONTAINERS,
    check_count,
    check_json,
    check_lines,
)
from spanwatch_services.runtime.messages import Rejected

MAX_BAD_ROWS = 100  # more than these and the whole text is refused
MAX_REREAD = 100_000_000  # bytes; each bad row costs another reading of the text
_LINE_BYTES = 50  # that a line costs to read, however short it is
PACKED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1", b"TDSm")
_LINE = re.compile(r", line (\d+)")
_UNIX_TIME = re.compile(r"\d{10,19}(?:\.\d+)?")


def parse_text(file: File, site: Site) -> Parsed:
    """A message of CSV or its kin, or of JSON Lines."""
    check_lines(file)
    if JSON_START.match(file.data):
        check_json(file)
    return parse_rows(file, site, ReadOptions(most_cells=MAX_CELLS))


def parse_rows(file: File, site: Site, options: ReadOptions, shift: int = 0) -> Parsed:
    """Text with a row a line. `shift` is added to line numbers in messages."""
    if file.data.startswith(PACKED):
        raise InputError(f"{file.name}: this is not text; use `spanwatch send` for such files")

    def renumbered(message: str) -> str:
        return _LINE.sub(lambda found: f", line {int(found[1]) + shift}", message)

    bad: list[Rejected] = []
    fullest: Parsed | None = None  # the first reading that succeeds, before more rows are taken out
    while True:
        try:
            parsed = _read(file, site, options)
            fullest = fullest or parsed
            causes = [note.reason for note in parsed.rejected if ": set aside " in note.reason]
        except InputError as error:
            parsed, causes = None, [str(error)]
            if not (fullest or options.lenient):
                fullest = _leniently(parse_rows, file, site, options)
        line = int(found[1]) if causes and (found := _LINE.search(causes[0])) else 0
        lines = file.data.split(b"\n") if line else []
        cost = max(len(file.data), _LINE_BYTES * len(lines), 1)
        affordable = len(bad) < min(MAX_BAD_ROWS, MAX_REREAD // cost)
        if affordable and 0 < line <= len(lines) and lines[line - 1].strip():
            bad.append(rejection(file.name, renumbered(causes[0]), lines[line - 1]))
            file = File(file.name, b"\n".join([*lines[: line - 1], b"", *lines[line:]]))
        elif parsed:
            notes = [rejection(file.name, renumbered(note.reason)) for note in parsed.rejected]
            return Parsed(parsed.frame, bad + notes, _doubted(parsed, fullest or parsed))
        else:
            reason = bad[0].reason if bad else renumbered(causes[0])
            raise Unusable(reason, fullest.all_in_doubt("garbled") if fullest else [])


def parse_file(file: File, site: Site, options: ReadOptions) -> Parsed:
    """Any format, for the models whole or not at all."""
    try:
        return _read(file, site, options)
    except InputError as error:
        readable = _leniently(_read, file, site, options)
        raise Unusable(str(error), readable.all_in_doubt("garbled")) from None


def parse_json(
    file: File, site: Site, now: float | None = None, channel: str | None = None
) -> Parsed:
    """An object or a list of them. With `channel`, a bare value will do.

    An object without a time is given `now`, if that is allowed.
    """
    check_json(file)
    try:
        document = json.loads(file.data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file.name}: this is not JSON: {error}") from None
    if isinstance(document, dict) and isinstance(document.get("readings"), list):
        document = document["readings"]
    items = document if isinstance(document, list) else [document]
    check_count(file.name, len(items), MAX_JSON_CONTAINERS, "objects and lists")
    arrival = pd.Timestamp(round(now * 1e6), unit="us", tz="UTC").isoformat() if now else None
    try:
        lines = [json.dumps(_as_row(item, arrival, channel)) for item in items]
    except RecursionError:
        raise InputError(f"{file.name}: the JSON is nested too deeply") from None
    if not lines or not lines[0].startswith("{"):
        example = '{"time": "2024-01-31T14:30:00Z", "joint": 1.5}'
        raise InputError(f"{file.name}: send an object such as {example}, or a list of them")
    return parse_text(File(file.name, "\n".join(lines).encode()), site)


def _as_row(item: Any, arrival: str | None, channel: str | None) -> Any:
    if channel and not isinstance(item, dict):
        item = {"value": item}
    if not isinstance(item, dict):
        return item
    row = dict(item)
    if isinstance(row.get("values"), dict):
        row |= row.pop("values")
    if channel:
        row["channel"] = channel
    if arrival and not any(map(is_time_name, row)):
        own = next((key for key, value in row.items() if _is_short_time(key, str(value))), None)
        row["time"] = row.pop(own) if own else arrival
    return row


def _is_short_time(key: str, value: str) -> bool:
    """`t` may as well be a thermometer, and `ts` the seconds since a logger started."""
    return "short time" in roles(key) and bool(is_date(value) or _UNIX_TIME.fullmatch(value))


def _read(file: File, site: Site, options: ReadOptions) -> Parsed:
    """A sender need not have every channel."""
    with stream_readings(file, site, options=options) as stream:
        readings, doubted = stream.whole(), list(stream.doubted())
    notes = [note for note in readings.notes if not note.startswith("In the site file, but not")]
    return Parsed(readings.frame, [rejection(file.name, note) for note in notes], doubted)


def _leniently(
    read: Callable[[File, Site, ReadOptions], Parsed], file: File, site: Site, options: ReadOptions
) -> Parsed:
    try:
        return read(file, site, replace(options, lenient=True))
    except InputError:
        return Parsed()


def _doubted(kept: Parsed, fullest: Parsed) -> list[Doubted]:
    """What the fullest reading doubted, and its rows that were taken out afterwards."""
    frame = fullest.frame
    if fullest is kept or frame.empty:
        return kept.doubted
    is_lost = frame.notna() & (frame != kept.frame.reindex_like(frame))
    return [Doubted(frame[is_lost.any(axis="columns")], "garbled"), *fullest.doubted]
