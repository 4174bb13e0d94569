"""A consumer's saved state, with the offset that it covers. The newest few are kept."""

import io
import re
import threading
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from spanwatch.monitor import archive
from spanwatch_services.runtime.outputs import Status
from spanwatch_services.runtime.place import Place
from spanwatch_services.runtime.threads import logger

KEPT = 3
IN_MEMORY = threading.Semaphore(2)  # each takes a few times its size while it is read or written
_NAME = re.compile(r"\d{15}\.zip")


class Saveable(Protocol):
    def snapshot(self) -> bytes: ...


State = TypeVar("State", bound=Saveable)


@dataclass
class Snapshot(Generic[State]):
    offset: int
    status: Status
    state: State


class Snapshots(Generic[State]):
    """Two workers may share them: either's snapshot of an offset will do.

    One of another version is never deleted or overwritten, as another release may need it.
    """

    def __init__(
        self, place: Path | str, restore: Callable[[bytes], State], are_large: bool = True
    ) -> None:
        self._place = Place(place)
        self._restore, self._turn = restore, IN_MEMORY if are_large else threading.Semaphore()
        self._unusable: set[int] = set()
        self._versions: dict[int, int] = {}  # by offset

    def save(self, snapshot: Snapshot[State]) -> None:
        if self._is_foreign(snapshot.offset):
            return
        with self._turn, io.BytesIO() as data:
            with zipfile.ZipFile(data, "w") as members:  # whose checksums reveal damage
                members.writestr("version", str(archive.VERSION))
                members.writestr("status.json", snapshot.status.model_dump_json())
                members.writestr("monitor.npz", snapshot.state.snapshot())
            self._place.write(_name(snapshot.offset), data.getvalue())
        self._unusable.discard(snapshot.offset)
        self._versions[snapshot.offset] = archive.VERSION
        own = self.own_offsets()
        kept = [offset for offset in own if offset not in self._unusable][-KEPT:]
        for offset in set(own).difference(kept):
            self._place.remove(_name(offset))
            self._versions.pop(offset, None)
        self._unusable.clear()

    def newest(self, at_most: float = float("inf")) -> Snapshot[State] | None:
        """Raises OSError if the store cannot be reached, rather than start from nothing."""
        for offset in reversed(self.offsets()):
            if offset <= at_most and (snapshot := self._read(offset)):
                return snapshot
            self._unusable.add(offset)
        return None

    def of_version(self, version: int) -> Iterator[Snapshot[State]]:
        """Newest first."""
        offsets = (
            offset for offset in reversed(self.offsets()) if self._version(offset) == version
        )
        return filter(None, map(self._read, offsets))

    def offsets(self) -> list[int]:
        return [int(name[:15]) for name in self._place.names(_NAME)]

    def own_offsets(self) -> list[int]:
        return [offset for offset in self.offsets() if not self._is_foreign(offset)]

    def _is_foreign(self, offset: int) -> bool:
        return self._version(offset) not in (archive.VERSION, None)

    def _version(self, offset: int) -> int | None:
        """None if it is missing or damaged."""
        if offset not in self._versions:
            try:
                with self._place.open(_name(offset)) as file, zipfile.ZipFile(file) as members:
                    is_marked = "version" in members.namelist()  # as version 1 was not
                    self._versions[offset] = int(members.read("version")) if is_marked else 1
            except (FileNotFoundError, NotADirectoryError, zipfile.BadZipFile, ValueError):
                return None
        return self._versions[offset]

    def _read(self, offset: int) -> Snapshot[State] | None:
        with self._turn:
            data = self._place.read(_name(offset))
            try:
                with zipfile.ZipFile(io.BytesIO(data)) as members:
                    monitor = self._restore(members.read("monitor.npz"))
                    return Snapshot(
                        offset, Status.model_validate_json(members.read("status.json")), monitor
                    )
            except (MemoryError, SystemError):  # as when two threads parse at once in Python 3.11
                raise  # the file is not at fault, so it is tried again
            except Exception as error:  # damage takes many forms, and the log can make up for it
                logger.warning("%s/%s is passed over: %s", self._place, _name(offset), error)
                if isinstance(error, archive.OtherVersion):
                    self._versions[offset] = error.version
                return None


def _name(offset: int) -> str:
    return f"{offset:015}.zip"
