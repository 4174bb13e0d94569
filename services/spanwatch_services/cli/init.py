"""`spanwatch init`."""

import typer

from spanwatch_services.cli import reading


def init(
    files: reading.Files,
    timezone: reading.Timezone = None,
    date_order: reading.DateOrder = None,
    decimal: reading.Decimal = None,
    encoding: reading.Encoding = None,
) -> None:
    """Print a draft site file for these readings."""
    from spanwatch.formats import ReadOptions

    options = ReadOptions(timezone, date_order, decimal, encoding)
    draft = reading.draft_for(files, reading.read_files(files, options=options), options)
    typer.echo(draft.toml.encode(), nl=False)  # TOML is UTF-8, whatever the terminal's encoding
