"""The bridges that a process watches: those with site files, or else simulated ones."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from spanwatch.common.errors import InputError
from spanwatch.site.schema import Site
from spanwatch.site.writing import site_text
from spanwatch_services.gateway.gateway import Gateway
from spanwatch_services.gateway.site_files import SiteFiles
from spanwatch_services.runtime.data_folder import DataFolder
from spanwatch_services.runtime.files import write_durably
from spanwatch_services.runtime.threads import Jobs


class Fleet:
    def __init__(self, paths: list[Path], folder: DataFolder, demo: bool) -> None:
        self.files = SiteFiles(paths, folder.site_copies)
        self.sites = self.files.load()
        self.simulated = []
        if demo and not self.sites:
            from spanwatch_services.serve.demo import demo_fleet

            self.simulated = demo_fleet(folder.demo)
            for site in (bridge.site for bridge in self.simulated):  # so that they can be edited
                if not (file := folder.demo / "sites" / f"{site.bridge.id}.toml").exists():
                    write_durably(file, site_text(site).encode())
            self.files = SiteFiles([*paths, folder.demo / "sites"], folder.site_copies)
            self.sites = self.files.load()
        elif paths and not self.sites and any(folder.site_copies.glob("*.json")):
            # It had some once, so it may be a volume that is not mounted.
            raise InputError(f"{paths[0]}: this folder has no .toml files")

    def follow(self, jobs: Jobs, watch: Callable[[Site], None]) -> None:
        jobs.repeat("site files", partial(self.files.check, watch), pause=1)

    def simulate(self, jobs: Jobs, gateway: Gateway) -> None:
        for bridge in self.simulated:
            feed = partial(bridge.feed, gateway)
            jobs.repeat(f"simulation of {bridge.site.bridge.id}", feed, pause=1)
