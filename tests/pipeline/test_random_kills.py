"""Commands that are killed at random points recover. `COTERIE_KILLS=100` runs more than the default."""

import os
import random
import shutil
import signal
import subprocess
import sys

import pandas as pd
import pyarrow.parquet as pq
import pytest

from pipeline.cli import main
from tests.pipeline.runs import (
    assert_no_garbage,
    build_arguments,
    digest_published,
    find_text,
    read_tables,
    run_command,
    select_weeks,
    simulate_log,
    write_csv,
)
from tests.transforms.io.store.fixture import FIXTURES
from transforms.io.directory import open_directory
from transforms.io.store.manifest import load_manifest

pytestmark = pytest.mark.integration

EVENTS = simulate_log()
KILL_COUNT = int(os.environ.get("COTERIE_KILLS", "5"))

# Each of these makes an output, and returns the command to kill for a copy of it, and a text that must leave.


def prepare_overlap(logs, out):
    write_csv(logs / "growing.csv", EVENTS[:300])
    run_command(write_csv(logs / "export.csv", EVENTS[200:900].replace("n07", "wrong-id")).parent, out)
    write_csv(logs / "growing.csv", EVENTS[:600])
    write_csv(logs / "export.csv", EVENTS[200:])
    return lambda output: build_arguments(logs, output), "wrong-id"


def prepare_retention(logs, out):
    run_command(write_csv(logs / "a.csv", select_weeks(EVENTS, 0, 2).replace("n07", "ex-member")), out)
    write_csv(logs / "b.csv", select_weeks(EVENTS, 2, 5))
    return lambda output: build_arguments(logs, output, "--retention=3w"), "ex-member"


def prepare_erasure(logs, out):
    log = write_csv(logs / "a.csv", EVENTS.replace("n07", "leaver"))
    log.write_text(log.read_text() + "soon,leaver,n01\n")
    assert main(build_arguments(logs, out, "--max-rejected=1")) == 0
    return lambda output: ["erase", str(output), "--node=leaver"], "leaver"


def prepare_migration(logs, out):
    shutil.copytree(FIXTURES / "version-1" / "out", out)
    write_csv(logs / "a.csv", select_weeks(pd.read_parquet(FIXTURES / "version-1" / "events.parquet"), 2, 6))
    options = "--weight-column=seconds", "--label-column=kind"
    return lambda output: build_arguments(logs, output, *options), "memories-"


def prepare_migrating_erasure(logs, out):
    shutil.copytree(FIXTURES / "version-1" / "out", out)
    return lambda output: ["erase", str(output), "--node=n07"], "n07"


SCENARIOS = [
    prepare_overlap,
    prepare_retention,
    prepare_erasure,
    prepare_migration,
    prepare_migrating_erasure,
]


def run_until_write(arguments, write_index):
    command = [sys.executable, "-m", "tests.pipeline.kill_at_write", str(write_index), *arguments, "--quiet"]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize("prepare", SCENARIOS)
def test_a_killed_command_recovers(prepare, tmp_path):
    out, choose = tmp_path / "out", random.Random(prepare.__name__)
    build_command, removed_text = prepare(tmp_path / "logs", out)
    assert find_text(out, removed_text)
    before, commit = digest_published(out), load_manifest(open_directory(out)).commit
    whole = run_until_write(build_command(shutil.copytree(out, tmp_path / "whole")), -1)
    assert whole.returncode == 0, whole.stderr
    expected = read_tables(tmp_path / "whole")

    for write_index in choose.sample(range(int(whole.stdout) - 1), KILL_COUNT // len(SCENARIOS)):
        copy = shutil.copytree(out, tmp_path / str(write_index))
        assert run_until_write(build_command(copy), write_index).returncode == -signal.SIGKILL
        for path in copy.glob("[a-z]*/[a-z]*"):
            pq.read_table(path)
        if prepare is prepare_erasure and load_manifest(open_directory(copy)).commit == commit:
            assert digest_published(copy) == before
        assert main([*build_command(copy), "--quiet"]) == 0
        for name, rows in read_tables(copy).items():
            pd.testing.assert_frame_equal(
                rows, expected[name], check_exact=True, obj=f"{name}, {write_index}"
            )
        assert find_text(copy, removed_text) == []
        assert_no_garbage(copy)
