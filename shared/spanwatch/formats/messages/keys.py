"""What a key of a JSON object stands for."""

import re
from typing import Any

from spanwatch.formats.times import is_date
from spanwatch.formats.units import fold, remembered
from spanwatch.formats.vocabulary import is_time_name, roles

_CALENDAR = {"year", "month", "day", "hour", "minute", "second", "zone"}
_MAYBE_TIME = re.compile(
    r"ts?|dt|(?:received|measured|recorded|created|observed|sampled|published|reported)(?:at|on)"
    r"|(?:sample|measurement|reading|event|observation|result)(?:time(?:stamp)?|date)"
)
_OTHER_TIME = re.compile("last|next|boot|start|since|calib|install|expir|built", re.IGNORECASE)
_UNIX_TIME = re.compile(r"\d{10,19}(?:\.\d+)?")
_SENDER = re.compile(
    r"(?:node|logger|station|mote|dev)(?:id|name|eui)?|serial(?:no|number)?|mac|imei|place|location"
)
_WRAPPER = re.compile(
    r"values|readings?|fields|data|payload|body|message|records|rows|items|results?|metrics"
    r"|measurements|observations|samples|telemetry|sensors|channels"
)
_HEADER = re.compile(r"meta(?:data)?|head(?:er)?|info|tags")


def is_moment(value: Any) -> bool:
    """Whether it is a date or a Unix time."""
    text = "" if isinstance(value, dict | list) else str(value)
    return bool(_UNIX_TIME.fullmatch(text) or is_date(text))


@remembered
def may_be_time(key: str) -> bool:
    """Its value decides: `t` may as well be a thermometer, and `ts` a logger's uptime."""
    return bool(_MAYBE_TIME.fullmatch(_bare(key)))


def time_by_value(node: dict[str, Any], has_time: bool) -> tuple[str, Any] | None:
    """The key and time of an object in which no plain value is named as the time."""
    for key, value in node.items():
        if is_time_name(key) and isinstance(value, dict):  # such as {"seconds": …} or {"$date": …}
            value = next(filter(is_moment, value.values()), None)
        if (may_be_time(key) or is_time_name(key)) and is_moment(value):
            return key, value
    texts = () if has_time else ((k, v) for k, v in node.items() if isinstance(v, str))
    dated = [(k, v) for k, v in texts if ":" in v and is_date(v) and not _OTHER_TIME.search(k)]
    return dated[0] if len(dated) == 1 else None


def is_zone(key: str) -> bool:
    return "zone" in roles(key)


def is_calendar_part(key: str) -> bool:
    return not _CALENDAR.isdisjoint(roles(key))


@remembered
def is_tag(key: str) -> bool:
    """Whether it names a sensor or its logger. A plain `id` more often numbers the messages."""
    return _bare(key) != "id" and ("key" in roles(key) or bool(_SENDER.fullmatch(_bare(key))))


@remembered
def is_unit(key: str) -> bool:
    return "unit" in roles(key)


@remembered
def is_wrapper(key: str) -> bool:
    """Whether it only holds the readings, and is no part of their names."""
    return bool(_WRAPPER.fullmatch(_bare(key)))


@remembered
def is_header(key: str) -> bool:
    """Whether its object may give the time and the sender of the readings beside it."""
    return is_tag(key) or bool(_HEADER.fullmatch(_bare(key)))


@remembered
def is_ordinary(key: str) -> bool:
    """Whether it can only be a reading."""
    special = is_time_name(key) or may_be_time(key) or is_tag(key) or is_date(key)
    return not (special or roles(key))


def _bare(key: str) -> str:
    return re.sub("[_-]", "", fold(key))
