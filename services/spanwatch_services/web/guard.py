"""Who is calling, and whether another website put them up to it."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, HTTPException, Request, Response
from fastapi.security import HTTPBearer

from spanwatch.formats.files import MAX_BYTES
from spanwatch.formats.table import quote
from spanwatch_services.web.access import Access, Role
from spanwatch_services.web.errors import error_response

COOKIE = "spanwatch_session"
MAX_FORM = 256_000  # bytes, of any request that is not readings or an upload
MAX_DRAFT = 200_000_000  # bytes, of the files for a new bridge
_UPLOADS = {
    "/api/v1/inspections": MAX_BYTES,
    "/condition/uploads": MAX_BYTES,
    "/api/v1/drafts": MAX_DRAFT,
    "/new": MAX_DRAFT,
}
MAX_DRAWING = 15_000_000  # bytes
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
        "frame-ancestors 'none'; form-action 'self'; base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
_MAY: dict[Role, str] = {
    "send": "may only send",
    "read": "may only read",
    "operate": "may act on alerts, but only an engineer may do this",
}


@dataclass(frozen=True)
class Caller:
    name: str | None  # None where no credentials are needed
    role: Role
    bridges: tuple[str, ...] = ()

    @property
    def may_operate(self) -> bool:
        """To act on alerts, strike out readings and so on."""
        return self.role in ("operate", "engineer")

    @property
    def may_edit(self) -> bool:
        """To change site files and add bridges."""
        return self.role == "engineer"

    def covers(self, bridge: str) -> bool:
        return not self.bridges or bridge in self.bridges

    def check_bridge(self, bridge: str) -> None:
        if not self.covers(bridge):
            raise HTTPException(403, f"this token is not for the bridge {quote(bridge)}")


@dataclass(frozen=True)
class Guard:
    access: Access
    exposed: bool  # whether other machines can reach the service
    url: str | None = None

    @property
    def is_open(self) -> bool:
        """On loopback, until the first credential is made."""
        return not self.exposed and not self.access.path.exists()

    def identify(self, request: Request) -> Caller | None:
        if self.is_open:
            return Caller(None, "engineer")
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() in ("bearer", "token"):
            found = self.access.token(secret.strip())
            return Caller(found[0], found[1].role, found[1].bridges) if found else None
        person = self.access.operator(request.cookies.get(COOKIE, ""))
        return Caller(*person) if person else None

    async def screen(
        self, request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        refusal = self._refusal(request)
        response = error_response(*refusal) if refusal else await proceed(request)
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        headers = request.headers
        # Another name for this machine is either a proxy, or a website that rebinds its own name.
        proxied = any(name in headers for name in _PROXY_HEADERS)
        if self.is_open and (proxied or not is_loopback(_host(headers.get("host", "")))):
            return 403, "without credentials, spanwatch answers only at localhost"
        if request.method in ("GET", "HEAD"):
            return None
        if self._is_foreign(request):
            return 403, "this request came from another website"
        if not request.scope["path"].endswith(("/readings", "/write")):
            if "transfer-encoding" in headers:
                return 411, "give the request a Content-Length"
            most = _UPLOADS.get(request.scope["path"], MAX_FORM)
            if request.scope["path"].endswith(("/views/drawings", "/image")):
                most = MAX_DRAWING + MAX_FORM
            if int(headers.get("content-length", 0)) > most:
                return 413, f"this request may hold at most {most:,} bytes"
        return None

    def _is_foreign(self, request: Request) -> bool:
        """Browsers say where a request comes from; other programs say nothing."""
        if site := request.headers.get("sec-fetch-site"):
            return site not in ("same-origin", "none")
        origin, host = request.headers.get("origin"), request.headers.get("host")
        return origin not in (
            None,
            f"http://{host}",
            f"https://{host}",
            (self.url or "").strip("/"),
        )


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def no_bridge(bridge: str) -> HTTPException:
    return HTTPException(404, f"there is no bridge {quote(bridge)}")


def _host(header: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{header}").hostname or ""
    return ""


def _needs(*roles: Role) -> Callable[..., Caller]:
    """An engineer may do everything."""

    # The second parameter only puts the scheme into the OpenAPI description.
    def caller(
        request: Request, _: Annotated[object, Depends(HTTPBearer(auto_error=False))]
    ) -> Caller:
        found: Caller | None = request.app.state.guard.identify(request)
        if found is None:
            raise HTTPException(401, "log in, or give a token")
        if found.role not in (*roles, "engineer"):
            who = "this token" if "authorization" in request.headers else "this login"
            raise HTTPException(403, f"{who} {_MAY[found.role]}")
        return found

    return caller


Anyone = Annotated[Caller, Depends(_needs("send", "read", "operate"))]
Sender = Annotated[Caller, Depends(_needs("send", "operate"))]
Reader = Annotated[Caller, Depends(_needs("read", "operate"))]
Operator = Annotated[Caller, Depends(_needs("operate"))]
Engineer = Annotated[Caller, Depends(_needs())]
