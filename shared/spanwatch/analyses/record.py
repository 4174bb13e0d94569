"""A whole record on the site's steps, as the monitor's screening leaves it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

import numpy as np
import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.monitor.context import Context
from spanwatch.monitor.predict.drivers import NOW, Drivers
from spanwatch.monitor.predict.history import usual_cadence
from spanwatch.monitor.predict.training import MIN_ROWS
from spanwatch.monitor.screening.status import OK
from spanwatch.site.schema import RESPONSES, Site


@dataclass
class ScreenedRecord:
    context: Context
    measured: np.ndarray  # step × channel, as are the statuses
    statuses: np.ndarray
    rows: np.ndarray  # every step, as in the monitor's history
    origins: np.ndarray  # of each response; the rows count from here
    drivers: Drivers  # as they stood at the end
    statistics: np.ndarray  # likewise: what screening had learnt of each channel
    notes: list[str]

    @property
    def site(self) -> Site:
        return self.context.site

    @cached_property
    def values(self) -> np.ndarray:
        """Step × channel: the readings that screening believed, and NaN elsewhere."""
        return np.asfortranarray(np.where(self.statuses == OK, self.measured, np.nan))

    @cached_property
    def times(self) -> pd.DatetimeIndex:
        start = self.context.grid.start(int(self.rows["step"][0]))
        return pd.date_range(
            start, periods=len(self.rows), freq=self.site.bridge.interval, name="time"
        )

    def series(self, name: str) -> np.ndarray:
        return self.values[:, self.site.index[name]]

    def read_at(self, name: str) -> np.ndarray:
        """The rows in which the channel has a believed reading."""
        return np.flatnonzero(np.isfinite(self.series(name)))

    def teaching(self, name: str, drivers: list[int]) -> np.ndarray:
        """Those rows, less logged events and any in which the main `drivers` are all guesses."""
        steps, grid = self.rows["step"], self.context.grid
        usable = np.isfinite(self.series(name))
        usable &= ~self.context.exclusions.during(name, steps, grid, "excluded")
        if chief := [d for d in drivers if d < self.drivers.thermometer_count] or drivers:
            usable &= self.rows["known"][:, chief].any(axis=1)
        return np.flatnonzero(usable)

    def cadence(self, name: str) -> float:
        """The usual number of steps between the channel's readings."""
        return usual_cadence(self.read_at(name), len(self.rows))

    def resolution(self, name: str) -> float:
        """The channel's least change, or 0 if it is unknown."""
        return float(np.nan_to_num(self.statistics["resolution"][self.site.index[name]], posinf=0))

    def response(self, name: str) -> int:
        """The channel's place among the responses."""
        return self._responses[self.site.index[name]]

    @cached_property
    def _responses(self) -> dict[int, int]:
        return {index: place for place, index in enumerate(self.site.indices(*RESPONSES))}

    def driver(self, name: str) -> int:
        return self.drivers.channels.tolist().index(self.site.index[name])

    def celsius(self, name: str) -> np.ndarray:
        """A thermometer's believed readings in °C."""
        felt = self.rows["memory"][:, self.driver(name), NOW]
        return np.where(np.isfinite(self.series(name)), felt, np.nan).astype(float)

    def usable(self, *kinds: str) -> list[str]:
        """The channels of these kinds, or of any, that vary and have enough readings to model."""
        channels = self.site.channels
        return [name for name in self._usable if not kinds or channels[name].kind in kinds]

    @cached_property
    def _usable(self) -> list[str]:
        known = ((name, self.series(name)[self.read_at(name)]) for name in self.site.names)
        return [name for name, values in known if len(values) >= MIN_ROWS and np.ptp(values)]

    def others(self, name: str) -> list[str]:
        """The usable channels that are evidence for this one: none that a formula joins to it."""
        rests_on = self.site.rests_on
        return [other for other in self._usable if rests_on[name].isdisjoint(rests_on[other])]

    def choose(self, asked: Sequence[str], kinds: Sequence[str], most: int | None) -> list[str]:
        """The channels `asked` for; otherwise up to `most` of `kinds`, as varied as they come."""
        usable, channels = self.usable(*kinds), self.site.channels
        for name in asked:
            if name not in usable:
                raise InputError(
                    f'"{name}" has fewer than {MIN_ROWS} sound readings, or they never vary'
                )
        if not usable:
            raise InputError(
                f"{self.site.bridge.id}: no channel to analyse. One is needed that varies, has "
                f"{MIN_ROWS} sound readings, and whose kind is one of: {', '.join(kinds)}"
            )
        if asked or most is None:
            return list(dict.fromkeys(asked)) or usable
        by_kind: dict[str, list[str]] = defaultdict(list)
        for name in sorted(usable, key=lambda name: -len(self.read_at(name))):
            by_kind[channels[name].kind].append(name)
        chosen = sorted(usable, key=lambda name: by_kind[channels[name].kind].index(name))[:most]
        return [name for name in usable if name in chosen]


def check_names(site: Site, names: Sequence[str], kinds: Sequence[str]) -> None:
    """Refuse a misspelt or unsuitable channel before any long work."""
    for name in names:
        if name not in site.channels:
            close = get_close_matches(name, site.names, n=1)
            hint = f': did you mean "{close[0]}"?' if close else ""
            raise InputError(f'there is no channel "{name}"{hint}')
        if (kind := site.channels[name].kind) not in kinds:
            raise InputError(f'"{name}" is of kind {kind}; this needs {", ".join(kinds)}')
