"""Selections as workbooks and CSV. The results are made up."""

import io
import tracemalloc
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from services.harness import Rig, row
from services.reporting_support import API, ZURICH, hourly, local, put_results, zurich
from spanwatch.monitor.screening.status import EXCLUDED
from spanwatch_services.console.reporting import downloads, selection
from spanwatch_services.console.reporting.spreadsheets import csv_pieces


@pytest.fixture
def autumn(tmp_path):
    """Three days, in the second of which the clocks go back."""
    rig, values = zurich(tmp_path), hourly("2024-10-26", "2024-10-29", J_01=32.8, deck=range(73))
    values.loc[local("2024-10-26 05:00")] = np.nan
    put_results(rig, values, [(local("2024-10-26 01:00"), "J_01", EXCLUDED)])
    return rig


def sheets(response):
    book = openpyxl.load_workbook(io.BytesIO(response.raise_for_status().content))
    assert {c.data_type for sheet in book for cells in sheet for c in cells} <= {"s", "n", "d"}
    return {sheet.title: list(sheet.values) for sheet in book}


def table(response):
    return pd.read_csv(io.BytesIO(response.raise_for_status().content))


def test_a_workbook_has_the_sites_clock_its_labels_and_its_units(autumn):
    days = {"first": "2024-10-27", "last": "2024-10-27", "column": ["value", "maximum"]}
    found = sheets(autumn.http.get("/bridges/b/export", params=days | {"format": "xlsx"}))
    titles, *rows = found["Readings"]
    assert titles == (
        *("Time (Europe/Zurich)", "North joint (mm)", "North joint, highest (mm)"),
        *("deck (°C)", "deck, highest (°C)", "Time (UTC)"),
    )
    assert rows[0] == (datetime(2024, 10, 27), 32.8, 32.8, 24, 24, datetime(2024, 10, 26, 22))
    assert (len(rows), [each[0].hour for each in rows[1:5]]) == (25, [1, 2, 2, 3])
    assert found["Channels"][1][:4] == ("North joint", "J_01", "displacement", "mm")


def test_csv_holds_the_chosen_channels_from_start_up_to_end(autumn):
    span = {"start": "2024-10-26T04:00+02:00", "end": "2024-10-26T05:00Z"}
    response = autumn.http.get(f"{API}/export.csv", params=span | {"channel": ["deck", "J_01"]})
    assert response.headers["content-disposition"] == 'attachment; filename="b_readings.csv"'
    assert table(response).to_dict("list") == {
        "time": ["2024-10-26T02:00:00Z", "2024-10-26T04:00:00Z"],  # 03:00 has no reading at all
        "deck": [4, 6],
        "J_01": [32.8, 32.8],
    }


def test_a_reading_that_was_struck_out_is_not_among_the_values(autumn):
    query = "channel=J_01&column=value&column=status&column=set_aside&column=residual"
    struck = table(autumn.http.get(f"{API}/export.csv?{query}")).iloc[1].dropna()
    assert struck.to_dict() == {
        "time": "2024-10-25T23:00:00Z",
        "J_01:status": "excluded",
        "J_01:set_aside": 32.8,
    }
    rows = sheets(autumn.http.get(f"{API}/export.xlsx?{query}"))["Readings"]
    assert rows[2][1:5] == (None, "excluded", 32.8, None)


def test_a_download_is_the_same_in_pieces_of_any_size(autumn, monkeypatch):
    put_results(autumn, hourly("2024-11-02", "2024-11-03", deck=1))
    whole = autumn.http.get(f"{API}/export.csv").text
    assert len(whole.splitlines()) == 1 + 72 + 24
    for records in (1, 14, 100):
        monkeypatch.setattr(selection, "RECORDS_AT_ONCE", records)
        assert autumn.http.get(f"{API}/export.csv").text == whole


def test_memory_does_not_grow_with_the_period(tmp_path, monkeypatch):
    rig = zurich(tmp_path)
    put_results(rig, hourly("2020-01-01", "2024-01-01", J_01=1.5, deck=2.5))
    monkeypatch.setattr(selection, "RECORDS_AT_ONCE", 8000)

    def peak(start):
        chosen = selection.Selection.of(rig.store, rig.store.state("b").site, [], [], start, None)
        tracemalloc.start()
        size = sum(map(len, csv_pieces(rig.store, chosen)))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size, most

    (short, little), (long, much) = peak(local("2023-01-01")), peak(None)
    assert (long > 3.9 * short, much < 1.3 * little) == (True, True)


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "<r><t>x</r>", "http://localhost", "007"])
def test_users_text_stays_text_in_cells(tmp_path, text):
    site = f'{ZURICH}"{text}" = {{ kind = "tilt", location = "{text}" }}'
    rig = zurich(tmp_path, site.replace('id = "b"', 'id = "桥"'))
    put_results(rig, hourly("2024-01-01", "2024-01-02", **{text: 1}), bridge="桥")
    path, query = "/api/v1/bridges/桥/export", {"channel": text}
    found = sheets(rig.http.get(f"{path}.xlsx", params=query))
    assert {found["Readings"][0][1].strip(), found["Channels"][1][4].strip()} == {text}
    heading = table(rig.http.get(f"{path}.csv", params=query)).columns[1]
    assert heading == (f"'{text}" if text[0] in "=@" else text)


def test_what_was_sent_comes_back_and_an_empty_selection_has_its_headings(tmp_path):
    rig = Rig(tmp_path)
    assert rig.http.get(f"{API}/export.csv").text == "time,joint,deck\n"
    rig.post([row(f"2024-01-01 00:{n}0", joint=n + 0.5, deck=n) for n in range(3)])
    assert table(rig.http.get(f"{API}/export.csv"))["joint"].tolist() == [0.5, 1.5]
    found = sheets(rig.http.get(f"{API}/export.xlsx?start=9999-01-01"))
    assert found["Readings"] == [("Time (UTC)", "joint (mm)", "deck (°C)")]


def test_a_selection_that_cannot_be_made_says_why(autumn, monkeypatch):
    monkeypatch.setattr(downloads, "MOST_IN_WORKBOOK", 200)
    for query, status, cause in (
        ("xlsx", 422, "has 219 cells, and the most is 200"),
        ("csv?channel=lost", 404, 'no channel "lost"'),
        ("csv?start=2024-02-01&end=2024-01-01", 422, "end must be after start"),
        ("csv?column=score", 422, "column"),
    ):
        response = autumn.http.get(f"{API}/export.{query}")
        assert (response.status_code, cause in response.json()["message"]) == (status, True)
    assert autumn.http.get(f"{API}/export.xlsx?channel=deck").status_code == 200
