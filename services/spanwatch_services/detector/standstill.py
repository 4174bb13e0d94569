"""Warn of a bridge whose readings were never current, and have stopped.

The clock does not count for such a bridge, so its monitor cannot notice the silence.
"""

from datetime import UTC, datetime, timedelta

from spanwatch.monitor.monitor import Monitor
from spanwatch.site.wording import when
from spanwatch_services.runtime.bridge_state import longest_wait
from spanwatch_services.runtime.log import Entry
from spanwatch_services.runtime.messages import Tick
from spanwatch_services.runtime.outputs import Status

TYPE = "not_current"


def check_standstill(monitor: Monitor, status: Status, entry: Entry, settle: timedelta) -> None:
    now = entry.received
    ledger, moment = monitor.ledger, datetime.fromtimestamp(now, UTC)
    standing = [a for a in ledger.alerts.values() if a.type == TYPE and not a.ending]
    if not (status.last_received and status.last_seen) or (status.live and not standing):
        return
    name, newest = max(status.last_seen.items(), key=lambda pair: pair[1])
    if status.live or now - newest <= longest_wait(monitor.site) + 3 * status.spacing.get(name, 0):
        for alert in standing:
            ledger.end(alert.id, moment, "recent readings have come")
        return
    last = datetime.fromtimestamp(newest, UTC)
    summary = f"No current reading has ever come, and the newest is from {when(last)}."
    for alert in standing:
        ledger.revise(alert.id, moment, summary=summary)
    has_settled = now - status.last_received >= settle.total_seconds()
    # No tick comes while readings may be held up on our side.
    is_tick = isinstance(entry.message, Tick)
    if is_tick and has_settled and all(ledger.is_due_again(alert.id, moment) for alert in standing):
        ledger.open(
            category="sensor",
            type=TYPE,
            severity="warning",
            channels=tuple(name for name, c in monitor.site.channels.items() if not c.formula),
            onset=last,
            raised=moment,
            size=None,
            unit="",
            summary=summary,
            evidence=("The bridge is not being watched.",),
            advice="Check that the logger is sending, and that its clock and time zone are right.",
        )
