"""Make every request that `spanwatch serve` answers, and keep its CPU time, for `scale.py`."""

import html
import json
import re
import sys
import threading
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

import httpx
import pandas as pd
from fastapi.routing import APIRoute, iter_route_contexts
from serve import as_csv

from spanwatch_services.console.editing import onboarding
from spanwatch_services.console.editing.first_look import MAX_CHANNELS
from spanwatch_services.runtime.log import Unavailable

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from services.condition_support import without_children
from services.harness import Rig, eventually
from services.views_support import png

API, PAGE, REPEATS = "/api/v1/bridges/{bridge}", "/bridges/{bridge}", 3
BY, PASSWORD, SCHEDULE = {"by": "Benchmark"}, "long enough", "owner"
ALL_DAYS = "first={first}&last={last}"
READS = [
    *("/", "/alerts", "/alerts/{alert}", PAGE, "/login", "/static/{file}", "/new"),
    *("/metrics", "/healthz", "/health", "/ping"),
    *(f"{PAGE}/{part}" for part in ("sensors", "history", "settings", "survey", "export")),
    *(f"{PAGE}/channel?name=joint_1{span}" for span in ("", "&span=all")),
    *(f"{PAGE}/{part}" for part in ("gauge?name=joint_1", "report", f"report?{ALL_DAYS}")),
    *(f"/api/v1/{part}" for part in ("caller", "bridges", "mail", "alerts", "alerts?state=open")),
    *("/api/v1/alerts?start={week}", "/api/v1/alerts/{alert}", API),
    *(f"/api/v1/alerts/{{alert}}/{part}" for part in ("notifications", "briefing", "figure")),
    *(f"{API}/{part}" for part in ("site", "settings", "progress", "rejects", "history", "works")),
    *(f"{API}/{part}" for part in ("summary", f"summary?{ALL_DAYS}")),
    *(f"{API}/{part}" for part in ("report", "report.html", "report/comments")),
    *(f"{API}/{part}?channel=joint_1" for part in ("figure", "results")),
    *(f"{API}/{part}?channel=joint_1&start={{week}}" for part in ("figure", "results")),
    f"{API}/results?channel=joint_1&format=csv",
    *(f"{API}/export.{{csv}}?{query}" for query in ("channel=joint_1", "start={week}")),
    f"{API}/export.{{xlsx}}?start={{week}}",
    *(f"/condition{part}" for part in ("", "/review", "/models", "/uploads", "/site?id=simulated")),
    *(f"{prefix}/condition/bridge?id={{structure}}" for prefix in ("", "/api/v1")),
    *(f"/api/v1/condition{part}" for part in ("", "/bridges", "/bridges.csv", "/deliveries")),
    *(f"/api/v1/condition/{part}" for part in ("suggestions", "models", "models/{model}")),
]


