import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanwatch import InputError
from spanwatch.rating import features, fit, load
from spanwatch.rating.disagreement import compare
from spanwatch.rating.metrics import Confusion
from spanwatch.rating.simulate import LANGUAGES, simulate_reports, weaken
from spanwatch.rating.text import tidy

STORED = Path(__file__).parent / "stored"
SOUND, BROKEN = "The deck shows no section loss.", "The deck shows section loss."


@pytest.mark.parametrize("language", LANGUAGES)
def test_denied_defects_do_not_count_in_any_language(language):
    train, test = simulate_reports(200, language), simulate_reports(300, language, 1, slips=0)
    predicted = fit(list(train["text"]), list(train["grade"])).predict(list(test["text"]))
    assert np.mean(predicted == test["grade"]) > 0.93


def test_it_beats_the_best_peers_on_real_findings(shared):
    from sklearn.model_selection import GroupKFold

    notes = pd.read_csv(shared / "inspections" / "nagano-findings.csv", keep_default_na=False)
    found = pd.concat(
        fit(notes["text"][train], notes["grade"][train]).assess(notes["text"][test])
        for train, test in GroupKFold(4).split(notes, groups=notes["office"])
    ).sort_index()
    figures = Confusion.of([1, 2, 3, 4], notes["grade"] - 1, found["grade"] - 1)
    assert figures.accuracy > 0.842
    assert figures.macro_f1 > 0.553
    assert figures.kappa > 0.704
    assert figures.recall_from(2) > 0.801
    right = found["grade"] == notes["grade"]
    assert abs(found["probability"].mean() - right.mean()) < 0.03
    assert right[~found["needs_review"]].mean() > 0.885
    assert found["needs_review"].mean() < 0.25


@pytest.mark.parametrize("language", ["en", "ja"])
def test_bad_bridges_are_still_found_where_the_words_say_little(language, tmp_path):
    reports = simulate_reports(2400, language)
    reports = reports[(reports["grade"] < 3) | (reports.index % 4 == 0)]
    random = np.random.default_rng(0)  # two texts in three belong to another bridge
    shuffled = random.permutation(reports["text"].to_numpy())
    reports["text"] = reports["text"].where(random.random(len(reports)) < 1 / 3, shuffled)
    weak = weaken(reports, 200, 0.1)
    train, test = weak[::2], weak[1::2]
    fit(train["text"], train["grade"]).save(tmp_path / "model.zip")
    model = load(tmp_path / "model.zip")
    found, likeliest = (
        Confusion.of(model.grades, test["grade"] - 1, ranks)
        for ranks in (
            model.predict(test["text"]) - 1,
            model.probabilities(test["text"]).to_numpy().argmax(1),
        )
    )
    assert found.recall_from(2) > likeliest.recall_from(2) + 0.15
    assert found.kappa > likeliest.kappa
    assert found.counts[:, 2:].sum() < 2 * found.counts[2:].sum()


def test_the_phrase_behind_a_grade_is_the_worst_defect(model):
    text = "The pier shows no deep spalling. The deck shows fractured steel. Parapet: surface rust"
    row = model.assess([text]).iloc[0]
    assert (row["grade"], row["phrases"][0]) == (4, "The deck shows fractured steel")


def test_a_phrase_from_a_long_clause_keeps_its_denial(model):
    text = "seen from a boat on a calm day " * 5 + "no rust or section loss and " + "so on " * 20
    assert "no rust or section loss" in model.assess([text])["phrases"][0][0]


@pytest.mark.parametrize("text", ["Invoice 17 is overdue", "主桁が破断している", "?"])
def test_a_text_unlike_the_examples_needs_review(model, text):
    found = model.assess([text, f"{SOUND} The pier shows no surface rust."])
    assert found["needs_review"].tolist() == [True, False]
    assert found["reason"][0].startswith("unlike the training texts")


def test_one_unknown_sentence_in_a_familiar_report_needs_review(reports, model):
    sound = " ".join(reports["text"][reports["grade"] == 1][:5])
    reason = model.assess([f"{sound} Midspan collapsed into the river."])["reason"][0]
    assert reason == 'unlike the training texts: "Midspan collapsed into the river"'


def test_a_raised_chance_of_a_rare_bad_grade_needs_review():
    texts = ["rust"] * 300 + ["rust and scour"] * 40 + ["no rust"] * 100
    model = fit(texts, [2] * 336 + [3] * 4 + [1] * 100)
    found = model.assess(["rust and scour", "rust"])
    assert found["grade"].tolist() == [2, 2]
    assert [reason[:21] for reason in found["reason"]] == ["may be worse: grade 3", ""]


def test_grades_that_the_words_cannot_explain_all_need_review(reports):
    shuffled = reports["grade"].sample(frac=1, random_state=0)
    found = fit(reports["text"], shuffled).assess(simulate_reports(100, seed=1)["text"])
    assert found["reason"].str.startswith("unsure").all()


def test_copies_of_a_text_do_not_make_the_model_sure(reports):
    texts, grades = list(reports["text"][:80]), np.random.default_rng(0).integers(1, 3, 80)
    found = fit(texts * 3, list(grades) * 3).assess(reports["text"][80:])
    assert found["probability"].mean() < 0.7


