"""Ordinary uploads that must not leave a Poor bridge looking Good, and what their receipts say."""

import tempfile
import time
from datetime import UTC, date, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from services.condition_support import (
    as_file,
    catch_up,
    conditions_in,
    csv,
    message,
    ratings,
    small_inventory,
    suggest,
)
from spanwatch.common.errors import InputError
from spanwatch_services.condition import effects, intake, service
from spanwatch_services.condition.effects import questions_about
from spanwatch_services.condition.history import history
from spanwatch_services.condition.receipts import Preview, Terms

KEY = ("A", "2020-05-01")
PARTS = "bridge,date,deck,substructure\n"
ONE = "bridge,date,rating\n"


@pytest.fixture
def conditions(tmp_path):
    return conditions_in(tmp_path)


def changes(receipt):
    return [
        (each.bridge, each.was, each.now, one.what, one.fields)
        for each in receipt.bridges
        for one in each.differences
    ]


@pytest.mark.parametrize("blank", ["", "-", "n/a"])
def test_a_blank_leaves_a_stored_rating_alone_and_n_removes_it(conditions, blank):
    conditions.accept(csv(PARTS + "A,2020-05-01,7,3\n", "all"), "Ana")
    receipt = conditions.accept(csv(PARTS + f"A,2020-05-01,8,{blank}\n", "deck"), "Ana")
    assert changes(receipt) == [("A", "Poor", "Poor", "corrected", {"deck": ("7", "8")})]
    receipt = conditions.accept(csv(PARTS + f"A,2020-05-01,{blank},N\n", "none"), "Ana")
    assert changes(receipt) == [("A", "Poor", "Good", "corrected", {"substructure": ("3", "N")})]


def test_rows_of_one_file_for_one_inspection_are_laid_over_each_other(conditions):
    receipt = conditions.accept(csv(PARTS + "A,2020-05-01,7,3\nA,2020-05-01,8,\n"), "Ana")
    both = {"deck": (None, "8"), "substructure": (None, "3")}
    assert changes(receipt) == [("A", None, "Poor", "added", both)]


def test_a_correction_that_was_reverted_and_comes_again_is_named_or_applied(conditions):
    fix = csv(ONE + "A,2020-05-01,4\n", "fix.csv")
    for file in (csv(ONE + "A,2020-05-01,7\n"), fix, csv(ONE + "A,2020-05-01,7\n", "back.csv")):
        conditions.accept(file, "Ana")
    receipt = conditions.accept(fix, "Ana")
    assert (receipt.kept, ratings(conditions)[KEY]) == (1, "7")
    assert changes(receipt) == [("A", "Good", "Good", "kept", {"rating": ("7", "4")})]
    assert "delivery 3 has changed it since" in receipt.bridges[0].differences[0].note
    receipt = conditions.accept(fix, "Ana", Terms(overrules=True))
    assert changes(receipt) == [("A", "Good", "Poor", "corrected", {"rating": ("7", "4")})]


def test_a_routine_export_leaves_a_confirmed_grade_and_counts_only_changed_ratings(conditions):
    rows = "A,2020-05-01,7,Fractured steel.\nB,2020-05-01,6,\nC,2020-05-01,6,\n"
    conditions.accept(csv("bridge,date,rating,notes\n" + rows), "Ana")
    suggest(conditions, *KEY, grade="7", suggested="3")
    conditions.review.confirm("A", date(2020, 5, 1), "3", None, "Ben")
    export = (
        "bridge,date,rating,traffic\nA,2020-05-01,7,10\nB,2020-05-01,5,20\nC,2020-05-01,6.0,30\n"
    )
    receipt = conditions.accept(csv(export, "june.csv"), "Ana")
    assert (receipt.corrected, receipt.updated, receipt.kept) == (1, 2, 1)
    assert changes(receipt)[0] == ("A", "Poor", "Poor", "kept", {"rating": ("3", "7")})
    assert receipt.bridges[0].differences[0].note.startswith("Ben confirmed")
    assert changes(receipt)[2][4] == {"rating": ("6", "5"), "traffic": (None, "20")}
    suggest(conditions, *KEY, grade="3", suggested="2")
    assert conditions.review.counts()["disagrees"] == 0

    [changed] = conditions.accept(csv(ONE + "A,2020-05-01,5\n", "july.csv"), "Ana").bridges
    assert changed.differences[0].note == "it overrules the grade that Ben confirmed"


