"""Coterie works where numba cannot write a cache, as in a container with a read-only file system."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import coterie

ROOT = Path(__file__).resolve().parents[1]
CALL_A_KERNEL = """
import numpy as np
import coterie.clustering, coterie.local.community
from coterie.convex.moves import sum_by_group
print(sum_by_group(np.ones((3, 1)), np.zeros(3, np.uint32), 1).item())
"""


@pytest.fixture
def run_python(tmp_path):
    """Run Python on a copy of the packages, with no writable `__pycache__` and no home directory."""
    site = tmp_path / "site"
    for package in ("coterie", "pipeline", "schemas", "transforms"):
        shutil.copytree(ROOT / package, site / package, ignore=shutil.ignore_patterns("__pycache__"))
    # Root ignores permissions, but cannot create a directory at or below a regular file.
    for module in list(site.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    environment = {"PATH": os.defpath, "PYTHONPATH": str(site), "HOME": f"{os.devnull}/home"}

    def run(*arguments, **variables):
        command = [sys.executable, *arguments]
        process = subprocess.run(
            command, cwd=tmp_path, env=environment | variables, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr
        return process

    return run


def test_kernels_compile_without_a_cache_directory(run_python, tmp_path):
    process = run_python("-c", CALL_A_KERNEL, TMPDIR=str(tmp_path))
    assert process.stdout == "3.0\n"
    [warning] = process.stderr.splitlines()
    assert "set NUMBA_CACHE_DIR" in warning
    assert not list(tmp_path.rglob("*.nbi"))


def test_the_configured_cache_directory_is_used(run_python, tmp_path):
    process = run_python("-c", CALL_A_KERNEL, NUMBA_CACHE_DIR=str(tmp_path / "cache"))
    assert process.stderr == ""
    assert list((tmp_path / "cache").rglob("moves.sum_by_group*.nbi"))


@pytest.mark.integration
def test_a_run_needs_no_cache_directory(run_python, tmp_path):
    events, _ = coterie.simulate("steady", nodes=60, groups=3, windows=3)
    events.to_csv(tmp_path / "events.csv", index=False)
    run_python("-m", "pipeline", "run", "events.csv", "--output", "out")
    assert pd.read_parquet(tmp_path / "out" / "windows")["events"].sum() == len(events)
