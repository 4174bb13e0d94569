import pytest

from services.harness import PATIENCE, Rig, Webhook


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