def test_a_confirmation_names_its_bridge_and_goes_with_its_upload(conditions):
    conditions.accept(csv("bridge,date,rating,notes\nA,2020-05-01,,Fractured steel.\n"), "Ana")
    suggest(conditions, *KEY, grade=None, suggested="3")
    receipt = conditions.review.confirm("A", date(2020, 5, 1), "3", None, "Ben")
    assert changes(receipt) == [("A", None, "Poor", "corrected", {"rating": (None, "3")})]
    [decision] = conditions.ledger.deliveries(0, 1)
    assert decision.source == "A, 2020-05-01: confirmed 3; the text suggested 3"
    conditions.ledger.undo(1, "Ana")
    assert ratings(conditions) == {}


def test_a_confirmation_outlives_the_undoing_of_another_upload(conditions):
    conditions.accept(csv("bridge,date,rating,notes\nA,2020-05-01,7,Fractured steel.\n"), "Ana")
    other = message({"bridge": "A", "date": KEY[1], "text": "Fractured steel.", "name": "Mill"})
    conditions.accept(other, "Ana")
    suggest(conditions, *KEY, grade="7", suggested="3")
    conditions.review.confirm("A", date(2020, 5, 1), "3", None, "Ben")
    conditions.ledger.undo(2, "Ana")
    assert ratings(conditions) == {KEY: "3"}


@pytest.mark.parametrize(("left", "error"), [(None, ""), ("A,2020-05-01,7\n", "inspected twice")])
def test_the_list_goes_with_the_upload_that_it_was_made_from(conditions, left, error):
    conditions.accept(as_file(small_inventory(10)), "Ana")
    catch_up(conditions)
    if left:
        conditions.accept(csv(ONE + left, "other.csv"), "Ana")
    conditions.ledger.undo(1, "Ana")
    refresh = catch_up(conditions)
    assert (bool(refresh.error), error in (refresh.error or "")) == (bool(error), True)
    with conditions.ranking() as ranking:
        assert (ranking.search()[0], conditions.versions.summary(refresh)) == (0, None)
    assert catch_up(conditions).id == refresh.id


def test_a_year_built_after_the_date_is_named_in_the_receipt_and_on_the_bridge(conditions):
    heading = "bridge,date,rating,year_built\n"
    conditions.accept(csv(heading + "A,2018-05-01,7,1972\n"), "Ana")
    receipt = conditions.accept(csv(heading + "A,2020-05-01,3,2072\n"), "Ana")
    assert changes(receipt) == [("A", "Good", "Poor", "added", {"rating": (None, "3")})]
    [question] = receipt.questions
    assert (question.date, "year_built 2072" in question.words) == (date(2020, 5, 1), True)
    scale = conditions.settings.rating_scale()
    assert questions_about(conditions.ledger, scale, "A") == [question]
    assert conditions.accept(csv(heading + "A,2020-05-01,,1972\n"), "Ana").updated == 1
    assert questions_about(conditions.ledger, scale, "A") == []


@pytest.mark.parametrize(
    "file", [csv(ONE + "A,2021,7\n"), message({"bridge": "A", "date": "2021", "rating": 7})]
)
def test_this_year_alone_hides_no_inspection_and_stays_one_inspection(
    conditions, monkeypatch, file
):
    def on(month):
        now = datetime(2021, month, 24, tzinfo=UTC)
        monkeypatch.setattr(intake, "today", now.date)
        monkeypatch.setattr(time, "time", now.timestamp)

    on(1)
    conditions.accept(csv(ONE + "A,2021-01-24,3\n", "today.csv"), "Ana")
    assert conditions.accept(file, "Ana").bridges[0].now == "Poor"
    with pytest.raises(InputError, match="2021-07-01 is in the future"):
        conditions.accept(message({"bridge": "A", "date": "2021-07-01", "rating": 7}), "Ana")
    on(8)
    assert conditions.accept(file, "Ana").unchanged == 1
    assert ratings(conditions) == {("A", "2021-01-01"): "7", ("A", "2021-01-24"): "3"}


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("B16458,2022-05-01,950", "an index of 950 is above 100"),
        ("b16458,2022-05-01,50", '"b16458" looks like "B16458"'),
        ("B16458,2020-04-28,50", "one inspection with that of 2020-05-01, whose rating counts"),
    ],
)
def test_a_likely_slip_is_questioned_before_it_is_stored(tmp_path, row, words):
    conditions = conditions_in(tmp_path, scale="index:60,70,80,90")
    first = conditions.accept(csv(ONE + "B16458,2020-05-01,100\n"), "Ana", Terms(asks=True))
    assert (first.delivery, first.questions) == (1, [])
    preview = conditions.accept(csv(ONE + row), "Ana", Terms(asks=True))
    [question] = preview.questions
    assert (words in question.words, len(ratings(conditions))) == (True, 1)
    assert conditions.accept(csv(ONE + row), "API").questions == [question]