def test_ten_examples_are_enough_even_with_a_grade_seen_once():
    model = fit(["no cracks"] * 5 + ["cracks"] * 4 + ["collapsed"], [1] * 5 + [2] * 4 + [4])
    found = model.assess(["No cracks", "Cracks"])
    assert found["grade"].tolist() == [1, 2]
    assert found["needs_review"][1]


@given(st.lists(st.text().filter(tidy), max_size=3))
def test_any_text_gets_a_consistent_answer(model, texts):
    found, chances = model.assess(texts), model.probabilities(texts)
    assert found["grade"].tolist() == model.predict(texts).tolist()
    assert np.allclose(chances.sum(axis=1), 1)
    for text, row in zip(texts, found.itertuples(), strict=True):
        assert row.probability == pytest.approx(chances.loc[row.Index, row.grade])
        assert row.needs_review == bool(row.reason)
        assert all(phrase in tidy(text) for phrase in row.phrases)


def test_results_do_not_depend_on_batches(reports, model, monkeypatch):
    whole = model.assess(reports["text"])
    monkeypatch.setattr(features, "BATCH_CHARACTERS", 3000)
    batched = fit(reports["text"], reports["grade"]).assess(reports["text"])
    pd.testing.assert_frame_equal(batched.iloc[:, :3], whole.iloc[:, :3], atol=1e-3)


@pytest.mark.parametrize(
    ("names", "scale"),
    [
        ([9, 7, 5, 3], "nbi"),
        (["I", "II", "III", "IV"], None),
        (["Level A", "Level B", "Level C", "Level D"], None),
        (["8", "9", "10", "11"], None),
        (["Good", "Fair", "Poor", "Critical"], None),
        (["bom", "regular", "ruim", "crítico"], "grades:bom,regular,ruim,crítico"),
    ],
)
def test_grades_keep_their_spelling_and_order(reports, names, scale, tmp_path):
    fit(reports["text"], [names[g - 1] for g in reports["grade"]], scale).save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert model.grades == names
    found = compare(model, pd.Series([SOUND, BROKEN, SOUND]), pd.Series([names[1]] * 2 + [""]))
    assert found["grade"].tolist() == [names[0], names[3], names[0]]
    assert found["disagreement"].tolist() == ["text reads better", "text reads worse", ""]


def test_stop_words_are_ignored(reports):
    texts = reports["text"] + np.where(reports["grade"] > 2, " Kowalski", " Lindqvist")
    trials = [f"{SOUND} Kowalski", f"{SOUND} Lindqvist"]
    for stop_words, same in (([], False), (["kowalski", "LINDQVIST"], True)):
        chances = fit(texts, reports["grade"], stop_words=stop_words).probabilities(trials)
        assert np.allclose(*chances.to_numpy()) == same


@pytest.mark.parametrize(
    ("texts", "grades", "scale", "cause"),
    [
        (["rust"] * 9, [1, 2, 3] * 3, None, "too few examples: 9"),
        ([], [], None, "too few examples: 0"),
        (["rust"] * 10, [2] * 10, None, 'every text has the grade "2"'),
        (["rust"] * 9 + [" \n"], [1, 2] * 5, None, "text 10 is empty"),
        (["rust"] * 9 + [np.nan], [1, 2] * 5, None, "text 10 is empty"),
        (["rust"] * 10, [1, 2] * 4, None, "10 texts but 8 grades"),
        (["rust"] * 10, [1, None] * 5, None, "text 2 has no grade"),
        (["rust"] * 10, ["gut", "schlecht"] * 5, None, "cannot tell the order"),
        (["rust"] * 10, [4, 7] * 5, None, "either end may be the best"),
        (["rust"] * 10, [1, 12] * 5, "nbi", '"12" is not on the scale'),
        (["rust"] * 20, range(20), None, "20 different grades"),
        (list("abcdefghij"), [1, 2] * 5, None, "no words in common"),
        ("rust and cracks", [1, 2], None, "list of texts"),
    ],
)
def test_what_cannot_be_learnt_from_is_refused_with_its_cause(texts, grades, scale, cause):
    with pytest.raises(InputError, match=cause):
        fit(texts, grades, scale)


def test_a_stored_model_still_opens_and_predicts_the_same():
    """If this fails, raise FORMAT_VERSION, since users' files would change their answers too."""
    expected = pd.read_json(STORED / "simulated-answers.json")
    found = load(STORED / "simulated-model.zip").assess(expected["text"])
    pd.testing.assert_frame_equal(found, expected.drop(columns="text"), atol=1e-5)


@pytest.mark.parametrize("change", ["version", "pickle", "shape", "cut"])
def test_a_foreign_or_damaged_model_is_refused(change, tmp_path):
    path = tmp_path / "model.zip"
    with zipfile.ZipFile(STORED / "simulated-model.zip") as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            with new.open(name, "w") as member:
                if (change, name) == ("version", "model.json"):
                    member.write(json.dumps(json.loads(old.read(name)) | {"version": 99}).encode())
                elif change in ("pickle", "shape") and name == "weights.npy":
                    np.save(member, np.zeros(3, object if change == "pickle" else float))
                else:
                    member.write(old.read(name))
    if change == "cut":
        path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="cannot read it as a rating model"):
        load(path)


def test_the_model_works_without_the_text_extra():
    code = """if True:
        import sys, spanwatch
        sys.modules.update(pypdf=None, docx=None)
        print(spanwatch.rating.fit(["no rust", "rust"] * 5, [1, 2] * 5).predict(["rust"]))
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[2]\n"
