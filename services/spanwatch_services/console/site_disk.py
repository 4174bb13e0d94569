"""Put a site file's new text on disk: whole, as its owner had it, and never over another's work."""

import codecs
import os
import stat
from contextlib import suppress
from pathlib import Path

from fastapi import HTTPException

from spanwatch.common.output import whole_file
from spanwatch.site.file import read_site_text

_NEW_MODE = 0o644


def why_read_only(path: Path) -> str:
    """Of a file or a folder. Empty if the service may write it."""
    real = path.resolve()
    for place in [real] if real.is_dir() else [real.parent, real]:
        if not place.exists():
            return f"{place} is gone"
        if not (os.access(place, os.W_OK) and place.stat().st_mode & 0o222):
            return (
                f"{place} is read-only to the service, so nothing can be saved from the console. "
                "Whoever runs the server can allow that, as docs/editing.md describes"
            )
    return ""


def put_text(path: Path, text: str, old: str | None) -> None:
    """`old` is what the file must still hold, or None if there must be none yet."""
    real = path.resolve()
    try:
        has_mark = old is not None and real.read_bytes().startswith(codecs.BOM_UTF8)
        status = real.stat() if old is not None else None
        with whole_file(real, mode=0o600) as staged:
            staged.write_bytes(text.encode("utf-8-sig" if has_mark else "utf-8"))
            staged.chmod(stat.S_IMODE(status.st_mode) if status else _NEW_MODE)
            for owner in (status.st_uid, -1) if status and os.name == "posix" else ():
                with suppress(PermissionError):  # only root may keep the owner
                    os.chown(staged, owner, real.stat().st_gid)
            if (read_site_text(real) if real.exists() else None) != old:
                cause = f"{path.name} has just been saved on the server; try again"
                raise HTTPException(409, cause)
    except OSError as error:
        raise HTTPException(409, f"{path} cannot be written: {error.strerror}") from None
