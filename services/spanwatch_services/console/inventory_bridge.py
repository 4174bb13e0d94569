"""One bridge of the inventory: its inspections, its forecast, and their plots."""

from typing import Any

import numpy as np
import pandas as pd
from fastapi import HTTPException
from pydantic import BaseModel

from spanwatch.condition import AS_MAINTAINED, NO_REPAIRS
from spanwatch.condition.inventory import to_years
from spanwatch.condition.outlook import probabilities
from spanwatch.formats.table import quote
from spanwatch.reports import condition_plots as plots
from spanwatch_services.condition.history import Inspected, history
from spanwatch_services.condition.ranking import Item, today
from spanwatch_services.console.context import Console


class Forecast(BaseModel):
    """By scenario. States run from the worst; years count from the last inspection."""

    states: list[str]
    years: list[int]
    probabilities: dict[str, list[list[float]]]
    matrices: dict[str, list[list[float]]]  # of one year, from the row's state to the column's


class Bridge(BaseModel):
    id: str
    sites: list[str]  # that monitor it
    plan: Item | None
    forecast: Forecast | None
    inspections: list[Inspected]


def describe(console: Console, id: str) -> Bridge:
    conditions, forecast = console.conditions, None
    past = history(conditions.ledger, id, conditions.review.about(id))
    with conditions.ranking() as ranking:
        item, plan = ranking.item(id), ranking.plan
        sites = [site for site in console.gateway.sites if ranking.inventory_id(site) == id]
        if plan and item and item.rank and item.inspected:
            outlook, scenarios = plan.outlook(item.rank), (AS_MAINTAINED, NO_REPAIRS)
            years = np.arange(max(today().year - item.inspected.year, 0) + plan.years + 1)
            chances = {each: probabilities(outlook.cumulative(years, each)) for each in scenarios}
            forecast = Forecast(
                states=list(plan.scale.states),
                years=years.tolist(),
                probabilities={each: chances[each][0].tolist() for each in scenarios},
                matrices={each: outlook.matrices(each)[0].tolist() for each in scenarios},
            )
    if not (past or item or sites):
        raise HTTPException(404, f"there is no inspection of {quote(id)}")
    return Bridge(id=id, sites=sites, plan=item, forecast=forecast, inspections=past)


def figures(console: Console, found: Bridge) -> dict[str, Any]:
    """For its page."""
    with console.conditions.ranking() as ranking:
        plan, item = ranking.plan, ranking.item(found.id)
        if not (plan and item and item.rank and item.inspected and found.forecast):
            return {"figures": None}
        outlook = plan.outlook(item.rank)
    scale, standing = plan.scale, [each for each in found.inspections if each.ratings]
    ratings = pd.DataFrame([each.ratings for each in standing])
    values = np.fmin.reduce(
        [np.full(len(standing), np.nan), *(scale.read(ratings[n])[0] for n in ratings)]
    )
    times = to_years(np.array([item.inspected, *(each.date for each in standing)], "datetime64[D]"))
    seen = pd.Series(values, times[1:]).dropna()
    seen = pd.Series(scale.levels(seen.to_numpy()), seen.index)
    years = np.array(found.forecast.years)
    matrices = {
        name: pd.DataFrame(matrix, scale.states, scale.states).iloc[::-1, ::-1]
        for name, matrix in found.forecast.matrices.items()
    }
    drawn = plots.bridge_figures(outlook, scale, times[0], years, seen)
    return {"figures": drawn, "matrices": matrices, "years": plan.years}
