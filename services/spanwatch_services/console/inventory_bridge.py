"""One bridge of the inventory: its inspections, its forecast, and their plots."""

from typing import Any

import numpy as np
import pandas as pd
from fastapi import HTTPException
from pydantic import BaseModel

from spanwatch.condition import AS_MAINTAINED, NO_REPAIRS, ConditionModel
from spanwatch.condition.inventory import OVERALL, to_years
from spanwatch.condition.outlook import probabilities
from spanwatch.formats.table import quote
from spanwatch.reports import condition_plots as plots
from spanwatch_services.condition.current import inventory_of
from spanwatch_services.condition.effects import questions_about
from spanwatch_services.condition.history import Inspected, history
from spanwatch_services.condition.ranking import Item, Ranking, today
from spanwatch_services.condition.receipts import Question
from spanwatch_services.console.context import Console


class Forecast(BaseModel):
    """By scenario. States run from the worst; years count from the last inspection."""

    states: list[str]
    years: list[int]
    probabilities: dict[str, list[list[float]]]
    matrices: dict[str, list[list[float]]]  # of one year, from the row's state to the column's
    state: str  # at the last inspection
    condition: str
    chance_poor: float  # as in the plan
    chance_poor_as_maintained: float


class Bridge(BaseModel):
    id: str
    sites: list[str]  # that monitor it
    plan: Item | None
    forecast: Forecast | None
    components: dict[str, Forecast]
    questions: list[Question]
    inspections: list[Inspected]


def describe(console: Console, ranking: Ranking, id: str) -> Bridge:
    conditions, item, forecasts = console.conditions, ranking.item(id), {}
    past = history(conditions.ledger, id, conditions.review.about(id))
    sites = [site for site in console.gateway.sites if ranking.inventory_id(site) == id]
    if not (past or item or sites):
        raise HTTPException(404, f"there is no inspection of {quote(id)}")
    if ranking.plan and item and item.rank and item.inspected:
        model = ranking.plan.model(item.rank)
        years = np.arange(max(today().year - item.inspected.year, 0) + ranking.plan.years + 1)
        forecasts = {name: _forecast(model, name, years) for name in model.outlooks}
    return Bridge(
        id=id,
        sites=sites,
        plan=item,
        forecast=forecasts.pop(OVERALL, None),
        components=forecasts,
        questions=questions_about(conditions.ledger, conditions.settings.rating_scale(), id),
        inspections=past,
    )


def _forecast(model: ConditionModel, component: str, years: np.ndarray) -> Forecast:
    scale, outlook, scenarios = model.scale, model.outlooks[component], (AS_MAINTAINED, NO_REPAIRS)
    chances = {each: model.cumulative(years, each, component)[0] for each in scenarios}
    return Forecast(
        states=list(scale.states),
        years=years.tolist(),
        probabilities={each: probabilities(chances[each]).tolist() for each in scenarios},
        matrices={each: outlook.matrices(each)[0].tolist() for each in scenarios},
        state=scale.states[outlook.level[0]],
        condition=scale.conditions[outlook.level[0]],
        chance_poor=chances[NO_REPAIRS][-1, scale.poor],
        chance_poor_as_maintained=chances[AS_MAINTAINED][-1, scale.poor],
    )


def figures(console: Console, ranking: Ranking, found: Bridge, component: str) -> dict[str, Any]:
    """For its page: of that component, or else of the bridge as a whole."""
    plan, item = ranking.plan, found.plan
    component = component if component in found.components else OVERALL
    forecast = found.components.get(component, found.forecast)
    if not (plan and item and item.rank and item.inspected and forecast):
        return {"figures": None}
    scale, seen = plan.scale, pd.Series([], dtype=int)
    with console.conditions.ledger.reading() as db:
        if inventory := inventory_of(db, scale, [found.id]):
            own = inventory.history(component if component in inventory.ratings else OVERALL)
            seen = pd.Series(own.level, own.time)
    inspected = float(to_years(np.array(item.inspected, "datetime64[D]")))
    years = np.array(forecast.years)
    drawn = plots.bridge_figures(plan.model(item.rank), component, inspected, years, seen)
    matrices = {
        name: pd.DataFrame(matrix, scale.states, scale.states).iloc[::-1, ::-1]
        for name, matrix in forecast.matrices.items()
    }
    return {"figures": drawn, "matrices": matrices, "years": plan.years, "shown": component}
