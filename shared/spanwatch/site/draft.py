"""Draft a site file from readings, and say what was guessed."""

import json
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.formats import Readings, ReadOptions
from spanwatch.formats.files import path_text
from spanwatch.formats.table import listing
from spanwatch.formats.units import known_unit
from spanwatch.site.file import parse_site
from spanwatch.site.schema import MAX_CHANNELS, RESPONSES, Kind, Site

# Words in a channel's name, in English and German. The first kind that matches wins.
_WORDS: dict[Kind, str] = {
    "health": r"batt\w*|rssi|signal|supply|diag\w*|status|ptemp",
    "temperature": r"temp|temps|temperatur\w*|therm\w*|tc|tair|airt\w*",
    "humidity": r"rh|humid\w*|\w*feuchte",
    "solar": r"solar|sun|radiation|irradiance|pyrano\w*|\w*strahlung",
    "rain": r"rain\w*|precip\w*|regen|niederschlag",
    "wind": r"wind(?:speed|dir)?|ws|gust",
    "water_level": r"water ?level|river|tide|pegel",
    "traffic": r"traffic|vehicles?|trucks?|verkehr",
    "crack": r"crack\w*|riss\w*",
    "strain": r"strain\w*|sg|dms|dehnung|ue",
    "tilt": r"tilt\w*|incl\w*|rotation|neigung",
    "acceleration": r"acc|accel\w*|vib\w*|beschleunigung",
    "frequency": r"freq\w*|mode",
    "force": r"force|load|tension|kraft",
    "displacement": r"disp\w*|joint|bearing|lvdt|deflection|settlement|gap|weg",
}
# A code such as T3, t_deck or 12TC: a T that starts a word, or follows a number.
_TEMPERATURE_CODE = re.compile(r"(?<![A-Za-z])(?:T(?![a-z]{2})|t(?![a-z])|[Aa]ir|[Aa]mbient)")
# The kinds that a unit allows, the likeliest first.
_KINDS_BY_UNITS: dict[str, tuple[Kind, ...]] = {
    "°C °F K": ("temperature", "health"),
    "µε": ("strain",),
    "mm cm m µm in ft": ("displacement", "crack", "rain", "water_level"),
    "° mrad µrad rad arcsec mm/m": ("tilt", "wind", "strain"),
    "Hz": ("frequency", "strain"),
    "N kN MN kip t": ("force", "traffic"),
    "g mg m/s² mm/s²": ("acceleration",),
    "m/s km/h mph": ("wind",),
    "W/m²": ("solar",),
    "mm/h": ("rain",),
    "veh/h": ("traffic",),
}
_UNITS = {unit: kinds for units, kinds in _KINDS_BY_UNITS.items() for unit in units.split()}
_INTERVALS = ["1min", "2min", "5min", "10min", "15min", "20min", "30min", "1h", "2h", "3h", "4h"]
_INTERVALS += ["6h", "8h", "12h", "1D", "2D", "3D", "7D", "14D", "31D"]


@dataclass(frozen=True)
class Draft:
    toml: str
    site: Site
    guesses: list[str]  # sentences for the user to check


