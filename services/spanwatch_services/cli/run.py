"""`spanwatch run`."""

from functools import partial
from importlib import import_module
from typing import Annotated, Any, Literal

import typer

from spanwatch.common.errors import InputError
from spanwatch.common.extras import extra
from spanwatch_services.cli import hosting
from spanwatch_services.cli.data import Data
from spanwatch_services.cli.terminal import say

Name = Literal["gateway", "limits", "detector", "recorder", "condition", "console"]
PORTS = {
    "console": 8000,
    "gateway": 8001,
    "detector": 8002,
    "recorder": 8003,
    "condition": 8004,
    "limits": 8005,
}


def run(
    service: Annotated[Name, typer.Argument(help="The service to run.")],
    data: Data,
    site: hosting.Sites = None,
    config_file: hosting.ConfigFile = None,
    notify: hosting.Notify = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default from 8000 to 8005, by service.")
    ] = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Simulate two bridges while there is no site file.")
    ] = False,
    host: hosting.Host = "127.0.0.1",
    certificate: hosting.Certificate = None,
    key: hosting.Key = None,
    behind_proxy: hosting.BehindProxy = False,
) -> None:
    """Run one service on Kafka. The gateway and the console need the site files."""
    needs_sites = service in ("gateway", "console")
    if needs_sites and not (site or demo):
        raise InputError(f"the {service} needs site files: name them with --site, or try --demo")

    from spanwatch_services.runtime.data_folder import DataFolder
    from spanwatch_services.serve.fleet import Fleet
    from spanwatch_services.web import server

    with extra("kafka"):  # and only this service's libraries
        module = import_module(f"spanwatch_services.run.{service}")
    make = getattr(module, f"{service.capitalize()}Service")
    config, folder = hosting.settings(config_file, notify), DataFolder(data)
    fleet = Fleet(site or [], folder, demo) if needs_sites else None

    def on_ready(member: Any) -> None:
        if fleet:
            fleet.follow(member.jobs, member.watch)
        if fleet and service == "gateway":
            fleet.simulate(member.jobs, member.gateway)
        say(f"{service.capitalize()}: {member.url} (Ctrl+C stops it)", "green")

    has_intake = service == "gateway" and (config.folders or config.mqtt or demo)
    lock = f"run {service}" if has_intake or service in ("condition", "console") else None
    port = PORTS[service] if port is None else port
    address = server.Address(host, port, certificate, key, behind_proxy)
    make = partial(make, sites=fleet.sites) if fleet else make
    make = partial(make, files=fleet.files) if fleet and service == "console" else make
    hosting.leave(server.host(make, folder, config, address, lock, on_ready))
