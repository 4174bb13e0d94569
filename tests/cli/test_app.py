import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from spanwatch_services.cli.app import app


@pytest.fixture(autouse=True)
def _in_a_folder_with_readings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pier.csv").write_text("Datum;Zeit;Riss [mm]\n03/04/2024;12:00;0,25\n")


def run(command):
    return CliRunner().invoke(app, command.split())


def test_a_drafted_site_file_carries_the_options_to_convert():
    drafted = run("init pier.csv --timezone Europe/Berlin --date-order day-first")
    assert 'Riss = { kind = "crack", unit = "mm" }' in drafted.stdout
    assert 'Guess: Taken as crack, by name: "Riss".' in drafted.stderr
    Path("site.toml").write_bytes(drafted.stdout_bytes)
    converted = run("convert pier.csv --site site.toml")
    assert (converted.stdout, converted.stderr) == ("time,Riss\n2024-04-03T10:00:00Z,0.25\n", "")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("convert pier.csv", 'Error: pier.csv, line 2, column "Datum": "03/04/2024" may be'),
        ("init absent.csv", "Error: absent.csv: No such file or directory"),
        ("convert pier.csv --site pier.csv", "Error: pier.csv, line 1, column 6: not valid TOML"),
    ],
)
def test_bad_input_ends_with_one_line_and_no_output(command, message):
    result = run(command)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert result.stderr.startswith(message)


def test_notes_show_a_users_text_literally():
    Path("odd.csv").write_text("time,x,[/red]:smile:\x1b[2J\n2024-01-31,1,word\n")
    assert run("convert odd.csv").stderr == (
        'Note: odd.csv, column "[/red]:smile: [2J": left out, as it holds no numbers.\n'
    )


def test_the_version_is_shown():
    assert run("--version").stdout.startswith("spanwatch 0.")


def test_the_command_line_starts_without_the_numerical_libraries():
    code = "import sys, spanwatch_services.cli.app; print({'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
