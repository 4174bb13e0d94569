"""The background work that tells people: planning, delivery and the heartbeat."""

import time
from collections.abc import Callable
from functools import partial

from spanwatch_services.notify.delivery import Courier, beat
from spanwatch_services.notify.destinations import destinations
from spanwatch_services.notify.planner import Planner
from spanwatch_services.runtime.config import Config
from spanwatch_services.runtime.threads import Jobs
from spanwatch_services.store import Store


class Notifier:
    def __init__(
        self, store: Store, config: Config, url: str, backlog: Callable[[str], int]
    ) -> None:
        self.destinations = destinations(config.routes)
        self._store, self._config = store, config
        self._planner = Planner(store, self.destinations, config, backlog)
        self._couriers = {each.key: Courier(each, store, url) for each in self.destinations}

    def start(self, jobs: Jobs, is_watching: Callable[[], bool]) -> None:
        def can_warn() -> bool:
            failing = any(each.label in jobs.problems for each in self.destinations)
            return is_watching() and not failing

        jobs.repeat("retention of notifications", self._prune, pause=3600)
        if self._couriers:
            jobs.repeat("notifications", self._plan)
        for courier in self._couriers.values():
            jobs.repeat(courier.destination.label, courier.deliver)
        if heartbeat := self._config.heartbeat:
            send = partial(beat, heartbeat, can_warn)
            jobs.repeat("heartbeat", send, heartbeat.every.total_seconds())

    def _plan(self) -> None:
        self._store.alerts_changed.wait(1)
        self._store.alerts_changed.clear()
        for key in self._planner.plan(time.time()):
            self._couriers[key].wake.set()

    def _prune(self) -> None:
        self._store.outbox.prune(time.time() - self._config.retention.total_seconds())
