"""How each channel, and the bridge as a whole, stands at the end of a run."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from spanwatch.alerts import Alert
from spanwatch.reports.overview import Overview
from spanwatch.site.schema import Site
from spanwatch.site.wording import counted, listed

Tone = Literal["bad", "warning", "neutral", "good"]


class State(NamedTuple):
    words: str
    tone: Tone


CHANGED = State("Structural change", "bad")
OVER_LIMIT = State("Beyond a limit", "bad")
FAULTY = State("Sensor fault", "warning")
NO_DATA = State("No data", "warning")
IN_DOUBT = State("Readings in doubt", "warning")
UNJUDGED = State("Not judged yet", "warning")
ODD_TRAFFIC = State("Unusual traffic", "warning")
IN_MAINTENANCE = State("In maintenance", "neutral")
STRUCK_OUT = State("Struck out", "neutral")
RETIRED = State("Retired", "neutral")
LEARNING = State("Still learning", "neutral")
NOTICED = State("Notice", "neutral")
AS_EXPECTED = State("As expected", "good")
REPORTING = State("Reporting", "good")  # a channel that has no model

_BY_ALERT = {"structural": CHANGED, "limit": OVER_LIMIT, "traffic": ODD_TRAFFIC}
_BY_STATUS = {
    "ok": AS_EXPECTED,
    "learning": LEARNING,
    "maintenance": IN_MAINTENANCE,
    "excluded": STRUCK_OUT,
    "retired": RETIRED,
    "suspect": IN_DOUBT,
    "silent": NO_DATA,
    "missing": NO_DATA,
    "unjudged": UNJUDGED,
}
UNWATCHED = (FAULTY, NO_DATA, UNJUDGED, IN_DOUBT, IN_MAINTENANCE, STRUCK_OUT, LEARNING)
WORST_FIRST = (
    CHANGED,
    OVER_LIMIT,
    *UNWATCHED,
    ODD_TRAFFIC,
    NOTICED,
    AS_EXPECTED,
    REPORTING,
    RETIRED,
)
CATEGORIES = ("structural", "limit", "sensor", "traffic")  # the most pressing first
GROUPS = (*CATEGORIES, "notice")


@dataclass(frozen=True)
class Verdict:
    finding: str
    tone: Tone
    details: list[str]
    states: dict[str, State]  # by channel
    watched: list[str]  # modelled channels in which a change would be found now
    notices: int  # that are open

    @property
    def headline(self) -> str:
        return self.finding + (f"; {counted(self.notices, 'notice')}" if self.notices else "")


def judge(overview: Overview, beyond: Collection[str] = ()) -> Verdict:
    """The verdict is good only if all channels are sound and watched, and only notices are open.

    `beyond` are channels whose newest reading is past a limit, whatever became of its alert.
    """
    site, channels = overview.site, overview.site.channels
    sensors = {
        name: _BY_STATUS.get(overview.statuses.get(name, "missing"), FAULTY) for name in channels
    }
    modelled = [name for name, channel in channels.items() if channel.is_modelled]
    modelled = [name for name in modelled if sensors[name] != RETIRED]
    watched = [name for name in modelled if sensors[name] == AS_EXPECTED]
    states = {
        name: REPORTING if state == AS_EXPECTED and name not in modelled else state
        for name, state in sensors.items()
    }
    alerts, notices = part_notices(by_urgency(overview.alerts))
    still_open = [alert for alert in alerts if not alert.cleared]
    notices = [notice for notice in notices if not notice.cleared]
    faulty = {name for alert in still_open if alert.category == "sensor" for name in alert.channels}
    states |= {name: FAULTY for name in faulty & states.keys() if states[name].tone == "good"}
    noticed = {name for notice in notices for name in notice.channels}
    states |= {name: NOTICED for name in noticed & states.keys() if states[name].tone == "good"}
    states |= dict.fromkeys(beyond, OVER_LIMIT)
    for alert in reversed(still_open):
        if alert.category in _BY_ALERT:
            states |= dict.fromkeys(alert.channels, _BY_ALERT[alert.category])

    pressing = [alert for alert in still_open if alert.category in ("structural", "limit")]
    pressing.sort(key=lambda alert: alert.severity != "critical")
    details = [alert.summary for alert in pressing[:3]]
    if len(pressing) > 3:
        details.append(f"Also open: {counted(len(pressing) - 3, 'structural or limit alert')}.")
    for state in UNWATCHED:
        if names := [site.label(name) for name in channels if sensors[name] == state]:
            details.append(f"{state.words}, so not watched: {listed(names, 5)}.")
    if modelled and not any(channel.is_response for channel in channels.values()):
        details.append("Only traffic is modelled: this says nothing of the structure.")
    if past := [a for a in alerts if a.category == "structural" and a.cleared]:
        details.append(f"{counted(len(past), 'structural alert')} came and cleared earlier.")
    if trouble := _trouble(site, pressing, beyond):
        return Verdict(trouble, "bad", details, states, watched, len(notices))
    finding, tone = _headline(still_open, list(sensors.values()), len(watched), len(modelled))
    return Verdict(finding, tone, details, states, watched, len(notices))


def part_notices(alerts: Sequence[Alert]) -> tuple[list[Alert], list[Alert]]:
    """The warnings and critical alerts, and the notices."""
    return [a for a in alerts if not a.is_notice], [a for a in alerts if a.is_notice]


def tone_of(alert: Alert) -> Tone:
    if alert.cleared or alert.is_notice:
        return "neutral"
    return "bad" if alert.category in ("structural", "limit") else "warning"


def group_of(alert: Alert) -> str:
    """Under which of `GROUPS` it is counted and drawn."""
    return "notice" if alert.is_notice else alert.category


def by_urgency(alerts: Sequence[Alert]) -> list[Alert]:
    """Open alerts, open notices, then cleared ones; each by category, severity and newness."""
    return sorted(
        alerts,
        key=lambda alert: (
            alert.cleared is not None,
            alert.is_notice and alert.cleared is None,
            CATEGORIES.index(alert.category),
            alert.severity != "critical" and alert.cleared is None,
            -alert.raised.timestamp(),
        ),
    )


def _trouble(site: Site, pressing: list[Alert], beyond: Collection[str]) -> str:
    """Changes and limits are both named. Limits come first if one is red."""

    def at(category: str, *more: str) -> str:
        names = [
            name for alert in pressing if alert.category == category for name in alert.channels
        ]
        return listed([site.label(name) for name in dict.fromkeys([*names, *more])])

    changed, over = at("structural"), at("limit", *beyond)
    if not (changed and over):
        return (
            f"Structural change at {changed}" if changed else over and f"Beyond a limit at {over}"
        )
    if any(alert.category == "limit" and alert.severity == "critical" for alert in pressing):
        return f"Beyond a limit at {over}; structural change at {changed}"
    return f"Structural change at {changed}; beyond a limit at {over}"


def _headline(
    still_open: list[Alert], sensors: list[State], watched: int, modelled: int
) -> tuple[str, Tone]:
    if not modelled:
        return "No verdict: no channel measures the structure or its traffic", "neutral"
    if not watched and LEARNING in sensors:
        return "No verdict yet: the monitor is still learning", "neutral"
    if not watched:
        return "No verdict: no channel is being watched", "warning"
    if watched < modelled:
        unwatched = f"{modelled - watched} of {modelled} channels"
        return f"No alert on the structure, but {unwatched} not watched", "warning"
    if any(alert.category == "traffic" for alert in still_open):
        return "Traffic is unusual", "warning"
    if still_open or any(state in UNWATCHED for state in sensors):
        return "No alert on the structure, but sensors need attention", "warning"
    return "Behaving as expected at the end of the record", "good"
