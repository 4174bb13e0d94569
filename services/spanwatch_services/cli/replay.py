"""`spanwatch replay`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spanwatch_services.cli import reading
from spanwatch_services.cli.terminal import console, progress_bar, say

if TYPE_CHECKING:
    import pandas as pd

    from spanwatch.formats import ReadOptions
    from spanwatch.reports.overview import Overview
    from spanwatch.site import Site

DRAFT = "site.draft.toml"
_MOST_ROWS = 12
_STYLES = {"bad": "bold red", "warning": "bold yellow", "neutral": "bold", "good": "bold green"}

Out = Annotated[Path, typer.Option(metavar="DIR", help="Folder for the outputs.")]


@dataclass(frozen=True)
class Record:
    """A bridge's readings, and what a report should say of where they came from."""

    site: "Site"
    readings: "pd.DataFrame"
    sources: list[str]
    notes: list[str] = field(default_factory=list)


def replay(
    files: reading.Files,
    out: Out,
    site: reading.SiteFile = None,
    timezone: reading.Timezone = None,
    date_order: reading.DateOrder = None,
    decimal: reading.Decimal = None,
    encoding: reading.Encoding = None,
) -> None:
    """Run the monitor over a record, and write its results, alerts and report."""
    from spanwatch.formats import ReadOptions
    from spanwatch.reports.output import all_or_nothing

    options = ReadOptions(timezone, date_order, decimal, encoding)
    with all_or_nothing(out, keep=files) as folder:
        overview = write_replay(read_record(files, site, options, folder), folder)
    show_outcome(overview)
    show_outputs(out / "report.html", drafted=site is None)


def read_record(
    files: list[Path], site_file: Path | None, options: "ReadOptions", folder: Path
) -> Record:
    """Read the files. With no site file, draft one and leave it in `folder`."""
    from spanwatch.site_file import load_site

    site = load_site(site_file) if site_file else None
    readings, sources = reading.read_files(files, site, options), [file.name for file in files]
    if site:
        return Record(site, readings.frame, sources, readings.notes)
    draft = reading.draft_for(files, readings, options)
    (folder / DRAFT).write_bytes(draft.toml.encode())
    guesses = [f"Guessed, for want of a site file: {guess}" for guess in draft.guesses]
    return Record(draft.site, readings.frame, sources, guesses + readings.notes)


def write_replay(record: Record, folder: Path) -> "Overview":
    from spanwatch.replay import REPORT, RESULTS, replay
    from spanwatch.reports.monitoring import render_report

    with progress_bar("Replaying", 1) as show:
        overview = replay(record.site, record.readings, folder, show)
    for note in overview.notes:
        say(f"Note: {note}", "yellow")
    with progress_bar("Writing the report", 1):
        report = render_report(overview, folder / RESULTS, record.sources, record.notes)
        (folder / REPORT).write_text(report, "utf-8", errors="replace")
    return overview


def show_outcome(overview: "Overview") -> None:
    """The verdict, and the most pressing alerts."""
    from spanwatch.reports.phrases import counted
    from spanwatch.reports.verdict import by_urgency, judge
    from spanwatch.wording import amount, listed

    verdict, alerts = judge(overview), by_urgency(overview.alerts)
    say(verdict.headline, _STYLES[verdict.tone])
    for detail in verdict.details:
        say(f"  {detail}")
    if not alerts:
        return
    rows = [
        [
            f"{alert.raised:%Y-%m-%d %H:%M}",
            f"{alert.category}: {alert.type.replace('_', ' ')}",
            listed(alert.channels, 2),
            "" if alert.size is None else amount(alert.size, alert.unit),
            f"{alert.cleared:%Y-%m-%d}" if alert.cleared else "still open",
        ]
        for alert in alerts[:_MOST_ROWS]
    ]
    show_table(["Raised (UTC)", "Alert", "Channels", "Size", "Cleared"], rows)
    if len(alerts) > _MOST_ROWS:
        say(f"The report has {counted(len(alerts) - _MOST_ROWS, 'more alert')}.")


def show_table(headings: list[str], rows: list[list[str]]) -> None:
    from rich import box
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(heading, overflow="fold") for heading in headings]
    table = Table(*columns, box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))
    for row in rows:
        table.add_row(*(Text("".join(filter(str.isprintable, cell))) for cell in row))
    console.print(table)


def show_outputs(report: Path, drafted: bool = False) -> None:
    if drafted:
        say(f"Check {report.with_name(DRAFT)}; then save it under a new name for --site.", "yellow")
    say(f"Report: {report}", "green")