def draft_site(readings: Readings, name: str, options: ReadOptions | None = None) -> Draft:
    """A site for these readings. It records the zone and date order in `options`, if any."""
    frame, options = readings.frame, options or ReadOptions()
    if frame.shape[1] > MAX_CHANNELS:
        raise InputError(f"{name}: a site may have at most {MAX_CHANNELS:,} channels")
    name = path_text(name)
    units = {channel: known_unit(unit) or unit for channel, unit in readings.units.items()}
    kinds = {
        channel: _guess_kind(channel, units.get(channel, ""), frame[channel])
        for channel in frame.columns
    }
    responses = [c for c, (kind, _) in kinds.items() if kind in RESPONSES]
    interval = _guess_interval(frame[responses or list(kinds)])

    identifier = re.sub(r"[^\w.-]+", "-", name.lower()).strip(".-")[:64]
    identifier = identifier if identifier.isascii() and identifier else "bridge"
    lines = [
        "# A draft: check each kind, and add units, limits and locations.",
        "[bridge]",
        f"id = {_string(identifier)}  # choose it now: a service files all it keeps under this",
        f"name = {_string(name)}",
        f"timezone = {_string(options.timezone or 'UTC')}  # of times that carry none",
        f'interval = "{interval}"',
    ]
    if options.date_order:
        lines.append(f'date_order = "{options.date_order}"')
    lines += ["", "[channels]"]
    groups: dict[tuple[Kind, str], list[str]] = {}
    for channel, (kind, reason) in kinds.items():
        key = channel if re.fullmatch(r"[\w-]+", channel, re.ASCII) else _string(channel)
        unit = f", unit = {_string(units[channel])}" if channel in units else ""
        is_direction = kind == "wind" and (units.get(channel) == "°" or "dir" in channel.lower())
        aggregate = ', aggregate = "direction"' if is_direction else ""
        lines.append(f'{key} = {{ kind = "{kind}"{unit}{aggregate} }}')
        groups.setdefault((kind, reason), []).append(channel)

    guesses = [f"The analysis step is {interval}, from how often the readings come."]
    if not options.timezone:
        guesses.append("Times that carry no zone are taken as UTC.")
    guesses += [
        f"Taken as {kind}, {why}: {listing(names)}." for (kind, why), names in groups.items()
    ]
    if all(kind != "temperature" for kind, _ in groups):
        guesses.append("No thermometer was recognised: mark any as temperature in the site file.")
    toml = "\n".join(lines) + "\n"
    return Draft(toml, parse_site(toml, "draft site file"), guesses)


def _guess_kind(name: str, unit: str, values: pd.Series) -> tuple[Kind, str]:
    """A kind, and the reason for it."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    words = " ".join(re.findall(r"[^\W\d_]+", spaced)).lower()
    suffix = re.search(r"_([a-z]{2,})$", name, re.IGNORECASE)  # as in "joint_mm"
    allowed = _UNITS.get(unit or (known_unit(suffix[1]) if suffix else None) or "", ())
    for kind, pattern in _WORDS.items():
        if re.search(rf"\b(?:{pattern})\b", words) and (not allowed or kind in allowed):
            return kind, "by name"
    if allowed:
        return allowed[0], "by unit"
    if not unit and _TEMPERATURE_CODE.search(name) and _could_be_celsius(values.to_numpy()):
        return "temperature", "by name and values"
    if (
        not unit
        and re.fullmatch(r"f_?\d\d?", name)
        and values.dropna().between(0, 100).mean() > 0.5
    ):
        return "frequency", "by name and values"
    return "other", "for want of a clue"


def _could_be_celsius(values: np.ndarray) -> bool:
    """Whether most values lie in the range of weather, and vary as it does."""
    values = values[np.isfinite(values)]
    mild = values[(values > -45) & (values < 70)]
    return len(mild) > len(values) / 2 and np.ptp(mild) > 0.5


def _guess_interval(frame: pd.DataFrame) -> str:
    """The usual step nearest to the typical channel's cadence; 10 minutes for fast loggers."""
    times = pd.DatetimeIndex(frame.index).tz_convert(None).to_numpy()
    gaps = [np.diff(times[frame[name].notna()]) / np.timedelta64(1, "s") for name in frame.columns]
    cadences = sorted(np.median(each) for each in gaps if len(each))
    cadence = cadences[len(cadences) // 2] if cadences else 0
    if cadence < 55:
        return "10min"
    return min(
        _INTERVALS, key=lambda step: abs(np.log(pd.Timedelta(step).total_seconds() / cadence))
    )


def _string(text: str) -> str:
    """A TOML string. JSON's escapes are valid in TOML, which also forbids a bare DEL."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
