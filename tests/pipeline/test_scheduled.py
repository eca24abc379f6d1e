"""The same command again: it does only the new work, and its tables are those of one run over all input."""

import random
import shutil
from pathlib import Path

import pandas as pd
import pytest

from coterie import CoterieError
from tests.pipeline.runs import (
    MONDAY,
    WEEK,
    assert_no_garbage,
    assert_tables_are_of,
    digest_files,
    digest_published,
    run_command,
    select_weeks,
    simulate_log,
    write_csv,
)
from transforms.io.output import read_window_versions
from transforms.io.store.run import Run

EVENTS = simulate_log()


def test_a_new_week_is_the_only_work(logs, out):
    write_csv(logs / "a.csv", select_weeks(EVENTS, 0, 4))
    run_command(logs, out, "--history=2")
    versions = read_window_versions(out).to_pylist()
    write_csv(logs / "b.csv", select_weeks(EVENTS, 4))
    summary = run_command(logs, out, "--history=2")
    assert (summary.files_read, summary.counts.read, summary.windows_closed) == (
        1,
        len(select_weeks(EVENTS, 4)),
        1,
    )
    assert read_window_versions(out).to_pylist()[:4] == versions
    assert_tables_are_of(out, EVENTS, history=2)

    before = digest_published(out)
    summary = run_command(logs, out, "--history=2")
    assert (summary.files_read, summary.windows_closed) == (0, 0)
    assert digest_published(out) == before
    assert_no_garbage(out)


def test_a_growing_file_closes_only_its_changed_windows(logs, out):
    part = len(select_weeks(EVENTS, 0, 3)) + 20
    run_command(write_csv(logs / "events.csv", EVENTS[:part]), out)
    assert run_command(write_csv(logs / "events.csv", EVENTS), out).windows_closed == 2
    assert_tables_are_of(out, EVENTS)
    assert_no_garbage(out)


def test_late_events_revise_their_window_and_the_later_ones(logs, out):
    late = select_weeks(EVENTS, 2)[::2]
    write_csv(logs / "a.csv", EVENTS.drop(late.index))
    run_command(logs, out)
    write_csv(logs / "late.csv", late)
    assert run_command(logs, out).windows_closed == 3
    assert_tables_are_of(out, EVENTS)


