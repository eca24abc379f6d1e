"""Erasure and retention leave no trace, and keep what they delete out of later runs."""

import shutil

import pandas as pd
import pytest

from coterie import CoterieError
from coterie.events.calendar import DAY
from coterie.readers.options import ReadOptions
from pipeline.cli import main
from schemas.settings import Settings
from tests.pipeline.runs import (
    MONDAY,
    WEEK,
    assert_event_counts,
    assert_no_garbage,
    assert_tables_are_of,
    build_arguments,
    digest_files,
    find_text,
    read_tables,
    run_command,
    select_weeks,
    simulate_log,
    write_csv,
)
from tests.transforms.io.store.fixture import FIXTURES, SETTINGS
from tests.transforms.io.store.steps import run_batch, run_stream
from transforms.io.output import read_table, read_window_versions

NODE = "Lee, Ann"
WEEKS = 7 * DAY


def rename_node(events, old, new):
    return events.replace({"source": {old: new}, "target": {old: new}})


def drop_node(events, node):
    return events[(events["source"] != node) & (events["target"] != node)]


EVENTS = rename_node(simulate_log(), "n07", NODE)


def test_the_command_erases_a_node_everywhere_and_for_good(logs, out, tmp_path, capsys):
    events, watch = select_weeks(EVENTS, 0, 3), tmp_path / "watch.txt"
    log = write_csv(logs / "a.csv", events.assign(body="a biopsy result"))
    log.write_text(log.read_text() + f'soon,"{NODE}",n01,a biopsy result\nsoon,n02,n01,a biopsy result\n')
    watch.write_text(f"node\n{NODE}\nn01\n")
    options = ["--max-rejected=2", "--history=2", "--pairs=all", f"--watch={watch}"]
    assert main(build_arguments(logs, out, *options)) == 0
    found = {name.split("/")[0] for name in find_text(out, NODE)}
    assert found >= {"_coterie", "memberships", "pairs", "local_communities", "rejected", "report.html"}
    assert find_text(out, "biopsy") == []

    assert main(["erase", str(out), "--node", NODE]) == 1
    assert "closed with --watch; give the same file" in capsys.readouterr().err
    assert main(["erase", str(out), "--node", NODE, f"--watch={watch}"]) == 0
    assert (
        f"Erased 1 node with {len(events) - len(drop_node(events, NODE))} events" in capsys.readouterr().out
    )
    assert find_text(out, NODE) == [] and (out / "report.html").exists()
    assert read_table(out, "rejected")["text"].to_pylist() == [None, "soon,n02,n01"]
    assert_tables_are_of(out, drop_node(events, NODE), any_ids=True, history=2, pairs="all")

    shutil.copy(log, logs / "copy.csv")
    write_csv(logs / "b.csv", select_weeks(EVENTS, 3, 5))
    counts = run_command(logs, out, *options).counts
    assert counts.excluded == len(EVENTS) - len(drop_node(EVENTS, NODE))
    assert counts.read == counts.used + counts.duplicates + counts.skipped + counts.rejected
    assert find_text(out, NODE) == []
    assert_event_counts(out, drop_node(EVENTS, NODE))
    assert_no_garbage(out)


def test_an_erasure_reaches_a_node_that_only_a_dormant_group_names(logs, out):
    gone = select_weeks(EVENTS, 0).assign(
        source=lambda r: "x" + r["source"], target=lambda r: "x" + r["target"]
    )
    run_command(write_csv(logs / "a.csv", pd.concat([gone, simulate_log()])), out, "--history=1")
    assert main(["erase", str(out), "--node", f"x{NODE}", "--quiet"]) == 0
    assert find_text(out, NODE) == []


@pytest.mark.parametrize("version", [1, 2])
def test_an_erasure_needs_no_input_file_in_any_format(version, out):
    shutil.copytree(FIXTURES / f"version-{version}" / "out", out)
    events = pd.read_parquet(FIXTURES / f"version-{version}" / "events.parquet")
    run_batch(None, out, settings=SETTINGS, erase=("n07",))
    assert find_text(out, "n07") == []
    assert_event_counts(out, drop_node(select_weeks(events, 0, 4), "n07"))


