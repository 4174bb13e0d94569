import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanwatch import InputError
from spanwatch.condition import fit, parse_scale, to_dnit
from spanwatch.condition.doubts import doubt_notes
from spanwatch.condition.inventory import take_inventory


def inventory_of(*rows):
    columns = ["bridge", "date", "rating", "year_built"]
    table = pd.DataFrame(rows, columns=columns[: len(rows[0])])
    return take_inventory(table, parse_scale("nbi"), ["rating"])


@pytest.mark.parametrize(
    ("scale", "ratings", "states", "conditions"),
    [
        ("nbi", ["4", 5.0, " ７ "], [4, 5, 7], "Poor Fair Good"),
        ("dnit", [2, "B2", 4], [2, 3, 4], "Poor Fair Good"),
        ("NBR 9452", [1, 3, 5], [1, 3, 5], "Poor Fair Good"),
        ("artesp", ["c1", "B3", "A5"], ["C1", "B3", "A5"], "Poor Fair Good"),
        ("tu1406", [4, 3, 1], [4, 3, 1], "Poor Fair Good"),
        ("index:60,70,80,90", [59.9, "60,0", 90], [1, 2, 5], "Poor Fair Good"),
        ("index:3,2.5,2,1.5", ["3,0", 2.9, 1.4], [1, 2, 5], "Poor Fair Good"),
        ("nbi", ["4 - Poor", "Fair (5)", "8: VERY GOOD"], [4, 5, 8], "Poor Fair Good"),
        ("index:60,70,80", ["55,5 (poor)", "65 fair", "Good - 80"], [1, 2, 4], "Poor Fair Good"),
        (
            "grades:I,II,III",
            ["Ⅲ（早期措置段階）", "II - watch", "Ⅰ 健全"],
            ["III", "II", "I"],
            "Poor Fair Good",
        ),
        ("grades:I,II,III,IV", ["iv", "III", "I"], ["IV", "III", "I"], "Poor Fair Good"),
    ],
)
def test_each_scale_knows_its_states(scale, ratings, states, conditions):
    scale = parse_scale(scale)
    levels = scale.levels(scale.read(pd.Series(ratings))[0])
    assert scale.labels[levels].tolist() == states
    assert scale.conditions[levels].tolist() == conditions.split()


def test_other_standards_convert_to_dnit():
    classes = pd.Series(["A5", "B4", "A4", "B3", "B2", "C2", "C1", "C0"])
    assert to_dnit(classes, "artesp").tolist() == [5, 4, 4, 3, 3, 3, 2, 1]
    assert to_dnit(pd.Series([1, 5]), "tu1406").tolist() == [5, 1]


@pytest.mark.parametrize("scale", ["fhwa", "index:", "index:70,60,65", "grades:A", "grades:A,a"])
def test_a_wrong_scale_is_refused(scale):
    with pytest.raises(InputError, match="scale"):
        parse_scale(scale)


def test_every_row_left_out_has_its_reason():
    inventory = inventory_of(
        ("a", "2010-05-01", 7, 1990),
        ("a", "2010-05-01", 6, 1990),
        ("a", "2012-05-01", "N", 1990),
        ("a", None, 6, 1990),
        (" ", "2012-05-01", 6, 1990),
        ("b", "2012-05-01", 6, 2015),
        ("b", "2016-05-01", 9, 2015),
    )
    assert inventory.left_out["reason"].to_dict() == {
        0: "repeated or corrected by another row",
        2: "not rated",
        3: "no date",
        4: "no bridge id",
        5: "dated before the structure was built",
    }
    assert inventory.history().level.tolist() == [6, 9]


def test_a_replacement_is_a_repair_and_never_deterioration():
    history = inventory_of(
        ("a", 2008, 8, 1950), ("a", 2010, 8, 1951), ("a", 2012, 7, 2011), ("a", 2014, 7, 2011)
    ).history()
    assert history.is_new.tolist() == [True, False, True, False]
    assert history.steps().after.tolist() == [8, 7, 7]
    assert history.unrepaired_steps().start.tolist() == [0, 2]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("a", 2010, 12), 'row 0, column "rating": "12" is not on the scale nbi'),
        (("a", "03/04/2010", 7), 'row 0, column "date": "03/04/2010" is not a date'),
        (("a", 2010, "N"), r"no row can be used \(not rated\)"),
        (("a", 2010, 7), "no bridge was inspected twice"),
    ],
)
def test_unusable_inspections_are_refused_with_the_cause(row, message):
    with pytest.raises(InputError, match=message):
        fit(pd.DataFrame([row], columns=["bridge", "date", "rating"]))


