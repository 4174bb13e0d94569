"""Site files, and edits to them while the service runs."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from spanwatch.common.errors import InputError
from spanwatch.site.file import parse_site, read_site_text
from spanwatch.site.schema import Site
from spanwatch_services.runtime.files import write_durably
from spanwatch_services.runtime.log import Unavailable

LOCK_SECONDS = 20
_COUNT = re.compile(r"^# Changes made in the console: (\d{1,9})\b[^\r\n]*", re.MULTILINE)


class SiteText(NamedTuple):
    text: str
    site: Site


class _Counted(BaseModel):
    """The highest count of the console's changes that a file has had."""

    version: Literal[1] = 1
    changes: int = 0


class SiteFiles:
    """A file that is wrong is reported, and its last good version stays in force.

    That holds across a restart, so that one bad edit cannot keep a whole fleet from starting.
    A file also counts the console's changes to it, in a comment. A text editor that saves an
    older copy over them lowers that count, which makes the file wrong.
    """

    def __init__(self, paths: list[Path], copies: Path) -> None:
        """A folder among the paths stands for the .toml files in it, also those added later."""
        self._paths, self._copies = paths, copies
        self._sites: dict[Path, Site] = {}
        self._owners: dict[str, Path] = {}  # of each id
        self._seen: dict[Path, tuple[int, int]] = {}
        self._adopted: dict[Path, tuple[int, int]] = {}

    @property
    def folder(self) -> Path | None:
        """Where a new bridge's file would go."""
        return next(filter(Path.is_dir, self._paths), None)

    def path_of(self, bridge: str) -> Path | None:
        return self._owners.get(bridge.casefold())

    def load(self) -> list[Site]:
        sites = []
        for path in self._files():
            sites.append(self._load_or_recall(path))
            self._claim(path, sites[-1])
        return sites

    def check(self, adopt: Callable[[Site], None]) -> None:
        """Call `adopt` for each file that is new or has changed."""
        problems = []
        for path in dict.fromkeys([*self._sites, *self._files()]):
            try:
                self._check(path, adopt)
            except (InputError, OSError) as error:
                kept = " (the last good version stays in force)" if path in self._sites else ""
                problems.append(f"{error}{kept}")
        if problems:
            raise InputError("; ".join(problems[:3]))

    def read(self, path: Path) -> SiteText:
        text = read_site_text(path)
        if _count_in(text) < (count := self._count_of(path)):
            raise InputError(
                f"{path}: it was saved from a copy older than the console's latest change, which "
                "it would take back. The bridge's history lists the changes: put them in, or "
                f"leave them out on purpose, and make its first line `{_count_line(count)}`"
            )
        return SiteText(text, parse_site(text, str(path)))

    def note(self, path: Path, written: SiteText) -> None:
        """This version is in force."""
        self._claim(path, written.site)
        write_durably(self._copy_of(path), written.site.model_dump_json().encode())
        if (count := _count_in(written.text)) > self._count_of(path):
            counted = _Counted(changes=count).model_dump_json()
            write_durably(self._copy_of(path, ".count"), counted.encode())

    @contextmanager
    def locked(self) -> Iterator[None]:
        """From reading a file until its site is on the log, so that the newest is there last."""
        self._copies.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self._copies / "sites.lock").acquire(timeout=LOCK_SECONDS)
        except Timeout:
            raise Unavailable("another change to a site file is under way") from None
        with held:
            yield

    def _files(self) -> list[Path]:
        return [
            file
            for path in self._paths
            for file in (sorted(path.glob("[!.]*.toml")) if path.is_dir() else [path])
        ]

    def _claim(self, path: Path, site: Site) -> None:
        bridge = site.bridge.id
        if path in self._sites and (was := self._sites[path].bridge.id) != bridge:
            raise InputError(f'{path}: the id was "{was}"; restart to serve it under the new one')
        if (owner := self._owners.setdefault(bridge.casefold(), path)) != path:
            raise InputError(f'{owner} and {path} both have the id "{bridge}"')
        self._sites = self._sites | {path: site}

    def _load_or_recall(self, path: Path) -> Site:
        try:
            return self.read(path).site
        except InputError:
            if not self._copy_of(path).exists():
                raise
            return Site.model_validate_json(self._copy_of(path).read_bytes())

    def _check(self, path: Path, adopt: Callable[[Site], None]) -> None:
        # Half a saved file can be valid, and would drop channels: wait until it stays the same.
        stamp = _stamp(path)
        settled, self._seen[path] = self._seen.get(path) == stamp, stamp
        if not settled or self._adopted.get(path) == stamp:
            return
        with self.locked():
            found, before = self.read(path), self._sites.get(path)
            if _stamp(path) != stamp:
                return
            self._claim(path, found.site)
            # A file that only looks unchanged may have been changed, and back, by another process.
            is_same = before and before.model_dump_json() == found.site.model_dump_json()
            if path in self._adopted or not is_same:
                adopt(found.site)
            self.note(path, found)
            self._adopted[path] = stamp

    def _count_of(self, path: Path) -> int:
        try:
            return _Counted.model_validate_json(self._copy_of(path, ".count").read_bytes()).changes
        except (FileNotFoundError, ValidationError):
            return 0

    def _copy_of(self, path: Path, part: str = "") -> Path:
        name = hashlib.sha256(os.fsencode(path.absolute())).hexdigest()[:16]
        return self._copies / f"{name}{part}.json"


def counted_once_more(text: str) -> str:
    """The text of a site file, as the console writes it."""
    line = _count_line(_count_in(text) + 1)
    line += ". Keep this line: it shows when an older copy is saved over them."
    ending = "\r\n" if "\r\n" in text else "\n"
    return _COUNT.sub(line, text, count=1) if _COUNT.search(text) else line + ending + text


def _count_line(count: int) -> str:
    return f"# Changes made in the console: {count}"


def _count_in(text: str) -> int:
    return int(found[1]) if (found := _COUNT.search(text)) else 0


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size
