"""The site's time grid. A step is a whole number; instants are nanoseconds since 1970, UTC."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

HOUR = 3600 * 10**9
DAY = 24 * HOUR
NEVER = -(2**62)  # an instant or step before all others
FOREVER = 2**62  # in the year 2116
YEARS = range(1900, 2200)  # in which a date that a person gives must lie
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def nanoseconds(span: timedelta) -> int:
    return span // timedelta(microseconds=1) * 1000


def to_instant(moment: datetime) -> int:
    return nanoseconds(moment - _EPOCH)


def to_moment(instant: int) -> datetime:
    return _EPOCH + timedelta(microseconds=int(instant) // 1000)


@dataclass
class Grid:
    """Steps are laid from midnight UTC of the first reading's day, as pandas resamples."""

    interval: int
    phase: int = 0

    def anchor(self, first_instant: int) -> None:
        self.phase = first_instant // DAY * DAY % self.interval

    def step(self, moment: datetime) -> int:
        return self.step_of(to_instant(moment))

    def step_of(self, instant: int) -> int:
        return (instant - self.phase) // self.interval

    def floor(self, instant: int) -> int:
        """The start of its step."""
        return self.instant(self.step_of(instant))

    def first_step_from(self, instant: int) -> int:
        """The first that starts at or after `instant`."""
        return FOREVER if instant == FOREVER else -((self.phase - instant) // self.interval)

    def instant(self, step: int) -> int:
        return step * self.interval + self.phase

    def start(self, step: int) -> datetime:
        return to_moment(self.instant(step))

    def end(self, step: int) -> datetime:
        return self.start(step + 1)

    @property
    def hours(self) -> float:
        return self.interval / HOUR

    def steps(self, hours: float, at_least: int = 1) -> int:
        """The number of steps in `hours`, for rules that must suit minutes and weeks alike."""
        return max(at_least, round(hours / self.hours))
