import csv
import io
import os

import pandas as pd
import pytest
from typer.testing import CliRunner

from spanwatch.rating.export import as_csv
from spanwatch.rating.simulate import simulate_reports
from spanwatch_services.cli.app import app

MARKUP = "=</script><img src=x>"
WEIGHTS = "[weights]\ndeck = 20\ngirder = 30\npier = 50\n[grades]\nA = 88\nB = 60\nC = 40\nD = 0\n"


def rating(*arguments):
    return CliRunner().invoke(app, ["rating", *map(str, arguments)])


def table_of(result):
    assert result.exit_code == 0, result.output
    return pd.read_csv(io.StringIO(result.stdout), dtype=str, keep_default_na=False)


def test_a_trained_model_rates_new_reports_and_finds_disagreements(reports, tmp_path):
    past, new, model = tmp_path / "past.xlsx", tmp_path / "new.csv", tmp_path / "model.zip"
    reports.assign(text=reports["text"].mask(reports.index < 2)).to_excel(past, index=False)
    trained = rating("train", past, "--model", model)
    assert "row 2 and 1 more report: its text is empty" in trained.stderr
    new.write_text(f"bridge;text;grade\n{MARKUP};The pier shows section loss.;II\nB;;\n")

    rated, empty = table_of(rating("predict", new, "--model", model)).to_dict("records")
    assert (rated["grade"], rated["disagreement"]) == ("4", "text reads worse")
    assert (rated["bridge"], rated["phrases"]) == (f"'{MARKUP}", "The pier shows section loss")
    assert [empty[key] for key in ("grade", "needs_review", "reason")] == [
        *("", "true", "its text is empty")
    ]


def test_no_output_replaces_an_input(reports, model, tmp_path):
    path = tmp_path / "past.csv"
    reports.to_csv(path)
    model.save(tmp_path / "m.zip")
    for command in (["train", "--model"], ["predict", "--model", tmp_path / "m.zip", "--out"]):
        assert "would replace this input" in rating(*command, path, path).stderr
    assert len(pd.read_csv(path)) == len(reports)


def test_the_report_holds_the_whole_study_and_users_text_stays_text(tmp_path):
    table = simulate_reports(120, "zh").replace("Office 1", MARKUP)
    table.loc[0, ["bridge", "text", "grade"]] = [MARKUP, f"箱梁存在截面损失。{MARKUP}", 1]
    table.to_csv(tmp_path / "past.csv", index=False)
    (tmp_path / "phrases.txt").write_text("钢筋外露\n", "utf-8")
    options = ["--out", tmp_path / "out", "--folds", 2, "--phrases", tmp_path / "phrases.txt"]
    result = rating("evaluate", tmp_path / "past.csv", *options)
    assert result.exit_code == 0, result.output

    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    for name in ("Decision tree", "SVM", "Random forest", "Gradient boosting"):
        assert f"Learning curve of the {name}" in page
    assert (page.count('class="cloud"'), page.count('class="matrix"')) == (4, 9)
    assert ">钢筋外露</span>" in page
    assert MARKUP not in page
    assert "&lt;img src=x&gt;" in page
    assert f"'{MARKUP}" in pd.read_csv(tmp_path / "out" / "disagreements.csv")["bridge"].tolist()


def score(folder, members, weights=WEIGHTS):
    (folder / "members.csv").write_text(members)
    (folder / "weights.toml").write_text(weights)
    return rating("score", folder / "members.csv", "--weights", folder / "weights.toml")


def test_members_ratings_become_a_score_and_grade(tmp_path):
    members = "Bridge;Pier;Deck;Girder\nP;0;0;2\nQ;2,5;1;2\nR;5;5;5\nS;n/a;5;0\n"
    table = table_of(score(tmp_path, members))
    assert table["score"].astype(float).tolist() == [88, 59, 0, 60]
    assert table["grade"].tolist() == list("ACDB")


def test_members_may_be_scored_with_100_as_the_best(tmp_path):
    weights = f"best = 100\nworst = 0\n{WEIGHTS}"
    table = table_of(score(tmp_path, "deck,girder,pier\n100,90,70\n", weights))
    assert table["score"].tolist() == ["82"]


@pytest.mark.parametrize(
    ("row", "weights", "cause"),
    [
        ("1,,2", WEIGHTS, 'line 2: "girder" is rated ""'),
        ("1,#REF!,2", WEIGHTS, 'line 2: "girder" is rated "#REF!"'),
        ("1,6,2", WEIGHTS, 'line 2: "girder" is rated 6, outside 0 to 5'),
        ("-,-,-", WEIGHTS, "line 2: no member is rated"),
        ("1,1,1", WEIGHTS.replace("50", "40"), "the weights sum to 90"),
        ("1,1,1", WEIGHTS.replace("D = 0", ""), "the worst at 0"),
        ("1,1,1", WEIGHTS.replace("pier", "arch"), 'needs the columns "deck", "girder", "arch"'),
        ("1,1,1", "deck: 20", "not valid TOML"),
        pytest.param("1,1,1", "best = " + "[" * 5000, "not valid TOML", id="nested"),
    ],
)
def test_a_doubtful_rating_or_rule_is_refused(tmp_path, row, weights, cause):
    result = score(tmp_path, f"deck,girder,pier\n{row}\n", weights)
    assert result.exit_code == 1
    assert cause in result.stderr


def test_a_carriage_return_in_a_text_starts_no_row_of_its_own():
    written = as_csv(pd.DataFrame({"text": ["rust\r=1+1"], "grade": [2]}))
    rows = list(csv.reader(io.StringIO(written, newline="")))
    assert rows == [["text", "grade"], ["rust\r=1+1", "2"]]


def test_a_grade_called_none_is_a_grade_if_the_scale_says_so(reports, tmp_path):
    names, past, model = ["None", "Minor", "Major", "Severe"], tmp_path / "a.csv", tmp_path / "m"
    reports.assign(grade=[names[grade - 1] for grade in reports["grade"]]).to_csv(past)
    rating("train", past, "--model", model, "--scale", f"grades:{','.join(names)}")
    past.write_text("text,grade\nThe deck shows no rust.,None\nThe pier shows section loss.,None")
    sound, broken = table_of(rating("predict", past, "--model", model)).to_dict("records")
    assert (sound["grade"], broken["disagreement"]) == ("None", "text reads worse")


def test_a_file_whose_name_is_not_utf_8_is_read(reports, tmp_path):
    name = os.fsdecode(b"br\xfccke")
    (table := tmp_path / f"{name}.csv").write_text(reports[:60].to_csv())
    (report := tmp_path / f"{name}.txt").write_text("Rust")
    assert rating("evaluate", table, "--no-study", "--out", tmp_path / "out").exit_code == 0
    assert rating("train", table, "--model", tmp_path / "m").exit_code == 0
    rated = table_of(rating("predict", report, "--model", tmp_path / "m"))
    assert rated["source"].tolist() == [f"{tmp_path}/br?cke.txt"]
