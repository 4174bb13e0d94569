"""Time the analyses, and check the bands of `forecast` and `fill` against readings held back.

    uv run python benchmarks/analyses.py speed
    uv run python benchmarks/analyses.py forecast|fill --records FOLDER

FOLDER holds a folder for each real record, with a readings.csv, a site.toml and a case.toml whose
`start` and `end` bound a stretch in which the structure was sound.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterator
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
import pandas as pd

from spanwatch import InputError, Site, analyses, load_site
from spanwatch.analyses.exploration import MAX_CHANNELS
from spanwatch.analyses.scenarios import HOURS_AFTER, HOURS_BEFORE, main_thermometer
from spanwatch.analyses.screening import screen
from spanwatch.formats import read_readings
from spanwatch.simulate import simulate

COMMANDS = ("explore", "tune", "compare", "fill", "forecast --temperature 42")
SIZES = {
    "180 channels, 1 year at 10 min": {"responses": 150, "thermometers": 29, "days": 365},
    "13 channels, 10 years at 10 min": {"days": 3650},
    "1,800 channels, 10 days at 1 h": {
        "responses": 1500,
        "thermometers": 299,
        "days": 10,
        "interval": "1h",
    },
}


def speed(commands: list[str]) -> None:
    """Each command as a user runs it, on simulated files in which every channel has an outage."""
    for label, size in SIZES.items():
        readings, rng = simulate(**size).readings, np.random.default_rng(0)
        (rows, channels), outage = readings.shape, min(432, len(readings) // 20)
        for column, start in enumerate(rng.integers(rows - outage - 68, size=channels)):
            readings.iloc[start : start + outage, column] = np.nan
        with tempfile.TemporaryDirectory() as folder:
            readings.to_parquet(f"{folder}/readings.parquet")
            for command in commands:
                if command == "explore" and channels > MAX_CHANNELS:
                    continue
                program = [Path(sys.executable).with_name("spanwatch"), *command.split()]
                start, quiet = time.perf_counter(), subprocess.DEVNULL
                arguments = [*program, "readings.parquet", "--out", "out"]
                child = subprocess.Popen(arguments, cwd=folder, stderr=quiet)
                _, status, used = os.wait4(child.pid, 0)
                assert status == 0, f"{command} failed"
                print(
                    f"{label}: {command}: {used.ru_utime + used.ru_stime:.0f} s of CPU "
                    f"({time.perf_counter() - start:.0f} s in all), "
                    f"at most {used.ru_maxrss / 1024:.0f} MB",  # a child inherits our own peak
                    flush=True,
                )


def records(folder: Path) -> Iterator[tuple[str, Site, pd.DataFrame]]:
    for case_file in sorted(folder.glob("*/case.toml")):
        case, site = tomllib.loads(case_file.read_text()), load_site(case_file.parent / "site.toml")
        frame = read_readings(case_file.parent / "readings.csv", site).frame
        yield case_file.parent.name, site, frame[case["start"] : case["end"]]


def hot_spells(site: Site, frame: pd.DataFrame) -> Iterator[dict[str, object]]:
    """Forecast the hottest day after each of six cuts, from the readings before the cut.

    Each is repeated with the responses hidden on all days within 5 °C and 10 °C of that peak.
    """
    truth = screen(site, frame)
    thermometer = main_thermometer(truth)
    heat = pd.Series(truth.celsius(thermometer), truth.times)
    responses = [name for name in truth.usable() if site.channels[name].is_response]
    daily = site.bridge.interval <= pd.Timedelta(hours=6)
    before, after = (pd.Timedelta(hours=daily * hours) for hours in (HOURS_BEFORE, HOURS_AFTER))
    for share in np.linspace(0.3, 0.85, 6):
        cut = truth.times[int(share * len(heat))]
        peak = heat[cut + before : cut + pd.Timedelta(days=365)].idxmax()
        day = (peak - before <= truth.times) & (truth.times <= peak + after)
        for margin in (0, 5, 10):
            past = frame[: cut - pd.Timedelta(seconds=1)].copy()
            if margin:
                hot = past[thermometer].groupby(past.index.date).transform("max")
                past.loc[hot > heat[peak] - margin, responses] = np.nan
            asked = {"thermometer": thermometer}
            weather = heat[peak - 5 * (before + after) - 2 * site.bridge.interval : peak + after]
            for way, given in (("peak", {"temperature": heat[peak]}), ("weather", {})):
                given = given or {"weather": weather.dropna().to_frame(thermometer)}
                try:
                    result = analyses.forecast(site, past, **asked, **given)
                except InputError:  # nothing is left to learn from
                    continue
                for row in result.summary.dropna().itertuples():
                    within = (
                        day if way == "peak" else truth.times.isin(result.paths[row.channel].index)
                    )
                    actual = pd.Series(truth.series(row.channel)[within]).dropna()
                    if len(actual) >= 0.4 * within.sum():
                        yield from _verdicts(row, actual, way)


def _verdicts(row, actual: pd.Series, way: str) -> Iterator[dict[str, object]]:
    """A limit at either end of an extreme's band is given a 2.5% chance; at its middle, 50%."""
    for extreme, value, sign in (("highest", actual.max(), 1), ("lowest", actual.min(), -1)):
        middle, lower, upper = (getattr(row, extreme + end) for end in ("", "_lower", "_upper"))
        yield {
            "way": way,
            "beyond": getattr(row, "degrees_beyond", np.nan),
            "inside": lower <= value <= upper,
            "passed_2.5%": value > upper if sign > 0 else value < lower,
            "passed_50%": sign * value > sign * middle,
            "error/half_width": abs(value - middle) / (upper - lower) * 2,
        }


