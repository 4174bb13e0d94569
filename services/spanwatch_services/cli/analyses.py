"""The analyses of a record: `explore`, `tune`, `compare`, `fill` and `forecast`."""

from collections.abc import Callable
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spanwatch_services.cli import reading
from spanwatch_services.cli.record import DRAFT, Inputs, Out, open_record, show_outputs
from spanwatch_services.cli.terminal import progress_bar, say

if TYPE_CHECKING:
    from spanwatch.formats import ReadOptions
    from spanwatch.replay import Progress
    from spanwatch.reports.analysis import Report

app = typer.Typer()

Channels = Annotated[
    list[str] | None, typer.Option("--channel", metavar="NAME", help="A channel. Repeatable.")
]
Trials = Annotated[int, typer.Option(min=1, max=1000, help="Settings to try for each ensemble.")]
Analysis = Callable[[Inputs, "Progress"], "Report"]


def _run(
    analysis: Analysis,
    files: list[Path],
    site_file: Path | None,
    out: Path,
    options: "ReadOptions",
    also_read: Path | None = None,
) -> None:
    """Read, analyse, write the outputs, and say the answer."""
    with (
        open_record(files, site_file, out, options, also_read) as record,
        progress_bar("Analysing", 1) as show,
    ):
        report = analysis(record, show)
        report.write(record.folder, record.sources, record.guesses + record.stream.notes)
    say(report.headline, "bold")
    for detail in report.details:
        say(f"  {detail}")
    for warning in report.warnings + report.record.notes:
        say(warning, "yellow")
    show_outputs(out / report.page, drafted=site_file is None)


@app.command()
@reading.with_read_options
def explore(
    files: reading.Files,
    out: Out,
    site: reading.SiteFile = None,
    channels: Channels = None,
    *,
    options: "ReadOptions",
) -> None:
    """Survey a record: its quality, correlations, components, cycles and thermal response."""
    from spanwatch import analyses
    from spanwatch.reports.exploration import report

    def analysis(record: Inputs, show: "Progress") -> "Report":
        return report(analyses.explore(record.site, record.stream, channels or (), show))

    _run(analysis, files, site, out, options)


@app.command()
@reading.with_read_options
def tune(
    files: reading.Files,
    out: Out,
    site: reading.SiteFile = None,
    channels: Channels = None,
    trials: Trials = 50,
    *,
    options: "ReadOptions",
) -> None:
    """Tune the trees of three responses, or of those named, and write them into a site file."""
    from spanwatch import analyses
    from spanwatch.reports.tuning import SITE_FILE, report

    def analysis(record: Inputs, show: "Progress") -> "Report":
        found = analyses.tune(record.site, record.stream, channels or (), trials, show)
        text = (site or record.folder / DRAFT).read_text("utf-8-sig")
        (record.folder / SITE_FILE).write_bytes(found.site_file(text).encode())
        return report(found)

    _run(analysis, files, site, out, options)


@app.command()
@reading.with_read_options
def compare(
    files: reading.Files,
    out: Out,
    site: reading.SiteFile = None,
    channels: Channels = None,
    test_from: Annotated[
        datetime | None,
        typer.Option(metavar="YYYY-MM-DD", help="Start of the test.", show_default="the last 20%"),
    ] = None,
    trials: Trials = 20,
    *,
    options: "ReadOptions",
) -> None:
    """Score the monitor beside five published models, on three channels or those named."""
    from spanwatch import analyses
    from spanwatch.reports.comparison import report

    def analysis(record: Inputs, show: "Progress") -> "Report":
        tried = trials if find_spec("optuna") else 0
        found = analyses.compare(record.site, record.stream, channels or (), test_from, tried, show)
        if not tried:
            found.notes.append('For the tuned ensemble as well: pip install "spanwatch[tune]"')
        return report(found)

    _run(analysis, files, site, out, options)


@app.command()
@reading.with_read_options
def fill(
    files: reading.Files, out: Out, site: reading.SiteFile = None, *, options: "ReadOptions"
) -> None:
    """Fill a record's gaps, with a flag and a 95% band for each filled value."""
    from spanwatch import analyses
    from spanwatch.reports.filling import report

    def analysis(record: Inputs, show: "Progress") -> "Report":
        return report(analyses.fill(record.site, record.stream, show))

    _run(analysis, files, site, out, options)


@app.command()
@reading.with_read_options
def forecast(
    files: reading.Files,
    out: Out,
    site: reading.SiteFile = None,
    channels: Channels = None,
    temperature: Annotated[
        float | None, typer.Option(metavar="°C", help="A scenario: the day's peak, or its low.")
    ] = None,
    weather: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A forecast of the temperature.")
    ] = None,
    thermometer: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Where that temperature is read.", show_default="in the air"
        ),
    ] = None,
    above: Annotated[float | None, typer.Option(help="A high limit for the channel.")] = None,
    below: Annotated[float | None, typer.Option(help="A low limit for the channel.")] = None,
    days: Annotated[float, typer.Option(help="How far ahead to forecast traffic.")] = 7,
    *,
    options: "ReadOptions",
) -> None:
    """Forecast traffic, and responses in given weather, with the chance of passing a limit."""
    from spanwatch import analyses
    from spanwatch.analyses.weather import read_weather
    from spanwatch.reports.forecasting import report

    def analysis(record: Inputs, show: "Progress") -> "Report":
        table, notes = read_weather(weather, record.site, options) if weather else (None, [])
        asked = (channels or (), temperature, table, thermometer, days, above, below)
        found = analyses.forecast(record.site, record.stream, *asked, show)
        found.notes += notes
        return report(found)

    _run(analysis, files, site, out, options, also_read=weather)