def test_an_erasure_of_what_is_no_output_changes_nothing(logs, capsys):
    before = digest_files(write_csv(logs / "a.csv", EVENTS).parent)
    assert main(["erase", str(logs), "--node", NODE]) == 1
    assert "holds no output" in capsys.readouterr().err
    assert digest_files(logs) == before


def test_retention_keeps_the_later_groups_and_the_size_of_the_store(logs, out, tmp_path):
    events = simulate_log(windows=12)
    former = select_weeks(events, 0, 2).assign(
        source=lambda r: "former" + r["source"], target=lambda r: "former" + r["target"]
    )
    events, sizes = pd.concat([former, events]), []
    for stop in range(4, 13, 2):
        write_csv(logs / "export.csv", select_weeks(events, max(stop - 5, 0), stop))
        run_batch(logs, tmp_path / "reference")
        run_batch(logs, out, retention="4w")
        assert_event_counts(out, select_weeks(events, stop - 4, stop))
        assert bool(find_text(out, "former")) == (stop == 4)
        sizes.append(sum(path.stat().st_size for path in (out / "_coterie").rglob("*") if path.is_file()))
        assert_no_garbage(out)
    assert sizes[-1] < 1.1 * sizes[1]
    actual, expected = (read_tables(path)["memberships"] for path in (out, tmp_path / "reference"))
    merged = actual.merge(expected, on=["window_start", "node"])
    assert len(merged) == len(actual) > 150
    assert merged["cluster_x"].tolist() == merged["cluster_y"].tolist()


def test_expired_events_stay_out_and_late_ones_keep_the_ids(logs, out):
    run_batch(write_csv(logs / "a.csv", EVENTS.drop(select_weeks(EVENTS, 2).index[:5])), out, retention="3w")
    before = read_tables(out)["memberships"].query("window_start == window_start.max()")
    summary = run_batch(write_csv(logs / "b.csv", EVENTS), out)
    assert (summary.counts.used, summary.counts.excluded) == (5, len(select_weeks(EVENTS, 0, 2)))
    assert_event_counts(out, select_weeks(EVENTS, 2, 5))
    after = read_tables(out)["memberships"].query("window_start == window_start.max()")
    assert (after["cluster"].to_numpy() == before["cluster"].to_numpy()).mean() > 0.9


def test_a_span_that_begins_with_empty_windows_is_not_closed_again(logs, out):
    run_batch(write_csv(logs / "a.csv", EVENTS.drop(select_weeks(EVENTS, 1, 3).index)), out, retention="3w")
    versions = read_window_versions(out)
    assert run_batch(logs, out, retention="3w").windows_closed == 0
    assert read_window_versions(out) == versions and len(versions) == 3


def test_an_erasure_reaches_the_windows_before_the_first_event_that_remains(logs, out):
    events = pd.concat(
        [select_weeks(EVENTS, 0, 2), drop_node(select_weeks(EVENTS, 2, 4), NODE), select_weeks(EVENTS, 4)]
    )
    run_batch(write_csv(logs / "a.csv", events), out, retention="3w")
    run_batch(None, out, erase=(NODE,))
    assert find_text(out, NODE) == []


def test_retention_covers_streamed_windows_and_rejected_rows(logs, out):
    log = write_csv(logs / "a.csv", select_weeks(EVENTS, 0))
    log.write_text(log.read_text() + "soon,former,n01\n")
    run_batch(log, out, settings=Settings(ReadOptions(max_rejected=1)))
    visit = pd.DataFrame({"time": [MONDAY + WEEK], "source": ["former"], "target": ["n01"]})
    run_stream(out, pd.concat([visit, select_weeks(EVENTS, 1, 5)]))
    assert run_batch(log, out, retention="2w").windows_expired == 3
    assert find_text(out, "former") == []
    assert_event_counts(out, select_weeks(EVENTS, 3, 5))


@pytest.mark.parametrize("length", ["0w", "52", "a year"])
def test_a_malformed_retention_is_refused(logs, out, length):
    with pytest.raises(CoterieError, match="`retention` must be"):
        run_command(write_csv(logs / "a.csv", EVENTS), out, f"--retention={length}")
