"""Files that a service writes, and those that it finds in a watched folder."""

import errno
import os
from collections.abc import Iterable
from pathlib import Path
from stat import S_ISREG
from time import monotonic
from typing import NamedTuple, Self

from spanwatch.common.output import whole_file

QUIET_SECONDS = 5  # without a change, before a file counts as finished

_UNFINISHED = (".tmp", ".part", ".partial", ".filepart", ".swp", ".crdownload")
_BY_PRODUCTS = ("thumbs.db", "desktop.ini", ".tdms_index")


class Stamp(NamedTuple):
    """A file whose stamp is the same has nothing new."""

    inode: int
    size: int
    modified: int  # in nanoseconds, as the file says

    @classmethod
    def of(cls, status: os.stat_result) -> Self:
        return cls(status.st_ino, status.st_size, status.st_mtime_ns)


class Listed(NamedTuple):
    path: Path
    stamp: Stamp
    quiet: float  # seconds for which it has been seen not to change

    @property
    def is_finished(self) -> bool:
        return self.quiet >= QUIET_SECONDS


class Listing:
    """Times files by our own clock, since a copy may keep its source's time."""

    def __init__(self) -> None:
        self._since: dict[tuple[Path, Stamp, int], float] = {}

    def look(self, paths: Iterable[Path]) -> list[Listed]:
        """Those that are files and not clutter, oldest first."""
        found, since = [], {}
        for path in paths:
            if not _is_clutter(path) and (status := _file_status(path)):
                # A copy that starts at its full size, with its source's time, changes only ctime.
                now, state = monotonic(), (path, stamp := Stamp.of(status), status.st_ctime_ns)
                since[state] = self._since.get(state, now)
                found.append(Listed(path, stamp, now - since[state]))
        self._since = since
        return sorted(found, key=lambda each: (each.stamp.modified, each.path))


def _file_status(path: Path) -> os.stat_result | None:
    try:
        status = path.stat()
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):  # gone, or a broken link
            return None
        raise
    return status if S_ISREG(status.st_mode) else None


def _is_clutter(path: Path) -> bool:
    """Whether its name says that it is hidden, still being copied, or another program's own."""
    name = path.name.lower()
    return name.startswith((".", "~")) or name.endswith(_UNFINISHED + _BY_PRODUCTS)


def write_durably(path: Path, data: bytes) -> None:
    """A crash leaves the old file or the new one. Only its owner can read it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(path, mode=0o600) as file:
        file.write_bytes(data)
