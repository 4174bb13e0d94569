"""`spanwatch rating`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from spanwatch_services.cli.reading import Encoding, column_option
from spanwatch_services.cli.terminal import progress_bar, say, say_notes

if TYPE_CHECKING:
    import pandas as pd

    from spanwatch.rating.reading import Reports

app = typer.Typer(no_args_is_help=True, help="Suggest condition grades from inspection text.")


def _file(text: str) -> Any:
    return typer.Option(help=text, metavar="FILE")


Sources = Annotated[
    list[Path],
    typer.Argument(
        metavar="REPORTS...", help="CSV or Excel tables; text, Word or PDF files; folders."
    ),
]
Text = Annotated[list[str] | None, column_option("The text. Repeat it to join several.")]
Grade = Annotated[str | None, column_option("The inspector's grade.")]
Bridge = Annotated[str | None, column_option("The bridge's id.")]
Office = Annotated[str | None, column_option("The office that inspected it.")]
Grades = Annotated[Path | None, _file("For a folder: a table with the columns file and grade.")]
StopWords = Annotated[Path | None, _file("Words to ignore, one a line.")]
Phrases = Annotated[Path | None, _file('Phrases to keep whole, such as "box girder", one a line.')]
OutFile = Annotated[Path | None, _file("Write the CSV table here, not to standard output.")]
Scale = Annotated[
    str | None,
    typer.Option(help="If the lowest grade is not the best: nbi, dnit, grades:Good,Fair,Poor …"),
]


@app.command()
def train(
    sources: Sources,
    model: Annotated[Path, typer.Option("--model", "--out", metavar="FILE", help="To write.")],
    grades: Grades = None,
    scale: Scale = None,
    stop_words: StopWords = None,
    phrases: Phrases = None,
    text: Text = None,
    grade: Grade = None,
    bridge: Bridge = None,
    encoding: Encoding = None,
) -> None:
    """Learn from past reports and their grades."""
    from spanwatch.common.output import all_or_nothing
    from spanwatch.rating import fit
    from spanwatch.rating.reading import read_list
    from spanwatch.rating.stated import states_own_grade, warning_about

    reports = _read(sources, (text, grade, bridge, None), grades, encoding, True).graded(scale)
    table = reports.table
    stating = table["source"][states_own_grade(table["text"], table["grade"])]
    say_notes([*reports.notes, *warning_about(stating)])
    fitted = fit(
        table["text"],
        table["grade"],
        scale,
        groups=table["bridge"],
        stop_words=read_list(stop_words, encoding),
        phrases=read_list(phrases, encoding),
    )
    inputs = [*sources, *filter(None, (grades, stop_words, phrases))]
    with all_or_nothing(model.parent, inputs) as scratch:
        fitted.save(scratch / model.name)
    counts = (f"{g} ({n:,})" for g, n in zip(fitted.grades, fitted.examples, strict=True))
    say(f"Grades, best first, and their texts: {', '.join(counts)}.")
    say(f"Model: {model}", "green")


@app.command()
def predict(
    sources: Sources,
    model: Annotated[Path, _file("What train wrote.")],
    out: OutFile = None,
    grades: Grades = None,
    text: Text = None,
    grade: Grade = None,
    bridge: Bridge = None,
    office: Office = None,
    encoding: Encoding = None,
) -> None:
    """Suggest a grade for each report, and say where the inspector's differs."""
    from spanwatch.rating import load
    from spanwatch.rating.disagreement import rate_reports

    fitted = load(model)
    reports = _read(sources, (text, grade, bridge, office), grades, encoding, False)
    reports.check_scale(fitted.scale)
    say_notes([*reports.notes, *(f"Not rated: {problem}." for problem in reports.problems())])
    table = rate_reports(fitted, reports.table)
    _write(table, out, [*sources, model, *filter(None, [grades])])
    review, differing = table["needs_review"].sum(), table["disagreement"].str.len().gt(0).sum()
    say(f"Reports: {len(table):,}. Need review: {review:,}. Disagreements: {differing:,}.")


