"""The condition report: the network's outlook, its priorities, and how far to trust them."""

from typing import Any

import numpy as np
import pandas as pd

from spanwatch.condition import AS_MAINTAINED, NO_REPAIRS, ConditionModel, Policy
from spanwatch.condition.findings import WHOLE
from spanwatch.condition.inventory import OVERALL, to_years
from spanwatch.condition.planning import condition_counts
from spanwatch.reports import condition_plots as plots
from spanwatch.reports.page import label, render

MAX_LISTED_BRIDGES = 5_000


def render_report(
    model: ConditionModel,
    ranked: pd.DataFrame,
    mix: pd.DataFrame,
    policy: Policy,
    sources: list[str],
) -> str:
    """`ranked` and `mix` are the results of `plan` and `network_mix` under this policy."""
    scale, now = model.scale, policy.now(model)
    found = {name: table[table["component"] == OVERALL] for name, table in model.findings.items()}
    counts = condition_counts(mix, scale)
    listed = ranked.head(MAX_LISTED_BRIDGES)
    names = model.bridges.set_index("bridge").get("name", pd.Series()).dropna().to_dict()
    listed = listed.assign(
        name=listed["bridge"].astype(object).map(lambda bridge: names.get(bridge, ""))
    )
    rates = found["rates"][found["rates"]["by"] == WHOLE]
    figures = {
        scenario: plots.condition_mix(pd.DataFrame(counts.xs((OVERALL, scenario))))
        for scenario in (AS_MAINTAINED, NO_REPAIRS)
    }
    return render(
        "condition.html",
        "Bridge condition forecast",
        model=model,
        scale=scale,
        policy=policy,
        sources=sources,
        now=now,
        end=now.year + policy.years,
        ranked=ranked,
        listed=listed,
        counts=counts,
        found=found,
        rates=rates,
        due=int((ranked["inspect_by"] <= now + pd.DateOffset(years=1)).sum()),
        has_stakes=ranked["consequence"].nunique() > 1,
        matrices=_matrices(found["matrices"], model),
        mix_figures=figures,
        plots=plots,
        details=_bridge_details(model, listed["bridge"], now.year + policy.years),
    )


def _shown_levels(model: ConditionModel) -> np.ndarray:
    """From the best state that was seen to the worst, and at least to Poor."""
    seen = model.past["level"]
    return np.arange(seen.max(), min(seen.min(), model.scale.poor) - 1, -1)


def _matrices(table: pd.DataFrame, model: ConditionModel) -> dict[str, pd.DataFrame]:
    states = model.scale.labels[_shown_levels(model)]
    by_model = table.set_index(["from_state", "to_state"]).groupby("model", sort=False)
    return {str(name): rows["probability"].unstack().loc[states, states] for name, rows in by_model}


def _bridge_details(model: ConditionModel, bridges: pd.Series, end: int) -> dict[str, Any]:
    """What the page needs to draw any listed bridge, in the list's order. Chances are per mille."""
    shown = _shown_levels(model)
    part, scale = model.select(bridges), model.scale
    inspected = part.bridges["date"].dt.year.to_numpy()
    spans = np.clip(end - inspected, 1, 100)
    years = np.arange(spans.max(initial=1) + 1)
    exact = plots.bridge_curves(part, OVERALL, years)
    units = {"mean": 100, "meanUnrepaired": 100, "poor": 1000, "poorUnrepaired": 1000}
    curves = {name: (curve * units.get(name, 1)).round() for name, curve in exact.items()}
    matrices = (1000 * part.outlooks[OVERALL].matrices(AS_MAINTAINED)[:, shown][..., shown]).round()
    starts = np.searchsorted(part.past["position"], np.arange(1, len(part.bridges)))
    times = np.split(to_years(part.past["date"].to_numpy()).round(2), starts)
    seen = np.split(part.past["level"].to_numpy(), starts)
    details = [
        {name: curve[at, : spans[at] + 1].astype(int) for name, curve in curves.items()}
        | {"times": times[at], "levels": seen[at], "matrix": matrices[at].astype(int)}
        for at in pd.Index(part.bridges["bridge"]).get_indexer(pd.Index(bridges))
    ]
    return {"bridges": details, "ticks": [label(state) for state in scale.states]}
