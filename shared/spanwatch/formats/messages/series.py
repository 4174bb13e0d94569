"""Which channel a series feeds: the one that the site file maps it to, or else one of its names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from spanwatch.formats.messages.owners import CHANGEABLE, Owners, Series
from spanwatch.formats.messages.records import DESCRIPTIVE, MEASUREMENT, Key, Tags
from spanwatch.formats.names import Namer
from spanwatch.formats.table import quote
from spanwatch.formats.vocabulary import has_role, is_value
from spanwatch.site.layout import Layout
from spanwatch.site.schema import Site

REMEMBERED = 20_000  # series, as every message of a logger has the same ones
# ChirpStack's InfluxDB integration puts the quantity in the measurement, and its field is "value".
_CHIRPSTACK = re.compile(r"device_(?:frmpayload_data_|status_|(?=uplink$))(.+)")


class Named(NamedTuple):
    channels: dict[Series, str]
    others: dict[Series, str]  # those that feed no channel, by the name that would be theirs alone
    disputes: list[str]


class SeriesNamer:
    def __init__(self, site: Site | None, layout: Layout | None, owners: Owners) -> None:
        """Without a site, each series is a channel under its full name."""
        self._has_site, self.owners = site is not None, owners
        layouts = filter(None, [layout, *site_layouts(site)])
        mapped = [pair for each in layouts for pair in each.series.items()]
        self._mapped = sorted(mapped, key=lambda pair: -len(pair[1]))  # the most exact first
        self._choice = lru_cache(REMEMBERED)(self._choose)
        self._taken = {channel for channel, _ in mapped}
        namer = Namer(site)
        self._channel = namer.channel
        # One sender's new fields are named as a user would: by the field alone, like its others.
        self._first_channel = next(iter(namer.measured), None)
        self._main_sender: Tags | None = None

    def name(self, found: Iterable[Series], by_tag_alone: bool = False) -> Named:
        """For the series of one message. `by_tag_alone` is for rows of a single quantity."""
        named, spare = Named({}, {}, []), []
        wanted: defaultdict[str, dict[Series, Series]] = defaultdict(dict)
        for series in found:
            if choice := self._choice(series, by_tag_alone):
                wanted[choice[0]][series] = choice[1]
            else:
                spare.append(series)
        for channel, identities in wanted.items():
            allowed, rivals = self._settle(channel, set(identities.values()))
            named.channels.update({s: channel for s in identities if identities[s] in allowed})
            spare += [series for series in identities if series not in named.channels]
            if rivals and self._has_site:
                named.disputes.append(_dispute(channel, rivals))
            if channel == self._first_channel and len(allowed) == 1:
                (feeder,) = allowed
                self._main_sender = feeder.tags if feeder.key == (channel,) else None
        used = {name: Series((), ()) for name in wanted}
        for series in spare:
            names = [full_name(series.without(CHANGEABLE)), full_name(series)]
            own, field = _identity(series), "_".join(series.key)
            if own.tags == self._main_sender and not (has_role(field) or is_value(field)):
                names.insert(0, field)
            free = (n for n in names if not self._channel(n) and used.setdefault(n, own) == own)
            (named.others if self._has_site else named.channels)[series] = next(free, str(series))
        return named

    def _choose(self, series: Series, by_tag_alone: bool) -> tuple[str, Series] | None:
        """Its channel, and what of it tells it from other series that want the same."""
        if self._mapped:
            given = dict(series.tags) | {"field": ".".join(series.key)}
            for channel, selector in self._mapped:
                if all(given.get(tag) in v or v == ("*",) for tag, v in selector.items()):
                    tags = [(t, "|".join(selector.get(t, [value]))) for t, value in series.tags]
                    return channel, _identity(Series(tuple(tags), series.key))
        if not self._has_site:
            return full_name(series.without(CHANGEABLE)), _identity(series)
        for name in _names(series, by_tag_alone):
            if (own := self._channel(name)) and (own not in self._taken or _is_plain(series)):
                return own, _identity(series)
        return None

    def _settle(self, channel: str, identities: set[Series]) -> tuple[set[Series], list[Series]]:
        """Those that may feed the channel and, if any may not, all that dispute it."""
        # Of one sender's keys, one that is the channel's very name outranks those that end in it.
        exact = {each.tags for each in identities if each.key == (channel,)}
        rivals = {s for s in identities if s.key == (channel,) or s.tags not in exact}
        if not self._has_site or len(plain := set(filter(_is_plain, rivals))) > 1:
            plain = set()
        if not (rivals := rivals - plain):
            return plain, []
        owner = self.owners.settle(channel, rivals)
        everyone = [*filter(None, [owner]), *sorted(rivals - {owner})]
        return plain | set(everyone[: bool(owner)]), [] if rivals == {owner} else everyone


def site_layouts(site: Site | None) -> list[Layout]:
    return [source.layout for source in site.sources.values() if source.layout] if site else []


def full_name(series: Series) -> str:
    labels, key = _parts(series)
    return "_".join(labels if labels and _is_bare_value(key) else [*labels, *key])


def _names(series: Series, by_tag_alone: bool) -> Iterator[str]:
    """From the most exact to the least."""
    labels, key = _parts(series)
    yield full_name(series)
    yield full_name(series.without(CHANGEABLE))
    endings = dict.fromkeys(mark.join(key[start:]) for start in range(len(key)) for mark in "_.")
    yield from (f"{label}_{ending}" for ending in endings for label in labels)
    if _is_bare_value(key):
        yield from (f"{label}_{labels[-1]}" for label in labels[:-1])
        yield from labels
    yield from endings
    yield from labels if by_tag_alone else ()


def _is_bare_value(key: Key) -> bool:
    return len(key) == 1 and is_value(key[0])


def _parts(series: Series) -> tuple[list[str], Key]:
    """The tags' values, and the key."""
    tags, key = series.without(DESCRIPTIVE)
    if quantity := _CHIRPSTACK.fullmatch(dict(tags).get(MEASUREMENT, "")):
        tags = tuple(tag for tag in tags if tag[0] not in (MEASUREMENT, "application_name"))
        key = (quantity[1],) if key == ("value",) else (quantity[1], *key)
    return [value for _, value in tags], key


def _identity(series: Series) -> Series:
    return Series(tuple(sorted(series.without(DESCRIPTIVE).tags)), series.key)


def _is_plain(series: Series) -> bool:
    """A key with no sender says its channel outright."""
    return not series.tags and len(series.key) == 1


def _dispute(channel: str, rivals: list[Series]) -> str:
    return (
        f"more than one series fits the channel {quote(channel)}, and only one can feed it: "
        f"{' and '.join(map(str, rivals[:3]))}. Give each its channel in the site file, under "
        "[sources.NAME.layout.series]"
    )
