"""What an edit of a site file means for a record that has already been judged."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, Self

from spanwatch.common.grid import FOREVER, NEVER, to_instant
from spanwatch.site.schema import Calibration, Channel, Site
from spanwatch.site.wording import listed, when

_SCREENED_BY = {"scale", "offset", "range", "sentinels"}  # which say what the readings were
_MODELLED_BY = {"kind", "source", "aggregate", "formula", "formerly", "matters"}
_DESCRIBED = 12  # changes, in one line of history


@dataclass(frozen=True)
class DatedSite:
    """The site file, with the plain calibrations that it had earlier."""

    file: Site
    # By channel: the first plain scale and offset, and then each edit of them.
    plain: dict[str, list[Calibration]] = field(default_factory=dict)

    def edited(self, site: Site, now: datetime, has_readings: set[str]) -> Self:
        """An edit of `scale` or `offset` applies from `now`, unless there is nothing before it."""
        plain = {site.renamed.get(name, name): each for name, each in self.plain.items()}
        for was, before in self.file.channels.items():
            name = site.renamed.get(was, was)
            after, has_past = site.channels.get(name), self.file.rests_on[was] & has_readings
            if after and has_past and (after.scale, after.offset) != (before.scale, before.offset):
                first, *edits = plain.get(name) or [_plain(before, now)]
                earlier = [each for each in edits if each.since < now]
                plain[name] = [first, *earlier, _plain(after, now)]
        return type(self)(site, plain)

    def in_force(self) -> Site:
        """With those edits as dated calibrations. The file's own overrule them from their dates."""
        channels = dict(self.file.channels)
        for name in self.plain.keys() & channels.keys():
            (first, *edits), own = self.plain[name], channels[name].calibrations
            edits = [each for each in edits if all(each.since < other.since for other in own)]
            dated = {"scale": first.scale, "offset": first.offset, "calibrations": (*edits, *own)}
            channels[name] = channels[name].model_copy(update=dated)
        return self.file.changed(channels=channels) if self.plain else self.file


class Difference(NamedTuple):
    since: int  # the first instant whose results could differ; FOREVER if none could
    is_of_readings: bool  # it changes what was read, and not only how that is modelled


def difference(before: Site, after: Site) -> Difference:
    readings, models = [FOREVER], [FOREVER]
    for name in before.channels.keys() & after.channels.keys():
        old, new = before.channels[name], after.channels[name]
        changed = {key for key in Channel.model_fields if getattr(old, key) != getattr(new, key)}
        is_rescaled = "unit" in changed and new.kind == "temperature"
        readings += [NEVER] if changed & _SCREENED_BY or is_rescaled else []
        readings += [each[0] for each in {*old.dated_factors} ^ {*new.dated_factors}]
        models += [NEVER] if changed & _MODELLED_BY else []
        models += [NEVER] if len({c.derive and c.derive.meaning for c in (old, new)}) > 1 else []
        models += [to_instant(each) for each in {old.retired} ^ {new.retired} if each]
    for command in {*before.commands} ^ {*after.commands}:
        start = command.at or getattr(command, "since", None) or getattr(command, "start", None)
        (readings if command.action == "exclude" else models).append(
            to_instant(start) if start else NEVER
        )
    models += [to_instant(event.start) for event in {*before.events} ^ {*after.events}]
    wholes = [(s.names, s.trees, s.bridge.interval, s.bridge.sensitivity) for s in (before, after)]
    models += [NEVER] if wholes[0] != wholes[1] else []
    return Difference(min(*readings, *models), min(readings) < FOREVER)


def describe(before: Site, after: Site) -> str:
    """Each changed setting, with its old and new value."""
    changes = list(_changes(_settings(before), _settings(after), ""))
    more = [f"and {len(changes) - _DESCRIBED} more"] if len(changes) > _DESCRIBED else []
    return "; ".join([*changes[:_DESCRIBED], *more])


def remarks(before: Site, after: Site, now: datetime, has_readings: set[str]) -> Iterator[str]:
    """What the person who made the edit may not have meant."""
    gone = [name for name in before.names if after.renamed.get(name, name) not in after.channels]
    for name, channel in after.channels.items():
        old = before.channels.get(name)
        if (
            old
            and name in has_readings
            and (old.scale, old.offset) != (channel.scale, channel.offset)
        ):
            yield _on_rescaling(name, channel, now)
        alike = [each for each in gone if before.channels[each].kind == channel.kind]
        if not old and alike and before.channels.keys().isdisjoint(channel.formerly):
            yield (
                f"{name} is new and {listed(alike)} is gone. If it was renamed, add "
                f'formerly = ["{alike[0]}"] to it, and it keeps its readings and alerts.'
            )


def _on_rescaling(name: str, channel: Channel, now: datetime) -> str:
    if past := [each.since for each in channel.calibrations if each.since <= now]:
        return (
            f"The new scale and offset of {name} have no effect, as its calibration of "
            f"{when(max(past))} is in force. Change that, or add another to its `calibrations`."
        )
    return (
        f"The new scale and offset of {name} apply from {when(now)}. "
        "To correct earlier readings too, give it `calibrations` with a date."
    )


def _plain(channel: Channel, since: datetime) -> Calibration:
    return Calibration(**{"from": since}, scale=channel.scale, offset=channel.offset)


def _settings(site: Site) -> dict[str, Any]:
    settings = site.model_dump(mode="json")
    for key in ("interval", "fast_retention"):
        settings["bridge"][key] = str(getattr(site.bridge, key))
    return settings.pop("channels") | {f"[{table}]": each for table, each in settings.items()}


def _changes(old: Any, new: Any, key: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in dict.fromkeys([*old, *new]):
            yield from _changes(old.get(name), new.get(name), f"{key} {name}".strip())
    elif isinstance(old, dict) or isinstance(new, dict):
        yield f"{key} {'added' if new else 'removed'}"
    elif old != new:
        yield f"{key}: {_shown(old)} → {_shown(new)}"


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_shown(each)}" for key, each in value.items() if each)
    if isinstance(value, list):
        return f"[{'; '.join(map(_shown, value))}]"
    return (
        "none" if value in (None, "") else f"{value:g}" if isinstance(value, float) else str(value)
    )
