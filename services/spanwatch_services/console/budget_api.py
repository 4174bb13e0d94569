"""The JSON API of the budget. `docs/budget.md` describes it."""

from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel

from spanwatch.condition.budget.results import Summary
from spanwatch_services.condition.budget_store import Asked, Attempt, BudgetRequest, Job
from spanwatch_services.console.condition_api import Limit, Offset, Words
from spanwatch_services.console.context import Context, signature
from spanwatch_services.web.guard import Operator, Reader

router = APIRouter(prefix="/api/v1/budget", tags=["budget"])
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
Year = Annotated[int | None, Query(ge=0, le=9999)]


class BudgetStatus(BaseModel):
    state: Literal["none", "no forecast", "planning", "failed", "current"]
    error: str | None
    asked: Asked | None  # the budget in force
    planned: Attempt | None  # and `summary`: the last good programme, perhaps of an earlier budget
    summary: Summary | None


class Programme(BaseModel):
    total: int
    jobs: list[Job]


@router.get("")
def status(console: Context, _: Reader) -> BudgetStatus:
    budgets = console.conditions.budgets
    # In this order, so that `current` never comes with an earlier summary.
    asked = budgets.store.asked(budgets.store.last_request())
    wanted, last = budgets.wanted(), budgets.store.last_attempt()
    planned, summary = budgets.store.last_good()
    found = BudgetStatus(
        state="planning", error=None, asked=asked, planned=planned, summary=summary
    )
    if wanted is None:
        found.state = "no forecast" if asked else "none"
    elif last and last.basis == wanted:
        found.state, found.error = "failed" if last.error else "current", last.error
    return found


@router.put("", status_code=202)
def ask(request: BudgetRequest, console: Context, caller: Operator, by: str = "") -> BudgetStatus:
    """Replace the budget. Its programme is made in the background."""
    console.conditions.budgets.ask(request, signature(caller, by, ""))
    return status(console, caller)


@router.get("/programme")
def programme(
    console: Context,
    _: Reader,
    year: Year = None,
    q: Words = "",
    offset: Offset = 0,
    limit: Limit = 100,
) -> Programme:
    """The jobs of the last good programme. `q` searches ids, names and treatments."""
    total, jobs = console.conditions.budgets.store.jobs(year, q, offset, limit)
    return Programme(total=total, jobs=jobs)


@router.get("/budget.xlsx", response_class=Response)
def workbook(console: Context, _: Reader) -> Response:
    if (content := console.conditions.budgets.store.workbook()) is None:
        raise HTTPException(404, "no programme has been made yet")
    return Response(content, 200, attachment("budget.xlsx"), XLSX)


def attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}
