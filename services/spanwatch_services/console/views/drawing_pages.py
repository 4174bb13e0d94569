"""The page of a drawing, and its forms."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.datastructures import UploadFile

from spanwatch.common.errors import InputError
from spanwatch_services.console.context import Context, signature
from spanwatch_services.console.rendering import bridge_url, render
from spanwatch_services.console.status import bridge_status
from spanwatch_services.console.views import drawings, images
from spanwatch_services.console.views.database import Kept
from spanwatch_services.console.views.drawings import Place
from spanwatch_services.console.views.markers import spots
from spanwatch_services.web.guard import Caller, Engineer, Reader

router = APIRouter(prefix="/bridges/{bridge}/views/drawings", include_in_schema=False)
Percent = Annotated[float | None, Form(ge=0, le=100)]


@router.get("")
def drawing_page(
    bridge: str,
    request: Request,
    console: Context,
    caller: Reader,
    kept: Kept,
    id: str | None = None,
    placing: str | None = None,
) -> Response:
    """With `placing`, an engineer gets the tools to place that channel; if empty, any."""
    state = console.state(bridge)
    site, channels = state.site, bridge_status(console, state).channels
    every = drawings.all_of(kept, site)
    drawing = drawings.find(kept, site, id) if id else next(iter(every), None)
    return render(
        request,
        "views/drawing.html",
        caller,
        title="Drawings",
        bridge=state,
        drawings=every,
        drawing=drawing,
        spots=spots(drawing, channels) if drawing else [],
        channels=channels,
        placing=placing if caller.may_edit else None,
        may_edit=caller.may_edit,
        limits=images,
    )


@router.post("")
async def add_drawing(
    bridge: str, request: Request, console: Context, caller: Engineer, kept: Kept
) -> Response:
    site, (name, data, by) = console.site(bridge), await _upload(request, caller)
    added = await run_in_threadpool(drawings.add, kept, site, name, data, by)
    return _show(bridge, added.id, placing="")


@router.post("/{drawing}/image")
async def replace_image(
    bridge: str, drawing: str, request: Request, console: Context, caller: Engineer, kept: Kept
) -> Response:
    site, (_, data, by) = console.site(bridge), await _upload(request, caller)
    await run_in_threadpool(drawings.replace_image, kept, site, drawing, data, by)
    return _show(bridge, drawing)


@router.post("/{drawing}/sensors")
def place_sensor(
    bridge: str,
    drawing: str,
    console: Context,
    _: Engineer,
    kept: Kept,
    channel: Annotated[str, Form()],
    x: Percent = None,
    y: Percent = None,
    remove: Annotated[bool, Form()] = False,
) -> Response:
    place = None if remove or x is None or y is None else Place(x=x, y=y)
    if not (place or remove):
        raise InputError("give both how far across and how far down the sensor is")
    drawings.place(kept, console.state(bridge).site, drawing, {channel: place})
    return _show(bridge, drawing, placing=channel)


@router.post("/{drawing}/delete")
def delete_drawing(
    bridge: str, drawing: str, console: Context, _: Engineer, kept: Kept
) -> Response:
    drawings.delete(kept, console.state(bridge).site, drawing)
    return _show(bridge, None)


async def _upload(request: Request, caller: Caller) -> tuple[str, bytes, str]:
    """Its name, its content and who sent it."""
    async with request.form(max_files=1, max_fields=10) as form:
        if not isinstance(file := form.get("image"), UploadFile):
            raise InputError("image: choose a file")
        by = signature(caller, str(form.get("by", "")), "")
        return str(form.get("name", "")), await file.read(), by


def _show(bridge: str, drawing: str | None, placing: str | None = None) -> Response:
    return RedirectResponse(bridge_url(bridge, "views/drawings", id=drawing, placing=placing), 303)
