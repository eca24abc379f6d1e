"""Two attempts at one bundle, and a job that has lost its lock, on a disk and on Cloud Storage's emulator."""

from contextlib import nullcontext

import pytest

from coterie import CoterieError
from coterie.events.calendar import SECOND
from schemas.layout import LEASES, LOCK
from tests.servers import cloud_storage
from tests.streaming.test_cluster_stream import (
    HOUR,
    START,
    Clock,
    build_messages,
    build_windows,
    generate_log,
    replay_late,
    run_stream,
    to_seconds,
)
from transforms.io.directory import open_directory
from transforms.io.messages import classify_messages
from transforms.io.output import read_table
from transforms.io.store.journal import Journal
from transforms.streaming.live_windows import GraphProgress

WINDOW = START // HOUR


@pytest.fixture(params=["disk", pytest.param("gs", marks=[pytest.mark.integration, pytest.mark.loopback])])
def out(request, tmp_path, monkeypatch):
    with cloud_storage(tmp_path, monkeypatch) if request.param == "gs" else nullcontext(tmp_path) as root:
        yield f"{root}/out"


@pytest.fixture
def windows(out):
    Clock.now = to_seconds(1) * SECOND
    windows = build_windows(out)
    with windows.journal.begin():
        yield windows


def build_rows(windows):
    """40 events of one window, published in one minute."""
    messages = build_messages(generate_log([0]), to_seconds(0.99))
    return classify_messages(messages, windows.journal.run.settings.reading, "topic", Clock.now).events


def run_before_first_call(monkeypatch, owner, name, action):
    """Make the next call of a method wait for `action`, as a slow attempt does for a later one."""
    method, pending = getattr(owner, name), [action]

    def call_late(*arguments):
        if pending:
            pending.pop()()
        return method(*arguments)

    monkeypatch.setattr(owner, name, call_late)


def close_window(windows):
    return list(windows.close_due("", WINDOW, Clock.now))


def test_a_slow_attempt_overwrites_no_later_messages(windows, out, monkeypatch):
    rows, position = build_rows(windows), GraphProgress(WINDOW, has_closed=True)

    def run_later_bundles():
        for stop in (10, 40):
            windows.accept("", rows[:stop], position)

    run_before_first_call(monkeypatch, type(windows.inbox.directory), "put", run_later_bundles)
    windows.accept("", rows[:10], position)
    close_window(windows)
    assert read_table(out, "windows")["events"].to_pylist() == [40]


def test_late_messages_of_two_attempts_are_replayed_once(out, monkeypatch):
    Clock.now, windows = to_seconds(1) * SECOND, build_windows(out)
    with windows.journal.begin():
        rows = build_rows(windows)
        run_before_first_call(
            monkeypatch, type(windows.inbox.directory), "put", lambda: windows.inbox.add_late("", rows[5:])
        )
        windows.inbox.add_late("", rows[:10])
    replay_late(out)
    assert (read_table(out, "windows")["events"].to_pylist(), len(read_table(out, "late"))) == ([40], 40)


def test_a_slow_close_does_not_replace_a_finished_one(windows, out, monkeypatch):
    windows.accept("", build_rows(windows), GraphProgress(WINDOW, has_closed=True))
    run_before_first_call(monkeypatch, type(windows.inbox), "list_files", lambda: close_window(windows))
    assert close_window(windows) == []
    assert read_table(out, "windows")["events"].to_pylist() == [40]


def test_a_job_that_has_lost_its_lock_writes_no_more(out, monkeypatch):
    directory, publish, published = open_directory(out), Journal.publish, []

    def publish_and_lose_lock(*arguments):
        publish(*arguments)
        directory.delete([LOCK, *directory.list(LEASES)])  # as another run does with an expired lease
        published.append(set(directory.list("windows")))

    monkeypatch.setattr(Journal, "publish", publish_and_lose_lock)
    with pytest.raises(CoterieError, match="has lost its lock"):
        run_stream(out, [build_messages(generate_log(range(3)))], to_seconds(3))
    assert published == [set(directory.list("windows"))]
