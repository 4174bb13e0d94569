"""A folder of inspection files. Each is read whole when it changes; nothing is written there."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from spanwatch.common.errors import InputError
from spanwatch.formats import File
from spanwatch_services.condition.ledger import Ledger
from spanwatch_services.runtime.files import is_clutter

QUIET_SECONDS = 5  # without a change, before a file counts as finished


class Folders:
    def __init__(
        self, paths: Sequence[Path], ledger: Ledger, accept: Callable[[File, str], object]
    ) -> None:
        self._paths, self._ledger, self._accept = paths, ledger, accept
        self._seen: dict[Path, tuple[str, float]] = {}  # each file's stamp, and since when
        self._refused: dict[Path, str] = {}  # stamps; a restart may bring the settings they need

    def poll(self) -> None:
        absent = [folder for folder in self._paths if not folder.is_dir()]
        files = {p: s for f in self._paths if f not in absent for p, s in _listing(f).items()}
        stored = {path: rest for path, *rest in self._ledger.rows("SELECT * FROM files")}
        for path, status in sorted(files.items(), key=lambda item: (item[1].st_mtime_ns, item[0])):
            stamp = f"{status.st_size} {status.st_mtime_ns}"
            is_done = stored.get(_name(path)) == [stamp, None] or self._refused.get(path) == stamp
            if not is_done and self._is_finished(path, stamp):
                self._take(path, stamp)

        names = set(map(_name, files))
        if gone := [path for path, (_, problem) in stored.items() if problem and path not in names]:
            with self._ledger.writing() as db:
                db.executemany("DELETE FROM files WHERE path = ?", zip(gone))
        problems = [f"{folder}: there is no such folder" for folder in absent]
        if problems := problems + refusals(self._ledger):
            raise InputError("; ".join(problems[:3]))

    def _is_finished(self, path: Path, stamp: str) -> bool:
        """By our own clock, since a copy may keep its source's time."""
        if self._seen.get(path, ("",))[0] != stamp:
            self._seen[path] = stamp, time.monotonic()
        return time.monotonic() - self._seen[path][1] >= QUIET_SECONDS

    def _take(self, path: Path, stamp: str) -> None:
        problem = None
        try:
            self._accept(File(_name(path), File.from_path(path).data), "watched folder")
        except InputError as error:
            problem = str(error).encode(errors="replace").decode()
            if os.access(path, os.R_OK):  # new permissions would not change the stamp
                self._refused[path] = stamp
        with self._ledger.writing() as db:
            db.execute("REPLACE INTO files VALUES (?, ?, ?)", [_name(path), stamp, problem])


def refusals(ledger: Ledger) -> list[str]:
    return [text for (text,) in ledger.rows("SELECT problem FROM files WHERE problem NOT NULL")]


def _name(path: Path) -> str:
    return str(path).encode(errors="replace").decode()


def _listing(folder: Path) -> dict[Path, os.stat_result]:
    found = {}
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            if not is_clutter(path) and path.is_file():
                found[path] = path.stat()
    return found
