"""`spanwatch gauge`, which replaces, renames or retires a gauge of a running service."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from spanwatch_services.cli.send import LOCAL, Bridge, CaFile, Note, Token, Url, signed
from spanwatch_services.cli.terminal import say

if TYPE_CHECKING:
    from spanwatch_services.cli.client import Client

app = typer.Typer(no_args_is_help=True, help="Replace, rename or retire a running bridge's gauge.")
Channel = Annotated[str, typer.Argument(help="Its name in the site file.")]
Since = Annotated[
    str, typer.Option("--from", help="A date and time; in the site's zone unless it has one.")
]
Factor = Annotated[float | None, typer.Option(help="If it differs from the old gauge's.")]


@app.command()
def replace(
    channel: Channel,
    since: Since,
    scale: Factor = None,
    offset: Factor = None,
    bridge: Bridge = None,
    note: Note = "",
    url: Url = LOCAL,
    token: Token = None,
    ca_file: CaFile = None,
) -> None:
    """Give a channel a new gauge or calibration. Its history and its movement carry on."""
    client, bridge = _connect(url, token, ca_file, bridge)
    by = client.call("GET", "caller")["name"] or signed(note)["by"]
    entry = {"from": _moment(client, bridge, since), "scale": scale, "offset": offset}
    _change(client, bridge, note, channel, "calibration", None, entry | {"by": by, "note": note})


@app.command()
def rename(
    channel: Channel,
    new_name: Annotated[str, typer.Argument(help="What the logger calls it now.")],
    bridge: Bridge = None,
    note: Note = "",
    url: Url = LOCAL,
    token: Token = None,
    ca_file: CaFile = None,
) -> None:
    """Give a channel another name. Readings and alerts under either are its own."""
    _change(*_connect(url, token, ca_file, bridge), note, channel, "name", channel, new_name)


@app.command()
def retire(
    channel: Channel,
    since: Since,
    bridge: Bridge = None,
    note: Note = "",
    url: Url = LOCAL,
    token: Token = None,
    ca_file: CaFile = None,
) -> None:
    """From a date, neither read a channel nor miss it. Its past stays."""
    client, bridge = _connect(url, token, ca_file, bridge)
    old = client.bridge("GET", bridge, "settings")["channels"].get(channel, {}).get("retired")
    _change(client, bridge, note, channel, "retired", old, _moment(client, bridge, since))


def _connect(url: Url, token: Token, ca_file: CaFile, bridge: Bridge) -> tuple["Client", str]:
    from spanwatch_services.cli.client import Client

    client = Client(url, token, ca_file)
    return client, bridge or client.only_bridge()


def _moment(client: "Client", bridge: str, text: str) -> str:
    from spanwatch.formats.times import read_moment
    from spanwatch.site.schema import Site

    settings = Site.model_validate(client.bridge("GET", bridge, "site")).bridge
    return read_moment("--from", text, settings.date_order, settings.zone).isoformat()


def _change(
    client: "Client", bridge: str, note: str, channel: str, key: str, old: Any, new: Any
) -> None:
    edit = {"changes": [{"channel": channel, "key": key, "old": old, "new": new}], **signed(note)}
    outcome = client.bridge("POST", bridge, "settings", json=edit)
    say(f"Done. {outcome['detail']}" if outcome else "It is saved, and comes next.", "green")
    say(f"To take it back: spanwatch undo {edit['id']} --bridge {bridge}")
