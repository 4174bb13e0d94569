"""Faults that people who run sensor pipelines meet, each from the logger's text to the alerts.

Those that concern one part only are tested with it: times in `formats`, rotated files in
`services/test_folders.py`, and expiring values in `services/test_metrics.py`.
"""

import copy

import numpy as np
import pandas as pd
import pytest

from monitor_support import day, future, make_site, of, readings, rows, trained
from services.harness import Rig, minutes_ago, row
from spanwatch import Monitor, condition
from spanwatch.formats import File, read_readings
from spanwatch.simulate import simulate

NOISE = np.random.default_rng(0).normal(0, 1, 1000)


def as_logged(frame, site):
    """The readings, after a trip through a logger's file."""
    return read_readings(File("logger.csv", frame.to_csv(na_rep="NAN").encode()), site).frame


def test_nan_and_infinity_early_in_a_record_are_accounted_for_and_a_later_step_alerts():
    site = make_site({"a": {"kind": "strain"}})
    values = np.r_[NOISE[:200], np.nan, np.inf, NOISE[200:400], NOISE[400:450] + 10]
    update = Monitor(site).process(as_logged(frame := readings(a=values), site))
    results = rows(update, "a")
    assert (results.status.iloc[200], update.counts) == ("missing", {"rejected": 1})
    assert results.value.isna().sum() == 2
    assert np.isfinite(results[["expected", "lower", "upper"]].iloc[202:]).all(axis=None)
    assert [(a.category, a.onset) for a in update.alerts] == [("structural", frame.index[402])]


@pytest.mark.parametrize("code", [np.nan, -9999, -7999, -99999, -1000000])
def test_a_thermometers_error_code_is_missing_and_the_gauges_it_predicts_stay_quiet(code):
    monitor, frame = trained(), future(days=6)
    frame.loc[day(1) : day(4), "temperature_1"] = code
    update = monitor.process(as_logged(frame, monitor.site))
    taken = update.readings.query("channel == 'temperature_1'").set_index("time").value
    assert taken[day(1) : day(4)].isna().all()
    assert [(a.category, a.channels) for a in update.alerts] == [("sensor", ("temperature_1",))]


def test_a_strain_of_28000_is_a_reading():
    site = make_site({"a": {"kind": "strain", "unit": "µε", "red": {"high": 25_000}}})
    update = Monitor(site).process(as_logged(readings(a=[-28_000, 28_000, 0]), site))
    assert update.results.value.tolist() == [-28_000, 28_000]
    assert [alert.size for alert in of(update, "limit")] == [28_000]


def test_a_late_backlog_rewinds_no_model():
    frame = future(days=4)
    backlog = frame[day(1) : day(1.24)]
    live, monitor = frame.drop(backlog.index), trained()
    monitor.process(live[: day(2)])
    undisturbed = copy.deepcopy(monitor)
    for _ in range(2):
        update = monitor.process(backlog + 0.01)
        assert (update.counts, len(update.results)) == ({"late": backlog.size}, 0)
    rest = live[day(2.01) :]
    pd.testing.assert_frame_equal(monitor.process(rest).results, undisturbed.process(rest).results)


def test_a_three_hour_hole_is_missing_steps_and_the_band_is_wider_after_it():
    bridge = simulate(responses=2, days=20, interval="10min")
    monitor, frame = Monitor(bridge.site), bridge.readings
    monitor.process(frame.iloc[:-40])
    hole, after = frame.index[-40:-22], frame.index[-22]
    unbroken = rows(copy.deepcopy(monitor).process(frame.iloc[-40:]), "joint_1")
    broken = rows(monitor.process(frame[after:]), "joint_1")
    assert broken.index.equals(unbroken.index)
    assert broken.index[broken.value.isna()].equals(hole)
    assert (broken.upper - broken.lower)[after] > 1.1 * (unbroken.upper - unbroken.lower)[after]


@pytest.mark.parametrize("stray", ["2073-01-01", "1990-01-01"])
@pytest.mark.parametrize("position", [0, 2])
def test_a_row_from_a_broken_clock_in_a_request_is_reported_and_makes_none_late(
    tmp_path, stray, position
):
    rig, sent = Rig(tmp_path), [row(minutes_ago(60 - 10 * n), joint=n, deck=5) for n in range(5)]
    receipt = rig.post([*sent[:position], row(stray, joint=9, deck=5), *sent[position:4]]).json()
    rig.post(sent[4:])
    assert "check the logger's clock" in receipt["rejected"][0]
    assert rig.store.results("b", "joint")["value"].tolist() == [0, 1, 2, 3]
    assert "late" not in rig.counts()


def test_a_reset_clock_in_a_bridges_very_first_message_does_not_block_the_rest(tmp_path):
    rig = Rig(tmp_path)
    rig.post([row("1990-01-01", joint=9, deck=5)])
    for n in range(4):
        rig.post([row(minutes_ago(60 - 10 * n), joint=n, deck=5)])
    assert rig.store.results("b", "joint")["value"].tolist() == [0, 1, 2]
    assert "leapt from 1990-01-01" in rig.store.events("b")[0].error


def test_a_reset_clock_in_the_first_row_of_a_frame_is_set_aside():
    frame = pd.concat(
        [readings(a=[9], start=pd.Timestamp("1990", tz="UTC")), readings(a=[1, 2, 3])]
    )
    update = Monitor(make_site({"a": {"kind": "strain"}}, "10min")).process(frame)
    assert (update.results.value.dropna().tolist(), update.counts) == ([1, 2], {"set_aside": 1})


def test_a_loggers_new_program_is_read_by_name_and_its_new_column_reported(tmp_path):
    rig = Rig(tmp_path)
    rig.post("time,joint,deck\n2024-01-01 00:00,1,10\n")
    receipt = rig.post("time,tilt,deck,joint\n2024-01-01 00:10,99,11,2\n").json()
    assert rig.raw()[["joint", "deck"]].to_dict("list") == {"joint": [1, 2], "deck": [10, 11]}
    assert rig.raw()["tilt"].dropna().tolist() == [99]
    assert receipt["rejected"] == [
        'Left out, as they are not in the site file: "tilt". '
        "The numbers of 1 column are kept, for channels added later."
    ]


def test_ten_thousand_unknown_names_in_a_long_table_make_one_note():
    text = "time,channel,value\n" + "".join(f"2024-01-01,c{n},1\n" for n in range(10_001))
    found = read_readings(File("a.csv", text.encode()), make_site({"c0": {"kind": "strain"}}))
    [note] = found.notes
    assert (list(found.frame), note.endswith("and 9,992 more.")) == (["c0"], True)


def test_ten_bridges_none_below_six_get_a_forecast_that_names_the_unidentified_rates():
    ratings = [8, 8, 7, 7, 6, 6]
    inspections = pd.DataFrame(
        (
            (f"bridge {number}", pd.Timestamp(2005 + 2 * visit + number % 3, 6, 1), rating)
            for number in range(10)
            for visit, rating in enumerate(ratings[number % 2 :])
        ),
        columns=["bridge", "date", "rating"],
    )
    model = condition.fit(inspections, scale="nbi")
    [note] = [note for note in model.notes if "cannot identify" in note]
    assert "6 to 5, 5 to 4" in note
    assert "8 to 7" not in note
    totals = model.forecast(years=[5]).groupby("bridge", observed=True).probability.sum()
    assert totals.tolist() == pytest.approx([1] * 10)
