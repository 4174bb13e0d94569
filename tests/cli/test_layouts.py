from pathlib import Path

import pytest
from typer.testing import CliRunner

from spanwatch_services.cli.app import app


@pytest.fixture(autouse=True)
def _in_a_folder_with_readings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("array.dat").write_text("24/05/20 10:00,1.5,21\n")


def run(*arguments):
    return CliRunner().invoke(app, arguments)


def test_init_keeps_the_declared_layout_and_a_year_first_order():
    options = "--layout", "columns=time,joint,deck", "--date-order", "year-first"
    Path("site.toml").write_bytes(run("init", "array.dat", *options).stdout_bytes)
    converted = run("convert", "array.dat", "--site", "site.toml")
    assert converted.stdout == "time,joint,deck\n2024-05-20T10:00:00Z,1.5,21\n"


@pytest.mark.parametrize(
    ("option", "message"), [("columns", "write it as KEY=VALUE"), ("colums=a", "colums")]
)
def test_a_wrong_layout_option_is_refused(option, message):
    refused = run("convert", "array.dat", "--layout", option)
    assert refused.exit_code
    assert message in refused.stderr
