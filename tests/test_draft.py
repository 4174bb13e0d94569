import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanwatch.formats import File, Readings, ReadOptions, read_readings
from spanwatch.simulate import simulate
from spanwatch.site.draft import draft_site
from spanwatch.site.file import load_site
from spanwatch.site.schema import RESPONSES


def readings_of(name, unit="", level=10, step="10min"):
    index = pd.date_range("2024-01-01", periods=20, freq=step, tz="UTC")
    frame = pd.DataFrame({name: level + np.sin(np.arange(20))}, index)
    return Readings(frame, {name: unit} if unit else {}, [])


@pytest.mark.parametrize(
    ("name", "unit", "level", "kind"),
    [
        ("AirTC_Avg", "Deg C", 10, "temperature"),
        ("joint_temp", "", 10, "temperature"),
        ("strain_3", "°C", 10, "temperature"),
        ("T3", "", 10, "temperature"),
        ("T3", "", 900, "other"),
        ("T3", "kN", 10, "force"),
        ("crack_2", "mm", 1, "crack"),
        ("P7_mm", "", 1, "displacement"),
        ("Diagonal_3", "", 10, "other"),
        ("diag_brace_1", "", 10, "other"),
        ("Batter_pile_2", "", 10, "other"),
        ("battery_pier_tilt", "", 1, "tilt"),
        ("tilt_pier_battery", "", 3, "health"),
        ("BattV_pier1", "", 12, "health"),
        ("Solar_panel_V", "", 12, "health"),
        ("Rainbow_arch_1", "", 10, "other"),
        ("River span sag", "", 10, "displacement"),
        ("thermal_expansion", "", 10, "displacement"),
        ("wind_tie_2", "", 10, "other"),
        ("WS1", "", -30, "other"),
        ("RH", "", 400, "other"),
        ("P7", "µm/m", 1, "strain"),
        ("BattV", "Volts", 12, "health"),
        ("f2", "", 4, "frequency"),
        ("drain", "", 4, "other"),
    ],
)
def test_kinds_are_guessed_from_names_units_and_values(name, unit, level, kind):
    assert draft_site(readings_of(name, unit, level), "b").site.channels[name].kind == kind


@pytest.mark.parametrize(
    ("step", "interval"), [("100ms", "10min"), ("1min", "1min"), ("3590s", "1h"), ("7D", "7D")]
)
def test_the_interval_follows_the_cadence(step, interval):
    assert f'interval = "{interval}"' in draft_site(readings_of("x", step=step), "b").toml


def test_the_simulated_bridge_is_recognised_and_the_guesses_are_told():
    bridge = simulate(responses=4, thermometers=1, days=1)
    draft = draft_site(Readings(bridge.readings, {}, []), "Old Bridge")
    assert draft.site.bridge.id == "old-bridge"
    assert [channel.kind for channel in draft.site.channels.values()] == [
        *("temperature", "traffic", "displacement", "strain", "tilt", "crack")
    ]
    assert 'Taken as displacement, by name: "joint_1".' in draft.guesses


def test_the_zone_and_date_order_that_the_user_gave_are_kept():
    bridge = draft_site(readings_of("x"), "b", ReadOptions("+01:00", "day-first")).site.bridge
    assert (bridge.timezone, bridge.date_order) == ("+01:00", "day-first")


@given(st.text(min_size=1) | st.text("\"'\\\n\x7f.=[]#😀", min_size=1), st.text())
def test_any_name_gives_a_valid_site_file(channel, name):
    site = draft_site(readings_of(channel, unit=channel), name).site
    assert (list(site.channels), site.bridge.name) == ([channel], name)


def kinds_of(frame, **units):
    site = draft_site(Readings(frame, units, []), "b").site
    return {name: channel.kind for name, channel in site.channels.items()}


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("RH_bearing", "displacement"),
        ("river_pier_tilt", "tilt"),
        ("tilt_river", "tilt"),
        ("strain_temp_comp", "strain"),
        ("TempCorrectedStrain", "strain"),
        ("TC_strain", "strain"),
        ("strain_TC", "strain"),
        ("wind_brace_strain", "strain"),
        ("truck_lane_strain", "strain"),
        ("temp_joint", "displacement"),
        ("wind_brace_2", "other"),
        ("TC_girder", "other"),
        ("river_pier_3", "other"),
        ("主梁挠度", "displacement"),
    ],
)
def test_a_response_is_never_drafted_as_a_driver(name, kind):
    assert kinds_of(readings_of(name).frame) == {name: kind}


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("crack_1_T", "temperature"),
        ("girder_temp_Avg", "temperature"),
        ("bearing_humidity", "humidity"),
        ("pier_wind_speed", "wind"),
        ("tilt_battery", "health"),
        ("箱内温度", "temperature"),
    ],
)
def test_a_driver_may_be_named_after_its_place(name, kind):
    assert kinds_of(readings_of(name).frame) == {name: kind}


