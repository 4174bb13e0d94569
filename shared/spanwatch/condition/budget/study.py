"""A programme for one budget, beside other budgets, worst-first, and the budget for a target."""

from collections.abc import Callable, Mapping

import numpy as np

from spanwatch.common.errors import InputError
from spanwatch.condition.budget.inputs import Budget
from spanwatch.condition.budget.network import build_network
from spanwatch.condition.budget.options import find_options
from spanwatch.condition.budget.outcome import outcome_of
from spanwatch.condition.budget.planner import Plan, Planner
from spanwatch.condition.budget.programme import programme_table
from spanwatch.condition.budget.reading import is_example
from spanwatch.condition.budget.results import Study, Summary
from spanwatch.condition.budget.settled import ROUNDING, Settled, settle, spending
from spanwatch.condition.budget.target import hold
from spanwatch.condition.model import ConditionModel
from spanwatch.condition.planning import CRITICAL_STEPS
from spanwatch.condition.policy import Policy
from spanwatch.formats.table import listing

USUAL_COMPARISONS = (0.5, 0.75, 1.5)  # of the budget


def plan_budget(
    model: ConditionModel,
    budget: Budget | float,
    policy: Policy | None = None,
    urgent: Mapping[str, str] | None = None,
    progress: Callable[[float], object] = lambda share: None,
) -> Study:
    """Choose the jobs that leave the least discounted risk within each year's money.

    `urgent` gives a reason, such as an open structural alert, for each bridge that counts as Poor
    and is treated first, in that order.
    """
    budget = budget if isinstance(budget, Budget) else Budget.checked("budget", amount=budget)
    policy, urgent, notes = policy or Policy(), urgent or {}, list[str]()
    treatments = budget.treatments_on(model.scale, policy.cost)
    kept = [*urgent, *(job.bridge for job in budget.committed)]
    network = build_network(model, policy, treatments, budget.share_of, kept, notes)
    settled = settle(network, budget.committed, urgent, notes)
    _check_years(budget, settled)
    planner = Planner(settled, find_options(settled), budget.amount_in)
    progress(0.3)

    held = hold(planner, budget.target) if budget.target else None
    progress(0.6)
    amount = held.amount if held and budget.amount is None else budget.amount
    if amount is None:
        least = held.best_share if held else 1
        raise InputError(f"no budget holds the target: with these treatments, {least:.1%} is Poor")
    usual = [amount * share for share in USUAL_COMPARISONS]
    amounts = {amount, *(usual if budget.compare is None else budget.compare)}
    plans = planner.side_by_side(amounts | {held.amount if held and held.amount else amount})
    planned = plans[amount]
    progress(0.9)

    committed = spending(settled.committed, len(network.years))
    if short := [f"{each:,.0f}" for each in plans if (planner.asked(each) < committed).any()]:
        notes.append(
            f"Budgets of {' and '.join(short)} are raised where committed work needs more."
        )
    summary = Summary(
        bridges=len(network.size),
        share_of=budget.share_of,
        consequence=network.consequence_name,
        discount_rate=policy.discount_rate,
        poor_share_now=network.poor_share_now,
        treatments=treatments,
        planned=planned.outcome,
        worst_first=planner.worst_first(amount),
        idle=outcome_of(settled, settled.committed, 0, committed),
        compared=[plan.outcome for plan in plans.values()],
        target=held,
        warnings=_warnings(planner, planned),
        notes=notes,
    )
    return Study(summary, programme_table(settled, planned.jobs))


def _check_years(budget: Budget, settled: Settled) -> None:
    years = settled.network.years
    for year in (*budget.amount_in, budget.target and budget.target.by):
        if year and year not in years:
            raise InputError(f"{year} is outside the plan, which is for {years[0]}–{years[-1]}")
    for year, cost in zip(years, spending(settled.committed, len(years)), strict=True):
        money = budget.amount_in.get(year, budget.amount)
        if money is not None and cost > money * (1 + ROUNDING):
            raise InputError(
                f"committed work costs {cost:,.0f} in {year}, more than the budget of {money:,.0f}"
            )


def _warnings(planner: Planner, plan: Plan) -> list[str]:
    """What the totals would hide."""
    network, options = planner.settled.network, planner.options
    ids = network.model.bridges["bridge"].astype(str)
    unfunded = set(planner.settled.alerted) - {j.bridge for j in plan.jobs if j.kind == "alert"}
    is_left = ~ids.index.isin([*unfunded, *(job.bridge for job in plan.jobs)])
    dearest_job = np.where(options.cost[:, 0] > 0, options.cost.max(1), np.inf)
    cheapest = np.minimum.reduceat(dearest_job, options.starts[:-1])
    is_too_dear = cheapest > max(year.budget for year in plan.outcome.years)
    is_critical = network.level.min(1) <= network.model.scale.poor - CRITICAL_STEPS
    is_open = is_left & (planner.settled.ready == 0).all(1)
    needs = {
        "No year can afford the work for an alert": ids.index.isin(list(unfunded)),
        "In a critical state, and without a job": is_left & is_critical,
        "Poor, but no treatment both helps and fits in a year's money": (
            is_open & is_too_dear & network.is_poor_now
        ),
    }
    order = np.argsort(-network.consequence, kind="stable")
    warnings = [
        f"{need}: {listing(ids.iloc[order[bridges[order]]].tolist())}."
        for need, bridges in needs.items()
        if bridges.any()
    ]
    if "backtest" not in network.model.findings:
        warnings.append(
            "The inspection history is too short for a backtest, so the forecast behind this "
            "programme is untested. Add earlier inspections."
        )
    if is_example(network.treatments):
        warnings.append("Treatments of the worked example are in use. Their prices are invented.")
    return warnings
