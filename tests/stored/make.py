"""How the samples beside this file were made, from a simulated bridge, at commit c4115ee.

`test_stored.py` proves that today's code still reads them. Once a format has been released, keep
its samples: a change that fails that test needs a new version, and a way to open the old one.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

from spanwatch.simulate import Step, simulate
from spanwatch_services.gateway.folders import FolderWatcher
from spanwatch_services.runtime.config import Folder
from spanwatch_services.runtime.kafka.dead_letters import DeadLetters
from spanwatch_services.runtime.log import entries
from spanwatch_services.runtime.messages import Tick, encode

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))
from services.harness import Rig, free_port, site_toml  # noqa: E402

DAYS, STORED_DAYS = 40, 36
PASSWORD = "only for this sample"


def live_a_little() -> tuple[Rig, list, dict]:
    """Fill the working folder. Returns the service, its outputs, and facts for the test."""
    bridge = simulate(2, 1, DAYS, "1h", faults=[Step("joint_1", "2024-02-02", 8)])
    readings, site = bridge.readings.round(4), site_toml(bridge.site)
    Path("site.toml").write_text(site, "utf-8")
    readings.to_csv("readings.csv")
    influxdb = {"url": f"http://127.0.0.1:{free_port()}"}  # never called, so its outputs wait
    rig, outputs = Rig(Path("data"), [site], influxdb=influxdb), []
    apply = rig.store.apply
    rig.store.apply = lambda output: (outputs.append(output), apply(output))
    Path("logger").mkdir()
    folder = Folder.model_construct(path=Path("logger"), bridge="simulated")
    watcher = FolderWatcher(folder, rig.gateway, rig.folder.progress("0"))

    def log_until(hour: int) -> None:
        readings.iloc[:hour].to_csv("logger/readings.csv")
        watcher.poll()

    log_until(48)
    rig.post("this is no table", "simulated")
    rig.http.post("/api/v1/bridges/simulated/rebuild", json={"by": "Operator"})
    log_until(24 * STORED_DAYS - 12)
    rig.log.append("simulated", [Tick(now=readings.index[24 * STORED_DAYS - 12])])
    rig.drain()
    [alert] = [a for a in rig.store.alerts(only_open=True) if a.category == "structural"]
    rig.store.outbox.queue(alert, "pager", "on call", "raised", now=0)
    order = {"action": "acknowledge", "alert": alert.id, "by": "Operator", "id": "seen"}
    rig.request_with_detector("/api/v1/bridges/simulated/commands", json=order)
    (worker := rig.service.workers["simulated"]).save()
    log_until(24 * STORED_DAYS - 6)  # judged, but in no snapshot
    rig.drain()
    log_until(24 * STORED_DAYS)  # not yet judged
    rig.access.set_operator("Operator", PASSWORD)
    facts = {
        "password": PASSWORD,
        "token": rig.access.add_token("script", "operate"),
        "alert": alert.id,
        "snapshot": worker.snapshots.offsets()[-1],
        "log": [entry.message.kind for entry in entries(rig.log, "simulated")],
        "alerts": [each.model_dump(mode="json") for each in rig.store.alerts()],
        "events": [each.model_dump(mode="json") for each in rig.store.events("simulated")],
    }
    rig.store.results("simulated", "joint_1").to_csv("results.csv", index=False)
    return rig, outputs, facts


def write_messages(rig: Rig, outputs: list) -> dict:
    """As they lie in a log or a topic. Returns what each one says."""
    messages = {entry.message.kind: entry.message for entry in entries(rig.log, "simulated")}
    messages["output"] = outputs[-1]
    for name, message in messages.items():
        (HERE / f"{name}.bin").write_bytes(encode(message))
    topic = SimpleNamespace(send=lambda *sent: (HERE / "dead-letter.json").write_bytes(sent[-1]))
    record = SimpleNamespace(topic="sensors", partition=1, offset=2, key="b", value=b"\xff\xfe{")
    DeadLetters(topic).send(record, "not JSON")
    frame = messages["readings"].frame()
    block = {"time": [each.isoformat() for each in frame.index], "values": frame.to_dict("list")}
    (HERE / "published.json").write_text(json.dumps({"version": 1} | block) + "\n")
    return {name: json.loads(message.model_dump_json()) for name, message in messages.items()}


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        os.chdir(temporary)  # so that the samples hold only relative paths
        rig, outputs, facts = live_a_little()
        facts["messages"] = write_messages(rig, outputs)
        rig.service.close()
        shutil.rmtree("data/condition")  # its samples are in tests/condition/stored
        for older in sorted(Path("data/snapshots").glob("*/*.zip"))[:-1]:
            older.unlink()
        shutil.make_archive(str(HERE / "service"), "zip")
        (HERE / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")
        os.chdir(HERE)


if __name__ == "__main__":
    main()
