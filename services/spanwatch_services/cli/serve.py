"""`spanwatch serve` and `spanwatch test-message`."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from spanwatch.common.errors import InputError
from spanwatch_services.cli import hosting
from spanwatch_services.cli.terminal import say
from spanwatch_services.serve.demo_kernels import compiling_ahead


def serve(
    context: typer.Context,
    more_sites: Annotated[
        list[Path] | None, typer.Argument(hidden=True, metavar="[MORE_SITES]")
    ] = None,
    site: hosting.Sites = None,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Folder for all that the service keeps.")
    ] = None,
    port: hosting.Port = 8000,
    config_file: hosting.ConfigFile = None,
    notify: hosting.Notify = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Watch two simulated bridges, and keep nothing.")
    ] = False,
    browse: Annotated[bool, typer.Option("--open", help="Open the console in a browser.")] = False,
    host: hosting.Host = "127.0.0.1",
    certificate: hosting.Certificate = None,
    key: hosting.Key = None,
    behind_proxy: hosting.BehindProxy = False,
) -> None:
    """Monitor bridges as their readings arrive, with a console, metrics and notifications."""
    paths = [*(site or []), *(more_sites or [])]
    if demo and (paths or data):
        raise InputError("--demo brings its own bridges and keeps nothing: omit --site and --data")
    if not (demo or paths):
        raise InputError("name a site file with --site, or try --demo")
    if paths and not data:
        raise InputError("name a folder for the service's data with --data")

    if demo:
        context.with_resource(compiling_ahead())

    import tempfile
    import threading
    import webbrowser

    from spanwatch_services.runtime.data_folder import DataFolder
    from spanwatch_services.serve.fleet import Fleet
    from spanwatch_services.serve.service import Service
    from spanwatch_services.web import server

    config = hosting.settings(config_file, notify)

    def on_ready(service: Service) -> None:
        fleet.follow(service.jobs, service.watch)
        if demo:
            from spanwatch_services.serve.demo_start import start_demo

            start_demo(service, fleet.simulated)
            say("These bridges are simulated. The viaduct's history loads first, then the rest.")
        if not fleet.sites:
            say(f"There is no bridge yet. Add one at {service.url}/new", "yellow")
        if not config.routes:
            say("No notification route is set, so alerts show only in the console.", "yellow")
        say(f"Console: {service.url} (Ctrl+C stops it)", "green")
        if browse:
            threading.Thread(target=webbrowser.open, args=[service.url], daemon=True).start()

    with ExitStack() as stack:
        data = data or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="spanwatch-")))
        address = server.Address(host, port, certificate, key, behind_proxy)
        folder = DataFolder(data)
        fleet = Fleet(paths, folder, demo)
        make = partial(Service, sites=fleet.sites, files=fleet.files)
        ended = server.host(make, folder, config, address, "serve", on_ready)
    hosting.leave(ended)


def send_test_message(
    config_file: hosting.ConfigFile = None,
    notify: hosting.Notify = None,
    route: Annotated[str | None, typer.Option(help="Only this route.")] = None,
) -> None:
    """Send a test message to every address in the notification routes."""
    from spanwatch_services.notify.destinations import destinations, send_test

    config = hosting.settings(config_file, notify)
    chosen = [each for each in destinations(config.routes) if route in (None, each.route.name)]
    if not chosen:
        cause = f'there is no route "{route}"' if route else "no route is set"
        raise InputError(f"{cause}; give routes with --config or --notify")
    outcomes = [send_test(destination, config.url or "") for destination in chosen]
    for destination, delivered in zip(chosen, outcomes, strict=True):
        words, style = ("Delivered", "green") if delivered else ("Not delivered", "red")
        say(f"{words}: {destination.label}", style)
    raise typer.Exit(0 if all(outcomes) else 1)
