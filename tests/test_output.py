import os
from pathlib import Path

import pytest

from spanwatch import InputError
from spanwatch.common.output import all_or_nothing


def write(folder, text, keep=(), then=lambda: None):
    with all_or_nothing(folder, keep) as scratch:
        for name in "ab":
            (scratch / name).write_text(text)
        then()


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def interrupt():
    raise KeyboardInterrupt


def test_a_new_set_replaces_the_old_and_leaves_other_files(tmp_path):
    (tmp_path / "notes").write_text("mine")
    write(tmp_path, "old")
    write(tmp_path, "new")
    assert contents(tmp_path) == {"a": "new", "b": "new", "notes": "mine"}


def test_an_interrupted_run_leaves_the_old_set(tmp_path):
    write(tmp_path, "old")
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, "new", then=interrupt)
    assert contents(tmp_path) == {"a": "old", "b": "old"}


def test_an_interrupted_first_run_leaves_no_folder(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "out", "new", then=interrupt)
    assert contents(tmp_path) == {}


@pytest.mark.parametrize("failing", range(4))
def test_a_failure_at_any_move_puts_the_old_set_back(tmp_path, monkeypatch, failing):
    write(tmp_path, "old")
    move, turns = Path.replace, iter(range(10))

    def unreliable(source, target):
        if next(turns) == failing:
            raise PermissionError("in use")
        return move(source, target)

    monkeypatch.setattr(Path, "replace", unreliable)
    with pytest.raises(PermissionError):
        write(tmp_path, "new")
    assert contents(tmp_path) == {"a": "old", "b": "old"}


def test_an_output_never_replaces_an_input_or_a_folder(tmp_path):
    (tmp_path / "a").write_text("readings")
    (tmp_path / "b").mkdir()
    with pytest.raises(InputError, match="would replace this input"):
        write(tmp_path, "new", keep=[tmp_path / "a"])
    with pytest.raises(InputError, match="it is a folder"):
        write(tmp_path, "new")
    assert (tmp_path / "a").read_text() == "readings"


def test_outputs_in_a_subfolder_replace_only_their_own_files(tmp_path):
    for run in ("first", "second"):
        with all_or_nothing(tmp_path) as scratch:
            (scratch / "details").mkdir()
            (scratch / "details" / "rates.csv").write_text(run)
        (tmp_path / "details" / f"notes on the {run}").touch()
    assert (tmp_path / "details" / "rates.csv").read_text() == "second"
    assert len(list((tmp_path / "details").iterdir())) == 3


def test_an_output_never_replaces_a_device_or_pipe(tmp_path):
    os.mkfifo(tmp_path / "a")
    with pytest.raises(InputError, match="it is a device or pipe"):
        write(tmp_path, "new")
    assert (tmp_path / "a").is_fifo()
