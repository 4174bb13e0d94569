import shutil

import pytest

from services.harness import PATIENCE, Rig, Webhook
from services.learnt import LEARNT, simulated
from spanwatch_services.gateway.parsed import Parsed


@pytest.fixture(autouse=True)
def patient_console(monkeypatch):
    monkeypatch.setattr("spanwatch_services.console.commands.OUTCOME_SECONDS", PATIENCE)


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path / "data")


@pytest.fixture
def webhook():
    with Webhook() as server:
        yield server


@pytest.fixture(scope="session")
def learnt_folder(tmp_path_factory):
    site, readings = simulated()
    rig = Rig(tmp_path_factory.mktemp("learnt"), [site])
    rig.gateway.accept("simulated", Parsed(readings.iloc[:LEARNT]), "test")
    rig.drain()
    rig.service.workers["simulated"].save()
    assert rig.http.get("/api/v1/bridges/simulated").json()["headline"] == "Behaving as expected"
    assert rig.store.open_alerts() == []
    rig.service.close()
    return rig.folder.path


@pytest.fixture
def bridge(learnt_folder, tmp_path, webhook):
    routes = [{"name": "duty", "to": [webhook.url("duty")]}]
    return Rig(
        shutil.copytree(learnt_folder, tmp_path / "data"),
        [simulated()[0]],
        routes=routes,
        max_ahead="60d",
    )
