"""Readings as an SHM system publishes them to Kafka. `docs/kafka.md` has examples.

The documented message takes a quick way of its own. Any other is read as it would be over HTTP.
"""

import re
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import (
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    ValidationError,
)

from spanwatch.common.errors import InputError
from spanwatch.formats import File
from spanwatch.formats.messages import reading
from spanwatch.formats.names import Namer
from spanwatch.formats.table import quote
from spanwatch.site.schema import Site
from spanwatch_services.gateway.payloads import parse_text
from spanwatch_services.gateway.sizes import MAX_BODY, check_count, check_json
from spanwatch_services.runtime.messages import Readings

MAX_TIMES, MAX_KEYS = 1_000_000, 20_000
_KEY = re.compile(rb'"\s*+:')
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_FIRST, _LAST = datetime(1900, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)
Time = Annotated[AwareDatetime, Field(ge=_FIRST, lt=_LAST)]
Value = Annotated[float, Field(strict=True)] | None
Times = Annotated[list[Time], Field(max_length=MAX_TIMES, fail_fast=True)]
_SHAPE = Discriminator(lambda given: "list" if isinstance(given, list) else "one")


class Published(BaseModel):
    """One row, or a block with a list of times and a list of values for each channel."""

    model_config = ConfigDict(extra="forbid")
    version: Literal[1] = 1
    time: Annotated[Annotated[Time, Tag("one")] | Annotated[Times, Tag("list")], _SHAPE]
    values: dict[str, Value | Annotated[list[Value], Field(fail_fast=True)]] = Field(min_length=1)


def parse_published(data: bytes, site: Site) -> tuple[Readings, list[str]]:
    """Its readings, and the channels that the site file lacks. Their times may repeat."""
    _check_size(data)
    try:
        message = Published.model_validate_json(data)
    except ValidationError as error:
        if _is_of_another_kind(data, error):
            return _parse_other(File("Kafka", data), site)
        raise InputError(_cause(error)) from None
    if not (times := message.time if isinstance(message.time, list) else [message.time]):
        raise InputError("time: the list is empty")
    known, unknown, names = {}, [], list(message.values)
    # Names are matched as headings are, which takes longer than all the rest of a short message.
    is_exact = site.measured.issuperset(names)
    spelt = {} if is_exact else dict(zip(names, Namer(site).channels(names), strict=True))
    for name, values in message.values.items():
        column = values if isinstance(values, list) else [values]
        if len(column) != len(times):
            raise InputError(f"values, {quote(name)}: {len(column)} for {len(times)} times")
        if channel := name if is_exact else spelt[name]:
            known[channel] = column
        else:
            unknown.append(name)
    if not known:
        raise InputError(f"the site file has none of its channels, such as {quote(unknown[0])}")
    instants = np.array([(time - _EPOCH) // _MICROSECOND * 1000 for time in times], "<i8")
    grid = np.array(list(known.values()), "<f8").T
    if len(instants) > 1:
        order = np.argsort(instants, kind="stable")
        instants, grid = instants[order], grid[order]
    return Readings(channels=tuple(known), times=instants.tobytes(), values=grid.tobytes()), unknown


def _is_of_another_kind(data: bytes, error: ValidationError) -> bool:
    """Rather than the documented message with a mistake in it."""
    kinds = {each["type"] for each in error.errors(include_input=False, include_url=False)}
    is_other_shape = kinds & {"missing", "extra_forbidden", "model_type", "json_invalid"}
    return bool(is_other_shape and "too_long" not in kinds and reading.START.match(data[:4096]))


def _parse_other(file: File, site: Site) -> tuple[Readings, list[str]]:
    """A part that cannot be used sends the whole message to the dead letters."""
    parsed = parse_text(file, site)
    if lost := [each for each in parsed.rejected if each.content]:
        raise InputError(lost[0].reason.removeprefix("Kafka").lstrip(",: "))
    notes = (each.reason for each in parsed.rejected if "not in the site file" in each.reason)
    unknown = [name for note in notes for name in re.findall(r'"([^"]*)"', note)]
    if parsed.frame.empty:
        raise InputError("it holds no readings")
    repeats = [each.frame for each in parsed.doubted if each.cause == "repeat"]
    return Readings.from_frame(
        pd.concat([parsed.frame, *repeats]).sort_index(kind="stable")
    ), unknown


def _check_size(data: bytes) -> None:
    """Pydantic keeps an error for each key that is wrong."""
    check_count("Kafka", len(data), MAX_BODY, "bytes")
    check_json(File("Kafka", data))
    check_count("Kafka", len(list(islice(_KEY.finditer(data), MAX_KEYS + 1))), MAX_KEYS, "keys")


def _cause(error: ValidationError) -> str:
    first = error.errors(include_input=False)[0]
    place = ", ".join(map(str, first["loc"][: 2 if first["loc"][:1] == ("values",) else 1]))
    causes = {
        "timezone_aware": "give its offset from UTC, as in 2024-01-31T14:30:00Z",
        "float_type": "give a number or null, or a list of them",
    }
    return ": ".join(filter(None, [place, causes.get(first["type"], first["msg"])]))
