"""The arguments and steps that commands which read files share."""

import csv
import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from spanwatch.common.errors import InputError
from spanwatch_services.cli.terminal import progress_bar, say, say_notes

if TYPE_CHECKING:
    from spanwatch.formats import Readings, ReadOptions, Stream
    from spanwatch.formats.unknown import Unknown
    from spanwatch.site.draft import Draft
    from spanwatch.site.layout import Layout
    from spanwatch.site.schema import Site

_PANEL = "Where the files do not say"

Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Files of readings, or folders.")
]
SiteFile = Annotated[Path | None, typer.Option("--site", help="The bridge's site file.")]
Timezone = Annotated[
    str | None,
    typer.Option(
        help="Zone of the times, such as Europe/Zurich or +01:00.", rich_help_panel=_PANEL
    ),
]
DateOrder = Annotated[
    Literal["day-first", "month-first", "year-first"] | None,
    typer.Option(help="How to read a date such as 03/04/24.", rich_help_panel=_PANEL),
]
Decimal = Annotated[
    Literal["point", "comma"] | None,
    typer.Option(help="The decimal mark, for numbers such as 1,234.", rich_help_panel=_PANEL),
]
Encoding = Annotated[
    str | None,
    typer.Option(help="Text encoding if not UTF-8, such as cp1252.", rich_help_panel=_PANEL),
]
LayoutKeys = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=VALUE",
        help="A key of the files' layout, such as columns=time,joint,deck. It may be repeated.",
        rich_help_panel=_PANEL,
    ),
]


_READ_OPTIONS = {
    "timezone": Timezone,
    "date_order": DateOrder,
    "decimal": Decimal,
    "encoding": Encoding,
    "layout": LayoutKeys,
}


def column_option(text: str) -> Any:
    return typer.Option(help=text, metavar="COLUMN", rich_help_panel="Columns, if not recognised")


def with_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show a command's keyword `options` as --timezone and the rest of `_READ_OPTIONS`."""

    @wraps(command)
    def run(**given: Any) -> None:
        from spanwatch.formats import ReadOptions

        keys = given.pop("layout")
        options = {name: given.pop(name) for name in _READ_OPTIONS if name != "layout"}
        command(**given, options=ReadOptions(**options, layout=_layout(keys) if keys else None))

    own = [
        each for each in inspect.signature(command).parameters.values() if each.name != "options"
    ]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for name, option in _READ_OPTIONS.items()
    ]
    run.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in own + added}
    return run


def _layout(keys: list[str]) -> "Layout":
    """The items of a list are separated by commas, as in a line of CSV."""
    from pydantic import ValidationError

    from spanwatch.site.file import describe_problem
    from spanwatch.site.layout import LISTS, Layout

    values: dict[str, object] = {}
    for given in keys:
        key, equals, value = given.partition("=")
        if not equals:
            raise InputError(f"--layout {given}: write it as KEY=VALUE")
        key = key.strip().replace("-", "_")
        items = [] if value in ("", "[]") else next(csv.reader([value], skipinitialspace=True))
        values[key] = items if key in LISTS else value.replace("\\t", "\t")
    try:
        return Layout.model_validate(values)
    except ValidationError as error:
        raise InputError(f"--layout: {describe_problem(error.errors()[0])}") from None


@contextmanager
def stream_files(
    files: list[Path],
    site: "Site | None" = None,
    options: "ReadOptions | None" = None,
    unknown: "Unknown | None" = None,
) -> Iterator["Stream"]:
    """Read the files behind a progress bar, and print the reader's notes as they become known."""
    from spanwatch.formats import stream_readings
    from spanwatch.formats.files import in_folders

    with ExitStack() as stack:
        with progress_bar("Reading", len(in_folders(files, []))) as show:
            stream = stack.enter_context(stream_readings(files, site, show, options, unknown))
        say_notes(told := stream.notes)
        yield stream
        say_notes([note for note in stream.notes if note not in told])


def draft_for(
    files: list[Path], readings: "Readings", options: "ReadOptions | None" = None
) -> "Draft":
    """Draft a site that is named after the first file, and print what was guessed."""
    from spanwatch.site.draft import draft_site

    draft = draft_site(readings, files[0].resolve().name.partition(".")[0], options)
    for guess in draft.guesses:
        say(f"Guess: {guess}")
    return draft
