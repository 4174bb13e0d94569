"""One refresh: fit if the inspections have changed, then plan from today. It runs in a child."""

from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version as release

import pandas as pd

from spanwatch import condition
from spanwatch.common.errors import InputError
from spanwatch.common.output import sync
from spanwatch.condition import AS_MAINTAINED, NO_REPAIRS, ConditionModel
from spanwatch.condition.inventory import OVERALL
from spanwatch.condition.planning import condition_counts
from spanwatch.condition.scales import CONDITIONS
from spanwatch_services.condition.current import for_fitting
from spanwatch_services.condition.ledger import Ledger, rating_names, revision
from spanwatch_services.condition.plan_file import write_plan
from spanwatch_services.condition.ranking import DUE_WITHIN, today
from spanwatch_services.condition.receipts import naming_settings
from spanwatch_services.condition.versions import Outcome, Summary, Version, Versions
from spanwatch_services.runtime.condition_settings import ConditionSettings

RISKIEST = 20
METHOD = 2  # raise it when `fit` changes, so that stored models are fitted anew


def refresh(ledger: Ledger, settings: ConditionSettings, number: int) -> Outcome:
    versions = Versions(ledger)
    basis = f"{settings.scale}, Poor from {settings.poor}, spanwatch {release('spanwatch')}"
    basis += f", method {METHOD}"
    version, model = next(iter(versions.all(1)), None), None
    with ledger.reading() as db:
        now_at = revision(db)
    if version and version.basis == basis and not ledger.changes_after(version.revision):
        with suppress(InputError):  # a lost or damaged file is fitted anew
            model = condition.load(versions.model_file(version.number))
    if version is None or model is None:
        try:
            model, now_at = _fit(ledger, settings)
        except InputError as error:
            if not (version and ledger.has_undone_any_of(version.revision)):
                raise
            return Outcome(revision=now_at, error=naming_settings(str(error)))
        if model is None:
            return Outcome(revision=now_at)
        version = _describe(model, version.number + 1 if version else 1, now_at, basis)
        condition.save(model, versions.model_file(version.number))

    policy = settings.policy(today())
    ranked = condition.plan(model, policy)
    write_plan(versions.plan_file(number), model, ranked, policy.years)
    for written in (versions.plan_file(number), ledger.models):
        sync(written)  # before the database names them
    summary = _summarise(model, ranked, policy, version, settings.high_risk)
    return Outcome(revision=now_at, version=version, summary=summary)


def _fit(ledger: Ledger, settings: ConditionSettings) -> tuple[ConditionModel | None, int]:
    """No model if there is no inspection."""
    with ledger.reading() as db:
        table, ratings, made_from = for_fitting(db), rating_names(db), revision(db)
    if table.empty:
        return None, made_from
    if not (ratings := [name for name in ratings if name in table]):
        raise InputError("there are no rated inspections")
    return condition.fit(table, settings.rating_scale(), ratings), made_from


def _finding(model: ConditionModel, name: str) -> pd.DataFrame:
    table = model.findings.get(name, pd.DataFrame(columns=["component"]))
    return table[table["component"] == OVERALL].drop(columns="component")


def _describe(model: ConditionModel, number: int, made_from: int, basis: str) -> Version:
    scores = _finding(model, "backtest").to_dict("records")
    return Version.model_validate(
        {
            "number": number,
            "fitted": datetime.now(UTC),
            "revision": made_from,
            "basis": basis,
            "bridges": len(model.bridges),
            "inspections": len(model.past),
            "notes": list(map(naming_settings, model.notes)),
            "backtest": scores,
            "tested_after": scores[0]["fitted_until"].date() if scores else None,
            "tested_on": scores[0]["pairs"] if scores else 0,
            "calibration": _finding(model, "calibration").to_dict("records"),
        }
    )


def _summarise(
    model: ConditionModel,
    ranked: pd.DataFrame,
    policy: condition.Policy,
    version: Version,
    high_risk: float,
) -> Summary:
    now = policy.now(model)
    mix = condition.network_mix(model, policy, components=[OVERALL])
    counts = condition_counts(mix, model.scale).loc[OVERALL].stack().reset_index()
    counts["year"] -= now.year
    moves = _finding(model, "matrices").astype({"from_state": str, "to_state": str})
    scenarios = {f"continuous time, {name}": name for name in (AS_MAINTAINED, NO_REPAIRS)}
    moves = moves.assign(model=moves["model"].map(scenarios)).dropna()
    top = ranked.head(RISKIEST).astype({"state": str})
    return Summary.model_validate(
        {
            "as_of": now.date(),
            "conditions": {name: (ranked["condition"] == name).sum() for name in CONDITIONS},
            "overdue": ranked["overdue"].sum(),
            "due": (ranked["inspect_by"] <= now + DUE_WITHIN).sum(),
            "high_risk": (ranked["chance_poor"] >= high_risk).sum(),
            "risk": ranked["risk"].sum(),
            "forecast": counts.to_numpy().tolist(),
            "transitions": moves.to_numpy().tolist(),
            "riskiest": top[["bridge", "state", "inspect_by", "risk", "chance_poor"]]
            .to_numpy()
            .tolist(),
            "backtest": {score.model: score.rps for score in version.backtest},
        }
    )
