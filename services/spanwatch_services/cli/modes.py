"""`spanwatch modes`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from spanwatch_services.cli import reading
from spanwatch_services.cli.analyses import Channels
from spanwatch_services.cli.record import Out, open_record, show_outputs
from spanwatch_services.cli.terminal import say, show_table

if TYPE_CHECKING:
    from spanwatch.formats import ReadOptions


@reading.with_read_options
def modes(
    files: reading.Files,
    out: Out = Path("spanwatch-modes"),
    site: reading.SiteFile = None,
    channels: Channels = None,
    *,
    options: "ReadOptions",
) -> None:
    """Find natural frequencies, damping and shapes, and print channels that follow them."""
    from spanwatch.monitor.align.block import read_frame
    from spanwatch.monitor.align.calibration import Calibration
    from spanwatch.reports.modes import Survey

    with open_record(files, site, out, options) as record:
        calibration = Calibration.new(record.site)
        blocks = (read_frame(frame, record.site, calibration, Counter()) for frame in record.stream)
        survey = Survey.of(record.site, blocks, channels or ())
        survey.write(record.folder, record.sources, record.guesses + record.stream.notes)
    say(survey.headline, "bold")
    say(f"  Of {survey.source}.")
    rows = [
        [
            f"{mode.frequency:.3f}",
            f"{mode.damping:.1%}",
            "yes" if recurs else "no",
            " ".join(f"{x:5.2f}" for x in mode.shape),
        ]
        for mode, recurs in zip(survey.modes, survey.recurs, strict=True)
    ]
    if rows:
        show_table(["Frequency (Hz)", "Damping", "In both halves", "Shape"], rows)
    typer.echo(survey.draft(), nl=False)
    show_outputs(out / "modes.html", drafted=site is None)
