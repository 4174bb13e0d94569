"""A client of the HTTP API that rides out restarts and overload. Repeating a call is harmless."""

import ssl
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from spanwatch.common.errors import InputError

PATIENCE_SECONDS = 120
_THIS_MACHINE = ("all://localhost", "all://127.0.0.1", "all://[::1]")


class Refused(InputError):
    """The service could use nothing of what it was sent."""


class Client:
    def __init__(self, url: str, token: str | None = None, ca_file: Path | None = None) -> None:
        if not url.startswith(("http://", "https://")):
            raise InputError("--url must start with http:// or https://")
        if token and not (token.isascii() and token.isprintable() and token == token.strip()):
            raise InputError("the token holds characters that no token has")
        try:
            self.console = str(httpx.URL(url).copy_with(userinfo=b"")).rstrip("/")
        except httpx.InvalidURL as error:
            raise InputError(f"--url: {error}") from None
        self._http = httpx.Client(
            base_url=url.rstrip("/") + "/api/v1/",
            headers={"Authorization": f"Bearer {token}"} if token else {},
            verify=_trusting(ca_file) if ca_file else True,
            timeout=60,
            mounts=dict.fromkeys(_THIS_MACHINE),  # never by way of HTTP_PROXY
        )
        self._reached = False

    def bridge(self, method: str, bridge: str, part: str, **options: Any) -> Any:
        return self.call(method, f"bridges/{quote(bridge, safe='')}/{part}", **options)

    def call(self, method: str, path: str, **options: Any) -> Any:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                response = self._http.request(method, path, **options)
            except httpx.TransportError as error:
                host = self._http.base_url.netloc.decode()
                problem = f"cannot reach spanwatch at {host}: {error}"
                if not self._reached:
                    raise InputError(f"{problem}. Is `spanwatch serve` running there?") from None
            else:
                self._reached = True
                if response.is_success:
                    return self._answer(response)
                problem = _message(response)
                if response.status_code not in (429, 502, 503, 504):
                    raise (Refused if response.status_code == 422 else InputError)(problem)
            if time.monotonic() > deadline:
                raise InputError(problem)
            time.sleep(1)

    def only_bridge(self) -> str:
        bridges = self.call("GET", "caller")["bridges"]
        if len(bridges) != 1:
            raise InputError(f"choose a bridge with --bridge: {', '.join(bridges[:20])}")
        return str(bridges[0])

    def wait_for(self, bridge: str, offset: int, show: Callable[[float], None]) -> Any:
        """The bridge's progress, once its detector has reached the offset."""
        first = None
        while (progress := self.bridge("GET", bridge, "progress"))["offset"] < offset:
            first = progress["offset"] if first is None else first
            revising = progress.get("revising")
            show(revising["done"] if revising else (progress["offset"] - first) / (offset - first))
            time.sleep(0.2)
        return progress

    def _answer(self, response: httpx.Response) -> Any:
        try:
            return response.json()
        except ValueError:
            raise InputError(
                f"what answers at {self.console} is not spanwatch; check --url"
            ) from None


def _trusting(ca_file: Path) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise InputError(
            f"{ca_file}: cannot read a certificate from it: {error.strerror}"
        ) from None


def _message(response: httpx.Response) -> str:
    try:
        return str(response.json()["message"])
    except (ValueError, KeyError, TypeError):
        return f"the server answered {response.status_code} {response.reason_phrase}"
