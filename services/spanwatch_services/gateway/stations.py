"""Files in a folder are read one by one, so which station feeds each channel is remembered."""

from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.formats import File, ReadOptions, stream_readings
from spanwatch.formats.reader import declared_layout
from spanwatch.formats.table import quote
from spanwatch.formats.units import fold
from spanwatch.formats.unknown import Unknown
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
        lenient = replace(options, lenient=True)
        try:
            with (
                closing(Unknown(site)) as unknown,
                stream_readings(start, site, None, lenient, unknown) as stream,
            ):
                stations = unknown.shelf.stations() | stream.stations
                return cls(options, stations, stream.start.timestamp())
        except InputError:
            return cls(options)


def claim(name: str, parsed: Parsed, opening: Opening, feeders: dict[str, Feeder]) -> None:
    """Another station may take a channel over only if its file starts after the last one ended.

    A column that the site file lacks, and another station has too, is kept under its full name.
    """
    own = {c: s for c, s in opening.stations.items() if c in parsed.frame or c in parsed.unknown}
    for channel, station in list(own.items()):
        other = feeders.get(channel)
        if not other or fold(other.station) == fold(station) or opening.first > other.latest:
            continue
        full_name = f"{own.pop(channel)}_{channel}"
        if channel in parsed.frame:
            raise Unusable(
                f"{name}: {quote(other.station)}, {quote(station)} each have a {quote(channel)}. "
                f"Give each its own channel in the site file, such as {quote(full_name)}",
                parsed.all_in_doubt("garbled"),
            )
        parsed.unknown = parsed.unknown.rename(columns={channel: full_name})
    for channel, station in own.items() if len(parsed.frame) else ():
        latest = pd.Timestamp(parsed.frame.index[-1]).timestamp()
        feeders[channel] = Feeder(station, max(latest, feeders.get(channel, ("", latest))[1]))
