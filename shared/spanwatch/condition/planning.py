"""What the forecasts mean for an owner: risk, service life, cost and when to inspect."""

from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np
import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.condition.inventory import INTERVAL, OVERALL
from spanwatch.condition.model import ConditionModel
from spanwatch.condition.outlook import AS_MAINTAINED, NO_REPAIRS, Scenario, probabilities
from spanwatch.condition.policy import MAX_INTERVAL_MONTHS, Policy
from spanwatch.condition.scales import CONDITIONS, Scale
from spanwatch.formats.table import listing, quote

MAX_LIFE_YEARS = 100
_LIFE_GRID = np.array([*range(11), 12, 15, 20, 25, 30, 35, 40, 50, 60, 80, MAX_LIFE_YEARS], float)
_SHORTEST_MONTHS = 6
OVERDUE, LIKELY_RETIRED = "overdue", "likely retired"
SEVERITY_STEP = 2.0  # each state below the best Poor one counts so many times the one above it
CRITICAL_STEPS = 2  # so far below it, as NBI 2 is, no consequence is small enough to wait
_LAPSED = pd.DateOffset(years=3)  # past its legal date, while the others were still inspected
_NBI_SERIOUS, _NBI_SERIOUS_MONTHS = 3, 12  # 23 CFR 650.311


