"""Compare the alerts as they stand with what each destination has been told."""

from collections import defaultdict
from collections.abc import Callable

from spanwatch.alerts import Alert
from spanwatch_services.notify.destinations import Destination
from spanwatch_services.notify.messages import kind_of_news
from spanwatch_services.runtime.config import Config
from spanwatch_services.runtime.messages import is_current
from spanwatch_services.store import Store
from spanwatch_services.store.outbox import ENDINGS, Due, Kind, Notification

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
        self._heirs = defaultdict[str, list[str]](list)  # of what is stored for a whole address
        for each in destinations:
            if each.key != each.address_key:
                self._heirs[each.address_key].append(each.key)

    def plan(self, now: float) -> set[str]:
        """Queue what is due, and return the destinations that have something new."""
        store, outbox, keys = self._store, self._store.outbox, self._destinations
        for address in list(self._heirs):
            outbox.hand_down(address, self._heirs[address])
            del self._heirs[address]
        # Waiting ones first, so that one which is delivered meanwhile is seen at least once.
        waiting = {(each.alert, key): each for key in keys for each in outbox.waiting(key)}
        standing = {(n.alert, n.destination): n for n in outbox.standing() if n.destination in keys}
        owed = {alert.id: alert for alert in store.owed()}
        alerts = owed | {alert.id: alert for alert in store.open_alerts()}
        for name in {name for name, _ in standing} - alerts.keys():
            if (alert := store.alert(name)) and alert.cleared:
                alerts[name] = alert
        due = list[Due]()
        for alert in alerts.values():
            for key, destination in self._destinations.items():
                queued, told = waiting.get((alert.id, key)), standing.get((alert.id, key))
                if queued and queued.covers(alert):
                    continue
                if alert.cleared:
                    kind = self._due_at_end(alert, destination, told, alert.id in owed)
                else:
                    kind = self._due_while_open(alert, destination, told, now)
                if kind == "raised" and self._may_be_history(alert, now):
                    owed.pop(alert.id, None)  # it stays owed, in case it ends while it is held
                elif kind:
                    due.append(Due(alert, key, destination.route.name, kind))
        if due:
            outbox.queue(due, now)
        store.planned(list(owed.values()))
        return {each.destination for each in due}

    def _due_at_end(
        self, alert: Alert, destination: Destination, told: Notification | None, is_owed: bool
    ) -> Kind | None:
        if told:
            return kind_of_news(alert, told)
        if is_owed and destination.wants(alert) and not destination.escalation:
            return kind_of_news(alert, self._store.outbox.last_sent(alert.id, destination.key))
        return None

    def _due_while_open(
        self, alert: Alert, destination: Destination, told: Notification | None, now: float
    ) -> Kind | None:
        if alert.acknowledged_by or not destination.wants(alert):
            return None
        if told is None and destination.escalation:
            return "escalated" if self._was_ignored(alert, destination, now) else None
        if kind := kind_of_news(alert, told):
            return kind
        if told and told.sent and now - told.sent >= destination.route.repeat.total_seconds():
            return "reminder"
        return None

    def _was_ignored(self, alert: Alert, destination: Destination, now: float) -> bool:
        """Counted from when the route was due to hear of this stage, so a dead one escalates."""
        route, since = destination.route, now
        for notification in self._store.outbox.about(alert.id):
            if notification.route != route.name:
                continue
            if notification.kind in ENDINGS and notification.sent:  # it has been reopened since
                since = now
            elif notification.covers(alert):
                since = min(since, notification.queued)
        return now - since >= route.escalate_after.total_seconds()

    def _may_be_history(self, alert: Alert, now: float) -> bool:
        """Whether readings that are still on their way could show that it is long over."""
        state, settle = self._store.state(alert.bridge), self._config.settle
        if state is None or is_current(alert.last_paged.time.timestamp(), now, state.site):
            return False
        if alert.category == "limit":
            is_confirmed = alert.id in state.limits.status.confirmed
            loading = not is_confirmed and state.limits.is_loading(settle, now)
        else:
            loading = state.is_catching_up(self._backlog(alert.bridge), settle, now)
        return loading and now - self._store.stored_at(alert.id) < LONGEST_HOLD
