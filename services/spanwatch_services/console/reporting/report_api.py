"""The JSON API of a period's report. `docs/reports.md` describes it."""

from datetime import UTC, date, datetime
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Response
from pydantic import Field

from spanwatch.common.settings import Settings
from spanwatch_services.console.budget_api import attachment
from spanwatch_services.console.context import Context, signature
from spanwatch_services.console.reporting.documents import report_file
from spanwatch_services.console.reporting.report import Report, compile_report
from spanwatch_services.runtime.days import Days
from spanwatch_services.store import comments
from spanwatch_services.store.comments import Comment
from spanwatch_services.web.guard import Engineer, Reader

router = APIRouter(prefix="/api/v1/bridges/{bridge}", tags=["reports"])
MAX_COMMENT = 10_000  # characters


class NewComment(Settings):
    text: str = Field(max_length=MAX_COMMENT)  # empty to take the comment away
    replaces: int = Field(default=0, ge=0, lt=2**31)  # the version that its author saw; 0 for none
    by: str = ""


def _days(
    bridge: str, console: Context, _: Reader, first: date | None = None, last: date | None = None
) -> Days:
    return Days.chosen(console.state(bridge), first, last)


Period = Annotated[Days, Depends(_days)]


@router.get("/report")
def report(bridge: str, days: Period, console: Context) -> Report:
    """As things stood at the end of the day `last`, on the site's calendar."""
    return compile_report(console.store, console.state(bridge), days)


@router.get("/report.html", response_class=Response)
def report_as_file(bridge: str, days: Period, console: Context) -> Response:
    """The report with its plots, as one file that needs no network."""
    store, state = console.store, console.state(bridge)
    name, text = report_file(store, state, compile_report(store, state, days), console.url)
    return Response(text, 200, attachment(name), "text/html")


@router.get("/report/comments")
def comment_versions(bridge: str, days: Period, console: Context) -> list[Comment]:
    """Every version of the comment on exactly these days, the newest first."""
    return comments.versions(console.store.database, bridge, days)


@router.post("/report/comments")
def comment(
    bridge: str, new: NewComment, days: Period, console: Context, caller: Engineer
) -> Comment:
    """409 unless it `replaces` the newest version, so that no one's words are lost unseen."""
    by, text = signature(caller, new.by, ""), new.text.replace("\r\n", "\n").strip()
    given = Comment(version=new.replaces + 1, time=datetime.now(UTC), by=by, text=text)
    newest = comments.add(console.store.database, bridge, days, given)
    if newest.text != text:
        raise HTTPException(409, f"{newest.by} has written version {newest.version} meanwhile")
    return newest
