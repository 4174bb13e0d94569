"""What a process holds in memory is bounded over all its bridges, and that changes no result."""

import pytest

from services.harness import PATIENCE, eventually
from services.learnt import NORTH, hours, send
from services.test_record import assert_as_replayed
from spanwatch_services.detector import checkpoints, turns
from spanwatch_services.detector.checkpoints import Checkpoints
from spanwatch_services.gateway.parsed import Parsed


@pytest.fixture
def others_revising(monkeypatch):
    monkeypatch.setattr(turns, "_began", {})
    monkeypatch.setattr("spanwatch_services.detector.change.PAUSE_SECONDS", 0)
    for number in range(turns.AT_ONCE):
        turns.begin(f"other {number}")


def work_a_while(rig):
    for _ in range(20):
        rig.service.workers["simulated"].work(wait=0)
    return rig.store.state("simulated")


@pytest.mark.parametrize("freed_by", ["one that ends", "one that takes long"])
def test_late_readings_wait_their_turn_and_current_ones_do_not(
    bridge, others_revising, freed_by, monkeypatch
):
    send(bridge, hours(0, 24).drop(columns=NORTH), 24)
    for frame in (hours(0, 24)[NORTH], hours(24, 30)):
        bridge.gateway.accept("simulated", Parsed(frame), "test")
    state = work_a_while(bridge)
    assert state.status.revising.why == "late readings"
    assert state.last_step >= hours(28, 29).index[0]

    if freed_by == "one that ends":
        turns.end("other 0")
    else:
        monkeypatch.setattr(turns, "LONGEST_SECONDS", 0)
    bridge.drain()
    assert_as_replayed(bridge, hours(0, 30))
    assert "simulated" not in turns._began


def test_the_more_bridges_wait_the_less_often_each_asks(others_revising, monkeypatch):
    monkeypatch.setattr(turns, "_waiting", set())
    waits = [turns.wait(f"bridge {number}") for number in range(200)]
    assert (waits[0], 200 / waits[-1]) == (1, turns.ASKED_A_SECOND)


def test_stopping_wakes_the_idle_workers(rig):
    rig.service.start()
    eventually(lambda: len(rig.log._grown("b")._waiters) == 2)
    assert rig.service.jobs.stop(PATIENCE)


def test_a_correction_waits_for_no_other_bridge(bridge, others_revising):
    send(bridge, hours(0, 24), 24)
    corrected = hours(0, 24, joint_1=0.01)
    path = "/api/v1/bridges/simulated/readings?replace=true"
    bridge.http.post(path, content=corrected.to_csv()).raise_for_status()
    assert work_a_while(bridge).status.revising is None
    assert_as_replayed(bridge, corrected)


@pytest.mark.parametrize("room", [0, 10**6])
def test_a_revision_sets_out_where_the_last_met_the_late_logger(bridge, monkeypatch, room):
    """Whether or not there is room in memory for the monitor as it was there."""
    monkeypatch.setattr(checkpoints, "MOST_SPARES", room)
    latest, starts = Checkpoints.latest, []

    def watched(self, site, start):
        assert not (self.spare and room == 0)
        track = latest(self, site, start)
        starts.append(track.until)
        return track

    monkeypatch.setattr(Checkpoints, "latest", watched)
    for first in (0, 200, 400):
        send(bridge, hours(first, first + 200).drop(columns=NORTH), 200)
        send(bridge, hours(first, first + 200)[NORTH], 200)
    assert starts[1:] == [hours(last, last + 1).index[0].value for last in (199, 399)]
    assert_as_replayed(bridge, hours(0, 600))
