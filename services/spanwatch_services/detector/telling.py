"""What people are told: the register of alerts, as findings, revisions and commands change it."""

from datetime import datetime
from functools import cached_property

from spanwatch.alerts import Alert
from spanwatch.common.grid import FOREVER, to_instant, to_moment
from spanwatch.monitor.ledger.decisions import Decision
from spanwatch.site.schema import Site
from spanwatch_services.detector import disputes, standstill
from spanwatch_services.detector.change import LATE, Change
from spanwatch_services.detector.judge import Revision
from spanwatch_services.detector.register import SILENCES
from spanwatch_services.detector.rhythm import KEEPING_UP
from spanwatch_services.detector.saved import Saved
from spanwatch_services.runtime.liveness import is_news
from spanwatch_services.runtime.outputs import Status

CONFIRMED_WITHIN = 12  # steps, for which a live bridge may yet bear out what late readings did not


class Telling:
    """As things stand at one moment. `waiting` is what has yet to be judged again."""

    def __init__(self, saved: Saved, site: Site, status: Status, waiting: Change | None) -> None:
        self._saved, self._site, self._status, self._waiting = saved, site, status, waiting
        self._register = saved.register

    def follow(self, findings: list[Alert]) -> None:
        self._register.follow(findings, self._now, self._is_awaited)

    def enter_own(self, decisions: list[Decision]) -> list[Decision]:
        """A monitor's decisions on the site file's commands, as they apply to the alerts."""
        return [self._register.enter(self._register.of_alerts(each)) for each in decisions]

    def conclude(self, revision: Revision, inherited: set[str]) -> list[Decision]:
        """Take the findings of a revision in place of the earlier ones. Gives its own decisions."""
        register, monitor = self._register, revision.track.monitor
        findings, since = revision.findings | monitor.ledger.alerts, max(revision.set_out, 0)
        register.rename(self._site.renamed)
        for alert in register.follow_revision(
            findings, to_moment(since), self._now, self._is_awaited
        ):
            self._settle(alert, revision.change, alert.id in inherited)
        for decision in register.closings_missed(monitor.ledger):
            self.follow(monitor.obey(decision).alerts)
        return self.enter_own([d for d in revision.decisions if d.id in monitor.ledger.decisions])

    def news(self, before: Status, received: float, change: Change | None = None) -> list[str]:
        """The changed alerts that must be told even if they are over. A fault need not be."""
        if change and change.news_from == FOREVER:  # no one was watching for its readings
            before = before.model_copy(update={"watched_from": {}})
        return [
            alert.id
            for alert in self._register.changed.values()
            if alert.category == "structural" and not (alert.cleared and alert.type in SILENCES)
            if is_news(alert, before, received, self._site)
            if change is None or change.may_explain(alert)
        ]

    def withdraw_doubted(self) -> None:
        register, doubted = self._register, self._saved.doubted
        for name, cause in list(doubted.items()):
            alert = register.alerts.get(name)
            if alert and name not in register.names.values():
                is_young = self._now < alert.raised + CONFIRMED_WITHIN * self._site.bridge.interval
                if self._status.live and is_young and cause == LATE and not alert.cleared:
                    continue
                register.put(alert.reported(self._now, "withdrawn", cause))
            del doubted[name]

    @property
    def _now(self) -> datetime:
        return to_moment(max(self._saved.rhythm.horizon, 0))

    def _settle(self, alert: Alert, change: Change, is_inherited: bool) -> None:
        """It was not found again. Unless changed readings withdraw it, a person must close it."""
        is_supplanted = to_instant(alert.raised) >= change.cause_from
        is_no_finding = alert.type in (standstill.TYPE, disputes.TYPE)
        is_left_alone = is_no_finding or (alert.cleared and alert.type == "silent")
        if is_left_alone or alert.id in self._saved.doubted:
            return
        if is_supplanted and alert.type == "silent" and change.cause == LATE:
            self._register.put(alert.reported(self._now, "ended", "its readings have come, late"))
        elif ending := self._why_not_missed(alert):
            self._register.put(alert.reported(self._now, "ended", ending))
        elif is_supplanted and not (is_inherited or alert.is_unfollowed):
            self._saved.doubted[alert.id] = change.cause
        elif not alert.cleared:
            cause = "It was not found again when the bridge was learnt anew"
            self._register.put(alert.unfollowed(self._now, cause))

    def _why_not_missed(self, alert: Alert) -> str:
        """Of an open sensor alert that a retirement or a rename has since explained."""
        site, reached = self._site, self._saved.rhythm.channels["reached"]
        own = [(name, site.channels[name]) for name in alert.channels if name in site.channels]
        if alert.category != "sensor" or alert.ending or len(own) < len(alert.channels):
            return ""
        if all(each.retired and each.retired <= self._now for _, each in own):
            return "it has been retired"
        raised = to_instant(alert.raised)
        has_read = all(each.formerly and reached[site.index[n]] >= raised for n, each in own)
        is_found = has_read and alert.type == "silent"
        return "its readings have come, under another name" if is_found else ""

    def _is_awaited(self, silence: Alert) -> bool:
        """Whether its channels' readings wait to be judged or, while it lasts, are on their way."""
        late = self._waiting.late if self._waiting else frozenset()
        return all(
            name in late or (not silence.ending and name in self._coming)
            for name in silence.channels
            if name in self._site.channels  # no one waits for one that has been taken out
        )

    @cached_property
    def _coming(self) -> set[str]:
        """The channels whose readings are still expected, or have just come again."""
        lately = (self._now - KEEPING_UP * self._site.bridge.interval).timestamp()
        again = {name for name, seen in self._status.last_seen.items() if seen >= lately}
        return again.union(self._saved.rhythm.behind(self._site))
