"""The documented message: a time or a list of them, and values by channel. Nothing is guessed."""

import re
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Annotated, Literal

import numpy as np
from pydantic import AwareDatetime, BaseModel, ConfigDict, Discriminator, Field, Tag

from spanwatch.common.errors import InputError
from spanwatch.formats import File
from spanwatch.formats.names import Namer
from spanwatch.formats.table import quote
from spanwatch.formats.unknown import MAX_UNKNOWN, keepable
from spanwatch.site.schema import Site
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


def parse_documented(file: File, site: Site) -> tuple[Readings, list[str]]:
    """Its readings, whose times may repeat, and the names that the site file lacks.

    The readings include those names' numbers. Raises ValidationError for another kind of message.
    """
    _check_size(file)
    message = Published.model_validate_json(file.data)
    if not (times := message.time if isinstance(message.time, list) else [message.time]):
        raise InputError("time: the list is empty")
    columns, unknown, names = {}, {}, list(message.values)
    # Names are matched as headings are, which takes longer than all the rest of a short message.
    is_exact = site.measured.issuperset(names)
    spelt = {} if is_exact else dict(zip(names, Namer(site).channels(names), strict=True))
    for name, values in message.values.items():
        column = values if isinstance(values, list) else [values]
        if not (channel := name if is_exact else spelt[name]):
            unknown[name] = column
        elif len(column) == len(times):
            columns[channel] = column
        else:
            raise InputError(f"values, {quote(name)}: {len(column)} for {len(times)} times")
    if whole := [name for name, column in unknown.items() if len(column) == len(times)]:
        columns |= {name: unknown[name] for name in islice(keepable(whole, site), MAX_UNKNOWN)}
    if not columns:
        raise InputError(f"the site file has none of its channels, such as {quote(names[0])}")
    instants = np.array([(time - _EPOCH) // _MICROSECOND * 1000 for time in times], "<i8")
    grid = np.array(list(columns.values()), "<f8").T
    if len(instants) > 1:
        order = np.argsort(instants, kind="stable")
        instants, grid = instants[order], grid[order]
    readings = Readings(channels=tuple(columns), times=instants.tobytes(), values=grid.tobytes())
    return readings, list(unknown)


def _check_size(file: File) -> None:
    """Pydantic keeps an error for each key that is wrong."""
    check_count(file.name, len(file.data), MAX_BODY, "bytes")
    check_json(file)
    keys = len(list(islice(_KEY.finditer(file.data), MAX_KEYS + 1)))
    check_count(file.name, keys, MAX_KEYS, "keys")
