"""One run: its tables are those of `coterie.cluster`, however the work is divided."""

import threading

import apache_beam as beam
import pandas as pd
import pytest

import coterie
from coterie.options import Options
from pipeline.cli import main
from pipeline.graph import build_batch_graph
from schemas.tables import TABLES
from tests.pipeline.runs import (
    assert_no_garbage,
    assert_tables_are_of,
    build_arguments,
    run_command,
    select_weeks,
    simulate_log,
    write_csv,
)
from transforms import close_windows
from transforms.io.output import read_row_counts, read_table
from transforms.io.store.run import Run


def test_the_main_job(data, tmp_path, capsys):
    columns = ["--source-column", 1, "--target-column", 2, "--time-column", 4]
    assert main(build_arguments(data / "reality-mining" / "out.mit.gz", tmp_path, *columns)) == 0
    windows = pd.read_parquet(tmp_path / "windows")
    assert (len(windows), windows["events"].sum()) == (34, 1_086_404)
    assert windows["window_start"].is_monotonic_increasing
    bounded = windows[windows["structure"] & (windows["events"] > 0)]
    assert windows["gap"].count() == len(bounded) > 25
    # The relaxation is not tight on this log, so a bound that equals the objective everywhere is wrong.
    assert 0.001 < (1 - bounded["objective"] / bounded["upper_bound"]).max() < 0.1
    assert (tmp_path / "report.html").exists()
    assert "Read 1,086,404 rows from 1 file" in capsys.readouterr().out


def test_every_table_can_be_read_even_without_rows(tmp_path):
    run_command(write_csv(tmp_path / "log.csv", simulate_log()), tmp_path / "out")
    for name, table in TABLES.items():
        assert list(pd.read_parquet(tmp_path / "out" / name).columns) == table.schema.names
    assert_tables_are_of(tmp_path / "out", simulate_log())
    assert_no_garbage(tmp_path / "out")


@pytest.mark.parametrize(
    ("files", "flags"),
    [
        (1, ["--direct_num_workers=1"]),
        (5, ["--direct_num_workers=3", "--pair-shards=3"]),
        (2, ["--direct_runner_bundle_repeat=1"]),  # every bundle is run twice, as after a failure
    ],
)
def test_row_order_file_split_workers_and_retries_change_nothing(tmp_path, files, flags):
    events = simulate_log(windows=3, graphs=3).assign(seconds=lambda rows: rows.index % 7 / 10)
    shuffled = events.sample(frac=1, random_state=files)
    for number in range(files):
        write_csv(tmp_path / "logs" / f"{number}.csv", shuffled[number::files])
    run_command(
        tmp_path / "logs", tmp_path / "out", "--graph-column=graph", "--weight-column=seconds", *flags
    )
    assert_tables_are_of(tmp_path / "out", events, graph_column="graph", weight_column="seconds")
    assert_no_garbage(tmp_path / "out")


def test_empty_windows_and_options_reach_the_close(tmp_path):
    events = pd.concat([select_weeks(simulate_log(), 0, 2), select_weeks(simulate_log(), 4)])
    (tmp_path / "watch.txt").write_text(events["source"].iloc[0] + "\n")
    options = {"window": "5d", "timezone": "Asia/Tokyo", "history": 2, "model": "independent", "clusters": 2}
    options |= {"pairs": "all", "since": "2024-01-03", "until": "2024-02-01"}
    flags = [f"--{name}={value}" for name, value in options.items()]
    run_command(
        write_csv(tmp_path / "log.csv", events), tmp_path / "out", *flags, "--watch", tmp_path / "watch.txt"
    )
    assert_tables_are_of(tmp_path / "out", events, **options)
    assert 0 in pd.read_parquet(tmp_path / "out" / "windows")["events"].values
    assert set(pd.read_parquet(tmp_path / "out" / "local_communities")["seed"]) == {events["source"].iloc[0]}


