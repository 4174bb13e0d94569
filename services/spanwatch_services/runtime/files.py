"""Files that a service writes, and those that it finds in a watched folder."""

from pathlib import Path

from spanwatch.common.output import whole_file

_UNFINISHED = (".tmp", ".part", ".partial", ".filepart", ".swp", ".crdownload")
_BY_PRODUCTS = ("thumbs.db", "desktop.ini", ".tdms_index")


def is_clutter(path: Path) -> bool:
    """Whether its name says that it is hidden, still being copied, or another program's own."""
    name = path.name.lower()
    return name.startswith((".", "~")) or name.endswith(_UNFINISHED + _BY_PRODUCTS)


def write_durably(path: Path, data: bytes) -> None:
    """A crash leaves the old file or the new one. Only its owner can read it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(path, mode=0o600) as file:
        file.write_bytes(data)
