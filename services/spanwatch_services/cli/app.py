"""The `spanwatch` program."""

import atexit
import gc
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from spanwatch.common.errors import InputError
from spanwatch_services.cli import (
    analyses,
    changes,
    condition,
    convert,
    data,
    demo,
    gauge,
    init,
    modes,
    rating,
    replay,
    run,
    send,
    sensitivity,
    serve,
)
from spanwatch_services.cli.terminal import say


class _PlainErrors(TyperGroup):
    """Ends any command that meets bad input with one line, not a traceback."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # typer ends quietly, as `spanwatch convert … | head` expects
        except (InputError, OSError) as error:
            message = str(error)
            if isinstance(error, OSError) and error.filename:
                message = f"{error.filename}: {error.strerror}"
            say(f"Error: {message}", "red")
            raise typer.Exit(1) from None


app = typer.Typer(
    cls=_PlainErrors, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
app.command()(init.init)
app.command()(convert.convert)
app.command()(replay.replay)
app.command()(sensitivity.sensitivity)
app.add_typer(analyses.app)
app.command()(modes.modes)
app.command()(demo.demo)
app.command()(serve.serve)
app.command()(run.run)
app.command()(send.send)
app.command()(changes.exclude)
app.command()(changes.undo)
app.add_typer(gauge.app, name="gauge")
app.command()(send.rebuild)
app.command("test-message")(serve.send_test_message)
app.command()(data.backup)
app.command()(data.export)
app.add_typer(data.access, name="access")
app.add_typer(condition.app, name="condition")
app.add_typer(rating.app, name="rating")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"spanwatch {version('spanwatch')}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Learn how a bridge moves with temperature and traffic, and say when that changes."""
    # Imports and the compiler make a million objects that stay. Searching them for garbage at
    # Python's usual pace, and once more at the exit, would take a fifth of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
