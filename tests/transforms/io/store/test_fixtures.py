"""Outputs that earlier releases stored must go on working, without the files that they came from."""

import shutil

import pandas as pd
import pyarrow.parquet as pq
import pytest

import coterie
from pipeline.report.page import render_report
from schemas.manifest import FORMAT_VERSION
from schemas.tables import TABLES
from tests.pipeline.runs import (
    assert_event_counts,
    assert_no_garbage,
    assert_tables_are_of,
    run_command,
    select_weeks,
    write_csv,
)
from tests.transforms.io.store.fixture import FIXTURES, SETTINGS
from tests.transforms.io.store.steps import run_batch
from transforms.io.directory import LocalDirectory, open_directory
from transforms.io.store.journal import Journal
from transforms.io.store.manifest import load_manifest
from transforms.io.store.run import Run
from transforms.streaming.live_windows import LiveWindows


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_output_goes_on(version, tmp_path):
    out = shutil.copytree(FIXTURES / f"version-{version}" / "out", tmp_path / "out")
    events = pd.read_parquet(FIXTURES / f"version-{version}" / "events.parquet")
    before = pd.read_parquet(out / "memberships")
    journal = Journal(Run(out, SETTINGS))
    with journal.begin():
        next_window = max(journal.load_index("").checkpoints) + 1
        [(result, _)] = journal.close_windows("", range(next_window, next_window + 1), lambda *_: None)
    [row] = result.tables["windows"].to_pylist()
    assert (row["nodes"], row["events"], row["history_windows"]) == (40, len(select_weeks(events, 4)), 5)

    log, options = (
        write_csv(tmp_path / "new.csv", select_weeks(events, 5)),
        ["--weight-column=seconds", "--label-column=kind"],
    )
    assert run_command(log, out, *options).windows_closed == 3
    assert pd.read_parquet(out / "windows")["events"].tolist() == [
        len(select_weeks(events, week)) for week in range(6)
    ]
    old, new = (
        rows[rows["window_start"] == rows["window_start"].max()].set_index("node")["cluster"]
        for rows in (before, pd.read_parquet(out / "memberships"))
    )
    assert old.nunique() == 2
    assert (old == new).mean() > 0.9

    assert load_manifest(open_directory(out)).closing_options["--history"] == (14 if version == 1 else "auto")
    for name, table in TABLES.items():
        assert all(pq.read_schema(file).names == table.schema.names for file in (out / name).iterdir())

    run_command(log, out, *options, "--history=3", "--rebuild")
    assert_tables_are_of(out, events, weight_column="seconds", label_column="kind", history=3)
    assert_no_garbage(out)


@pytest.mark.parametrize("failing_move", [None, 0, 1, 2])
def test_migration_keeps_every_row_and_survives_an_interruption(failing_move, tmp_path, monkeypatch):
    out = shutil.copytree(FIXTURES / "version-1" / "out", tmp_path / "out")
    before = {name: pd.read_parquet(out / name) for name in TABLES if (out / name).exists()}
    job, move, calls = Run(out, SETTINGS), LocalDirectory.move, []

    def move_or_fail(directory, targets):
        calls.append(targets)
        if len(calls) - 1 == failing_move:
            move(directory, dict(list(targets.items())[: len(targets) // 2]))
            raise OSError("no space left")
        move(directory, targets)

    monkeypatch.setattr(LocalDirectory, "move", move_or_fail)
    if failing_move is not None:
        with pytest.raises(OSError, match="no space left"), job.locked():
            job.open_store()
    with job.locked():
        assert job.open_store().format_version == FORMAT_VERSION
    for name, rows in before.items():
        after = pd.read_parquet(out / name)
        assert after.columns.tolist() == TABLES[name].schema.names
        pd.testing.assert_frame_equal(after[rows.columns], rows)


def test_migration_withdraws_the_certificate_of_a_window_without_structure(tmp_path):
    out = shutil.copytree(FIXTURES / "version-1" / "out", tmp_path / "out")
    [file] = (out / "windows").glob("part-*")
    pd.read_parquet(file).assign(structure=[False, True, True], certified=True).to_parquet(file)
    job = Run(out, SETTINGS)
    with job.locked():
        job.open_store()
    windows = pd.read_parquet(file)
    assert windows["certified"].tolist() == windows["gap"].notna().tolist() == [False, True, True]


def test_an_output_of_format_1_loads_as_it_is():
    result = coterie.load(FIXTURES / "version-1" / "out")
    assert result.summarize().sentences == ["No group changed in the week of 2024-01-22."]
    assert b"<main" in render_report(FIXTURES / "version-1" / "out")


def continue_format_1(tmp_path, select):
    """Deliver some of the fixture's events again, whose file is gone. Returns the output and both logs."""
    out = shutil.copytree(FIXTURES / "version-1" / "out", tmp_path / "out")
    events = select_weeks(pd.read_parquet(FIXTURES / "version-1" / "events.parquet"), 0, 5)
    delivered = select(events)
    for name in ("new.csv", "again.csv"):
        run_batch(write_csv(tmp_path / name, delivered), out, settings=SETTINGS)
        delivered = delivered[::-1]
    return out, events, delivered


@pytest.mark.parametrize("rows", [slice(None), slice(400, None), slice(100)], ids=str)
def test_an_export_that_overlaps_counts_of_format_1_doubles_nothing(rows, tmp_path):
    out, events, _ = continue_format_1(tmp_path, lambda events: events[rows])
    assert_event_counts(out, events)
    run_command(
        tmp_path / "new.csv",
        out,
        "--weight-column=seconds",
        "--label-column=kind",
        "--history=3",
        "--rebuild",
    )
    assert_tables_are_of(out, events, weight_column="seconds", label_column="kind", history=3)


@pytest.mark.parametrize("step", [40, 2000])
def test_late_events_of_pairs_that_had_met_add_to_counts_of_format_1(step, tmp_path):
    def delay(events):
        return events[5::step].assign(time=lambda rows: rows["time"] + pd.Timedelta(seconds=1))

    out, events, late = continue_format_1(tmp_path, delay)
    assert_event_counts(out, pd.concat([events, late]))


def test_migration_joins_the_spellings_of_an_id(tmp_path):
    """Each target was written as 2.0 or in NFD. Weeks 0 to 3 are closed, but for 3 late events; 4 is open."""
    out = shutil.copytree(FIXTURES / "version-1-spellings" / "out", tmp_path / "out")
    events = pd.read_parquet(FIXTURES / "version-1-spellings" / "events.parquet")
    assert pd.read_parquet(out / "memberships")["node"].nunique() > 40
    windows = LiveWindows(Journal(Run(out)), "topic", 0)
    with windows.journal.begin():
        window = windows.recover("")[0].window
        [row] = windows.close_due("", window, windows.get_deadline(window))
    assert (row["nodes"].to_pylist(), row["events"].to_pylist()) == ([24], [len(select_weeks(events, 4))])
    run_command(out / "late", out)
    assert_tables_are_of(out, events, any_ids=True, history=14)