def test_a_saved_model_applies_to_another_log(tmp_path):
    log, model = write_csv(tmp_path / "log.csv", simulate_log()), tmp_path / "model.json"
    run_command(log, tmp_path / "out")
    assert run_command(log, tmp_path / "out", "--save-model", model).windows_closed == 1
    fitted = coterie.cluster(simulate_log()).model
    assert coterie.SavedModel.from_json(model.read_text()) == fitted
    run_command(
        write_csv(tmp_path / "other.csv", simulate_log(seed=1)), tmp_path / "other", "--load-model", model
    )
    assert_tables_are_of(tmp_path / "other", simulate_log(seed=1), saved_model=fitted)


def test_rejected_rows_are_published_and_leave_with_their_file(tmp_path):
    events = select_weeks(simulate_log(), 0, 2)
    logs = [write_csv(tmp_path / f"{week}.csv", select_weeks(events, week)) for week in range(2)]
    for week, log in enumerate(logs):
        log.write_text(log.read_text() + f"soon,a,b\n2024-01-0{2 + 7 * week},a,a\n")
    with pytest.raises(coterie.CoterieError, match=r"0\.csv, line \d+: .*`max_rejected` 1"):
        run_command(logs, tmp_path / "out", "--max-rejected=1")
    run_command(logs, tmp_path / "out", "--max-rejected=2")
    outcomes = {"used": len(events), "duplicates": 0, "skipped": 2, "rejected": 2, "late": 0}
    assert read_row_counts(tmp_path / "out") == {"read": len(events) + 4, **outcomes}
    write_csv(logs[0], select_weeks(events, 0))
    run_command(logs, tmp_path / "out")
    assert read_table(tmp_path / "out", "rejected")["file"].to_pylist() == [str(logs[1])]


def test_counters(tmp_path):
    log, job = write_csv(tmp_path / "log.csv", simulate_log()), Run(tmp_path / "out")
    pipeline = beam.Pipeline("FnApiRunner")
    build_batch_graph(pipeline, Options(inputs=[str(log)], no_report=True), job, pair_shards=1)
    with job.locked():
        result = pipeline.run()
    counters = {each.key.metric.name: each.committed for each in result.metrics().query()["counters"]}
    assert (counters["events_read"], counters["windows_closed"]) == (len(simulate_log()), 5)
    assert counters.get("events_rejected", 0) == counters.get("events_late", 0) == 0


def test_many_graphs_share_files(tmp_path):
    rows = [("2024-01-02", "a", "b", f"site {number}") for number in range(100)]
    log = write_csv(tmp_path / "log.csv", pd.DataFrame(rows, columns=["time", "source", "target", "site"]))
    run_command(log, tmp_path / "out", "--graph-column=site")
    assert pd.read_parquet(tmp_path / "out" / "windows")["graph"].nunique() == 100
    assert len(list((tmp_path / "out" / "windows").iterdir())) <= 32


@pytest.mark.integration
def test_more_than_32_graphs_are_closed_at_once(tmp_path, monkeypatch):
    rows = [("2024-01-02", "a", "b", f"site {number}") for number in range(40)]
    log = write_csv(tmp_path / "log.csv", pd.DataFrame(rows, columns=["time", "source", "target", "site"]))
    barrier, close = threading.Barrier(40, timeout=120), close_windows.cluster_windows

    def close_together(*arguments):
        barrier.wait()
        return close(*arguments)

    monkeypatch.setattr(close_windows, "cluster_windows", close_together)
    monkeypatch.setattr(close_windows, "MIN_THREADED_NODES", 0)  # a process closes one small graph at a time
    assert (
        run_command(log, tmp_path / "out", "--graph-column=site", "--direct_num_workers=40").windows_closed
        == 40
    )


@pytest.mark.integration
def test_beams_worker_processes_give_the_same_tables(tmp_path):
    events, options = (
        simulate_log(graphs=3),
        ["--graph-column=graph", "--direct_running_mode=multi_processing"],
    )
    run_command(write_csv(tmp_path / "log.csv", events), tmp_path / "out", *options)
    assert_tables_are_of(tmp_path / "out", events, graph_column="graph")
