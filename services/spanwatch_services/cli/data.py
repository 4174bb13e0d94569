"""`spanwatch backup`, `export` and `access`, which work on a data folder, in use or not."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from spanwatch.common.errors import InputError
from spanwatch_services.cli.terminal import progress_bar, say

if TYPE_CHECKING:
    from spanwatch_services.web.access import Access

Data = Annotated[Path, typer.Option(metavar="DIR", help="The service's data folder.")]
NewFolder = Annotated[Path, typer.Option(metavar="DIR", help="A folder that does not exist yet.")]
Title = Literal["viewer", "operator", "engineer"]
access = typer.Typer(no_args_is_help=True, help="Manage people's logins and programs' tokens.")


def backup(data: Data, out: NewFolder) -> None:
    """Copy a data folder, also while it is in use. To restore, serve the copy."""
    from spanwatch_services.runtime.data_folder import DataFolder

    DataFolder(data).back_up(out)
    say(f"Backup: {out}", "green")


def export(
    data: Data,
    out: NewFolder,
    bridge: Annotated[list[str] | None, typer.Option(help="Only these bridges.")] = None,
) -> None:
    """Write each bridge's raw readings, results, alerts and history to files."""
    import shutil

    from spanwatch_services.runtime.data_folder import DataFolder
    from spanwatch_services.runtime.sqlite_log import SqliteLog
    from spanwatch_services.serve.export import export_bridge
    from spanwatch_services.store import Store

    folder = DataFolder(data)
    folder.check_exists()
    log, store = SqliteLog(folder.log), Store(folder.store)
    bridges = list(dict.fromkeys(bridge or store.bridges()))
    if unknown := set(bridges) - set(store.bridges()):
        raise InputError(f'{data}: it has no bridge "{min(unknown)}"')
    out.mkdir(parents=True)
    try:
        with progress_bar("Exporting", len(bridges)) as show:
            for done, name in enumerate(bridges, 1):
                export_bridge(log, store, folder.records, name, out / name)
                show(done)
    except BaseException:
        shutil.rmtree(out)  # half an export could be taken for the whole
        raise
    say(f"Export: {out}", "green")


@access.command()
def operator(
    name: str,
    data: Data,
    role: Annotated[
        Title | None, typer.Option(help="A new person is an operator unless this says otherwise.")
    ] = None,
) -> None:
    """Add a person, or change their password. It is asked for, or read from a pipe."""
    if sys.stdin.isatty():
        password = typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    else:
        password = sys.stdin.readline().rstrip("\r\n")
    _access(data).set_operator(name, password, role)
    say(f"{name} can log in. Every request to this service now needs a login or a token.", "green")


@access.command("role")
def set_role(name: str, role: Title, data: Data) -> None:
    """Make a person a viewer, an operator or an engineer, with effect at once."""
    _access(data).set_title(name, role)
    say(f"{name} now has the role {role}.", "green")


@access.command()
def token(
    name: str,
    data: Data,
    role: Annotated[
        Literal["send", "read", "operate", "engineer"], typer.Option(help="What it may do.")
    ] = "send",
    bridge: Annotated[list[str] | None, typer.Option(help="Let it send only to these.")] = None,
) -> None:
    """Print a new token for a logger, Prometheus or a script."""
    typer.echo(_access(data).add_token(name, role, tuple(bridge or ())))
    say("It is not shown again. Every request to this service now needs a login or a token.")


@access.command()
def remove(name: str, data: Data) -> None:
    """Remove a person or a token, with effect at once."""
    _access(data).remove(name)
    say(f"{name} is removed.", "green")


@access.command("list")
def list_all(data: Data) -> None:
    """List the people and tokens, with their roles."""
    credentials = _access(data).credentials
    for name, login in credentials.operators.items():
        typer.echo(f"{name}\t{login.title}")
    for name, each in credentials.tokens.items():
        typer.echo(f"{name}\ttoken to {each.role}\t{', '.join(each.bridges)}".rstrip())


def _access(data: Path) -> "Access":
    from spanwatch_services.runtime.data_folder import DataFolder
    from spanwatch_services.web.access import Access

    return Access(DataFolder(data).access)
