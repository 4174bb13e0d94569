"""Local times to UTC, through the changes to and from summer time."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from functools import lru_cache

import numpy as np
import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.common.settings import parse_zone
from spanwatch.formats.abbreviations import abbreviations_of, is_abbreviation, offset_of
from spanwatch.formats.number_times import duration
from spanwatch.formats.table import Table, quote, setting
from spanwatch.formats.times import Times

_NAMED = re.compile(
    r"\b(?:Africa|America|Asia|Atlantic|Australia|Canada|Etc|Europe|Indian|Pacific|US)/[\w/+-]+"
)
_AMOUNT = r"(?P<sign>[+-]) ?(?P<hours>[01]?\d)(?:[:h]?(?P<minutes>\d\d)|[.,](?P<share>\d\d?))?"
_UNIVERSAL = re.compile(rf"(?:UTC|GMT|(?i:(?<![a-z])(?:utc|gmt)|utc))(?![a-z])(?:[ (]*{_AMOUNT})?")
_OFFSET = re.compile(rf"(?<![\w:])(?=[+-]\d\d:?\d\d\b){_AMOUNT}")
_ABBREVIATION = re.compile(r"(?<![A-Z])[A-Z]{1,4}[TZ]\b")
_WINDOWS = re.compile(r"\((?:UTC|GMT)[+-]\d\d:\d\d\) [A-Z][a-z]{3}(?<!Time)")  # then its cities
_IN_WORDS = re.compile(
    r"(?i:eastern|central|mountain|pacific|(?:standard|daylight|summer) time)|\bLST\b|北京"
)
_STANDARD = re.compile(r"(?i:local standard)|\bLST\b")
_NAME_IT = "name the zone with --timezone, or as timezone under [bridge] in the site file"


@lru_cache(maxsize=64)  # finding a zone by name takes longer than reading a short message
def zone_named(name: str | None) -> tzinfo:
    try:
        return parse_zone(name or "UTC")
    except ValueError as error:
        raise InputError(str(error)) from None


def names_zone(heading: str) -> bool:
    return any(pattern.search(heading) for pattern in (_NAMED, _UNIVERSAL, _OFFSET))


def is_zone(cell: str) -> bool:
    return any(p.fullmatch(cell) for p in (_NAMED, _UNIVERSAL, _OFFSET)) or bool(
        _ABBREVIATION.fullmatch(cell) and is_abbreviation(cell)
    )


def zone_in_text(text: str, given: tzinfo, notes: list[str]) -> tzinfo | None:
    """The zone that a heading names, as in "Time, GMT+01:00". Raises ValueError if in doubt."""
    text = text.replace("−", "-")
    if named := _NAMED.search(text):
        return parse_zone(named[0])
    winter = min(abbreviations_of(given).values())
    if stated := _UNIVERSAL.search(text) or _OFFSET.search(text):
        zone = _fixed(stated["sign"], stated["hours"], stated["minutes"], stated["share"])
        if not _WINDOWS.search(text):
            return zone
        if zone.utcoffset(None) != winter:
            raise ValueError(f"{quote(text)} may have summer time; {_NAME_IT}")
        return given
    if words := list(filter(is_abbreviation, _ABBREVIATION.findall(text))):
        offsets = {offset_of(word, given) for word in words}
        if min(offsets) == winter:  # people write CET for the time on the wall, in any season
            return given
        if len(offsets) > 1:
            raise ValueError(_NAME_IT)
        notes.append(f"{words[0]} was read as {timezone(min(offsets))}, all year round")
        return timezone(min(offsets))
    if _IN_WORDS.search(text) and given is UTC:
        raise ValueError(f"cannot tell which zone {quote(text)} means; {_NAME_IT}")
    return timezone(winter) if _STANDARD.search(text) else None


def zone_in_cell(cell: str, heading: str, given: tzinfo) -> tzinfo:
    """As `zone_in_text`, but the cell must be a zone, and may be a bare offset such as -7."""
    if re.fullmatch(r"|local.*|site|auto", cell, re.IGNORECASE):
        return given
    if cell == "Z":
        return UTC
    if _ABBREVIATION.fullmatch(cell):  # here CET is winter time, and CEST is summer time
        return timezone(offset_of(cell, given))
    found = re.fullmatch(r"([+−-]?)(\d\d?(?=:)|(?<=[+−-])[01]\d):?(\d\d)(?::00)?", cell)
    if found and (":" in cell or not re.search("min|sec", heading.lower())):
        return _fixed(found[1], found[2], found[3], None)
    if found := re.fullmatch(r"([+-]?\d+(?:[.,]\d+)?) ?(?:h|hours?)?", cell):
        number, unit = float(found[1].replace(",", ".")), heading.lower()
        in_seconds = "sec" in unit or (abs(number) >= 3600 and "min" not in unit)
        seconds = number * (1 if in_seconds else 60 if "min" in unit else 3600)
        if abs(seconds) > 14 * 3600 or seconds % 900:
            raise ValueError(f"{quote(cell)} is not an offset in hours; write it like +01:00")
        return timezone(timedelta(seconds=seconds))
    if zone := zone_in_text(cell, given, []):
        return zone
    if given is UTC:
        raise ValueError(f"cannot tell which zone {quote(cell)} means; {_NAME_IT}")
    return given


def _fixed(sign: str | None, hours: str | None, minutes: str | None, share: str | None) -> tzinfo:
    """UTC+5.5 is five and a half hours, and so is UTC+5.30."""
    if share in ("30", "45"):
        minutes, share = share, None
    offset = timedelta(hours=float(f"{hours or 0}.{share or 0}"), minutes=int(minutes or 0))
    if offset > timedelta(hours=14) or offset % timedelta(minutes=15):
        raise ValueError(f"no zone is {offset} from UTC; {setting('timezone', '+01:00')}")
    return timezone(-offset if sign in ("-", "−") else offset)


def instant_of(table: Table, start: Times, zone: tzinfo) -> np.datetime64:
    """The start from which a table's times are counted."""
    times, repeat = to_utc(table, start, zone)
    if repeat.any():
        table.note("its start lies in the hour that autumn repeats, and was taken as summer time")
    return times[0]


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
