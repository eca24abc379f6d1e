"""The command, in a process of its own, against real brokers."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pandas as pd
import pytest

from pipeline.cli import main
from tests.sinks import postgres_server
from tests.streaming.brokers import PASSWORD, serve_flink_with_kafka, serve_kafka, serve_pubsub
from tests.streaming.logs import (
    assert_same_tables,
    count_open_events,
    encode_payloads,
    generate_events,
    read_sorted_table,
    run_batch,
    wait_until,
)

pytestmark = [pytest.mark.integration, pytest.mark.loopback]


@contextmanager
def start_job(address, output, *options, module=("pipeline",)):
    command = [sys.executable, "-m", *module, "run", address, "--output", output, *options]
    with (output.parent / "job.log").open("a") as log:
        job = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        yield job
    finally:
        job.kill()
        job.wait()
        print((output.parent / "job.log").read_text())


def stop_job(job):
    job.send_signal(signal.SIGTERM)
    assert job.wait(60) == 0


def has_closed(output, second):
    if not any(output.glob("windows/stream-*")):
        return False
    return read_sorted_table(output, "windows")["window_end"].max() > pd.Timestamp(second, unit="s", tz="UTC")


def count_mirrored_events(url):
    """How many events the database's windows hold."""
    psycopg = pytest.importorskip("psycopg")
    with psycopg.connect(url) as connection, suppress(psycopg.errors.UndefinedTable):
        return connection.execute("SELECT sum(events) FROM coterie.windows").fetchone()[0]


