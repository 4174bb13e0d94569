"""What a channel measures, as far as its name and unit say.

A response that is drafted as a driver is no longer watched, and hides its own damage in the
channels that it predicts. So wherever the words disagree, the channel stays a response.
"""

import re

from spanwatch.site.schema import RESPONSES, Kind

_WORDS: dict[Kind, str] = {
    "health": r"batt(?:v\w*|er(?:y|ie)\w*)?|vbat\w*|vin|rssi|snr|diag(?:nos\w*)?|status|ptemp"
    r"|uptime|fcnt|counter|checksum|flags?|skipped|watchdog|reboots?|"
    r"(?:panel|supply) v(?:olt\w*)?|quality|qn|qc|baro\w*|\w*(?:电压|电量)",
    "temperature": r"temp|temps|temp[eé]ratur\w*|therm\w*|tair|air ?t(?:c|emp\w*)?"
    r"|\w+temperatur|\w*[温気气][度温]\w*",
    "humidity": r"humid\w*|humedad|\w*feuchte|\w*湿度\w*",
    "solar": r"solar|sun|radiation|irradiance|pyrano\w*|\w*strahlung|\w*(?:辐射|日射)\w*",
    "rain": r"rain(?:fall|gauge|rate)?|precip\w*|regen|niederschlag|\w*雨量\w*",
    "wind": r"wind ?(?:speed|dir\w*|bearing|richtung|geschwindigkeit)?|gust|\w*[风風][速向]\w*",
    "water_level": r"water ?level|river|tide|reservoir|pegel|\w*水位\w*",
    "traffic": r"traffic|vehicles?|trucks?|verkehr|\w*车流\w*",
    "crack": r"crack\w*|riss\w*|fissur\w*|\w*裂缝\w*",
    "strain": r"\w*strain\w*|stress|sg|dms|dehnung|ue|\w*(?:应变|应力|ひずみ)\w*",
    "tilt": r"tilt\w*|incl\w*|rotation|angle|neigung|\w*(?:倾角|倾斜|傾斜)\w*",
    "acceleration": r"acc|accel\w*|vib\w*|beschleunigung|\w*加速度\w*",
    "frequency": r"freq\w*|mode|\w*频率\w*",
    "force": r"force|load|tension|kraft|\w*索力\w*",
    "displacement": r"disp\w*|d[eé]placement|joint|bearing|lvdt|defl\w*|settlement|gap|weg"
    r"|movement|expansion|sag|heave|sway|extensometer|verschiebung|\w*(?:位移|挠度|沉降|変位)\w*",
}
# These may as well mean a top chord, the right hand or the west side.
_CODES: dict[Kind, str] = {
    "temperature": "tc",
    "humidity": "rh",
    "wind": "ws|wd",
    "health": "signal|supply|id|record|index|year|month|day|hour|minute",
}
_MEMBER = re.compile(
    r"\b(?:pier|brac(?:e|ing)|chord|girder|beam|abutment|cable|hanger|truss"
    r"|diagonal|span|arch|tower|pylon|pile|tie|tendon|stay|barrier|pole)s?\b"
)
_CORRECTED = re.compile(r"\b(?:comp|compensated|corr|corrected|adjusted|free|removed|induced)\b")
# A code such as T3, t_deck or 12TC: a T that starts a word, or follows a number.
_TEMPERATURE_CODE = re.compile(r"(?<![A-Za-z])(?:T(?![a-z]{2})|t(?![a-z])|[Aa]ir|[Aa]mbient)")
# The kinds that a unit allows, the likeliest first.
_KINDS_BY_UNITS: dict[str, tuple[Kind, ...]] = {
    "°C °F K": ("temperature", "health"),
    "µε": ("strain",),
    "mm cm m µm in ft": ("displacement", "crack", "rain", "water_level"),
    "° mrad µrad rad arcsec mm/m": ("tilt", "wind", "strain"),
    "Hz": ("frequency", "strain", "crack", "force"),
    "mN N kN MN kip t": ("force", "traffic"),
    "g mg m/s² mm/s²": ("acceleration",),
    "m/s km/h mph": ("wind", "acceleration"),
    "W/m²": ("solar",),
    "mm/h": ("rain",),
    "veh/h": ("traffic",),
    "hPa dBm": ("health",),
}
_UNITS = {unit: kinds for units, kinds in _KINDS_BY_UNITS.items() for unit in units.split()}
_HEAT = _KINDS_BY_UNITS["°C °F K"]


def stated_kind(words: list[str], unit: str, impossible: set[Kind]) -> tuple[Kind, str] | None:
    """The kind and the reason. `impossible` are the kinds that the values rule out."""
    text, allowed = " ".join(words), _UNITS.get(unit, ())
    possible = {*(allowed or _WORDS)}
    if allowed != _HEAT:
        possible -= impossible | ({"temperature"} if _CORRECTED.search(text) else set())
    named = [kind for kind in _mentioned(_WORDS, text) if kind in possible]
    coded = [kind for kind in _mentioned(_CODES, text) if kind in possible]
    responses = [kind for kind in named if kind in RESPONSES]
    is_diagonal = "diag" in words and names_member(words)
    if "health" in named and (_is_last("health", words) or not (responses or is_diagonal)):
        return "health", "by name"
    if responses:
        # "joint_temp" is the thermometer in a gauge, but "temp_joint" may be either.
        if named[-1] in ("temperature", "humidity") and _is_last(named[-1], words):
            return named[-1], "by name"
        return next(kind for kind in _WORDS if kind in responses), "by name"
    if names_member(words) and not (allowed and allowed[0] not in RESPONSES):
        named = [
            kind for kind in named if kind in ("temperature", "humidity") or _is_last(kind, words)
        ]
        coded = [kind for kind in coded if kind == "humidity" and unit == "%"]
    if kinds := named[::-1] or coded:
        return "temperature" if "temperature" in named else kinds[0], "by name"
    return (allowed[0], "by unit") if allowed else None


def names_member(words: list[str]) -> bool:
    return bool(_MEMBER.search(" ".join(words)))


def has_temperature_code(name: str, words: list[str]) -> bool:
    return bool(_TEMPERATURE_CODE.search(name)) and not ("tc" in words and names_member(words))


def is_direction(words: list[str], unit: str) -> bool:
    """Of the wind, that is."""
    return unit == "°" or bool(re.search(r"dir|richtung|bearing|\bwd\b|向", " ".join(words)))


def _mentioned(patterns: dict[Kind, str], text: str) -> list[Kind]:
    """In the order of the name. Of two that overlap, as in "wind bearing", the first counts."""
    either = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in patterns.items())
    found = (each.lastgroup for each in re.finditer(rf"\b(?:{either})\b", text))
    return [kind for group in found for kind in patterns if kind == group]


def _is_last(kind: Kind, words: list[str]) -> bool:
    """Whether the kind's word ends the name, but for such as "Avg" or a unit."""
    ending = r"(?: (?:avg|mean|min|max|smp|raw|deg|c|f|degc|pct))*$"
    return bool(re.search(rf"\b(?:{_WORDS[kind]}){ending}", " ".join(words)))
