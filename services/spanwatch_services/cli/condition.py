"""`spanwatch condition`."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spanwatch.common.errors import InputError
from spanwatch_services.cli import budgeting, reading
from spanwatch_services.cli.reading import column_option
from spanwatch_services.cli.terminal import progress_bar, say, say_notes

if TYPE_CHECKING:
    from spanwatch.condition import Columns, ConditionModel, Policy, Scale
    from spanwatch.condition.budget import Study
    from spanwatch.formats import ReadOptions

app = typer.Typer(no_args_is_help=True, help="Forecast condition ratings from past inspections.")

_SCALES = (
    "nbi, dnit, nbr9452, artesp, tu1406, index:60,70,80,90 (bands of an index, worst first) "
    "or grades:A,B,C,D (best first)."
)


def _planning(text: str, **settings: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Risk, cost and inspection dates", **settings)


def _budgeting(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="What a budget buys")


@app.command()
def forecast(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Inspections: CSV, Excel, NBI or InfoBridge files."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for the report and tables.")],
    scale: Annotated[str | None, typer.Option(help=_SCALES, show_default="nbi")] = None,
    poor: Annotated[str | None, typer.Option(help="The best state that counts as Poor.")] = None,
    years: Annotated[int, typer.Option(help="How far to forecast.")] = 10,
    rating: Annotated[
        list[str] | None, column_option("The rating. Repeat it for components.")
    ] = None,
    bridge: Annotated[str | None, column_option("The bridge's id.")] = None,
    date: Annotated[str | None, column_option("The inspection's date or year.")] = None,
    consequence: Annotated[
        str | None, _planning("What is at stake, such as traffic.", metavar="COLUMN")
    ] = None,
    cost: Annotated[
        str | None, _planning("Of the work a Poor bridge needs.", metavar="COLUMN|AMOUNT")
    ] = None,
    state_cost: Annotated[
        list[str] | None, _planning("Of a year in a state. Repeatable.", metavar="STATE=AMOUNT")
    ] = None,
    discount_rate: Annotated[float, _planning("A year, for costs.")] = 0.03,
    interval: Annotated[
        int | None, _planning("The legal interval, if not the scale's.", metavar="MONTHS")
    ] = None,
    tolerance: Annotated[float, _planning("Chance of Poor that calls for an inspection.")] = 0.1,
    as_of: Annotated[
        datetime | None,
        _planning("Plan from this day, not the latest inspection.", formats=["%Y-%m-%d"]),
    ] = None,
    retired_after: Annotated[
        float | None, _planning("Leave out bridges not inspected for so long.", metavar="YEARS")
    ] = None,
    budget: Annotated[float | None, _budgeting("The money for each year.", "AMOUNT")] = None,
    budget_in: Annotated[
        list[str] | None, _budgeting("A year whose money differs. Repeatable.", "YEAR=AMOUNT")
    ] = None,
    treatments: Annotated[
        Path | None, _budgeting("Without it, a Poor bridge is replaced at --cost.", "FILE")
    ] = None,
    committed: Annotated[Path | None, _budgeting("Work that is already decided.", "FILE")] = None,
    alert: Annotated[
        list[str] | None, _budgeting("It has an open structural alert. Repeatable.", "BRIDGE")
    ] = None,
    compare: Annotated[
        list[float] | None, _budgeting("Another budget to show. Repeatable.", "AMOUNT")
    ] = None,
    target: Annotated[
        str | None, _budgeting("Find the budget that holds Poor to this, as 10%.", "SHARE")
    ] = None,
    target_by: Annotated[int | None, _budgeting("When the target starts.", "YEAR")] = None,
    share_of: Annotated[
        str | None, _budgeting("Measure Poor in this, not in bridges.", "COLUMN")
    ] = None,
    date_order: reading.DateOrder = None,
    decimal: reading.Decimal = None,
    encoding: reading.Encoding = None,
) -> None:
    """Forecast each bridge's condition, rank bridges by risk, and plan inspections and work."""
    from spanwatch.condition import Columns, Policy, parse_scale
    from spanwatch.formats import ReadOptions
    from spanwatch.formats.table import listing

    policy = Policy(
        years=years,
        as_of=as_of.date() if as_of else None,
        consequence=_column_or_amount(consequence),
        cost=_column_or_amount(cost),
        state_costs=dict(map(_state_cost, state_cost or [])),
        discount_rate=discount_rate,
        interval_months=interval,
        tolerance=tolerance,
        retired_after=retired_after,
    )
    options = ReadOptions(None, date_order, decimal, encoding)
    rated_on = parse_scale(scale or "nbi", poor)
    money = budgeting.from_options(
        budget, budget_in, compare, target, target_by, share_of, treatments, committed, options
    )
    if money:
        money.treatments_on(rated_on, policy.cost)  # to refuse a mistake before the long fit
    amounts = tuple(name for name in (policy.consequence, policy.cost) if isinstance(name, str))
    columns = Columns(bridge, date, tuple(rating or ()), amounts)
    model = _fit(files, columns, options, rated_on, not scale, money.columns if money else ())
    say_notes(model.notes)
    urgent = dict.fromkeys(alert or (), "open structural alert")
    if unknown := sorted(set(urgent) - set(model.bridges["bridge"])):
        raise InputError(f"--alert: no rated inspection of bridge {listing(unknown)}")
    study = budgeting.plan(model, money, policy, urgent) if money else None
    _write(model, policy, urgent, study, out, files, [*filter(None, (treatments, committed))])


