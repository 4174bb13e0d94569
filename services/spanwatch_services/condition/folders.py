"""A folder of inspection files. Each is read whole when it changes; nothing is written there."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from spanwatch.common.errors import InputError
from spanwatch.formats import File
from spanwatch_services.condition.ledger import Ledger
from spanwatch_services.runtime.files import Listing


class Folders:
    def __init__(
        self, paths: Sequence[Path], ledger: Ledger, accept: Callable[[File, str], object]
    ) -> None:
        self._paths, self._ledger, self._accept = paths, ledger, accept
        self._listing = Listing()
        self._refused: dict[Path, str] = {}  # stamps; a restart may bring the settings they need

    def poll(self) -> None:
        absent = [folder for folder in self._paths if not folder.is_dir()]
        files = self._listing.look(p for f in self._paths if f not in absent for p in f.iterdir())
        stored = {path: rest for path, *rest in self._ledger.rows("SELECT * FROM files")}
        for file in files:
            path, stamp = file.path, f"{file.stamp.size} {file.stamp.modified}"  # as it is stored
            is_done = stored.get(_name(path)) == [stamp, None] or self._refused.get(path) == stamp
            if not is_done and file.is_finished:
                self._take(path, stamp)

        names = {_name(file.path) for file in files}
        if gone := [path for path, (_, problem) in stored.items() if problem and path not in names]:
            with self._ledger.writing() as db:
                db.executemany("DELETE FROM files WHERE path = ?", zip(gone))
        problems = [f"{folder}: there is no such folder" for folder in absent]
        if problems := problems + refusals(self._ledger):
            raise InputError("; ".join(problems[:3]))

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
