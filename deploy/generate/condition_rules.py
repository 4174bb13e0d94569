"""Rules for the asset manager, and on the forecasts that they rest on."""

from functools import partial

from bridge_rules import DUE, PAGES
from rule import Rule, alert

from spanwatch_services.condition import metrics

_PAGE = "/condition"
_asset = partial(alert, page=_PAGE, category="condition", severity="warning")
_service = partial(alert, page=_PAGE, category="service", severity="warning")
_HIGH = metrics.HIGH_RISK.name

RULES: list[Rule] = [
    _asset(
        "InspectNow",
        f"max by (bridge) ({metrics.URGENT.name} == 1)\n"
        f'and on (bridge) {DUE}{{category="structural", acknowledged="false", {PAGES}}}\n',
        "Warning: inspect {{ $labels.bridge }} now",
        "It has an open structural alert, which puts it at the top of the inspection list.",
        "Inspection needed",
    ),
    _asset(
        "InspectionsOverdue",
        f"max({metrics.OVERDUE.name}) > 0",
        "Warning: bridges past their legal inspection date: {{ $value }}",
        "Inspect them, or enter the inspections that have been made.",
        "Inspection needed",
        wait="1h",
    ),
    _asset(
        "MoreBridgesAtRisk",
        f"max({_HIGH}) - max(last_over_time({_HIGH}[1d] offset 1d)) > 0",
        "Warning: more bridges at high risk than yesterday, by {{ $value }}",
        "The forecast gives more bridges a high chance of becoming Poor.",
        "More bridges at risk",
        wait="1h",
    ),
    _service(
        "ForecastOutOfDate",
        f"max({metrics.FAILED.name} == 1 or {metrics.WAITING.name} > 3600\n"
        f"or time() - {metrics.REFRESHED.name} > 2 * {metrics.REFRESH_EVERY.name})\n",
        "Warning: the condition forecasts are out of date",
        "A refresh failed or is late. The last good forecasts stay in use.",
        "Forecasts out of date",
        wait="15m",
    ),
    _asset(
        "InspectionFilesRefused",
        f"max({metrics.UNREAD.name}) > 0",
        "Warning: inspection files that could not be read: {{ $value }}",
        "The forecasts lack their inspections.",
        "Forecasts out of date",
        wait="15m",
    ),
]
