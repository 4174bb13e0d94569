"""Views that people have saved under a name."""

import time
from datetime import UTC, datetime

from fastapi import HTTPException
from pydantic import BaseModel, TypeAdapter

from spanwatch.common.errors import InputError
from spanwatch.formats.table import quote
from spanwatch.site.schema import Site
from spanwatch_services.console.context import new_id
from spanwatch_services.console.views.address import Overlay, Profile, View, address_of
from spanwatch_services.console.views.database import checked_name
from spanwatch_services.console.views.profile import lines_of
from spanwatch_services.runtime.database import Database

MAX_VIEWS = 200  # of one bridge
_VIEW: TypeAdapter[View] = TypeAdapter(View)


class SavedView(BaseModel):
    id: str
    name: str
    by: str
    saved: datetime
    view: View  # with its channels' present names
    address: str
    missing: list[str]  # channels, or the line, that are no longer in the site file


def all_of(database: Database, site: Site) -> list[SavedView]:
    query = "SELECT id, name, author, saved, view FROM views WHERE bridge = ?"
    found = [_described(site, *row) for row in database.rows(query, site.bridge.id)]
    return sorted(found, key=lambda each: each.name.casefold())


def find(database: Database, site: Site, view_id: str) -> SavedView:
    for each in all_of(database, site):
        if each.id == view_id:
            return each
    raise HTTPException(404, "there is no such saved view; someone may have deleted it")


def save(
    database: Database, site: Site, name: str, view: View, by: str, replace: bool = False
) -> SavedView:
    """A view that replaces another keeps its id, so that links to it go on working."""
    name, bridge, view = checked_name(name), site.bridge.id, _pinned(view, site)
    if missing := _missing(view, site):
        raise InputError(f"view: the site file has no {quote(missing[0])}")
    if isinstance(view, Overlay) and not view.channel:
        raise InputError("view: choose at least one channel")
    text = view.model_dump_json()
    with database.writing() as db:
        rows = db.execute("SELECT name, id, author, view FROM views WHERE bridge = ?", [bridge])
        taken = {row[0]: row[1:] for row in rows}
        view_id, author, stored = taken.get(name, (new_id(), by, text))
        if stored != text and not replace:
            cause = f"{author} has saved another view as {quote(name)}"
            raise HTTPException(409, f"{cause}; choose another name, or replace it")
        if name not in taken and len(taken) >= MAX_VIEWS:
            raise HTTPException(409, f"a bridge can have {MAX_VIEWS} saved views; delete one")
        if name not in taken or stored != text:
            row = [view_id, bridge, name, by, time.time(), text]
            db.execute("INSERT OR REPLACE INTO views VALUES (?, ?, ?, ?, ?, ?)", row)
    return find(database, site, view_id)


def delete(database: Database, site: Site, view_id: str) -> None:
    with database.writing() as db:
        db.execute("DELETE FROM views WHERE bridge = ? AND id = ?", [site.bridge.id, view_id])


def _pinned(view: View, site: Site) -> View:
    """The first line of today may not be the first of next year."""
    if isinstance(view, Profile):
        return view.model_copy(update={"line": view.line or next(iter(lines_of(site)), "line")})
    return view.following(site)


def _missing(view: View, site: Site) -> list[str]:
    if isinstance(view, Profile):
        return [] if view.line in lines_of(site) else [view.line or ""]
    return view.missing(site)


def _described(site: Site, view_id: str, name: str, by: str, saved: float, text: str) -> SavedView:
    view = _pinned(_VIEW.validate_json(text), site)
    return SavedView(
        id=view_id,
        name=name,
        by=by,
        saved=datetime.fromtimestamp(saved, UTC),
        view=view,
        address=address_of(view, site),
        missing=_missing(view, site),
    )
