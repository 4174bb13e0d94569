"""Tables and folders of reports as one table of texts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.condition.scales import Scale, as_number, as_scale
from spanwatch.formats import File
from spanwatch.formats.table import quote
from spanwatch.formats.units import fold
from spanwatch.rating.grades import NUMERALS, is_missing
from spanwatch.rating.reading.documents import SUFFIXES
from spanwatch.rating.reading.folders import read_documents
from spanwatch.rating.reading.headings import Columns
from spanwatch.rating.reading.tables import read_sheets
from spanwatch.rating.text import MAX_CHARACTERS, tidy
from spanwatch.site.wording import counted

__all__ = ["Columns", "Reports", "read_list", "read_reports"]

_FIELDS = ["source", "bridge", "office", "text", "grade", "problem"]


@dataclass(frozen=True)
class Reports:
    table: pd.DataFrame  # source, bridge, office, text, grade and problem (why it cannot be rated)
    notes: list[str]

    def graded(self, scale: str | Scale | None = None) -> "Reports":
        """The reports that can be learnt from, with a note on each kind that cannot."""
        self.check_scale(scale)
        table = self.table.copy()
        ungraded = is_missing(table["grade"], scale) & table["problem"].eq("")
        table.loc[ungraded, "problem"] = "it has no grade"
        problems, usable = Reports(table, []).problems(), table[table["problem"] == ""]
        if usable.empty:
            raise InputError(f"no report can be learnt from: {'; '.join(problems[:3])}")
        return Reports(usable, [*self.notes, *(f"Left out {each}." for each in problems)])

    def problems(self) -> list[str]:
        """Each kind of problem, with the first report that has it."""
        kinds = self.table[self.table["problem"] != ""].groupby("problem", sort=False)["source"]
        return [
            f"{sources.iloc[0]}"
            + (f" and {counted(len(sources) - 1, 'more report')}" if len(sources) > 1 else "")
            + f": {problem!s}"
            for problem, sources in kinds
        ]

    def check_scale(self, scale: str | Scale | None) -> None:
        """Name the first grade that is off the scale or, without one, a word among numbers."""
        grades = self.table["grade"]
        if scale is not None:
            wrong, cause = as_scale(scale).read(grades)[1], f"on the scale {as_scale(scale).name}"
        else:
            numbered = np.isfinite(grades.map(as_number).to_numpy(float))
            words = ~numbered & ~is_missing(grades) & ~grades.map(fold).isin(NUMERALS).to_numpy()
            wrong, cause = words & (numbered.sum() > words.sum()), "a number, as the others are"
        if wrong.any():
            source, grade = self.table.loc[wrong, ["source", "grade"]].iloc[0]
            raise InputError(f"{source}: the grade {quote(grade)} is not {cause}")


def read_reports(
    sources: str | Path | Iterable[str | Path],
    columns: Columns | None = None,
    *,
    grades: str | Path | None = None,
    need_grades: bool = False,
    encoding: str | None = None,
    progress: Callable[[float], object] = lambda share: None,
) -> Reports:
    """Read tables with a row for each report, single reports, and folders of reports.

    `grades` is a table that gives each report file its grade. Without it, `need_grades` takes them
    from the names of subfolders.
    """
    paths = [Path(each) for each in ([sources] if isinstance(sources, str | Path) else sources)]
    columns = columns or Columns()
    is_table = {path: _is_table(path, columns, encoding) for path in paths}
    documents = [path for path in paths if not is_table[path]]
    if grades and not documents:
        raise InputError(f"{grades}: a table of grades goes with a folder of reports")
    frames = [
        frame
        for path in paths
        if is_table[path]
        for frame in _read_table(path, columns, need_grades, encoding)
    ]
    notes: list[str] = []
    if documents:
        frame, notes = read_documents(documents, columns, grades, need_grades, encoding, progress)
        frames.append(frame)
    if not any(map(len, frames)):
        raise InputError(f"{paths[0] if paths else 'no files'}: it holds no reports")

    table = pd.concat(frames, ignore_index=True).fillna("")
    table = table.reindex(columns=_FIELDS, fill_value="")
    too_long = table["text"].str.len() > MAX_CHARACTERS
    table.loc[too_long, "problem"] = f"its text is longer than {MAX_CHARACTERS:,} characters"
    empty = table["text"].map(tidy).eq("") & table["problem"].eq("")
    table.loc[empty, "problem"] = "its text is empty"
    return Reports(table, notes)


def read_list(path: str | Path | None, encoding: str | None = None) -> list[str]:
    """Stop words or phrases, one a line."""
    return File.from_path(path).text(encoding).splitlines() if path else []


def _is_table(path: Path, columns: Columns, encoding: str | None) -> bool:
    if path.is_file() and path.suffix.lower() == ".txt":  # as a spreadsheet saves with tabs
        cells = File.from_path(path).text(encoding).partition("\n")[0].split("\t")
        return len(cells) > 1 and bool(columns.find_texts(cells))
    return not path.is_dir() and path.suffix.lower() not in SUFFIXES


def _read_table(
    path: Path, columns: Columns, need_grades: bool, encoding: str | None
) -> Iterable[pd.DataFrame]:
    def recognise(cells: list[str]) -> int:
        found = columns.find_texts(cells) and (columns.find("grade", cells) or not need_grades)
        return 1 + columns.count(cells) if found else 0

    wanted = columns.describe("text", *["grade"] * need_grades)
    for sheet in read_sheets(File.from_path(path), recognise, wanted, encoding):
        parts = zip(*map(sheet.column, columns.find_texts(sheet.headings)), strict=True)
        texts = ["\n".join(filter(None, cells)) for cells in parts]
        yield pd.DataFrame({"source": sheet.places(), "text": texts} | columns.facts(sheet))