def test_counters_and_calendar_columns_are_not_watched():
    rows = (
        f"2024-05-20 1{n}:00,{70 + n},{5 + n},{n * 60},2024,5,20,1{n},{n}.5\n" for n in range(6)
    )
    text = "time,RECNBR,entry_id,ticks,Year,Month,Day,Hour,joint\n" + "".join(rows)
    assert kinds_of(read_readings(File("a", text.encode())).frame) == {
        **{"ticks": "health", "joint": "displacement"}
    }


def test_thermometers_twins_wires_and_sunshine_are_told_by_their_values():
    index = pd.date_range("2024-05-01", periods=1440, freq="10min", tz="UTC")
    noise = np.random.default_rng(0).normal(0, 0.1, (4, len(index)))
    day = np.sin(2 * np.pi * (index.hour + index.minute / 60 - 9).to_numpy() / 24)
    heat, joint = 18 + 6 * day, 18 - 4 * day + noise[0]
    columns = {
        "air_temp": heat + noise[1],
        "ch2": heat + 0.5 + noise[2],
        "ch3": 20 + 1.5 * day + noise[3],  # follows the heat, but on a scale of its own
        "joint_raw": np.where(np.arange(1440) < 50, joint + 500, joint),
        "joint": 2 * joint,
        "P1_strain": 30 * day + noise[1],
        "P1_freq": 900 + day + noise[2],
        "P2_freq": 1200 + day + noise[3],
        "ch9": np.maximum(700 * np.roll(day, -18), 0),
    }
    assert list(kinds_of(pd.DataFrame(columns, index)).values()) == [
        *("temperature", "temperature", "other", "health", "displacement"),
        *("strain", "health", "other", "solar"),
    ]


@pytest.mark.parametrize(("name", "unit"), [("WindDir", ""), ("wind", "deg"), ("vane", "")])
def test_a_direction_gets_a_circular_mean(name, unit):
    readings = readings_of(name, unit)
    readings.frame[name] = [355.0, 5.0] * 10
    assert draft_site(readings, "b").site.channels[name].aggregate == "direction"


def test_the_draft_keeps_what_a_shorter_file_would_not_show():
    head = "Date;HHMM;Pfeiler;tilt\n"
    rows = "".join(f"{day}/05/24;930;{name};0,5\n" for day in (12, 13) for name in ("east", "west"))
    draft = draft_site(read_readings(File("a", (head + rows).encode())), "b")
    assert draft.toml.partition("layout]")[2].splitlines()[1:] == [
        *('separator = ";"', 'time_columns = ["Date", "HHMM"]', 'time_format = "date hhmm"'),
        *('date_order = "day-first"', 'id_columns = ["Pfeiler"]', 'decimal = "comma"'),
    ]
    later = read_readings(File("b", f"{head}01/06/24;10;west;1,250\n".encode()), draft.site)
    assert later.frame.to_dict() == {"west_tilt": {pd.Timestamp("2024-06-01 00:10Z"): 1.25}}


def test_a_real_platform_export_needs_no_edit(shared):
    readings = read_readings(shared / "formats/loggers/nansha-platform.csv")
    found = {(name.rpartition("_")[2], kind) for name, kind in kinds_of(readings.frame).items()}
    assert found == {
        *(("temperature", "temperature"), ("humidity", "humidity"), ("strain", "strain")),
        *(("xAxisAngle", "tilt"), ("yAxisAngle", "tilt"), ("frequency", "health")),
        *(("measureDisplacement", "displacement"), ("beamPierRelativeDisplacement", "health")),
    }


@pytest.mark.parametrize("record", ["nibelungen", "incheon", "la-tuque", "z24", "nansha-lanhe"])
def test_real_records_get_their_drivers_and_watch_their_responses(shared, record):
    folder = shared / "records" / record
    drafted = kinds_of(read_readings(folder / "readings.csv").frame)
    for name, channel in load_site(folder / "site.toml").channels.items():
        assert drafted[name] in (RESPONSES if channel.is_response else [channel.kind]), name


def test_a_drafted_site_keeps_a_year_first_order():
    file, options = (
        File("a.csv", b"time,joint\n25/06/11 09:30,3.5\n"),
        ReadOptions("UTC", "year-first"),
    )
    site = draft_site(read_readings(file, options=options), "b", options).site
    frame = read_readings(file, site).frame
    assert frame["joint"].to_dict() == {pd.Timestamp("2025-06-11T09:30Z"): 3.5}
