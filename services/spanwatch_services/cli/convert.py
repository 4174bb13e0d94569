"""`spanwatch convert`."""

import sys
from typing import TYPE_CHECKING

import typer

from spanwatch_services.cli import reading
from spanwatch_services.cli.terminal import progress_bar

if TYPE_CHECKING:
    from spanwatch.formats import ReadOptions


@reading.with_read_options
def convert(
    files: reading.Files,
    site: reading.SiteFile = None,
    *,
    options: "ReadOptions",
) -> None:
    """Print the readings as plain CSV: time in UTC, then a column per channel."""
    from spanwatch.formats.plain_csv import csv_heading, csv_rows, time_unit
    from spanwatch.site.file import load_site

    with (
        reading.stream_files(files, load_site(site) if site else None, options) as stream,
        progress_bar("Writing", 1, shown=not sys.stdout.isatty()) as show,
    ):
        unit = time_unit(stream.times())
        typer.echo(csv_heading(stream.names), nl=False)
        for frame in stream:
            for _, chunk in csv_rows(frame, unit):
                typer.echo(chunk, nl=False)
            show(stream.share_done)
