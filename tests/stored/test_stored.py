"""What an earlier version wrote is opened whole, and work goes on from it. See `make.py`."""

import copy
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from services.harness import Rig
from spanwatch import Monitor
from spanwatch_services.gateway.folders import FolderWatcher
from spanwatch_services.gateway.published import parse_published
from spanwatch_services.recorder.spool import Spool
from spanwatch_services.runtime.config import Folder
from spanwatch_services.runtime.kafka.dead_letters import DeadLetter
from spanwatch_services.runtime.log import entries
from spanwatch_services.runtime.messages import decode, unpack
from spanwatch_services.runtime.outputs import Output
from spanwatch_services.runtime.snapshots import Snapshots
from spanwatch_services.runtime.sqlite_log import SqliteLog
from spanwatch_services.store import Store
from spanwatch_services.web.access import Access
from stored.support import cut_to

HERE = Path(__file__).parent
FACTS = json.loads((HERE / "facts.json").read_text())
KINDS = [kind for kind in FACTS["messages"] if kind != "output"]


@pytest.fixture
def data(tmp_path, monkeypatch):
    shutil.unpack_archive(HERE / "service.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "data"


def message(kind):
    return decode((HERE / f"{kind}.bin").read_bytes())


def test_the_store_and_the_log_open_whole(data):
    store, log = Store(data / "store.db"), SqliteLog(data / "log.db")
    assert [entry.message.kind for entry in entries(log, "simulated")] == FACTS["log"]
    assert cut_to(store.alerts(), FACTS["alerts"]) == FACTS["alerts"]
    assert store.alert(FACTS["alert"]).offset is None
    assert cut_to(store.events("simulated"), FACTS["events"]) == FACTS["events"]
    assert [rejected.content for _, rejected in store.rejects("simulated")] == ["this is no table"]
    assert store.outbox.waiting("pager")[0].alert == FACTS["alert"]
    stored, found = pd.read_csv("results.csv"), store.results("simulated", "joint_1")
    assert found["time"].astype(str).tolist() == stored.pop("time").tolist()
    assert found["status"].tolist() == stored.pop("status").tolist()
    np.testing.assert_allclose(found[stored.columns], stored, rtol=1e-6)


def test_logins_and_tokens_still_work(data):
    access = Access(data / "access.json")
    for version in (1, 2):  # the first change writes the present version
        assert json.loads(access.path.read_text())["version"] == version
        session = access.log_in("Operator", FACTS["password"], "here")
        assert access.operator(session) == ("Operator", "operate")
        assert access.token(FACTS["token"])[1].role == "operate"
        access.add_token(f"logger {version}", "send")


def test_what_waited_for_influxdb_is_delivered(data):
    outputs = []
    Spool(data / "recorder.db", SimpleNamespace(record=outputs.extend)).drain()
    times = np.unique(np.concatenate([o.steps.grid["time"][:, 0] for o in outputs if o.steps]))
    assert len(times) == len(pd.read_csv("results.csv"))
    assert FACTS["alert"] in [alert.id for output in outputs for alert in output.alerts]


def test_the_service_goes_on_from_the_snapshot_and_the_watched_file(data):
    assert (
        Snapshots(data / "snapshots" / "simulated", Monitor.restore).newest().offset
        == FACTS["snapshot"]
    )
    rig = Rig(data, [Path("site.toml").read_text("utf-8")])
    rig.http.headers["Authorization"] = f"Bearer {FACTS['token']}"
    shutil.copyfile("readings.csv", "logger/readings.csv")
    folder = Folder.model_construct(path=Path("logger"), bridge="simulated")
    FolderWatcher(folder, rig.gateway, rig.folder.progress("0")).poll()
    rig.drain()

    readings, results = pd.read_csv("readings.csv"), rig.store.results("simulated", "strain_1")
    np.testing.assert_allclose(results["value"], readings["strain_1"][:-1])
    assert rig.counts("simulated")["readings"] == readings.iloc[:, 1:].size  # none came twice
    latest = results.iloc[-96:]
    assert (latest["status"] == "ok").mean() > 0.9
    assert latest["residual"].std() < 0.2 * latest["value"].std()
    alert = rig.store.alert(FACTS["alert"])
    assert (alert.cleared, alert.acknowledged_by) == (None, "Operator")
    undo = {"action": "undo", "command": "seen"}
    rig.request_with_detector("/api/v1/bridges/simulated/commands", json=undo)
    assert rig.store.alert(alert.id).acknowledged_by is None
    assert rig.http.get(f"/alerts/{alert.id}").status_code == 200


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_message_says_what_it_said(kind):
    assert cut_to(message(kind), FACTS["messages"][kind]) == FACTS["messages"][kind]


def test_an_output_says_what_it_said_and_can_be_stored(tmp_path):
    output = unpack((HERE / "output.bin").read_bytes(), Output.model_validate_json)
    said = copy.deepcopy(FACTS["messages"]["output"])
    del said["early"], said["status"]["undoable"]  # which the store now works out for itself
    del said["part"], said["status"]["site_problem"]  # which nothing needs
    assert cut_to(output, said) == said
    (store := Store(tmp_path / "store.db")).apply(output)
    assert store.alert(FACTS["alert"]).acknowledged_by == "Operator"
    shutil.unpack_archive(HERE / "service.zip", tmp_path)
    found, stored = store.results("simulated", "joint_1"), pd.read_csv(tmp_path / "results.csv")
    columns = ["value", "expected", "upper", "score"]
    np.testing.assert_allclose(found[columns], stored[columns][-6:], rtol=1e-6)


def test_a_dead_letter_gives_back_its_message():
    letter = DeadLetter.model_validate_json((HERE / "dead-letter.json").read_bytes())
    assert (letter.topic, letter.partition, letter.offset) == ("sensors", 1, 2)
    assert (letter.key, letter.reason, letter.value) == ("b", "not JSON", b"\xff\xfe{")


def test_a_published_message_gives_the_same_readings():
    readings, unknown = parse_published(
        (HERE / "published.json").read_bytes(), message("site").site
    )
    pd.testing.assert_frame_equal(readings.frame(), message("readings").frame())
    assert unknown == []
