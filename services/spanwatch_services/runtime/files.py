"""Files that a service writes, and those that it finds in a watched folder."""

import os
import secrets
from pathlib import Path

_UNFINISHED = (".tmp", ".part", ".partial", ".filepart", ".swp", ".crdownload")
_BY_PRODUCTS = ("thumbs.db", "desktop.ini", ".tdms_index")


def is_clutter(path: Path) -> bool:
    """Whether its name says that it is hidden, still being copied, or another program's own."""
    name = path.name.lower()
    return name.startswith((".", "~")) or name.endswith(_UNFINISHED + _BY_PRODUCTS)


def write_durably(path: Path, data: bytes) -> None:
    """A crash leaves the old file or the new one. Only its owner can read it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{secrets.token_hex(4)}-{path.name}")
    try:
        partial.touch(mode=0o600)
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    sync_name(path)


def sync_name(path: Path) -> None:
    """A file's new name is durable only once its folder is."""
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
