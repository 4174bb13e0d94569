"""What the data folder holds: raw readings, retention, backups and versions."""

import sqlite3
import zlib
from contextlib import closing
from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from services.harness import Rig, free_port
from services.running_support import ROWS, values
from spanwatch.common.errors import InputError
from spanwatch_services.recorder.spool import Spool
from spanwatch_services.runtime.data_folder import DataFolder
from spanwatch_services.runtime.log import entries
from spanwatch_services.runtime.messages import decode
from spanwatch_services.store import Store


def test_retention_drops_raw_readings_but_not_results_or_what_a_restart_needs(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("spanwatch_services.runtime.worker.REDONE_SECONDS", np.inf)
    rig = Rig(tmp_path, retention=timedelta(microseconds=1))
    for start in range(0, 60, 10):
        rig.service.workers["b"].save()
        rig.post(ROWS[start : start + 10])
    before = values(rig), rig.store.alerts()
    rig.service.prune()
    kept = [entry.message for entry in entries(rig.log, "b") if entry.message.kind == "readings"]
    assert sum(len(each.instants) for each in kept) == 40
    rig = Rig(tmp_path)
    rig.http.post("/api/v1/bridges/b/rebuild", json={"by": "Ops"})
    rig.drain()
    assert (values(rig), rig.store.alerts()) == before


def test_a_backup_made_while_running_can_be_served(rig, tmp_path):
    rig.post(ROWS[:30])
    rig.folder.back_up(tmp_path / "copy")
    copy = Rig(tmp_path / "copy")
    for each in (rig, copy):
        each.post(ROWS[30:])
    assert values(copy) == values(rig)
    with pytest.raises(InputError, match="exists already"):
        rig.folder.back_up(tmp_path / "copy")


def test_a_store_or_message_from_a_later_release_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "store.db")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="version 99; this release reads"):
        Store(tmp_path / "store.db")
    with pytest.raises(InputError, match="later release"):
        decode(zlib.compress(b'{"version":99,"kind":"tick","now":"2024-01-01T00:00:00Z"}'))


def test_a_version_1_message_can_be_read():
    text = b"""{"version":1,"kind":"readings","channels":["joint"],
        "times":"AMqaOwAAAAA=","values":"AAAAAAAA-D8="}"""
    frame = decode(zlib.compress(text)).frame()
    assert frame.to_dict() == {"joint": {pd.Timestamp("1970-01-01 00:00:01Z"): 1.5}}


def test_a_data_folder_is_never_used_with_another_log(rig, tmp_path):
    with pytest.raises(InputError, match="it belongs to `spanwatch serve`"):
        rig.folder.claim("a-topic")
    DataFolder(tmp_path / "other").claim("a-topic")
    with pytest.raises(InputError, match="it belongs to `spanwatch run`"):
        Rig(tmp_path / "other")


def test_a_backup_has_what_waits_for_influxdb(tmp_path):
    rig, outputs = (
        Rig(tmp_path / "data", influxdb={"url": f"http://127.0.0.1:{free_port()}"}),
        [],
    )  # not called
    rig.post(ROWS)
    rig.folder.back_up(tmp_path / "copy")
    Spool(DataFolder(tmp_path / "copy").spool, SimpleNamespace(record=outputs.extend)).drain()
    recorded = np.concatenate([each.steps.grid["value"][:, 0] for each in outputs if each.steps])
    assert recorded.tolist() == values(rig)
    assert [alert for each in outputs for alert in each.alerts] == rig.store.alerts() != []
