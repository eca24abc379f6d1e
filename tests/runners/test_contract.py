"""What every runner owes: the tables of one local run over all the input, whatever happens on the way."""

import signal
import subprocess
import time

import pandas as pd
import pytest

from schemas.tables import TABLES

pytestmark = [pytest.mark.integration, pytest.mark.loopback]

WHILE_PUBLISHING = "os.rename /out/windows/"  # by then the other tables have been replaced
DISCONNECT_TIMEOUT_SECONDS = 30


def assert_as_one_local_run(output, logs, command):
    expected = output.with_name("expected")
    assert_succeeded(command(logs, expected))
    assert len(pd.read_parquet(expected / "windows").query("clusters > 1")) > 12
    for table in TABLES:
        pd.testing.assert_frame_equal(
            pd.read_parquet(output / table), pd.read_parquet(expected / table), check_exact=True, obj=table
        )
    assert (output / "report.html").exists()


def assert_succeeded(done):
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("runner", ["local", "prism", "flink"], indirect=True)
def test_a_first_run_a_bad_row_and_a_revision(runner, command, logs, tmp_path):
    output = tmp_path / "out"
    runner.append("--pair-shards=3")
    runner.append("--environment_cache_millis=10000")  # or Flink starts new workers for every stage
    assert_succeeded(command(logs[:1], output, *runner))

    bad = tmp_path / "bad.csv"
    bad.write_text("time,source,target,graph\n2024-01-02,a,b,g\nnever,a,b,g\n")
    refused = command([*logs, bad], output, *runner, "--quiet")
    assert refused.returncode == 1
    *worker_log, message = refused.stderr.splitlines()
    assert message.startswith(f"coterie: {bad}, line 3")
    assert not worker_log or "--direct_num_workers=2" in runner  # those workers share the command's stderr

    assert_succeeded(command(logs, output, *runner))
    assert_as_one_local_run(output, logs, command)


@pytest.mark.parametrize("runner", ["restarting-flink"], indirect=True)
def test_a_job_outlives_killed_workers(runner, command, logs, kill_orders, tmp_path):
    output = tmp_path / "out"
    assert_succeeded(command(logs[:1], output))
    orders = {
        "storing snapshots": "open /data/snapshots-",
        "committing": r"os.rename /manifest\.json",
        "publishing": WHILE_PUBLISHING,
    }
    for moment, order in orders.items():
        (kill_orders / moment).write_text(order)

    assert_succeeded(command(logs, output, *runner))

    assert list(kill_orders.iterdir()) == [], "no worker was killed at these moments"
    assert_as_one_local_run(output, logs, command)


@pytest.mark.parametrize("runner", ["prism"], indirect=True)
def test_where_the_runner_does_not_retry_the_next_run_finishes(
    runner, command, start_command, logs, kill_orders, tmp_path
):
    output = tmp_path / "out"
    (kill_orders / "publishing").write_text(WHILE_PUBLISHING)
    process = start_command(logs, output, *runner, "--quiet")
    while any(kill_orders.iterdir()):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.1)
    expected_status = 1
    try:
        process.wait(DISCONNECT_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        # Prism 2.79.0 can miss a worker's death: only one exit of its control loop fails pending bundles.
        process.send_signal(signal.SIGINT)
        expected_status = 130
    _, stderr = process.communicate(timeout=120)
    assert (process.returncode, len(stderr.splitlines())) == (expected_status, 1), stderr

    assert_succeeded(command(logs, output, *runner))
    assert_as_one_local_run(output, logs, command)
