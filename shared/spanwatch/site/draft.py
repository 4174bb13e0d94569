"""Draft a site file from readings, and say what was guessed."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.formats import Readings, ReadOptions
from spanwatch.formats.files import path_text
from spanwatch.formats.table import listing, quote
from spanwatch.formats.units import known_unit
from spanwatch.formats.vocabulary import words_of
from spanwatch.site import signals
from spanwatch.site.draft_layouts import layout_lines
from spanwatch.site.file import parse_site
from spanwatch.site.kinds import has_temperature_code, is_direction, names_member, stated_kind
from spanwatch.site.schema import MAX_CHANNELS, RESPONSES, Kind, Site
from spanwatch.site.toml_text import key_text, value_text

Guess = tuple[Kind, str]  # and the reason for it

_NO_CLUE: Guess = "other", "for want of a clue"
_THERMOMETERS = 30  # that an unnamed channel is compared with
_JUDGED_ROWS = 50_000
_INTERVALS = ["1min", "2min", "5min", "10min", "15min", "20min", "30min", "1h", "2h", "3h", "4h"]
_INTERVALS += ["6h", "8h", "12h", "1D", "2D", "3D", "7D", "14D", "31D"]


@dataclass(frozen=True)
class Draft:
    toml: str
    site: Site
    guesses: list[str]  # sentences for the user to check


def draft_site(readings: Readings, name: str, options: ReadOptions | None = None) -> Draft:
    """A site for these readings. It records `options`, and the layouts of their files."""
    frame, options = readings.frame, options or ReadOptions()
    if frame.shape[1] > MAX_CHANNELS:
        raise InputError(f"{name}: a site may have at most {MAX_CHANNELS:,} channels")
    name = path_text(name)
    units = {channel: known_unit(unit) or unit for channel, unit in readings.units.items()}
    kinds = _guess_kinds(frame, units)
    responses = [c for c, (kind, _) in kinds.items() if kind in RESPONSES]
    interval = _guess_interval(frame[responses or list(kinds)])

    identifier = re.sub(r"[^\w.-]+", "-", name.lower()).strip(".-")[:64]
    identifier = identifier if identifier.isascii() and identifier else "bridge"
    lines = [
        "# A draft: check each kind, and add units, limits and locations.",
        "[bridge]",
        f"id = {value_text(identifier)}  # choose it now: a service files all it keeps under this",
        f"name = {value_text(name)}",
        f"timezone = {value_text(options.timezone or 'UTC')}  # of times that carry none",
        f'interval = "{interval}"',
    ]
    if options.date_order:
        lines.append(f'date_order = "{options.date_order}"')
    lines += ["", "[channels]"]
    groups: dict[tuple[Kind, str], list[str]] = {}
    for channel, (kind, reason) in kinds.items():
        key = key_text(channel)
        unit = f", unit = {value_text(units[channel])}" if channel in units else ""
        words = words_of(channel)
        is_round = kind == "wind" and is_direction(words, units.get(channel, ""))
        is_round = is_round or (
            units.get(channel, "°") == "°" and signals.wraps_round(frame[channel])
        )
        aggregate = ', aggregate = "direction"' if is_round else ""
        lines.append(f'{key} = {{ kind = "{kind}"{unit}{aggregate} }}')
        groups.setdefault((kind, reason), []).append(channel)
    given = {key: getattr(options, key) for key in ("decimal", "encoding") if getattr(options, key)}
    lines += layout_lines(
        readings.layouts, given | ({"date_order": None} if options.date_order else {})
    )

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


def _guess_kinds(frame: pd.DataFrame, units: dict[str, str]) -> dict[str, Guess]:
    """Each channel by itself, and then by how it compares with the others."""
    frame = frame.replace([np.inf, -np.inf], np.nan)
    kinds = {name: _guess_kind(name, units.get(name, ""), frame[name]) for name in frame.columns}
    heat = [name for name, (kind, _) in kinds.items() if kind == "temperature"]
    some = frame.iloc[:: len(frame) // _JUDGED_ROWS + 1]
    for name in [name for name, guess in kinds.items() if guess == _NO_CLUE and name not in units]:
        has_t = bool(re.search(r"T(?![A-Za-z])|T[HEM]", name))
        words = words_of(name)
        is_placed = not has_t and (names_member(words) or words[-1:] in (["x"], ["y"], ["z"]))
        thermometers = some[[] if is_placed else heat[:_THERMOMETERS]]
        if signals.follows(some[name], thermometers, closely=not has_t):
            kinds[name] = "temperature", "as it reads like another thermometer"

    watched = [name for name, (kind, _) in kinds.items() if kind in RESPONSES]
    raw = [name for name in watched if _is_raw(name, units.get(name, ""), frame[name])]
    for name in raw:
        stem = re.sub(r"(?i)[\W_]*(?:freq[a-z]*|hz|digits?|频率)", "", name)
        gauge = re.compile(rf"{re.escape(stem)}(?![\d.])")
        if stem and any(gauge.match(other) for other in watched if other not in raw):
            kinds[name] = "health", "as the raw frequency of a gauge that has its own channel"
        elif kinds[name][0] == "frequency":
            kinds[name] = "other", "as a vibrating wire's frequency, and not the bridge's"
    watched = [name for name in watched if kinds[name][0] in RESPONSES]
    watched.sort(key=lambda name: kinds[name][0] == "other")  # of twins, one that has a kind stays
    for twin, kept in signals.twins(frame[watched]).items():
        kinds[twin] = "health", f"as a twin of {quote(kept)}"
    return kinds


def _guess_kind(name: str, unit: str, values: pd.Series) -> Guess:
    words = words_of(name)
    suffix = re.search(r"_([a-z]{2,})$", name, re.IGNORECASE)  # as in "joint_mm"
    unit = unit or (known_unit(suffix[1]) if suffix else None) or ""
    stated = stated_kind(words, unit, signals.ruled_out(values))
    is_open = not stated or stated[0] == "traffic" or "count" in words
    if is_open and (signals.is_counter(values) or (not stated and signals.is_switch(values))):
        return "health", "as a counter or a switch"
    if stated and not (words[-1:] == ["t"] and not unit and signals.is_like_weather(values)):
        return stated
    if unit:
        return _NO_CLUE
    if has_temperature_code(name, words) and signals.is_like_weather(values):
        return "temperature", "by name and values"
    if re.fullmatch(r"f_?\d\d?", name) and values.dropna().between(0, 100).mean() > 0.5:
        return "frequency", "by name and values"
    if signals.is_sunshine(values):
        return "solar", "by its values"
    return ("rain", "by its values") if signals.is_rain(values) else stated or _NO_CLUE


def _is_raw(name: str, unit: str, values: pd.Series) -> bool:
    is_frequency = unit == "Hz" or re.search("freq|hz|频率", name, re.IGNORECASE)
    return bool(is_frequency and signals.is_wire_frequency(values)) or "digit" in name.lower()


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