def test_a_first_file_of_low_grades_is_asked_for_its_scale(conditions):
    rows = "".join(f"B{n},2020-05-01,{1 + n % 4}\n" for n in range(12))
    [question] = conditions.accept(csv(ONE + rows), "Ana").questions
    assert "say which scale it is with the setting condition.scale" in question.words


def test_consent_holds_only_for_the_changes_that_were_shown(conditions, monkeypatch):
    conditions.accept(csv(ONE + "A,2020-05-01,5\n"), "Ana")
    fix = csv(ONE + "A,2020-05-01,7\n", "fix.csv")
    with monkeypatch.context() as patch:
        patch.setattr(service, "SMALL_FILE", 0)  # through a child process
        shown = conditions.accept(fix, "Ana", Terms(asks=True))
    conditions.accept(csv(ONE + "A,2020-05-01,2\n", "other.csv"), "Ben")
    again = conditions.accept(fix, "Ana", Terms(asks=True, agreed=shown.fingerprint))
    assert (isinstance(again, Preview), ratings(conditions)[KEY]) == (True, "2")
    assert conditions.accept(fix, "Ana", Terms(asks=True, agreed=again.fingerprint)).delivery == 3


def test_a_long_receipt_lists_corrections_and_changed_conditions_first(conditions, monkeypatch):
    monkeypatch.setattr(effects, "MAX_LISTED", 2)
    conditions.accept(csv(ONE + "".join(f"{b},2018-05-01,7\n" for b in "ABCD")), "Ana")
    later = "A,2020-05-01,7\nB,2020-05-01,7\nC,2020-05-01,4\nD,2018-05-01,8\n"
    receipt = conditions.accept(csv(ONE + later), "Ana")
    assert ([each.bridge for each in receipt.bridges], receipt.unlisted) == (["D", "C"], 2)


def test_where_low_is_good_a_confirmed_grade_is_the_middle_of_its_band(tmp_path):
    conditions = conditions_in(tmp_path, scale="index:3,2.5,2,1.5")
    conditions.accept(csv("bridge,date,rating,notes\nA,2020-05-01,1.2,Fractured.\n"), "Ana")
    suggest(conditions, *KEY, grade="5", suggested="1")
    receipt = conditions.review.confirm("A", date(2020, 5, 1), "1", None, "Ben")
    assert changes(receipt) == [("A", "Good", "Poor", "corrected", {"rating": ("1.2", "3.25")})]


CELLS = st.sampled_from(["", "N", "3", "7"])


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from("xy"), CELLS, CELLS), min_size=3, max_size=7))
def test_a_sent_rating_stands_or_is_named_and_nothing_changes_unlisted(files):
    with tempfile.TemporaryDirectory() as folder:
        conditions, before = conditions_in(Path(folder)), {"deck": "5", "substructure": "5"}
        conditions.accept(csv(PARTS + "A,2020-05-01,5,5\n"), "Ana")
        for name, *cells in files:
            receipt = conditions.accept(
                csv(f"{PARTS}A,2020-05-01,{','.join(cells)}\n", name), "Ana"
            )
            listed = {what: fields for *_, what, fields in changes(receipt)}
            after = history(conditions.ledger, "A", [])[0].ratings
            sent = {part: cell for part, cell in zip(before, cells, strict=True) if cell}
            changed = {
                part: (old, after[part]) for part, old in before.items() if old != after[part]
            }
            refused = {part: (after[part], new) for part, new in sent.items() if new != after[part]}
            assert (listed.get("corrected", {}), listed.get("kept", {})) == (changed, refused)
            assert changed.keys() <= sent.keys()
            before = after
        conditions.close()
