"""Alerts on a traffic count: a notice when it is unusual, and a warning when it all but stops."""

from dataclasses import dataclass, field
from typing import Any

from spanwatch.monitor.context import Context
from spanwatch.site.wording import amount, located, when

LASTING_HOURS = 3  # of unusual readings before an alert; twice as long of ordinary ones ends it
ORDINARY = 0.7  # a score under this counts towards the end, so that an alert does not flicker
STOPPED = 0.05  # of the usual. On Interstate 94, Christmas mornings keep 8%, and closures under 4%


@dataclass
class TrafficWatch:
    channel: int
    run: int = 0  # unusual readings in a row, negative if low; ordinary ones during an alert
    run_since: int = 0
    stopped: int = 0  # readings in a row with next to no traffic
    stopped_since: int = 0
    alert: str = ""
    dismissed: list[str] = field(default_factory=list)  # earlier alerts of the same departure

    def advance(
        self, context: Context, step: int, value: float, usual: float, score: float
    ) -> None:
        """Take in a step that the predictor has scored. A score over 1 is unusual."""
        ledger, now = context.ledger, context.grid.end(step)
        lasting = context.grid.steps(LASTING_HOURS, at_least=2)
        if self.alert and score > 1 and ledger.is_due_again(self.alert, now):
            self.follow("")
        self._count(step, value, usual, score)
        alert = ledger.alerts.get(self.alert)
        if self.stopped >= lasting:
            if alert and alert.type == "high":
                self._end(context, step, "traffic is no longer unusually high")
            if not self.alert:
                self._open(context, step, value, usual, has_stopped=True)
            elif alert and alert.severity == "notice":
                ledger.revise(self.alert, now, **self._describe(context, value, usual, True))
        elif self.alert:
            if self.run >= 2 * lasting:
                self._end(context, step, "traffic is back to its weekly pattern")
        elif abs(self.run) >= lasting:
            self._open(context, step, value, usual, has_stopped=False)

    def follow(self, alert: str) -> None:
        """Make this the departure's alert. Any earlier one ends when it does."""
        self.dismissed += [self.alert] if self.alert else []
        self.alert, self.run = alert, 0

    def _count(self, step: int, value: float, usual: float, score: float) -> None:
        self.stopped_since = self.stopped_since if self.stopped else step
        self.stopped = self.stopped + 1 if score > 1 and value <= STOPPED * usual else 0
        if self.alert:
            self.run = self.run + 1 if score < ORDINARY else 0
            return
        direction = 1 if value > usual else -1
        if score <= 1 or self.run * direction < 0:
            self.run = 0
        if score > 1:
            self.run_since = self.run_since if self.run else step
            self.run += direction

    def _open(
        self, context: Context, step: int, value: float, usual: float, has_stopped: bool
    ) -> None:
        name = context.site.names[self.channel]
        self.follow(
            context.ledger.open(
                category="traffic",
                type="high" if value > usual else "low",
                channels=(name,),
                onset=context.grid.start(self.stopped_since if has_stopped else self.run_since),
                raised=context.grid.end(step),
                unit=context.site.channels[name].unit,
                **self._describe(context, value, usual, has_stopped),
            )
        )

    def _end(self, context: Context, step: int, cause: str) -> None:
        for alert in (*self.dismissed, self.alert):
            context.ledger.end(alert, context.grid.end(step), cause)
        self.alert, self.dismissed, self.run = "", [], 0

    def _describe(
        self, context: Context, value: float, usual: float, has_stopped: bool
    ) -> dict[str, Any]:
        name = context.site.names[self.channel]
        unit = context.site.channels[name].unit
        if has_stopped:
            state, since, causes = "all but stopped", self.stopped_since, "a closure or an accident"
        else:
            state, since = f"been unusually {'high' if value > usual else 'low'}", self.run_since
            causes = "a holiday, closure, diversion or storm"
        return {
            "severity": "warning" if has_stopped else "notice",
            "size": value - usual,
            "summary": (
                f"Traffic at {located(context.site, name)} has {state} since "
                f"{when(context.grid.start(since))}: {amount(value, unit)} against a usual "
                f"{amount(usual, unit)}."
            ),
            "advice": f"Check for {causes}, then the counter.",
        }
