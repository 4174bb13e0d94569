"""Files from the console, which wait for a person if they would change stored ratings.

Each upload has a folder, with the files that wait and the outcome of the others. So its page can
be loaded again without sending anything twice.
"""

import secrets
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from spanwatch.common.errors import InputError
from spanwatch.formats import File
from spanwatch_services.condition.ledger import WAIT_SECONDS
from spanwatch_services.condition.receipts import Preview, Receipt, Terms
from spanwatch_services.runtime.files import write_durably
from spanwatch_services.runtime.log import Unavailable

KEEP_DAYS = 7
MAX_WAITING = 20  # uploads
Answer = Literal["store", "overrule", "discard"]


class Part(BaseModel):
    """One file. With none of these set, it waits behind an earlier one."""

    name: str
    preview: Preview | None = None
    receipt: Receipt | None = None
    refusal: str | None = None
    discarded: bool = False

    @property
    def waits(self) -> bool:
        return not (self.receipt or self.refusal or self.discarded)


class Upload(BaseModel):
    version: Literal[1] = 1
    id: str
    by: str
    parts: list[Part] = []

    @property
    def waits(self) -> bool:
        return any(part.waits for part in self.parts)


class Uploads:
    def __init__(self, folder: Path, accept: Callable[[File, str, Terms], Receipt]) -> None:
        self._folder, self._accept = folder, accept

    def begin(self, files: Iterable[File], by: str) -> Upload:
        """Store them in order, up to the first that needs a look."""
        upload = Upload(id=secrets.token_hex(8), by=by)
        with self._changing(upload.id):
            self._forget_old_ones()
            if len(self.waiting()) >= MAX_WAITING:
                raise InputError(f"{MAX_WAITING} uploads wait for an answer; settle one first")
            for number, file in enumerate(files):
                part = Part(name=file.name)
                if not upload.waits:  # a later file corrects an earlier one, so it cannot pass it
                    self._try(part, file, by, Terms(asks=True))
                if part.waits:
                    write_durably(self._folder / upload.id / str(number), file.data)
                upload.parts.append(part)
                self._save(upload)
        return upload

    def answer(self, id: str, number: int, answer: Answer, agreed: str, by: str) -> None:
        """Settle a file, and go on to the next. A second click does nothing."""
        if not self.get(id):
            return
        with self._changing(id):
            upload = self.get(id)
            waiting = [each for each in enumerate(upload.parts if upload else ()) if each[1].waits]
            if not upload or not waiting or waiting[0][0] != number:
                return
            terms = Terms(asks=True, agreed=agreed, overrules=answer == "overrule")
            waiting[0][1].discarded = answer == "discard"
            for at, part in waiting:
                path = self._folder / id / str(at)
                if part.waits:
                    self._try(part, File(part.name, path.read_bytes()), by, terms)
                self._save(upload)
                if part.waits:
                    break
                path.unlink()
                terms = Terms(asks=True)

    def get(self, id: str) -> Upload | None:
        with suppress(OSError, ValidationError):
            return Upload.model_validate_json((self._folder / id / "upload.json").read_bytes())
        return None

    def waiting(self) -> list[Upload]:
        ids = sorted({path.parent.name for path in self._folder.glob("*/[0-9]*")})
        return [upload for upload in map(self.get, ids) if upload and upload.waits]

    @contextmanager
    def on_disk(self, file: File) -> Iterator[Path]:
        """For a child process to read. What a crash leaves here goes with the old uploads."""
        with ExitStack() as stack:
            try:
                self._folder.mkdir(exist_ok=True)
                self._forget_old_ones()
                path = Path(stack.enter_context(TemporaryDirectory(dir=self._folder)), "file")
                path.write_bytes(file.data)
            except OSError as error:
                raise Unavailable(f"cannot keep the upload: {error.strerror or error}") from None
            yield path

    def _try(self, part: Part, file: File, by: str, terms: Terms) -> None:
        """Each file stands alone, so one that is refused costs the others nothing."""
        try:
            outcome = self._accept(file, by, terms)
        except InputError as error:
            part.refusal = str(error)
        except Unavailable as error:
            if part.preview:
                raise  # it still waits, and can be answered again
            part.refusal = f"{file.name}: {error}; upload it again shortly"
        else:
            if isinstance(outcome, Preview):
                part.preview = outcome
                return
            part.receipt = outcome
        part.preview = None

    @contextmanager
    def _changing(self, id: str) -> Iterator[None]:
        try:
            (self._folder / id).mkdir(parents=True, exist_ok=True)
            with FileLock(self._folder / id / "lock", timeout=WAIT_SECONDS):
                yield
        except OSError as error:
            raise Unavailable(f"cannot keep the upload: {error.strerror or error}") from None

    def _save(self, upload: Upload) -> None:
        write_durably(self._folder / upload.id / "upload.json", upload.model_dump_json().encode())

    def _forget_old_ones(self) -> None:
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - KEEP_DAYS * 86_400:
                    shutil.rmtree(path)
