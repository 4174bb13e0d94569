"""The background work that tells people, and that checks whether they can be told."""

import time
from collections.abc import Callable
from functools import partial

from spanwatch_services.notify import reach
from spanwatch_services.notify.destinations import Destination, destinations
from spanwatch_services.notify.heartbeat import beat
from spanwatch_services.notify.outages import FILLING, Outages
from spanwatch_services.notify.planner import Planner
from spanwatch_services.notify.sender import Sender
from spanwatch_services.runtime.config import Config
from spanwatch_services.runtime.disk import Disk
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.store import Store
from spanwatch_services.web.process import Process

CHECK_SECONDS = 2


class Notifier:
    def __init__(
        self, store: Store, config: Config, url: str, backlog: Callable[[str], int]
    ) -> None:
        self.destinations = destinations(config.routes)
        self._store, self._config = store, config
        self._planner = Planner(store, self.destinations, config, backlog)
        self._senders = {each.key: Sender(each, store, url) for each in self.destinations}
        self._outages = Outages(store.database.path.with_name("outages.json"), url, time.time())
        self._checks = {sender.destination.label: sender.check for sender in self._senders.values()}
        if self.destinations:
            self._checks["routes"] = partial(reach.check_routes, store, self.destinations)
            self._checks["notifications overdue"] = self._check_heard

    def start(self, process: Process) -> None:
        jobs, disk = process.jobs, Disk(process.folder.path)
        jobs.repeat("notifications", self._plan)
        jobs.repeat("retention of notifications", self._prune, pause=3600)
        jobs.repeat(FILLING, disk.check_filling, CHECK_SECONDS)
        jobs.repeat("disk", disk.check_full, CHECK_SECONDS)
        jobs.repeat("outages", partial(self._observe, process), CHECK_SECONDS)
        for name, check in self._checks.items():
            jobs.repeat(name, check, CHECK_SECONDS)
        for sender in self._senders.values():
            destination = sender.destination
            jobs.repeat(f"notifications to {destination.label}", sender.deliver)
            if not destination.escalation:
                tell = partial(self._tell_outages, destination)
                jobs.repeat(f"{destination.label}, outages", tell, CHECK_SECONDS)
        if heartbeat := self._config.heartbeat:
            send = partial(beat, heartbeat, partial(self.can_warn, process))
            jobs.repeat("heartbeat", send, heartbeat.every.total_seconds())

    def can_warn(self, process: Process) -> bool:
        try:
            for check in self._checks.values():  # their jobs may not have run yet
                check()
        except Unavailable:
            return False
        labels = tuple(each.label for each in self.destinations)
        return process.is_healthy() and not any(
            job.startswith(labels) for job in process.problems()
        )

    def _plan(self) -> None:
        self._store.alerts_changed.wait(1)
        self._store.alerts_changed.clear()
        for key in self._planner.plan(time.time()):
            self._senders[key].wake.set()

    def _check_heard(self) -> None:
        reach.check_heard(self._store, self.destinations, time.time())

    def _observe(self, process: Process) -> None:
        self._outages.observe(process.problems(), time.time())

    def _tell_outages(self, destination: Destination) -> None:
        self._outages.tell(destination, time.time())

    def _prune(self) -> None:
        self._store.outbox.prune(time.time() - self._config.retention.total_seconds())
