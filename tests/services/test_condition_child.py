"""The child process. It runs the functions of `child_work`."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from services import child_work
from services.harness import eventually
from spanwatch.common.errors import InputError
from spanwatch_services.condition import child
from spanwatch_services.runtime.log import Unavailable

pytestmark = pytest.mark.skipif(not Path("/proc/self").exists(), reason="needs Linux's /proc")


def pid_in(folder):
    return int(eventually(lambda: next(folder.glob("*.pid"), None)).stem)


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_a_refusal_names_the_setting_and_scripts_in_the_working_folder_do_no_harm(
    tmp_path, monkeypatch
):
    (tmp_path / "signal.py").write_text("raise SystemExit('an engineer wrote this')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [each for each in sys.path if each])
    before = dict(os.environ)
    with pytest.raises(InputError, match=r"give the setting condition\.scale"):
        child.run(threading.Event(), tmp_path, child_work.fail, InputError("give --scale"))
    assert dict(os.environ) == before


def test_a_fault_is_logged_with_its_place(tmp_path, caplog):
    with pytest.raises(Unavailable, match="see the service's log"):
        child.run(threading.Event(), tmp_path, child_work.fail, KeyError("deck"))
    assert "child_work.py" in caplog.text


@pytest.mark.parametrize("cause", ["stopping", "killed"])
def test_a_child_outlasts_signals_to_stop_until_its_service_or_the_system_ends_it(tmp_path, cause):
    stopping = threading.Event()
    with ThreadPoolExecutor() as threads:
        try:
            running = threads.submit(child.run, stopping, tmp_path, child_work.hang)
            pid = pid_in(tmp_path)
            if cause == "killed":
                os.kill(pid, signal.SIGKILL)
                running.exception()
        finally:
            stopping.set()
        with pytest.raises(Unavailable, match=cause):
            running.result()
    assert has_ended(pid)


def test_a_child_that_takes_too_long_is_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(child, "MAX_SECONDS", 0)
    with pytest.raises(Unavailable, match="too long"):
        child.run(threading.Event(), tmp_path, child_work.hang)


def test_a_child_ends_when_its_service_is_killed(tmp_path):
    program = f"""
import pathlib, sys, threading
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
from services import child_work
from spanwatch_services.condition import child
child.run(threading.Event(), pathlib.Path({str(tmp_path)!r}), child_work.hang)
"""
    with subprocess.Popen([sys.executable, "-c", program]) as service:
        try:
            pid = pid_in(tmp_path)
        finally:
            service.kill()
    eventually(lambda: has_ended(pid))
