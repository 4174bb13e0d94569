"""The page of a bridge's settings, and the review of changes to them."""

from collections.abc import Sequence
from typing import Annotated, get_args

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from spanwatch.site.changes import Change, settings_of
from spanwatch.site.schema import Kind
from spanwatch_services.console import site_edits
from spanwatch_services.console.context import Console, Context
from spanwatch_services.console.editing import api, forms, grid
from spanwatch_services.console.rendering import bridge_url, render
from spanwatch_services.console.totals import period
from spanwatch_services.web.guard import Caller, Engineer, Reader

router = APIRouter(prefix="/bridges/{bridge}/settings", include_in_schema=False)


class Part(BaseModel):
    """Of the table."""

    tab: grid.Tab = "limits"
    find: str | None = Field(None, max_length=200)
    channel: str | None = None
    page: int = Field(1, ge=1, le=1000)

    def url(self, bridge: str, **changed: object) -> str:
        return bridge_url(bridge, "settings", **self.model_dump(exclude_defaults=True) | changed)


Shown = Annotated[Part, Query()]


@router.get("")
def settings_page(
    bridge: str, part: Shown, request: Request, console: Context, caller: Reader
) -> Response:
    return _table(request, console, caller, bridge, part, {})


@router.post("")
def review_or_save(
    bridge: str,
    part: Shown,
    request: Request,
    console: Context,
    caller: Engineer,
    form: forms.Fields,
) -> Response:
    cells: list[grid.Cell] = []
    try:
        is_reviewed = "cells" in form
        cells += grid.CELLS.validate_json(form["cells"]) if is_reviewed else grid.typed_cells(form)
        if "again" in form:
            return _table(request, console, caller, bridge, part, form, cells)
        grid.check_ticks(form)
        changes = [cell.change() for cell in cells]
        if not is_reviewed:
            proposal = api.Proposal(changes=changes)
            return _review(request, console, caller, bridge, proposal, part, form, cells)
        site_edits.change(console, bridge, changes, signed := forms.signed_in(form), caller)
    except forms.REFUSALS as error:
        return _table(request, console, caller, bridge, part, form, cells, error)
    return forms.confirmed(request, console, caller, bridge, signed, part.url(bridge))


@router.post("/channels")
def add_channel(
    bridge: str, request: Request, console: Context, caller: Engineer, form: forms.Fields
) -> Response:
    name = form.get("name", "").strip()
    new = {key: form.get(key, "").strip() for key in ("kind", "unit", "label")}
    try:
        change = Change(channel=name, key="channel", old=None, new=dict(new))
        site_edits.change(console, bridge, [change], signed := forms.signed_in(form), caller)
    except forms.REFUSALS as error:
        return _table(request, console, caller, bridge, Part(), form, error=error)
    return forms.confirmed(request, console, caller, bridge, signed, Part(channel=name).url(bridge))


def _table(
    request: Request,
    console: Console,
    caller: Caller,
    bridge: str,
    part: Part,
    form: dict[str, str],
    typed: Sequence[grid.Cell] = (),
    error: Exception | None = None,
) -> Response:
    site, state = console.site(bridge), console.state(bridge)
    names, columns = grid.matching(site, part.find or ""), grid.COLUMNS[part.tab]
    if part.channel:
        names = [name for name in names if name == site.renamed.get(part.channel, part.channel)]
    values = {
        name: {key: value for key, value in settings.items() if key in columns}
        for name in names[(part.page - 1) * grid.ROWS :][: grid.ROWS]
        for settings in [settings_of(site.channels[name])]
    }
    texts = {(name, key): grid.text_of(values[name][key]) for name in values for key in columns}
    edited = {(site.renamed.get(c.channel, c.channel), c.key): c.text for c in typed}
    status, message = forms.refusal(error)
    return render(
        request,
        "editing/settings.html",
        caller,
        status,
        title="Settings",
        bridge=state,
        site=site,
        fixed=site_edits.why_fixed(console, bridge),
        error=message,
        form=form,
        part=part,
        tabs=grid.TABS,
        columns=columns,
        kinds=get_args(Kind),
        values=values,
        texts=texts | edited,
        edited=edited,
        ranges=console.store.summary(site, *period(state, None, None)).dropna().to_dict("index"),
        count=len(names),
        page=part.page,
        rows=grid.ROWS,
    )


def _review(
    request: Request,
    console: Console,
    caller: Caller,
    bridge: str,
    proposal: api.Proposal,
    part: Part,
    form: dict[str, str],
    cells: list[grid.Cell],
) -> Response:
    return render(
        request,
        "editing/review.html",
        caller,
        title="Review the changes",
        bridge=console.state(bridge),
        site=console.site(bridge),
        review=api.review(bridge, proposal, console, caller),
        values_of=site_edits.values_of,
        columns=grid.COLUMNS[part.tab],
        cells=grid.CELLS.dump_json(cells).decode(),
        target=part.url(bridge),
        error="",
        form=form,
    )
