"""The budget report, and what the console shares with it."""

from typing import Any

from spanwatch.condition.budget.results import Outcome, Study, Summary
from spanwatch.condition.budget.wording import findings, measure, money
from spanwatch.reports.page import BLUE, INK, MUTED, RED, SERIES, Figure, label, render

MAX_LISTED_JOBS = 500  # in a year


def render_budget(study: Study) -> str:
    by_year = {
        year: rows.head(MAX_LISTED_JOBS).to_dict("records")
        for year, rows in study.programme.groupby("year")
    }
    return render("budget.html", "What the budget buys", jobs=by_year, **describe(study.summary))


def describe(summary: Summary) -> dict[str, Any]:
    """What `budget_parts.html` needs."""
    return {
        "summary": summary,
        "findings": findings(summary),
        "measure": measure(summary),
        "money": money,
        "poor_figure": _poor_by_year(summary),
        "risk_figure": _risk_by_budget(summary),
    }


def _poor_by_year(summary: Summary) -> Figure:
    years = [summary.planned.years[0].year - 1, *(each.year for each in summary.planned.years)]

    def trace(name: str, outcome: Outcome, **line: object) -> Figure:
        shares = [summary.poor_share_now, *(each.poor_share for each in outcome.years)]
        return {"name": name, "x": years, "y": shares, "mode": "lines", "line": line}

    traces = [trace("No new work", summary.idle, color=RED, width=1.5)]
    colours = [colour for colour in SERIES if colour not in (BLUE, RED, MUTED)] * 2
    for outcome in summary.compared:
        is_planned = outcome.amount == summary.planned.amount
        line = (
            {"color": BLUE, "width": 3.5} if is_planned else {"color": colours.pop(0), "width": 1.5}
        )
        traces.append(trace(money(outcome.amount), outcome, **line))
    traces.append(trace("Worst first", summary.worst_first, color=BLUE, width=1.5, dash="dash"))
    if held := summary.target:
        span = sorted({min(held.by, years[-2]), years[-1]})
        aim = {"name": "Target", "x": span, "y": [held.share] * 2, "hoverinfo": "skip"}
        traces.append(aim | {"mode": "lines", "line": {"color": INK, "width": 1.5, "dash": "dot"}})
    share = {
        "title": {"text": label(f"Poor, of {measure(summary)}")},
        "rangemode": "tozero",
        "tickformat": ".1~%",
    }
    across = {"tickformat": "d", "dtick": max(len(years) // 5, 1)}
    return {"data": traces, "layout": {"hovermode": "x unified", "xaxis": across, "yaxis": share}}


def _risk_by_budget(summary: Summary) -> Figure:
    def trace(name: str, outcomes: list[Outcome], **look: object) -> Figure:
        amounts, removed = [each.amount for each in outcomes], list(map(summary.removed, outcomes))
        return {"name": name, "x": amounts, "y": removed, **look}

    traces = [
        trace("Least risk", summary.compared, mode="lines+markers", line={"color": BLUE}),
        trace("Worst first", [summary.worst_first], mode="markers", marker={"color": MUTED}),
    ]
    across = {"title": {"text": "Budget a year"}, "rangemode": "tozero"}
    up = {"title": {"text": "Risk removed"}, "tickformat": ".0%", "rangemode": "tozero"}
    return {"data": traces, "layout": {"xaxis": across, "yaxis": up | {"hoverformat": ".1%"}}}
