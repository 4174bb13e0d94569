"""Under the systemd recipe, the user `spanwatch` has no home, and cannot write to the install."""

import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from deploy.servers import ROOT
from services.harness import PATIENCE, SPANWATCH, Rig, minutes_ago, row

KERNEL = """
from spanwatch.common.compiled import kernel

@kernel
def inverse(x):
    return 1 / x

print(inverse(0.0))
"""


@pytest.fixture
def install(tmp_path):
    """Files stand where the folders for caches would be made, which stops root as well."""
    folder = tmp_path / "install"
    for source in ("shared", "services"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / source, folder, ignore=ignore, dirs_exist_ok=True)
    for package in {folder, *(module.parent for module in folder.rglob("*.py"))}:
        (package / "__pycache__").touch()
    (folder / "home").touch()
    (folder / "kernel.py").write_text(KERNEL)
    return folder


def run(install, *command):
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(install), "HOME": str(install / "home")}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_export_works_with_no_folder_for_compiled_code(install, tmp_path):
    Rig(tmp_path / "data").post([row(minutes_ago(0), joint=12, deck=1)])
    run(install, SPANWATCH, "export", "--data", tmp_path / "data", "--out", tmp_path / "out")
    tables = [pd.read_parquet(file) for file in (tmp_path / "out").rglob("*.parquet")]
    assert any(table.isin([12]).any(axis=None) for table in tables)


def test_compiled_code_runs_either_way_and_is_kept_where_it_can_be(install):
    assert run(install, sys.executable, install / "kernel.py") == "inf\n"
    (install / "home").unlink()
    assert run(install, sys.executable, install / "kernel.py") == "inf\n"
    assert list((install / "home").rglob("kernel.inverse*.nbi"))