class Visitor:
    """It keeps the least CPU time of each route, whose blanks it fills from `names`."""

    def __init__(self, rig: Rig, readings: pd.DataFrame) -> None:
        self.rig, self.readings, self.costs = rig, readings, dict[str, float]()
        alerts, days = rig.store.alerts("simulated"), readings.index.date
        week = readings.index[-1] - pd.Timedelta(days=6)
        self.names: dict[str, object] = {
            "bridge": "simulated",
            "alert": next(a.id for a in alerts[::-1] if a.category == "structural"),
            "structure": rig.http.get("/api/v1/condition/bridges").json()["bridges"][0]["bridge"],
            **{"first": days[0], "last": days[-1], "week": week.date()},
            **{"file": "plotly.js", "csv": "csv", "xlsx": "xlsx", "model": 1},
            "sixteen": "&".join(f"channel={name}" for name in readings.columns[:16]),
        }

    def call(self, method: str, route: str, **options: Any) -> httpx.Response:
        began = time.process_time()
        response = self.rig.http.request(method, route.format(**self.names), **options)
        return self._kept(f"{method} {route}", response, time.process_time() - began)

    def get(self, *routes: str) -> None:
        for route in routes:
            self.call("GET", route)

    def post(self, route: str, **options: Any) -> httpx.Response:
        return self.call("POST", route, **options)

    def order(self, route: str, **options: Any) -> httpx.Response:
        """A POST that waits for the bridge's consumers. They work in this thread, uncounted."""
        began = time.process_time() - time.thread_time()
        response = self.rig.request_with_detector(route.format(**self.names), **options)
        spent = time.process_time() - time.thread_time() - began
        return self._kept(f"POST {route}", response, spent)

    def not_timed(self) -> set[str]:
        routes = {
            f"{method} {route.path}"
            for route in iter_route_contexts(self.rig.http.app.routes)
            if isinstance(route.original_route, APIRoute)
            for method in route.methods
        }
        timed = set(map(_shape, self.costs))
        return {route for route in routes if _shape(route) not in timed}

    def _kept(self, key: str, response: httpx.Response, spent: float) -> httpx.Response:
        assert response.status_code < 400, f"{key}: {response.status_code} {_complaint(response)}"
        self.costs[key] = min(spent, self.costs.get(key, spent))
        return response


def visit_all(rig: Rig, readings: pd.DataFrame) -> Visitor:
    """No write is repeated, as it would be answered from memory.

    Those that make the detector revise come last, since it knows only the latest readings.
    """
    visitor = Visitor(rig, readings)
    for part in PARTS:
        for turn in range(REPEATS):
            part(visitor, turn)
    visitor.post(f"{API}/rebuild", json={})
    return visitor


def read(v: Visitor, _: int) -> None:
    v.get(*READS)
    v.call("HEAD", "/ping")


def plot(v: Visitor, turn: int) -> None:
    api, page = f"{API}/views", f"{PAGE}/views"
    for route in (page, f"{api}/overlay"):
        v.get(f"{route}?{{sixteen}}", f"{route}?{{sixteen}}&span=all")
    v.get(f"{api}/lines", f"{api}/profile", f"{page}/profile")
    view = {"type": "overlay", "channel": ["joint_1"]}
    v.post(f"{page}/saved", data=BY | {"name": "A", "type": "overlay", "query": "channel=joint_1"})
    v.post(f"{api}/saved", json=BY | {"name": "B", "view": view})
    first, second = v.call("GET", f"{api}/saved").json()
    v.names["view"] = first["id"]
    v.get(f"{api}/saved/{{view}}", f"{page}/saved", f"{page}/saved/{{view}}")
    v.post(f"{page}/saved/{{view}}/delete")
    v.names["view"] = second["id"]
    v.call("DELETE", f"{api}/saved/{{view}}")


