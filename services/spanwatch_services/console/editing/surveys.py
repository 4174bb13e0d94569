"""Readings that a person types in. They are stored as a correction is, so they can be undone."""

import math
import threading

import pandas as pd
from fastapi import HTTPException
from pydantic import Field, StrictFloat

from spanwatch.common.errors import InputError
from spanwatch.common.grid import YEARS, to_instant
from spanwatch.common.settings import Moment
from spanwatch.formats.table import quote
from spanwatch.site.changes import shown
from spanwatch.site.schema import Site
from spanwatch.site.wording import when
from spanwatch_services.console.context import Console, signature
from spanwatch_services.console.site_edits import Signed
from spanwatch_services.gateway.parsed import Parsed
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.messages import Correction
from spanwatch_services.web.guard import Caller

_entering = threading.Lock()


class Survey(Signed):
    time: Moment
    values: dict[str, StrictFloat] = Field(description="As read, before any calibration")
    replaces: dict[str, float] = Field({}, description="The stored values that they correct")


class Occupied(HTTPException):
    def __init__(self, stored: dict[str, float]) -> None:
        values = ", ".join(f"{name} has {shown(value)}" for name, value in stored.items())
        super().__init__(409, f"other readings are stored for that time: {values}")
        self.stored = stored


def enter(console: Console, bridge: str, survey: Survey, caller: Caller) -> None:
    """Its line of the history follows, under its id."""
    site, by = console.site(bridge), signature(caller, survey.by, survey.note)
    _check(console, site, survey)
    with _entering:
        if console.store.outcome(bridge, survey.id):
            return
        stored = _stored(console, site, survey)
        differing = {name: old for name, old in stored.items() if old != survey.values[name]}
        if any(survey.replaces.get(name) != old for name, old in differing.items()):
            raise Occupied(differing)
        if not (new := {n: value for n, value in survey.values.items() if stored.get(n) != value}):
            raise InputError("these readings are stored already")
        words = (f"{name}: {shown(stored.get(name))} → {shown(new[name])}" for name in new)
        detail = f"Read at {when(survey.time)}. {'; '.join(words)}."
        signed = Correction(id=survey.id, by=by, note=survey.note, survey=detail)
        frame = pd.DataFrame(new, pd.DatetimeIndex([survey.time]).as_unit("ns"), dtype=float)
        console.gateway.accept(bridge, Parsed(frame), "survey", correction=signed)


def _check(console: Console, site: Site, survey: Survey) -> None:
    if not survey.values:
        raise InputError("give at least one reading")
    if survey.time.year < YEARS[0] or survey.time > console.gateway.latest_believed():
        raise InputError(f"time: it must be after {YEARS[0]}, and not in the future")
    for name in survey.values:
        if name not in site.measured:
            raise InputError(f"{site.bridge.id} has no measured channel {quote(name)}")
        if (retired := site.channels[name].retired) and retired <= survey.time:
            raise InputError(f"{name} was retired by then")


def _stored(console: Console, site: Site, survey: Survey) -> dict[str, float]:
    instant = to_instant(survey.time)
    record, is_whole = console.gateway.comparer.record(site.bridge.id, instant, instant + 1)
    if not is_whole:
        raise Unavailable("history is being loaded, which may hold readings for that time")
    table = record.read(instant, instant + 1).of_site(site).columns(list(survey.values))
    return {
        name: value
        for row in table.values.tolist()
        for name, value in zip(table.names, row, strict=True)
        if not math.isnan(value)
    }
