"""The pages of overlays, profiles and saved views."""

from datetime import datetime, timedelta
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import QueryParams

from spanwatch.site.schema import Site
from spanwatch.site.wording import amount
from spanwatch_services.console.context import Context, signature
from spanwatch_services.console.local import Local
from spanwatch_services.console.rendering import bridge_url, render
from spanwatch_services.console.views import address, overlay_figure, saved
from spanwatch_services.console.views.address import Overlay, View, address_of, query_of
from spanwatch_services.console.views.database import Kept
from spanwatch_services.console.views.overlay import Overlaid, overlay
from spanwatch_services.console.views.profile import lines_of, profile
from spanwatch_services.console.views.profile_figure import profile_figure
from spanwatch_services.runtime.database import Database
from spanwatch_services.web.guard import Operator, Reader

router = APIRouter(prefix="/bridges/{bridge}/views", include_in_schema=False)
Field = Annotated[str, Form()]


@router.get("")
def overlay_page(
    bridge: str, request: Request, console: Context, caller: Reader, kept: Kept
) -> Response:
    state, query = console.state(bridge), request.query_params
    site = state.site
    view = address.read_overlay(query, site) if query else _first_overlay(site)
    missing = view.missing(site)
    names = [name for name in view.channel if name not in missing]
    against = None if view.against in missing else view.against
    view = view.model_copy(update={"channel": names, "against": against})
    found = overlay(console.store, state, view)
    return render(
        request,
        "views/overlay.html",
        caller,
        title="Plots",
        bridge=state,
        found=found,
        missing=missing,
        drawn=overlay_figure,
        most=address.MAX_CHANNELS,
        moves=_moves(view, found, site, (state.last_step or found.end) + site.bridge.interval),
        selection=_selection(view, found),
        **_about(view, site, kept),
    )


@router.get("/profile")
def profile_page(
    bridge: str, request: Request, console: Context, caller: Reader, kept: Kept
) -> Response:
    state = console.state(bridge)
    site, lines, local = state.site, list(lines_of(state.site)), Local(state.site)
    view = address.read_profile(request.query_params, site)
    missing = [view.line] if view.line and view.line not in lines else []
    view = view.model_copy(
        update={"line": view.line if view.line in lines else next(iter(lines), None)}
    )
    found = profile(console.store, state, view) if lines else None
    figures = [profile_figure(found, each, local) for each in found.quantities] if found else []
    return render(
        request,
        "views/profile.html",
        caller,
        title="Profile",
        bridge=state,
        lines=lines,
        missing=missing,
        found=found,
        figures=figures,
        amount=amount,
        **_about(view, site, kept),
    )


@router.get("/saved")
def saved_page(
    bridge: str, request: Request, console: Context, caller: Reader, kept: Kept
) -> Response:
    state = console.state(bridge)
    views = saved.all_of(kept, state.site)
    return render(
        request, "views/saved.html", caller, title="Saved views", bridge=state, views=views
    )


@router.get("/saved/{view}")
def open_view(bridge: str, view: str, console: Context, _: Reader, kept: Kept) -> Response:
    return RedirectResponse(saved.find(kept, console.state(bridge).site, view).address, 303)


@router.post("/saved")
def save_view(
    bridge: str,
    console: Context,
    caller: Operator,
    kept: Kept,
    form: Annotated[Literal["overlay", "profile"], Form(alias="type")],
    query: Field = "",
    name: Field = "",
    by: Field = "",
    replace: Annotated[bool, Form()] = False,
) -> Response:
    site = console.state(bridge).site
    read = address.read_overlay if form == "overlay" else address.read_profile
    view, by = read(QueryParams(query), site), signature(caller, by, "")
    return RedirectResponse(saved.save(kept, site, name, view, by, replace).address, 303)


@router.post("/saved/{view}/delete")
def delete_view(bridge: str, view: str, console: Context, _: Operator, kept: Kept) -> Response:
    saved.delete(kept, console.state(bridge).site, view)
    return RedirectResponse(bridge_url(bridge, "views/saved"), 303)


def _first_overlay(site: Site) -> Overlay:
    """Something to start from: a response beside a thermometer."""
    responses = [name for name, channel in site.channels.items() if channel.is_response]
    thermometers = [site.names[index] for index in site.indices("temperature")]
    return Overlay(channel=[*responses[:1], *thermometers[:1]] or site.names[:1])


def _about(view: View, site: Site, kept: Database) -> dict[str, Any]:
    views, link = saved.all_of(kept, site), address_of(view, site)
    return {
        "view": view,
        "link": link,
        "query": query_of(view, site),
        "saved_as": next((each for each in views if each.address == link), None),
    }


def _moves(view: Overlay, found: Overlaid, site: Site, last: datetime) -> dict[str, str]:
    """The addresses of the periods around this one."""
    start, end, length = found.start, found.end, found.end - found.start
    third = length / 3
    periods = {
        "Earlier": (start - length / 2, end - length / 2),
        "Later": (start + (ahead := min(length / 2, last - end)), end + ahead),
        "Zoom in": (start + third, end - third),
        "Zoom out": (start - length, max(end, min(end + length, last))),
    }
    if ahead <= timedelta(0):
        del periods["Later"]
    if third < max(site.bridge.interval, timedelta(minutes=1)):
        del periods["Zoom in"]

    def link(*period: datetime) -> str:
        first, until = (each.replace(second=0, microsecond=0) for each in period)
        until = max(until, first + timedelta(minutes=1))
        return address_of(
            view.model_copy(update={"span": None, "start": first, "end": until}), site
        )

    return {words: link(*period) for words, period in periods.items()}


def _selection(view: Overlay, found: Overlaid) -> str:
    """The query for a download."""
    names = list(dict.fromkeys([*view.channel, *filter(None, [view.against])]))
    period = {"start": found.start.isoformat(), "end": found.end.isoformat()}
    columns = ["value", "movement"] if view.values == "compensated" else []
    return urlencode({"channel": names, "column": columns} | period, doseq=True)
