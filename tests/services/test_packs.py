"""Results come back bit for bit, however they were packed and revised."""

import sqlite3
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from spanwatch.common.grid import DAY, FOREVER, NEVER
from spanwatch_services.runtime.outputs import STEP, Output, Status, Steps
from spanwatch_services.store import Store, packs, series
from spanwatch_services.store.packing import FIELDS, KEPT, pack, unpack

HOUR, CHANNELS = DAY // 24, ("joint", "strain", "deck")
MEASURED = ("time", "status", "value", "expected", "minimum", "maximum", "score", "movement")


@pytest.fixture
def db(tmp_path):
    with Store(tmp_path / "store.db").database.writing() as connection:
        yield connection


def steps_at(times, rng, channels=CHANNELS):
    grid = np.zeros((len(times), len(channels)), STEP)
    grid["time"], grid["status"] = np.array(times)[:, None], rng.random(grid.shape) < 0.05
    for name in MEASURED[2:]:
        grid[name] = rng.normal(size=grid.shape).astype(KEPT[name])
    return Steps(channels=channels, records=grid.tobytes())


def count(db, table):
    return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


@pytest.mark.parametrize("length", [1, 2, 3000])
@pytest.mark.parametrize("filling", ["any bits", "zeros", "extremes"])
def test_every_bit_survives_packing(length, filling):
    rng = np.random.default_rng(length)
    records = np.frombuffer(rng.bytes(length * KEPT.itemsize), KEPT).copy()
    if filling == "zeros":
        records = np.zeros(length, KEPT)
    elif filling == "extremes":
        for name in FIELDS[2:]:
            records[name] = rng.choice(
                [np.nan, -np.nan, np.inf, -np.inf, -0.0, 1e-40, 3e38], length
            )
    unpack(pack(records), back := np.empty(length, KEPT))
    assert back.tobytes() == records.tobytes()


def test_results_of_full_precision_take_under_half_the_room():
    rng, records = np.random.default_rng(0), np.zeros(2160, KEPT)
    records["time"] = 1_700_000_000 * 10**9 + np.arange(2160) * HOUR
    records["value"] = 20 + rng.normal(0, 0.1, 2160).cumsum()
    records["minimum"] = records["maximum"] = records["value"]
    records["expected"] = np.nan  # as for a thermometer
    assert sum(map(len, pack(records).values())) < 7 * len(records)
    records["expected"] = records["value"] + rng.normal(0, 0.05, 2160)
    for name in ("half_width", "score", "movement"):
        records[name] = 1 + rng.normal(0, 0.002, 2160).cumsum()
    assert sum(map(len, pack(records).values())) < 20 * len(records)


@pytest.mark.parametrize("seed", range(4))
def test_any_revisions_of_packed_results_read_back_and_add_up(db, seed, monkeypatch):
    monkeypatch.setattr(packs, "FULL_STEPS", 60)
    rng, truth = np.random.default_rng(seed), {name: {} for name in CHANNELS}
    origin = end = -20 * DAY  # across 1970
    most_packs = 0
    for _ in range(120):
        if end == origin or rng.random() < 0.6:
            start, stop, channels = end, end + int(rng.integers(1, 60)) * HOUR, CHANNELS
            series.add(db, "b", steps := steps_at(range(start, stop, HOUR), rng))
            end = stop
        else:
            start = origin + int(rng.integers((end - origin) // HOUR)) * HOUR
            stop, channels = (
                min(start + int(rng.integers(1, 200)) * HOUR, end),
                CHANNELS[seed % 2 :],
            )
            steps = steps_at(range(start, stop, HOUR), rng, channels) if rng.integers(4) else None
            series.replace(db, "b", (start, stop), steps, channels)
        for place, name in enumerate(channels):
            truth[name] = {t: step for t, step in truth[name].items() if not start <= t < stop}
            for step in steps.grid[:, place][list(MEASURED)].tolist() if steps else ():
                truth[name][step[0]] = step
        most_packs = max(most_packs, count(db, "packs"))

        since, until = sorted(rng.integers(origin - DAY, end + DAY, 2).tolist())
        totals = series.summarise(db, "b", list(CHANNELS), since, until)
        for name, found in zip(CHANNELS, series.read(db, "b", CHANNELS, since, until), strict=True):
            expected = [step for t, step in sorted(truth[name].items()) if since <= t < until]
            assert found[list(MEASURED)].tolist() == expected
            assert totals.loc[name, "steps"] == len(expected)
    assert most_packs > 30


def test_a_revision_that_fails_after_opening_packs_changes_no_result(tmp_path, monkeypatch):
    store, rng = Store(tmp_path / "store.db"), np.random.default_rng(0)
    head, span = {"bridge": "b", "received": 0, "status": Status()}, (241 * HOUR, 250 * HOUR)
    first = steps_at(range(0, 200 * DAY, HOUR), rng)
    store.apply(Output(**head, offset=1, steps=first, span=(0, 200 * DAY)))
    revised = Output(**head, offset=2, steps=steps_at(range(*span, HOUR), rng), span=span)
    with monkeypatch.context() as patch:
        patch.setattr("spanwatch_services.store.news.put", Mock(side_effect=MemoryError))
        with pytest.raises(MemoryError):
            store.apply(revised)
    assert store.database.rows("SELECT count(*) FROM packs") == [(len(CHANNELS),)]
    expected = first.grid["value"][:, 2].copy()
    np.testing.assert_array_equal(store.results("b", "deck")["value"], expected)
    store.apply(revised)
    expected[241:250] = revised.steps.grid["value"][:, 2]
    np.testing.assert_array_equal(store.results("b", "deck")["value"], expected)


def test_a_reader_gets_only_the_fields_that_it_asks_for(db):
    steps = steps_at(range(0, 200 * DAY, HOUR), np.random.default_rng(0))
    series.add(db, "b", steps)
    assert count(db, "packs") == 2 * len(CHANNELS)
    [records] = series.read(db, "b", ["deck"], NEVER, FOREVER, ["expected"])
    assert records.dtype.names == ("expected",)
    np.testing.assert_array_equal(records["expected"], steps.grid["expected"][:, 2])


def test_sparse_results_are_packed_many_days_together(db):
    rng = np.random.default_rng(0)
    for week in range(300):
        series.add(db, "b", steps_at([week * 7 * DAY], rng))
    assert count(db, "packs") == 2 * len(CHANNELS)


def test_chunks_of_an_earlier_version_are_packed_a_few_at_a_time(tmp_path, monkeypatch):
    path, rng = Path(tmp_path / "store.db"), np.random.default_rng(0)
    with monkeypatch.context() as patch, Store(path).database.writing() as db:
        patch.setattr(packs, "keep_up", lambda *_: None)
        series.add(db, "b", steps_at(range(0, 1000 * DAY, HOUR), rng))
        before = [each.tobytes() for each in series.read(db, "b", CHANNELS, 0, 1000 * DAY)]
    with sqlite3.connect(path) as db:
        db.executescript("DROP TABLE packs; PRAGMA user_version = 5")

    with Store(path).database.writing() as db:
        assert count(db, "packs") == 0
        for hour in range(24):
            series.add(db, "b", steps_at([1000 * DAY + hour * HOUR], rng))
            assert count(db, "packs") <= 4 * (hour + 1)
        assert count(db, "packs") == 11 * len(CHANNELS)
        assert [each.tobytes() for each in series.read(db, "b", CHANNELS, 0, 1000 * DAY)] == before
