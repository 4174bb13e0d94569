"""Users' text in a workbook that we write."""

from typing import Any


def write_text(sheet: Any, row: int, column: int, text: str, style: Any = None) -> None:
    """Never as a formula, a number or a link; nor as XML, which <r>…</r> is to XlsxWriter."""
    sheet.write_string(row, column, text + " " * text.endswith("</r>"), style)
