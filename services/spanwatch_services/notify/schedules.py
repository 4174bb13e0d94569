"""When a report or a digest falls due, and whom it is for."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, time

from spanwatch.common.errors import InputError
from spanwatch.site.schema import Site
from spanwatch_services.notify.destinations import recipients_at
from spanwatch_services.notify.pagers import PAGERS
from spanwatch_services.notify.receivers import Receiver
from spanwatch_services.runtime.config import DigestSchedule, Schedule
from spanwatch_services.runtime.days import ONE_DAY, Days
from spanwatch_services.store.mails import DIGEST


def title_of(schedule: Schedule) -> str:
    return f'{"digest" if isinstance(schedule, DigestSchedule) else "report"} "{schedule.name}"'


def mailboxes(schedule: Schedule) -> dict[str, Receiver]:
    """By names that are safe to show, and that stay the same when a password is put right."""
    found = {}
    for number, url in enumerate(schedule.to, 1):
        place = f"{title_of(schedule)}, to no. {number}"
        for position, (plugin, _, mailbox) in enumerate(recipients_at(place, url), 1):
            if type(plugin) in PAGERS:
                raise InputError(f"{place}: this is a pager, at which each mail would page someone")
            receiver = Receiver(plugin)
            found[mailbox or f"recipient {position} of URL {number} ({receiver.service})"] = (
                receiver
            )
    return found


def subjects(schedule: Schedule, sites: Mapping[str, Site]) -> dict[str, list[Site]]:
    """The bridges that each of its mails is about, by the mail's `bridge`."""
    own = {name: site for name, site in sites.items() if name in (schedule.bridges or [name])}
    if isinstance(schedule, DigestSchedule):
        return {DIGEST: list(own.values())} if own else {}
    return {name: [site] for name, site in own.items()}


def latest_due(schedule: Schedule, sites: Sequence[Site], now: float) -> Days:
    """The latest period that has been over for long enough on every one of these sites' clocks."""
    clock = min(datetime.fromtimestamp(now, s.bridge.zone).replace(tzinfo=None) for s in sites)
    running = Days.around((clock - schedule.after).date(), schedule.every)
    return Days.around(running.first - ONE_DAY, schedule.every)


def next_due(schedule: Schedule, sites: Sequence[Site], now: float) -> tuple[Days, datetime]:
    days = Days.around(latest_due(schedule, sites, now).last + ONE_DAY, schedule.every)
    clock = datetime.combine(days.last + ONE_DAY, time.min) + schedule.after
    return days, max(clock.replace(tzinfo=site.bridge.zone).astimezone(UTC) for site in sites)
