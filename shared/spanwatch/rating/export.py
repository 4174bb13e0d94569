"""Tables of texts and grades as CSV that a spreadsheet opens safely."""

import io
from pathlib import Path

import pandas as pd

from spanwatch.formats.table_csv import write_table
from spanwatch.rating.evaluation import Evaluation

MAX_CELL = 32_000  # characters; Excel holds 32,767
_HELD_OUT = [
    *("source", "bridge", "office", "grade", "probability", "needs_review", "reason", "phrases"),
    *("inspector_grade", "inspector_probability", "disagreement", "states_grade", "text"),
]


def as_csv(table: pd.DataFrame) -> str:
    texts = table.select_dtypes(exclude=["number", "bool"])
    cells = {str(n): pd.Series(map(_cell, own), table.index, object) for n, own in texts.items()}
    content = io.BytesIO()
    write_table([table.assign(**cells)], content, decimals=4)
    return content.getvalue().decode()


def write_csv(table: pd.DataFrame, path: Path) -> None:
    # Without the byte order mark, Excel garbles other scripts.
    path.write_text(as_csv(table), "utf-8-sig", newline="")


def write_evaluation(evaluation: Evaluation, terms: pd.DataFrame, folder: Path) -> None:
    write_csv(evaluation.table[_HELD_OUT], folder / "predictions.csv")
    write_csv(evaluation.disagreements[_HELD_OUT], folder / "disagreements.csv")
    named = terms.assign(rank=[evaluation.grades[rank] for rank in terms["rank"]])
    write_csv(named.rename(columns={"rank": "grade"}), folder / "terms.csv")


def _cell(value: object) -> object:
    value = " | ".join(value) if isinstance(value, list) else value
    return f"{value[:MAX_CELL]}…" if isinstance(value, str) and len(value) > MAX_CELL else value