@app.command()
def evaluate(
    sources: Sources,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for the report and tables.")],
    hold_out: Annotated[
        Literal["office", "bridge"] | None, typer.Option(help="By default offices, if named.")
    ] = None,
    study: Annotated[bool, typer.Option(help="Also tune the study's four classifiers.")] = True,
    folds: Annotated[int, typer.Option(min=2, max=20, help="Of their grid search.")] = 10,
    grades: Grades = None,
    scale: Scale = None,
    stop_words: StopWords = None,
    phrases: Phrases = None,
    text: Text = None,
    grade: Grade = None,
    bridge: Bridge = None,
    office: Office = None,
    encoding: Encoding = None,
) -> None:
    """Measure how well the grades can be read from the texts, and list the disagreements."""
    from spanwatch.common.output import all_or_nothing
    from spanwatch.rating import evaluation
    from spanwatch.rating.export import write_evaluation
    from spanwatch.rating.reading import read_list
    from spanwatch.rating.study import run_study, top_terms
    from spanwatch.reports.page import percent
    from spanwatch.reports.rating import render_report

    reports = _read(sources, (text, grade, bridge, office), grades, encoding, True).graded(scale)
    say_notes(reports.notes)
    with all_or_nothing(out, [*sources, *filter(None, [grades])]) as scratch:
        with progress_bar("Testing", 1) as show:
            found = evaluation.evaluate(
                reports.table,
                scale,
                hold_out=hold_out,
                stop_words=read_list(stop_words, encoding),
                phrases=read_list(phrases, encoding),
                progress=show,
            )
        say_notes(found.notes)
        found.notes[:0] = reports.notes
        with progress_bar("Tuning the study's classifiers", 1, study) as show:
            compared = run_study(found, folds, show) if study else None
        terms = top_terms(found)
        write_evaluation(found, terms, scratch)
        report = render_report(found, terms, compared, [source.name for source in sources])
        (scratch / "report.html").write_text(report, "utf-8")
    sure = ~found.table["needs_review"]
    say(
        f"Accuracy: {found.confusion().accuracy:.1%}. On the {sure.mean():.0%} that need no "
        f"review: {percent(found.confusion(sure).accuracy, 1)}."
    )
    say(f"Report: {out / 'report.html'}", "green")


@app.command()
def score(
    members: Annotated[Path, typer.Argument(help="A table with a column for each member.")],
    weights: Annotated[Path, _file("The members' weights and the grades' limits, in TOML.")],
    out: OutFile = None,
    bridge: Bridge = None,
    encoding: Encoding = None,
) -> None:
    """Score and grade each bridge by a weighted sum of its members' ratings."""
    from spanwatch.rating.weighted_sum import load_rule, score_file

    _write(score_file(members, load_rule(weights), bridge, encoding), out, [members, weights])


def _read(
    sources: list[Path],
    headings: tuple[list[str] | None, str | None, str | None, str | None],
    grades: Path | None,
    encoding: str | None,
    need_grades: bool,
) -> "Reports":
    from spanwatch.rating.reading import Columns, read_reports

    columns = Columns(tuple(headings[0] or ()), *headings[1:])
    with progress_bar("Reading", 1) as show:
        return read_reports(
            sources,
            columns,
            grades=grades,
            need_grades=need_grades,
            encoding=encoding,
            progress=show,
        )


def _write(table: "pd.DataFrame", out: Path | None, inputs: list[Path]) -> None:
    from spanwatch.common.output import all_or_nothing
    from spanwatch.rating.export import as_csv, write_csv

    if out is None:
        sys.stdout.buffer.write(as_csv(table).encode())
        return
    with all_or_nothing(out.parent, inputs) as scratch:
        write_csv(table, scratch / out.name)
