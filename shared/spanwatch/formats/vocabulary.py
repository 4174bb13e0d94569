"""Headings that name something other than a channel."""

import re

from spanwatch.formats.units import fold, known_unit, remembered, split_unit

TIME_WORD = (
    "date|time|stamp|datum|zeit|uhrzeit|stempel|heure|horodatage|fecha|hora|ora|epoch|unix|tijd"
    "|tid|czas|čas|дата|время|yyyymmdd|hhmm|时间|時間|日期|日時|日付|時刻|일시|시간"
)
ZONE_WORD = (
    "time[ _]?zone|tz|zeitzone|fuseau(?: ?horaire)?|zona ?horaria|fuso(?: ?h?or[aá]rio)?|tijdzone"
    "|tidszone?|часовой ?пояс|时区|時區|タイムゾーン"
)
_TIME_NAME = re.compile(rf"(?:local|utc)?(?:{TIME_WORD})+(?:local|utc|gmt|ms|s)?")
_ID = "(?:id|name|no|nr|number|code|key|ref|sn|eui|serial(?:no|number)?)"
_SENSOR = "channel|sensor|gauge|tag|point|series|kanal|device"
_PLACE = (
    "stations?|stn|site|location|place|node|logger|instrument|probe|mote|gateway|dev|host|asset"
    "|target|prism|pier|span|bridge|structure|borehole|meter|messstelle|messpunkt|standort|punkt"
    "|capteur|sonde|estaci[oó]n|estação|stazione|sensore|punto|ponto"
    "|ch|chan|addr|address|slave|transducer|aufnehmer|geber|messkanal"
)
# Each is matched with the heading in lower case, without punctuation or what stands in brackets.
_ROLES = {
    # What a row's value is of; and where it was measured, which several quantities may share.
    "key": f"(?:{_SENSOR}|variable|parameter|quantity|metric|field)(?:id|name)?|name|id",
    "place": rf"(?:{_SENSOR}|{_PLACE}){_ID}?|measurement|tags|topic|serial{_ID}?|sn|pid|mac|imei"
    r"|entityid|axis|\w*(?:测点|测站|站点|设备|传感器|通道|測点|地点)(?:编号|名称|番号|名|号|id)?",
    "numbered": rf"(?:{_SENSOR}|{_PLACE}){_ID}|stn|\w+(?:编号|番号)",
    "level": "depth|elevation|height|chainage|tiefe|profondeur|深度",
    "flag": r"\w*(?:status|state|flag|quality|remarks?|comments?|notes?|alarm|alert|event|weather"
    r"|operator|observer|surveyor|bemerkung|备注|状态)\w*|q[acn]\d*|by|(?:week)?day|dow|result",
    "unit": "units?|uom|einheit|unité|unidad|单位|単位",
    "short time": "ts?|dt",
    "zone": f"{ZONE_WORD}|tzcd|zone|(?:utc|gmt|time|tz|timezone)offset[a-z]*",
    "summer": "(?:is)?dst|summertime|daylightsavings?(?:time)?|sommerzeit",
    "year": "year|yr|yyyy|yy|jahr|année|anno|año|ano|年",
    "month": "month|mon|mo|mm|monat|mois|mese|mes|mês|月",
    "day": "day|dy|dd|tag|jour|giorno|día|dia|日",
    "day-of-year": "doy|dayofyear|julianday|jday|yday|ddd",
    "hour": "hours?|hour(?:ending|beginning|ofday)|hr|hh|stunde|时|時",
    "minute": "minutes?|min|mi|mn|mm|分",
    "second": "seconds?|secs?|ss|sekunde|秒",
    "hhmm": "hhmm|hourminute|hrmin|hrmn",
    "hhmmss": "hhmmss",
    "millisecond": "(?:time)?(?:ms|msecs?|millis|millisec(?:onds?)?)|毫秒",
    "microsecond": "(?:time)?(?:us|μs|usecs?|micros|microsec(?:onds?)?)",
    "nanosecond": "(?:time)?(?:ns|nsecs?|nanos|nanosec(?:onds?)?)",
}
_TIME_UNITS = (None, "s", "ms")
_COUNTER = re.compile(
    r"#|no\.|unnamed:\d+|__index_level_\d+__|序号"
    r"|(?:record|index|rec|row|entry|scan|seq|sequence)[_.]?(?:id|no\.?|nr|nbr|num|number|#)?"
)
_VALUE = re.compile("_?value|reading|measurement|result|wert|messwert|valeur|valor|valore|[数测]值")


def words_of(heading: str) -> list[str]:
    """
    >>> words_of("ZS-1_xAxisAngle (UTCTime)")
    ['zs', 'x', 'axis', 'angle', 'utc', 'time']
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", heading)
    return re.findall(r"[^\W\d_]+", spaced.lower())


@remembered
def is_time_name(heading: str) -> bool:
    return bool(_TIME_NAME.fullmatch(re.sub(r"[(\[].*|[\W\d_]", "", fold(heading))))


@remembered
def mentions_time(heading: str) -> bool:
    """As "MESS_DATUM" does, but also "run_time"."""
    return any(map(is_time_name, [heading, *words_of(heading)]))


@remembered
def roles(heading: str) -> frozenset[str]:
    """What the heading may stand for, such as "key" for "Sensor ID"."""
    plain = re.sub(r"[(\[].*|[\W_]", "", fold(heading))
    found = frozenset(role for role, names in _ROLES.items() if re.fullmatch(names, plain))
    if len(words := words_of(heading)) > 1 and re.fullmatch(_ID, words[-1]):
        found |= {"numbered"}
    return found if known_unit(split_unit(heading)[1]) in _TIME_UNITS else found & {"level"}


@remembered
def has_role(heading: str) -> bool:
    """Whether the column's cells matter as they were written, and not as numbers."""
    return mentions_time(heading) or bool(roles(heading) - {"flag", "level"})


@remembered
def is_counter(heading: str) -> bool:
    return bool(_COUNTER.fullmatch(fold(heading)))


@remembered
def is_value(heading: str) -> bool:
    return bool(_VALUE.fullmatch(fold(split_unit(heading)[0])))
