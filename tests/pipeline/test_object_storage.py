"""Input and output in a bucket: Beam's S3 file system, on moto's server."""

import json
import signal
import subprocess
import sys
import threading
import time

import pytest

from coterie import CoterieError
from pipeline.cli import main
from pipeline.options import parse_options
from schemas.layout import LEASES
from tests.pipeline.runs import (
    assert_no_garbage,
    assert_tables_are_of,
    build_arguments,
    find_text,
    run_command,
    select_weeks,
    simulate_log,
)
from tests.servers import cloud_storage, find_free_port
from transforms.io.directory import open_directory
from transforms.io.store import lock
from transforms.io.store.lock import Lock

pytestmark = [pytest.mark.integration, pytest.mark.loopback]

EVENTS = select_weeks(simulate_log(), 0, 3)
LOGS, OUT = "s3://bucket/logs", "s3://bucket/out"


@pytest.fixture
def s3(monkeypatch):
    """The option that leads Beam to a server with an empty bucket."""
    import boto3
    from moto.server import ThreadedMotoServer

    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "testing")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    session = boto3.session.Session()  # Beam would load a new one for every request
    monkeypatch.setattr(boto3.session, "Session", lambda: session)
    server = ThreadedMotoServer("127.0.0.1", port := find_free_port(), verbose=False)
    server.start()
    session.client("s3", endpoint_url=f"http://127.0.0.1:{port}").create_bucket(Bucket="bucket")
    option = f"--s3_endpoint_url=http://127.0.0.1:{port}"
    parse_options([option])
    yield option
    server.stop()


def upload(name, events):
    open_directory(LOGS).put(name, events.to_csv(index=False).encode())


def test_scheduled_runs_with_a_rotation_and_a_kill(s3):
    upload("events.log", select_weeks(EVENTS, 0, 2))
    run_command(LOGS, OUT, s3)
    open_directory(LOGS).move({"events.log": "events.log.1"})
    upload("events.log", select_weeks(EVENTS, 2))

    output = open_directory(OUT)
    with subprocess.Popen([sys.executable, "-m", "pipeline", *build_arguments(LOGS, OUT, s3)]) as process:
        while not any("staged-" in name for name in output.list()) and process.poll() is None:
            time.sleep(0.3)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert output.list(LEASES)
    run_command(LOGS, OUT, s3)
    assert_tables_are_of(OUT, EVENTS)
    assert_no_garbage(OUT)


def test_a_job_that_nobody_waits_for_takes_and_releases_the_lease_itself(s3):
    upload("events.log", EVENTS)
    with Lock(open_directory(OUT)).hold(), pytest.raises(CoterieError, match="another run is writing"):
        run_command(LOGS, OUT, s3, "--no-wait")
    with pytest.raises(CoterieError, match="there is no column 'sent'"):
        run_command(LOGS, OUT, s3, "--no-wait", "--time-column=sent")
    assert main(build_arguments(LOGS, OUT, s3, "--no-wait")) == 0
    assert open_directory(OUT).exists("report.html")
    assert_tables_are_of(OUT, EVENTS)
    assert_no_garbage(OUT)


def test_leases(s3, monkeypatch):
    directory, holders, together = open_directory(OUT), [], threading.Barrier(2)

    def contend():
        together.wait()
        try:
            (claimant := Lock(directory)).claim()
            holders.append(claimant)
        except CoterieError:
            pass

    threads = [threading.Thread(target=contend) for _ in range(2)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    [holder] = holders
    holder.release()

    directory.put(f"{LEASES}/dead.json", json.dumps({"seconds": 2, "process": ["elsewhere", 1]}).encode())
    time.sleep(3)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 4.0)
    with Lock(directory).hold():
        time.sleep(6)
        with pytest.raises(CoterieError, match="another run is writing"):
            Lock(directory).claim()
    assert not directory.list()


def test_every_command_works_on_a_bucket(s3):
    def run_process(*arguments):
        done = subprocess.run(
            [sys.executable, "-m", "pipeline", *arguments, s3], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    upload("events.log", EVENTS)
    run_command(LOGS, OUT, s3, "--retention=2w")
    open_directory("s3://bucket").put("truth.csv", b"n01,a\nn02,b\nn07,a\n")
    assert run_process("report", OUT) == f"{OUT}/report.html\n"
    assert "adjusted_rand" in run_process("evaluate", OUT, "--truth=s3://bucket/truth.csv")
    assert "n07" in run_process("local", OUT, "--seed=n07")
    assert "Erased 1 node" in run_process("erase", OUT, "--node=n07")
    assert find_text(OUT, "n07") == [] and find_text(OUT, "n01")
    assert_no_garbage(OUT)


def test_a_client_error_is_one_line(s3, capsys):
    upload("events.log", EVENTS)
    for arguments in (["report", "s3://absent/out"], build_arguments(LOGS, "s3://absent/out")):
        assert main([*arguments, s3]) == 1
        [line] = capsys.readouterr().err.splitlines()
        assert "s3://absent/out" in line


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_the_errors_of_a_directory_are_os_errors(scheme, s3, tmp_path, monkeypatch):
    with cloud_storage(tmp_path, monkeypatch):
        with pytest.raises(FileNotFoundError, match="out/absent"):
            open_directory(f"{scheme}://bucket/out").read("absent")
        with pytest.raises(OSError, match="bucket/out cannot be reached"):
            open_directory(f"{scheme}://bucket/out").move({"absent": "b"})


def test_deletions_from_cloud_storage_are_batched(tmp_path, monkeypatch):
    import requests

    with cloud_storage(tmp_path, monkeypatch) as bucket:
        directory, send, urls = open_directory(f"{bucket}/out"), requests.Session.send, []
        for name in range(250):
            directory.put(str(name), b"a")
        with monkeypatch.context() as patch:
            patch.setattr(
                requests.Session,
                "send",
                lambda *args, **kwargs: urls.append(args[1].url) or send(*args, **kwargs),
            )
            directory.delete(map(str, range(1, 260)))
        assert len(urls) < 10
        assert list(directory.list()) == ["0"]
