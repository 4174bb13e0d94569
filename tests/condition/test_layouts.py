"""Tables as agencies lay them out. In most, bridge a's deck falls to 3 beside sound other parts."""

from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from condition.helpers import read, rows
from spanwatch import InputError
from spanwatch.condition import parse_scale, read_inspections
from spanwatch.condition.inventory import take_inventory
from spanwatch.formats import File


def by_rows(heading, *parts):
    cells = zip(parts, (3, 7, 8), strict=False)
    return f"bridge,year,{heading},rating\n" + "".join(f"a,2022,{p},{n}\n" for p, n in cells)


@pytest.mark.parametrize(
    "text",
    [
        by_rows("component", "deck", "superstructure", "substructure"),
        by_rows("What was rated", "58 - Deck", "Super", "SUB"),
        by_rows("Name", "Deck", "Super", "Sub"),
        by_rows("deck_", "Deck", "Super", "Sub"),
        by_rows("Item", 58, 59, 60) + "a,2022,61,2\n",
        "Bridge,Year,Deck,Super,Sub\na,2022,3,7,8\n",
        "BRKEY;INSP_YR;DKRATING;SUPRATING;SUBRATING\na;2022;3;7;8\n",
        "Str No,Date Inspected,Item 58,Item 59,Item 60\na,2022-07-01,3,7,8\n",
        "id,year,DECK,SUPS,SUBS\na,2022,3,7,8\n",
        "id,year,58,59,60\na,2022,3,7,8\n",
        "id,year,DECK_COND_,SUPERSTRUC,SUBSTRUCTU\na,2022,3,7,8\n",
        "id,Deck 2022,Super 2022,Sub 2022,Rating 2022,ADT 2022\na,3,7,8,3,900\n",
        "id,element,2020,2022\na,Deck,,3\na,Superstructure,,7\na,Substructure,,8\n",
    ],
)
def test_components_are_found_in_rows_and_under_short_headings(text):
    inspections = read(text)
    assert inspections.components == ["deck", "superstructure", "substructure"]
    assert rows(inspections) == ["a 2022-07-01 3 7 8"]


def test_parts_of_the_users_own_all_count_unless_some_are_chosen():
    text = by_rows("Member", "Girders", "Deck", "Piers") + "b,2022,Deck,6\n"
    assert read(text).components == ["deck", "girders", "piers"]
    assert rows(read(text)) == ["a 2022-07-01 7 3 8", "b 2022-07-01 6 - -"]
    assert rows(read(text, ratings=("deck",))) == ["a 2022-07-01 7", "b 2022-07-01 6"]
    assert read(by_rows("Span", 1, 2) + "b,2022,1,6\n").components == ["span 1", "span 2"]


def test_a_span_that_is_a_length_and_a_row_that_corrects_another_are_no_parts():
    text = "bridge,year,span,rating\na,2020,12,7\na,2020,12,6\nb,2020,30,5\n"
    assert rows(read(text)) == ["a 2020-07-01 7", "a 2020-07-01 6", "b 2020-07-01 5"]


@pytest.mark.parametrize("heading", ["Girders", "Unterzug", "X7"])
def test_a_column_that_may_make_a_bridge_poor_is_never_passed_over(heading):
    text = f"bridge,year,Deck,{heading}\na,2022,7,3\n"
    with pytest.raises(InputError, match=f'"{heading}" look like the ratings in "Deck"'):
        read(text)
    assert rows(read(text, ratings=("Deck",))) == ["a 2022-07-01 7"]
    assert rows(read(text, ratings=("Deck", heading))) == ["a 2022-07-01 7 3"]
    [note] = read(text.replace("Deck", "rating")).notes
    assert f'does not count "{heading}"' in note


def test_facts_and_appraisals_beside_the_ratings_are_no_ratings():
    text = "bridge,year,Deck,Super,Sub,lanes,Channel,Overall\na,2022,7,7,3,2,5,3\n"
    assert rows(read(text)) == ["a 2022-07-01 7 7 3"]


@pytest.mark.parametrize(
    ("text", "named", "message"),
    [
        (
            "bridge,year,side,rating\n" + "".join(f"{b},2022,L,3\n{b},2022,R,8\n" for b in "abc"),
            (),
            '3 inspections, .* told apart by "side"',
        ),
        (
            "bridge,year,span,deck\na,2022,1,3\na,2022,2,8\n",
            (),
            'different ratings, told apart by "span"',
        ),
        (by_rows("component", "deck", "sub"), ("pier",), 'no part "pier" among "deck"'),
        ("bridge,year,span,rating\na,2022,12,3\n", ("mark",), 'no column "mark"'),
        ("bridge,year,S1,S2\na,2022,3,7\n", (), 'no column "rating"'),
        ("id,year,rating\n" + "".join(f"{b},2022,3\n{b},2022,8\n" for b in "abc"), (), "too many"),
        ("id,Rating 2020,BCI 2020\na,3,70\n", (), '"Rating 2020", "BCI 2020" both rate it'),
        ("id,03/04/2020,03/04/2022\na,5,3\n", (), "headings: .* --date-order"),
    ],
)
def test_rows_or_columns_that_could_hide_each_other_are_refused(text, named, message):
    with pytest.raises(InputError, match=message):
        read(text, ratings=named)


