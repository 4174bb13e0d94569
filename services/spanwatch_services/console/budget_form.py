"""The budget's form: its fields from a request, and a request from its fields."""

from collections.abc import Mapping
from typing import Any

from spanwatch.common.errors import InputError
from spanwatch.condition.budget import Target, read_committed, read_treatments
from spanwatch.condition.budget.inputs import parse_amounts_in
from spanwatch.formats import File, ReadOptions
from spanwatch.formats.table import quote
from spanwatch_services.condition.budget_store import BudgetRequest

_READERS = {"treatments": read_treatments, "committed": read_committed}


def fields_of(request: BudgetRequest) -> dict[str, str]:
    target = request.target
    values = {
        "amount": request.amount,
        "years": request.years,
        "cost": request.cost,
        "share_of": request.share_of,
        "target": target and 100 * target.share,
        "target_by": target and target.by,
        "compare": " ".join(map(_text, request.compare or ())),
        "amount_in": " ".join(f"{year}={_text(each)}" for year, each in request.amount_in.items()),
    }
    return {name: _text(value) for name, value in values.items()}


def request_from(
    fields: Mapping[str, str],
    files: Mapping[str, File],
    earlier: BudgetRequest | None,
    options: ReadOptions,
) -> BudgetRequest:
    """Treatments and committed work stay as they were, unless a file or a tick replaces them."""
    given = {name: text.strip() for name, text in fields.items() if text.strip()}
    values: dict[str, Any] = {name: given.get(name) for name in ("amount", "years", "share_of")}
    try:
        values["cost"] = float(given.get("cost", ""))
    except ValueError:
        values["cost"] = given.get("cost")
    values["amount_in"] = parse_amounts_in(given.get("amount_in", "").split())
    values["compare"] = [_number(each) for each in given.get("compare", "").split()] or None
    if "target" in given:
        share = _number(given["target"]) / 100
        values["target"] = Target.checked("target", share=share, by=given.get("target_by"))
    for name, read in _READERS.items():
        if name in files:
            values[name] = read(files[name], options)
        elif earlier and f"remove_{name}" not in given:
            values[name] = getattr(earlier, name)
    return BudgetRequest.checked("budget", **values)


def _number(text: str) -> float:
    """An amount never starts with 00, so "5 000 000" is not taken for three."""
    try:
        if not (text[:1] == "0" and text[1:2].isdigit()):
            return float(text.rstrip(",;"))
    except ValueError:
        pass
    raise InputError(f"{quote(text)} is not a number; write 5000000, without marks for thousands")


def _text(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else "" if value is None else str(value)
