"""Files that were uploaded for a new bridge, kept in the data folder until they are loaded."""

import secrets
import shutil
import threading
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import BinaryIO, Literal

from fastapi import HTTPException
from pydantic import BaseModel, Field, ValidationError

from spanwatch.common.errors import InputError
from spanwatch.formats import File
from spanwatch_services.console.editing.first_look import FirstLook, Hints
from spanwatch_services.runtime.disk import RESERVE_BYTES, check_space
from spanwatch_services.runtime.files import write_durably
from spanwatch_services.web.guard import MAX_DRAFT

MAX_FILES = 1000
MAX_WAITING = 10
KEPT = timedelta(days=7)


class Upload(BaseModel):
    name: str
    size: int


class Receipt(BaseModel):
    stored: int = Field(0, description="Values that are durable, repeated ones included")
    repeated: int = Field(0, description="Of them, those that an earlier attempt had stored")
    conflicts: int = Field(0, description="Values not used, as a stored one differs")
    is_compared: bool = Field(True, description="Whether those two counts are complete")
    notes: list[str] = Field([], description="What was set aside or assumed, and why")
    offset: int = Field(0, description="They have been judged once `progress` reaches this")


class Draft(BaseModel):
    version: Literal[1] = 1
    id: str
    by: str
    time: datetime
    files: list[Upload]
    hints: Hints
    state: Literal["unreadable", "read", "loading", "stopped", "loaded"] = "unreadable"
    error: str = ""  # why it is unreadable, or stopped
    look: FirstLook | None = None
    bridge: str | None = None  # once it has been added
    done: float = 0  # the share that has been loaded
    receipt: Receipt | None = None


class Drafts:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.busy = threading.Lock()  # one is read or loaded at a time, to bound the memory
        self.loading: Draft | None = None

    def begin(self, uploads: Sequence[tuple[str, BinaryIO]], by: str, hints: Hints) -> Draft:
        if not uploads:
            raise InputError("choose a file")
        if sum(draft.state != "loaded" for draft in self.all()) >= MAX_WAITING:
            raise HTTPException(409, f"{MAX_WAITING} uploads are waiting; discard one first")
        check_space(self._folder.parent, RESERVE_BYTES + MAX_DRAFT)
        draft = Draft(id=secrets.token_hex(8), by=by, time=datetime.now(UTC), files=[], hints=hints)
        draft.error = "the files have yet to be read"
        try:
            self.save(draft)  # first, so that the files are found and removed after a crash
            for number, (name, content) in enumerate(uploads):
                write_durably(self._folder / draft.id / f"{number}.upload", data := content.read())
                draft.files.append(Upload(name=name[-200:], size=len(data)))
            self.save(draft)
        except BaseException:
            self.discard(draft)
            raise
        return draft

    def get(self, name: str) -> Draft:
        if (loading := self.loading) and loading.id == name:
            return loading
        try:
            draft = Draft.model_validate_json((self._folder / name / "draft.json").read_bytes())
        except (FileNotFoundError, ValidationError):
            cause = f"there is no such upload; each is kept for {KEPT.days} days"
            raise HTTPException(404, cause) from None
        if draft.state == "loading":
            draft.state, draft.error = "stopped", "the service stopped meanwhile"
        return draft

    def all(self) -> list[Draft]:
        """Newest first. Those that are too old are removed."""
        found = []
        for file in self._folder.glob("*/draft.json"):
            try:
                found.append(draft := self.get(file.parent.name))
            except HTTPException:
                continue
            if datetime.now(UTC) - draft.time > KEPT and draft.state != "loading":
                self.discard(found.pop())
        return sorted(found, key=lambda draft: draft.time, reverse=True)

    def save(self, draft: Draft) -> None:
        write_durably(self._folder / draft.id / "draft.json", draft.model_dump_json().encode())

    def files(self, draft: Draft) -> list[File]:
        return [
            File(each.name, (self._folder / draft.id / f"{number}.upload").read_bytes())
            for number, each in enumerate(draft.files)
        ]

    def drop_files(self, draft: Draft) -> None:
        for file in (self._folder / draft.id).glob("*.upload"):
            file.unlink()

    def discard(self, draft: Draft) -> None:
        shutil.rmtree(self._folder / draft.id, ignore_errors=True)
