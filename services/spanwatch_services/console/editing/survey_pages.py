"""The page on which readings are typed in."""

from fastapi import APIRouter, Request, Response

from spanwatch_services.console.context import Console, Context
from spanwatch_services.console.editing import forms, grid, surveys
from spanwatch_services.console.rendering import bridge_url, render
from spanwatch_services.web.guard import Caller, Operator

router = APIRouter(prefix="/bridges/{bridge}/survey", include_in_schema=False)
MOST_SHOWN = 500  # channels


@router.get("")
def survey_page(
    bridge: str, request: Request, console: Context, caller: Operator, find: str = ""
) -> Response:
    return _page(request, console, caller, bridge, find, {})


@router.post("")
def enter_survey(
    bridge: str,
    request: Request,
    console: Context,
    caller: Operator,
    form: forms.Fields,
    find: str = "",
) -> Response:
    try:
        fields = dict(forms.signed_in(form)) | {"time": form.get("time")}
        fields |= {key: _numbers(form, f"{key}.") for key in ("values", "replaces")}
        zone = console.site(bridge).bridge.zone
        survey = surveys.Survey.model_validate(fields, context={"zone": zone})
        surveys.enter(console, bridge, survey, caller)
    except forms.REFUSALS as error:
        return _page(request, console, caller, bridge, find, form, error)
    back = bridge_url(bridge, "survey", find=find or None)
    return forms.confirmed(request, console, caller, bridge, survey, back)


def _numbers(form: dict[str, str], prefix: str) -> dict[str, float]:
    texts = {key.removeprefix(prefix): form[key] for key in form if key.startswith(prefix)}
    return {name: forms.number(text, name) for name, text in texts.items() if text.strip()}


def _page(
    request: Request,
    console: Console,
    caller: Caller,
    bridge: str,
    find: str,
    form: dict[str, str],
    error: Exception | None = None,
) -> Response:
    site = console.site(bridge)
    names = [name for name in grid.matching(site, find[:200]) if name in site.measured]
    status, message = forms.refusal(error)
    return render(
        request,
        "editing/survey.html",
        caller,
        status,
        title="Enter a survey",
        bridge=console.state(bridge),
        site=site,
        names=names[:MOST_SHOWN],
        more=len(names[MOST_SHOWN:]),
        find=find,
        stored=error.stored if isinstance(error, surveys.Occupied) else {},
        error=message,
        form=form,
    )
