"""Changes to a site's channels. Each names the value it replaces, so none overwrites unseen."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, Literal, Self, get_args

from pydantic import JsonValue, ValidationError

from spanwatch.common.errors import InputError
from spanwatch.common.grid import YEARS
from spanwatch.common.settings import Settings
from spanwatch.site.file import describe_problem
from spanwatch.site.renaming import renamed_in
from spanwatch.site.schema import Channel, Site

Text = Literal[
    "label", "kind", "unit", "location", "line", "retired", "amber.duration", "red.duration"
]
Number = Literal[
    "position",
    "matters",
    "amber.low",
    "amber.high",
    "amber.rate",
    "amber.readings",
    "red.low",
    "red.high",
    "red.rate",
    "red.readings",
]
# "calibration" is one entry of `calibrations`, and "channel" is all of a channel.
Key = Literal[Text, Number, "formerly", "calibration", "name", "channel"]
TEXTS: tuple[Key, ...] = get_args(Text)
NUMBERS: tuple[Key, ...] = get_args(Number)
MAX_TEXT = 200


class Stale(InputError):
    """A value is no longer the one that a change was to replace."""


class Change(Settings):
    """A value of null is one that is not set."""

    channel: str
    key: Key
    old: JsonValue
    new: JsonValue

    def inverse(self) -> Self:
        return self.model_copy(update={"old": self.new, "new": self.old})


def settings_of(channel: Channel) -> dict[str, Any]:
    """What the `old` of a change must say, by key.

    >>> settings = settings_of(Channel(kind="tilt", red={"high": 2, "duration": "90min"}))
    >>> {key: value for key, value in settings.items() if value is not None}
    {'kind': 'tilt', 'red.duration': '90min', 'red.high': 2.0}
    """
    stated = _stated(channel)
    for level in ("amber", "red"):
        stated |= {f"{level}.{key}": each for key, each in stated.get(level, {}).items()}
    found: dict[str, Any] = {key: stated.get(key) for key in (*TEXTS, *NUMBERS, "formerly")}
    durations = {"amber.duration": channel.amber.duration, "red.duration": channel.red.duration}
    return found | {key: duration_text(each) for key, each in durations.items() if each}


def duration_text(span: timedelta) -> str:
    """
    >>> [duration_text(timedelta(seconds=each)) for each in (0.5, 600, 7200, 86_400)]
    ['0.5s', '10min', '2h', '1D']
    """
    seconds = span.total_seconds()
    for unit, size in (("D", 86_400), ("h", 3600), ("min", 60), ("s", 1)):
        if seconds % size == 0:
            return f"{seconds // size:.0f}{unit}"
    return f"{seconds:f}".rstrip("0") + "s"


def applied(site: Site, changes: Sequence[Change]) -> tuple[Site, list[Change]]:
    """The changed site, and the changes that had any effect, with their values as it has them."""
    if len(changes) > 1 and any(change.key in ("name", "channel") for change in changes):
        raise InputError("add, remove or rename a channel by itself, with no other change")
    if len({(change.channel, change.key) for change in changes}) < len(changes):
        raise InputError("a setting is changed twice")
    changes = [
        change.model_copy(update={"channel": site.renamed.get(change.channel, change.channel)})
        for change in changes
    ]
    document = site.model_dump(mode="json")
    for change in changes:
        _check_form(change)
        _check_current(site, change)
        document = _with(document, site, change)
    try:
        after = Site.model_validate(document, context={"zone": site.bridge.zone})
    except ValidationError as error:
        raise InputError(describe_problem(error.errors()[0]).removeprefix("channels.")) from None
    except OverflowError:
        raise InputError("a date or duration is out of range") from None
    for change in changes:
        _check_dates(after, change)
    made = (change.model_copy(update={"new": _outcome(after, change)}) for change in changes)
    return after, [change for change in made if change.old != change.new]


def title(change: Change) -> str:
    """
    >>> title(Change(channel="joint", key="amber.high", old=1, new=2))
    'joint, amber high'
    """
    return f"{change.channel}, {change.key.replace('.', ' ')}"


def shown(value: object) -> str:
    """A value with all its digits, so that two which differ never look alike."""
    if isinstance(value, dict):
        return ", ".join(f"{key} {shown(each)}" for key, each in value.items())
    if isinstance(value, list):
        return ", ".join(map(shown, value))
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "none" if value is None else str(value)


def _check_form(change: Change) -> None:
    """Pydantic would take true for 1, and a number for a date."""
    key, new = change.key, change.new
    if new is None and key not in ("name", "kind"):
        return
    if key in NUMBERS and (isinstance(new, bool) or not isinstance(new, int | float)):
        raise InputError(f"{title(change)}: it must be a number")
    if key in (*TEXTS, "name") and not _is_line(new):
        raise InputError(f"{title(change)}: it must be text of at most {MAX_TEXT} characters")
    if key in ("calibration", "channel") and not isinstance(new, dict):
        raise InputError(f"{title(change)}: it must be a table of keys and values")
    name = {"name": new, "channel": change.channel}.get(key, "any")
    if not (isinstance(name, str) and _is_line(name) and name and name == name.strip()):
        raise InputError(f"a name needs 1 to {MAX_TEXT} characters, and no space at either end")


def _check_dates(after: Site, change: Change) -> None:
    if change.new and change.key in ("retired", "calibration"):
        channel = after.channels[change.channel]
        moment = channel.retired if change.key == "retired" else channel.calibrations[-1].since
        if (moment and moment.year not in YEARS) or str(change.new).isdigit():
            raise InputError(f"{title(change)}: give a date from {YEARS[0]} to {YEARS[-1]}")


def _is_line(text: object) -> bool:
    return isinstance(text, str) and len(text) <= MAX_TEXT and min(text, default=" ") >= " "


def _check_current(site: Site, change: Change) -> None:
    channel = site.channels.get(change.channel)
    if change.key == "channel" and change.old is None:
        if channel:
            raise Stale(f'there is a channel "{change.channel}" already')
    elif not channel:
        raise Stale(f'there is no channel "{change.channel}"')
    elif change.key == "calibration":
        if change.old is not None and change.old not in _calibrations(channel):
            raise Stale(f"{change.channel} no longer has that calibration")
    elif change.key == "channel":
        names = {"formerly": None}  # an undone rename leaves one
        if not isinstance(change.old, dict) or change.old | names != _stated(channel) | names:
            raise Stale(f"{change.channel} has been changed since; take that back first")
    else:
        now = change.channel if change.key == "name" else settings_of(channel)[change.key]
        if now != change.old:
            cause = f"it is now {shown(now)}, and no longer {shown(change.old)}"
            raise Stale(f"{title(change)} was changed meanwhile: {cause}")


def _with(document: dict[str, Any], site: Site, change: Change) -> dict[str, Any]:
    channels, name, new = document["channels"], change.channel, change.new
    if change.key == "name":
        return document if new == name else renamed_in(document, name, str(new))
    if change.key == "channel" and new is None:
        channels.pop(name, None)
    elif change.key == "channel":
        channels[name] = new
    elif change.key == "calibration":
        others = [each for each in _calibrations(site.channels[name]) if each != change.old]
        channels[name]["calibrations"] = others + ([] if new is None else [new])
    else:
        level, _, key = change.key.rpartition(".")
        table = channels[name][level] if level else channels[name]
        if new in (None, ""):
            table.pop(key, None)
        else:
            table[key] = new
    return document


def _outcome(after: Site, change: Change) -> Any:
    if change.key == "name" or change.new is None:
        return change.new
    channel = after.channels[change.channel]
    if change.key == "channel":
        return _stated(channel)
    if change.key == "calibration":
        return _calibrations(channel)[-1]
    return settings_of(channel)[change.key]


def _stated(channel: Channel) -> dict[str, Any]:
    return channel.model_dump(mode="json", exclude_defaults=True)


def _calibrations(channel: Channel) -> list[dict[str, Any]]:
    return _stated(channel).get("calibrations", [])
