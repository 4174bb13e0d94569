"""`stored/` is a condition folder of simulated inspections, in the first version of each format."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from services.condition_support import catch_up, conditions_in, message, ratings, samples
from spanwatch.condition import AS_MAINTAINED, load, plan
from spanwatch_services.condition.history import history

STORED = Path(__file__).with_name("stored")
NEXT_YEAR = 0.86997  # the chance that B000001 is still in state 5


def test_a_stored_model_still_opens_whole():
    model = load(STORED / "models" / "model-000002.zip")
    assert list(model.outlooks) == ["overall", "deck", "substructure"]
    assert (len(plan(model)), len(model.past), len(model.findings)) == (20, 62, 7)
    forecast = model.select(["B000001"]).forecast([1]).set_index("state")
    assert forecast.loc[5, "probability"] == pytest.approx(NEXT_YEAR, abs=1e-4)


def test_a_stored_database_and_plan_still_open_whole(tmp_path):
    conditions = conditions_in(shutil.copytree(STORED, tmp_path / "condition"))
    decks = ratings(conditions, "deck")
    assert (len(decks), decks["B000001", "2001-06-01"]) == (62, "5")
    assert ("B000003", "2001-06-01") not in decks  # it was withdrawn
    last = history(conditions.ledger, "B000001", conditions.review.about("B000001"))[0]
    assert [(each.kind, each.undone) for each in last.changes] == [
        ("inspections", False),
        ("inspections", True),
        ("confirmation", False),
    ]
    assert (last.suggestion.suggested, conditions.review.model().failed) == ("5", False)
    assert len(conditions.ledger.deliveries(0, 100)) == 6
    assert [each.number for each in conditions.versions.all()] == [2, 1]
    found = samples(conditions)
    assert (found["model_version",], found["grades_to_review", "disagrees"]) == (2, 1)
    with conditions.ranking() as ranking:
        assert [each.rank for each in ranking.search()[1]] == list(range(1, 21))
        matrix = (
            ranking.plan.model(ranking.item("B000001").rank)
            .outlooks["overall"]
            .matrices(AS_MAINTAINED)[0]
        )
    assert matrix[5, 5] == pytest.approx(NEXT_YEAR, abs=1e-4)


def test_the_upgrade_keeps_every_entry_names_confirmations_and_finds_twin_ids(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "condition")
    with closing(sqlite3.connect(folder / "condition.db")) as db, db:
        entries = db.execute("SELECT * FROM entries").fetchall()
        db.execute("INSERT INTO entries VALUES (999, 1, 2, 'Y', '2199-07-01', 0, '{}', NULL)")
    conditions = conditions_in(folder)
    moved = (999, 1, 2, "Y", "2199-01-01", 0, "{}", None)  # a year alone, sent before its July
    assert conditions.ledger.rows("SELECT * FROM entries") == [*entries, moved]
    assert (folder / "condition.version-1.db").exists()
    [decision] = [d for d in conditions.ledger.deliveries(0, 100) if d.kind == "confirmation"]
    assert decision.source == "B000001, 2001-06-01: confirmed 5; the text suggested 5"
    twin = message({"bridge": "b1", "date": 2002, "components": {"deck": 5}})
    assert 'looks like "B000001"' in conditions.accept(twin, "Ana").questions[0].words
    assert not conditions.versions.is_whole(conditions.versions.last())  # so it is planned anew


def test_a_model_from_an_earlier_method_is_fitted_anew_though_no_inspection_has_come(tmp_path):
    conditions = conditions_in(shutil.copytree(STORED, tmp_path / "condition"))
    assert not conditions.ledger.changes_after(conditions.versions.all()[0].revision)
    assert catch_up(conditions).version == 3
