"""`spanwatch convert`."""

import sys

import typer

from spanwatch_services.cli import reading
from spanwatch_services.cli.terminal import progress_bar


def convert(
    files: reading.Files,
    site: reading.SiteFile = None,
    timezone: reading.Timezone = None,
    date_order: reading.DateOrder = None,
    decimal: reading.Decimal = None,
    encoding: reading.Encoding = None,
) -> None:
    """Print the readings as plain CSV: time in UTC, then a column per channel."""
    from spanwatch.formats import ReadOptions
    from spanwatch.formats.plain_csv import csv_chunks
    from spanwatch.site_file import load_site

    options = ReadOptions(timezone, date_order, decimal, encoding)
    frame = reading.read_files(files, load_site(site) if site else None, options).frame
    with progress_bar("Writing", len(frame), shown=not sys.stdout.isatty()) as show:
        for rows_done, chunk in csv_chunks(frame):
            typer.echo(chunk, nl=False)
            show(rows_done)
