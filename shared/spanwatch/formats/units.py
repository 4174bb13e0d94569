"""The many ways in which files spell one unit."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

Result = TypeVar("Result")

# The usual spelling, then others. Spaces do not matter, nor letter case but for `_BY_CASE`.
_SPELLINGS = [
    "°C C degC deg_C degreesC celsius oC",
    "°F F degF deg_F degreesF fahrenheit",
    "K kelvin",
    "µε ue µe uε µm/m um/m microstrain microstrains µstrain ustrain",
    "µm um micron microns",
    "mm millimetre millimetres millimeter millimeters",
    "m metre metres meter meters",
    "in inch inches",
    "° deg degree degrees",
    "µrad urad",
    "Hz hertz",
    "m/s² m/s^2 m/s/s",
    "mm/s² mm/s^2",
    "m/s meters/second",
    "km/h kph",
    "W/m² W/m^2",
    "% %RH percent",
    "veh/h vehicles/h veh/hr vehicles/hour vph",
    "V volt volts",
    "hPa mbar",
    "kip kips",
    "s sec seconds",
]
_PLAIN = "cm ft mm/m mrad rad arcsec N kN MN t g mg mm/s mph mm/h mV mV/V mA Pa kPa MPa psi dBm ms"
# Written just so, these are not the units above that differ from them only in letter case.
_BY_CASE = frozenset(["mN", "mPa", "Mm", "Mg", "MV", "MA", "Ms", "mS", "pA"])
_PREFIX = re.compile(r"[mM](?=N|Pa|W|Hz|V|A|J|Ω|[oO]hm|[mg]\b)|[nN](?=m\b)")


def remembered(function: Callable[[str], Result]) -> Callable[[str], Result]:
    """Keep the answers for short texts, as every message of a logger has the same headings."""
    cached = lru_cache(maxsize=1 << 14)(function)

    @wraps(function)
    def answer(text: str) -> Result:
        return cached(text) if len(text) < 200 else function(text)

    return answer


@remembered
def fold(text: str) -> str:
    """The text without differences of letter case, spacing or Unicode form."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


_USUAL = {
    fold(spelling): spellings.split()[0]
    for spellings in [*_SPELLINGS, *_PLAIN.split()]
    for spelling in spellings.split()
}


@remembered
def known_unit(text: str) -> str | None:
    """The usual spelling of a unit, or None if it is not a known one.

    >>> known_unit("Deg C"), known_unit("[um/m]"), known_unit("north")
    ('°C', 'µε', None)
    """
    written = _as_written(text)
    return written if written in _BY_CASE else _USUAL.get(fold(written))


@remembered
def unit_key(text: str) -> str:
    """The same for all spellings of one unit, whether it is known or not.

    >>> unit_key("MM") == unit_key("mm"), unit_key("mN·m") == unit_key("MN·m")
    (True, False)
    """
    written = _as_written(text)
    cased = 1 if _PREFIX.match(written) else 0
    return known_unit(text) or written[:cased] + fold(written[cased:])


def _as_written(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).split()).strip("[]()")


@remembered
def split_unit(heading: str) -> tuple[str, str]:
    """The name and unit in a heading such as "joint [mm]". "joint (north)" has no unit."""
    match = re.fullmatch(r"(.+)(?:\((.{1,20})\)|\[(.{1,20})\])", heading)
    unit = (match[2] or match[3]).strip() if match else ""
    # A letter in round brackets is more often a compass point or a label.
    if match and known_unit(unit) and match[2] not in ("N", "S", "C", "F", "G", "K", "M", "T"):
        return match[1].strip(), unit
    return heading, ""
