"""Find the alerts that reach no one."""

from spanwatch.alerts import Alert
from spanwatch.site.wording import counted, listed
from spanwatch_services.notify.destinations import Destination
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.store import Store
from spanwatch_services.store.outbox import ENDINGS

UNHEARD_SECONDS = 300  # long enough for a receiver to restart, and for several attempts


def check_routes(store: Store, destinations: list[Destination]) -> None:
    if unrouted := _unrouted(store, destinations):
        raise Unavailable(f"no route takes {_named(unrouted, 'critical alert')}")


def check_heard(store: Store, destinations: list[Destination], now: float) -> None:
    before = now - UNHEARD_SECONDS
    overdue = {
        notification.alert
        for destination in destinations
        for notification in store.outbox.waiting(destination.key)
        if notification.queued <= before
    }
    unheard = [alert for alert in map(store.alert, overdue) if alert and _is_unheard(store, alert)]
    unheard += _news_before(store, _unrouted(store, destinations), before)
    if unheard:
        minutes = UNHEARD_SECONDS // 60
        raise Unavailable(f"no one has heard of {_named(unheard, 'alert')} in {minutes} minutes")


def _unrouted(store: Store, destinations: list[Destination]) -> list[Alert]:
    return [
        alert
        for alert in store.open_alerts()
        if alert.severity == "critical"
        and not alert.acknowledged_by
        and not any(destination.wants(alert) for destination in destinations)
    ]


def _news_before(store: Store, alerts: list[Alert], moment: float) -> list[Alert]:
    """Those that last began or worsened by then, other than in history."""
    first = min((store.stored_at(alert.id) for alert in alerts), default=moment)
    older = {a.id for a in store.news_since(first)} - {a.id for a in store.news_since(moment)}
    return [alert for alert in alerts if alert.id in older]


def _is_unheard(store: Store, alert: Alert) -> bool:
    """Whether no one knows how bad it is, or that it has been reopened."""
    latest = {
        notification.destination: notification
        for notification in store.outbox.about(alert.id)
        if notification.sent
    }
    return not (alert.acknowledged_by or alert.is_notice) and not any(
        notification.covers(alert) and (alert.cleared or notification.kind not in ENDINGS)
        for notification in latest.values()
    )


def _named(alerts: list[Alert], noun: str) -> str:
    return f"{counted(len(alerts), noun)} on {listed(sorted({each.bridge for each in alerts}))}"
