"""Field types shared by site files and operator commands: durations, moments and time zones."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

_SECONDS = {
    **dict.fromkeys(["s", "sec", "second", "seconds"], 1),
    **dict.fromkeys(["min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86_400),
    **dict.fromkeys(["w", "week", "weeks"], 604_800),
}


class Settings(BaseModel):
    """Immutable, and strict about unknown keys so that a misspelt limit is never ignored."""

    # With any bound on its length, pydantic refuses text that cannot be written as UTF-8.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, str_min_length=0)


@lru_cache(maxsize=256)
def parse_zone(name: str) -> tzinfo:
    """An IANA zone such as "Europe/Zurich", or a fixed offset such as "+01:00"."""
    if offset := re.fullmatch(r"(?:UTC|GMT)?([+-])(\d\d?)(?::?([0-5]\d))?", name, re.IGNORECASE):
        shift = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-shift if offset[1] == "-" else shift)
    if name.upper() == "UTC":
        return UTC
    for known in available_timezones():
        if known.lower() == name.lower():
            return ZoneInfo(known)
    raise ValueError(f'unknown time zone "{name}": write it like "Europe/Zurich" or "+01:00"')


def _parse_duration(value: Any) -> Any:
    if isinstance(value, timedelta) or (isinstance(value, str) and value.startswith("P")):
        return value  # pydantic reads ISO 8601 durations itself
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *([a-z]+)", str(value).strip().lower())
    if not match or match[2] not in _SECONDS:
        raise ValueError(f'"{value}" is not a duration: write it like "30s", "10min", "1h" or "7D"')
    return float(match[1]) * _SECONDS[match[2]]


def _to_utc(moment: datetime, info: ValidationInfo) -> datetime:
    """A moment without an offset is in the site file's zone; elsewhere it is UTC."""
    zone = (info.context or {}).get("zone", UTC)
    try:
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
    except OverflowError:
        raise ValueError(f"{moment} is outside the calendar") from None


Duration = Annotated[timedelta, BeforeValidator(_parse_duration), Field(gt=timedelta(0))]
Moment = Annotated[datetime, AfterValidator(_to_utc)]


class Period(Settings):
    start: Moment
    end: Moment
    channels: tuple[str, ...] = ()  # empty for all

    @model_validator(mode="after")
    def _ends_after_start(self) -> Self:
        if self.end <= self.start:
            raise ValueError("end must be after start")
        return self
