"""Files that are renamed, compressed, copied and replaced neither double nor lose history."""

import gzip
import os
import shutil

import pandas as pd
import pytest

from coterie import CoterieError
from tests.pipeline.runs import (
    assert_event_counts,
    assert_no_garbage,
    assert_tables_are_of,
    find_text,
    select_weeks,
    simulate_log,
    write_csv,
)
from tests.transforms.io.store.steps import run_batch

EVENTS = simulate_log()
THIRDS = [EVENTS[len(EVENTS) * part // 3 : len(EVENTS) * (part + 1) // 3] for part in range(3)]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "logs" / "events.log"


def compress(path, to):
    to.write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


@pytest.mark.parametrize("seen", [3, -20], ids=["nearly empty when counted", "nearly complete"])
def test_logrotate(log, out, seen):
    first, second, pattern = log.with_suffix(".log.1"), log.with_suffix(".log.2.gz"), f"{log}*"
    run_batch(write_csv(log, THIRDS[0][:seen]), out)
    write_csv(log, THIRDS[0]).rename(first)
    write_csv(log, THIRDS[1])
    run_batch(pattern, out)
    assert_event_counts(out, pd.concat(THIRDS[:2]))

    compress(first, second)
    log.rename(first)
    log.touch()
    summary = run_batch(pattern, out)
    assert (summary.files_read, summary.windows_closed, summary.notes) == (0, 0, [f"{log} is empty"])

    second.unlink()
    compress(first, second)
    write_csv(log, THIRDS[2])
    run_batch(pattern, out)
    assert_tables_are_of(out, EVENTS)
    assert_no_garbage(out)


def test_a_file_rotated_out_of_the_pattern_keeps_its_history(log, out):
    straggler = THIRDS[0][5:6]
    run_batch(write_csv(log, THIRDS[0].drop(straggler.index)), out)
    assert (
        "earlier content held are kept"
        in run_batch(write_csv(log, pd.concat([straggler, THIRDS[1]])), out).notes[0]
    )
    run_batch(write_csv(log, EVENTS[:0]), out)
    run_batch(write_csv(log, THIRDS[2]), out)
    assert_event_counts(out, EVENTS)


FIRST = THIRDS[0]
CORRECTIONS = {
    "reordered and longer": EVENTS[::-1],
    "rows deleted throughout, the first and last too": FIRST.drop(FIRST.index[[0, 1, 50, 90, 200, 300, -1]]),
    "rows deleted, and longer": EVENTS.drop(EVENTS.index[50:145]),
    "the first row changed": pd.concat([FIRST[:1].assign(target="other"), EVENTS[1:]]),
}
OTHER_VERSIONS = {
    "rolled on": EVENTS[100:],
    "rolled on, with a late event": pd.concat([FIRST[5:6].assign(target="late"), EVENTS[100:]]),
    "rolled on, with a late event that was counted": pd.concat([FIRST[5:6], EVENTS[100:]]),
    "rolled on without new events": FIRST[10:],
    "cut short": FIRST[:5],
    "other events": simulate_log(seed=1),
}


@pytest.mark.parametrize("name", CORRECTIONS)
def test_a_corrected_file_replaces_its_events(log, out, name):
    run_batch(write_csv(log, FIRST), out)
    run_batch(write_csv(log, CORRECTIONS[name]), out)
    assert_event_counts(out, CORRECTIONS[name])


@pytest.mark.parametrize("name", OTHER_VERSIONS)
def test_any_other_version_withdraws_nothing(log, out, name):
    run_batch(write_csv(log, FIRST), out)
    assert run_batch(write_csv(log, OTHER_VERSIONS[name]), out).removed_events == 0
    assert_event_counts(out, pd.concat([FIRST, OTHER_VERSIONS[name]]).drop_duplicates())


def test_forget_drops_the_earlier_versions_of_a_file(log, out):
    run_batch(write_csv(log, FIRST), out)
    assert run_batch(write_csv(log, FIRST[:5]), out, forget=str(log)).removed_events == len(FIRST) - 5
    assert_event_counts(out, FIRST[:5])


def test_an_export_of_the_last_rows_may_be_cut_within_a_date(log, out):
    dates = EVENTS.assign(time=lambda rows: rows["time"].dt.floor("D"))
    dates = dates[~dates.duplicated()]
    for start in range(0, len(dates), 333):
        run_batch(write_csv(log, dates[start : start + 900]), out)
    assert_event_counts(out, dates)


def test_an_event_that_another_file_holds_survives_a_correction(log, out):
    write_csv(log.with_name("other.log"), FIRST[10:20])
    run_batch(write_csv(log, FIRST).parent, out)
    assert run_batch(write_csv(log, FIRST.drop(FIRST.index[15:25])).parent, out).removed_events == 5
    assert_event_counts(out, FIRST.drop(FIRST.index[20:25]))


def test_an_edit_that_keeps_size_and_time_is_seen(log, out):
    run_batch(write_csv(log, EVENTS), out)
    before = log.stat()
    edited = EVENTS.replace(EVENTS["source"].iloc[0], "x" * len(EVENTS["source"].iloc[0]))
    os.utime(write_csv(log, edited), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert log.stat().st_size == before.st_size
    run_batch(log, out)
    assert_tables_are_of(out, edited)


def test_a_backup_beside_the_growing_original_counts_once(log, out):
    shutil.copy(write_csv(log, THIRDS[0]), log.with_suffix(".bak"))
    assert run_batch(log.parent, out).counts.duplicates == len(THIRDS[0])
    write_csv(log, EVENTS)
    run_batch(log.parent, out)
    run_batch(log.parent, out)
    log.unlink()
    run_batch(log.parent, out)
    assert_event_counts(out, EVENTS)


def test_files_that_only_begin_alike_share_that_part(log, out):
    other = pd.concat([THIRDS[0], THIRDS[2]])
    assert write_csv(log, THIRDS[0]).stat().st_size > 8192
    write_csv(log, pd.concat(THIRDS[:2]))
    write_csv(log.with_name("other.log"), other)
    run_batch(log.parent, out)
    assert_event_counts(out, EVENTS)


def test_a_file_converted_to_parquet_counts_once(log, out):
    run_batch(write_csv(log, EVENTS), out)
    EVENTS.to_parquet(log.with_suffix(".parquet"))
    assert run_batch(log.parent, out).windows_closed == 0
    log.unlink()
    assert run_batch(log.parent, out).windows_closed == 0
    assert run_batch(log.parent, out).files_read == 0
    assert_event_counts(out, EVENTS)


def test_a_rotation_within_a_day_when_times_are_dates(log, out):
    dates = select_weeks(EVENTS, 0, 2).assign(time=lambda rows: rows["time"].dt.floor("D"))
    cut = int(dates["time"].searchsorted(dates["time"].unique()[2])) + 1
    run_batch(write_csv(log, dates[:cut]), out)
    run_batch(write_csv(log, dates[cut:]), out)
    assert_event_counts(out, dates)


def test_a_file_that_was_counted_by_mistake_can_be_forgotten(log, out):
    foreign = simulate_log(seed=1).assign(source=lambda rows: "foreign-" + rows["source"])
    run_batch(write_csv(log.with_name("wrong.log"), foreign), out)
    assert find_text(out, "foreign")
    assert run_batch(write_csv(log, THIRDS[0]), out).files_gone == 1
    assert run_batch(log, out, forget=str(log.with_name("w*.log"))).files_gone == 0
    for pattern in (str(log), "someone@example.org"):
        with pytest.raises(CoterieError, match="matches no counted file"):
            run_batch(log, out, forget=pattern)
    assert find_text(out, "someone") == find_text(out, "foreign") == []
    assert_tables_are_of(out, THIRDS[0], any_ids=True)
    assert_no_garbage(out)


def test_both_sides_of_the_same_contacts_count_once(log, out):
    write_csv(log, THIRDS[0])
    write_csv(log.with_name("other.log"), THIRDS[0].rename(columns={"source": "target", "target": "source"}))
    run_batch(log.parent, out)
    assert_event_counts(out, THIRDS[0])


@pytest.mark.parametrize("weeks_off", [-30, 30])
def test_a_stray_date_does_not_make_a_rotation_look_like_an_edit(log, out, weeks_off):
    stray = THIRDS[0][:1].assign(time=lambda rows: rows["time"] + pd.Timedelta(weeks=weeks_off))
    run_batch(write_csv(log, pd.concat([THIRDS[0][:50], stray, THIRDS[0][50:]])), out)
    run_batch(write_csv(log, THIRDS[1]), out)
    assert_tables_are_of(out, pd.concat(THIRDS[:2]))


def test_periods_may_pass_through_one_name_in_any_order(log, out):
    for part in (2, 0, 1):
        run_batch(write_csv(log, THIRDS[part]), out)
    assert_event_counts(out, EVENTS)
    run_batch(write_csv(log, EVENTS), out)
    assert_event_counts(out, EVENTS)


def test_an_edit_is_seen_across_a_version_without_rows(log, out):
    run_batch(write_csv(log, THIRDS[0]), out)
    run_batch(write_csv(log, EVENTS[:0]), out)
    edited = THIRDS[0].drop(THIRDS[0].index[7])
    assert run_batch(write_csv(log, edited[::-1]), out).removed_events == 1
    assert_event_counts(out, edited)


def test_a_log_that_has_not_left_its_first_day_is_no_edit(log, out):
    dates = select_weeks(EVENTS, 0, 2).assign(time=lambda rows: rows["time"].dt.floor("D"))
    run_batch(write_csv(log, dates[:-3]), out)
    run_batch(write_csv(log, dates[-3:]), out)
    assert_event_counts(out, dates)
