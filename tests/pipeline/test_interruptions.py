"""Real processes that are killed, paused or out of disk space."""

import os
import resource
import signal
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from coterie import CoterieError
from tests.pipeline.runs import (
    assert_no_garbage,
    assert_tables_are_of,
    build_arguments,
    digest_files,
    digest_published,
    run_command,
    select_weeks,
    simulate_log,
    write_csv,
)

EVENTS = select_weeks(simulate_log(), 0, 3)
CLOSING, STAGING = "open .*/checkpoints-", "open .*/staged-"


@pytest.fixture
def logs(tmp_path):
    """The output has the first two weeks, of which the second is now revised."""
    run_command(write_csv(tmp_path / "logs" / "a.csv", select_weeks(EVENTS, 0, 2)[:-50]), tmp_path / "out")
    return write_csv(tmp_path / "logs" / "b.csv", EVENTS[len(select_weeks(EVENTS, 0, 2)) - 50 :]).parent


@pytest.fixture
def out(logs, tmp_path):
    return tmp_path / "out"


def start_command(logs, out, sent="SIGKILL", at="never", **options):
    command = [
        sys.executable,
        "-m",
        "tests.pipeline.interrupt",
        sent,
        at,
        *build_arguments(logs, out, "--no-report"),
    ]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def assert_the_next_run_finishes(logs, out):
    for path in out.glob("[a-z]*/*"):
        pq.read_table(path)
    run_command(logs, out)
    assert_tables_are_of(out, EVENTS)
    assert_no_garbage(out)


@pytest.mark.parametrize(
    ("moment", "committed"),
    [
        (CLOSING, False),
        (STAGING, False),
        ("os.rename .*/manifest.json", False),
        ("os.rename .*/windows/", True),  # when the other tables are published already
    ],
)
def test_a_killed_run(logs, out, moment, committed):
    before = digest_published(out)
    with start_command(logs, out, "SIGKILL", moment) as process:
        process.communicate(timeout=120)
    assert process.returncode == -signal.SIGKILL
    assert (digest_published(out) != before) == committed
    assert_the_next_run_finishes(logs, out)


@pytest.mark.integration
def test_a_killed_first_run_does_not_bind_the_next_to_its_options(logs, tmp_path):
    with start_command(logs / "a.csv", tmp_path / "new", "SIGKILL", "os.rename .*/manifest.json") as process:
        assert process.wait(120) == -signal.SIGKILL
    run_command(logs / "b.csv", tmp_path / "new", "--window=2w")
    assert_tables_are_of(tmp_path / "new", EVENTS[len(select_weeks(EVENTS, 0, 2)) - 50 :], window="2w")
    assert_no_garbage(tmp_path / "new")


def test_of_two_runs_at_once_the_second_is_refused(logs, out):
    with start_command(logs, out, "SIGSTOP", STAGING) as first:
        assert os.WIFSTOPPED(os.waitpid(first.pid, os.WUNTRACED)[1])
        try:
            with pytest.raises(CoterieError, match="another run is writing"):
                run_command(logs, out)
        finally:
            first.send_signal(signal.SIGCONT)
        assert first.wait(120) == 0
    assert_tables_are_of(out, EVENTS)


@pytest.mark.integration
def test_ctrl_c(logs, out):
    before = digest_published(out)
    with start_command(logs, out, "SIGINT", "open .*/snapshots-") as process:
        assert (process.communicate(timeout=120)[1], process.returncode) == ("coterie: interrupted\n", 130)
    assert digest_published(out) == before
    assert_the_next_run_finishes(logs, out)


@pytest.mark.integration
def test_a_write_that_the_system_cuts_short(logs, out):
    before = digest_files(out)
    with start_command(
        logs, out, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))
    ) as process:
        [message] = process.communicate(timeout=120)[1].splitlines()
    assert process.returncode == 1
    assert f"File too large: '{out}/" in message
    assert digest_files(out) == before
    assert_the_next_run_finishes(logs, out)


@pytest.mark.integration
@pytest.mark.loopback  # for its own mounts
def test_a_full_disk(tmp_path):
    disk, log = tmp_path / "disk", tmp_path / "log.csv"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk], check=True)
    run_command(write_csv(log, select_weeks(EVENTS, 0, 2)), disk / "out")
    before, space = digest_files(disk / "out"), os.statvfs(disk)
    write_csv(log, EVENTS)
    for free in (0, 20_000, 50_000):
        (disk / "filler").write_bytes(bytes(space.f_bavail * space.f_bsize - free))
        with pytest.raises(CoterieError, match="No space left on device"):
            run_command(log, disk / "out")
        assert digest_files(disk / "out") == before
    (disk / "filler").unlink()
    assert_the_next_run_finishes(log, disk / "out")
