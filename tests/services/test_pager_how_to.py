"""The steps of `docs/how-to/set-up-a-pager.md`. Every request goes to a local stand-in."""

import os
import re
import subprocess
from pathlib import Path

from typer.testing import CliRunner

from services.delivery_support import Pagers, StandIn
from services.harness import PATIENCE, Server, eventually, need
from spanwatch_services.cli.app import app

PAGE = (Path(__file__).parents[2] / "docs" / "how-to" / "set-up-a-pager.md").read_text("utf-8")
SETTINGS, DRILL = re.findall("```toml\n(.*?)```", PAGE, re.DOTALL)


def test_the_test_message_opens_and_resolves_an_incident(tmp_path, monkeypatch):
    (tmp_path / "serve.toml").write_text(SETTINGS)
    url = re.search("PAGER_URL='(.*)'", PAGE)[1].replace("INTEGRATION_KEY", "routing")
    with StandIn() as server:
        pagers = Pagers(server, monkeypatch)
        secrets = {"PAGER_URL": url, "HEARTBEAT_URL": server.url("beat", "http")}
        arguments = ["test-message", "--config", str(tmp_path / "serve.toml")]
        assert "Delivered" in CliRunner().invoke(app, arguments, env=secrets).output
    assert [each.is_open for each in pagers.incidents] == [False]


def test_the_drill_pages_and_its_dismissal_clears(tmp_path, webhook):
    need("curl")
    (tmp_path / "drill.toml").write_text(DRILL)
    arguments = "--site", tmp_path / "drill.toml", "--data", tmp_path / "drill-data"
    with Server(tmp_path, *arguments, "--notify", webhook.url("pager")) as server:
        send = re.search("^printf .*", PAGE, re.MULTILINE)[0].replace("localhost:8001", server.url)
        direct = os.environ | {"no_proxy": "*"}
        subprocess.run(send, shell=True, check=True, timeout=PATIENCE, env=direct)
        [title] = eventually(lambda: webhook.titles("pager"))
        assert f"`{title}`" in PAGE
        alert = webhook.received[0][1]["message"].rpartition("/")[2]
        for action in ("acknowledge", "dismiss"):
            server.post(
                "/bridges/drill/commands", data={"action": action, "alert": alert, "by": "A"}
            )
        eventually(lambda: webhook.titles("pager")[-1].startswith("Cleared"))
