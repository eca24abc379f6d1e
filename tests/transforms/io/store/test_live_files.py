"""Files that grow, end in half a line, or are rotated while a run reads them."""

import gzip
import os
import random
import threading
import time

import pandas as pd
import pytest

from coterie import CoterieError
from coterie.readers import events as reader
from coterie.readers.options import ReadOptions
from schemas.settings import Settings
from tests.pipeline.runs import (
    assert_event_counts,
    assert_no_garbage,
    assert_tables_are_of,
    run_command,
    select_weeks,
    simulate_log,
    write_csv,
)
from tests.transforms.io.store.steps import run_batch
from transforms.io.output import read_table

EVENTS = select_weeks(simulate_log(), 0, 2)
TEXT = EVENTS.to_csv(index=False).encode()
_ROTATION_LOCK = threading.Lock()
FORMATS = {
    "plain": TEXT,
    "CRLF": TEXT.replace(b"\n", b"\r\n"),
    "time last": EVENTS[["source", "target", "time"]].to_csv(index=False).encode(),
    "quoted": EVENTS.assign(body='a,"b"\nc').to_csv(index=False).encode(),
    "JSON": EVENTS.to_json(orient="records", lines=True, date_format="iso").encode(),
}


@pytest.fixture
def log(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs" / "events.log"


def test_a_file_that_has_grown_is_read_from_where_it_ended(log, out):
    events = pd.concat([EVENTS, EVENTS[:3]])  # the new part repeats rows of the old one
    run_batch(write_csv(log, events[:500]), out)
    counts = run_batch(write_csv(log, events[:600]), out).counts
    assert (counts.read, counts.used) == (100, 100)
    log.with_suffix(".1.gz").write_bytes(gzip.compress(events.to_csv(index=False).encode()))
    log.unlink()
    assert run_batch(log.parent, out).counts.read == len(events) - 600
    assert_tables_are_of(out, events, any_ids=True)


def test_an_edit_of_the_same_length_is_seen_in_a_file_that_has_also_grown(log, out):
    run_batch(write_csv(log, EVENTS[:500]), out)
    edited = EVENTS.copy()
    edited.loc[300, "target"] = "x" * len(edited.loc[300, "target"])
    assert run_batch(write_csv(log, edited), out).removed_events == 1
    assert_tables_are_of(out, edited, any_ids=True)


def test_rejected_rows_keep_their_lines_and_count_in_one_run_only(log, out):
    settings = Settings(ReadOptions(max_rejected=1))
    for content in (TEXT + b"soon,a,b\n", TEXT + b"soon,a,b\n2024-01-02,a,b\nlater,a,b\n"):
        log.write_bytes(content)
        assert run_batch(log, out, settings=settings).counts.rejected == 1
    assert read_table(out, "rejected")["line"].to_pylist() == [len(EVENTS) + 2, len(EVENTS) + 4]
    assert_no_garbage(out)


@pytest.mark.parametrize("name", FORMATS)
def test_a_writer_may_stop_at_any_byte(log, out, name):
    content, nodes = FORMATS[name], {*EVENTS["source"], *EVENTS["target"]}
    last_line = len(content) - len(content) // len(EVENTS)
    stops = {*random.Random(0).sample(range(2000, len(content)), 4), *range(last_line, len(content), 9)}
    for stop in sorted(stops | {len(content) - 2, len(content) - 1, len(content)}):
        if name == "quoted" and content[:stop].endswith(b'"\n') and content[stop:].startswith(b"c"):
            continue  # a line end inside a quote that is never closed is an error
        log.write_bytes(content[:stop])
        run_batch(log, out)
        assert set(read_table(out, "memberships")["node"].to_pylist()) <= nodes
    assert_tables_are_of(out, EVENTS, any_ids=True)


def test_a_cut_id_that_is_a_node_too_is_replaced_once_its_line_is_whole(log, out):
    log.write_bytes(b"time,source,target\n1,a,n1\n2,a,n12\n3,b,n1")
    assert run_batch(log, out).counts.used == 3
    log.write_bytes(b"time,source,target\n1,a,n1\n2,a,n12\n3,b,n12\n")
    run_batch(log, out)
    pairs = read_table(out, "pairs", columns=["source", "target"]).to_pandas()
    assert sorted(pairs.itertuples(index=False, name=None)) == [("a", "n1"), ("a", "n12"), ("b", "n12")]


@pytest.mark.parametrize("last_row", ["3,b,a", "3,b,newcomer"])
def test_a_finished_file_keeps_a_last_row_without_a_line_end(log, out, last_row):
    log.write_text(f"time,source,target\n1,a,n12\n{last_row}")
    assert run_batch(log, out).counts.used == 2


def test_a_doubtful_last_line_is_named_and_counts_once_the_file_is_a_day_old(log, out, monkeypatch):
    log.write_text("time,source,target\n1,a,n12\n2,b,n1")
    summary = run_batch(log, out)
    assert summary.counts.used == 1 and f"{log}, line 3: " in summary.notes[0]
    assert run_batch(log, out).counts.used == 0
    tomorrow = time.time() + 25 * 3600
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert run_batch(log, out).counts.used == 1
    assert run_batch(log, out).files_read == 0


def test_an_old_file_that_ends_in_half_a_row_is_invalid(log, out):
    log.write_bytes(TEXT[:-20])
    os.utime(log, (0, 0))
    with pytest.raises(CoterieError, match=f"line {len(EVENTS) + 1}: "):
        run_batch(log, out)


def test_a_new_log_with_half_a_header_waits(log, out):
    run_batch(write_csv(log.with_suffix(".1"), EVENTS), out)
    log.write_text("time,sou")
    assert run_batch(log.parent, out).notes == [f"{log} is empty"]


@pytest.mark.parametrize("step", ["inspect_file", "map_rows"])
def test_a_rotation_during_the_run_neither_loses_nor_doubles(log, out, step, monkeypatch):
    events, function = simulate_log(), getattr(reader, step)
    write_csv(log.with_suffix(".1"), select_weeks(events, 0, 2))
    write_csv(log, select_weeks(events, 2))

    def rotate_first(*arguments):
        with _ROTATION_LOCK:
            if not log.with_suffix(".2").exists():
                log.with_suffix(".1").rename(log.with_suffix(".2"))
                log.rename(log.with_suffix(".1"))
                write_csv(log, select_weeks(events, 3, 5))
        return function(*arguments)

    monkeypatch.setattr(reader, step, rotate_first)
    run_command(log.parent, out)
    assert_event_counts(out, events)
