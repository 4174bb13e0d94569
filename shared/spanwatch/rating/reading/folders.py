"""Reports that are files of their own, and the grades that go with them."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.formats import File
from spanwatch.formats.files import path_text
from spanwatch.formats.table import listing, quote
from spanwatch.formats.units import fold
from spanwatch.rating.reading.documents import SUFFIXES, UnreadableError, read_document
from spanwatch.rating.reading.headings import Columns
from spanwatch.rating.reading.tables import read_sheets
from spanwatch.site.wording import counted

MAX_FILES = 100_000


def read_documents(
    paths: list[Path],
    columns: Columns,
    grades: str | Path | None,
    need_grades: bool,
    encoding: str | None,
    progress: Callable[[float], object],
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each report, and notes."""
    found = {file: file.relative_to(root) for path in paths for root, file in _files(path)}
    if grades:
        found = {file: name for file, name in found.items() if not file.samefile(grades)}
    others = [str(name) for name in found.values() if name.suffix.lower() not in SUFFIXES]
    files = {file: name for file, name in found.items() if file.suffix.lower() in SUFFIXES}
    if not files:
        raise InputError(f"{paths[0]}: it holds no text, Word or PDF files")
    notes = [f"Not text, Word or PDF, so not read: {listing(others)}."] if others else []
    if grades:
        facts = _listed_grades(Path(grades), list(files), columns, encoding, notes)
    else:
        facts = _folder_grades(files, notes) if need_grades else {}

    rows = []
    for done, file in enumerate(files, 1):
        row = {"source": path_text(file), "text": ""} | facts.get(file, {})
        try:
            row["text"], remark = read_document(file, encoding)
            notes += [f"{file}: {remark}."] if remark else []
        except UnreadableError as error:
            row["problem"] = str(error)
        rows.append(row)
        progress(done / len(files))
    return pd.DataFrame(rows), notes


def _files(path: Path) -> Iterator[tuple[Path, Path]]:
    """Each file and the folder it was found under, but not hidden files or Word's lock files."""
    if not path.is_dir():
        yield path.parent, path
        return
    files = []
    for file in path.rglob("*"):
        hidden = any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
        files += [file] if file.is_file() and not hidden else []
        if len(files) > MAX_FILES:
            raise InputError(f"{path}: it holds more than {MAX_FILES:,} files")
    yield from ((path, file) for file in sorted(files))


def _folder_grades(files: dict[Path, Path], notes: list[str]) -> dict[Path, dict[str, str]]:
    grades = {file: name.parts[0] for file, name in files.items() if len(name.parts) > 1}
    if not grades or any(re.fullmatch(r"(19|20)\d\d", name) for name in grades.values()):
        raise InputError(
            "the reports have no grades: put them in a subfolder for each grade, "
            "or give --grades, a table with the columns file and grade"
        )
    notes.append(f"The grades are the subfolders' names: {listing(sorted(set(grades.values())))}.")
    return {file: {"grade": grade} for file, grade in grades.items()}


def _listed_grades(
    path: Path, files: list[Path], columns: Columns, encoding: str | None, notes: list[str]
) -> dict[Path, dict[str, str]]:
    """A row names its file by any ending of its path, with or without the suffix."""
    known: dict[str, list[Path]] = {}
    for file in files:
        for parts in (file.parts, file.with_suffix("").parts):
            for start in range(len(parts)):
                known.setdefault(fold("/".join(parts[start:])), []).append(file)

    def recognise(cells: list[str]) -> int:
        found = columns.find("file", cells) and columns.find("grade", cells)
        return 1 + columns.count(cells) if found else 0

    facts: dict[Path, dict[str, str]] = {}
    absent = []
    for sheet in read_sheets(
        File.from_path(path), recognise, columns.describe("file", "grade"), encoding
    ):
        names = sheet.column(columns.find("file", sheet.headings))
        cells = columns.facts(sheet)
        for row, (place, name) in enumerate(zip(sheet.places(), names, strict=True)):
            matches = known.get(fold(name.replace("\\", "/").removeprefix("./")), [])
            fact = {role: values[row] for role, values in cells.items()}
            if len(matches) > 1:
                raise InputError(f"{place}: {quote(name)} fits {listing(list(map(str, matches)))}")
            if not matches:
                absent.append(name)
            elif facts.setdefault(matches[0], fact) != fact:
                raise InputError(f"{place}: an earlier row says otherwise about {quote(name)}")
    if absent:
        notes.append(f"{path}: found no file for {counted(len(absent), 'row')}: {listing(absent)}.")
    return facts
