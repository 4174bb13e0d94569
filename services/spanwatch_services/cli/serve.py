"""`spanwatch serve` and `spanwatch test-message`."""

import os
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spanwatch.errors import InputError
from spanwatch_services.cli.terminal import say

if TYPE_CHECKING:
    from spanwatch_services.runtime.config import Config

_REMOTE = "For other machines"
ConfigFile = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="Settings: routes, MQTT, folders, retention."),
]
Notify = Annotated[
    list[str] | None,
    typer.Option(
        metavar="URL", envvar="SPANWATCH_NOTIFY", help="Send every alert to this Apprise URL."
    ),
]


def serve(
    more_sites: Annotated[
        list[Path] | None, typer.Argument(hidden=True, metavar="[MORE_SITES]")
    ] = None,
    site: Annotated[
        list[Path] | None, typer.Option(metavar="FILE...", help="Site files, or folders of them.")
    ] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Folder for all that the service keeps.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    config_file: ConfigFile = None,
    notify: Notify = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Watch two simulated bridges, and keep nothing.")
    ] = False,
    browse: Annotated[bool, typer.Option("--open", help="Open the console in a browser.")] = False,
    host: Annotated[
        str, typer.Option(help="Address to listen on.", rich_help_panel=_REMOTE)
    ] = "127.0.0.1",
    certificate: Annotated[
        Path | None, typer.Option(help="PEM file, to serve HTTPS.", rich_help_panel=_REMOTE)
    ] = None,
    key: Annotated[
        Path | None, typer.Option(help="The certificate's private key.", rich_help_panel=_REMOTE)
    ] = None,
    behind_proxy: Annotated[
        bool, typer.Option("--behind-proxy", help="A proxy adds HTTPS.", rich_help_panel=_REMOTE)
    ] = False,
) -> None:
    """Monitor bridges as their readings arrive, with a console, metrics and notifications."""
    paths = [*(site or []), *(more_sites or [])]
    if demo and (paths or data):
        raise InputError("--demo brings its own bridges and keeps nothing: omit --site and --data")
    if not (demo or paths):
        raise InputError("name a site file with --site, or try --demo")
    if paths and not data:
        raise InputError("name a folder for the service's data with --data")

    import tempfile
    import threading
    import webbrowser

    from spanwatch_services.gateway.site_files import SiteFiles
    from spanwatch_services.serve import server
    from spanwatch_services.serve.data_folder import DataFolder
    from spanwatch_services.serve.service import Service

    config = _settings(config_file, notify)
    simulated = []
    if demo:
        from spanwatch_services.serve.demo import demo_fleet

        simulated = demo_fleet()

    def on_ready(service: Service) -> None:
        for bridge in simulated:
            feed = partial(bridge.feed, service.gateway)
            service.jobs.repeat(f"simulation of {bridge.site.bridge.id}", feed, pause=1)
        if simulated:
            say("These bridges are simulated. Their four months of history are loading now.")
        if not config.routes:
            say("No notification route is set, so alerts show only in the console.", "yellow")
        say(f"Console: {service.url} (Ctrl+C stops it)", "green")
        if browse:
            threading.Thread(target=webbrowser.open, args=[service.url], daemon=True).start()

    with ExitStack() as stack:
        data = data or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="spanwatch-")))
        address = server.Address(host, port, certificate, key, behind_proxy)
        folder = DataFolder(data)
        site_files = SiteFiles(paths, folder.site_copies)
        sites = [*site_files.load(), *(bridge.site for bridge in simulated)]
        ended = server.serve(sites, site_files, folder, config, address, on_ready)
    if not ended:  # Python cannot shut down under compiled code; the log has all that it was given
        os._exit(0)


def send_test_message(
    config_file: ConfigFile = None,
    notify: Notify = None,
    route: Annotated[str | None, typer.Option(help="Only this route.")] = None,
) -> None:
    """Send a test message to every address in the notification routes."""
    from spanwatch_services.notify.destinations import destinations, send_test

    config = _settings(config_file, notify)
    chosen = [each for each in destinations(config.routes) if route in (None, each.route.name)]
    if not chosen:
        cause = f'there is no route "{route}"' if route else "no route is set"
        raise InputError(f"{cause}; give routes with --config or --notify")
    outcomes = [send_test(destination, config.url or "") for destination in chosen]
    for destination, delivered in zip(chosen, outcomes, strict=True):
        words, style = ("Delivered", "green") if delivered else ("Not delivered", "red")
        say(f"{words}: {destination.label}", style)
    raise typer.Exit(0 if all(outcomes) else 1)


def _settings(path: Path | None, notify: list[str] | None) -> "Config":
    from pydantic import SecretStr

    from spanwatch_services.runtime.config import Route, load_config

    config = load_config(path)
    if not notify:
        return config
    route = Route.model_construct(name="--notify", to=tuple(map(SecretStr, notify)))
    return config.model_copy(update={"routes": (*config.routes, route)})
