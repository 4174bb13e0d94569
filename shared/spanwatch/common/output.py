"""Write a file, or a set of files, whole or not at all."""

import errno
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from spanwatch.common.errors import InputError


@contextmanager
def whole_file(path: Path, mode: int = 0o666) -> Iterator[Path]:
    """An empty file that takes the place of `path` if the block ends without an error.

    A crash or a power cut leaves the old file or the new one, never a part of either.
    """
    partial = path.with_name(f".partial-{secrets.token_hex(4)}-{path.name}")
    try:
        partial.touch(mode)
        yield partial
        sync(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    sync(path.parent)  # the new name is durable only once its folder is


def sync(path: Path) -> None:
    """Make a file, or the names in a folder, outlast a power cut."""
    if os.name != "posix" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def all_or_nothing(folder: Path, keep: Sequence[Path] = ()) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` if the block ends without an error.

    `keep` names the inputs, which no output may replace.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: it is a file, and the outputs need a folder")
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(folder))
    scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=folder))
    try:
        yield scratch
        _move_in(scratch, folder, {path.resolve() for path in keep})
    finally:
        shutil.rmtree(scratch)
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # succeeds only if nothing was moved in


def _move_in(scratch: Path, folder: Path, keep: set[Path]) -> None:
    """All old files leave before a new one comes, so not even a killed run mixes the two."""
    names = sorted(path.relative_to(scratch) for path in scratch.rglob("*") if path.is_file())
    for name in names:
        if (folder / name).exists() and not (folder / name).is_file():
            kind = "a folder" if (folder / name).is_dir() else "a device or pipe"
            raise InputError(f"{folder / name}: it is {kind}, and an output needs its name")
        if (folder / name).parent.resolve() / name.name in keep:
            raise InputError(f"{folder / name}: an output would replace this input")
    old = Path(tempfile.mkdtemp(dir=scratch))
    replaced = [folder / name for name in names if (folder / name).exists()]
    moves = [(path, old / str(number)) for number, path in enumerate(replaced)]
    moves += [(scratch / name, folder / name) for name in names]
    done: list[tuple[Path, Path]] = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.replace(source)
        raise
