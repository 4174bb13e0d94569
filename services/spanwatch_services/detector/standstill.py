"""Warn of a bridge whose readings were never current, and have stopped.

The clock does not count for such a bridge, so its monitor cannot notice the silence.
"""

from datetime import UTC, datetime, timedelta

from spanwatch.alerts import Alert
from spanwatch.monitor.ledger.ledger import RETURNS_AFTER, digest
from spanwatch.site.schema import Site
from spanwatch.site.wording import when
from spanwatch_services.detector.register import Register
from spanwatch_services.runtime.bridge_state import longest_wait
from spanwatch_services.runtime.log import Entry
from spanwatch_services.runtime.messages import Tick
from spanwatch_services.runtime.outputs import Status

TYPE = "not_current"


def check(register: Register, site: Site, status: Status, entry: Entry, settle: timedelta) -> None:
    now = entry.received
    moment = datetime.fromtimestamp(now, UTC)
    standing = [a for a in register.alerts.values() if a.type == TYPE and not a.ending]
    if not (status.last_received and status.last_seen) or (status.live and not standing):
        return
    name, newest = max(status.last_seen.items(), key=lambda pair: pair[1])
    allowed = max(
        longest_wait(site) + 3 * status.spacing.get(name, 0), status.patience.get(name, 0)
    )
    if status.live or now - newest <= allowed:
        for alert in standing:
            register.put(alert.reported(moment, "ended", "recent readings have come"))
        return
    last = datetime.fromtimestamp(newest, UTC)
    summary = f"No current reading has ever come, and the newest is from {when(last)}."
    for alert in standing:
        register.put(alert.changed(summary=summary))
    has_settled = now - status.last_received >= settle.total_seconds()
    # No tick comes while readings may be held up on our side.
    is_tick = isinstance(entry.message, Tick)
    is_due = all(a.cleared and moment - a.cleared >= RETURNS_AFTER for a in standing)
    if is_tick and has_settled and is_due:
        alert = Alert(
            id=digest(site.bridge.id, TYPE, moment.isoformat()),
            bridge=site.bridge.id,
            category="sensor",
            type=TYPE,
            severity="warning",
            channels=tuple(name for name in site.names if name in site.measured),
            onset=last,
            raised=moment,
            size=None,
            unit="",
            summary=summary,
            evidence=("The bridge is not being watched.",),
            advice="Check that the logger is sending, and that its clock and time zone are right.",
        )
        register.put(alert)
