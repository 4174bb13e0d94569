"""Overlays, profiles, saved views and drawings in the JSON API."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from spanwatch.common.settings import Settings
from spanwatch.reports.page import script_json
from spanwatch_services.console.context import Context, check_channel, signature
from spanwatch_services.console.views import drawings, images, saved
from spanwatch_services.console.views.address import Overlay, Profile, View
from spanwatch_services.console.views.database import Kept
from spanwatch_services.console.views.drawings import Drawing, Place
from spanwatch_services.console.views.overlay import overlay
from spanwatch_services.console.views.profile import Profiled, lines_of, profile
from spanwatch_services.console.views.saved import SavedView
from spanwatch_services.web.guard import Engineer, Operator, Reader

router = APIRouter(prefix="/api/v1/bridges/{bridge}/views", tags=["views"])
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_IMAGE = {"requestBody": {"required": True, "content": {"application/octet-stream": _BINARY}}}


class NewView(Settings):
    name: str
    view: View
    by: str = ""
    replace: bool = False  # a view that has this name


@router.get("/overlay")
def get_overlay(
    bridge: str, view: Annotated[Overlay, Query()], console: Context, _: Reader
) -> Response:
    """The period, each channel's figures as `series`, and the plot as plotly's JSON in `figure`."""
    state = console.state(bridge)
    view = view.following(state.site)
    for name in view.missing(state.site):
        check_channel(state, name)
    found = overlay(console.store, state, view)
    answer = {
        "start": found.start,
        "end": found.end,
        "series": [each.model_dump() for each in found.series],
        "figure": found.figure,
    }
    return Response(str(script_json(answer)), media_type="application/json")


@router.get("/lines")
def get_lines(bridge: str, console: Context, _: Reader) -> dict[str, dict[str, float]]:
    """Each line's channels with their positions."""
    return lines_of(console.state(bridge).site)


@router.get("/profile")
def get_profile(
    bridge: str, view: Annotated[Profile, Query()], console: Context, _: Reader
) -> Profiled:
    """The values along a line at one time, and at an earlier one."""
    return profile(console.store, console.state(bridge), view)


@router.get("/saved")
def list_views(bridge: str, console: Context, _: Reader, kept: Kept) -> list[SavedView]:
    return saved.all_of(kept, console.state(bridge).site)


@router.post("/saved")
def save_view(
    bridge: str, new: NewView, console: Context, caller: Operator, kept: Kept
) -> SavedView:
    """409 if another view has the name, unless `replace` is set."""
    site, by = console.state(bridge).site, signature(caller, new.by, "")
    return saved.save(kept, site, new.name, new.view, by, new.replace)


@router.get("/saved/{view}")
def get_view(bridge: str, view: str, console: Context, _: Reader, kept: Kept) -> SavedView:
    return saved.find(kept, console.state(bridge).site, view)


@router.delete("/saved/{view}", status_code=204)
def delete_view(bridge: str, view: str, console: Context, _: Operator, kept: Kept) -> None:
    saved.delete(kept, console.state(bridge).site, view)


@router.get("/drawings")
def list_drawings(bridge: str, console: Context, _: Reader, kept: Kept) -> list[Drawing]:
    return drawings.all_of(kept, console.state(bridge).site)


@router.post("/drawings", openapi_extra=_IMAGE)
async def add_drawing(
    bridge: str,
    name: str,
    request: Request,
    console: Context,
    caller: Engineer,
    kept: Kept,
    by: str = "",
) -> Drawing:
    """The body is the PNG, JPEG or SVG file itself."""
    site, by, data = console.site(bridge), signature(caller, by, ""), await request.body()
    return await run_in_threadpool(drawings.add, kept, site, name, data, by)


@router.get("/drawings/{drawing}")
def get_drawing(bridge: str, drawing: str, console: Context, _: Reader, kept: Kept) -> Drawing:
    return drawings.find(kept, console.state(bridge).site, drawing)


@router.delete("/drawings/{drawing}", status_code=204)
def delete_drawing(bridge: str, drawing: str, console: Context, _: Engineer, kept: Kept) -> None:
    drawings.delete(kept, console.state(bridge).site, drawing)


@router.patch("/drawings/{drawing}/sensors")
def place_sensors(
    bridge: str,
    drawing: str,
    places: dict[str, Place | None],
    console: Context,
    _: Engineer,
    kept: Kept,
) -> Drawing:
    """By channel; null takes one off. Those that are not named stay where they are."""
    return drawings.place(kept, console.state(bridge).site, drawing, places)


@router.get("/drawings/{drawing}/image")
def get_image(
    bridge: str, drawing: str, console: Context, _: Reader, kept: Kept, v: str = ""
) -> Response:
    """With its checksum as `v`, a browser may keep it for a day."""
    data, media_type, checksum = drawings.image(kept, console.state(bridge).site, drawing)
    headers = {"Content-Security-Policy": images.POLICY}
    headers |= {"Cache-Control": "private, max-age=86400"} if v == checksum else {}
    return Response(data, media_type=media_type, headers=headers)


@router.put("/drawings/{drawing}/image", openapi_extra=_IMAGE)
async def replace_image(
    bridge: str,
    drawing: str,
    request: Request,
    console: Context,
    caller: Engineer,
    kept: Kept,
    by: str = "",
) -> Drawing:
    """A new issue of the drawing. Its sensors stay where they are."""
    site, by, data = console.site(bridge), signature(caller, by, ""), await request.body()
    return await run_in_threadpool(drawings.replace_image, kept, site, drawing, data, by)
