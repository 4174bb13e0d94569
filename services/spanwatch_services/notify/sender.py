"""Send one destination its notices, worst first, until they get through."""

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
from spanwatch_services.store.outbox import Notice

FLOOD = 6  # this many messages at once go as a summary
HANGING_SECONDS = 20  # on one message; a receiver that trickles its answer never times out
LONGEST_PAUSE = 60  # seconds between attempts at a failing receiver
LONGEST_WAIT = 300  # seconds between attempts at one message
ATTEMPTS_IN_FULL = 3  # after which a shortened message is tried too


class Letter(NamedTuple):
    notice: Notice  # as it is to be recorded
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
        self._unrecorded: list[Notice] = []  # delivered, while the store could not be written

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
        notices = self._store.outbox.waiting(self.destination.key)
        newest = max((notice.id for notice in notices), default=0)
        if now < self._paused_until and newest <= self._newest_seen:
            return []
        self._newest_seen = newest
        letters = [self._write(notice) for notice in notices if notice.next_try <= now]
        return sorted(filter(None, letters), key=lambda letter: letter.rank)

    def _write(self, notice: Notice) -> Letter | None:
        """Of the alert as it is now, which may have changed since the notice was queued."""
        alert = self._store.alert(notice.alert)
        assert alert, "alerts are never deleted"
        told = self._store.outbox.last_sent(alert.id, notice.destination)
        if kind := kind_of_news(alert, told):
            kind = "escalated" if (kind, notice.kind) == ("raised", "escalated") else kind
            notice = replace(notice, kind=kind, stage=alert.stage, severity=alert.severity)
        elif told and notice.kind == "reminder" and not alert.cleared:
            notice = replace(notice, stage=told.stage, severity=told.severity)  # the same incident
        else:
            self._store.outbox.discard(notice)
            return None
        state = self._store.state(alert.bridge)
        message = compose(alert, notice, told, state.name if state else alert.bridge, self._url)
        rank = TONES.index(message.tone), bool(alert.cleared), notice.kind == "reminder"
        return Letter(notice, message, (*rank, CATEGORIES.index(alert.category), notice.id))

    def _choose(self, letters: list[Letter]) -> list[Letter]:
        if self._failures:  # the fault may lie with a message, so each takes its turn
            return [min(letters, key=lambda letter: letter.notice.attempts)]
        # One that has failed more often than the rest would spoil their summary.
        alike = [each for each in letters if each.notice.attempts == letters[0].notice.attempts]
        is_flood = len(alike) >= FLOOD and self.destination.receiver.takes_summaries
        return alike if is_flood else letters[:1]

    def _attempt(self, letters: list[Letter]) -> bool:
        notices = [letter.notice for letter in letters]
        if self._send(letters):
            self._failures, self._paused_until, self._unrecorded = 0, 0, notices
            self._record_deliveries()
            return True
        now, self._failures = time.time(), self._failures + 1
        self._paused_until = now + backoff(self._failures, LONGEST_PAUSE)
        wait = backoff(notices[0].attempts + 1, LONGEST_WAIT) if len(notices) == 1 else 0
        self._store.outbox.failed(notices, now + wait)
        return False

    def _send(self, letters: list[Letter]) -> bool:
        receiver = self.destination.receiver
        if len(letters) > 1:
            messages = [letter.message for letter in letters]
            return receiver.send(summarise(messages, self._url, receiver.room))
        [(notice, message, _)] = letters
        if receiver.send(message):
            return True
        return notice.attempts >= ATTEMPTS_IN_FULL and receiver.send(shortened(message))

    def _record_deliveries(self) -> None:
        if self._unrecorded:
            self._store.outbox.delivered(self._unrecorded, time.time())
            self._unrecorded = []


def backoff(failures: int, longest: float) -> float:
    """Seconds to wait."""
    return min(2 ** min(failures, 10), longest)
