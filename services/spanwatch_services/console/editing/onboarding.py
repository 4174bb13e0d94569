"""From uploaded files to a bridge with its history: read them, confirm the site, and load."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import pandas as pd
from fastapi import HTTPException
from pydantic import Field, ValidationError

from spanwatch.common.errors import InputError
from spanwatch.common.settings import Settings
from spanwatch.formats import Stream, stream_readings
from spanwatch.formats.table import quote
from spanwatch.site.changes import MAX_TEXT
from spanwatch.site.file import describe_problem, parse_site
from spanwatch.site.schema import Kind, Site
from spanwatch.site.wording import counted, listed
from spanwatch.site.writing import rewritten
from spanwatch_services.console import site_edits
from spanwatch_services.console.context import Console, new_id, signature
from spanwatch_services.console.editing.drafts import Draft, Drafts, Receipt
from spanwatch_services.console.editing.first_look import Hints, first_look
from spanwatch_services.gateway import gateway
from spanwatch_services.gateway.parsed import Parsed
from spanwatch_services.runtime.log import Overloaded, Unavailable
from spanwatch_services.runtime.messages import Edit
from spanwatch_services.runtime.threads import logger
from spanwatch_services.web.guard import Caller

BLOCK_VALUES = 200_000
BUSY_SECONDS = 20  # for which a request waits its turn
PATIENCE_SECONDS = 600  # for which loading waits for a log that takes nothing


class Choice(Settings):
    """What is left out stays as it was drafted."""

    kind: Kind | None = None
    unit: str | None = Field(None, max_length=MAX_TEXT)
    label: str | None = Field(None, max_length=MAX_TEXT)
    keep: bool = True


class Confirmation(Settings):
    id: str | None = None
    name: str | None = Field(None, max_length=MAX_TEXT)
    interval: str | None = None
    channels: dict[str, Choice] = Field(default_factory=dict)
    by: str = ""
    note: str = ""


def drafts_of(console: Console) -> Drafts:
    return _drafts_in(console.process.folder.path / "drafts")


@cache
def _drafts_in(folder: Path) -> Drafts:
    return Drafts(folder)


def read(console: Console, name: str, hints: Hints) -> Draft:
    """Files that cannot be read are kept, to be read again with other hints."""
    drafts = drafts_of(console)
    with _turn(drafts):
        draft = _in_state(drafts, name, "unreadable", "read")
        draft.hints, draft.look, draft.state, draft.error = hints, None, "read", ""
        try:
            draft.look = first_look(drafts.files(draft), hints)
        except InputError as error:
            draft.state, draft.error = "unreadable", str(error)
        drafts.save(draft)
    return draft


def add_bridge(console: Console, name: str, given: Confirmation, caller: Caller) -> Draft:
    """The files are first read by the confirmed site, so that a bridge comes with its history."""
    drafts, by = drafts_of(console), signature(caller, given.by, given.note)
    with ExitStack() as held:
        held.enter_context(_turn(drafts))
        draft = _in_state(drafts, name, "read")
        assert draft.look
        site, text = _confirmed(draft.look.site_file, given)
        stream = held.enter_context(_stream(drafts, draft, site))
        files = listed([each.name for each in draft.files])
        detail = f"With {counted(len(site.channels), 'channel')}, from {files}."
        site_edits.add_bridge(
            console, text, Edit(id=new_id(), by=by, note=given.note, detail=detail)
        )
        draft.bridge = site.bridge.id
        return _start_loading(console, draft, stream, held)


def load_again(console: Console, name: str) -> Draft:
    drafts = drafts_of(console)
    with ExitStack() as held:
        held.enter_context(_turn(drafts))
        draft = _in_state(drafts, name, "stopped")
        stream = held.enter_context(_stream(drafts, draft, console.site(draft.bridge or "")))
        return _start_loading(console, draft, stream, held)


def discard(console: Console, name: str) -> None:
    with _turn(drafts := drafts_of(console)):
        drafts.discard(drafts.get(name))


@contextmanager
def _turn(drafts: Drafts) -> Iterator[None]:
    if not drafts.busy.acquire(timeout=BUSY_SECONDS):
        raise Overloaded("other files are being read or loaded")
    try:
        yield
    finally:
        drafts.busy.release()


@contextmanager
def _stream(drafts: Drafts, draft: Draft, site: Site) -> Iterator[Stream]:
    with stream_readings(drafts.files(draft), site, options=draft.hints.options()) as stream:
        yield stream


def _in_state(drafts: Drafts, name: str, *states: str) -> Draft:
    if (draft := drafts.get(name)).state not in states:
        raise HTTPException(409, f"that cannot be done, as this upload is {draft.state}")
    return draft


def _confirmed(drafted: str, given: Confirmation) -> tuple[Site, str]:
    before = parse_site(drafted)
    document = before.model_dump()
    document["bridge"] |= given.model_dump(include={"id", "name", "interval"}, exclude_none=True)
    for name, choice in given.channels.items():
        if name not in before.channels:
            raise InputError(f"channels: the files have no {quote(name)}")
        document["channels"][name] |= choice.model_dump(exclude={"keep"}, exclude_none=True)
        if not choice.keep:
            del document["channels"][name]
    try:
        site = Site.model_validate(document)
    except ValidationError as error:
        raise InputError(describe_problem(error.errors()[0]).removeprefix("bridge.")) from None
    text = drafted.partition("\n")[2]  # its first line calls it a draft
    return site, rewritten(text, before, site)


def _start_loading(console: Console, draft: Draft, stream: Stream, held: ExitStack) -> Draft:
    """The thread takes over all that is held."""
    drafts = drafts_of(console)
    draft.state, draft.error, draft.done, draft.receipt = "loading", "", 0, Receipt()
    drafts.save(draft)
    drafts.loading = draft
    arguments = console, draft, stream, held.pop_all()
    threading.Thread(target=_load, args=arguments, name="loading", daemon=True).start()
    return draft


def _load(console: Console, draft: Draft, stream: Stream, held: ExitStack) -> None:
    drafts, total = drafts_of(console), draft.receipt
    assert total
    assert draft.bridge
    with held:
        held.callback(setattr, drafts, "loading", None)
        try:
            for frame in stream.in_rows(BLOCK_VALUES // (len(stream.names) + 1)):
                _add(total, _accept(console, draft.bridge, frame))
                draft.done = stream.share_done
        except Exception as error:
            is_foreseen = isinstance(error, InputError | Unavailable | OSError)
            logger.error("Loading %s: %s", draft.bridge, error, exc_info=not is_foreseen)
            draft.error = str(error) if is_foreseen else "an error; see the service's log"
        total.notes[:0] = stream.notes
        draft.state = "stopped" if draft.error else "loaded"
        drafts.save(draft)
        if not draft.error:
            drafts.drop_files(draft)


def _accept(console: Console, bridge: str, frame: pd.DataFrame) -> gateway.Receipt:
    waited = 0
    while True:
        try:
            return console.gateway.accept(
                bridge, Parsed(frame), "upload", throttle=True, is_answered=True
            )
        except Unavailable:
            if (waited := waited + 1) > PATIENCE_SECONDS or console.process.jobs.stopping.wait(1):
                raise


def _add(total: Receipt, part: gateway.Receipt) -> None:
    total.stored += part.accepted
    total.repeated += part.repeated or 0
    total.conflicts += part.conflicts or 0
    total.is_compared &= part.conflicts is not None
    total.notes += part.rejected
    total.offset = max(total.offset, part.offset)
