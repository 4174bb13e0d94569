"""The options and settings that `serve` and `run` share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from spanwatch_services.runtime.config import Config

_REMOTE = "For other machines"
Sites = Annotated[
    list[Path] | None, typer.Option(metavar="FILE...", help="Site files, or folders of them.")
]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")]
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
Host = Annotated[str, typer.Option(help="Address to listen on.", rich_help_panel=_REMOTE)]
Certificate = Annotated[
    Path | None, typer.Option(help="PEM file, to serve HTTPS.", rich_help_panel=_REMOTE)
]
Key = Annotated[
    Path | None, typer.Option(help="The certificate's private key.", rich_help_panel=_REMOTE)
]
BehindProxy = Annotated[
    bool, typer.Option("--behind-proxy", help="A proxy adds HTTPS.", rich_help_panel=_REMOTE)
]


def leave(jobs_ended: bool) -> None:
    if not jobs_ended:  # Python cannot shut down under compiled code; the log has all it was given
        os._exit(0)


def settings(path: Path | None, notify: list[str] | None) -> "Config":
    from spanwatch_services.runtime.config import Route, load_config
    from spanwatch_services.runtime.setting_types import Url

    config = load_config(path)
    if not notify:
        return config
    route = Route.model_construct(name="--notify", to=tuple(map(Url, notify)))
    return config.model_copy(update={"routes": (*config.routes, route)})
