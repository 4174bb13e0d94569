"""An alert: a durable fact, with what was reported of it and how people responded."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, model_validator

Category = Literal["structural", "sensor", "limit", "traffic"]
Severity = Literal["notice", "warning", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)  # the least first
Action = Literal["acknowledge", "dismiss", "rebaseline", "maintenance"]
Happening = Literal["raised", "worsened", "unfollowed", "ended", "withdrawn", "reinstated"]
REPORTS_KEPT = 100  # of one alert: the first, its ending and the latest

_CLOSED_BY: dict[Action, str] = {
    "dismiss": "dismissed as false by ",
    "rebaseline": "re-baselined by ",
    "maintenance": "marked as maintenance by ",
}


def is_worse(severity: Severity, than: Severity) -> bool:
    return SEVERITIES.index(severity) > SEVERITIES.index(than)


class _Fact(BaseModel):
    model_config = ConfigDict(frozen=True)

    def __deepcopy__(self, memo: object = None) -> Self:
        return self  # immutable


class Report(_Fact):
    """What spanwatch said of an alert at one moment."""

    time: datetime
    what: Happening
    severity: Severity
    onset: datetime
    size: float | None
    unit: str
    text: str  # the summary as it then read, or why the alert ended or is not followed


class Response(_Fact):
    """What a person did about an alert. Undoing the command takes it away."""

    time: datetime
    action: Action
    by: str
    note: str = ""
    command: str | None = None  # its id, which version 1 did not keep here
    stage: int = 0  # that they were shown; they do not speak for a later one
    channels: tuple[str, ...] = ()  # that a re-baseline accepted; empty for all


class Alert(_Fact):
    """An alert as it stands at one moment. Later states share its `id`. Times are UTC."""

    id: str
    bridge: str
    category: Category
    type: str
    severity: Severity
    channels: tuple[str, ...]  # most affected first
    onset: datetime  # when the change began
    raised: datetime  # data time at which it was reported
    cleared: datetime | None = None
    size: float | None  # of the first channel, in `unit`: a step at its onset, a drift so far
    offset: float | None = None  # how far that channel is from the healthy bridge now
    unit: str
    summary: str
    evidence: tuple[str, ...] = ()
    advice: str = ""  # what to check first
    stage: int = 0  # how often it has worsened; each time, it pages and needs acknowledging again
    acknowledged_by: str | None = None
    resolution: str | None = None  # why it cleared
    reports: tuple[Report, ...] = ()
    responses: tuple[Response, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _begin_history(cls, given: Any) -> Any:
        """A new alert, or one stored at version 1, has only its present state to go by."""
        if isinstance(given, dict) and not given.get("reports"):
            return given | _history_of(given)
        return given

    @property
    def is_notice(self) -> bool:
        """Real, but too small to matter yet."""
        return self.severity == "notice"

    @property
    def is_waiting(self) -> bool:
        """Whether someone has yet to acknowledge it. A notice waits for no one."""
        return not (self.cleared or self.acknowledged_by or self.is_notice)

    @property
    def ending(self) -> Report | None:
        """How the readings ended it, whatever people have done. Changed ones can take that back."""
        for report in reversed(self.reports):
            if report.what in ("ended", "withdrawn", "reinstated"):
                return None if report.what == "reinstated" else report
        return None

    @property
    def is_unfollowed(self) -> bool:
        """Whether spanwatch can no longer tell that its channels are back."""
        return self.reports[-1].what == "unfollowed"

    @property
    def last_paged(self) -> Report:
        """When it was raised, or last worsened."""
        return next(r for r in reversed(self.reports) if r.what in ("raised", "worsened"))

    @property
    def closing(self) -> Response | None:
        """The response by which a person has closed it."""
        left = set(self.channels)
        for response in self.responses:
            if response.stage >= self.stage and response.action != "acknowledge":
                left -= set(response.channels or self.channels)
                if not left:
                    return response
        return None

    def reported(self, when: datetime, what: Happening, text: str = "") -> Self:
        """With one more report, of how it now stands."""
        state = {key: getattr(self, key) for key in ("severity", "onset", "size", "unit")}
        report = Report(time=when, what=what, text=text or self.summary, **state)
        lasting, latest = (self.reports[0], self.ending), self.reports[2 - REPORTS_KEPT :]
        kept = [each for each in self.reports if each in lasting or each in latest]
        return self.changed(reports=(*kept, report))

    def unfollowed(self, when: datetime, cause: str) -> Self:
        text = f"{cause}, so it cannot clear by itself. Close it once you have looked into it."
        return self if self.is_unfollowed else self.reported(when, "unfollowed", text)

    def renamed(self, names: Mapping[str, str]) -> Self:
        """With each of these former names of channels replaced by the present one."""

        def of(channels: tuple[str, ...]) -> dict[str, Any]:
            return {"channels": tuple(names.get(name, name) for name in channels)}

        responses = tuple(each.model_copy(update=of(each.channels)) for each in self.responses)
        return self.model_copy(update=of(self.channels) | {"responses": responses})

    def changed(self, **fields: Any) -> Self:
        """With these fields, and the state that its reports and responses then imply."""
        alert = self.model_copy(update=fields)
        seen = (r for r in alert.responses if r.action == "acknowledge" and r.stage >= alert.stage)
        state: dict[str, Any] = {"cleared": None, "resolution": None}
        if closing := alert.closing:
            state["cleared"] = max(closing.time, alert.raised)
            state["resolution"] = _CLOSED_BY[closing.action] + closing.by
        elif ending := alert.ending:
            state["cleared"] = max(ending.time, alert.raised)
            state["resolution"] = "withdrawn" if ending.what == "withdrawn" else ending.text
        return alert.model_copy(
            update=state | {"acknowledged_by": next((r.by for r in seen), None)}
        )


def _history_of(fields: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    state = {key: fields.get(key) for key in ("severity", "onset", "size", "unit")}
    raised, resolution = fields.get("raised"), fields.get("resolution") or ""
    reports = [state | {"time": raised, "what": "raised", "text": fields.get("summary")}]
    responses, stage = [], fields.get("stage", 0)
    if by := fields.get("acknowledged_by"):
        responses.append({"time": raised, "action": "acknowledge", "by": by, "stage": stage})
    if cleared := fields.get("cleared"):
        action = next((a for a, words in _CLOSED_BY.items() if resolution.startswith(words)), None)
        if action:
            by = resolution.removeprefix(_CLOSED_BY[action])
            responses.append({"time": cleared, "action": action, "by": by, "stage": stage})
        else:
            reports.append(state | {"time": cleared, "what": "ended", "text": resolution})
    return {"reports": reports, "responses": responses}
