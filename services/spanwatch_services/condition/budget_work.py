"""Making one programme from the model in use. It runs in a child."""

from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

from spanwatch import condition
from spanwatch.common.errors import InputError
from spanwatch_services.condition.budget_store import Attempt, Basis, BudgetStore
from spanwatch_services.condition.ledger import Ledger
from spanwatch_services.condition.ranking import today
from spanwatch_services.condition.versions import Versions
from spanwatch_services.runtime.condition_settings import ConditionSettings
from spanwatch_services.runtime.log import Unavailable


def make_programme(ledger: Ledger, settings: ConditionSettings, basis: Basis) -> None:
    from spanwatch.condition.budget import plan_budget
    from spanwatch.condition.budget.export import workbook

    store = BudgetStore(ledger.folder)
    with closing(store.database):
        if (asked := store.asked(basis.request)) is None:
            raise InputError("later budgets have replaced this one")
        try:
            model = condition.load(Versions(ledger).model_file(basis.version))
        except InputError as error:  # which is no fault of the budget
            raise Unavailable(str(error)) from None
        own = asked.request.model_dump(include={"years", "cost"}, exclude_none=True)
        policy = replace(settings.policy(today()), **own)
        study = plan_budget(model, asked.request, policy, basis.urgent)
        attempt = Attempt(basis=basis, time=datetime.now(UTC))
        store.add_study(attempt, study, workbook(study))
