"""A stream and batch runs take turns on one output."""

import pandas as pd
import pyarrow as pa
import pytest

from coterie import CoterieError
from tests.pipeline import runs
from tests.pipeline.runs import (
    MONDAY,
    WEEK,
    assert_no_garbage,
    assert_tables_are_of,
    select_weeks,
    simulate_log,
    write_csv,
)
from tests.transforms.io.store.steps import run_batch, run_stream
from transforms.io.directory import open_directory
from transforms.io.output import read_row_counts, read_table, read_window_versions
from transforms.io.store.journal import Journal
from transforms.io.store.parts import serialize_parquet
from transforms.io.store.run import Run

EVENTS = simulate_log()


def test_batch_then_stream_then_batch(tmp_path, monkeypatch):
    out, logs = tmp_path / "out", tmp_path / "logs"
    events = EVENTS.drop(select_weeks(EVENTS, 2).index)
    held = select_weeks(events, 1)[:50]
    with monkeypatch.context() as patch:
        patch.setattr(Run, "read_clock", lambda _: (MONDAY + WEEK).value // 1000)
        run_batch(write_csv(logs / "a.csv", pd.concat([select_weeks(events, 0), held])), out)
    run_stream(out, select_weeks(events, 1).drop(held.index))
    run_stream(out, select_weeks(events, 3))
    assert_tables_are_of(out, select_weeks(events, 0, 4))
    assert (len(read_window_versions(out)), read_row_counts(out)["used"]) == (
        4,
        len(select_weeks(events, 0, 4)),
    )

    write_csv(logs / "b.csv", select_weeks(events, 4))
    run_batch(logs, out)
    assert_tables_are_of(out, events)
    assert read_row_counts(out)["used"] == len(events)
    assert_no_garbage(out)


def test_a_stream_that_closed_nothing_leaves_the_latest_pairs(tmp_path):
    log = write_csv(tmp_path / "log.csv", EVENTS)
    run_batch(log, tmp_path / "out")
    with Journal(Run(tmp_path / "out")).begin(), pytest.raises(CoterieError, match="another run"):
        run_batch(log, tmp_path / "out")
    assert_tables_are_of(tmp_path / "out", EVENTS)
    run_batch(log, tmp_path / "out")
    assert_tables_are_of(tmp_path / "out", EVENTS)
    assert_no_garbage(tmp_path / "out")


def test_late_events_are_replayed_once(tmp_path):
    out, late = tmp_path / "out", select_weeks(EVENTS, 1)[:40]
    run_stream(out, EVENTS.drop(late.index))
    for rows in (late[:10], late, late):
        open_directory(out).put(
            "late/minute-1.parquet", serialize_parquet("late", pa.Table.from_pandas(rows))
        )
        runs.run_command(out / "late" / "*.parquet", out, "--time-column=sent")
    assert_tables_are_of(out, EVENTS)
    assert read_table(out, "late").num_rows == len(late)
    assert read_row_counts(out) == {
        "read": len(EVENTS),
        "used": len(EVENTS),
        "duplicates": 0,
        "skipped": 0,
        "rejected": 0,
        "late": 0,
    }


def test_events_that_a_file_and_the_stream_both_hold_count_once(tmp_path, monkeypatch):
    out, week = tmp_path / "out", select_weeks(EVENTS, 1)
    with monkeypatch.context() as patch:
        patch.setattr(Run, "read_clock", lambda _: (MONDAY + WEEK).value // 1000)
        run_batch(write_csv(tmp_path / "a.csv", pd.concat([select_weeks(EVENTS, 0), week[:200]])), out)
    run_stream(out, pd.concat([week[100:], select_weeks(EVENTS, 2, 4)]))
    assert_tables_are_of(out, select_weeks(EVENTS, 0, 4))
    summary = run_batch(write_csv(tmp_path / "b.csv", select_weeks(EVENTS, 1, 5)), out)
    assert summary.counts.used == len(select_weeks(EVENTS, 4))
    assert_tables_are_of(out, EVENTS)
