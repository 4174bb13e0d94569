"""`spanwatch sensitivity`."""

from typing import TYPE_CHECKING, Annotated

import typer

from spanwatch_services.cli import reading
from spanwatch_services.cli.record import Out, open_record, show_outputs
from spanwatch_services.cli.terminal import progress_bar, say, say_notes, show_table

if TYPE_CHECKING:
    from spanwatch.formats import ReadOptions


@reading.with_read_options
def sensitivity(
    files: reading.Files,
    out: Out,
    site: reading.SiteFile = None,
    channel: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A channel to test. Repeatable.", show_default="up to three"
        ),
    ] = None,
    trials: Annotated[
        int, typer.Option(min=1, max=1000, help="Moments at which each change is added.")
    ] = 4,
    size: Annotated[
        list[float] | None,
        typer.Option(
            metavar="MULTIPLE",
            help="A size to try, as a multiple of the stated figure. Repeatable.",
            show_default="0.25, 0.5, 1, 2 and 4",
        ),
    ] = None,
    *,
    options: "ReadOptions",
) -> None:
    """Add steps and drifts to a record, to test the smallest change the monitor says it finds."""
    from spanwatch.reports.sensitivity import REPORT, findings, headline, write_outputs
    from spanwatch.sensitivity import MULTIPLES, verify

    with open_record(files, site, out, options) as record:
        readings = record.stream.whole()
        with progress_bar("Testing", 1) as show:
            tested = verify(
                record.site, readings.frame, channel or (), trials, size or MULTIPLES, show
            )
        write_outputs(tested, record.folder, record.sources, record.guesses + readings.notes)
    say_notes(tested.notes)
    say(headline(tested), "bold")
    table = findings(tested)
    show_table(list(table.columns), table.to_numpy().tolist())
    show_outputs(out / REPORT, drafted=site is None)
