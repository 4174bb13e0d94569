"""Rules that give each alert an incident at a pager, from its first page to its true end.

The alerts themselves will not do: they stop firing when they are acknowledged, or when the service
that reports them is down, and a pager would take that as their end.
"""

import bridge_rules
import condition_rules
import service_rules
from bridge_rules import CAUSE_OF_WITHDRAWAL, LOADING, OPEN, WITHDRAWN
from rule import Rule
from service_rules import DOWN

from spanwatch_services.condition.metrics import URGENT
from spanwatch_services.detector.metrics import FRESH, WITHDRAWN_SECONDS

CAUSES, EARLIER = "spanwatch:incident_causes", "spanwatch:earlier_incidents"
INCIDENTS = "spanwatch:incidents"
# Counted in evaluations, not seconds, so that Prometheus also looks this often after an outage.
GRACE = 8
_IDENTITY = "cause, bridge, alert, stage, job, topic, route, integration"  # as Alertmanager groups
_UNPAGED = (*bridge_rules.ENDINGS, "Watchdog")
_PAGED = [
    rule
    for rule in (*bridge_rules.RULES, *service_rules.RULES, *condition_rules.RULES)
    if "alert" in rule and rule["alert"] not in _UNPAGED
]


def _firing(names: str, more: str = "") -> str:
    return f'{CAUSES}{{cause=~"{names}", alertstate="firing"{more}}}'


_CAUSES = f"""\
max by ({_IDENTITY}, category, severity, alertstate, type) (
  label_replace(ALERTS{{alertname!="Incident"}}, "cause", "$1", "alertname", "(.+)")
)
"""
_INCIDENTS = f"""\
# The evaluations that each has left. They run out once nothing holds it open.
(
  ({EARLIER} and on ({_IDENTITY}) {CAUSES})
  # Acknowledging ends nothing.
  or ({EARLIER} and on (bridge, alert) {OPEN})
  or ({EARLIER}{{cause="BridgeSilent"}} and on (bridge) {FRESH.name} == 0)
  or ({EARLIER}{{cause="InspectNow"}} and on (bridge) {URGENT.name} == 1)
  # Nor does a lack of news.
  or ({EARLIER}{{alert!=""}} unless on (bridge) {LOADING} == 0)
  or ({EARLIER}{{alert=""}} and on (job) spanwatch:services_down)
  or ({EARLIER}{{alert="", job=""}} and on () spanwatch:services_down)
) * 0 + {GRACE}
or {EARLIER} - 1
# A new one keeps the severity that it opens with. A cause holds back its symptoms.
or on ({_IDENTITY}) max without (alertstate) (
  {_firing("|".join(rule["alert"] for rule in _PAGED))}
  unless ({_firing("SensorFault", ', type="silent"')}
    and on (bridge) {_firing("BridgeSilent")})
  unless ({_firing("ServiceDegraded|ConsumerLag")}
    and on (job) {_firing("ServiceUnhealthy")})
  unless ({_firing("DetectorBehind")}
    and on (bridge) {_firing("DetectorFailing")})
) * 0 + {GRACE}
"""


def _incident(cause: Rule) -> Rule:
    """In the words of its cause. Only `ended` lets Alertmanager resolve it."""
    name = cause["alert"]
    own = f'{INCIDENTS}{{cause="{name}"}} > 0'
    notes = {
        key: text.replace("{{ $value }}", "one or more").removesuffix(bridge_rules.HOW_TO_STOP)
        for key, text in cause["annotations"].items()
    }
    notes["ended"] = "{{ if eq $value 1.0 }}yes{{ end }}"
    if "$labels.alert" in notes.get("console_url", ""):
        # Resolving carries no words at some pagers. A new label adds them to the incident first.
        outcome = f'label_replace({WITHDRAWN}, "outcome", "withdrawn", "", "")'
        own = (
            f"({own}) * on (bridge, alert) group_left (outcome) group by (bridge, alert, outcome) "
            f"(\n  {outcome}\n  unless on (bridge, alert) {OPEN}\n)\n"
            f"or ignoring (outcome) {own}\n"
        )
        if_withdrawn = "{{{{ if $labels.outcome }}}}{} {{{{ end }}}}".format
        notes["summary"] = if_withdrawn("Withdrawn, not an all-clear.") + notes["summary"]
        notes["description"] = if_withdrawn(f"It was {CAUSE_OF_WITHDRAWAL}.") + notes["description"]
    return {"alert": "Incident", "expr": own, "labels": {"cause": name}, "annotations": notes}


RULES: list[Rule] = [
    {"record": "spanwatch:services_down", "expr": DOWN},
    {"record": CAUSES, "expr": _CAUSES},
    {"record": EARLIER, "expr": f"last_over_time({INCIDENTS}[{WITHDRAWN_SECONDS}s]) > 0"},
    {"record": INCIDENTS, "expr": _INCIDENTS},
    *map(_incident, _PAGED),
]
