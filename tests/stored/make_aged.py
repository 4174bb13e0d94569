"""How `aged.zip` was made. It runs only with commit c4115ee, whose tests must be on the path.

Its bridge is simulated. The log has been pruned, so its open alerts began before all raw readings.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from services.harness import Rig, Webhook, site_toml
from services.test_notifications import notify
from spanwatch.simulate import Step, simulate
from spanwatch_services.gateway.payloads import Parsed

DAYS, PRUNED_DAYS, STORED_DAYS = 75, 52, 64


def live(hook: Webhook) -> dict:
    faults = [Step("joint_1", "2024-02-02", 12), Step("strain_1", "2024-02-14", 200)]
    bridge = simulate(2, 1, DAYS, "1h", seed=2, faults=faults)
    readings = bridge.readings.round(3).assign(battery=12.5)
    readings.loc["2024-02-10 03:00Z", "battery"] = 15.5
    readings.loc["2024-02-18":, "battery"] = 16.0
    site = (
        site_toml(bridge.site)
        + '\nbattery = { kind = "health", unit = "V", red = { high = 15 } }\n'
    )
    Path("site.toml").write_text(site, "utf-8")
    readings.to_csv("readings.csv")
    routes = [{"name": "duty", "to": [hook.url("duty")]}]
    rig, days = Rig(Path("data"), [site], routes=routes, settle="0.001s"), iter(range(DAYS))

    def send_until(last_day: int) -> None:
        for day in days:
            rig.gateway.accept(
                "simulated", Parsed(readings.iloc[24 * day : 24 * day + 24]), "logger"
            )
            rig.drain()
            notify(rig, later=60)
            if day + 1 == last_day:
                return

    def respond(action: str, channel: str, name: str) -> None:
        [alert] = [each for each in rig.store.open_alerts() if each.channels[0] == channel]
        command = {"action": action, "alert": alert.id, "by": "Operator", "id": name}
        rig.request_with_detector(
            "/api/v1/bridges/simulated/commands", json=command
        ).raise_for_status()

    send_until(36)
    respond("acknowledge", "joint_1", "joint seen")
    send_until(49)
    respond("dismiss", "strain_1", "strain dismissed")
    respond("acknowledge", "battery", "battery seen")
    send_until(PRUNED_DAYS)
    (worker := rig.service.workers["simulated"]).save()
    rig.log.prune("simulated", time.time(), worker.snapshots.offsets()[-1])
    send_until(STORED_DAYS - 1)
    worker.save()
    send_until(STORED_DAYS)  # judged, but in no snapshot
    rig.store.results("simulated", "joint_1").to_csv("results.csv", index=False)
    facts = {
        "routes": routes,
        "stored_days": STORED_DAYS,
        "alerts": [each.model_dump(mode="json") for each in rig.store.alerts()],
        "events": [each.model_dump(mode="json") for each in rig.store.events("simulated")],
        "told": hook.titles("duty"),
    }
    rig.service.close()
    return facts


def main(target: Path) -> None:
    with tempfile.TemporaryDirectory() as temporary, Webhook() as hook:
        os.chdir(temporary)
        Path("facts.json").write_text(json.dumps(live(hook), indent=1))
        shutil.rmtree("data/condition")
        for older in sorted(Path("data/snapshots").glob("*/*.zip"))[:-1]:
            older.unlink()
        shutil.make_archive(str(target), "zip")
        os.chdir(target.parent)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve() / "aged")
