"""Readings as an SHM system publishes them to Kafka. `docs/kafka.md` has examples.

The documented message takes a quick way of its own. Any other is read as it would be over HTTP.
"""

import re

import pandas as pd
from pydantic import ValidationError

from spanwatch.common.errors import InputError
from spanwatch.formats import File
from spanwatch.formats.doubts import Doubted
from spanwatch.formats.messages import reading
from spanwatch.formats.unknown import keepable
from spanwatch.site.schema import Site
from spanwatch_services.gateway.documented import parse_documented
from spanwatch_services.gateway.parsed import refusal
from spanwatch_services.gateway.payloads import parse_text
from spanwatch_services.runtime.messages import Readings


def parse_published(
    data: bytes, site: Site, arrival: float | None = None
) -> tuple[Readings, list[str]]:
    """As `parse_documented`, for a message of any kind. `arrival` is as in `parse_text`."""
    try:
        return parse_documented(File("Kafka", data), site)
    except ValidationError as error:
        if _is_of_another_kind(data, error, site):
            return _parse_other(File("Kafka", data), site, arrival)
        raise InputError(_cause(error)) from None


def readable_values(data: bytes, site: Site, arrival: float | None = None) -> list[Doubted]:
    """Of a message that was refused. They still meet their limits."""
    try:
        return parse_text(File("Kafka", data), site, arrival=arrival).all_in_doubt("garbled")
    except InputError as error:
        return refusal("Kafka", error).doubted


def _is_of_another_kind(data: bytes, error: ValidationError, site: Site) -> bool:
    """Rather than the documented message with a mistake in it. Unknown names may hold anything."""
    errors = error.errors(include_input=False, include_url=False)
    kinds = {each["type"] for each in errors}
    names = {
        str(e["loc"][1]) if e["loc"][:1] == ("values",) and e["loc"][1:] else "" for e in errors
    }
    is_other_shape = kinds & {"missing", "extra_forbidden", "model_type", "json_invalid"}
    is_other = is_other_shape or len(list(keepable(names, site))) == len(names)
    return bool(is_other and "too_long" not in kinds and reading.START.match(data[:4096]))


def _parse_other(file: File, site: Site, arrival: float | None) -> tuple[Readings, list[str]]:
    """A part that cannot be used sends the whole message to the dead letters."""
    parsed = parse_text(file, site, arrival=arrival)
    if lost := [each for each in parsed.rejected if each.content]:
        raise InputError(lost[0].reason.removeprefix("Kafka").lstrip(",: "))
    notes = (each.reason for each in parsed.rejected if "not in the site file" in each.reason)
    unknown = [name for note in notes for name in re.findall(r'"([^"]*)"', note)]
    if not (frames := [each for each in (parsed.frame, parsed.unknown) if each.size]):
        raise InputError("it holds no readings")
    repeats = [each.frame for each in parsed.doubted if each.cause == "repeat"]
    frame = pd.concat([pd.concat(frames, axis="columns", sort=True), *repeats])
    return Readings.from_frame(frame.sort_index(kind="stable")), unknown


def _cause(error: ValidationError) -> str:
    first = error.errors(include_input=False)[0]
    place = ", ".join(map(str, first["loc"][: 2 if first["loc"][:1] == ("values",) else 1]))
    causes = {
        "timezone_aware": "give its offset from UTC, as in 2024-01-31T14:30:00Z",
        "float_type": "give a number or null, or a list of them",
    }
    return ": ".join(filter(None, [place, causes.get(first["type"], first["msg"])]))
