"""What the commands that turn a record into a folder of outputs share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spanwatch_services.cli import reading
from spanwatch_services.cli.terminal import say

if TYPE_CHECKING:
    from spanwatch.formats import ReadOptions, Stream
    from spanwatch.site.schema import Site

DRAFT = "site.draft.toml"

Out = Annotated[Path, typer.Option(metavar="DIR", help="Folder for the outputs.")]


@dataclass(frozen=True)
class Inputs:
    site: "Site"
    stream: "Stream"
    folder: Path  # for the outputs
    sources: list[str]  # the files' names
    guesses: list[str]  # if the site was drafted


@contextmanager
def open_record(
    files: list[Path],
    site_file: Path | None,
    out: Path,
    options: "ReadOptions",
    also_read: Path | None = None,
) -> Iterator[Inputs]:
    """All of the outputs reach `out`, or none. Without a site file, a draft is among them."""
    from spanwatch.common.output import all_or_nothing
    from spanwatch.site.file import load_site

    site, guesses = load_site(site_file) if site_file else None, []
    with (
        all_or_nothing(out, keep=[*files, *filter(None, [also_read])]) as folder,
        reading.stream_files(files, site, options) as stream,
    ):
        if site is None:
            draft = reading.draft_for(files, stream.sample(), options)
            (folder / DRAFT).write_bytes(draft.toml.encode())
            site = draft.site
            guesses = [f"Guessed, for want of a site file: {guess}" for guess in draft.guesses]
        yield Inputs(site, stream, folder, [file.name for file in files], guesses)


def show_outputs(report: Path, drafted: bool = False) -> None:
    if drafted:
        say(f"Check {report.with_name(DRAFT)}; then save it under a new name for --site.", "yellow")
    say(f"Report: {report}", "green")
