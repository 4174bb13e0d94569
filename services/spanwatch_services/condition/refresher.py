"""When to refresh. It looks only at the database, so any process's inspections are noticed."""

import hashlib
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version as release

from filelock import FileLock, Timeout

from spanwatch.common.errors import InputError
from spanwatch_services.condition import child, texts
from spanwatch_services.condition.ledger import Ledger, revision
from spanwatch_services.condition.refresh import refresh
from spanwatch_services.condition.review import Review, TextModel, text_basis
from spanwatch_services.condition.versions import Refresh, Versions
from spanwatch_services.runtime.condition_settings import ConditionSettings
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.threads import logger

RETRY_SECONDS = 3600  # after a failure, if nothing changes first
MAX_QUIETS = 12  # the longest wait, in spans of `quiet`, while inspections keep coming


class Refresher:
    def __init__(
        self, ledger: Ledger, settings: ConditionSettings, stopping: threading.Event
    ) -> None:
        self._ledger, self._settings, self._stopping = ledger, settings, stopping
        self._versions, self._review = Versions(ledger), Review(ledger, settings)
        described = settings.model_dump_json() + release("spanwatch")
        self._digest = hashlib.sha256(described.encode()).hexdigest()[:16]

    def refresh_forecasts(self) -> None:
        # A timeout means that another process is at it.
        with suppress(Timeout), FileLock(self._ledger.folder / "refresh.lock", timeout=0):
            if self._is_due(last := self._versions.last()):
                self._refresh(last.id + 1 if last else 1)

    def suggest_grades(self) -> None:
        with suppress(Timeout), FileLock(self._ledger.folder / "texts.lock", timeout=0):
            if self._are_texts_due(state := self._review.model() or TextModel()):
                self._suggest(state)

    def _is_due(self, last: Refresh | None) -> bool:
        if last is None:
            return self._have_arrivals_settled(0)
        every = self._settings.every.total_seconds()
        if last.version is None:
            is_stale = last.age >= min(every, RETRY_SECONDS)
        else:
            is_stale = last.age >= every or not self._versions.is_whole(last)
        return (
            is_stale or last.settings != self._digest or self._have_arrivals_settled(last.revision)
        )

    def _have_arrivals_settled(self, after: int) -> bool:
        if not (times := self._ledger.changes_after(after)):
            return False
        quiet, (first, last) = self._settings.quiet.total_seconds(), times
        # The distances are absolute, in case another machine's clock is ahead.
        return abs(time.time() - last) >= quiet or abs(time.time() - first) >= MAX_QUIETS * quiet

    def _refresh(self, number: int) -> None:
        started, tried, outcome, error = time.monotonic(), self._revision(), None, None
        try:
            outcome = child.run(
                self._stopping, self._ledger.folder, refresh, self._settings, number
            )
        except (InputError, Unavailable) as failure:
            if self._stopping.is_set():
                return
            logger.error("condition refresh: %s", error := str(failure))
        done = Refresh(
            id=number,
            time=datetime.now(UTC),
            seconds=time.monotonic() - started,
            revision=outcome.revision if outcome else tried,
            settings=self._digest,
            version=outcome.version.number if outcome and outcome.version else None,
            error=outcome.error if outcome else error,
        )
        self._versions.add(done, outcome, self._settings.keep)

    def _are_texts_due(self, state: TextModel) -> bool:
        if not self._ledger.rows("SELECT 1 FROM entries WHERE text IS NOT NULL LIMIT 1"):
            return False
        if state.time and state.basis != text_basis(self._settings):
            return True
        age = (datetime.now(UTC) - state.time).total_seconds() if state.time else 0
        return (state.failed and age >= RETRY_SECONDS) or self._have_arrivals_settled(
            state.revision
        )

    def _suggest(self, state: TextModel) -> None:
        tried, basis = self._revision(), text_basis(self._settings)
        try:
            child.run(self._stopping, self._ledger.folder, texts.suggest_grades, self._settings)
        except (InputError, Unavailable) as error:
            if not self._stopping.is_set():
                logger.error("condition texts: %s", error)
                now, name = datetime.now(UTC), state.name if state.basis == basis else ""
                failure = {"revision": tried, "basis": basis, "time": now, "name": name}
                failure |= {"failed": True, "note": str(error)}
                self._review.replace(state.model_copy(update=failure), [])

    def _revision(self) -> int:
        with self._ledger.reading() as db:
            return revision(db)
