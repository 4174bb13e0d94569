import gzip
import io
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from services.condition_support import (
    as_file,
    conditions_in,
    csv,
    message,
    ratings,
    small_inventory,
    stored,
)
from spanwatch.common.errors import InputError
from spanwatch.condition import parse_scale, read_inspections
from spanwatch.condition.inventory import take_inventory
from spanwatch.formats import File
from spanwatch_services.condition import folders
from spanwatch_services.condition.history import history
from spanwatch_services.condition.ledger import rating_names
from spanwatch_services.runtime import files
from spanwatch_services.runtime.log import Unavailable

A = {"bridge": "A", "date": "2020-05-01"}
KEY = ("A", "2020-05-01")


@pytest.fixture
def conditions(tmp_path):
    return conditions_in(tmp_path / "condition")


def test_a_correction_changes_only_what_it_gives_and_the_history_keeps_both(conditions):
    conditions.accept(message(A | {"rating": 7, "year_built": 1970, "text": "Sound."}), "Ana")
    assert conditions.accept(message(A | {"rating": 5}), "Ben").corrected == 1
    assert stored(conditions)[["rating", "year_built"]].to_numpy().tolist() == [["5", 1970]]
    [inspection] = history(conditions.ledger, "A", [])
    assert (inspection.ratings, inspection.text) == ({"rating": "5"}, "Sound.")
    assert [(each.by, each.fields["rating"]) for each in inspection.changes] == [
        ("Ana", "7"),
        ("Ben", "5"),
    ]


def test_a_message_or_a_growing_file_that_comes_again_never_overrules_a_correction(conditions):
    first = message(A | {"rating": 7}, "topic, offset 1")
    conditions.accept(first, "Kafka")
    conditions.accept(csv("bridge,date,rating\nB,2020-05-01,6\n"), "Ana")
    conditions.accept(message([A | {"rating": 5}, A | {"bridge": "B", "withdrawn": True}]), "Ben")
    assert conditions.accept(first, "Kafka").unchanged == 1
    grown = conditions.accept(csv("bridge,date,rating\nB,2020-05-01,6\nC,2020-05-01,8\n"), "Ana")
    assert (grown.unchanged, grown.added) == (1, 1)
    assert ratings(conditions) == {KEY: "5", ("C", "2020-05-01"): "8"}
    conditions.accept(message(A | {"rating": 7}, "topic, offset 2"), "Kafka")  # meant anew
    assert ratings(conditions)[KEY] == "7"


def test_undo_restores_what_a_wrong_file_overwrote_but_never_loses_a_later_files_rows(conditions):
    conditions.accept(message(A | {"rating": 7}), "Ana")
    wrong = conditions.accept(csv("bridge,date,rating\nA,2020-05-01,1\nB,2020,6\n", "wrong"), "Ana")
    fixed = conditions.accept(csv("bridge,date,rating\nB,2020,6\n", "fixed"), "Ana")
    with pytest.raises(InputError, match=r'delivery 3 \("fixed"\) repeats some'):
        conditions.ledger.undo(wrong.delivery, "Ana")
    for each in (fixed, wrong, wrong):
        conditions.ledger.undo(each.delivery, "Ana")
    assert ratings(conditions) == {KEY: "7"}


def test_an_inspection_of_one_component_does_not_hide_a_poor_one(conditions):
    rows = "".join(f"{bridge},2018-05-01,7,3,1970\n" for bridge in "ABC")
    conditions.accept(csv("bridge,date,deck,substructure,year_built\n" + rows), "Ana")
    conditions.accept(message(A | {"components": {"deck": 6}}), "Ana")
    later = csv("bridge,date,deck,substructure\nB,2020-05-01,7,\nC,2020-05-01,7,N\n")
    changed = conditions.accept(later, "Ana").bridges
    assert [(each.bridge, each.was, each.now) for each in changed] == [
        ("C", "Poor", "Good"),
        ("B", "Poor", "Poor"),
    ]
    used = take_inventory(stored(conditions), parse_scale("nbi"), ["deck", "substructure"])
    assert used.history().level.tolist() == [3, 3, 3, 3, 3, 7]
    assert stored(conditions)["year_built"].tolist() == [1970] * 6


def test_every_row_that_is_left_out_is_accounted_for(conditions):
    rows = "A,2020-05-01,7\n,2020-05-01,7\nB,,7\nC,2020-05-01,N\nD,2190-05-01,7\nA,2020-05-01,6\n"
    receipt = conditions.accept(csv("bridge,date,rating\n" + rows), "Ana")
    assert {why: each.lines for why, each in receipt.left_out.items()} == {
        "repeated by another row": [2],
        "no bridge id": [3],
        "no date": [4],
        "not rated": [5],
        "dated in the future": [6],
    }
    assert ratings(conditions) == {KEY: "6"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([A | {"rating": 7}, A | {"rating": 12}], r'item 2: rating: "12" is not on the scale nbi'),
        (A | {"ratnig": 7}, "ratnig: unknown key"),
        (A | {"rating": True}, "rating"),
        (A | {"rating": 7, "version": 2}, "version"),
        (A | {"rating": 7, "date": "01/05/2020"}, "date: give a date like"),
        (A | {"rating": 7, "date": 1588291200}, "date: give a date like"),
        (A | {"rating": 7, "date": "2190-01-01"}, "in the future"),
        (A, "give a rating"),
        (A | {"components": {"dekc": 7}}, 'no component "dekc"'),
        (A | {"components": {"deck": 7}}, "cannot be mixed"),
        (A | {"rating": 7, "covariates": {"text": "x"}}, "cannot be a covariate"),
        ([A | {"rating": 7}, A | {"bridge": "B", "withdrawn": True}], "item 2: there is no"),
        ([], "found no inspections"),
        (b'{"bridge": "A', "Invalid JSON"),
        (b"[" * 100_000, "Invalid JSON"),
        (
            b"bridge,date,rating\nA,2020,7\nB,2020,good\n",
            "line 3, .* see the setting condition.scale",
        ),
        (b"", "empty"),
    ],
    ids=range(17),
)
def test_bad_input_is_named_and_nothing_of_it_is_stored(conditions, content, cause):
    conditions.accept(message(A | {"bridge": "Z", "rating": 9}), "Ana")
    with pytest.raises(InputError, match=cause):
        conditions.accept(
            File("sent", content) if isinstance(content, bytes) else message(content), "Ana"
        )
    assert ratings(conditions) == {("Z", "2020-05-01"): "9"}