def test_pubsub_backlog_stop_kill_and_redelivery_lose_and_repeat_nothing(tmp_path, monkeypatch):
    output, options = tmp_path / "streamed", ["--window", "4s", "--history", "3", "--pairs", "all"]
    old = generate_events(1_600_000_000, 4, [0], per_window=7)
    with serve_pubsub(tmp_path) as pubsub:
        command = pubsub.address, output, *options, "--allowed-lateness", "0s"
        start = (int(time.time()) // 4 + 1) * 4
        events = generate_events(start, 4, [0, 1, 3], per_window=60)
        pubsub.publish([*encode_payloads(old), b"{broken", *encode_payloads(events)])

        # Each signal comes when the job holds messages that it has yet to store.
        for name, status in [("SIGKILL", -signal.SIGKILL), ("SIGTERM", 0)]:
            with start_job(
                *command, module=("tests.pipeline.interrupt", name, "os.rename .*/inbox/open/")
            ) as job:
                assert job.wait(120) == status
        time.sleep(max(0, start + 8 - time.time()))  # two windows end while their messages are a backlog
        with start_job(*command) as job:
            wait_until(lambda: has_closed(output, start + 16), job)
        assert read_sorted_table(output, "windows")["events"].tolist()[:5] == [60, 60, 0, 60, 0]

        pubsub.deliver_all_again()
        more = generate_events((int(time.time()) // 4 + 1) * 4, 4, [0, 1])
        pubsub.publish(encode_payloads(more))
        monkeypatch.setenv("PGPASSWORD", postgres_server.PASSWORD)
        with postgres_server.serve_postgres() as url, start_job(*command, "--postgres", url) as job:
            wait_until(
                lambda: (
                    has_closed(output, more[-1]["time"]) and count_mirrored_events(url) == len(events + more)
                ),
                job,
            )
            stop_job(job)

    run_batch(events + more, tmp_path / "all.csv", tmp_path / "batch", *options)
    assert_same_tables(output, tmp_path / "batch")
    assert len(read_sorted_table(output, "late")) == len(old)
    assert read_sorted_table(output, "rejected")["reason"].tolist() == ["this is not valid JSON"]


@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGTERM"])
def test_messages_leased_to_an_ended_job_are_counted_despite_a_long_ack_deadline(tmp_path, signal_name):
    output = tmp_path / "streamed"

    def publish_next_window():
        start = (int(time.time()) // 4 + 1) * 4
        pubsub.publish(encode_payloads(generate_events(start, 4, [0], per_window=40)))
        return start

    with serve_pubsub(tmp_path, ack_deadline_seconds=600) as pubsub:
        command = pubsub.address, output, "--window", "4s", "--allowed-lateness", "0s"
        publish_next_window()
        with start_job(*command) as job:
            wait_until(lambda: count_open_events(output) == 40, job)
            job.send_signal(signal.Signals[signal_name])
            job.wait(60)
        # The emulator does not detect a disconnect, so it leases these to the ended job's pending request.
        start = publish_next_window()
        with start_job(*command) as job:
            wait_until(lambda: has_closed(output, start), job)
    assert read_sorted_table(output, "windows")["events"].sum() == 80


def test_a_subscription_that_does_not_exist_gets_one_line(tmp_path, capsys):
    with serve_pubsub(tmp_path) as pubsub:
        assert main(["run", f"{pubsub.address}-typo", "--output", str(tmp_path / "out")]) == 1
    assert capsys.readouterr().err == (
        f"coterie: {pubsub.address}-typo: 404 Subscription does not exist (resource=events-typo)\n"
    )


def test_kafka_on_flink_resumes_and_shows_its_password_nowhere(tmp_path):
    output = tmp_path / "streamed"
    options = ["--window", "20s", "--history", "3", "--pairs", "all", "--graph-column", "site"]
    with serve_kafka(tmp_path) as kafka, serve_flink_with_kafka(tmp_path) as runner:
        command = kafka.address, output, *options, *runner, "--parallelism=2", "--verbose"
        command += "--kafka-config", kafka.config, "--allowed-lateness", "1s"
        start = (int(time.time()) // 20 - 5) * 20
        events = generate_events(start, 20, [0, 1, 3], site="north") + generate_events(
            start, 20, [1, 3], site="south"
        )
        events.sort(key=lambda event: event["time"])
        kafka.publish(encode_payloads(events), [event["time"] * 1000 for event in events])
        old = generate_events(1_600_000_000, 20, [0], per_window=7, site="north")
        kafka.publish([*encode_payloads(old), b"{broken", None], [(start + 80) * 1000] * 9)

        def publish_later_events():
            # They stay in an open window, and save the minute in which a quiet graph rules out a drain.
            later = [
                generate_events(start + 3600, 20, [0], per_window=1, site=site)[0]
                for site in ("north", "south")
            ]
            kafka.publish(encode_payloads(later), [time.time() * 1000] * 2)
            return True

        with start_job(*command) as job:
            wait_until(lambda: publish_later_events() and has_closed(output, start + 80), job)
            stop_job(job)

        next_start = (int(time.time()) // 20) * 20
        more = [
            event for site in ("north", "south") for event in generate_events(next_start, 20, [0], site=site)
        ]
        kafka.publish(encode_payloads(more), [int(time.time()) * 1000] * (len(more) - 1) + [time.time_ns()])
        with start_job(*command) as job:
            wait_until(
                lambda: (
                    publish_later_events()
                    and read_sorted_table(output, "windows")["events"].sum() >= len(events + more)
                ),
                job,
            )
            stop_job(job)

    run_batch(events + more, tmp_path / "all.csv", tmp_path / "batch", *options)
    assert_same_tables(output, tmp_path / "batch")
    assert (len(read_sorted_table(output, "late")), len(read_sorted_table(output, "rejected"))) == (
        len(old),
        2,
    )
    written = [*tmp_path.glob("*.log"), *(file for file in output.rglob("*") if file.is_file())]
    assert not [file for file in written if PASSWORD.encode() in file.read_bytes()]


def test_windows_close_on_a_transactional_topic(tmp_path):
    output, start = tmp_path / "streamed", (int(time.time()) // 60 - 6) * 60
    with serve_kafka(tmp_path, is_transactional=True) as kafka, serve_flink_with_kafka(tmp_path) as runner:
        for window, is_committed in [(0, True), (1, False), (2, True)]:
            events = generate_events(start, 60, [window])
            kafka.producer.begin_transaction()
            kafka.publish(encode_payloads(events), [event["time"] * 1000 for event in events])
            (kafka.producer.commit_transaction if is_committed else kafka.producer.abort_transaction)(60)
        options = ["--window=1m", "--allowed-lateness=1s", "--kafka-config", kafka.config, *runner]
        with start_job(kafka.address, output, *options) as job:
            wait_until(lambda: has_closed(output, start + 120), job, seconds=400)
            stop_job(job)
    assert read_sorted_table(output, "windows")["events"].tolist()[:3] == [40, 0, 40]
    assert read_sorted_table(output, "late").empty
