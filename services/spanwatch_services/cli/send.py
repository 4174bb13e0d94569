"""`spanwatch send` and `spanwatch rebuild`, which talk to a running service."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spanwatch.common.errors import InputError
from spanwatch_services.cli import reading
from spanwatch_services.cli.terminal import progress_bar, say, say_notes

if TYPE_CHECKING:
    import pandas as pd

    from spanwatch.formats import ReadOptions, Stream
    from spanwatch_services.cli.client import Client

REQUEST_VALUES = 200_000
ALERTS_LISTED = 20
LOCAL = "http://127.0.0.1:8000"
Url = Annotated[str, typer.Option(envvar="SPANWATCH_URL", help="Where the service is.")]
Token = Annotated[str | None, typer.Option(envvar="SPANWATCH_TOKEN", help="If it needs one.")]
CaFile = Annotated[Path | None, typer.Option(help="Certificate to trust, if it is your own.")]
Bridge = Annotated[str | None, typer.Option(help="The bridge's id, if the service has several.")]


@reading.with_read_options
def send(
    files: reading.Files,
    bridge: Bridge = None,
    site: Annotated[Path | None, typer.Option(help="A site file, in place of --bridge.")] = None,
    url: Url = LOCAL,
    token: Token = None,
    ca_file: CaFile = None,
    *,
    options: "ReadOptions",
) -> None:
    """Load files of readings into a running service. A new bridge's past alerts page no one."""
    from spanwatch.site.file import load_site
    from spanwatch.site.schema import Site
    from spanwatch_services.cli.client import Client

    client = Client(url, token, ca_file)
    bridge = bridge or (load_site(site).bridge.id if site else _only_bridge(client))
    served = Site.model_validate(client.bridge("GET", bridge, "site"))
    with reading.stream_files(files, served, options) as stream:
        before = client.bridge("GET", bridge, "progress")["counts"]
        accepted, offset = _post(client, bridge, stream)
        start = stream.start
    say(f"{accepted:,} values of {bridge} are stored.", "green")
    after = _wait(client, bridge, offset)["counts"]
    if late := after.get("late", 0) - before.get("late", 0):
        advice = f"If they are new, `spanwatch rebuild --bridge {bridge}` learns from them."
        say(f"{late:,} are older than what the bridge had already judged. {advice}", "yellow")
    _list_alerts(client, bridge, start)


def rebuild(
    bridge: Bridge = None,
    note: Annotated[str, typer.Option(help="Why, for the bridge's history.")] = "",
    url: Url = LOCAL,
    token: Token = None,
    ca_file: CaFile = None,
) -> None:
    """Make a running bridge learn again from all its stored readings."""
    import getpass

    from spanwatch_services.cli.client import Client

    client = Client(url, token, ca_file)
    bridge = bridge or _only_bridge(client)
    queued = client.bridge("POST", bridge, "rebuild", json={"by": getpass.getuser(), "note": note})
    _wait(client, bridge, queued["offset"])
    history = client.bridge("GET", bridge, "history", params={"offset": queued["offset"]})
    if errors := [event["error"] for event in history if event["error"]]:
        raise InputError(f"{bridge} stays as it was, as the rebuild failed: {errors[0]}")
    say(f"{bridge} has learnt again from its stored readings.", "green")
    _list_alerts(client, bridge)


def _post(client: "Client", bridge: str, stream: "Stream") -> tuple[int, int]:
    """How many values were accepted, and the offset at which they will have been judged."""
    from spanwatch.formats.plain_csv import csv_chunks
    from spanwatch_services.cli.client import Refused

    def post(part: str, frame: "pd.DataFrame", **query: str) -> Any:
        body = b"".join(chunk for _, chunk in csv_chunks(frame))
        headers = {"Content-Type": "text/csv"}
        return client.bridge("POST", bridge, part, content=body, headers=headers, params=query)

    receipts, refusals, rows = [], [], REQUEST_VALUES // (len(stream.names) + 1)
    with progress_bar("Sending", 1) as show:
        for frame in stream.in_rows(rows):
            try:
                receipts.append(post("readings", frame))
                say_notes(receipts[-1]["rejected"])
            except Refused as error:  # later rows must still meet their limits
                refusals.append(error)
            show(stream.share_done)
        for frame, cause in stream.doubted():
            for start in range(0, len(frame), rows):
                receipts.append(post("doubted", frame.iloc[start : start + rows], cause=cause))
    if refusals:
        raise refusals[0]
    return sum(each["accepted"] for each in receipts), max(each["offset"] for each in receipts)


def _only_bridge(client: "Client") -> str:
    bridges = client.call("GET", "caller")["bridges"]
    if len(bridges) != 1:
        raise InputError(f"choose a bridge with --bridge: {', '.join(bridges[:20])}")
    return str(bridges[0])


def _wait(client: "Client", bridge: str, offset: int) -> Any:
    with progress_bar("Learning (this goes on if you press Ctrl+C)", 1) as show:
        return client.wait_for(bridge, offset, show)


def _list_alerts(client: "Client", bridge: str, since: "pd.Timestamp | None" = None) -> None:
    from spanwatch.alerts import Alert
    from spanwatch.reports.verdict import by_urgency, part_notices

    if client.call("GET", "caller")["role"] == "send":
        say("This token may not read alerts; the console lists them.")
        return
    query = {"bridge": bridge} | ({"start": since.isoformat()} if since else {})
    alerts = [Alert.model_validate(each) for each in client.call("GET", "alerts", params=query)]
    for name, own in zip(("Alerts", "Notices"), part_notices(alerts), strict=True):
        if own or name == "Alerts":
            still_open = sum(not alert.cleared for alert in own)
            say(f"{name}: {still_open} open, and {len(own) - still_open} that came and went.")
    for alert in by_urgency(alerts)[:ALERTS_LISTED]:
        state = "over" if alert.cleared else "notice" if alert.is_notice else "OPEN"
        say(f"  {state}, {alert.category}: {alert.summary}", "yellow" if state == "OPEN" else "")
    if len(alerts) > ALERTS_LISTED:
        say(f"  The console has {len(alerts) - ALERTS_LISTED:,} more.")
    say(f"Console: {client.console}/bridges/{bridge}", "green")
