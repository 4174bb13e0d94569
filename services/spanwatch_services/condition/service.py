"""The condition service. Any number of processes may share its folder; one of them `start`s it."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path

from influxdb_client.client.write.point import Point

from spanwatch.alerts import Alert
from spanwatch.formats import File
from spanwatch_services.condition import child, intake, metrics
from spanwatch_services.condition.budgets import Budgets
from spanwatch_services.condition.exporting import forecast_samples, refresh_points
from spanwatch_services.condition.folders import Folders, refusals
from spanwatch_services.condition.ledger import Ledger
from spanwatch_services.condition.ranking import Ranking
from spanwatch_services.condition.receipts import Receipt, Terms
from spanwatch_services.condition.refresher import Refresher
from spanwatch_services.condition.review import Review
from spanwatch_services.condition.uploads import Uploads
from spanwatch_services.condition.versions import Versions
from spanwatch_services.runtime.condition_settings import ConditionSettings
from spanwatch_services.runtime.log import Overloaded
from spanwatch_services.runtime.metrics import Sample
from spanwatch_services.runtime.threads import Jobs

MAX_UPLOADS = 8  # at one time, so that those that wait cannot hold up the readings
SMALL_FILE = 1_000_000  # bytes; a larger one is read by a child process
WritePoints = Callable[[Iterable[Point]], None]


class Conditions:
    def __init__(
        self, folder: Path, settings: ConditionSettings, open_alerts: Callable[[], list[Alert]]
    ) -> None:
        self.settings, self._open_alerts = settings, open_alerts
        self.ledger = Ledger(folder)
        self.versions, self.review = Versions(self.ledger), Review(self.ledger, settings)
        self.uploads = Uploads(folder / "uploads", self.accept)
        self.budgets = Budgets(folder, settings, self.versions, self.ranking)
        self._stopping, self._large_file = threading.Event(), threading.Lock()
        self._slots, self._exports = threading.Semaphore(MAX_UPLOADS), False

    def start(self, jobs: Jobs, write_points: WritePoints | None) -> None:
        self._stopping, self._exports = jobs.stopping, write_points is not None
        refresher = Refresher(self.ledger, self.settings, jobs.stopping)
        jobs.repeat("condition refresh", refresher.refresh_forecasts, pause=0.5)
        jobs.repeat("condition texts", refresher.suggest_grades, pause=0.5)
        jobs.repeat("condition budget", partial(self.budgets.keep_current, jobs.stopping), pause=1)
        folders = Folders(self.settings.folders, self.ledger, self.accept)
        jobs.repeat("condition folders", folders.poll, pause=2)
        if write_points:
            jobs.repeat("condition export", partial(self.export, write_points), pause=2)

    def accept(self, file: File, by: str, terms: Terms | None = None) -> Receipt:
        """Durable on return, unless that is a `Preview`.

        Raises InputError or Unavailable, and then nothing is stored.
        """
        if len(file.data) <= SMALL_FILE:
            return intake.take(self.ledger, self.settings, file, by, terms)
        with self._large_file, self.uploads.on_disk(file) as path:
            given = self.settings, path, file.name, by, terms
            return child.run(self._stopping, self.ledger.folder, intake.take_from_disk, *given)

    @contextmanager
    def upload(self) -> Iterator[None]:
        """Room for one request, from before its body is read."""
        if not self._slots.acquire(blocking=False):
            raise Overloaded(f"{MAX_UPLOADS} uploads of inspections are under way")
        try:
            yield
        finally:
            self._slots.release()

    @contextmanager
    def ranking(self) -> Iterator[Ranking]:
        """From the last good refresh, and the alerts that are open now."""
        refresh = self.versions.last(only_good=True)
        plan = self.versions.open_plan(refresh) if refresh else None
        with closing(plan) if plan else nullcontext():
            ids, high_risk = self.settings.inventory_ids, self.settings.high_risk
            yield Ranking(plan, self._open_alerts(), ids, high_risk)

    def waiting_seconds(self) -> float:
        """The age of the oldest change that the forecasts lack, or 0."""
        refresh = self.versions.last(only_good=True)
        times = self.ledger.changes_after(refresh.revision if refresh else 0)
        return abs(time.time() - times[0]) if times else 0

    def samples(self) -> Iterator[Sample]:
        last, good = self.versions.last(), self.versions.last(only_good=True)
        yield metrics.FAILED, (), last is not None and last.error is not None
        yield metrics.WAITING, (), self.waiting_seconds()
        yield metrics.REFRESH_EVERY, (), self.settings.every.total_seconds()
        yield metrics.UNREAD, (), len(refusals(self.ledger))
        if self._exports:
            yield metrics.UNEXPORTED, (), len(self.versions.unexported())
        for kind, count in self.review.counts().items():
            yield metrics.TO_REVIEW, (kind,), count
        with self.ranking() as ranking:
            for item in ranking.urgent():
                yield metrics.URGENT, (item.site or item.bridge,), 1
            if good and (summary := self.versions.summary(good)):
                yield from forecast_samples(good, summary, ranking)

    def export(self, write_points: WritePoints) -> None:
        for refresh in self.versions.unexported():
            if self._stopping.is_set():
                return
            write_points(list(refresh_points(refresh, self.versions.summary(refresh))))
            self.versions.mark_exported(refresh)

    def close(self) -> None:
        self._stopping.set()
        self.ledger.database.close()
        self.budgets.store.database.close()
