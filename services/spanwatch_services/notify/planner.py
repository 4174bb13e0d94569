"""Compare the alerts as they stand with what each destination has been told."""

from collections.abc import Callable

from spanwatch.alerts import Alert
from spanwatch_services.notify.destinations import Destination
from spanwatch_services.runtime.config import Config
from spanwatch_services.runtime.messages import is_current
from spanwatch_services.store import Store
from spanwatch_services.store.outbox import Kind, Notice

LONGEST_HOLD = 900  # seconds; a logger whose clock is slow sends "history" for ever


class Planner:
    def __init__(
        self,
        store: Store,
        destinations: list[Destination],
        config: Config,
        backlog: Callable[[str], int],
    ) -> None:
        self._store, self._config, self._backlog = store, config, backlog
        self._destinations = {destination.key: destination for destination in destinations}

    def plan(self, now: float) -> set[str]:
        """Queue what is due, and return the destinations that have something new."""
        store, due = self._store, list[tuple[Alert, Destination, Kind]]()
        told = {(notice.alert, notice.destination): notice for notice in store.outbox.standing()}
        for alert in store.open_alerts():
            for key, destination in self._destinations.items():
                last = told.pop((alert.id, key), None)
                if destination.wants(alert) and (kind := self._due(alert, destination, last, now)):
                    due.append((alert, destination, kind))
        for (name, key), last in told.items():
            if last.sent and key in self._destinations:
                cleared = store.alert(name)
                if cleared and cleared.cleared:
                    due.append((cleared, self._destinations[key], "cleared"))
        for alert, destination, kind in due:
            store.outbox.queue(alert, destination.key, destination.route.name, kind, now)
        return {destination.key for _, destination, _ in due}

    def _due(
        self, alert: Alert, destination: Destination, last: Notice | None, now: float
    ) -> Kind | None:
        if alert.acknowledged_by:
            return None
        if last is None and destination.escalation:
            return "escalated" if self._was_ignored(alert, destination, now) else None
        if last is None:
            return None if self._may_be_history(alert, now) else "raised"
        if (last.severity, alert.severity) == ("warning", "critical"):
            return "worsened"
        if last.sent and now - last.sent >= destination.route.repeat.total_seconds():
            return "reminder"
        return None

    def _was_ignored(self, alert: Alert, destination: Destination, now: float) -> bool:
        """Counted from when the route was first due to hear, so a dead route escalates too."""
        route = destination.route
        return any(
            (notice.route, notice.severity) == (route.name, alert.severity)
            and now - notice.queued >= route.escalate_after.total_seconds()
            for notice in self._store.outbox.about(alert.id)
        )

    def _may_be_history(self, alert: Alert, now: float) -> bool:
        """Whether readings that are still on their way could show that it is long over."""
        state = self._store.state(alert.bridge)
        if state is None or is_current(alert.raised.timestamp(), now, state.site):
            return False
        if self._store.is_early(alert):  # so a current reading has confirmed it
            return False
        catching_up = state.is_catching_up(self._backlog(alert.bridge), self._config.settle, now)
        return catching_up and now - self._store.stored_at(alert.id) < LONGEST_HOLD