@app.command()
def example_treatments() -> None:
    """Print a worked example of a treatments file. Its prices are invented."""
    from spanwatch.condition.budget.reading import example_file

    typer.echo(example_file().text(), nl=False)


def _fit(
    files: list[Path],
    columns: "Columns",
    options: "ReadOptions",
    scale: "Scale",
    is_assumed: bool,
    sizes: tuple[str, ...],
) -> "ConditionModel":
    from spanwatch.condition import fit, read_inspections
    from spanwatch.condition.doubts import doubtful_scale
    from spanwatch.formats.table import listing

    today = datetime.now(UTC).date()
    with progress_bar("Reading", len(files)) as show:
        wanted = replace(columns, keep=columns.keep + sizes)
        inspections = read_inspections(files, wanted, options, show, today)
    if absent := [name for name in columns.keep if name not in inspections.table]:
        raise InputError(
            f"no column {listing(absent)} among {listing(list(inspections.table.columns))}"
        )
    if is_assumed and (doubt := doubtful_scale(inspections.table, inspections.components, scale)):
        raise InputError(f"{files[0].name}: {doubt}")
    with progress_bar("Fitting", 1) as show:
        model = fit(inspections.table, scale, inspections.components, show, this_year=today.year)
    model.notes[:0] = inspections.notes
    return model


def _write(
    model: "ConditionModel",
    policy: "Policy",
    urgent: dict[str, str],
    study: "Study | None",
    out: Path,
    files: list[Path],
    other_inputs: list[Path],
) -> None:
    from spanwatch.common.output import all_or_nothing
    from spanwatch.condition import network_mix, plan, save
    from spanwatch.condition.export import write_tables
    from spanwatch.reports.condition import render_report

    with all_or_nothing(out, files + other_inputs) as folder, progress_bar("Writing", 1) as show:
        ranked, mix = plan(model, policy, urgent), network_mix(model, policy)
        write_tables(model, ranked, mix, policy.years, folder, show)
        save(model, folder / "model.zip")
        report = render_report(model, ranked, mix, policy, [file.name for file in files])
        (folder / "report.html").write_text(report, "utf-8")
        if study:
            budgeting.write(study, folder)
    poor, overdue = (ranked["condition"] == "Poor").sum(), ranked["overdue"].sum()
    say(f"Bridges: {len(ranked):,}. Poor at last inspection: {poor:,}. Overdue: {overdue:,}.")
    say(f"Report: {out / 'report.html'}", "green")
    if study:
        budgeting.tell(study, out)


def _column_or_amount(text: str | None) -> str | float | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def _state_cost(text: str) -> tuple[str, float]:
    state, _, rest = text.partition("=")
    amount = _column_or_amount(rest)
    if not isinstance(amount, float) or not 0 <= amount < float("inf"):
        raise InputError(f'--state-cost "{text}": write a state and an amount, such as 4=20000')
    return state.strip(), amount
