"""`spanwatch exclude` and `spanwatch undo`, which change the record of a running service."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from spanwatch_services.cli.send import LOCAL, Bridge, CaFile, Note, Token, Url, report, signed
from spanwatch_services.cli.terminal import say

if TYPE_CHECKING:
    from spanwatch_services.cli.client import Client

When = Annotated[str, typer.Option(help="A date and time; in the site's zone unless it has one.")]


def exclude(
    start: When,
    end: When,
    channel: Annotated[list[str] | None, typer.Option(help="Only these channels.")] = None,
    bridge: Bridge = None,
    note: Note = "",
    url: Url = LOCAL,
    token: Token = None,
    ca_file: CaFile = None,
) -> None:
    """Strike out a running bridge's readings. They are kept and shown, but not used."""
    from spanwatch.formats.times import read_moment
    from spanwatch.site.schema import Site
    from spanwatch_services.cli.client import Client

    client = Client(url, token, ca_file)
    bridge = bridge or client.only_bridge()
    settings = Site.model_validate(client.bridge("GET", bridge, "site")).bridge
    period = {
        key: read_moment(f"--{key}", text, settings.date_order, settings.zone).isoformat()
        for key, text in {"start": start, "end": end}.items()
    }
    command = {"action": "exclude", "channels": channel or [], **period, **signed(note)}
    _carry_out(client, bridge, command)
    say(f"To take it back: spanwatch undo {command['id']} --bridge {bridge}")


def undo(
    command: Annotated[str, typer.Argument(help="The id of a command or a correction.")],
    bridge: Bridge = None,
    note: Note = "",
    url: Url = LOCAL,
    token: Token = None,
    ca_file: CaFile = None,
) -> None:
    """Take back an exclusion, a correction or any other command."""
    from spanwatch_services.cli.client import Client

    client = Client(url, token, ca_file)
    order = {"action": "undo", "command": command, **signed(note)}
    _carry_out(client, bridge or client.only_bridge(), order)


def _carry_out(client: "Client", bridge: str, command: dict[str, Any]) -> None:
    outcome = client.bridge("POST", bridge, "commands", json=command)
    say(f"Done. {outcome['detail']}" if outcome else "It is stored, and comes next.", "green")
    report(client, bridge, client.bridge("GET", bridge, "progress")["taken"])
