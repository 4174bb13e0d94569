"""`spanwatch replay`."""

from pathlib import Path
from typing import TYPE_CHECKING

from spanwatch_services.cli import reading
from spanwatch_services.cli.record import Out, open_record, show_outputs
from spanwatch_services.cli.terminal import progress_bar, say, say_notes, show_table

if TYPE_CHECKING:
    import pandas as pd

    from spanwatch.formats import ReadOptions, Stream
    from spanwatch.reports.overview import Overview
    from spanwatch.site.schema import Site

_MOST_ROWS = 12
_STYLES = {"bad": "bold red", "warning": "bold yellow", "neutral": "bold", "good": "bold green"}


@reading.with_read_options
def replay(
    files: reading.Files,
    out: Out,
    site: reading.SiteFile = None,
    *,
    options: "ReadOptions",
) -> None:
    """Run the monitor over a record, and write its results, alerts and report."""
    with open_record(files, site, out, options) as record:
        overview = write_replay(
            record.site, record.stream, record.folder, record.sources, record.guesses
        )
    show_outcome(overview)
    show_outputs(out / "report.html", drafted=site is None)


def write_replay(
    site: "Site",
    readings: "pd.DataFrame | Stream",
    folder: Path,
    sources: list[str],
    notes: list[str],
) -> "Overview":
    """`sources` and `notes` are for the report, which also gives the notes of a stream."""
    from spanwatch.formats import Stream
    from spanwatch.reports.monitoring import render_report
    from spanwatch.reports.replay import REPORT, RESULTS, replay

    with progress_bar("Replaying", 1) as show:
        overview = replay(site, readings, folder, show)
    say_notes(overview.notes)
    notes = notes + (readings.notes if isinstance(readings, Stream) else [])
    with progress_bar("Writing the report", 1):
        report = render_report(overview, folder / RESULTS, sources, notes)
        (folder / REPORT).write_text(report, "utf-8", errors="replace")
    return overview


def show_outcome(overview: "Overview") -> None:
    """The verdict, and the most pressing alerts."""
    from spanwatch.reports.phrases import kind_of
    from spanwatch.reports.verdict import by_urgency, judge
    from spanwatch.site.wording import amount, counted, listed

    verdict, alerts = judge(overview), by_urgency(overview.alerts)
    say(verdict.headline, _STYLES[verdict.tone])
    for detail in verdict.details:
        say(f"  {detail}")
    if not alerts:
        return
    rows = [
        [
            f"{alert.raised:%Y-%m-%d %H:%M}",
            kind_of(alert).lower(),
            listed(alert.channels, 2),
            *("" if x is None else amount(x, alert.unit) for x in (alert.size, alert.offset)),
            f"{alert.cleared:%Y-%m-%d}" if alert.cleared else "still open",
        ]
        for alert in alerts[:_MOST_ROWS]
    ]
    show_table(["Raised (UTC)", "Alert", "Channels", "Size", "Now", "Cleared"], rows)
    if len(alerts) > _MOST_ROWS:
        say(f"The report has {counted(len(alerts) - _MOST_ROWS, 'more alert')}.")