@pytest.mark.parametrize(
    ("first", "second", "dates"),
    [
        ("2020-05-11", "2022-06-11", "2020-05-11 2022-06-11"),
        ("13.05.2020", "13.06.2022", "2020-05-13 2022-06-13"),
        ("May 2020", "Jun 2022", "2020-05-01 2022-06-01"),
        ("FY2020", "FY 2022", "2020-07-01 2022-07-01"),
        ("H28", "R4", "2016-07-01 2022-07-01"),
        ("平成２８年度", "令和元年度", "2016-07-01 2019-07-01"),
        ("H28.3.11", "2022年6月1日", "2016-03-11 2022-06-01"),
    ],
)
def test_dates_are_read_alike_in_cells_and_in_headings(first, second, dates):
    expected = [f"a {day} {rating}" for day, rating in zip(dates.split(), (5, 3), strict=True)]
    assert rows(read(f"bridge,date,rating\na,{first},5\na,{second},3\n")) == expected
    assert rows(read(f"bridge,{first},{second}\na,5,3\n")) == expected


def test_a_load_rating_named_like_an_era_is_no_date():
    assert rows(read("bridge,year,deck,H15,H20\na,2022,3,27,36\n")) == ["a 2022-07-01 3"]


@pytest.mark.parametrize(("month", "dated"), [(1, "2027-01-01"), (7, "2027-07-01")])
def test_this_year_alone_is_never_in_the_future(month, dated):
    file = File("a.csv", b"bridge,date,rating\na,2026,7\na,2027,7\n")
    found = rows(read_inspections(file, today=date(2027, month, 4)))
    assert found == ["a 2026-07-01 7", f"a {dated} 7"]


def record(*items):
    """Each item with the place, from 1, that FHWA's record format gives it."""
    line = [" "] * 445
    for place, text in items:
        line[place - 1 : place - 1 + len(text)] = text
    return "".join(line)


ON = record(
    *[(1, "091"), (4, "00162"), (19, "1"), (63, "MAIN ST, NORTH"), (157, "1970")],
    *[(165, "001200"), (223, "000385"), (259, "3788N"), (287, "0622"), (291, "12")],
)


@pytest.mark.parametrize("line", [ON, ON[:432], ON.rstrip()])
def test_fixed_width_nbi_records_are_read(line):
    under = record((1, "091"), (4, "00162"), (19, "2"))
    inspections = read(f"{under}\n{line}\r\n\n")
    assert rows(inspections) == ["09-00162 2022-06-01 3 7 8 N"]
    facts = inspections.table[
        ["name", "year_built", "daily_traffic", "length_m", "interval_months"]
    ]
    assert facts.to_numpy().tolist() == [["MAIN ST, NORTH", 1970, 1200, 38.5, 12]]


@pytest.mark.parametrize("line", [ON[:200], ON[:100] + ON[101:]])
def test_a_fixed_width_record_that_is_cut_or_shifted_is_refused(line):
    with pytest.raises(InputError, match=r"line 2: .* fixed-width"):
        read(f"{ON}\n{line}\n")


def test_infobridge_has_one_id_for_a_renumbered_structure_and_it_joins_nbi_files(shared):
    export = read_inspections(shared / "formats/inspections/infobridge.csv")
    assert export.table["bridge"].nunique() == 38
    nbi = "STATE_CODE_001,STRUCTURE_NUMBER_008,DECK_COND_058,DATE_OF_INSPECT_090\n"
    [bridge] = read(nbi + "42,000000000005043,7,0524\n").table["bridge"]
    assert (export.table["bridge"] == bridge).sum() == 25


def test_nbi_item_91_is_each_bridges_interval(shared):
    table = read_inspections(shared / "formats/inspections/CT22.txt").table
    assert table["interval_months"].value_counts().to_dict() == {24: 4030, 48: 315, 12: 5, 6: 3}


RATINGS = st.tuples(st.integers(0, 9), st.integers(0, 9))
KEYS = st.tuples(st.sampled_from("abc"), st.sampled_from([2018, 2020]))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.dictionaries(KEYS, RATINGS, min_size=1), st.randoms())
def test_every_layout_gives_the_same_conditions(truth, random):
    long = [f"{b},{year},{deck},{sub}" for (b, year), (deck, sub) in truth.items()]
    stacked = [
        f"{b},{year},{part},{rating} (as seen)"
        for (b, year), pair in truth.items()
        for part, rating in zip(("Deck", "Sub"), pair, strict=True)
    ]
    wide = [
        ",".join([b, *(str(n) for year in (2018, 2020) for n in truth.get((b, year), ("", "")))])
        for b in "abc"
    ]
    for headings, lines in {
        "bridge,year,deck,sub": long,
        "bridge,year,part,rating": stacked,
        "bridge,2018 deck,2018 sub,deck_2020,sub_2020": wide,
    }.items():
        found = read("\n".join([headings, *random.sample(lines, len(lines))]))
        inventory = take_inventory(found.table, parse_scale("nbi"), found.components)
        own = inventory.history()
        keys = zip(inventory.names[own.bridge], own.time.astype(int), strict=True)
        assert dict(zip(keys, own.level, strict=True)) == {k: min(v) for k, v in truth.items()}
