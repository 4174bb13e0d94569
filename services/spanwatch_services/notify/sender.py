"""Send one destination its notifications, worst first, until they get through."""

import threading
import time
from dataclasses import replace
from typing import NamedTuple

from spanwatch.reports.verdict import CATEGORIES
from spanwatch_services.notify.destinations import Destination
from spanwatch_services.notify.messages import (
    TONES,
    Message,
    compose,
    kind_of_news,
    shortened,
    summarise,
)
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.store import Store
from spanwatch_services.store.outbox import Notification

FLOOD = 6  # this many messages at once go as a summary
HANGING_SECONDS = 20  # on one message; a receiver that trickles its answer never times out
LONGEST_PAUSE = 60  # seconds between attempts at a failing receiver
LONGEST_WAIT = 300  # seconds between attempts at one message
ATTEMPTS_IN_FULL = 3  # after which a shortened message is tried too


class Letter(NamedTuple):
    notification: Notification  # as it is to be recorded
    message: Message
    rank: tuple[int, ...]  # the worst is the lowest


class Sender:
    """A crash just after sending repeats the message; none is ever lost."""

    def __init__(self, destination: Destination, store: Store, url: str) -> None:
        self.destination, self._store, self._url = destination, store, url
        self.wake = threading.Event()
        self._failures = 0  # in a row
        self._paused_until = 0.0
        self._newest_seen = 0  # the highest id that was waiting at the last attempt
        self._unrecorded: list[Notification] = []  # delivered, while the store could not be written

    def deliver(self, wait: float = 0.5) -> None:
        self.wake.wait(wait)
        self.wake.clear()
        self._record_deliveries()
        # Looked up afresh each time, so that a critical one can jump the queue.
        while letters := self._due(time.time()):
            if not self._attempt(self._choose(letters)):
                return

    def check(self) -> None:
        if self.destination.receiver.busy_seconds > HANGING_SECONDS:
            raise Unavailable(f"it has not answered for over {HANGING_SECONDS} s")
        outbox, key = self._store.outbox, self.destination.key
        if outbox.count_waiting(key, least_attempts=1):
            waiting = outbox.count_waiting(key)
            raise Unavailable(f"cannot deliver; {waiting} waiting, and tried again and again")

    def _due(self, now: float) -> list[Letter]:
        """Worst first. Something new cuts a pause short, for one attempt."""
        notifications = self._store.outbox.waiting(self.destination.key)
        newest = max((notification.id for notification in notifications), default=0)
        if now < self._paused_until and newest <= self._newest_seen:
            return []
        self._newest_seen = newest
        letters = [
            self._write(notification)
            for notification in notifications
            if notification.next_try <= now
        ]
        return sorted(filter(None, letters), key=lambda letter: letter.rank)

    def _write(self, notification: Notification) -> Letter | None:
        """Of the alert as it is now, which may have changed since the notification was queued."""
        alert = self._store.alert(notification.alert)
        assert alert, "alerts are never deleted"
        told = self._store.outbox.last_sent(alert.id, notification.destination)
        if kind := kind_of_news(alert, told):
            kind = "escalated" if (kind, notification.kind) == ("raised", "escalated") else kind
            notification = replace(
                notification, kind=kind, stage=alert.stage, severity=alert.severity
            )
        elif told and notification.kind == "reminder" and not alert.cleared:
            # It belongs to the same incident.
            notification = replace(notification, stage=told.stage, severity=told.severity)
        else:
            self._store.outbox.discard(notification)
            return None
        state = self._store.state(alert.bridge)
        message = compose(
            alert, notification, told, state.name if state else alert.bridge, self._url
        )
        rank = TONES.index(message.tone), bool(alert.cleared), notification.kind == "reminder"
        return Letter(
            notification, message, (*rank, CATEGORIES.index(alert.category), notification.id)
        )

    def _choose(self, letters: list[Letter]) -> list[Letter]:
        if self._failures:  # the fault may lie with a message, so each takes its turn
            return [min(letters, key=lambda letter: letter.notification.attempts)]
        # One that has failed more often than the rest would spoil their summary.
        alike = [
            each
            for each in letters
            if each.notification.attempts == letters[0].notification.attempts
        ]
        is_flood = len(alike) >= FLOOD and self.destination.receiver.takes_summaries
        return alike if is_flood else letters[:1]

    def _attempt(self, letters: list[Letter]) -> bool:
        notifications = [letter.notification for letter in letters]
        if self._send(letters):
            self._failures, self._paused_until, self._unrecorded = 0, 0, notifications
            self._record_deliveries()
            return True
        now, self._failures = time.time(), self._failures + 1
        self._paused_until = now + backoff(self._failures, LONGEST_PAUSE)
        wait = (
            backoff(notifications[0].attempts + 1, LONGEST_WAIT) if len(notifications) == 1 else 0
        )
        self._store.outbox.failed(notifications, now + wait)
        return False

    def _send(self, letters: list[Letter]) -> bool:
        receiver = self.destination.receiver
        if len(letters) > 1:
            messages = [letter.message for letter in letters]
            return receiver.send(summarise(messages, self._url, receiver.room))
        [(notification, message, _)] = letters
        if receiver.send(message):
            return True
        return notification.attempts >= ATTEMPTS_IN_FULL and receiver.send(shortened(message))

    def _record_deliveries(self) -> None:
        if self._unrecorded:
            self._store.outbox.delivered(self._unrecorded, time.time())
            self._unrecorded = []


def backoff(failures: int, longest: float) -> float:
    """Seconds to wait."""
    return min(2 ** min(failures, 10), longest)
