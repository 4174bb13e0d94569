"""Site files, and edits to them while the service runs."""

from pathlib import Path

from spanwatch.errors import InputError
from spanwatch.site import Site
from spanwatch.site_file import load_site
from spanwatch_services.gateway.gateway import Gateway


def load_sites(paths: list[Path]) -> dict[Path, Site]:
    """A folder stands for the .toml files in it."""
    files = [f for p in paths for f in (sorted(p.glob("*.toml")) if p.is_dir() else [p])]
    sites: dict[Path, Site] = {}
    owners: dict[str, Path] = {}
    for file in files:
        sites[file] = site = load_site(file)
        if (other := owners.setdefault(site.bridge.id.casefold(), file)) != file:
            raise InputError(f'{other} and {file} both have the id "{site.bridge.id}"')
    if not sites:
        raise InputError("name a site file with --site, or try --demo")
    return sites


class SiteFiles:
    """A file that is wrong is reported, and the last good version stays in force."""

    def __init__(self, sites: dict[Path, Site], gateway: Gateway) -> None:
        self._gateway = gateway
        self._bridges = {path: site.bridge.id for path, site in sites.items()}
        self._seen: dict[Path, tuple[int, int]] = {}
        self._adopted: dict[Path, tuple[int, int]] = {}

    def check(self) -> None:
        problems = []
        for path in self._bridges:
            try:
                self._check(path)
            except (InputError, OSError) as error:
                problems.append(str(error))
        if problems:
            raise InputError(f"{'; '.join(problems[:3])}. The last good version stays in force.")

    def _check(self, path: Path) -> None:
        status, bridge = path.stat(), self._bridges[path]
        stamp = status.st_mtime_ns, status.st_size
        # Half a saved file can be valid, and would drop channels: wait until it stays the same.
        settled, self._seen[path] = self._seen.get(path) == stamp, stamp
        if settled and self._adopted.get(path) != stamp:
            site = load_site(path)
            if site.bridge.id != bridge:
                raise InputError(f'{path}: the id was "{bridge}"; restart to serve a new bridge')
            if site.model_dump_json() != self._gateway.sites[bridge].model_dump_json():
                self._gateway.set_site(site)
            self._adopted[path] = stamp
