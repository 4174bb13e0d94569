import io
from contextlib import suppress
from datetime import datetime

import pytest
from hypothesis import given, settings
from openpyxl import Workbook

from condition.helpers import read, rows
from formats.helpers import damaged
from spanwatch import InputError
from spanwatch.condition import read_inspections
from spanwatch.formats import File

NBI = (
    "STATE_CODE_001,STRUCTURE_NUMBER_008,FEATURES_DESC_006A,FACILITY_CARRIED_007,LOCATION_009,"
    "DECK_COND_058,DATE_OF_INSPECT_090\n"
)


@pytest.mark.parametrize(
    "text",
    [
        "bridge,date,rating\n007,2020-07-01,6\n",
        "Bridge inspections\n\nBridge ID;Inspection date;Condition\n007;01.07.2020;6\n;;\n",
        "structure_number\tyear\tgrade\tkind\n007\t2020\t6\tBridge\n",
        "id,date,rating\n007,July 2020,6\nid,date,rating\n",
        "bridge,2019,2020\n007,,6\n",
        "bridge,date,rating\n007,2020-07-01,6\nTotal,,6\n",
    ],
)
def test_common_layouts_give_the_same_inspection(text):
    assert rows(read(text)) == ["007 2020-07-01 6"]


def test_nbi_text_may_hold_commas_and_apostrophes():
    lines = [
        "01, 00A1 ,'CREEK, EAST','O'NEAL RD','400'E OF 12\" PIPE',7,191",
        "01,00A2,'A','B','100', 2 MI, EAST',N,1208",
        "02,00A1,'A','B','C',5,",
    ]
    inspections = read(NBI + "\n".join(lines))
    assert rows(inspections) == ["01-00A1 1991-01-01 7", "01-00A2 2008-12-01 N", "02-00A1 - 5"]
    assert inspections.table["name"].iloc[0] == "O'NEAL RD"


def test_an_nbi_file_that_a_spreadsheet_has_saved_is_read():
    text = (
        "Structure Number 008;Deck Cond 058;Date Of Inspect 090;Deck Width Mt 052\na;7;1.208;6,4\n"
    )
    inspections = read(text)
    assert rows(inspections) == ["a 2008-12-01 7"]
    assert inspections.table["width_m"].tolist() == [6.4]


def test_an_accent_does_not_make_two_bridges_of_one():
    table = read("bridge,year,rating\nLéman,2018,7\nLe\u0301man,2020,6\n").table
    assert table["bridge"].tolist() == ["Léman", "Léman"]


@settings(max_examples=200)
@given(
    damaged(
        [
            NBI + "01, 00A1 ,'CREEK, EAST','O'NEAL RD','400'E',7,191\n01,00A2,'A','B','C',N,1208\n",
            "Bridge;Date;Rating;Length\na;01.07.2020;6;12,5\nb;July 2021;7;\nc;2019;5;3\n",
            "id,year built,2019,2020\n007,1950,,6\n008,1960,7,6\n",
        ]
    )
)
def test_a_damaged_table_is_read_or_refused_but_never_crashes(text):
    with suppress(InputError):
        assert {"bridge", "date"} <= set(read(text).table)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,year built,2019,2020\nA,1960,7\n", "without the table's 4 fields"),
        ("bridge,year,rating\nTotal,2020,7\n", "1 row of totals"),
    ],
)
def test_a_table_whose_every_row_is_set_aside_is_refused_with_the_cause(text, cause):
    with pytest.raises(InputError, match=f"found no inspections.*line 2.*{cause}"):
        read(text)


def test_snbi_columns_are_recognised():
    text = "B.ID.01,B.L.01,B.C.01,B.C.04,B.IE.02,B.W.01\nX1,9,7,N,20250314,1960\n"
    inspections = read(text)
    assert inspections.components == ["deck", "culvert"]
    assert rows(inspections) == ["09-X1 2025-03-14 7 N"]
    assert inspections.table["year_built"].tolist() == [1960]


def test_a_wide_tables_hindsight_is_no_covariate():
    inspections = read("id,Current BCI,Last rehab,length,2018,2020\na,90,2019,12.5,60,90\n")
    assert list(inspections.table) == ["bridge", "length", "date", "rating"]


def test_files_with_different_columns_join_and_keep_their_places():
    table = read("id,year,rating,kind\nb,2018,7,arch\n", "\nid,year,rating\na,2020,6\n").table
    assert table.index.tolist() == [("0.csv", 2), ("1.csv", 3)]
    assert table["bridge"].tolist() == ["b", "a"]
    assert table["kind"].isna().tolist() == [False, True]


