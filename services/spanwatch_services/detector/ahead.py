"""While a late source holds steps open, judge the other channels on a copy of the monitor.

The monitor itself goes on waiting, so that nothing is lost if the source delivers. What the copy
finds is provisional: the monitor takes the alert over when it gets there, or withdraws it.
"""

from copy import deepcopy

from spanwatch.monitor.monitor import Monitor
from spanwatch.monitor.screening.status import MISSING
from spanwatch.monitor.update import Update
from spanwatch.site.schema import Site
from spanwatch_services.runtime.bridge_state import PATIENCE_STEPS, SLOW_PATIENCE
from spanwatch_services.runtime.log import Entry
from spanwatch_services.runtime.messages import Readings, Tick, is_current
from spanwatch_services.runtime.outputs import Status, Steps

CONFIRMED_WITHIN = 12  # steps


class Ahead:
    def __init__(self) -> None:
        self._copy: Monitor | None = None
        self._late: set[str] = set()

    def follow(self, monitor: Monitor, entry: Entry, status: Status) -> Steps | None:
        """After the monitor has had the entry. Gives the newest steps that only the copy has."""
        _withdraw_unconfirmed(monitor)
        if not (late := _late_channels(monitor, entry, status)):
            self._copy = None
            return None
        update = self._feed(entry) if late == self._late else None
        if update is None:
            self._copy, self._late = deepcopy(monitor), late
            update = self._copy.stop_waiting(late)
        for alert in update.alerts:
            if not alert.cleared and late.isdisjoint(alert.channels):
                monitor.ledger.take_provisional(alert)
        steps = Steps.from_update(update)
        return steps and _without(steps.split()[-1], late, monitor.site)

    def _feed(self, entry: Entry) -> Update | None:
        """None if the copy is out of date."""
        message = entry.message
        if self._copy and isinstance(message, Tick):
            return self._copy.tick(message.now)
        if self._copy and isinstance(message, Readings) and self._late.isdisjoint(message.channels):
            return self._copy.process(message.frame(), vetted=True)
        return None


def _late_channels(monitor: Monitor, entry: Entry, status: Status) -> set[str]:
    """Those that keep current readings waiting for longer than their own spacing explains."""
    site, awaited = monitor.site, monitor.awaited(PATIENCE_STEPS)
    newest = max(status.last_seen.values(), default=0) if awaited else 0
    if not is_current(newest, entry.received, site):
        return set()
    return {
        name
        for name in awaited
        if newest - status.last_seen.get(name, 0)
        > min(PATIENCE_STEPS * status.spacing.get(name, 0), SLOW_PATIENCE.total_seconds())
    }


def _without(steps: Steps, late: set[str], site: Site) -> Steps:
    """The copy takes the late channels for silent, which they are not yet known to be."""
    grid = steps.grid.copy()
    grid["status"][:, [not late.isdisjoint(site.rests_on[name]) for name in steps.channels]] = (
        MISSING
    )
    return steps.model_copy(update={"records": grid.tobytes()})


def _withdraw_unconfirmed(monitor: Monitor) -> None:
    ledger, now = monitor.ledger, monitor.judged_until
    for alert in [ledger.alerts[name] for name in ledger.unclaimed]:
        overdue = now >= alert.raised + CONFIRMED_WITHIN * monitor.site.bridge.interval
        if alert.provisional and overdue:
            cause = "it was found while some readings were late, and they do not bear it out"
            ledger.end(alert.id, now, cause, withdrawn=True)
