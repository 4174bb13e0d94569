"""Headings that name something other than a channel."""

import re

from spanwatch.formats.units import fold, remembered, split_unit

TIME_WORD = (
    "date|time|stamp|datum|zeit|uhrzeit|stempel|heure|horodatage|fecha|hora|ora|epoch|unix"
    "|时间|日期"
)
_TIME_NAME = re.compile(rf"(?:local|utc)?(?:{TIME_WORD})+(?:local|utc|gmt|ms|s)?")
_ROLES = {
    "key": "(?:channel|sensor|gauge|variable|parameter|quantity|metric|tag|point|series|kanal"
    "|device)_?(?:id|name)?|name|id",
    "unit": "units?|einheit|unité",
    "short time": "ts?",
    "zone": "tz|tz_cd|(?:time_?)?zone|zeitzone|utc_?offset",
    "year": "#?(?:year|yr|yyyy|yy|jahr|année|anno|año|年)",
    "month": "month|mon|mo|mm|monat|mois|mese|mes|月",
    "day": "day|dy|dd|tag|jour|giorno|día|日",
    "hour": "hour|hr|hh|stunde",
    "minute": "minute|min|mi|mn|mm",
    "second": "second|sec|ss|sekunde",
}
_COUNTER = re.compile(r"#|record|index|no\.|unnamed:\d+|__index_level_\d+__")
_VALUE = re.compile("value|reading|measurement|result|wert|messwert|valeur")


@remembered
def is_time_name(heading: str) -> bool:
    return bool(_TIME_NAME.fullmatch(re.sub(r"[(\[].*|[\W\d_]", "", fold(heading))))


@remembered
def roles(heading: str) -> frozenset[str]:
    """What the heading may stand for, such as "key" for "Sensor ID"."""
    return frozenset(role for role, names in _ROLES.items() if re.fullmatch(names, fold(heading)))


def has_role(heading: str) -> bool:
    """Whether the column's cells matter as they were written, and not as numbers."""
    return is_time_name(heading) or bool(roles(heading))


@remembered
def is_counter(heading: str) -> bool:
    return bool(_COUNTER.fullmatch(fold(heading)))


@remembered
def is_value(heading: str) -> bool:
    return bool(_VALUE.fullmatch(fold(split_unit(heading)[0])))
