"""Changes that the first release had found, under today's model. See `make_episodes.py`."""

from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

from spanwatch import Monitor
from spanwatch.commands import Undo

OPEN = ["step", "drift", "seizure"]


def upgraded(name, edit=bytes):
    """The monitor, its later readings, and what the joint would have read had it been healthy."""
    with ZipFile(Path(__file__).with_name("episodes.zip")) as samples:
        monitor = Monitor.restore(edit(samples.read(f"{name}/monitor.npz")))
        later = pd.read_csv(samples.open(f"{name}/later.csv"), index_col=0, parse_dates=True)
    return Monitor.restore(monitor.snapshot()), later, later.pop("healthy")


def told(monitor):
    return {a.id: (a.severity, a.reports) for a in monitor.ledger.alerts.values()}


def expected(update):
    return update.results.query("channel == 'joint_1'").set_index("time")["expected"]


@pytest.mark.parametrize("name", [*OPEN, "rebaselined"])
def test_every_channel_is_watched_from_the_first_step_and_no_one_is_told_anything(name):
    monitor, later, _ = upgraded(name)
    before, results = told(monitor), monitor.process(later).results
    assert told(monitor) == before
    assert "learning" not in set(results["status"])
    assert results["score"][:2].notna().all()


@pytest.mark.parametrize("name", OPEN)
def test_the_healthy_bridge_is_still_expected(name):
    monitor, later, healthy = upgraded(name)
    error = (expected(monitor.process(later)) - healthy).abs().mean()
    assert error < 0.25 * (later["joint_1"] - healthy).abs().mean()


@pytest.mark.parametrize("name", OPEN)
def test_an_alert_clears_when_its_channel_returns(name):
    monitor, later, healthy = upgraded(name)
    assert monitor.open_alerts
    known = set(monitor.ledger.alerts)
    if name == "seizure":  # it comes free where it should be, so it leaves no step
        free = (later["joint_1"] - healthy)[:240].abs().idxmin()
        healthy[:free] = later["joint_1"][:free]
    monitor.process(later.assign(joint_1=healthy))
    assert (monitor.open_alerts, set(monitor.ledger.alerts)) == ([], known)


def as_warnings(snapshot):
    arrays, changed = dict(np.load(BytesIO(snapshot))), BytesIO()
    text = arrays["state"].tobytes().replace(b'"critical"', b'"warning"')
    np.savez(changed, **arrays | {"state": np.frombuffer(text, np.uint8)})
    return changed.getvalue()


def test_a_warning_that_today_would_be_critical_pages_no_one_until_it_grows():
    monitor, later, _ = upgraded("rebaselined", as_warnings)
    monitor.command(Undo(command="accepted"))
    monitor.process(later[:300])
    assert [(each.severity, each.stage) for each in monitor.open_alerts] == [("warning", 0)]
    monitor.process(
        later[300:].assign(joint_1=later["joint_1"] + 0.03 * (np.arange(len(later)) - 300))
    )
    assert "critical" in [each.severity for each in monitor.open_alerts]


def test_a_rebaseline_stands_until_it_is_undone():
    monitor, later, healthy = upgraded("rebaselined")
    assert (expected(monitor.process(later[:48])) - healthy).mean() == pytest.approx(5, abs=0.2)
    [alert] = monitor.command(Undo(command="accepted")).alerts
    update = monitor.process(later[48:])
    assert (expected(update) - healthy).mean() == pytest.approx(0, abs=0.2)
    assert [(each.id, each.stage) for each in monitor.open_alerts] == [(alert.id, 0)]
