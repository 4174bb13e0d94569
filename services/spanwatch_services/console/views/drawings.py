"""The owner's drawings and photographs, and where the sensors are on them."""

import hashlib
import sqlite3
import time
from collections.abc import Mapping
from datetime import UTC, datetime

from fastapi import HTTPException
from pydantic import BaseModel, Field

from spanwatch.common.errors import InputError
from spanwatch.common.settings import Settings
from spanwatch.formats.table import quote
from spanwatch.site.schema import Site
from spanwatch_services.console.context import new_id
from spanwatch_services.console.rendering import bridge_url
from spanwatch_services.console.views import images
from spanwatch_services.console.views.database import checked_name
from spanwatch_services.runtime.database import Database

MAX_DRAWINGS = 20  # of one bridge
_GONE = "there is no such drawing; someone may have deleted it"


class Place(Settings):
    """In percent of the image's width and height, from its top left."""

    x: float = Field(ge=0, le=100)
    y: float = Field(ge=0, le=100)


class Drawing(BaseModel):
    id: str
    name: str
    by: str
    saved: datetime
    media_type: str
    image: str  # its address, which changes with its content
    sensors: dict[str, Place]  # by their channels' present names


def all_of(database: Database, site: Site) -> list[Drawing]:
    """In the order that they were added."""
    query = """SELECT id, name, author, saved, media_type, checksum FROM drawings
        WHERE bridge = ? ORDER BY rowid"""
    bridge = site.bridge.id
    with database.reading() as db:
        return [
            Drawing(
                id=key,
                name=name,
                by=by,
                saved=datetime.fromtimestamp(saved, UTC),
                media_type=media_type,
                image="/api/v1" + bridge_url(bridge, f"views/drawings/{key}/image", v=checksum),
                sensors=_sensors(db, site, key),
            )
            for key, name, by, saved, media_type, checksum in db.execute(query, [bridge]).fetchall()
        ]


def find(database: Database, site: Site, drawing: str) -> Drawing:
    for each in all_of(database, site):
        if each.id == drawing:
            return each
    raise HTTPException(404, _GONE)


def image(database: Database, site: Site, drawing: str) -> tuple[bytes, str, str]:
    """With its media type and checksum."""
    query = "SELECT image, media_type, checksum FROM drawings WHERE bridge = ? AND id = ?"
    if rows := database.rows(query, site.bridge.id, drawing):
        return rows[0]
    raise HTTPException(404, _GONE)


def add(database: Database, site: Site, name: str, data: bytes, by: str) -> Drawing:
    """Sending the same one again changes nothing."""
    name, bridge, row = checked_name(name), site.bridge.id, _image_row(data, by)
    with database.writing() as db:
        rows = db.execute("SELECT name, id, checksum FROM drawings WHERE bridge = ?", [bridge])
        taken = {each[0]: each[1:] for each in rows}
        drawing, checksum = taken.get(name, (new_id(), None))
        if name in taken and checksum != _checksum(data):
            raise HTTPException(409, f"there is a drawing called {quote(name)} already")
        if name not in taken:
            if len(taken) >= MAX_DRAWINGS:
                raise HTTPException(409, f"a bridge can have {MAX_DRAWINGS} drawings; delete one")
            insert = "INSERT INTO drawings VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
            db.execute(insert, [drawing, bridge, name, *row])
    return find(database, site, drawing)


def replace_image(database: Database, site: Site, drawing: str, data: bytes, by: str) -> Drawing:
    """Its sensors stay where they are."""
    update = """UPDATE drawings SET author = ?, saved = ?, media_type = ?, checksum = ?, image = ?
        WHERE bridge = ? AND id = ?"""
    row = _image_row(data, by)
    with database.writing() as db:
        db.execute(update, [*row, site.bridge.id, drawing])
    return find(database, site, drawing)


def place(
    database: Database, site: Site, drawing: str, places: Mapping[str, Place | None]
) -> Drawing:
    """None takes a sensor off. Others are left alone, so two people can work on one drawing."""
    with database.writing() as db:
        _check_exists(db, site, drawing)
        for given, spot in places.items():
            if (name := site.renamed.get(given, given)) not in site.channels:
                raise InputError(f"{site.bridge.id} has no channel {quote(name)}")
            names = [(drawing, each) for each in (name, *site.channels[name].formerly)]
            db.executemany("DELETE FROM places WHERE drawing = ? AND channel = ?", names)
            if spot:
                db.execute("INSERT INTO places VALUES (?, ?, ?, ?)", [*names[0], spot.x, spot.y])
    return find(database, site, drawing)


def delete(database: Database, site: Site, drawing: str) -> None:
    query = "DELETE FROM drawings WHERE bridge = ? AND id = ?"
    with database.writing() as db:
        if db.execute(query, [site.bridge.id, drawing]).rowcount:
            db.execute("DELETE FROM places WHERE drawing = ?", [drawing])


def _check_exists(db: sqlite3.Connection, site: Site, drawing: str) -> None:
    query = "SELECT 1 FROM drawings WHERE bridge = ? AND id = ?"
    if not db.execute(query, [site.bridge.id, drawing]).fetchone():
        raise HTTPException(404, _GONE)


def _sensors(db: sqlite3.Connection, site: Site, drawing: str) -> dict[str, Place]:
    """A channel that has left the site file keeps its place, unseen, in case it comes back."""
    rows = db.execute("SELECT channel, x, y FROM places WHERE drawing = ?", [drawing])
    places = {site.renamed.get(name, name): Place(x=x, y=y) for name, x, y in rows}
    return {name: places[name] for name in site.channels if name in places}


def _image_row(data: bytes, by: str) -> tuple[str, float, str, str, bytes]:
    return by, time.time(), images.media_type(data), _checksum(data), data


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
