"""`spanwatch send` and `spanwatch rebuild`, which talk to a running service."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spanwatch.common.errors import InputError
from spanwatch_services.cli import reading
from spanwatch_services.cli.terminal import progress_bar, say, say_notes

if TYPE_CHECKING:
    import pandas as pd

    from spanwatch.formats import ReadOptions, Stream
    from spanwatch.formats.unknown import Unknown
    from spanwatch_services.cli.client import Client

REQUEST_VALUES = 200_000
ALERTS_LISTED = 20
LOCAL = "http://127.0.0.1:8000"
Url = Annotated[str, typer.Option(envvar="SPANWATCH_URL", help="Where the service is.")]
Token = Annotated[str | None, typer.Option(envvar="SPANWATCH_TOKEN", help="If it needs one.")]
CaFile = Annotated[Path | None, typer.Option(help="Certificate to trust, if it is your own.")]
Note = Annotated[str, typer.Option(help="Why, for the bridge's history.")]
Bridge = Annotated[str | None, typer.Option(help="The bridge's id, if the service has several.")]


@reading.with_read_options
def send(
    files: reading.Files,
    bridge: Bridge = None,
    site: Annotated[Path | None, typer.Option(help="A site file, in place of --bridge.")] = None,
    url: Url = LOCAL,
    token: Token = None,
    ca_file: CaFile = None,
    replace: Annotated[bool, typer.Option("--replace", help="They correct stored values.")] = False,
    note: Note = "",
    *,
    options: "ReadOptions",
) -> None:
    """Load files of readings into a running service. A new bridge's past alerts page no one."""
    from spanwatch.formats.unknown import NoChannelError, Unknown, left_out_note
    from spanwatch.site.file import load_site
    from spanwatch.site.schema import Site
    from spanwatch_services.cli.client import Client

    client = Client(url, token, ca_file)
    bridge = bridge or (load_site(site).bridge.id if site else client.only_bridge())
    served = Site.model_validate(client.bridge("GET", bridge, "site"))
    query = {"replace": "true", **signed(note)} if replace else {}
    with closing(Unknown(served)) as unknown:
        try:
            with reading.stream_files(files, served, options, unknown) as stream:
                receipts, start = _post(client, bridge, stream, query), stream.start
        except NoChannelError as error:
            if not unknown.names:
                raise
            say_notes([left_out_note(error.columns, len(unknown.names))])
            receipts, start = [], None
        receipts += _post_unknown(client, bridge, unknown, query)
    _say_receipts(receipts, bridge, query.get("id"))
    report(client, bridge, max((each["offset"] for each in receipts), default=0), start)


def rebuild(
    bridge: Bridge = None,
    note: Note = "",
    url: Url = LOCAL,
    token: Token = None,
    ca_file: CaFile = None,
) -> None:
    """Make a running bridge learn again from all its stored readings."""
    from spanwatch_services.cli.client import Client

    client = Client(url, token, ca_file)
    bridge = bridge or client.only_bridge()
    queued = client.bridge("POST", bridge, "rebuild", json={"by": signed(note)["by"], "note": note})
    _wait(client, bridge, queued["offset"])
    history = client.bridge("GET", bridge, "history", params={"offset": queued["offset"]})
    if errors := [event["error"] for event in history if event["error"]]:
        raise InputError(f"{bridge} stays as it was, as the rebuild failed: {errors[0]}")
    say(f"{bridge} has learnt again from its stored readings.", "green")
    _list_alerts(client, bridge)


def _post(client: "Client", bridge: str, stream: "Stream", correction: dict[str, str]) -> list[Any]:
    """Gives the receipts."""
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
                receipts.append(post("readings", frame, **correction))
                say_notes(receipts[-1]["rejected"])
            except Refused as error:  # later rows must still meet their limits
                refusals.append(error)
            show(stream.share_done)
        for frame, cause in stream.doubted():
            for start in range(0, len(frame), rows):
                receipts.append(post("doubted", frame.iloc[start : start + rows], cause=cause))
    if refusals:
        raise refusals[0]
    return receipts


def _post_unknown(
    client: "Client", bridge: str, unknown: "Unknown", correction: dict[str, str]
) -> list[Any]:
    """As the documented message, in which no name can be taken for a time or a sensor's id."""
    import numpy as np

    receipts, size = [], REQUEST_VALUES // (len(unknown.names) + 1)
    for frame in unknown.frames(unknown.names):
        for start in range(0, len(frame), size):
            rows = frame.iloc[start : start + size]
            times = np.datetime_as_string(rows.index.to_numpy("datetime64[us]"), timezone="UTC")
            values = rows.astype(object).where(np.isfinite(rows), None).to_dict("list")
            body = {"version": 1, "time": times.tolist(), "values": values}
            receipts.append(client.bridge("POST", bridge, "readings", json=body, params=correction))
    return receipts


def _say_receipts(receipts: list[Any], bridge: str, correction: str | None) -> None:
    from spanwatch.site.wording import counted

    keys = ("accepted", "repeated", "conflicts", "replaced")
    accepted, repeated, conflicts, replaced = (sum(r[key] or 0 for r in receipts) for key in keys)
    again = f", {repeated:,} of which it had already" if repeated else ""
    verb = "is" if accepted == 1 else "are"
    say(f"{counted(accepted, 'value')} of {bridge} {verb} stored{again}.", "green")
    if correction:
        undo = f"spanwatch undo {correction} --bridge {bridge}"
        say(f"They replace {counted(replaced, 'value')}. To take that back: {undo}", "green")
    if conflicts:
        advice = "If they are corrections, send them again with --replace."
        say(
            f"Not used, as other values are stored for their times: {conflicts:,}. {advice}",
            "yellow",
        )
    if any(each["conflicts"] is None for each in receipts):
        say("Not all could be compared with stored values yet; the console lists any conflicts.")


def signed(note: str) -> dict[str, str]:
    """Who gives a command, and why, with a new id for it."""
    import getpass
    import secrets

    return {"id": secrets.token_hex(8), "by": getpass.getuser(), "note": note}


def report(client: "Client", bridge: str, offset: int, since: "pd.Timestamp | None" = None) -> None:
    """The alerts, once the entry at this offset has been judged."""
    _wait(client, bridge, offset)
    _list_alerts(client, bridge, since)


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
