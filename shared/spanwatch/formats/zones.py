"""Local times to UTC, through the changes to and from summer time."""

import re
from datetime import timedelta, timezone, tzinfo
from functools import lru_cache

import numpy as np
import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.common.settings import parse_zone
from spanwatch.formats.abbreviations import abbreviations_of, is_abbreviation, offset_of
from spanwatch.formats.table import Column, Table
from spanwatch.formats.times import Times, duration


@lru_cache(maxsize=64)  # finding a zone by name takes longer than reading a short message
def zone_named(name: str | None) -> tzinfo:
    try:
        return parse_zone(name or "UTC")
    except ValueError as error:
        raise InputError(str(error)) from None


def table_zone(table: Table, column: Column, given: tzinfo) -> tzinfo:
    """The zone in a time column's heading, as in "Date Time, GMT+01:00", or else the given one."""
    heading = f"{column.name} {column.unit}".replace("−", "-")
    pattern = r"(?<![a-z])(?:UTC|GMT)(?![a-z]) ?([+-][01]?\d(?::?[0-5]\d)?)?"
    if stated := re.search(pattern, heading, re.IGNORECASE):
        return zone_named(stated[1])
    words = list(filter(is_abbreviation, re.findall(r"(?<![A-Z])[A-Z]{1,4}[TZ]\b", heading)))
    if not words:
        return given
    try:
        offsets = {offset_of(word, given) for word in words}
    except ValueError as error:
        raise table.error(str(error), column=column) from None
    # People write CET for the time on the wall, whatever the season.
    if min(offsets) == min(abbreviations_of(given).values()):
        return given
    if len(offsets) > 1:
        cause = "name the zone with --timezone, or as timezone under [bridge] in the site file"
        raise table.error(cause, column=column)
    zone = timezone(offsets.pop())
    table.note(f"{words[0]} was read as {zone}, all year round", column=column)
    return zone


def to_utc(table: Table, times: Times, zone: tzinfo) -> tuple[np.ndarray, np.ndarray]:
    """Each row's instant and, in the hour that autumn repeats, how much later it may be."""
    is_local, repeat = np.isnan(times.offset), np.zeros(len(times.clock), "timedelta64[us]")
    fixed = zone.utcoffset(None)
    offset = np.where(is_local, fixed.total_seconds() if fixed else 0, times.offset)
    if fixed is None and is_local.any():
        # Years far from ours come from a broken clock, and are set aside later.
        plausible = (times.clock > np.datetime64("1900")) & (times.clock < np.datetime64("2200"))
        rows = np.flatnonzero(is_local & plausible)
        # Clocks change on the minute, so a fast logger's rows share the work.
        of_row, minutes = pd.factorize(times.clock[rows].astype("datetime64[m]").view(np.int64))
        clock = pd.DatetimeIndex((60 * minutes).view("datetime64[s]"))
        earlier, later = (_offsets(clock, zone, summer)[of_row] for summer in (True, False))
        if (skipped := np.isnan(earlier)).any() and table.lenient:
            next_day = _offsets(clock + timedelta(days=1), zone, summer=True)[of_row]
            earlier[skipped] = later[skipped] = next_day[skipped]
        elif skipped.any():
            moment = pd.Timestamp(times.clock[row := rows[skipped.argmax()]])
            cause = f"{moment} does not exist in {zone}, where the clocks went forward"
            raise table.error(f"{cause}. {fixed_offset_advice(moment, zone)}", row)
        offset[rows], repeat[rows] = earlier, duration(earlier - later)
    return times.clock - duration(offset), repeat


def _offsets(clock: pd.DatetimeIndex, zone: tzinfo, summer: bool) -> np.ndarray:
    instants = clock.tz_localize(zone, ambiguous=np.full(len(clock), summer), nonexistent="NaT")
    return (clock.to_numpy() - instants.tz_convert(None).to_numpy()) / np.timedelta64(1, "s")


def fixed_offset_advice(moment: pd.Timestamp, zone: tzinfo) -> str:
    winter = min(
        (moment.to_pydatetime().replace(month=month, day=1, tzinfo=zone) for month in (1, 7)),
        key=lambda day: day.utcoffset() or timedelta(0),
    )
    return (
        "If the logger ignores summer time, set a fixed offset: "
        f'timezone = "{winter.isoformat()[-6:]}" under [bridge], or --timezone'
    )
