"""Pages in the shell of the reports, and the static files that they load."""

import base64
import gzip
import hashlib
import re
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import ChoiceLoader, Environment, PackageLoader

from spanwatch.reports import page as shell
from spanwatch.reports.phrases import duration, figure_in, kind_of, past_tense, sizes
from spanwatch.reports.verdict import part_notices, tone_of
from spanwatch.site.wording import amount, counted, listed
from spanwatch_services.console.context import Console, new_id
from spanwatch_services.console.local import Local
from spanwatch_services.console.works import data_time
from spanwatch_services.web.guard import HEADERS, Caller

router = APIRouter(include_in_schema=False)


def render(
    request: Request, template: str, caller: Caller | None, status: int = 200, **values: Any
) -> HTMLResponse:
    """Given a `bridge`, the page's `when(moment)` is in that bridge's zone, and names it.

    The page's `local` does the same for stored words, figures and channel names.
    """
    console: Console = request.app.state.console
    bridge, query = values.get("bridge"), request.query_params
    local, done = Local(bridge.site if bridge else None), query.get("done")
    others = urlencode([pair for pair in query.multi_items() if pair[0] != "done"])
    may_read = caller is not None and caller.role != "send"
    common = {
        "may_read": may_read,
        "may_operate": caller is not None and caller.may_operate,
        "may_edit": caller is not None and caller.may_edit,
        "operator": caller and caller.name,
        "here": request.scope["path"],
        "address": "?".join(filter(None, [quote(request.scope["path"]), others])),
        "done": console.store.outcome(bridge.id, done) if bridge and done else None,
        "problems": console.process.problems() if may_read else {},
        "has_routes": bool(console.destinations),
        "now": datetime.now(UTC),
        "data_now": data_time(bridge),
        "bridge": None,
        "local": local,
        "when": local.when,
        "ago": local.ago,
    }
    text = fill(template, **common | values)
    return HTMLResponse(text, status, {"Content-Security-Policy": _policy()})


def fill(template: str, /, **values: Any) -> str:
    """Also for HTML that answers no request, such as a mail."""
    return _environment().get_template(template).render(_HELPERS | values)


def bridge_url(bridge: str, part: str = "", **query: object) -> str:
    path = "/".join(filter(None, ["/bridges", quote(bridge, safe=""), part]))
    given = {key: value for key, value in query.items() if value is not None}
    return f"{path}?{urlencode(given)}" if given else path


def structure_url(inventory_id: str) -> str:
    return f"/condition/bridge?{urlencode({'id': inventory_id})}"


@router.get("/static/{name}")
def static(name: str, request: Request) -> Response:
    """A link carries the file's checksum, so browsers may keep it for good."""
    if name not in _scripts():
        raise HTTPException(404, "there is no such script")
    plain, packed, _ = _asset(name)
    headers = {"Cache-Control": "max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(packed, 200, headers | {"Content-Encoding": "gzip"}, "text/javascript")
    return Response(plain, 200, headers, "text/javascript")


@cache
def _scripts() -> dict[str, Traversable]:
    own = (files(__package__) / "static").iterdir()
    scripts = {each.name: each for each in own if each.name.endswith(".js")}
    return scripts | {"plotly.js": files("plotly") / "package_data" / "plotly.min.js"}


@cache
def _asset(name: str) -> tuple[bytes, bytes, str]:
    data = _scripts()[name].read_bytes()
    link = f"/static/{name}?v={hashlib.sha256(data).hexdigest()[:12]}"
    return data, gzip.compress(data, compresslevel=3), link


_HELPERS = {
    "plotly_script": str,  # the shell would put all of plotly into every page
    "asset": lambda name: _asset(name)[2],
    "bridge_url": bridge_url,
    "structure_url": structure_url,
    "one_day": timedelta(days=1),
    "reading": lambda value, unit="": "–" if value is None else amount(value, unit, 5),
    **{each.__name__: each for each in (new_id, counted, duration, figure_in, listed)},
    **{each.__name__: each for each in (kind_of, part_notices, past_tense, sizes, tone_of)},
}


@cache
def _environment() -> Environment:
    loaders = [PackageLoader("spanwatch_services.console"), PackageLoader("spanwatch.reports")]
    return shell.environment().overlay(loader=ChoiceLoader(loaders))


@cache
def _policy() -> str:
    """Allows the shell's own inline script, by its checksum, and no other."""
    bare = _environment().get_template("base.html").render(_HELPERS, title="")
    scripts = re.findall("<script>(.*?)</script>", bare, re.DOTALL)
    digests = [base64.b64encode(hashlib.sha256(each.encode()).digest()) for each in scripts]
    allowed = " ".join(f"'sha256-{digest.decode()}'" for digest in digests)
    return f"{HEADERS['Content-Security-Policy']}; script-src 'self' {allowed}"
