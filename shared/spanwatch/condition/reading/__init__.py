"""Inspection files as one long table: `tables` finds the cells, and `columns` what they mean."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.condition.inventory import COMPONENTS, MAX_ROWS
from spanwatch.condition.reading.columns import read_table
from spanwatch.condition.reading.dates import YEAR_ONLY, day_for_year
from spanwatch.condition.reading.headings import Columns
from spanwatch.condition.reading.tables import find_tables
from spanwatch.formats import File, ReadOptions

__all__ = ["Columns", "Inspections", "read_inspections"]


@dataclass(frozen=True)
class Inspections:
    table: pd.DataFrame  # as `fit` takes it, indexed by file and line
    components: list[str]  # the columns that hold the ratings to forecast
    notes: list[str]
    year_only: np.ndarray  # which rows gave a year, and no date


def read_inspections(
    paths: str | Path | File | Iterable[str | Path | File],
    columns: Columns | None = None,
    options: ReadOptions | None = None,
    progress: Callable[[int], object] | None = None,
    today: date | None = None,
) -> Inspections:
    """Read long or wide tables, NBI files and InfoBridge exports. Later files correct earlier ones.

    `progress` is called with the number of files read so far. A year alone stands for 1 July, or
    for 1 January if that would be after `today`.
    """
    inputs = [paths] if isinstance(paths, str | Path | File) else list(paths)
    columns, options = columns or Columns(), options or ReadOptions()
    frames: list[pd.DataFrame] = []
    rated_in: dict[str, str] = {}  # the first file that has each rating
    notes: list[str] = []
    for done, source in enumerate(inputs, 1):
        file = source if isinstance(source, File) else File.from_path(source)
        for table in find_tables(file, columns, options):
            if len(table.lines):
                frame, ratings = read_table(table, columns, options)
                if len(frame):  # every row may have been set aside
                    frames.append(frame)
                    rated_in |= {name: table.file for name in ratings if name not in rated_in}
            notes += table.notes
        if sum(map(len, frames)) > MAX_ROWS:
            raise InputError(f"{file.name}: the files hold more than {MAX_ROWS:,} rows so far")
        if progress:
            progress(done)
    if not frames:
        cause = "; ".join(["found no inspections", *notes[:3]])
        raise InputError(f"{file.name if inputs else 'no files'}: {cause}")

    if "rating" in rated_in and len(rated_in) > 1:
        raise InputError(
            f"{rated_in['rating']}: it has one rating, but other files rate components; "
            "name the column to forecast with --rating"
        )
    joined = _join(frames)
    year_only = joined.pop(YEAR_ONLY).to_numpy()
    if today:
        this_year = year_only & (joined["date"].dt.year == today.year)
        joined.loc[this_year, "date"] = pd.Timestamp(day_for_year(today.year, today))
    usual = [name for name in COMPONENTS if name in rated_in and not columns.ratings]
    components = list(dict.fromkeys([*usual, *rated_in]))
    return Inspections(joined, components, list(dict.fromkeys(notes)), year_only)


def _join(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Text stays categorical, so that a national inventory fits in memory."""
    for name in {name for frame in frames for name in frame}:
        texts = [frame[name] for frame in frames if name in frame]
        if len(frames) > 1 and all(text.dtype == "category" for text in texts):
            union = pd.concat([text.cat.categories.to_series() for text in texts]).unique()
            shared = pd.CategoricalDtype(pd.Index(union).sort_values())
            for frame in frames:
                own = (
                    frame[name] if name in frame else pd.Series(index=frame.index, dtype="category")
                )
                # Looking up the few categories is far quicker than matching every cell.
                codes = np.append(shared.categories.get_indexer(own.cat.categories), -1)
                frame[name] = pd.Categorical.from_codes(codes[own.cat.codes], dtype=shared)
    files = [frame.index.levels[0][0] for frame in frames]  # type: ignore[attr-defined]
    numbers, names = pd.factorize(pd.Series(files))
    lines = np.concatenate([frame.index.get_level_values("line") for frame in frames])
    levels: Any = [names, np.arange(lines.max() + 1)]
    places: Any = [np.repeat(numbers, [len(frame) for frame in frames]), lines]
    joined = pd.concat(frames, ignore_index=True)
    joined.index = pd.MultiIndex(levels, places, names=["file", "line"])
    return joined
