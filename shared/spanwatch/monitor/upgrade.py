"""Turn the state in a snapshot of version 1 into that of version 2."""

from typing import Any

from spanwatch.common.grid import NEVER, to_moment
from spanwatch.monitor.archive import Arrays
from spanwatch.monitor.limits.limits import no_readings

Json = dict[str, Any]


def limits_of_version_1(state: Json, arrays: Arrays) -> Json:
    """Only what a LimitMonitor holds."""
    new = monitor_of_version_1(state, arrays)
    ledger = new["context"]["ledger"]
    ledger["alerts"] = {n: a for n, a in ledger["alerts"].items() if a["category"] == "limit"}
    return {"limits": new["limits"], "ledger": ledger | {"exclusions": []}, "agenda": new["agenda"]}


def monitor_of_version_1(state: Json, arrays: Arrays) -> Json:
    context, pipeline, operations = state["context"], state["pipeline"], state.pop("operations")
    structure, book, grid = pipeline["structure"], context.pop("book"), context["grid"]
    stretches, episodes = context.pop("stretches")["all"], structure["episodes"]
    names, alerts = list(context["site"]["channels"]), book["alerts"]
    responses = [names[index] for index in arrays[structure["models"]["channels"]]]
    active = {(e["alert"], c["response"]) for e in episodes["open"] for c in e["changes"]}
    following = {episode["alert"] for episode in episodes["open"]}

    # Commands used to alter what the monitor had found. Now they only stand beside it.
    now = to_moment(max(state["joiner"]["open_from"], 0) * grid["interval"] + grid["phase"])
    decisions, everything = {}, {episode["alert"]: episode for episode in episodes["open"]}
    for name, done in reversed(operations["done"].items()):
        touched = [alert["id"] for alert in done["alerts"]]
        alerts |= {
            a["id"]: a | {"cleared": a["raised"]} for a in done["alerts"] if a["id"] not in alerts
        }
        stretches = [s for s in stretches if s["owner"] != name]
        for old in done["episodes"]:
            if old["alert"] in following or _was_closed_by_a_person(alerts[old["alert"]]):
                everything[old["alert"]] = old
                own = [s for s in done["stretches"] if s["owner"] == old["alert"]]
                stretches = [s for s in stretches if s["owner"] != old["alert"]] + own
        command = done["command"] | {"id": name}
        decisions[name] = {
            "command": command,
            "time": now.isoformat(),
            "alerts": dict.fromkeys(touched, 0),
        }

    changes = {}
    for episode in everything.values():
        episode["jolted"] = alerts[episode["alert"]]["channels"] if episode["jolts"] else []
        for rank, change in enumerate(every := episode["changes"]):
            told = change["size"] if rank else episode["reported_size"]
            change |= {"rank": rank, "told": told, "paged": abs(change["peak"])}
            changes[episode["alert"], responses[change["response"]]] = change
        episode["changes"] = [c for c in every if (episode["alert"], c["response"]) in active]
        episode["set_aside"] = [c for c in every if c not in episode["changes"]]
    episodes["open"] = [e for name, e in everything.items() if name in following]
    episodes["closed_by_people"] = [e for name, e in everything.items() if name not in following]

    context["ledger"] = {
        "bridge": book["bridge"],
        "alerts": alerts,
        "decisions": dict(reversed(decisions.items())),
        "exclusions": [_exclusion(each, names, changes, grid) for each in stretches],
        "command_count": operations["count"],
    }
    pipeline["traffic_watches"] = pipeline["traffic"]  # one record held the fields of both
    limits = _limits(pipeline.pop("limits"), context["site"], arrays)
    return state | {"limits": limits, "agenda": {"waiting": operations["waiting"]}}


def _was_closed_by_a_person(alert: Json) -> bool:
    return " by " in (alert["resolution"] or "")


def _exclusion(stretch: Json, names: list[str], changes: dict[Any, Json], grid: Json) -> Json:
    channels = [names[index] for index in stretch["channels"]]
    effect = stretch["effect"].replace("unlearnt", "excluded")
    change = changes.get((stretch["owner"], *channels))
    return stretch | {
        "effect": effect,
        "channels": channels,
        "settled": (change["onset"] + 1) * grid["interval"] + grid["phase"] if change else NEVER,
        "new_coefficient": bool(change and change["shape"] == "thermal_coefficient"),
    }


def _limits(old: Json, site: Json, arrays: Arrays) -> Json:
    """Its excursions are taken up again from their alerts."""
    before = arrays[old["channels"]]
    arrays["limits"] = channels = no_readings(len(before))
    channels["latest"], channels["anchored"][:, 0] = before["latest"], before["anchor_instant"]
    channels["value"] = channels["anchors"][:, 0] = before["anchor"]
    return {"site": site, "channels": "limits"}
