"""Site files, and edits to them while the service runs."""

import hashlib
import os
from pathlib import Path

from spanwatch.errors import InputError
from spanwatch.site import Site
from spanwatch.site_file import load_site
from spanwatch_services.gateway.gateway import Gateway
from spanwatch_services.runtime.files import write_durably


class SiteFiles:
    """A file that is wrong is reported, and its last good version stays in force.

    That holds across a restart, so that one bad edit cannot keep a whole fleet from starting.
    """

    def __init__(self, paths: list[Path], copies: Path) -> None:
        """A folder among the paths stands for the .toml files in it."""
        self._paths, self._copies = paths, copies
        self._bridges: dict[Path, str] = {}
        self._seen: dict[Path, tuple[int, int]] = {}
        self._adopted: dict[Path, tuple[int, int]] = {}

    def load(self) -> list[Site]:
        sites: dict[str, tuple[Path, Site]] = {}
        for path in self._paths:
            if not (files := sorted(path.glob("*.toml")) if path.is_dir() else [path]):
                raise InputError(f"{path}: this folder has no .toml files")
            for file in files:
                site = self._load_or_recall(file)
                other, _ = sites.setdefault(site.bridge.id.casefold(), (file, site))
                if other != file:
                    raise InputError(f'{other} and {file} both have the id "{site.bridge.id}"')
                self._bridges[file] = site.bridge.id
        return [site for _, site in sites.values()]

    def check(self, gateway: Gateway) -> None:
        problems = []
        for path in self._bridges:
            try:
                self._check(path, gateway)
            except (InputError, OSError) as error:
                problems.append(str(error))
        if problems:
            raise InputError(f"{'; '.join(problems[:3])} (the last good version stays in force)")

    def _load_or_recall(self, path: Path) -> Site:
        try:
            return load_site(path)
        except InputError:
            if not self._copy_of(path).exists():
                raise
            return Site.model_validate_json(self._copy_of(path).read_bytes())

    def _check(self, path: Path, gateway: Gateway) -> None:
        status, bridge = path.stat(), self._bridges[path]
        stamp = status.st_mtime_ns, status.st_size
        # Half a saved file can be valid, and would drop channels: wait until it stays the same.
        settled, self._seen[path] = self._seen.get(path) == stamp, stamp
        if settled and self._adopted.get(path) != stamp:
            site = load_site(path)
            if site.bridge.id != bridge:
                raise InputError(f'{path}: the id was "{bridge}"; restart to serve a new bridge')
            if (text := site.model_dump_json()) != gateway.sites[bridge].model_dump_json():
                gateway.set_site(site)
            write_durably(self._copy_of(path), text.encode())
            self._adopted[path] = stamp

    def _copy_of(self, path: Path) -> Path:
        return (
            self._copies / f"{hashlib.sha256(os.fsencode(path.absolute())).hexdigest()[:16]}.json"
        )