ROWS = st.tuples(st.sampled_from("abc"), st.integers(2000, 2008), st.sampled_from([3, 7, "N"]))


@given(st.lists(ROWS, max_size=20))
def test_rows_are_used_or_accounted_for_and_backtests_see_no_future(rows):
    inventory = inventory_of(("a", 1999, 8), *rows)
    history = inventory.history()
    assert sorted([*history.row, *inventory.left_out.index]) == list(range(len(rows) + 1))
    past, test = history.split(2004.9, 10)
    assert past.time.max() < 2005
    assert (history.time[test.end] > 2005).all()
    assert np.isin(test.start, past.latest()).all()


def test_a_mistyped_year_does_not_become_the_present():
    dates = ["2018-05-01", "2021-12-31", "2102-05-01"]
    model = fit(pd.DataFrame({"bridge": "a", "date": dates, "rating": 7}), this_year=2021)
    assert model.left_out["reason"].to_dict() == {2: "dated in the future"}
    assert str(model.bridges["date"][0].date()) == "2021-12-31"


@pytest.mark.parametrize(
    ("scale", "rating"),
    [
        ("nbi", "6 or 7"),
        ("nbi", "6-7"),
        ("nbi", "below 5"),
        ("nbi", "Good"),
        ("nbi", "1 - Excellent"),
        ("tu1406", "1 - Critical"),
        ("grades:A,B,C", "A to B"),
    ],
)
def test_words_that_leave_the_rating_open_or_contradict_it_are_refused(scale, rating):
    assert not parse_scale(scale).allows(rating)


def test_where_low_is_good_the_highest_component_is_the_bridges_rating():
    table = pd.DataFrame({"bridge": ["a"], "date": 2020, "deck": 1.2, "substructure": 3.5})
    inventory = take_inventory(table, parse_scale("index:3,2.5,2,1.5"), ["deck", "substructure"])
    assert inventory.history().level.tolist() == [0]


@pytest.mark.parametrize(
    ("later", "lowest"),
    [
        (("2018-05-01", 8, None, None, 1970), [3]),  # a correction of the deck
        (("2020-05-01", 8, "-", None, 1970), [3, 3]),
        (("2020-05-01", 8, "N", None, 1970), [3, 8]),
        (("2020-05-01", 8, None, None, 2019), [3, 8]),  # it was replaced
        (("2020-05-01", None, None, 6, 1970), [3, 6]),  # it now counts as a culvert
    ],
)
def test_a_blank_component_is_as_it_last_was_while_the_structure_has_it(later, lowest):
    parts = ["deck", "substructure", "culvert"]
    rows = [("2018-05-01", 7, 3, None, 1970), later]
    table = pd.DataFrame(rows, columns=["date", *parts, "year_built"]).assign(bridge="a")
    assert take_inventory(table, parse_scale("nbi"), parts).history().level.tolist() == lowest


def test_a_year_built_after_the_latest_inspection_hides_no_rating():
    inventory = inventory_of(("a", 2018, 7, 1972), ("a", 2020, 3, 2072))
    assert inventory.history().level.tolist() == [7, 3]
    assert doubt_notes(inventory) == [
        'Check this: bridge "a": year_built 2072 is after the inspection; the year is ignored, '
        "so that this latest rating counts."
    ]


def test_a_fit_questions_twin_ids_an_index_of_950_and_a_scale_that_runs_backwards():
    table = pd.DataFrame({"bridge": ["B16458"] * 7 + ["b16458"], "date": range(2010, 2018)})
    table["rating"] = [50, 55, 60, 65, 70, 75, 80, 950]
    direction, ids, index = doubt_notes(
        take_inventory(table, parse_scale("index:60,90"), ["rating"])
    )
    assert "improve 6 times and worsen 0 times" in direction
    assert '"b16458" looks like "B16458"' in ids
    assert "an index of 950 is above 100" in index
