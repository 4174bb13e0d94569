"""Suggest a grade for each inspection that has text. It runs in a child, and changes no rating."""

import re
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from spanwatch import rating
from spanwatch.common.errors import InputError
from spanwatch.condition import Scale
from spanwatch.formats.table import listing
from spanwatch.formats.units import fold
from spanwatch.rating.fitting import MAX_EXAMPLES, MAX_TRAINING_CHARACTERS
from spanwatch_services.condition.current import WITH_TEXT, inspections
from spanwatch_services.condition.ledger import Ledger, rating_names, revision
from spanwatch_services.condition.review import Review, Suggestion, TextModel, text_basis
from spanwatch_services.runtime.condition_settings import ConditionSettings
from spanwatch_services.runtime.files import write_durably

MIN_TEXTS = 100  # different ones with a grade, to train on
RETRAIN_SHARE = 0.1  # of the examples, which must have changed
FOLDS = 3


def suggest_grades(ledger: Ledger, settings: ConditionSettings) -> TextModel:
    scale, basis = settings.rating_scale(), text_basis(settings)
    with ledger.reading() as db:
        table = _graded(inspections(db, WITH_TEXT), rating_names(db), scale)
        made_from = revision(db)
    state = Review(ledger, settings).model() or TextModel()
    if state.basis != basis:
        state = TextModel(basis=basis)
    state.revision, state.time, state.failed, state.note = made_from, datetime.now(UTC), False, ""

    if settings.text_model:
        state.name, paths = basis, [settings.text_model] * FOLDS
    else:
        _train_if_needed(ledger, table[table["level"] >= 0], scale, state)
        paths = _files(ledger, state.name) if state.name else []
    query = "SELECT bridge, date FROM suggestions WHERE model = ?"
    done = ledger.rows(query, state.name)
    waiting = table[~pd.MultiIndex.from_frame(table[["bridge", "date"]]).isin(done)]
    found = [
        suggestion
        for number, path in enumerate(paths)
        if len(part := waiting[waiting["fold"] == number])
        for suggestion in _assess(path, part, scale)
    ]
    Review(ledger, settings).replace(state, found)
    for path in set(ledger.models.glob("text-*")) - set(paths):
        path.unlink()
    return state


def _graded(table: pd.DataFrame, ratings: list[str], scale: Scale) -> pd.DataFrame:
    """Those with words: bridge, date, text, fold, the lowest component and its level, or -1."""
    table = table.reindex(columns=["bridge", "date", "text", *ratings]).dropna(subset="text")
    values = np.array(
        [np.full(len(table), np.inf), *(scale.read(table[name])[0] for name in ratings)]
    )
    lowest, rated = np.nanmin(values, axis=0), np.isfinite(values).any(axis=0)
    texts = table["text"].astype(str).tolist()
    wordings = [re.sub(r"[\W\d_]", "", fold(text)) for text in texts]
    graded = pd.DataFrame(
        {
            "bridge": table["bridge"].astype(str).tolist(),
            "date": table["date"].to_numpy("datetime64[D]").astype(str).tolist(),
            "text": texts,
            "wording": wordings,
            # By the words alone, so that no copy of a text, now or later, trains its judge.
            "fold": [zlib.crc32(wording.encode()) % FOLDS for wording in wordings],
            "component": np.array([None, *ratings])[np.nanargmin(values, axis=0)],
            "level": np.where(rated, scale.levels(np.where(rated, lowest, 0)), -1),
        }
    )
    return graded[graded["wording"] != ""]


def _files(ledger: Ledger, name: str) -> list[Path]:
    return [ledger.models / f"{name}-{number}.zip" for number in range(FOLDS)]


def _train_if_needed(
    ledger: Ledger, examples: pd.DataFrame, scale: Scale, state: TextModel
) -> None:
    """A model for each fold, trained on the other folds."""
    counts = np.bincount(examples["level"], minlength=scale.size)
    if state.name and all(path.exists() for path in _files(ledger, state.name)):
        changed = np.abs(counts - state.examples).sum()
        if changed < RETRAIN_SHARE * sum(state.examples):
            return
    state.name, state.examples = "", counts.tolist()
    if (different := examples["wording"].nunique()) < MIN_TEXTS:
        state.note = (
            f"it takes {MIN_TEXTS} different graded texts to train, and there are {different}"
        )
        return
    recent = examples.sort_values("date", ascending=False, kind="stable").head(MAX_EXAMPLES)
    recent = recent[recent["text"].str.len().cumsum() <= MAX_TRAINING_CHARACTERS]
    name = f"text-{state.revision:06}-{state.basis}"
    states = f"grades:{','.join(reversed(scale.states))}"  # also for the bands of an index
    try:
        for number, path in enumerate(_files(ledger, name)):
            others = recent[recent["fold"] != number]
            grades = np.array(scale.states)[others["level"]]
            rating.fit(others["text"], grades, states, groups=others["bridge"]).save(path)
            write_durably(path, path.read_bytes())
    except InputError as error:
        state.note = str(error)
    else:
        state.name = name


def _assess(path: Path, table: pd.DataFrame, scale: Scale) -> Iterator[Suggestion]:
    model, states = rating.load(path), {fold(state): state for state in scale.states}
    if unknown := [str(grade) for grade in model.grades if fold(str(grade)) not in states]:
        raise InputError(f"{path}: its grade {listing(unknown)} {scale.refusal}")
    answers = model.assess(table["text"].tolist()).to_dict("records")
    for row, answer in zip(table.to_dict("records"), answers, strict=True):
        is_rated = row["level"] >= 0
        yield Suggestion(
            bridge=row["bridge"],
            date=row["date"],
            text=row["text"],
            grade=scale.states[row["level"]] if is_rated else None,
            component=row["component"] if is_rated and row["component"] != "rating" else None,
            suggested=states[fold(str(answer["grade"]))],
            probability=answer["probability"],
            doubt=answer["reason"],
            phrases=answer["phrases"],
        )
