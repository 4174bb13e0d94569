"""Every way in shares one memory of which series feeds each channel, while a site file stands."""

import time
import weakref

from spanwatch.formats.messages.owners import Owners
from spanwatch.formats.messages.series import SeriesNamer
from spanwatch.site.schema import Site
from spanwatch_services.gateway.parsed import encodable
from spanwatch_services.runtime.messages import Disputed

LEAST_PATIENCE = 600  # seconds

_NAMERS: dict[int, SeriesNamer] = {}  # by the site's identity, so that an edit starts afresh


def namer_of(site: Site) -> SeriesNamer:
    if id(site) not in _NAMERS:
        patience = max(3 * site.bridge.interval.total_seconds(), LEAST_PATIENCE)
        _NAMERS.setdefault(id(site), SeriesNamer(site, None, Owners(time.monotonic, patience)))
        weakref.finalize(site, _NAMERS.pop, id(site), None)
    return _NAMERS[id(site)]


def take_disputes(site: Site) -> list[Disputed]:
    """A message on the series that were refused since it was last asked, if any were."""
    disputes = namer.owners.take_disputes() if (namer := _NAMERS.get(id(site))) else {}
    rivals = {
        channel: tuple(encodable(str(each)) for each in series[:3])
        for channel, series in disputes.items()
    }
    return [Disputed(rivals=rivals)] if rivals else []