def test_one_decimal_mark_holds_for_the_whole_table():
    table = read("id;year;rating;length;traffic\na;2020;7;12,5;1.975\n").table
    assert table[["length", "traffic"]].values.tolist() == [[12.5, 1975]]


def test_named_columns_are_used():
    inspections = read("obj,on,x,y\na,2020,1,2\n", bridge="obj", date="on", ratings=("x", "y"))
    assert rows(inspections) == ["a 2020-07-01 1 2"]


def test_a_workbook_is_read_and_its_other_sheets_are_noted():
    workbook, content = Workbook(), io.BytesIO()
    workbook.active.append(["Read me"])
    sheet = workbook.create_sheet("Ratings")
    sheet.append(["Bridge", "Date", "Deck"])
    sheet.append(["a", datetime(2020, 3, 4), 7])
    workbook.save(content)
    inspections = read_inspections(File("a.xlsx", content.getvalue()))
    assert rows(inspections) == ["a 2020-03-04 7"]
    assert inspections.notes == ['a.xlsx, sheet "Sheet": left out, as it holds no inspections.']


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "0.csv: found no column of bridge ids; the file is empty"),
        ("bridge,date,rating\n", "0.csv: it has headings but no inspections"),
        ("bridge,date,mark\na,2020,1\n", 'no column "rating" among .* see --rating'),
        ("bridge,date,rating\na,03/04/2020,1\n", 'line 2, column "date": .* --date-order'),
        ("bridge,date,rating,rating\na,2020,1,2\n", 'more than one column is named "rating"'),
    ],
)
def test_an_unclear_file_is_refused_with_its_place(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("name", "count", "first", "last"),
    [
        ("CT22.txt", 4353, "09-00001 2021-08-01 5 6 6 N", "09-CEPNEDCT0910007 2021-08-01 7 7 7 N"),
        ("nbi-alabama-1992.txt", 300,
         "01-0000000011074Z0 1991-01-01 5 4 4 N", "01-0000000011086Z0 1991-01-01 5 6 6 N"),
        ("nbi-alabama-2010.txt", 300,
         "01-000232 2009-04-01 N N N 7", "01-000435 2008-11-01 6 6 7 N"),
        ("nbi-alabama-2016.txt", 300,
         "01-00000000000S702 2014-12-01 8 8 7 N", "01-000519 2016-01-01 5 6 5 N"),
        ("nbi-alabama-2017.txt", 300,
         "01-00000000000S702 2014-12-01 8 8 7 N", "01-000522 2016-04-01 N N N 6"),
        ("nbi-alabama-2025.txt", 300,
         "01-00000BLN0BR0010 2023-03-01 N N N 6", "01-000583 2023-08-01 N N N 6"),
        ("infobridge.csv", 917,
         "24-100000070042010 2000-07-01 6 6 6", "06-24 0287L 2024-07-01 7 7 7"),
        ("ontario-wide.csv", 3717, "01X-0018/C0 2020-07-01 68.57", "06X-0084/B0 2001-07-01 74.7"),
    ],
)  # fmt: skip
def test_every_row_of_real_inspection_files_is_read(shared, name, count, first, last):
    inspections = read_inspections(shared / "formats/inspections" / name)
    found = rows(inspections)
    assert (len(found), found[0], found[-1]) == (count, first, last)
    assert [note for note in inspections.notes if "could not have known" not in note] == []


def test_a_column_of_costs_is_read_as_numbers_or_refused():
    text = "id;year;rating;cost\na;2020;7;1.975\nb;2020;7;12,5\nc;2020;7;"
    assert read(text + "unknown", keep=("cost",)).table["cost"].dropna().tolist() == [1975, 12.5]
    with pytest.raises(InputError, match='line 4, column "cost": "about 500" is not a number'):
        read(text + "about 500", keep=("cost",))
    remarks = "id,year,rating,text\na,2020,7,0\nb,2020,7,2 cracks\nc,2020,7,rust"
    assert read(remarks, keep=("text",)).table["text"].tolist() == ["0", "2 cracks", "rust"]


def test_a_rating_of_average_is_no_row_of_totals():
    assert rows(read("rating,id,year\nAverage,a,2020\nAverage,,\n")) == ["a 2020-07-01 Average"]
