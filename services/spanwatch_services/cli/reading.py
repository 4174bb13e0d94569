"""The arguments and steps that commands which read files share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from spanwatch_services.cli.terminal import progress_bar, say

if TYPE_CHECKING:
    from spanwatch.draft import Draft
    from spanwatch.formats import Readings, ReadOptions
    from spanwatch.site import Site

_PANEL = "Where the files do not say"

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files of readings.")]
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


def read_files(
    files: list[Path], site: "Site | None" = None, options: "ReadOptions | None" = None
) -> "Readings":
    """Read the files behind a progress bar, and print the reader's notes."""
    from spanwatch.formats import read_readings

    with progress_bar("Reading", len(files)) as show:
        readings = read_readings(files, site, show, options)
    for note in readings.notes:
        say(f"Note: {note}", "yellow")
    return readings


def draft_for(
    files: list[Path], readings: "Readings", options: "ReadOptions | None" = None
) -> "Draft":
    """Draft a site that is named after the first file, and print what was guessed."""
    from spanwatch.draft import draft_site

    draft = draft_site(readings, files[0].name.partition(".")[0], options)
    for guess in draft.guesses:
        say(f"Guess: {guess}")
    return draft