def test_a_window_stays_open_until_its_end_and_keeps_its_events(logs, out, monkeypatch):
    def set_clock(time):
        monkeypatch.setattr(Run, "read_clock", lambda _: time.value // 1000)

    set_clock(MONDAY + WEEK / 2)
    first = write_csv(logs / "first.csv", select_weeks(EVENTS, 0, 2))
    assert run_command(logs, out).held_events == len(select_weeks(EVENTS, 0, 2))
    assert pd.read_parquet(out / "windows").empty
    first.unlink()
    write_csv(logs / "second.csv", select_weeks(EVENTS, 2))
    set_clock(MONDAY + 3 * WEEK - pd.Timedelta(seconds=1))
    run_command(logs, out)
    assert_tables_are_of(out, select_weeks(EVENTS, 0, 2))
    set_clock(MONDAY + 3 * WEEK)
    assert run_command(logs, out).files_read == 0
    assert_tables_are_of(out, select_weeks(EVENTS, 0, 3))
    assert_no_garbage(out)


@pytest.mark.parametrize(("seed", "pairs", "history"), [(0, "latest", 2), (1, "all", "all")])
def test_any_sequence_of_deliveries_ends_as_one_run(logs, out, seed, pairs, history, monkeypatch):
    monkeypatch.setattr("schemas.layout.SPAN", 2)  # so that edits cross files
    monkeypatch.setattr("transforms.cluster_windows.SPAN_WINDOWS", 2)  # and histories cross elements
    monkeypatch.setattr("schemas.layout.FILE_SHARDS", 2)  # and graphs share them
    events, choose = simulate_log(graphs=3), random.Random(seed)
    graphs, delivered = sorted(set(events["graph"])), events.index[:0]
    for _ in range(4):
        rows = select_weeks(events, choose.randint(0, 2), choose.randint(3, 5))
        rows = rows[rows["graph"].isin(choose.sample(graphs, choose.randint(1, 2)))]
        name = choose.choice("ab")
        rows = rows.sample(frac=0.4, random_state=choose.randrange(1000))  # too few to be a correction
        delivered = delivered.union(rows.index)
        write_csv(logs / f"{name}.csv", rows)
        run_command(logs, out, "--graph-column=graph", f"--pairs={pairs}", f"--history={history}")
        assert_tables_are_of(
            out, events.loc[delivered], any_ids=True, graph_column="graph", pairs=pairs, history=history
        )
        assert_no_garbage(out)


def test_until_may_move_later(logs, out):
    write_csv(logs / "events.csv", EVENTS)
    run_command(logs, out, "--until=2024-01-17")
    with pytest.raises(CoterieError, match="`until` now leaves out events"):
        run_command(logs, out, "--until=2024-01-10")
    assert run_command(logs, out).windows_closed == 3
    assert_tables_are_of(out, EVENTS)


def test_a_deleted_table_and_another_choice_of_pairs_are_made_up_for(logs, out):
    run_command(write_csv(logs / "events.csv", EVENTS), out)
    shutil.rmtree(out / "memberships")
    run_command(logs, out)
    assert_tables_are_of(out, EVENTS)
    run_command(logs, out, "--pairs=none")
    assert_tables_are_of(out, EVENTS, pairs="none")
    assert_no_garbage(out)


def test_conflicting_options_are_refused_by_name_and_change_nothing(logs, out):
    run_command(write_csv(logs / "events.csv", EVENTS.assign(other=EVENTS["target"], count=1)), out)
    before = digest_files(out)
    for option in [
        "--window=1d",
        "--week-start=sunday",
        "--timezone=Europe/Berlin",
        "--history=3",
        "--model=aggregate",
        "--clusters=2",
        "--weight-column=count",
        "--target-column=other",
        "--since=2024-01-08",
    ]:
        with pytest.raises(
            CoterieError, match=f"`{option[2:].partition('=')[0].replace('-', '_')}` was .* and is now"
        ):
            run_command(logs, out, option)
        assert digest_files(out) == before


def test_rebuild_applies_other_options_but_never_at_the_cost_of_history(logs, out):
    old = write_csv(logs / "old.csv", select_weeks(EVENTS, 0, 2))
    write_csv(logs / "new.csv", select_weeks(EVENTS, 2, 5))
    run_command(logs, out)
    run_command(logs, out, "--window=2w", "--rebuild")
    assert_tables_are_of(out, EVENTS, window="2w")
    old.unlink()
    with pytest.raises(CoterieError, match=r"old\.csv that are not in the input any more"):
        run_command(logs, out, "--rebuild")
    run_command(logs, out, "--window=2w", "--model=aggregate", "--rebuild")
    assert_tables_are_of(out, EVENTS, window="2w", model="aggregate")
    assert_no_garbage(out)


def test_a_failed_run_changes_nothing(logs, out):
    run_command(write_csv(logs / "a.csv", select_weeks(EVENTS, 0, 3)), out)
    before = digest_files(out)
    write_csv(logs / "b.csv", select_weeks(EVENTS, 3))
    (logs / "c.csv").write_text("time,source,target\n" + "1900-01-01,a,b\n" * 100)
    with pytest.raises(CoterieError, match=r"c\.csv, line 2.*`since`"):
        run_command(logs, out)
    assert digest_files(out) == before


@pytest.mark.parametrize("mistake", [["--time-column=when"], ["--since=2025-01-01"]])
def test_a_failed_first_run_leaves_no_trace(logs, out, mistake):
    with pytest.raises(CoterieError):
        run_command(write_csv(logs / "events.csv", EVENTS), out, "--window=1d", *mistake)
    assert not out.exists()


def test_the_output_is_not_input(logs):
    write_csv(logs / "events.csv", EVENTS)
    run_command(logs / "**" / "*", logs / "out")
    assert run_command(logs / "**" / "*", logs / "out").files_read == 0
    assert run_command(logs, logs / "out").files_read == 0


def test_a_directory_of_other_things_is_refused(logs):
    write_csv(logs / "events.csv", EVENTS)
    with pytest.raises(CoterieError, match=r"not an output of Coterie.*events\.csv"):
        run_command(logs / "events.csv", logs)
    assert [path.name for path in logs.iterdir()] == ["events.csv"]


@pytest.mark.parametrize(
    ("manifest", "message"), [('{"format_version": 99}', "format version 99.*upgrade"), ("{", "damaged")]
)
def test_a_store_that_cannot_be_understood_is_refused(logs, out, manifest, message):
    Path(out, "_coterie").mkdir(parents=True)
    Path(out, "_coterie", "manifest.json").write_text(manifest)
    before = digest_files(out)
    with pytest.raises(CoterieError, match=message):
        run_command(write_csv(logs / "events.csv", EVENTS), out)
    assert digest_files(out) == before


def test_reading_a_file_again_for_a_later_until_keeps_what_was_rotated_out_of_it(logs, out):
    events, log = simulate_log(), logs / "events.csv"
    old, new = select_weeks(events, 0, 2), select_weeks(events, 2, 5)
    run_command(write_csv(log, old), out, "--until=2024-01-17")
    run_command(write_csv(log, new), out, "--until=2024-01-17")
    assert run_command(log, out).notes == []
    assert_tables_are_of(out, events)


def test_a_damaged_table_is_named_and_made_anew_once_deleted(logs, out):
    run_command(write_csv(logs / "a.csv", select_weeks(simulate_log(), 0, 2)), out)
    [part] = (out / "memberships").iterdir()
    part.write_bytes(part.read_bytes()[:-20])
    write_csv(logs / "b.csv", select_weeks(simulate_log(), 2, 5))
    with pytest.raises(CoterieError, match=f"{part.name} cannot be read"):
        run_command(logs, out)
    part.unlink()
    run_command(logs, out)
    assert_tables_are_of(out, simulate_log())
