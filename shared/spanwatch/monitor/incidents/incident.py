"""One event on the structure, and how grave it is."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from spanwatch.alerts import SEVERITIES, Severity
from spanwatch.monitor.context import Context
from spanwatch.monitor.incidents.change import Change
from spanwatch.monitor.predict.responses import Responses

OUTDATED = 0.1  # of its size: an alert is rewritten when a figure in it is this far out


class StepContext(NamedTuple):
    """What incidents may look at in one step."""

    context: Context
    step: int
    responses: Responses
    resolutions: np.ndarray  # of each of the site's channels

    def name(self, change: Change) -> str:
        return self.context.site.names[self.responses.channels[change.response]]

    def origin(self, change: Change) -> float:
        return float(self.responses.state["origin"][change.response])

    def severity(self, change: Change) -> Severity:
        resolution = self.resolutions[self.responses.channels[change.response]]
        matters = self.context.site.channels[self.name(change)].matters
        return change.severity(matters, resolution if resolution < np.inf else 0.0)


@dataclass(eq=False)
class Incident:
    alert: str
    changes: list[Change]  # most affected first; none for an impact that has left no offset yet
    onset: int
    raised: int
    jolts: tuple[str, ...] = ()  # the evidence of an impact
    jolted: tuple[str, ...] = ()  # and its channels
    set_aside: list[Change] = field(default_factory=list)  # by a command, which may be undone
    is_whole: bool = True  # else a site edit took one of its changes away, and the alert must stay
    is_regraded: bool = False  # graver by these rules than by those of the release that raised it

    @property
    def is_over(self) -> bool:
        """Only a person can clear an impact."""
        return all(change.is_back for change in self.changes) and not self.jolts

    def rank_changes(self) -> None:
        """The clearest first."""
        self.changes.sort(key=lambda change: -abs(change.peak) / (change.error or np.inf))
        for rank, change in enumerate([*self.changes, *self.set_aside]):
            change.rank = rank

    def severity(self, current: StepContext) -> Severity:
        """That of its worst channel, or critical if three of them matter. It never falls."""
        if self.is_regraded and not self.has_doubled(current):
            return current.context.ledger.alerts[self.alert].severity
        each = [current.severity(change) for change in self.changes]
        pairs = zip(self.changes, each, strict=True)
        if sum(own != "notice" and not change.is_rezeroed for change, own in pairs) >= 3:
            return "critical"
        told = current.context.ledger.alerts.get(self.alert)
        return max([*each, told.severity if told else "notice"], key=SEVERITIES.index)

    def has_doubled(self, current: StepContext) -> bool:
        """Whether a channel that matters is twice as far out as people were last told."""
        grown = (change for change in self.changes if abs(change.peak) >= 2 * change.paged > 0)
        return any(current.severity(change) != "notice" for change in grown)

    def tell(self, current: StepContext) -> dict[str, Any]:
        """Note the sizes that people are about to be told of. Returns the alert's severity."""
        told, severity = current.context.ledger.alerts.get(self.alert), self.severity(current)
        is_news = not told or told.severity != severity or self.has_doubled(current)
        for change in self.changes:
            change.told = change.size
            change.is_sure |= current.severity(change) != "notice"
            if is_news or not change.paged:
                change.paged = max(change.paged, abs(change.peak))
        return {"severity": severity}

    def is_outdated(self, change: Change, current: StepContext) -> bool:
        told = current.context.ledger.alerts[self.alert]
        if self.has_doubled(current) or self.severity(current) != told.severity:
            return True
        if change is not self.changes[0] or self.jolts:
            return False
        if change.shape == "thermal_coefficient":  # its offset turns with the weather
            return abs(change.size - change.told) > OUTDATED * abs(change.size)
        errors = change.size - change.told, change.offset - (told.offset or 0.0)
        return max(map(abs, errors)) > OUTDATED * abs(change.size)
