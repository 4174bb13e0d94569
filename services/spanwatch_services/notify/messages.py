"""The words of the messages about alerts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from spanwatch.alerts import Alert, is_worse
from spanwatch.site.wording import listed, when
from spanwatch_services.store.outbox import Kind, Notification

Tone = Literal["critical", "warning", "notice", "withdrawn", "cleared", "test"]
TONES: tuple[Tone, ...] = (
    "critical",
    "warning",
    "notice",
    "withdrawn",
    "cleared",
)  # the worst first
SUMMARY_ENTRIES = 20
_PREFIXES = {
    "worsened": "Worse: ",
    "reminder": "Still unacknowledged: ",
    "escalated": "Escalated, as no one has acknowledged it: ",
}


@dataclass(frozen=True)
class Message:
    title: str
    text: str
    tone: Tone
    link: str
    # For pagers, the names of the incidents that it is about.
    opens: str | None = None
    resolves: str | None = None

    @property
    def body(self) -> str:
        return f"{self.text}\n{self.link}".strip()


@dataclass(frozen=True)
class Document:
    """A report or a digest."""

    title: str
    html: str
    attached: dict[str, str]  # pages of HTML, by their files' names


def is_withdrawn(alert: Alert) -> bool:
    return alert.resolution == "withdrawn"


def kind_of_news(alert: Alert, told: Notification | None) -> Kind | None:
    """What a destination has yet to hear, given the last notification that it took."""
    if alert.cleared:
        if told is None or not told.covers(alert):
            return "over"
        if told.standing:
            return "withdrawn" if is_withdrawn(alert) else "cleared"
        return None
    if told is None or not told.standing:
        return "raised"
    return None if told.covers(alert) else "worsened"


def compose(
    alert: Alert, notification: Notification, told: Notification | None, bridge: str, url: str
) -> Message:
    what = f"{alert.category} alert on {bridge}: {listed(alert.channels)}"
    page, kind = f"{alert.severity.upper()} {what}", notification.kind
    tone: Tone = alert.severity
    opens: str | None = _incident(notification)
    if kind in ("cleared", "withdrawn"):
        tone, opens = "cleared" if kind == "cleared" else "withdrawn", None
        title, lines = f"{kind.capitalize()}: {what}", [alert.summary, _ending(alert)]
    elif kind == "over":
        title = f"Withdrawn: {page}" if is_withdrawn(alert) else f"{page} (already over)"
        lines = [alert.summary, _ending(alert), alert.advice]
    elif alert.acknowledged_by:
        title = page
        lines = [alert.summary, alert.advice, f"Acknowledged by {alert.acknowledged_by}."]
    else:
        is_promoted = told and is_worse(alert.severity, told.severity)
        prefix = "Now " if kind == "worsened" and is_promoted else _PREFIXES.get(kind, "")
        title, lines = prefix + page, [alert.summary, alert.advice]
    before = _incident(told) if told and told.standing else None
    return Message(
        title=" ".join(title.split()),
        text="\n".join(filter(None, lines)),
        tone=tone,
        link=f"{url}/alerts/{alert.id}",
        opens=opens,
        resolves=before if before != opens else None,
    )


def shortened(message: Message) -> Message:
    """With none of the site's own words, in case they are what a receiver objects to."""
    text = "The full message was not taken. The alert is here:"
    return replace(message, title=f"{message.tone.upper()} alert from spanwatch", text=text)


def summarise(messages: Sequence[Message], url: str, room: int) -> Message:
    """Of messages that come worst first, in as many characters as the receiver has room for."""
    tones = Counter(message.tone for message in messages)
    counts = ", ".join(f"{tones[tone]} {tone}" for tone in TONES if tones[tone])
    title = f"{len(messages)} alerts: {counts}"
    entries = [f"{message.title}\n{message.link}" for message in messages]
    for shown in range(min(len(entries), SUMMARY_ENTRIES), 0, -1):
        rest = f"And {len(entries) - shown} more:" if shown < len(entries) else "All alerts:"
        text = "\n".join([*entries[:shown], rest])
        summary = Message(title, text, messages[0].tone, f"{url}/alerts")
        if len(f"{title}\r\n{summary.body}") <= room:
            break
    return summary


def _ending(alert: Alert) -> str:
    assert alert.cleared
    if not (is_withdrawn(alert) and alert.ending):
        return f"Cleared on {when(alert.cleared)}: {alert.resolution}."
    cause = alert.ending.text
    return f"Withdrawn on {when(alert.cleared)}: {cause}. This does not show that all is well."


def _incident(notification: Notification) -> str:
    """One for each stage, as pagers keep quiet about an incident once it is acknowledged."""
    return f"{notification.alert}-{notification.stage}-{notification.severity}"
