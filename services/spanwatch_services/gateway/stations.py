"""Files in a folder are read one by one, so which station feeds each channel is remembered."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.formats import File, ReadOptions, stream_readings
from spanwatch.formats.reader import declared_layout
from spanwatch.formats.table import quote
from spanwatch.formats.units import fold
from spanwatch.site.schema import Site
from spanwatch_services.gateway.parsed import Parsed, Unusable


class Feeder(NamedTuple):
    station: str
    latest: float  # Unix time of its latest reading


@dataclass(frozen=True)
class Opening:
    """What the start of a file shows, and its appended rows do not."""

    options: ReadOptions  # with its layout
    stations: dict[str, str] = field(default_factory=dict)  # of the channels that do not name it
    first: float = 0  # Unix time of its first reading

    @classmethod
    def of(cls, start: File, site: Site, options: ReadOptions) -> Self:
        options = replace(options, layout=declared_layout(start, site, options))
        try:
            with stream_readings(start, site, options=replace(options, lenient=True)) as stream:
                return cls(options, stream.stations, stream.start.timestamp())
        except InputError:
            return cls(options)


def claim(name: str, parsed: Parsed, opening: Opening, feeders: dict[str, Feeder]) -> None:
    """Another station may take a channel over only if its file starts after the last one ended."""
    own = {c: station for c, station in opening.stations.items() if c in parsed.frame}
    for channel, station in own.items():
        other = feeders.get(channel)
        if other and fold(other.station) != fold(station) and opening.first <= other.latest:
            raise Unusable(
                f"{name}: {quote(other.station)}, {quote(station)} each have a {quote(channel)}. "
                f"Give each its own channel in the site file, such as "
                f"{quote(f'{station}_{channel}')}",
                parsed.all_in_doubt("garbled"),
            )
    for channel, station in own.items() if len(parsed.frame) else ():
        latest = pd.Timestamp(parsed.frame.index[-1]).timestamp()
        feeders[channel] = Feeder(station, max(latest, feeders.get(channel, ("", latest))[1]))