def traffic_weeks(site: Site, frame: pd.DataFrame) -> Iterator[dict[str, object]]:
    """Forecast the week after each of 40 cuts."""
    for cut in frame.index[np.linspace(0.05 * len(frame), len(frame) - 200, 40).astype(int)]:
        result = analyses.forecast(site, frame[frame.index < cut])
        for row in result.summary.itertuples():
            path = result.paths[row.channel].join(frame[row.channel].rename("actual")).dropna()
            if len(path) > 100:
                steps = path["actual"].between(path["lower"], path["upper"]).mean()
                for verdict in _verdicts(row, path["actual"], "traffic"):
                    yield verdict | {"steps_inside": steps}


def check_forecast(folder: Path) -> None:
    cases = pd.DataFrame(
        {"record": name} | case
        for name, site, frame in records(folder)
        for case in (hot_spells if site.indices("temperature") else traffic_weeks)(site, frame)
    )
    cases["beyond"] = pd.cut(cases["beyond"], [-1, 0, 5, 10, 100])
    for key in ("way", "record", "beyond"):
        groups = cases.groupby(key, observed=True)
        means = groups.mean(numeric_only=True).assign(cases=groups.size())
        print(means.round(3).to_string(), "\n")


def hidden_stretches(site: Site, frame: pd.DataFrame) -> Iterator[dict[str, object]]:
    """Hide eight stretches of each length: in one channel at a time, and in all at once."""
    truth, rng = screen(site, frame), np.random.default_rng(0)
    values = pd.DataFrame(truth.values, truth.times, site.names)[truth.usable()]
    for steps in (1, 12, 72):
        for whole_logger in (False, True):
            holed, starts = frame.copy(), rng.integers(len(values) - steps - 1, size=8)
            for name in values:
                for start in starts if whole_logger else rng.integers(len(values) - 80, size=8):
                    times = values.index[[start, start + steps]]
                    holed.loc[(times[0] <= holed.index) & (holed.index < times[1]), name] = np.nan
            line = holed.resample(site.bridge.interval).mean().interpolate(limit_direction="both")
            for name, fills in analyses.fill(site, holed).fills.groupby("channel"):
                fills = fills.set_index("time").assign(actual=values.get(name), line=line[name])
                if len(fills := fills.dropna(subset="actual")) >= 4:
                    ours, peer = (
                        (fills[c] - fills["actual"]).abs().mean() for c in ("value", "line")
                    )
                    yield {
                        "steps": steps,
                        "whole_logger": whole_logger,
                        "inside": fills["actual"].between(fills["lower"], fills["upper"]).mean(),
                        "straight_line/ours": np.log(peer / ours) if peer and ours else np.nan,
                    }


def check_fill(folder: Path) -> None:
    cases = pd.DataFrame(
        {"record": name} | case
        for name, site, frame in records(folder)
        for case in hidden_stretches(site, frame)
    )
    for keys in (["record"], ["whole_logger", "steps"], lambda row: "all"):
        means = cases.groupby(keys)[["inside", "straight_line/ours"]].mean()
        means["straight_line/ours"] = np.exp(means["straight_line/ours"])
        print(means.round(3), "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "forecast", "fill"])
    parser.add_argument("--records", type=Path)
    parser.add_argument("--command", action="append", help="time only this command")
    arguments = parser.parse_args()
    if arguments.what == "speed":
        speed(arguments.command or list(COMMANDS))
    elif not arguments.records:
        parser.error("this check needs --records")
    else:
        {"forecast": check_forecast, "fill": check_fill}[arguments.what](arguments.records)


if __name__ == "__main__":
    main()
