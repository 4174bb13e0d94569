"""Keeps the programme current with the budget, the forecasts and the open alerts.

It looks only at databases, so a budget that the console's process stored is noticed.
"""

import hashlib
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime, timedelta
from importlib.metadata import version as release
from pathlib import Path

from filelock import FileLock, Timeout

from spanwatch.common.errors import InputError
from spanwatch_services.condition import child
from spanwatch_services.condition.budget_store import Attempt, Basis, BudgetRequest, BudgetStore
from spanwatch_services.condition.budget_work import make_programme
from spanwatch_services.condition.ranking import Ranking, today
from spanwatch_services.condition.versions import Versions
from spanwatch_services.runtime.condition_settings import ConditionSettings
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.threads import logger

RETRY = timedelta(minutes=10)  # after a failure that was not the budget's fault


class Budgets:
    def __init__(
        self,
        folder: Path,
        settings: ConditionSettings,
        versions: Versions,
        ranking: Callable[[], AbstractContextManager[Ranking]],
    ) -> None:
        self.store = BudgetStore(folder)
        self._folder, self._settings = folder, settings
        self._versions, self._ranking = versions, ranking
        described = settings.model_dump_json() + release("spanwatch")
        self._digest = hashlib.sha256(described.encode()).hexdigest()[:16]

    def ask(self, request: BudgetRequest, by: str) -> int:
        """Durable on return. What only the inventory can show to be wrong is found in planning."""
        cost = self._settings.cost if request.cost is None else request.cost
        request.treatments_on(self._settings.rating_scale(), cost)
        return self.store.ask(request, by)

    def wanted(self) -> Basis | None:
        """What the programme should rest on now. None without a budget or a forecast."""
        request = self.store.last_request()
        refresh = self._versions.last(only_good=True) if request else None
        if not (request and refresh and refresh.version):
            return None
        with self._ranking() as ranking:
            urgent = {item.bridge: item.reason for item in ranking.urgent()}
        return Basis(
            request=request,
            version=refresh.version,
            urgent=urgent,
            year=today().year,
            settings=self._digest,
        )

    def keep_current(self, stopping: threading.Event) -> None:
        # A timeout means that another process is at it.
        with suppress(Timeout), FileLock(self._folder / "budget.lock", timeout=0):
            if (basis := self.wanted()) and self._is_due(basis):
                self._plan(basis, stopping)

    def _is_due(self, basis: Basis) -> bool:
        last = self.store.last_attempt()
        if last is None or last.basis != basis:
            return True
        return bool(last.error) and not last.is_refusal and datetime.now(UTC) - last.time > RETRY

    def _plan(self, basis: Basis, stopping: threading.Event) -> None:
        try:
            child.run(stopping, self._folder, make_programme, self._settings, basis)
        except (InputError, Unavailable) as error:
            if not stopping.is_set():
                logger.error("condition budget: %s", error)
                now, is_refusal = datetime.now(UTC), isinstance(error, InputError)
                failed = Attempt(basis=basis, time=now, error=str(error), is_refusal=is_refusal)
                self.store.add_failure(failed)
