"""The package, installed away from the checkout, runs the main job."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pandas as pd
import pytest

pytestmark = pytest.mark.integration

ROOT = Path(__file__).resolve().parents[2]


def run_program(*command, **options):
    return subprocess.run(
        [*map(str, command)], check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


@pytest.fixture
def repository(tmp_path):
    """A new repository of the tracked files as they are now."""
    copy = tmp_path / "repository"
    for name in run_program("git", "ls-files", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    run_program(*git, "init", "-q")
    run_program(*git, "add", ".")
    run_program(*git, "commit", "-qm", "Copy")
    return copy


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_installed_command_runs_the_main_job(origin, repository, data, tmp_path):
    package = f"git+{repository.as_uri()}"
    if origin == "wheel":
        run_program(
            sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path / "dist", repository
        )
        [package] = (tmp_path / "dist").iterdir()
    environment = tmp_path / "environment"
    python = environment / "bin" / "python"
    run_program(sys.executable, "-m", "venv", "--without-pip", environment)
    run_program(sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-deps", package)
    shutil.rmtree(repository)
    # The dependencies are this environment's. A plain path does not activate its link to the checkout.
    [packages] = environment.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    away = {
        "cwd": tmp_path,
        "env": {name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
    }
    assert run_program(python, "-c", "import pipeline; print(pipeline.__file__)", **away).startswith(
        str(packages)
    )
    columns = ["--source-column", 1, "--target-column", 2, "--time-column", 4]
    log = data / "reality-mining" / "out.mit.gz"
    run_program(environment / "bin" / "coterie", "run", log, *columns, "--output", "out", **away)
    windows = pd.read_parquet(tmp_path / "out" / "windows")
    assert (len(windows), windows["events"].sum()) == (34, 1_086_404)
    assert (tmp_path / "out" / "report.html").exists()
