"""The budget's part of `spanwatch condition forecast`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from spanwatch.common.errors import InputError
from spanwatch_services.cli.terminal import progress_bar, say, say_notes

if TYPE_CHECKING:
    from spanwatch.condition import ConditionModel, Policy
    from spanwatch.condition.budget import Budget, Study
    from spanwatch.formats import ReadOptions


def from_options(
    amount: float | None,
    amounts_in: list[str] | None,
    compare: list[float] | None,
    target: str | None,
    target_by: int | None,
    share_of: str | None,
    treatments: Path | None,
    committed: Path | None,
    options: "ReadOptions",
) -> "Budget | None":
    from spanwatch.condition.budget import Budget, Target, read_committed, read_treatments
    from spanwatch.condition.budget.inputs import parse_amounts_in

    if target_by and not target:
        raise InputError("--target-by needs --target")
    if amount is None and not target:
        if any((amounts_in, compare, share_of, treatments, committed)):
            raise InputError("to plan work, give --budget or --target")
        return None
    return Budget.checked(
        "budget",
        amount=amount,
        amount_in=parse_amounts_in(amounts_in or ()),
        compare=compare or None,
        target=Target.checked("--target", share=_share(target), by=target_by) if target else None,
        share_of=share_of,
        treatments=read_treatments(treatments, options) if treatments else (),
        committed=read_committed(committed, options) if committed else (),
    )


def _share(text: str) -> float:
    """The sign is required, since 0.5 could be a half or half a per cent."""
    found = re.fullmatch(r"(\d\d?(?:[.,]\d+)?) *%", text.strip())
    if not found or not (percent := float(found[1].replace(",", "."))):
        raise InputError(f'--target "{text}": write a share above 0% and below 100%, such as 10%')
    return percent / 100


def plan(
    model: "ConditionModel", budget: "Budget", policy: "Policy", urgent: dict[str, str]
) -> "Study":
    from spanwatch.condition.budget import plan_budget

    with progress_bar("Planning", 1) as show:
        return plan_budget(model, budget, policy, urgent, show)


def write(study: "Study", folder: Path) -> None:
    from spanwatch.condition.budget.export import write_study
    from spanwatch.reports.budget import render_budget

    write_study(study, folder)
    (folder / "budget.html").write_text(render_budget(study), "utf-8")


def tell(study: "Study", out: Path) -> None:
    from spanwatch.condition.budget.wording import findings

    say_notes(study.summary.warnings + study.summary.notes)
    for sentence in findings(study.summary):
        say(sentence)
    say(f"Programme: {out / 'budget.html'}", "green")
