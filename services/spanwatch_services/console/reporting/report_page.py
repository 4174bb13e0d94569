"""The page of a period's report, with the forms for its comment and for mailing it."""

from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Form, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from spanwatch_services.console.context import Console, Context
from spanwatch_services.console.rendering import render
from spanwatch_services.console.reporting import mail_api, report_api
from spanwatch_services.console.reporting.documents import contents, report_url
from spanwatch_services.console.reporting.mail_api import SendNow
from spanwatch_services.console.reporting.report import compile_report
from spanwatch_services.console.reporting.report_api import MAX_COMMENT, NewComment, Period
from spanwatch_services.runtime.bridge_state import BridgeState
from spanwatch_services.runtime.days import ONE_DAY, Days
from spanwatch_services.store import comments
from spanwatch_services.web.guard import Caller, Engineer, Reader

router = APIRouter(prefix="/bridges/{bridge}/report", include_in_schema=False)
COMMENTED_LISTED, MAILS_LISTED = 12, 12


@router.get("")
def report_page(
    bridge: str, days: Period, request: Request, console: Context, caller: Reader
) -> Response:
    return _page(request, console, caller, console.state(bridge), days)


@router.post("/comments")
def comment_form(
    bridge: str,
    days: Period,
    request: Request,
    console: Context,
    caller: Engineer,
    text: Annotated[str, Form()] = "",
    replaces: Annotated[int, Form(ge=0, lt=2**31)] = 0,
    by: Annotated[str, Form()] = "",
) -> Response:
    """A comment that is refused comes back in its form, so that it need not be typed again."""
    text, state = text.replace("\r\n", "\n"), console.state(bridge)
    if len(text) > MAX_COMMENT:
        refusal = f"it may have at most {MAX_COMMENT:,} characters"
        return _page(request, console, caller, state, days, 422, draft=text, refusal=refusal)
    try:
        new = NewComment(text=text, replaces=replaces, by=by)
        report_api.comment(bridge, new, days, console, caller)
    except HTTPException as error:
        refusal = f"{error.detail}. Read that above, and save again to replace it"
        return _page(request, console, caller, state, days, 409, draft=text, refusal=refusal)
    return RedirectResponse(report_url(bridge, days), 303)


@router.post("/mail")
def mail_form(
    bridge: str,
    days: Period,
    console: Context,
    caller: Engineer,
    schedule: Annotated[str, Form()],
    id: Annotated[str, Form(max_length=64)],
    by: Annotated[str, Form()] = "",
) -> Response:
    asked = SendNow(
        schedule=schedule, bridge=bridge, first=days.first, last=days.last, by=by, id=id
    )
    mail_api.send_now(asked, console, caller)
    return RedirectResponse(f"{report_url(bridge, days)}&mailed=1", 303)


def _page(
    request: Request,
    console: Console,
    caller: Caller,
    state: BridgeState,
    days: Days,
    status: int = 200,
    **form: Any,
) -> Response:
    store = console.store
    return render(
        request,
        "reporting/page.html",
        caller,
        status,
        title=state.name,
        **contents(store, state, compile_report(store, state, days)),
        origin="",
        report_url=report_url,
        usual=_usual_periods(state),
        commented=comments.commented(store.database, state.id, COMMENTED_LISTED),
        versions=comments.versions(store.database, state.id, days),
        post=mail_api.post(console, caller, state.id, MAILS_LISTED),
        is_mailed="mailed" in request.query_params,
        longest=MAX_COMMENT,
        **{"draft": None, "refusal": ""} | form,
    )


def _usual_periods(state: BridgeState) -> dict[str, Days]:
    """Counted back from the latest results, which in a history may be years ago."""
    day = (state.last_step or datetime.now(UTC)).astimezone(state.site.bridge.zone).date()
    month = Days.around(day, "month")
    before = Days.around(month.first - ONE_DAY, "month")
    week = Days.around(day - 7 * ONE_DAY, "week")
    year = Days.around(before.first, "year")
    words = f"Week of {week.first.day} {week.first:%B}"
    return {words: week, str(month): month, str(before): before, str(year.first.year): year}
