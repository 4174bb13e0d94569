"""The API for channels' settings and for surveys. `docs/editing.md` describes it."""

from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel

from spanwatch.common.settings import Settings
from spanwatch.site.changes import Change, settings_of
from spanwatch_services.console import commands, site_edits
from spanwatch_services.console.context import Console, Context
from spanwatch_services.console.editing import surveys
from spanwatch_services.console.editing.trials import Trial, trials
from spanwatch_services.console.site_edits import Signed
from spanwatch_services.runtime.outputs import Event
from spanwatch_services.web.guard import Engineer, Operator, Reader

router = APIRouter(prefix="/api/v1/bridges/{bridge}", tags=["editing"])


class SiteSettings(BaseModel):
    read_only: str | None  # why they cannot be changed
    channels: dict[str, dict[str, Any]]


class Proposal(Settings):
    changes: list[Change]


class SignedProposal(Proposal, Signed):
    pass


class Review(BaseModel):
    changes: list[Change]  # those that would have an effect
    trials: list[Trial]


@router.get("/settings")
def settings(bridge: str, console: Context, _: Reader) -> SiteSettings:
    """Each channel's settings, as the `old` of a change must give them."""
    channels = {name: settings_of(each) for name, each in console.site(bridge).channels.items()}
    return SiteSettings(read_only=site_edits.why_fixed(console, bridge) or None, channels=channels)


@router.post("/settings/preview")
def review(bridge: str, proposal: Proposal, console: Context, _: Reader) -> Review:
    """How often the changed limits would have been passed. Nothing is changed."""
    before = console.site(bridge)
    after, made = site_edits.checked(before, proposal.changes)
    return Review(
        changes=made, trials=trials(console.store, console.state(bridge), before, after, made)
    )


@router.post("/settings")
def change(
    bridge: str, proposal: SignedProposal, console: Context, caller: Engineer, response: Response
) -> Event | None:
    """200 once done, 409 if an `old` is out of date, 202 if it is saved but not yet in force."""
    site_edits.change(console, bridge, proposal.changes, proposal, caller)
    return _outcome(console, bridge, proposal, response)


@router.post("/surveys")
def enter_survey(
    bridge: str, survey: surveys.Survey, console: Context, caller: Operator, response: Response
) -> Event | None:
    """409 if other values are stored for that time, and `replaces` does not give them."""
    surveys.enter(console, bridge, survey, caller)
    return _outcome(console, bridge, survey, response)


def _outcome(console: Console, bridge: str, signed: Signed, response: Response) -> Event | None:
    outcome = commands.outcome_of(console, bridge, signed.id)
    response.status_code = 200 if outcome else 202
    return outcome
