"""Readings over HTTP."""

import asyncio
import gzip
import io
import secrets
import time
import zlib
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Annotated, get_args

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from spanwatch.common.errors import InputError
from spanwatch.formats import File
from spanwatch.formats.doubts import Cause
from spanwatch.site.schema import Site
from spanwatch_services.gateway import influx_api
from spanwatch_services.gateway.gateway import Gateway, Receipt
from spanwatch_services.gateway.line_protocol import Precision, parse_lines
from spanwatch_services.gateway.parsed import Parsed, refusal
from spanwatch_services.gateway.payloads import parse_json, parse_text, source_layout
from spanwatch_services.gateway.sizes import MAX_BODY
from spanwatch_services.runtime.log import Overloaded, Unavailable
from spanwatch_services.runtime.messages import Correction
from spanwatch_services.web.errors import FORESEEN
from spanwatch_services.web.guard import Caller, Sender, no_bridge

MAX_UPLOADS = 16  # at one time
UPLOAD_SECONDS = 120
_TEXT = {"schema": {"type": "string"}}
_ROWS = [{"time": "2024-01-31T14:30:00Z", "joint_north": 12.4, "deck": 8.1}]
_POINTS = {"requestBody": {"content": {"text/plain": _TEXT}}}
_READINGS = {"text/csv": _TEXT, "application/json": {"schema": {}, "example": _ROWS}}


def intake_routes(gateway: Gateway) -> APIRouter:
    router = APIRouter(tags=["intake"])
    router.include_router(influx_api.probes)
    uploads = asyncio.Semaphore(MAX_UPLOADS)

    @asynccontextmanager
    async def upload(request: Request) -> AsyncIterator[File]:
        if uploads.locked():
            raise Overloaded(f"{MAX_UPLOADS} uploads are under way")
        async with uploads:
            yield File("request", await _body(request))

    @contextmanager
    def keeping_refusal(bridge: str, file: File) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if bridge in gateway.sites:
                gateway.accept(bridge, refusal(file.name, error, file.data), file.name)
            raise

    @router.get("/api/v1/bridges/{bridge}/site")
    def site(bridge: str, caller: Sender) -> Site:
        """The site file, by which a sender can read its own files."""
        caller.check_bridge(bridge)
        if bridge not in gateway.sites:
            raise no_bridge(bridge)
        return gateway.sites[bridge]

    @router.post(
        "/api/v1/bridges/{bridge}/readings", openapi_extra={"requestBody": {"content": _READINGS}}
    )
    async def readings(
        bridge: str,
        request: Request,
        caller: Sender,
        source: Annotated[str | None, Query(description="The source whose layout it has")] = None,
        replace: Annotated[bool, Query(description="These values correct stored ones")] = False,
        by: Annotated[str, Query(max_length=80, description="Who corrects them")] = "",
        note: Annotated[str, Query(max_length=2000, description="And why")] = "",
        name: Annotated[str, Query(alias="id", max_length=80, description="For `undo`")] = "",
    ) -> Receipt:
        """CSV, JSON or JSON Lines. A 200 means that what was accepted is durable."""
        own_site = site(bridge, caller)
        layout = source_layout(own_site, source)
        media = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        signed = {"id": name or secrets.token_hex(8), "by": caller.name or by or "a sender"}
        correction = Correction(**signed, note=note) if replace else None

        def take(file: File) -> Receipt:
            is_json = media == "application/json" or file.data.startswith(b"[")
            with keeping_refusal(bridge, file):
                parse = parse_json if is_json else parse_text
                parsed = parse(file, own_site, layout=layout, arrival=time.time())
            receipt = gateway.accept(
                bridge, parsed, file.name, throttle=True, is_answered=True, correction=correction
            )
            if not parsed.is_only_kept:
                _refuse_if_all_rejected([receipt])
            return receipt

        async with upload(request) as file:
            return await run_in_threadpool(take, file)

    @router.post(
        "/api/v1/bridges/{bridge}/doubted",
        openapi_extra={"requestBody": {"content": {"text/csv": _TEXT}}},
    )
    async def doubted(bridge: str, cause: Cause, request: Request, caller: Sender) -> Receipt:
        """Values that a sender set aside. They meet their limits, and no model gets them."""
        layout = site(bridge, caller)

        def take(file: File) -> Receipt:
            in_doubt = parse_text(file, layout).all_in_doubt(cause)
            return gateway.accept(bridge, Parsed(doubted=in_doubt), file.name)

        async with upload(request) as file:
            return await run_in_threadpool(take, file)

    async def take_points(
        request: Request, caller: Caller, bucket: str, precision: Precision
    ) -> None:
        sites = {name: site for name, site in gateway.sites.items() if caller.covers(name)}
        if bucket in gateway.sites:
            caller.check_bridge(bucket)

        def take(file: File) -> None:
            with keeping_refusal(bucket, file):
                found = parse_lines(file, sites, bucket, time.time(), precision)
            receipts = _accept_each(gateway, found, file.name)
            if not all(parsed.is_only_kept for parsed in found.values()):
                _refuse_if_all_rejected(receipts)

        async with upload(request) as file:
            await run_in_threadpool(take, file)

    @router.post("/api/v2/write", status_code=204, openapi_extra=_POINTS)
    async def write(
        request: Request,
        caller: Sender,
        bucket: Annotated[str, Query(description="The bridge, of points without a bridge tag")],
        precision: Precision = "ns",
    ) -> None:
        """InfluxDB line protocol, as Telegraf's `outputs.influxdb_v2` writes it."""
        await take_points(request, caller, bucket, precision)

    @router.post("/write", status_code=204, openapi_extra=_POINTS)
    async def write_to_database(request: Request, db: str = "", precision: str = "") -> Response:
        """The same, as InfluxDB 1 takes it and answers. The database is the bridge."""
        try:
            caller = influx_api.sender_of(request)
            if not db:
                raise InputError("database is required")
            if not (units := [p for p in get_args(Precision) if p == (precision or "ns")]):
                raise InputError("the precision must be ns, u, ms, s, m or h")
            await take_points(request, caller, db, units[0])
        except FORESEEN as error:
            return influx_api.error_answer(error)
        return Response(status_code=204, headers=influx_api.HEADERS)

    return router


def _accept_each(gateway: Gateway, found: dict[str, Parsed], source: str) -> list[Receipt]:
    """A bridge that must be refused does not keep the others' readings waiting."""
    receipts, refusals = [], []
    for bridge, parsed in found.items():
        try:
            receipts.append(gateway.accept(bridge, parsed, source, throttle=True))
        except Unavailable as error:
            refusals.append(error)
    if refusals:
        raise refusals[0]
    return receipts


def _refuse_if_all_rejected(receipts: list[Receipt]) -> None:
    reasons = [reason for receipt in receipts for reason in receipt.rejected]
    if reasons and not any(receipt.accepted or receipt.conflicts for receipt in receipts):
        raise InputError(reasons[0])


async def _body(request: Request) -> bytes:
    too_large = HTTPException(413, f"a request may hold at most {MAX_BODY:,} bytes")
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise HTTPException(415, "the Content-Encoding must be gzip or identity")
    if int(request.headers.get("content-length", 0)) > MAX_BODY:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY:
                    raise too_large
    except TimeoutError:
        raise HTTPException(408, f"an upload may take at most {UPLOAD_SECONDS} s") from None
    data = await run_in_threadpool(_gunzip, bytes(body)) if encoding == "gzip" else bytes(body)
    if len(data) > MAX_BODY:
        raise too_large
    return data


def _gunzip(body: bytes) -> bytes:
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"request: cannot unpack it: {error}") from None
