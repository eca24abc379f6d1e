"""The counting rule: each event counts once, however the log is cut into files and runs."""

import gzip
import random
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from coterie import CoterieError
from coterie.events.columns import EventColumns
from coterie.events.identity import hash_texts
from coterie.readers.options import ReadOptions
from schemas.settings import Settings
from tests.pipeline.runs import (
    WEEK,
    assert_event_counts,
    assert_no_garbage,
    assert_tables_are_of,
    select_weeks,
    simulate_log,
    write_csv,
)
from tests.transforms.io.store.steps import run_batch
from transforms.io.output import read_row_counts
from transforms.io.store import duplicates

EVENTS = simulate_log()
WITH_IDS = Settings(ReadOptions(columns=EventColumns(id="id")))


def deliver_rows(logs, rows, choose):
    """Write `rows` under one of a few names, in some order and format; an earlier file may be rotated."""
    path = logs / f"{choose.choice('abc')}.log"
    if path.exists() and choose.random() < 0.5:
        rotated = logs / f"rotated-{choose.randrange(10**6)}"
        is_compressed = choose.random() < 0.5 and not path.read_bytes().startswith(b"PAR1")
        rotated.write_bytes(gzip.compress(path.read_bytes())) if is_compressed else path.rename(rotated)
    if choose.random() < 0.3:
        rows = rows.sample(frac=1, random_state=choose.randrange(1000))
    if choose.random() < 0.3:
        rows = rows.rename(columns={"source": "target", "target": "source"})
    match choose.choice(["csv", "csv", "parquet", "json"]):
        case "csv":
            write_csv(path, rows)
        case "parquet":
            rows.to_parquet(path, index=False)
        case "json":
            rows.to_json(path, orient="records", lines=True, date_format="iso")


@pytest.mark.parametrize("seed", range(8))
def test_any_cut_of_a_log_gives_the_tables_of_one_run(seed, tmp_path):
    choose, logs, out = random.Random(seed), tmp_path / "logs", tmp_path / "out"
    events = simulate_log(windows=3, graphs=1 + seed % 2, seed=seed)
    events = events.assign(seconds=events.index % 7 / 4, kind=np.where(events.index % 3, "call", "mail"))
    events = pd.concat([events, events[::50]]).sort_values("time", ignore_index=True)  # with true repeats
    roles = {"weight": "seconds", "label": "kind"} | ({"graph": "graph"} if seed % 2 else {})
    if seed % 4 == 3:
        events, roles = events.assign(id=[f"event-{index}" for index in events.index]), roles | {"id": "id"}
    settings = Settings(ReadOptions(columns=EventColumns(**roles)))

    instants = events["time"].unique()
    bounds = [0, *sorted(choose.sample(range(1, len(instants)), 5)), len(instants)]
    spans = [(max(a - choose.choice([0, 200]), 0), b + choose.choice([0, 200])) for a, b in pairwise(bounds)]
    spans += choose.sample(spans, 2)
    choose.shuffle(spans)
    logs.mkdir()
    new_count = 0
    for start, stop in spans:
        if (files := sorted(logs.iterdir())) and choose.random() < 0.3:
            choose.choice(files).unlink()
        rows = events[events["time"].isin(instants[start:stop])]
        deliver_rows(logs, rows, choose)
        summary = run_batch(logs, out, settings=settings)
        counts = summary.counts
        assert counts.read == counts.used + counts.duplicates + counts.skipped + counts.rejected
        assert summary.removed_events == 0
        new_count += counts.used

    assert new_count == read_row_counts(out)["used"] == len(events)
    assert_tables_are_of(
        out, events, any_ids=True, **{f"{role}_column": name for role, name in roles.items()}
    )
    assert_no_garbage(out)


def test_repeats_count_as_often_as_in_the_file_that_has_most(tmp_path):
    write_csv(tmp_path / "logs" / "a.csv", pd.concat([EVENTS, EVENTS[:10], EVENTS[:5]]))
    write_csv(tmp_path / "logs" / "b.csv", pd.concat([EVENTS[:20]] * 2))
    counts = run_batch(tmp_path / "logs", tmp_path / "out").counts
    assert (counts.used, counts.duplicates) == (len(EVENTS) + 25, 30)
    assert_tables_are_of(tmp_path / "out", pd.concat([EVENTS, EVENTS[:20], EVENTS[:5]]))