def draw(v: Visitor, turn: int) -> None:
    """Every channel is placed on an image of 2 MB."""
    api, page, image = f"{API}/views/drawings", f"{PAGE}/views/drawings", png(2000, 1000 + turn)
    form = {"data": BY | {"name": "B"}, "files": {"image": ("b.png", image)}}
    v.names["drawing"] = v.post(f"{api}?name=A", content=image).json()["id"]
    places = {name: {"x": n % 100, "y": n // 100} for n, name in enumerate(v.readings)}
    v.call("PATCH", f"{api}/{{drawing}}/sensors", json=places)
    v.post(f"{page}/{{drawing}}/sensors", data={"channel": "joint_1", "x": 50, "y": 50})
    v.call("PUT", f"{api}/{{drawing}}/image", content=png(2000, 999))
    v.post(f"{page}/{{drawing}}/image", **form)
    v.get(f"{api}/{{drawing}}", f"{api}/{{drawing}}/image", page, f"{page}?placing=", PAGE)
    v.post(page, **form)
    v.call("DELETE", f"{api}/{{drawing}}")
    v.names["drawing"] = v.call("GET", api).json()[0]["id"]
    v.post(f"{page}/{{drawing}}/delete")


def report(v: Visitor, turn: int) -> None:
    """The mail is only queued."""
    mail = BY | {"schedule": SCHEDULE}
    days = {"first": str(v.names["week"]), "last": str(v.names["last"])}
    v.post(f"{API}/report/comments", json=BY | {"text": "Seen.", "replaces": 2 * turn})
    v.post(f"{PAGE}/report/comments", data=BY | {"text": "Agreed.", "replaces": 2 * turn + 1})
    v.post("/api/v1/mail", json=mail | days | {"bridge": "simulated"})
    v.post(f"{PAGE}/report/mail", data=mail | {"id": f"mail-{turn}"})


def budget(v: Visitor, turn: int) -> None:
    """Planning is a background job, which `budget.py` times."""
    api, page = "/api/v1/budget", "/condition/budget"
    budgets = v.rig.service.conditions.budgets
    amount = 2 * v.rig.http.get("/api/v1/condition/bridges").json()["total"] + 100
    v.call("PUT", api, json={"amount": amount + turn, "cost": 100, "compare": []})
    if turn == 0:
        with without_children():
            budgets.keep_current(threading.Event())
    v.get(api, f"{api}/programme", f"{api}/budget.xlsx", page, f"{page}/edit", f"{page}/example")
    v.post(f"{page}/edit", data=BY | {"amount": amount - turn, "cost": 100})


def inspect(v: Visitor, turn: int) -> None:
    conditions = v.rig.service.conditions
    waiting = conditions.review.waiting("disagrees", 0, 2)
    graded = [BY | {"bridge": s.bridge, "date": str(s.date), "grade": 6} for s in waiting]
    inspection = {"bridge": waiting[0].bridge, "date": f"2020-01-{turn + 1:02}", "rating": 5}

    def undo(route: str, **options: Any) -> None:
        v.names["delivery"] = conditions.ledger.deliveries(0, 1)[0].id
        v.get("/condition/deliveries/{delivery}")
        v.post(f"{route}/deliveries/{{delivery}}/undo", **options)

    v.post("/api/v1/inspections", json=inspection)
    v.post("/api/v1/condition/confirmations", json=graded[0])
    undo("/api/v1/condition", json=BY)
    v.post("/condition/confirmations", data=graded[1])
    table = pd.DataFrame([inspection | {"rating": 4}]).to_csv(index=False)
    begun = v.post("/condition/uploads", data=BY, files={"files": (f"{turn}.csv", table)})
    v.names["upload"] = begun.headers["location"].rpartition("/")[2]
    agreed = _field(v.call("GET", "/condition/uploads/{upload}"), "agreed")
    answer = {"part": 0, "answer": "store", "agreed": agreed}
    v.post("/condition/uploads/{upload}", data=BY | answer)
    undo("/condition", data=BY)


def review_limits(v: Visitor, _: int) -> None:
    """A new amber limit for each of up to 100 channels is tried on the record."""
    names, medians = list(v.readings)[:100], v.readings.iloc[-1000:].median()
    changes = [{"channel": n, "key": "amber.high", "old": None, "new": medians[n]} for n in names]
    v.post(f"{API}/settings/preview", json={"changes": changes})
    form = {}
    for row, name in enumerate(names):
        form[f"{row}.shown"] = json.dumps([name, {"amber.high": None}])
        form[f"{row}.amber.high"] = str(medians[name])
    v.post(f"{PAGE}/settings?tab=limits", data=form)


def send(v: Visitor, turn: int) -> None:
    row = v.readings.iloc[[turn - REPEATS]]
    fields = ",".join(f"{name}={value}" for name, value in row.iloc[0].items())
    v.post(f"{API}/readings", content=as_csv(row))
    for later, route in enumerate(("/api/v2/write?bucket=simulated", "/write?db=simulated"), 1):
        v.post(route, content=f"all {fields} {row.index[0].value + later}")
    v.post(f"{API}/doubted?cause=repeat", content=as_csv(row))
    v.rig.drain()


def operate(v: Visitor, _: int) -> None:
    works = BY | {"action": "maintenance", "start": "2001-01-01", "end": "2001-01-02"}
    v.post(f"{API}/commands/preview", json=works)
    v.order(f"{API}/commands", json=works)
    v.order(f"{PAGE}/commands", data=works)
    v.post("/api/v1/test-message")
    v.post("/login", data={"name": BY["by"], "password": PASSWORD})
    v.post("/logout")


def edit(v: Visitor, turn: int) -> None:
    def label(channel: str) -> dict[str, object]:
        return {"channel": channel, "key": "label", "old": f"{channel} {turn}" if turn else None}

    change = label("joint_1") | {"new": f"joint_1 {turn + 1}"}
    v.order(f"{API}/settings", json=BY | {"changes": [change]})
    cell = label("temperature_1") | {"text": f"temperature_1 {turn + 1}"}
    v.order(f"{PAGE}/settings", data=BY | {"cells": json.dumps([cell])})
    added = {"name": f"level_{turn}", "kind": "displacement", "unit": "mm"}
    v.order(f"{PAGE}/settings/channels", data=BY | added)
    moment = pd.Timestamp.now("UTC").floor("s")
    gauge = {"action": "replace", "from": moment.isoformat(), "scale": 1, "offset": turn + 1}
    v.order(f"{PAGE}/gauge?name=joint_1", data=BY | gauge)
    survey = {"time": moment.isoformat(), "values": {added["name"]: 1.0}}
    v.order(f"{API}/surveys", json=BY | survey)
    earlier = (moment - pd.Timedelta(minutes=1)).isoformat()
    v.order(f"{PAGE}/survey", data=BY | {"time": earlier, f"values.{added['name']}": 2})


def add_bridge(v: Visitor, turn: int) -> None:
    """From a file of the last 24 steps. Its loading, in the background, is waited for."""
    api, page = "/api/v1/drafts", "/new"
    past = v.readings.iloc[-24:, :MAX_CHANNELS].shift(-2, freq="D")
    upload = {"data": BY, "files": {"files": ("logger.csv", as_csv(past))}}

    def loaded() -> dict[str, Any]:
        path = f"{api}/{v.names['draft']}"
        eventually(lambda: v.rig.drain() or v.rig.http.get(path).json()["state"] != "loading")
        return dict(v.rig.http.get(path).json())

    v.names["draft"] = v.post(page, **upload).headers["location"].rpartition("/")[2]
    v.get(f"{page}/{{draft}}", api, f"{api}/{{draft}}")
    v.post(f"{page}/{{draft}}", data={"action": "read"})
    v.call("DELETE", f"{api}/{{draft}}")
    v.names["draft"] = v.post(api, **upload).json()["id"]
    v.post(f"{api}/{{draft}}/read", json={})
    with patch.object(onboarding, "_accept", side_effect=Unavailable("stopped on purpose")):
        v.post(f"{api}/{{draft}}/confirm", json=BY | {"id": f"new_{turn}"})
        assert loaded()["state"] == "stopped"
    v.post(f"{api}/{{draft}}/load")
    assert loaded()["state"] == "loaded"


PARTS = read, plot, draw, report, budget, inspect, review_limits, send, operate, edit, add_bridge


def _shape(route: str) -> str:
    return re.sub(r"\{.*?\}", "{}", route.partition("?")[0])


def _field(page: httpx.Response, name: str) -> str:
    found = re.search(f'name="{name}" value="(.*?)"', page.text)
    assert found, name
    return html.unescape(found[1])


def _complaint(response: httpx.Response) -> str:
    """Without a page's styles, scripts and tags."""
    text = re.sub(r"(?s)<(style|script).*?</\1>|<.*?>", " ", response.text)
    return " ".join(text.split())[:1000]
