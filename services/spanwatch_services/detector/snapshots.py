"""A detector's saved state, with the offset that it covers. The newest few are kept."""

import io
import re
import threading
import time
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from spanwatch.errors import InputError
from spanwatch.monitor import Monitor
from spanwatch_services.runtime.files import write_durably
from spanwatch_services.runtime.outputs import Status
from spanwatch_services.runtime.threads import logger

KEPT = 3
ABANDONED_SECONDS = 600  # after which a half-written file is no longer anyone's
_IN_MEMORY = threading.Semaphore(2)  # each takes a few times its size while it is read or written
_NAME = re.compile(r"/(\d{15})\.zip$")


@dataclass
class Snapshot:
    offset: int
    status: Status
    monitor: Monitor


class Snapshots:
    """Two workers may share them: the same offset is always the same state."""

    def __init__(self, place: Path | str) -> None:
        """A folder, or any URL that fsspec knows, such as s3://bucket/folder."""
        try:
            self._files, self._folder = url_to_fs(str(place), use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise InputError(f"settings, snapshots: {error}") from None
        self._unusable: set[int] = set()

    def save(self, snapshot: Snapshot) -> None:
        with _IN_MEMORY, io.BytesIO() as data:
            with zipfile.ZipFile(data, "w") as archive:  # whose checksums reveal damage
                archive.writestr("status.json", snapshot.status.model_dump_json())
                archive.writestr("monitor.npz", snapshot.monitor.snapshot())
            self._write(self._path(snapshot.offset), data.getvalue())
        self._unusable.discard(snapshot.offset)
        usable = [offset for offset in self.offsets() if offset not in self._unusable]
        for offset in [*usable[:-KEPT], *self._unusable]:
            with suppress(FileNotFoundError):
                self._files.rm_file(self._path(offset))
        self._unusable.clear()

    def newest(self, at_most: float = float("inf")) -> Snapshot | None:
        """Raises OSError if the store cannot be reached, rather than start from nothing."""
        for offset in reversed(self.offsets()):
            with _IN_MEMORY:
                if offset <= at_most and (snapshot := self._read(offset)):
                    return snapshot
            self._unusable.add(offset)
        return None

    def offsets(self) -> list[int]:
        names: list[str] = []
        with suppress(FileNotFoundError, NotADirectoryError):
            names = self._files.ls(self._folder, detail=False)
        return sorted(int(found[1]) for name in names if (found := _NAME.search(name)))

    def _read(self, offset: int) -> Snapshot | None:
        data = self._files.cat_file(self._path(offset))
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                status = Status.model_validate_json(archive.read("status.json"))
                return Snapshot(offset, status, Monitor.restore(archive.read("monitor.npz")))
        except (MemoryError, SystemError):  # as when two threads parse at once in Python 3.11
            raise  # the file is not at fault, so it is tried again
        except Exception as error:  # damage takes many forms, and the log can make up for it
            logger.warning("%s is passed over: %s", self._path(offset), error)
            return None

    def _write(self, path: str, data: bytes) -> None:
        if not isinstance(self._files, LocalFileSystem):
            self._files.pipe_file(path, data)  # an object appears whole or not at all
            return
        write_durably(Path(path), data)
        for partial in Path(self._folder).glob(".partial-*"):
            with suppress(FileNotFoundError):
                if time.time() - partial.stat().st_mtime > ABANDONED_SECONDS:
                    partial.unlink()

    def _path(self, offset: int) -> str:
        return f"{self._folder}/{offset:015}.zip"
