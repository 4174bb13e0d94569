"""What a report needs to know of a run, gathered update by update in bounded memory."""

from collections import Counter

import numpy as np
import pandas as pd

from spanwatch.alerts import Alert
from spanwatch.monitor.screening.status import STATUSES
from spanwatch.monitor.update import Update, modelled
from spanwatch.reports.thinning import Thinner
from spanwatch.site.schema import Site

PLOTTED = ("value", "expected", "lower", "upper", "residual", "movement", "score", "set_aside")
PCA = ("pca_t2", "pca_t2_limit", "pca_q", "pca_q_limit", "pca_explained", "pca_contribution")
STATED = ("smallest_step", "smallest_drift", "thermal_coefficient")
# How a step's status counts towards availability. Every other status is a fault.
AVAILABILITY = {
    "sound": ("ok",),
    "learning": ("learning",),
    "maintenance": ("maintenance", "excluded", "retired"),
    "missing": ("missing", "silent"),
}
_PASSING = ("missing", "spike")  # one step of these says nothing of a channel's state


class Overview:
    """Alerts in their latest state, thinned series, and how each channel stood at the end."""

    def __init__(self, site: Site) -> None:
        interval = site.bridge.interval
        bins = int(np.clip(120_000 // max(len(modelled(site)), 1), 200, 4000))
        self.site = site
        self.start: pd.Timestamp | None = None
        self.end: pd.Timestamp | None = None  # of the last step
        self.counts: Counter[str] = Counter()
        self.notes: list[str] = []
        self.results = Thinner((*PLOTTED, *PCA), interval, bins)
        self.availability = Thinner((*AVAILABILITY, "faulty"), interval, 400)
        self.statuses: dict[str, str] = {}  # the latest that says something
        self.stated = pd.DataFrame(np.nan, site.names, list(STATED))  # the latest values
        self._alerts: dict[str, Alert] = {}

    @property
    def alerts(self) -> list[Alert]:
        """In the order in which they were raised."""
        return sorted(self._alerts.values(), key=lambda alert: (alert.raised, alert.id))

    def add(self, update: Update) -> None:
        self._alerts |= {alert.id: alert for alert in update.alerts}
        self.counts += update.counts
        self.notes += update.notes
        readings, results = update.readings, update.results
        if readings.empty:
            return
        self.start = self.start or readings["time"].iloc[0]
        self.end = readings["time"].iloc[-1] + self.site.bridge.interval
        self.results.add(_plotted(results))
        self.stated.update(results.groupby("channel")[list(STATED)].last().astype(float))

        statuses = update.measured()["status"]
        groups = {
            name: np.isin(STATUSES, own)[statuses.ravel()] for name, own in AVAILABILITY.items()
        }
        self.availability.add(readings.assign(**groups, faulty=sum(groups.values()) == 0))
        is_telling = ~np.isin(STATUSES, _PASSING)
        for name, own in zip(update.channels, statuses.T, strict=True):
            if len(telling := own[is_telling[own]]):
                self.statuses[name] = STATUSES[telling[-1]]


def thin_results(results: pd.DataFrame, site: Site, most_bins: int = 1000) -> Thinner:
    """Any stretch of a monitor's results, ready for the figure builders."""
    columns = (*PLOTTED, *(name for name in PCA if name in results))
    thinner = Thinner(columns, site.bridge.interval, most_bins)
    thinner.add(_plotted(results))
    return thinner


def _plotted(results: pd.DataFrame) -> pd.DataFrame:
    """Readings that screening kept from the models move from `value` to `set_aside`."""
    believed, value = results["status"].isin(("ok", "learning")), results["value"]
    return results.assign(
        value=value.where(believed),
        residual=results["residual"].where(believed),
        set_aside=value.mask(believed),
    )
