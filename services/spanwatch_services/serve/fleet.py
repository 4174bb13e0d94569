"""The bridges that a process watches: those with site files, or else simulated ones."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from spanwatch.common.errors import InputError
from spanwatch.site.schema import Site
from spanwatch_services.gateway.gateway import Gateway
from spanwatch_services.gateway.site_files import SiteFiles
from spanwatch_services.runtime.data_folder import DataFolder
from spanwatch_services.runtime.threads import Jobs


class Fleet:
    def __init__(self, paths: list[Path], folder: DataFolder, demo: bool) -> None:
        self._files = SiteFiles(paths, folder.site_copies)
        self.sites = self._files.load()
        self.simulated = []
        if demo and not self.sites:
            from spanwatch_services.serve.demo import demo_fleet

            self.simulated = demo_fleet(folder.demo)
            self.sites = [bridge.site for bridge in self.simulated]
        elif paths and not self.sites:
            raise InputError(f"{paths[0]}: this folder has no .toml files")

    def follow(self, jobs: Jobs, watch: Callable[[Site], None]) -> None:
        jobs.repeat("site files", partial(self._files.check, watch), pause=1)

    def simulate(self, jobs: Jobs, gateway: Gateway) -> None:
        for bridge in self.simulated:
            feed = partial(bridge.feed, gateway)
            jobs.repeat(f"simulation of {bridge.site.bridge.id}", feed, pause=1)