@pytest.mark.parametrize("role", ["weight", "label", "graph"])
def test_rows_that_differ_in_any_role_are_different_events(role, tmp_path):
    for value in (1, 2):
        write_csv(tmp_path / "logs" / f"{value}.csv", EVENTS[:50].assign(extra=value))
    settings = Settings(ReadOptions(columns=EventColumns(**{role: "extra"})))
    assert run_batch(tmp_path / "logs", tmp_path / "out", settings=settings).counts.used == 100


def test_files_whose_spans_do_not_overlap_are_not_compared(tmp_path, monkeypatch):
    monkeypatch.delattr(duplicates, "load_keys")
    for stop in (200, 400, 1000):
        write_csv(tmp_path / "logs" / f"{stop}.csv", EVENTS[stop - 200 : stop])
        run_batch(tmp_path / "logs", tmp_path / "out")
    write_csv(tmp_path / "logs" / "overlap.csv", EVENTS[390:410])
    with pytest.raises(NameError, match="load_keys"):
        run_batch(tmp_path / "logs", tmp_path / "out")


def test_with_an_id_column_the_id_alone_decides(tmp_path):
    logs, out = tmp_path / "logs", tmp_path / "out"
    events = EVENTS.assign(id=EVENTS.index)
    twins = events[:30].assign(id=lambda rows: rows["id"] + 10**6)
    retries = select_weeks(events, 1)[:40].assign(time=lambda rows: rows["time"] + WEEK)
    write_csv(logs / "a.csv", pd.concat([events[:300], events[:7], retries]))
    assert run_batch(logs, out, settings=WITH_IDS).counts.duplicates == 7
    write_csv(logs / "b.csv", pd.concat([events[300:], twins]))
    assert run_batch(logs, out, settings=WITH_IDS).counts.duplicates == 40
    assert_event_counts(out, pd.concat([events, twins]))
    assert_tables_are_of(out, pd.concat([retries, events, twins, events]), any_ids=True, id_column="id")

    (logs / "b.csv").unlink()
    run_batch(logs, out, settings=WITH_IDS, forget=str(logs / "b.csv"))
    assert_event_counts(out, pd.concat([events[:300], retries]))


def test_a_window_of_duplicates_returns_when_their_originals_are_forgotten(tmp_path):
    logs, events = tmp_path / "logs", select_weeks(EVENTS, 0).assign(id=lambda rows: rows.index)
    retries = events.assign(time=events["time"] + WEEK)
    write_csv(logs / "retries.csv", retries)
    run_batch(write_csv(logs / "a.csv", events).parent, tmp_path / "out", settings=WITH_IDS)
    assert_event_counts(tmp_path / "out", events)
    (logs / "a.csv").unlink()
    run_batch(logs, tmp_path / "out", settings=WITH_IDS, forget=str(logs / "a.csv"))
    assert_event_counts(tmp_path / "out", retries)


def test_a_corrected_file_may_move_an_id_to_another_window(tmp_path):
    log, events = tmp_path / "log.csv", EVENTS.assign(id=EVENTS.index)
    run_batch(write_csv(log, events), tmp_path / "out", settings=WITH_IDS)
    events.loc[:4, "time"] += 2 * WEEK
    run_batch(write_csv(log, events), tmp_path / "out", settings=WITH_IDS)
    assert_event_counts(tmp_path / "out", events)


def test_a_row_without_an_id_is_invalid(tmp_path):
    log = write_csv(tmp_path / "log.csv", EVENTS[:3].assign(id=["a", "", "c"]))
    with pytest.raises(CoterieError, match="line 3: the id is missing"):
        run_batch(log, tmp_path / "out", settings=WITH_IDS)


def test_the_stored_hashes_of_ids_do_not_change():
    assert hash_texts(pa.array(["ann"])).tolist() == [13792182822119379499]
