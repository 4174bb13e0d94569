"""A change to the past of a record, and when it is worth judging that again."""

import time
from dataclasses import dataclass
from typing import Any, Self

from spanwatch.alerts import Alert
from spanwatch.common.grid import FOREVER, NEVER, to_instant

PAUSE_SECONDS = 0.25  # without another change, for a burst to count as over
LONGEST_BURST = 60  # seconds, after which it is revised although more is coming
_WORTHWHILE = 3  # times the gathered readings, that a revision may go over
LATE = "readings that came late do not bear it out"


@dataclass(frozen=True)
class Change:
    since: int  # the first instant that it affects
    offset: int  # of the first entry that is part of it
    why: str  # completes "Judging again, after …"
    began: float  # by the clock, as are the next two
    latest: float
    patience: float = 0  # seconds after `latest`, if it is all from sources that are steadily late
    cause: str = ""  # why an alert that is no longer found is withdrawn
    cause_from: int = FOREVER  # and from when that could be
    rewrites: bool = True  # else it only adds readings to what has been judged
    late_until: int = NEVER  # the time of the newest late reading
    late: frozenset[str] = frozenset()  # the channels that have late readings
    news_from: int = FOREVER  # that of the oldest which people were watching for

    @classmethod
    def now(cls, since: int, offset: int, why: str, cause: str = "", **more: Any) -> Self:
        now, cause_from = time.time(), since if cause else FOREVER
        return cls(since, offset, why, now, now, cause=cause, cause_from=cause_from, **more)

    def joined(self, later: Self) -> Self:
        return type(self)(
            since=min(self.since, later.since),
            offset=min(self.offset, later.offset),
            why=self.why if self.rewrites and not later.rewrites else later.why,
            began=min(self.began, later.began),
            latest=later.latest,
            patience=later.patience if self.patience else 0,
            cause=later.cause if self.cause in ("", LATE) and later.cause else self.cause,
            cause_from=min(self.cause_from, later.cause_from),
            rewrites=self.rewrites or later.rewrites,
            late_until=max(self.late_until, later.late_until),
            late=self.late | later.late,
            news_from=min(self.news_from, later.news_from),
        )

    def may_explain(self, alert: Alert) -> bool:
        """Whether it was found for the first time because of readings that are new."""
        since = self.news_from if self.rewrites else NEVER
        return to_instant(alert.last_paged.time) >= since

    def due_in(self, now: float, horizon: int, is_idle: bool) -> float:
        """In seconds. A source that is always late is gathered until it is worth the work."""
        if not self.patience:
            pause = self.latest + PAUSE_SECONDS - now if is_idle else LONGEST_BURST
            return min(pause, self.began + LONGEST_BURST - now)
        if _WORTHWHILE * (self.late_until - self.since) >= horizon - self.since and is_idle:
            return 0
        pause = self.latest + max(self.patience, PAUSE_SECONDS) - now
        return pause if is_idle else max(pause, self.began + LONGEST_BURST - now)
