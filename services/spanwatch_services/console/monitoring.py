"""The metrics that the console adds to those of its process."""

import time
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from spanwatch.alerts import Alert
from spanwatch_services.console.context import Console
from spanwatch_services.detector import metrics
from spanwatch_services.runtime.bridge_state import BridgeState
from spanwatch_services.runtime.metrics import Sample


def samples(console: Console) -> Iterator[Sample]:
    """From the store rather than the monitors, so that a restart hides no open alert."""
    now = time.time()
    recent: list[Alert] = []
    for state in console.states():
        alerts = console.store.alerts(state.id, only_open=True)
        yield from metrics.bridge_samples(state, alerts, now)
        yield metrics.BACKLOG, (state.id,), console.backlog(state.id)
        yield metrics.CATCHING_UP, (state.id,), console.is_catching_up(state)
        recent += console.store.alerts(state.id, start=_start_of_recent(state))
    # Read last, so that an alert which ends during a scrape is not missing from both lists.
    yield from metrics.ended_samples(console.store.news_since(now - metrics.OVER_SECONDS), recent)
    waiting = Counter[str]()
    for destination in console.destinations:
        waiting[destination.route.name] += console.store.outbox.count_waiting(destination.key)
    yield from ((metrics.UNDELIVERED, (route,), count) for route, count in waiting.items())


def _start_of_recent(state: BridgeState) -> datetime:
    """An alert's end may be in data time, which stands still while its bridge is silent."""
    now = datetime.now(UTC)
    return min(now, state.last_step or now) - timedelta(seconds=metrics.WITHDRAWN_SECONDS)
