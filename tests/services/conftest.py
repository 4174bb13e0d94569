import pytest

from services.harness import Rig, Webhook


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path / "data")


@pytest.fixture
def webhook():
    with Webhook() as server:
        yield server