def plan(
    model: ConditionModel, policy: Policy | None = None, urgent: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """A row for each bridge in service, the riskiest first.

    `urgent` gives a reason, such as an open structural alert, for each bridge that must be
    inspected now. These go to the top, above those in a critical state. Bridges that are likely
    retired go to the end.
    """
    policy = policy or Policy()
    now = policy.now(model)
    rows = pd.concat(
        [_plan_batch(part, policy, now) for part in model.batches()], ignore_index=True
    )
    in_service = _in_service(model, policy, now)
    for name in ("consequence", "cost"):
        if isinstance(column := getattr(policy, name), str) and rows[name].isna().all():
            raise InputError(f"column {quote(column)} holds no numbers for the {name}")
    # An unknown consequence must not hide a bridge at the bottom of the list.
    consequence = rows["consequence"].fillna(rows["consequence"].median())
    rows["risk"] = rows["chance_poor"] * rows["severity"] * consequence

    reason = rows["bridge"].map(dict(urgent or {}))
    rows["urgent"] = reason.notna()
    rows["overdue"] = rows["legal_date"] < now
    # Not from today, or every bridge of an old file would have lapsed.
    lately = rows["inspected"].sort_values().iloc[3 * len(rows) // 4]
    lapsed = rows["legal_date"] < min(lately, now) - _LAPSED
    rows["likely_retired"] = lapsed & ~rows["urgent"] & (policy.retired_after is None)
    causes = {"overdue": OVERDUE, "likely_retired": LIKELY_RETIRED, "urgent": reason}
    for column, cause in causes.items():  # the last that applies
        rows["reason"] = rows["reason"].mask(rows[column], cause)
    rows["inspect_by"] = rows["inspect_by"].mask(rows["urgent"] & (rows["inspect_by"] > now), now)
    rows["critical"] = rows["level"] <= model.scale.poor - CRITICAL_STEPS
    rising = {"urgent": False, "likely_retired": True, "critical": False, "risk": False}
    rising |= {"level": True, "life_median": True}
    rows = rows[in_service | rows["urgent"]].sort_values([*rising], ascending=[*rising.values()])
    rows.insert(0, "rank", np.arange(len(rows)) + 1)
    rows["severity"] = rows.pop("severity")  # last, for programs that read columns by place
    return rows.drop(columns=["level", "critical"]).reset_index(drop=True)


def network_mix(
    model: ConditionModel, policy: Policy | None = None, components: Sequence[str] = ()
) -> pd.DataFrame:
    """The expected number of bridges in each state: component, scenario, year, state, bridges."""
    policy = policy or Policy()
    now, states = policy.now(model), model.scale.labels
    years = np.arange(policy.years + 1)
    totals: dict[tuple[str, str], np.ndarray] = {}
    for part in model.batches():
        in_service = _in_service(part, policy, now)
        for component in components or part.outlooks:
            outlook = part.outlooks[component]
            for scenario in get_args(Scenario):
                chances = from_now(part, now, policy.years, scenario, component)
                total = probabilities(chances[in_service[outlook.bridge]]).sum(0, dtype=float)
                totals[component, scenario] = totals.get((component, scenario), 0) + total
    index = pd.MultiIndex.from_product([list(now.year + years), list(states)])
    tables = {key: pd.Series(total.ravel(), index) for key, total in totals.items()}
    names = ["component", "scenario", "year", "state"]
    return pd.concat(tables, names=names).rename("bridges").reset_index()


def condition_counts(mix: pd.DataFrame, scale: Scale) -> pd.DataFrame:
    """Bridges by component, scenario and year, in columns Poor, Fair and Good."""
    condition = mix["state"].map(dict(zip(scale.labels, scale.conditions, strict=True)))
    by = [mix["component"], mix["scenario"], mix["year"], condition]
    counts = mix["bridges"].groupby(by).sum().unstack()
    return counts.reindex(columns=list(CONDITIONS), fill_value=0)


def _plan_batch(model: ConditionModel, policy: Policy, now: pd.Timestamp) -> pd.DataFrame:
    scale, outlook = model.scale, model.outlooks[OVERALL]
    unrepaired = from_now(model, now, policy.years, NO_REPAIRS)
    poor = unrepaired[..., scale.poor]
    maintained = from_now(model, now, policy.years, AS_MAINTAINED)
    life_curve = model.cumulative(_LIFE_GRID, NO_REPAIRS)[..., scale.poor]
    elapsed = _years_since(model, now)
    life = {
        name: (_first_reaching(life_curve, _LIFE_GRID, share) - elapsed).clip(0)
        for name, share in {"life_low": 0.1, "life_median": 0.5, "life_high": 0.9}.items()
    }
    cost = bridge_amounts(model, policy.cost, np.nan)
    consequence = policy.cost if policy.consequence is None else policy.consequence
    return pd.DataFrame(
        {
            "bridge": model.bridges["bridge"],
            "inspected": model.bridges["date"],
            "state": scale.labels[outlook.level],
            "condition": scale.conditions[outlook.level],
            "level": outlook.level,
            "pace": outlook.pace,
            "chance_poor": poor[:, -1].astype(float),
            "chance_poor_as_maintained": maintained[:, -1, scale.poor].astype(float),
            **life,
            "consequence": bridge_amounts(model, consequence, 1.0),
            "cost": cost,
            "expected_cost": _expected_cost(model, policy, cost, poor, maintained),
            **_inspection_dates(model, policy),
            "severity": _severity(unrepaired[:, -1], scale),
        }
    )


def _severity(cumulative: np.ndarray, scale: Scale) -> np.ndarray:
    """How bad each bridge would be if it were Poor: 1 in the best Poor state, 2 in the next."""
    chances = probabilities(cumulative)[:, : scale.poor + 1].astype(float)
    chances[:, -1] += 1e-6  # for a bridge that has no chance of it
    return chances @ SEVERITY_STEP ** np.arange(scale.poor, -1, -1) / chances.sum(1)


def _expected_cost(
    model: ConditionModel, policy: Policy, cost: np.ndarray, poor: np.ndarray, mix: np.ndarray
) -> np.ndarray:
    """The work on first becoming Poor, plus each coming year's cost of its state, discounted."""
    discount = (1 + policy.discount_rate) ** -np.arange(policy.years + 1.0)
    work = cost * (np.diff(poor, prepend=0) @ discount)
    if not policy.state_costs:
        return work
    if unknown := [state for state in policy.state_costs if state not in model.scale.states]:
        raise InputError(f"costs: the scale {model.scale.name} has no state {listing(unknown)}")
    yearly = np.array([policy.state_costs.get(state, 0.0) for state in model.scale.states])
    return probabilities(mix[:, 1:]) @ yearly @ discount[1:] + (0 if policy.cost is None else work)


def _inspection_dates(model: ConditionModel, policy: Policy) -> dict[str, np.ndarray]:
    """The legal date, or sooner if a fall to Poor (or further, once there) is likely by then."""
    scale, level = model.scale, model.outlooks[OVERALL].level
    is_serious = (level <= _NBI_SERIOUS) & (scale.name == "nbi")
    for_state = np.where(is_serious, _NBI_SERIOUS_MONTHS, MAX_INTERVAL_MONTHS)
    usual = np.minimum(policy.interval_months or scale.interval_months, for_state)
    own = np.minimum(_own_intervals(model), policy.interval_months or np.inf)
    legal = np.where(np.isnan(own), usual, own).astype(int)

    years = np.arange(legal.max() // 12 + 2.0)
    watched = np.minimum(level - 1, scale.poor).clip(0)
    fallen = model.cumulative(years, NO_REPAIRS)[np.arange(len(level)), :, watched]
    by_risk = np.floor(12 * _first_reaching(fallen, years, policy.tolerance)).clip(_SHORTEST_MONTHS)
    months = np.minimum.reduce([legal, by_risk, for_state]).astype(int)
    causes = ["in the worst state", "may fall further", "may become Poor"]
    reason = np.select([level == 0, level <= scale.poor, level > scale.poor], causes, "")
    return {
        "inspect_by": _months_after(model.bridges["date"], months),
        "legal_date": _months_after(model.bridges["date"], legal),
        "reason": np.where(months < legal, reason, "legal interval"),
    }


def _own_intervals(model: ConditionModel) -> np.ndarray:
    """In months, such as NBI item 91. NaN where the inventory gives none."""
    given = model.bridges.get(INTERVAL, pd.Series(np.nan, model.bridges.index))
    months = pd.to_numeric(given.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    return np.where((months >= 1) & (months <= MAX_INTERVAL_MONTHS), months, np.nan)


def from_now(
    model: ConditionModel,
    now: pd.Timestamp,
    years: int,
    scenario: Scenario,
    component: str = OVERALL,
) -> np.ndarray:
    """Cumulative chances in this calendar year and each of the next, whenever last inspected."""
    inspected = model.bridges["date"].dt.year.to_numpy()[model.outlooks[component].bridge]
    ahead = (now.year - inspected[:, None] + np.arange(years + 1)).clip(0)
    chances = model.cumulative(np.arange(ahead.max(initial=0) + 1), scenario, component)
    return chances[np.arange(len(ahead))[:, None], ahead]


def _first_reaching(curves: np.ndarray, years: np.ndarray, share: float) -> np.ndarray:
    """When each rising curve first reaches the share; infinite if it does not."""
    reached = curves >= share
    after = reached.argmax(1)
    before, rows = (after - 1).clip(0), np.arange(len(curves))
    low, high = curves[rows, before], curves[rows, after]
    part = (share - low) / np.maximum(high - low, 1e-9)
    return np.where(reached.any(1), years[before] + part * (years[after] - years[before]), np.inf)


def _years_since(model: ConditionModel, now: pd.Timestamp) -> np.ndarray:
    return ((now - model.bridges["date"]).dt.days.to_numpy() / 365.25).clip(0)


def _in_service(model: ConditionModel, policy: Policy, now: pd.Timestamp) -> np.ndarray:
    return _years_since(model, now) <= (policy.retired_after or np.inf)


def _months_after(dates: pd.Series, months: np.ndarray) -> np.ndarray:
    later = dates.to_numpy().copy()
    for number in np.unique(months):
        later[months == number] = dates[months == number] + pd.DateOffset(months=int(number))
    return later


def bridge_amounts(model: ConditionModel, source: str | float | None, default: float) -> np.ndarray:
    if not isinstance(source, str):
        amounts = np.full(len(model.bridges), default if source is None else source, float)
    elif source in model.bridges:
        numbers = pd.to_numeric(model.bridges[source].astype(object), errors="coerce")
        amounts = numbers.to_numpy(float, na_value=np.nan)
    else:
        raise InputError(f"no column {quote(source)} among {listing(list(model.bridges.columns))}")
    if (wrong := (amounts < 0) | np.isinf(amounts)).any():
        bridge = quote(model.bridges["bridge"].iloc[wrong.argmax()])
        raise InputError(f"bridge {bridge}: {quote(source)} must be a finite amount of 0 or more")
    return amounts
