"""The page on which a gauge is replaced, renamed or retired."""

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import JsonValue

from spanwatch.common.errors import InputError
from spanwatch.formats.table import quote
from spanwatch.site.changes import Change, settings_of, shown
from spanwatch.site.schema import Site
from spanwatch_services.console import site_edits
from spanwatch_services.console.context import Console, Context, signature
from spanwatch_services.console.editing import forms
from spanwatch_services.console.rendering import bridge_url, render
from spanwatch_services.web.guard import Caller, Engineer, Reader

router = APIRouter(prefix="/bridges/{bridge}/gauge", include_in_schema=False)


@router.get("")
def gauge_page(
    bridge: str, name: str, request: Request, console: Context, caller: Reader
) -> Response:
    return _page(request, console, caller, bridge, name, {})


@router.post("")
def change_gauge(
    bridge: str, name: str, request: Request, console: Context, caller: Engineer, form: forms.Fields
) -> Response:
    try:
        signed = forms.signed_in(form)
        by = signature(caller, signed.by, signed.note)
        site_edits.change(
            console, bridge, [_change(console.site(bridge), name, form, by)], signed, caller
        )
    except forms.REFUSALS as error:
        return _page(request, console, caller, bridge, name, form, error)
    back = bridge_url(bridge, "gauge", name=_present_name(console.site(bridge), name))
    return forms.confirmed(request, console, caller, bridge, signed, back)


def _change(site: Site, name: str, form: dict[str, str], by: str) -> Change:
    match form.get("action"):
        case "replace":
            entry: dict[str, JsonValue] = {"from": form.get("from"), "by": by}
            entry |= {key: forms.number(form.get(key, ""), key) for key in ("scale", "offset")}
            entry["note"] = form.get("note", "")
            return Change(channel=name, key="calibration", old=None, new=entry)
        case "rename":
            return Change(channel=name, key="name", old=name, new=form.get("to", "").strip())
        case "forget":
            former = site.channels[_present_name(site, name)].formerly
            rest = [each for each in former if each != form.get("former")]
            return Change(channel=name, key="formerly", old=list(former) or None, new=list(rest))
        case "retire" | "restore":
            since = form.get("from", "") if form["action"] == "retire" else None
            return Change(channel=name, key="retired", old=form.get("retired") or None, new=since)
    raise InputError("action: use replace, rename, forget, retire or restore")


def _present_name(site: Site, name: str) -> str:
    if (name := site.renamed.get(name, name)) not in site.channels:
        raise HTTPException(404, f"{site.bridge.id} has no channel {quote(name)}")
    return name


def _page(
    request: Request,
    console: Console,
    caller: Caller,
    bridge: str,
    name: str,
    form: dict[str, str],
    error: Exception | None = None,
) -> Response:
    site = console.site(bridge)
    channel = site.channels[name := _present_name(site, name)]
    entries = sorted(channel.calibrations, key=lambda each: each.since)
    factors = [(channel.scale, channel.offset), *(each[1:] for each in channel.dated_factors)]
    status, message = forms.refusal(error)
    return render(
        request,
        "editing/gauge.html",
        caller,
        status,
        title=site.label(name),
        bridge=console.state(bridge),
        site=site,
        name=name,
        channel=channel,
        calibrations=[
            (entry, shown(scale), shown(offset))
            for entry, (scale, offset) in zip([None, *entries], factors, strict=True)
        ],
        retired=settings_of(channel)["retired"] or "",
        users=[each for each, inputs in site.rests_on.items() if name in inputs and each != name],
        fixed=site_edits.why_fixed(console, bridge),
        error=message,
        form=form,
    )
