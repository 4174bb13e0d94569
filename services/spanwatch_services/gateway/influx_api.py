"""What InfluxDB 1 and its clients have beside `/api/v2/write`."""

import base64
from contextlib import suppress
from importlib.metadata import version

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse

from spanwatch_services.web.errors import explain
from spanwatch_services.web.guard import Caller

HEADERS = {"X-Influxdb-Version": "1.8", "X-Influxdb-Build": "spanwatch"}
# Telegraf's output for InfluxDB 1 tries again only after a 5xx.
_STATUSES = {422: 400, 429: 503}

probes = APIRouter(tags=["intake"])


@probes.get("/ping", status_code=204)
@probes.head("/ping", status_code=204, include_in_schema=False)
def ping() -> Response:
    """For InfluxDB's clients, which ask before they write."""
    return Response(status_code=204, headers=HEADERS)


@probes.get("/health")
def influx_health() -> dict[str, object]:
    """For InfluxDB's clients. `/healthz` has the health of the service."""
    ready = {"status": "pass", "message": "ready for writes", "checks": []}
    return {"name": "influxdb", **ready, "version": f"spanwatch {version('spanwatch')}"}


def sender_of(request: Request) -> Caller:
    """These clients give the token as their password."""
    guard = request.app.state.guard
    caller: Caller | None = guard.identify(request)
    if caller is None and (found := guard.access.token(_password(request))):
        caller = Caller(found[0], found[1].role, found[1].bridges)
    if caller is None:
        raise HTTPException(401, "give a token as the password")
    if caller.role == "read":
        raise HTTPException(403, "this token may only read")
    return caller


def error_answer(error: Exception) -> Response:
    status, message = explain(error)
    status, text = _STATUSES.get(status, status), message.encode(errors="replace").decode()
    headers = HEADERS | ({"Retry-After": "5"} if status == 503 else {})
    return JSONResponse({"error": text}, status, headers)


def _password(request: Request) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(secret).decode().partition(":")[2]
    return request.query_params.get("p", "")
