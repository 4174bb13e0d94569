"""Site files, and edits to them while the service runs."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from spanwatch.common.errors import InputError
from spanwatch.site.file import load_site
from spanwatch.site.schema import Site
from spanwatch_services.runtime.files import write_durably


class SiteFiles:
    """A file that is wrong is reported, and its last good version stays in force.

    That holds across a restart, so that one bad edit cannot keep a whole fleet from starting.
    """

    def __init__(self, paths: list[Path], copies: Path) -> None:
        """A folder among the paths stands for the .toml files in it, also those added later."""
        self._paths, self._copies = paths, copies
        self._sites: dict[Path, Site] = {}
        self._owners: dict[str, Path] = {}  # of each id
        self._seen: dict[Path, tuple[int, int]] = {}
        self._adopted: dict[Path, tuple[int, int]] = {}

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
        self._sites[path] = site

    def _load_or_recall(self, path: Path) -> Site:
        try:
            return load_site(path)
        except InputError:
            if not self._copy_of(path).exists():
                raise
            return Site.model_validate_json(self._copy_of(path).read_bytes())

    def _check(self, path: Path, adopt: Callable[[Site], None]) -> None:
        status = path.stat()
        stamp = status.st_mtime_ns, status.st_size
        # Half a saved file can be valid, and would drop channels: wait until it stays the same.
        settled, self._seen[path] = self._seen.get(path) == stamp, stamp
        if settled and self._adopted.get(path) != stamp:
            site, before = load_site(path), self._sites.get(path)
            self._claim(path, site)
            text = site.model_dump_json()
            if before is None or text != before.model_dump_json():
                adopt(site)
            write_durably(self._copy_of(path), text.encode())
            self._adopted[path] = stamp

    def _copy_of(self, path: Path) -> Path:
        return (
            self._copies / f"{hashlib.sha256(os.fsencode(path.absolute())).hexdigest()[:16]}.json"
        )
