"""Rules that pass on the monitor's alerts, and say when a bridge is not being watched.

Missing data must never read as good news. So an alert is held while the console is down, and its
end is announced by an alert of its own, which needs the console's word.
"""

from functools import partial

from rule import Rule, alert

from spanwatch_services.detector import metrics
from spanwatch_services.notify.planner import LONGEST_HOLD

OPEN, LOADING = metrics.ALERT.name, metrics.CATCHING_UP.name
DUE, CLOSED, MISSED = "spanwatch:due_alerts", "spanwatch:closed_alerts", "spanwatch:missed_alerts"
# Looking back keeps a withdrawal from turning into an all-clear when the console goes down.
WITHDRAWN = f"last_over_time({metrics.WITHDRAWN.name}[15m])"
_SAME, _SAME_STAGE = "on (bridge, alert)", "on (bridge, alert, stage)"
_BRIDGE, _BRIDGE_PAGE = "{{ $labels.bridge }}", "/bridges/{{ $labels.bridge | urlquery }}"
_ALERT_PAGE = "/alerts/{{ $labels.alert }}"
HOW_TO_STOP = " Acknowledge it in the console to stop these messages."
PAGES = 'severity!="notice"'  # notices are recorded like the rest, and raise nothing
_WORSE = "{{ if $labels.stage }}, and worse{{ end }}"

# Each reads its own last result, and CLOSED must come first.
_CLOSED = f"""\
# The time at which each closed, kept for 15 minutes.
(
  {CLOSED} > time() - 900
  or {_SAME} (
    max by (bridge, alert, category, severity, summary) ({DUE}) * 0 + time()
    and on (bridge) {LOADING} == 0
  )
) unless {_SAME} {OPEN}
"""
_DUE = f"""\
# Open alerts, unless history that is still loading may show them to be long over.
({OPEN} and on (bridge) {LOADING} == 0)
or {OPEN} > time() - 3600
or ({OPEN} and {_SAME} ({DUE} or {OPEN} offset {LONGEST_HOLD}s))
# Those of which there is no news, unless a running service no longer has their bridge.
or (
  {DUE}
  unless {_SAME} ({OPEN} or {CLOSED})
  unless ({DUE} and on (job, instance) up == 1 unless on (bridge) {LOADING})
)
"""
_EVER = f"[{2 * metrics.OVER_SECONDS}s]"  # longer than the console lists them
_MISSED = f"""\
# Those that began or worsened, and ended, unseen: the time when each was found, kept for an hour.
(
  {MISSED} > time() - 3600
  or {_SAME_STAGE} (
    max by (bridge, alert, stage, category, severity, channel, summary) (
      {metrics.OVER.name}{{acknowledged="false", {PAGES}}}
    ) * 0 + time()
    unless {_SAME} {WITHDRAWN}
    unless {_SAME_STAGE} last_over_time({DUE}{_EVER})
    unless {_SAME_STAGE} last_over_time({MISSED}{_EVER})
  )
) unless {_SAME} {OPEN}
"""
_SILENCE = f'{DUE}{{category="sensor", type="silent", acknowledged="%s"}}'
_SILENT = f"""\
max by (bridge) ({metrics.FRESH.name} == 0 and {metrics.LIVE.name} == 1)
unless on (bridge) {LOADING} == 1
# Acknowledging the console's own alerts about the silence stops this one too.
unless on (bridge) ({_SILENCE % "true"} unless on (bridge) {_SILENCE % "false"})
"""


def _detail(label: str, *sources: str) -> str:
    """Looked up for the message. As a label of the alert, each change would page people again.

    Each source is a query with `{}` for the alert's selector. The first that has it is used.
    """
    own = f" or {_SAME} ".join(source.replace("{}", "{alert=%[1]q}") for source in sources)
    query = f'printf "{own}" $labels.alert | query'
    return f"{{{{ with {query} }}}}{{{{ (first .).Labels.{label} }}}}{{{{ end }}}}"


def _reported(label: str) -> str:
    """The alert as it stands, or as it last stood."""
    lately = (f"last_over_time({series}{{}}[15m])" for series in (MISSED, DUE))
    return _detail(label, f"{DUE}{{}}", *lately)


