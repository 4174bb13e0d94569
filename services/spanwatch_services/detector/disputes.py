"""Warn of a channel that more than one series fits, since the others' values meet no limit."""

from datetime import UTC, datetime

from spanwatch.alerts import Alert
from spanwatch.monitor.ledger.ledger import RETURNS_AFTER, digest
from spanwatch.site.schema import Site
from spanwatch.site.wording import located
from spanwatch_services.detector.register import Register
from spanwatch_services.runtime.bridge_state import longest_wait
from spanwatch_services.runtime.log import Entry
from spanwatch_services.runtime.messages import Disputed, Tick

TYPE = "disputed"


def check(register: Register, site: Site, last_refused: dict[str, float], entry: Entry) -> None:
    """`last_refused` has, by channel, the time at which a series was last refused."""
    if not isinstance(entry.message, Disputed | Tick):
        return
    moment = datetime.fromtimestamp(entry.received, UTC)
    standing = [a for a in register.alerts.values() if a.type == TYPE and not a.ending]
    for alert in standing:
        refused = last_refused.get(alert.channels[0], alert.raised.timestamp())
        if entry.received - refused > longest_wait(site):
            register.put(alert.reported(moment, "ended", "no other series has been refused lately"))
    if isinstance(entry.message, Disputed):
        for name, rivals in entry.message.rivals.items():
            own = (alert for alert in standing if alert.channels == (name,))
            is_due = all(a.cleared and moment - a.cleared >= RETURNS_AFTER for a in own)
            if is_due and name in site.channels:
                register.put(_alert(site, name, rivals, moment))


def _alert(site: Site, name: str, rivals: tuple[str, ...], moment: datetime) -> Alert:
    return Alert(
        id=digest(site.bridge.id, TYPE, name, moment.isoformat()),
        bridge=site.bridge.id,
        category="sensor",
        type=TYPE,
        severity="warning",
        channels=(name,),
        onset=moment,
        raised=moment,
        size=None,
        unit="",
        summary=f"More than one sensor sends to {located(site, name)}, so some values are refused.",
        evidence=(*rivals, "Refused values are not checked against any limit."),
        advice="Give each series its channel in the site file, under [sources.NAME.layout.series].",
    )