def test_a_full_disk_is_unavailable_and_the_retry_stores_everything(conditions):
    file, database = as_file(small_inventory(400)), conditions.ledger.database
    with database.writing() as db:
        db.execute("PRAGMA max_page_count = 1")
    with pytest.raises(Unavailable, match="full"):
        conditions.accept(file, "Ana")
    assert stored(conditions).empty
    with database.writing() as db:
        db.execute("PRAGMA max_page_count = 100000")
    assert conditions.accept(file, "Ana").added == len(small_inventory(400))


def test_excel_and_compressed_files_say_the_same_as_csv(conditions):
    table, workbook = small_inventory(), io.BytesIO()
    table.to_excel(workbook, index=False)
    conditions.accept(as_file(table), "Ana")
    for data in (workbook.getvalue(), gzip.compress(as_file(table).data)):
        assert conditions.accept(File("again", data), "Ana").unchanged == len(table)


@pytest.mark.parametrize(
    ("pattern", "scale"),
    [("nbi-*.txt", "nbi"), ("infobridge.csv", "nbi"), ("ontario-wide.csv", "index:60,70,80,90")],
)
def test_agencies_files_give_the_inspections_that_the_command_line_gives(
    shared, tmp_path, pattern, scale
):
    paths = sorted((shared / "formats" / "inspections").glob(pattern))
    conditions = conditions_in(tmp_path, scale=scale)
    for path in paths:
        conditions.accept(File.from_path(path), "Ana")

    def used(table, components):
        inventory = take_inventory(table, parse_scale(scale), components)
        own = inventory.history()
        return list(zip(inventory.names[own.bridge], own.time, own.value, strict=True))

    direct = read_inspections(paths)
    with conditions.ledger.reading() as db:
        assert set(used(stored(conditions), rating_names(db))) == set(
            used(direct.table, direct.components)
        )


@settings(max_examples=30, deadline=None, derandomize=True)
@example('a\0"\\\n%z', [[(2018, None)], [(2018, None)], [(2018, 0)]])
@given(
    st.text(min_size=1, max_size=8).map(lambda text: f"a{text}z"),
    st.lists(
        st.lists(
            st.tuples(st.integers(2018, 2020), st.none() | st.integers(0, 9)),
            min_size=1,
            max_size=3,
        ),
        max_size=6,
    ),
)
def test_the_last_word_stands_however_often_old_messages_come_again(bridge, deliveries):
    with tempfile.TemporaryDirectory() as folder:
        conditions, expected, sent = conditions_in(Path(folder)), {}, []
        for number, items in enumerate([[(2018, 9), (2019, 9), (2020, 9)], *deliveries]):
            content = [
                {"bridge": bridge, "date": year}
                | ({"withdrawn": True} if n is None else {"rating": n})
                for year, n in items
            ]
            sent.append(message(content, f"offset {number}"))
            conditions.accept(sent[-1], "Kafka")
            expected |= {(bridge, f"{year}-07-01"): n for year, n in items}
        for file in reversed(sent):
            conditions.accept(file, "Kafka")
        assert ratings(conditions) == {key: str(n) for key, n in expected.items() if n is not None}
        conditions.close()


def test_a_watched_folder_gives_finished_files_once_and_names_those_it_refuses(
    conditions, tmp_path, monkeypatch
):
    inbox, taken = tmp_path / "inbox", []
    inbox.mkdir()

    def accept(file, by):
        taken.append(Path(file.name).name)
        conditions.accept(file, by)

    (inbox / "a.csv").write_text("bridge,date,rating\nA,2020-05-01,7\n")
    (inbox / "b.csv").write_text("bridge,date,rating\nB,2020-05-01,77\n")
    (inbox / "~$a.xlsx").write_text("Excel's lock")
    watcher = folders.Folders([inbox], conditions.ledger, accept)
    watcher.poll()
    assert taken == []
    later = time.monotonic() + files.QUIET_SECONDS
    monkeypatch.setattr(files, "monotonic", lambda: later)
    for _ in range(2):
        with pytest.raises(InputError, match=r"b\.csv, line 2"):
            watcher.poll()
    monkeypatch.setattr(files, "QUIET_SECONDS", 0)
    (inbox / "b.csv").write_text("bridge,date,rating\nB,2020-05-01,7\n")
    folders.Folders([inbox], conditions.ledger, accept).poll()  # after a restart
    assert taken == ["a.csv", "b.csv", "b.csv"]
    assert (len(ratings(conditions)), folders.refusals(conditions.ledger)) == (2, [])
