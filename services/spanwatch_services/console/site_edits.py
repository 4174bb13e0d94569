"""Change a bridge's site file in a person's name, and put that on the bridge's log."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from fastapi import HTTPException
from pydantic import Field

from spanwatch.commands import Undo
from spanwatch.common.errors import InputError
from spanwatch.common.settings import Settings
from spanwatch.site.changes import Change, Stale, applied, shown, title
from spanwatch.site.file import parse_site
from spanwatch.site.schema import Site
from spanwatch.site.writing import rewritten
from spanwatch_services.console.context import MAX_NAME, Console, new_id, signature
from spanwatch_services.console.local import Local
from spanwatch_services.console.site_disk import put_text, why_read_only
from spanwatch_services.gateway.site_files import SiteFiles, SiteText, counted_once_more
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.messages import Edit, SiteChange
from spanwatch_services.runtime.outputs import Event
from spanwatch_services.web.guard import Caller

SETTLE_SECONDS = 1  # for which a file that was edited on the server must stay the same
MOST_DESCRIBED = 100  # changes, in a line of the history
_made: deque[tuple[Path, str]] = deque(maxlen=1000)  # lately, and perhaps not yet in the store


class Signed(Settings):
    by: str = ""
    note: str = ""
    id: str = Field(
        default_factory=new_id,
        min_length=1,
        max_length=MAX_NAME,
        description="By which to undo it. A request that is sent again with it changes nothing",
    )


def why_fixed(console: Console, bridge: str) -> str:
    """Empty if its site file can be changed."""
    path = console.site_files.path_of(bridge) if console.site_files else None
    return why_read_only(path) if path else f"{bridge} has no site file here"


def why_no_new_bridge(console: Console) -> str:
    if console.site_files and (folder := console.site_files.folder):
        return why_read_only(folder)
    return "a new bridge's site file needs a folder: start the service with --site FOLDER"


def change(
    console: Console,
    bridge: str,
    changes: Sequence[Change],
    signed: Signed,
    caller: Caller,
    undone: Event | None = None,
) -> None:
    """All of them or none. Its line of the history follows, under the id that it is signed with."""
    console.site(bridge)
    by, files = signature(caller, signed.by, signed.note), console.site_files
    if (cause := why_fixed(console, bridge)) or not files or not (path := files.path_of(bridge)):
        raise HTTPException(409, cause)
    with files.locked():
        if (path, signed.id) in _made or console.store.outcome(bridge, signed.id):
            return
        before = _settled(files, path, console.site(bridge))
        site, made = checked(before.site, changes)
        after = SiteText(counted_once_more(rewritten(before.text, before.site, site)), site)
        put_text(path, after.text, before.text)
        took_back = f"Took back the edit by {undone.by}: " if undone else ""
        edit = Edit(
            id=signed.id,
            by=by,
            note=signed.note,
            detail=took_back + describe(made, site),
            changes=tuple(made),
            undoes=undone.command if undone else None,
        )
        try:
            # An edit on the server that is not yet on the log gets a line of its own.
            console.gateway.append(
                bridge, [SiteChange(site=before.site), SiteChange(site=site, edit=edit)]
            )
        except Unavailable:
            put_text(path, counted_once_more(before.text), after.text)
            raise
        console.gateway.know_site(site)
        _made.append((path, signed.id))
        with suppress(OSError):  # the job that watches the file does so too, and reports it
            files.note(path, after)


def undo(console: Console, bridge: str, command: Undo, undone: Event, caller: Caller) -> None:
    if not caller.may_edit:
        raise HTTPException(403, "only an engineer may undo a change to the site file")
    signed = Signed(by=command.by, note=command.note, id=command.id or new_id())
    inverse = [each.inverse() for each in reversed(undone.changes)]
    change(console, bridge, inverse, signed, caller, undone)


def add_bridge(console: Console, text: str, edit: Edit) -> None:
    site, files = parse_site(text), console.site_files
    if (cause := why_no_new_bridge(console)) or not files or not files.folder:
        raise HTTPException(409, cause)
    bridge = site.bridge.id
    path = files.folder / f"{bridge}.toml"
    with files.locked():
        # The store also knows those that are no longer served, whose readings it would inherit.
        taken = {name.casefold() for name in (*console.gateway.sites, *console.store.bridges())}
        if bridge.casefold() in taken or files.path_of(bridge) or path.exists():
            raise HTTPException(409, f'the id "{bridge}" is taken; choose another')
        put_text(path, text, None)
        try:
            console.gateway.append(bridge, [SiteChange(site=site, edit=edit)])
        except Unavailable:
            path.unlink()
            raise
        console.watch(site)
        files.note(path, SiteText(text, site))


def checked(site: Site, changes: Sequence[Change]) -> tuple[Site, list[Change]]:
    try:
        after, made = applied(site, changes)
    except Stale as error:
        raise HTTPException(409, str(error)) from None
    if not made:
        raise InputError("nothing would change")
    return after, made


def describe(changes: Sequence[Change], site: Site) -> str:
    words = [f"{title(each)}: {' → '.join(values_of(each, site))}" for each in changes]
    if more := len(words[MOST_DESCRIBED:]):
        words[MOST_DESCRIBED:] = [f"and {more:,} more"]
    return f"{'; '.join(words)}."


def values_of(change: Change, site: Site) -> tuple[str, str]:
    """The old and the new, with times by the site's clock."""

    def when(text: object) -> str:
        return Local(site).when(datetime.fromisoformat(str(text)))

    def words(value: object) -> str:
        if change.key == "calibration" and isinstance(value, dict):
            factors = {key: value[key] for key in ("scale", "offset") if key in value}
            return shown({"from": when(value["from"]), **factors})
        return when(value) if change.key == "retired" and value else shown(value)

    return words(change.old), words(change.new)


def _settled(files: SiteFiles, path: Path, in_force: Site) -> SiteText:
    """Half a saved file can be valid."""
    try:
        found = files.read(path)
        if found.site != in_force:
            time.sleep(SETTLE_SECONDS)
            if files.read(path).text != found.text or found.site.bridge.id != in_force.bridge.id:
                raise InputError(f"{path} is being edited")
    except InputError as error:
        raise HTTPException(409, f"nothing is saved until this is mended: {error}") from None
    return found