def _passed_on(name: str, category: str, words: str, runbook: str, more: str = "") -> Rule:
    itself = f'ALERTS{{alertname="{name}"}}'
    return alert(
        name,
        f"max by (bridge, alert, stage, category, severity{more}) (\n"
        f'  {DUE}{{category="{category}", acknowledged="false", {PAGES}}}\n'
        "  # One that ends at once stays a little: Alertmanager looks only once a minute.\n"
        f"  or ({itself} and {_SAME} {CLOSED}\n"
        f"    unless {itself} offset 2m)\n"
        ")\n",
        f"{{{{ $labels.severity | title }}}}{_WORSE}: {words} at {_BRIDGE}, {_reported('channel')}",
        _reported("summary") + HOW_TO_STOP,
        runbook,
        page=_ALERT_PAGE,
    )


_unwatched = partial(alert, page=_BRIDGE_PAGE, category="sensor", severity="warning")

CAUSE_OF_WITHDRAWAL = _detail("resolution", WITHDRAWN.replace("[", "{}["))
_LAST_WORDS = _detail("summary", f"{CLOSED}{{}}")
_ENDED = f"max by (bridge, alert, category) ({CLOSED}{{{PAGES}}})"
# They say that an incident is over, and must not open one.
ENDINGS = ("AlertClosed", "AlertWithdrawn")

RULES: list[Rule] = [
    {"record": CLOSED, "expr": _CLOSED},
    {"record": DUE, "expr": _DUE},
    {"record": MISSED, "expr": _MISSED},
    _passed_on("StructuralChange", "structural", "structural change", "Structural change"),
    _passed_on("LimitExceeded", "limit", "limit exceeded", "Limit exceeded"),
    _passed_on("TrafficChange", "traffic", "unusual traffic", "Unusual traffic"),
    _passed_on("SensorFault", "sensor", "sensor fault", "Sensor fault", more=", type"),
    alert(
        "BriefAlert",
        f"max by (bridge, alert, stage, category, severity) ({MISSED})",
        f"{{{{ $labels.severity | title }}}}, now over: a {{{{ $labels.category }}}} alert at "
        f"{_BRIDGE}, {_reported('channel')}",
        f"{_reported('summary')} It was over before anyone could be told. "
        "The console says how it ended.",
        "Brief alert",
        page=_ALERT_PAGE,
    ),
    alert(
        "AlertWithdrawn",
        f"{_ENDED}\nand {_SAME} {WITHDRAWN}\n",
        f"Withdrawn, not an all-clear: a {{{{ $labels.category }}}} alert at {_BRIDGE}",
        f"It read: {_LAST_WORDS} It was {CAUSE_OF_WITHDRAWAL}.",
        "Alert withdrawn",
        page=_ALERT_PAGE,
        severity="info",
    ),
    alert(
        "AlertClosed",
        f"{_ENDED}\nunless {_SAME} {WITHDRAWN}\n",
        f"Closed: a {{{{ $labels.category }}}} alert at {_BRIDGE}",
        f"It read: {_LAST_WORDS} The console says why it closed, "
        "and whether others are still open.",
        "Alert closed",
        page=_ALERT_PAGE,
        severity="info",
    ),
    _unwatched(
        "BridgeSilent",
        _SILENT,
        f"Critical: {_BRIDGE} is not being watched",
        "None of its channels has a current value, so no change in the bridge would be noticed.",
        "Bridge not watched",
        wait="5m",
        severity="critical",
    ),
    _unwatched(
        "BridgeNeverLive",
        f"max by (bridge) ({metrics.LIVE.name} == 0 and {LOADING} == 0)",
        f"Warning: {_BRIDGE} has never sent a current reading",
        "It has a site file, but it is not being watched.",
        "Bridge not watched",
        wait="6h",
    ),
    _unwatched(
        "HistoryStillLoading",
        f"max by (bridge) ({LOADING} == 1)",
        f"Warning: {_BRIDGE} has sent only old readings for two hours",
        "Unless you are loading history, its logger's clock or the detector is behind.",
        "Old readings only",
        wait="2h",
    ),
]
