"""What has been mailed and what is next, and sending a report or a digest now."""

import time
from datetime import date, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, Field

from spanwatch.common.errors import InputError
from spanwatch.common.settings import Settings
from spanwatch.formats.table import quote
from spanwatch_services.console.context import Context, new_id, signature
from spanwatch_services.notify.schedules import mailboxes, next_due, subjects
from spanwatch_services.runtime.days import Days, Every
from spanwatch_services.store.mails import DIGEST, Mail, Mailing, Mails
from spanwatch_services.web.guard import Engineer, Reader

router = APIRouter(prefix="/api/v1/mail", tags=["reports"])


class Upcoming(BaseModel):
    schedule: str
    kind: Literal["report", "digest"]
    every: Every
    bridges: list[str]
    mailboxes: list[str]
    first: date
    last: date
    due: datetime


class Post(BaseModel):
    upcoming: list[Upcoming]
    mails: list[Mail]  # the newest first


class SendNow(Settings):
    schedule: str
    bridge: str | None = None  # of a report
    first: date
    last: date
    by: str = ""
    id: str = Field(default_factory=new_id, max_length=64)  # the same twice sends once


@router.get("")
def post(
    console: Context,
    _: Reader,
    bridge: str | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Post:
    """Each schedule's next mail, and the latest ones with what became of them."""
    if bridge is not None:
        console.state(bridge)
    upcoming, served = [], dict(console.gateway.sites)
    for schedule in console.config.schedules:
        boxes = list(mailboxes(schedule))
        for subject, sites in subjects(schedule, served).items():
            bridges = [site.bridge.id for site in sites]
            if bridge is None or bridge in bridges:
                days, due = next_due(schedule, sites, time.time())
                upcoming.append(
                    Upcoming(
                        schedule=schedule.name,
                        kind="digest" if subject == DIGEST else "report",
                        every=schedule.every,
                        bridges=bridges,
                        mailboxes=boxes,
                        first=days.first,
                        last=days.last,
                        due=due,
                    )
                )
    names = {each.schedule for each in upcoming}
    mails = Mails(console.store.database).latest(bridge, limit)
    return Post(
        upcoming=upcoming, mails=[m for m in mails if m.bridge or not bridge or m.schedule in names]
    )


@router.post("", status_code=202)
def send_now(asked: SendNow, console: Context, caller: Engineer) -> list[Mail]:
    """Queue a schedule's mail on any days, for its recipients. Its due mails still go."""
    by, name = signature(caller, asked.by, ""), asked.schedule
    schedule = next((each for each in console.config.schedules if each.name == name), None)
    if schedule is None:
        raise HTTPException(404, f"the settings have no report or digest named {quote(name)}")
    own = subjects(schedule, dict(console.gateway.sites))
    subject = DIGEST if DIGEST in own else asked.bridge or ""
    if subject not in own:
        raise InputError(f"bridge: give one of those that {quote(name)} reports on")
    days = Days.chosen(console.state(own[subject][0].bridge.id), asked.first, asked.last)
    mailing = Mailing(name, subject, list(mailboxes(schedule)), days)
    return Mails(console.store.database).queue_asked(mailing, asked.id, by, time.time())
