"""One record, however it is cut, shuffled, repeated and interrupted, comes to one end."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from services.harness import Rig
from spanwatch import Monitor, Site
from spanwatch.common.grid import Grid
from spanwatch.monitor.align.table import Table
from spanwatch.simulate import Step, simulate
from spanwatch_services.gateway.parsed import Parsed
from spanwatch_services.record.record import Record
from spanwatch_services.record.thinning import thinned

FACTS = ("type", "severity", "channels", "onset", "raised", "cleared", "size")


@cache
def replayed():
    faults = [Step("joint_1", "2024-01-12", 8), Step("joint_1", "2024-01-16", -8)]
    made = simulate(3, 2, 24, "1h", seed=3, faults=[*faults, Step("tilt_1", "2024-01-20", 0.3)])
    return made.site, made.readings, Monitor(made.site).process(made.readings)


def structural(alerts):
    kept = (a for a in alerts if a.category == "structural" and a.resolution != "withdrawn")
    return sorted((tuple(getattr(alert, name) for name in FACTS) for alert in kept), key=str)


@st.composite
def deliveries(draw):
    """Parts of the record, each with what happens after it."""
    frame, parts = replayed()[1], []
    names = draw(st.permutations(list(frame)))
    for group in np.split(names, sorted(draw(st.sets(st.integers(1, len(names) - 1), max_size=2)))):
        cuts = sorted(draw(st.sets(st.integers(1, len(frame) - 1), max_size=3)))
        parts += [(list(group), a, b) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    again = [
        (group, start + 1, None)
        for group, start, _ in draw(st.lists(st.sampled_from(parts), max_size=2))
    ]
    after = st.sampled_from(["nothing", "judged", "crash in a revision", "crash", "restart"])
    return [(part, draw(after)) for part in draw(st.permutations(parts + again))]


@settings(max_examples=8, deadline=None)
@given(deliveries())
def test_it_ends_with_the_results_and_structural_alerts_of_a_replay(sent):
    site, frame, update = replayed()
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr("spanwatch_services.detector.change.PAUSE_SECONDS", 0)
        patch.setattr("spanwatch_services.record.record.PAGE_CELLS", 1000)
        rig = Rig(Path(folder), [site])
        for (names, start, stop), then in sent:
            rig.gateway.accept("simulated", Parsed(frame[names][start:stop]), "test")
            worker = rig.service.workers["simulated"]
            for _ in range(3 * (then in ("crash in a revision", "restart"))):
                worker.work(wait=0)
            if then in ("judged", "crash"):
                rig.drain()
            if then == "restart":
                worker.save()
            if then not in ("nothing", "judged"):
                rig.service.close()
                rig = Rig(Path(folder), [site])
        rig.drain()
        for name, expected in update.results.groupby("channel"):
            stored = rig.store.results("simulated", name)
            for column in ("time", "value", "expected", "score", "movement", "status"):
                np.testing.assert_array_equal(stored[column], expected[column])
        assert structural(rig.store.alerts()) == structural(update.alerts) != []
        rig.service.close()


blocks = st.tuples(st.sampled_from("abc"), st.sets(st.integers(0, 30), min_size=1), st.booleans())


@settings(max_examples=60, deadline=None)
@given(st.lists(st.tuples(blocks, st.booleans()), max_size=12), st.integers(2, 40))
def test_the_first_value_stands_until_it_is_corrected(sent, cells):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr("spanwatch_services.record.record.PAGE_CELLS", cells)
        record, expected = Record(folder), {}
        for number, ((name, times, replaces), is_saved) in enumerate(sent, 1):
            table = Table(np.array(sorted(times)), (name,), np.full((len(times), 1), float(number)))
            counts = record.add(table, 0, str(number) if replaces else None).counts
            assert counts.total() == sum((time, name) in expected for time in times)
            given = {(time, name): number for time in times}
            expected, record.head.offset = (
                expected | given if replaces else given | expected,
                number,
            )
            if is_saved:
                record.save()
                record = Record(folder)
        stored = {
            (table.instants[row], table.names[column]): table.values[row, column]
            for table in record.tables()
            for row, column in np.argwhere(~np.isnan(table.values))
        }
        assert stored == expected


@settings(max_examples=25, deadline=None)
@given(
    st.lists(st.sampled_from([np.nan, -9999, 0.5]) | st.floats(-50, 50), min_size=1, max_size=40),
    st.sampled_from(["mean", "rms", "peak", "range", "direction"]),
)
def test_thinned_readings_give_the_same_steps_under_any_calibration(readings, aggregate):
    def site(**keys):
        channels = {"gauge": {"kind": "other", "aggregate": aggregate, **keys}}
        return Site.model_validate({"bridge": {"id": "b"}, "channels": channels})

    table = Table(np.arange(len(readings)) * 40 * 10**9, ("gauge",), np.array(readings)[:, None])
    thin, edited = thinned(table, site(), Grid(600 * 10**9)), site(scale=-2, offset=3)
    whole, summed = (Monitor(edited).judge(each, 1800 * 10**9).readings for each in (table, thin))
    pd.testing.assert_frame_equal(
        whole.drop(columns="status"), summed.drop(columns="status"), atol=1e-6
    )
