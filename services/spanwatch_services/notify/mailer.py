"""Send reports and digests when they fall due.

It shares no thread, queue or connection with the alerts' messages, so it cannot delay one.
"""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial

from spanwatch.site.schema import Site
from spanwatch.site.wording import counted
from spanwatch_services.notify.messages import Document
from spanwatch_services.notify.receivers import Receiver
from spanwatch_services.notify.schedules import latest_due, mailboxes, subjects, title_of
from spanwatch_services.notify.sender import backoff
from spanwatch_services.runtime.config import Config, Schedule
from spanwatch_services.runtime.days import ONE_DAY
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.threads import Jobs
from spanwatch_services.store import Store
from spanwatch_services.store.mails import Mail, Mailing, Mails

Write = Callable[[Mail, Sequence[str]], Document]  # given the bridges that it is about
PLAN_SECONDS = 10
SEND_SECONDS = 2  # between two mails to one recipient
LONGEST_HOLD = 6 * 3600  # seconds, for a bridge that is still catching up
LONGEST_PAUSE = 900  # seconds between attempts; the first is 32


@dataclass
class _Recipient:
    schedule: Schedule
    mailbox: str
    receiver: Receiver
    failures: int = 0  # in a row
    tried: float = 0  # when last
    unrecorded: list[Mail] = field(default_factory=list)  # sent, while the store was not writable

    def is_paused(self, now: float) -> bool:
        pause = backoff(self.failures + 4, LONGEST_PAUSE) if self.failures else 0
        return 0 <= now - self.tried < pause


class Mailer:
    """A crash just after a server has taken a mail repeats it; none is ever lost."""

    def __init__(
        self,
        store: Store,
        config: Config,
        sites: Callable[[], Mapping[str, Site]],
        backlog: Callable[[str], int],
        write: Write,
    ) -> None:
        self._store, self._config, self._mails = store, config, Mails(store.database)
        self._sites, self._backlog, self._write = sites, backlog, write
        self._recipients = [
            _Recipient(schedule, mailbox, receiver)
            for schedule in config.schedules
            for mailbox, receiver in mailboxes(schedule).items()
        ]
        self._started = time.time()
        self._held_since: dict[tuple[str, str], float] = {}
        self._writing = threading.Lock()  # one at a time, as it takes the processor

    def start(self, jobs: Jobs) -> None:
        """Its problems degrade health, but neither fail it nor stop the heartbeat."""
        jobs.repeat("scheduled mail", self.plan, PLAN_SECONDS)
        for name, job in self.deliveries().items():
            jobs.repeat(name, job, SEND_SECONDS)

    def deliveries(self) -> dict[str, Callable[[], None]]:
        """A job for each recipient, by its name."""
        return {
            f"{title_of(each.schedule)} to {each.mailbox}": partial(self._deliver, each)
            for each in self._recipients
        }

    def plan(self) -> None:
        """Queue the latest period that is due, however many have passed since the last."""
        now, sites, planned = time.time(), dict(self._sites()), self._mails.planned()
        self._mails.keep_only([(each.schedule.name, each.mailbox) for each in self._recipients])
        for schedule in self._config.schedules:
            boxes = [each.mailbox for each in self._recipients if each.schedule is schedule]
            for subject, own in subjects(schedule, sites).items():
                mailing = Mailing(schedule.name, subject, boxes, latest_due(schedule, own, now))
                last = planned.get((schedule.name, subject))
                # One that is in the future was planned while the clock was wrong.
                if last is None or last > date.fromtimestamp(now) + ONE_DAY:
                    self._mails.begin(mailing)
                elif last < mailing.days.last and not self._is_held(mailing, own, now):
                    self._mails.queue_due(mailing, min(last + ONE_DAY, mailing.days.first), now)
                    self._held_since.pop((schedule.name, subject), None)

    def _is_held(self, mailing: Mailing, sites: list[Site], now: float) -> bool:
        """After a stop, the period's readings may still be on their way."""
        if 0 <= now - self._started < self._config.grace.total_seconds():
            return True
        since = self._held_since.setdefault((mailing.schedule, mailing.bridge), now)
        return now - since < LONGEST_HOLD and any(
            state is None
            or state.is_behind(now)
            or state.is_catching_up(self._backlog(state.id), self._config.settle, now)
            for state in (self._store.state(site.bridge.id) for site in sites)
        )

    def _deliver(self, recipient: _Recipient) -> None:
        """One mail at most. Raises Unavailable for as long as one that has failed waits."""
        self._record(recipient)
        key = recipient.schedule.name, recipient.mailbox
        if not (waiting := self._mails.waiting(*key)):
            return
        # One that someone has just asked for is tried at once.
        is_asked = bool(waiting[0].by) and not waiting[0].attempts
        if is_asked or not recipient.is_paused(time.time()):
            self._attempt(recipient, waiting[0])
            waiting = self._mails.waiting(*key)
        if any(mail.attempts for mail in waiting):
            raise Unavailable(
                f"cannot deliver; {counted(len(waiting), 'mail')} will be tried again"
            )

    def _attempt(self, recipient: _Recipient, mail: Mail) -> None:
        is_sent = False
        try:
            is_sent = recipient.receiver.send(self._document(recipient.schedule, mail))
        finally:
            recipient.failures = 0 if is_sent else recipient.failures + 1
            recipient.tried = time.time()
            if not is_sent:
                self._mails.failed(mail)
        recipient.unrecorded += [mail] * is_sent
        self._record(recipient)

    def _document(self, schedule: Schedule, mail: Mail) -> Document:
        """Written afresh at each attempt, so that it has the latest comment."""
        sites = subjects(schedule, dict(self._sites())).get(mail.bridge, [])
        with self._writing:
            return self._write(mail, [mail.bridge] if mail.bridge else [s.bridge.id for s in sites])

    def _record(self, recipient: _Recipient) -> None:
        for mail in recipient.unrecorded:
            self._mails.delivered(mail, time.time())
        recipient.unrecorded = []
