"""Text as readings. A row that cannot be read is set aside, and the others go on."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from spanwatch.errors import InputError
from spanwatch.formats import File, ReadOptions, read_readings
from spanwatch.formats.headings import is_time_name
from spanwatch.site import Site
from spanwatch_services.runtime.messages import Rejected

MAX_KEPT = 65_536  # characters of a rejected row or message
MAX_BAD_ROWS = 100  # more than these and the whole text is refused
MAX_REREAD = 100_000_000  # bytes; each bad row costs another reading of the text
PACKED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1", b"TDSm")
_LINE = re.compile(r", line (\d+)")


@dataclass
class Parsed:
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)  # on distinct, rising UTC times
    rejected: list[Rejected] = field(default_factory=list)


def rejection(source: str, reason: str, content: str | bytes = "") -> Rejected:
    kept = content[:MAX_KEPT]
    text = kept if isinstance(kept, str) else kept.decode(errors="replace")
    return Rejected(source=_encodable(source), reason=_encodable(reason), content=_encodable(text))


def parse_text(
    file: File, site: Site, options: ReadOptions | None = None, shift: int = 0
) -> Parsed:
    """CSV and its kin, or JSON Lines. `shift` is added to line numbers in messages."""
    if file.data.startswith(PACKED):
        raise InputError(f"{file.name}: this is not text; use `spanwatch send` for such files")

    def renumbered(message: str) -> str:
        return _LINE.sub(lambda found: f", line {int(found[1]) + shift}", message)

    bad: list[Rejected] = []
    while True:
        try:
            parsed = parse_file(file, site, options)
            causes = [note.reason for note in parsed.rejected if ": set aside " in note.reason]
        except InputError as error:
            parsed, causes = None, [str(error)]
        line = int(found[1]) if causes and (found := _LINE.search(causes[0])) else 0
        lines = file.data.split(b"\n") if line else []
        affordable = len(bad) < min(MAX_BAD_ROWS, MAX_REREAD // (len(file.data) + 1))
        if affordable and 0 < line <= len(lines) and lines[line - 1].strip():
            bad.append(rejection(file.name, renumbered(causes[0]), lines[line - 1]))
            file = File(file.name, b"\n".join([*lines[: line - 1], b"", *lines[line:]]))
        elif parsed:
            notes = [rejection(file.name, renumbered(note.reason)) for note in parsed.rejected]
            return Parsed(parsed.frame, bad + notes)
        else:
            raise InputError(bad[0].reason if bad else renumbered(causes[0]))


def parse_file(file: File, site: Site, options: ReadOptions | None = None) -> Parsed:
    """Any format, whole or not at all. A sender need not have every channel."""
    readings = read_readings(file, site, options=options)
    notes = [note for note in readings.notes if not note.startswith("In the site file, but not")]
    return Parsed(readings.frame, [rejection(file.name, note) for note in notes])


def parse_json(
    file: File, site: Site, now: float | None = None, channel: str | None = None
) -> Parsed:
    """An object or a list of them. With `channel`, a bare value will do.

    An object without a time is given `now`, if that is allowed.
    """
    try:
        document = json.loads(file.data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file.name}: this is not JSON: {error}") from None
    if isinstance(document, dict) and isinstance(document.get("readings"), list):
        document = document["readings"]
    items = document if isinstance(document, list) else [document]
    try:
        lines = [json.dumps(_as_row(item, now, channel)) for item in items]
    except RecursionError:
        raise InputError(f"{file.name}: the JSON is nested too deeply") from None
    if not lines or not lines[0].startswith("{"):
        example = '{"time": "2024-01-31T14:30:00Z", "joint": 1.5}'
        raise InputError(f"{file.name}: send an object such as {example}, or a list of them")
    return parse_text(File(file.name, "\n".join(lines).encode()), site)


def _as_row(item: Any, now: float | None, channel: str | None) -> Any:
    if channel and not isinstance(item, dict):
        item = {"value": item}
    if not isinstance(item, dict):
        return item
    row = dict(item)
    if isinstance(row.get("values"), dict):
        row |= row.pop("values")
    if channel:
        row["channel"] = channel
    if now and not any(map(is_time_name, row)):
        row["time"] = pd.Timestamp(round(now * 1e6), unit="us", tz="UTC").isoformat()
    return row


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
