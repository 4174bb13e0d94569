"""A study as CSV files and as an Excel workbook."""

import io
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import xlsxwriter

from spanwatch.condition.budget.results import Study, Summary
from spanwatch.condition.budget.wording import findings
from spanwatch.condition.export import write_csv
from spanwatch.formats.workbook_text import write_text

_AMOUNTS = ("amount", "budget", "spent", "reserve", "cost", "risk", "risk_removed")
_FORMATS = dict.fromkeys(_AMOUNTS, "#,##0.00") | dict.fromkeys(("poor", "fair", "good"), "#,##0.0")
_FORMATS |= dict.fromkeys(("poor_share", "last_poor_share", "share_of_risk_removed"), "0.0%")
_WIDEST = 130  # characters


def write_study(study: Study, folder: Path) -> None:
    write_csv([study.programme], folder / "programme.csv")
    write_csv([study.years], folder / "budget.csv")
    write_csv([study.summary.scenarios()], folder / "budget-scenarios.csv")
    (folder / "budget.xlsx").write_bytes(workbook(study))


def workbook(study: Study) -> bytes:
    """No text in it is a formula, a number or a link."""
    summary = study.summary
    remarks = [*findings(summary), *summary.warnings, *summary.notes]
    sheets = {
        "Summary": pd.DataFrame({"findings": remarks}),
        "Programme": study.programme,
        "Years": study.years,
        "Budgets": _side_by_side(summary),
        "Scenarios": summary.scenarios(),
        "Treatments": _treatments(summary),
    }
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        for title, table in sheets.items():
            _add_sheet(book, title, table)
    return file.getvalue()


def _add_sheet(book: Any, title: str, table: pd.DataFrame) -> None:
    sheet = book.add_worksheet(title)
    heading = book.add_format({"bold": True, "bottom": 1})
    for at, (name, column) in enumerate(table.items()):
        write_text(sheet, 0, at, str(name), heading)
        is_text = column.dtype.kind not in "fiu"
        look = {"num_format": "@" if is_text else _FORMATS.get(str(name), "0")}
        longest = max([len(str(name)), *map(len, column.dropna().astype(str))]) if is_text else 16
        style = book.add_format(look | {"text_wrap": longest > _WIDEST, "valign": "top"})
        sheet.set_column(at, at, min(longest + 3, _WIDEST), style)
        write: Any = partial(write_text, sheet) if is_text else sheet.write_number
        for row, value in enumerate(column.astype("str" if is_text else float), 1):
            if pd.notna(value):
                write(row, at, value, style)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(table), len(table.columns) - 1)


def _side_by_side(summary: Summary) -> pd.DataFrame:
    rows = [
        {"strategy": name, "amount": each.amount, "spent": each.spent, "reserve": each.reserve}
        | {"jobs": each.jobs, "risk": each.risk, "share_of_risk_removed": summary.removed(each)}
        | {"last_poor_share": each.years[-1].poor_share}
        for name, each in summary.outcomes()
    ]
    return pd.DataFrame(rows)


def _treatments(summary: Summary) -> pd.DataFrame:
    """As `read_treatments` takes them."""
    rows = [
        each.model_dump(exclude={"place"}) | {"components": " + ".join(each.components) or "all"}
        for each in summary.treatments
    ]
    return pd.DataFrame(rows).rename(columns={"name": "treatment"}).astype({"gain": float})
