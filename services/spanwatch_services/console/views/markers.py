"""Sensors as a page draws them on a drawing."""

import math
from dataclasses import dataclass, field

from spanwatch.common.errors import InputError
from spanwatch.site.schema import Site
from spanwatch_services.console.status import ChannelStatus
from spanwatch_services.console.views import drawings, saved
from spanwatch_services.console.views.database import opened
from spanwatch_services.console.views.drawings import Drawing, Place
from spanwatch_services.runtime.data_folder import DataFolder
from spanwatch_services.runtime.log import Unavailable

SAME_SPOT = 1.5  # percent of the image


@dataclass(frozen=True)
class Spot:
    """Sensors in one place are set side by side, so that none hides another."""

    place: Place
    channels: list[ChannelStatus]  # worst first

    @property
    def edition(self) -> int:
        """It changes with what is drawn, so that an open page is redrawn only then."""
        shown = [(each.name, each.label, each.state, each.value) for each in self.channels]
        return hash((self.place, *shown))


@dataclass(frozen=True)
class OnBridge:
    """What a bridge's own page shows."""

    drawings: list[tuple[Drawing, list[Spot]]] = field(default_factory=list)
    views: list[saved.SavedView] = field(default_factory=list)
    problem: str = ""


def spots(drawing: Drawing, worst_first: list[ChannelStatus]) -> list[Spot]:
    found: list[Spot] = []
    for channel in worst_first:
        if place := drawing.sensors.get(channel.name):
            if near := next((each for each in found if _is_near(each.place, place)), None):
                near.channels.append(channel)
            else:
                found.append(Spot(place, [channel]))
    return found


def on_bridge(folder: DataFolder, site: Site, worst_first: list[ChannelStatus]) -> OnBridge:
    """That page must show its alerts, whatever has become of the drawings."""
    try:
        with opened(folder) as database:
            found, views = drawings.all_of(database, site), saved.all_of(database, site)
    except (InputError, Unavailable, OSError) as error:
        return OnBridge(problem=str(error))
    rank = {channel.name: n for n, channel in enumerate(worst_first) if channel.tone != "good"}
    found.sort(
        key=lambda each: min((rank.get(n, math.inf) for n in each.sensors), default=math.inf)
    )
    return OnBridge([(each, spots(each, worst_first)) for each in found], views)


def _is_near(one: Place, other: Place) -> bool:
    return abs(one.x - other.x) < SAME_SPOT and abs(one.y - other.y) < SAME_SPOT
