"""The alerts, commands and limits of version 1."""

from datetime import datetime

from spanwatch.common.grid import Grid, to_moment
from spanwatch.monitor.archive import Arrays, Json, read
from spanwatch.monitor.ledger import Ledger
from spanwatch.monitor.ledger.agenda import Agenda
from spanwatch.monitor.limits.limits import Limits, no_readings


def limits_of_version_1(state: Json, arrays: Arrays) -> tuple[Limits, Ledger, Agenda]:
    """Only what a LimitMonitor holds."""
    ledger = old_ledger(state)
    ledger.alerts = {n: a for n, a in ledger.alerts.items() if a.category == "limit"}
    ledger.exclusions = []
    return old_limits(state, arrays), ledger, old_agenda(state)


def old_ledger(state: Json) -> Ledger:
    """Commands used to alter what the monitor had found. Now they only stand beside it."""
    context, operations = state["context"], state["operations"]
    alerts, names = dict(context["book"]["alerts"]), list(context["site"]["channels"])
    latest = to_moment(Grid(**context["grid"]).instant(max(state["joiner"]["open_from"], 0)))
    decisions = {}
    for name, done in reversed(operations["done"].items()):
        for before in done["alerts"]:
            alert = alerts.setdefault(before["id"], before | {"cleared": before["raised"]})
            if was_closed_by_a_person(alert):  # a command's time was not kept, but this bounds it
                latest = min(latest, datetime.fromisoformat(alert["cleared"]))
        touched = {alert["id"]: 0 for alert in done["alerts"]}
        command = done["command"] | {"id": name}
        decisions[name] = {"command": command, "time": latest.isoformat(), "alerts": touched}
    exclusions = [
        each
        | {
            "effect": each["effect"].replace("unlearnt", "excluded"),
            "channels": [names[index] for index in each["channels"]],
        }
        for each in context["stretches"]["all"]
        if each["owner"] not in decisions
    ]
    ledger = {
        "bridge": context["book"]["bridge"],
        "alerts": alerts,
        "decisions": dict(reversed(decisions.items())),
        "exclusions": exclusions,
        "command_count": operations["count"],
    }
    return read(Ledger, ledger, {})


def was_closed_by_a_person(alert: Json) -> bool:
    return " by " in (alert["resolution"] or "")


def old_agenda(state: Json) -> Agenda:
    return read(Agenda, {"waiting": state["operations"]["waiting"]}, {})


def old_limits(state: Json, arrays: Arrays) -> Limits:
    """Its excursions are taken up again from their alerts."""
    before = arrays[state["pipeline"]["limits"]["channels"]]
    channels = no_readings(len(before))
    channels["latest"], channels["anchored"][:, 0] = before["latest"], before["anchor_instant"]
    channels["value"] = channels["anchors"][:, 0] = before["anchor"]
    limits = {"site": state["context"]["site"], "channels": "channels"}
    return read(Limits, limits, {"channels": channels})
