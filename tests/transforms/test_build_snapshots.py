import pickle
from collections import defaultdict

import apache_beam as beam
import numpy as np
import pandas as pd
import pytest
from apache_beam.testing.util import assert_that, equal_to

import coterie
from coterie.events.frames import snapshots_from_frame
from coterie.events.parse import RowCounts
from coterie.events.shards import split_counts
from coterie.readers.events import read_split
from coterie.readers.files import match_files
from tests.events.answers import list_contents, list_pairs
from transforms import BuildSnapshots, ReadEvents, ReadOptions, build_snapshots, read_events

SPLIT_BYTES, PAIR_SHARDS = 4000, 4


@pytest.fixture
def skewed_log():
    """Nearly all events are in one window, and half of them touch one node."""
    random, size = np.random.default_rng(0), 60_000
    return pd.DataFrame(
        {
            "time": np.where(random.random(size) < 0.999, 0, random.integers(10**6, size=size)),
            "source": np.where(random.random(size) < 0.5, 0, random.integers(30, size=size)),
            "target": random.zipf(1.3, size) % 30,
            "weight": random.random(size).round(3),
        }
    )


def test_a_skewed_log_spreads_evenly_in_small_elements(skewed_log, tmp_path, monkeypatch):
    skewed_log.to_csv(tmp_path / "log.csv", index=False)
    columns, split_rows, sizes, shard_pairs = coterie.EventColumns(weight="weight"), [], [], defaultdict(set)
    expected = list_contents(snapshots_from_frame(skewed_log, columns, coterie.Calendar()))

    def record_read(split, options):
        outputs = list(read_split(split, options))
        split_rows.append(sum(statistics.counts.read for _, _, statistics in outputs))
        return outputs

    def record_shards(counts, shard_count):
        for shard, part in enumerate(split_counts(counts, shard_count)):
            shard_pairs[shard] |= list_pairs(part.snapshot()).keys()
            sizes.append(len(pickle.dumps(part)))
            yield part

    monkeypatch.setattr(read_events, "read_split", record_read)
    monkeypatch.setattr(build_snapshots, "split_counts", record_shards)
    with beam.Pipeline("FnApiRunner") as pipeline:
        files = pipeline | beam.Create(match_files([tmp_path]))
        events = files | ReadEvents(ReadOptions(columns=columns), SPLIT_BYTES)
        found = (
            events.partials
            | BuildSnapshots(pair_shards=PAIR_SHARDS)
            | beam.Map(lambda each: ((each.graph, each.window), list_pairs(each.snapshot())))
        )
        assert_that(found, equal_to(list(expected.items())))

    assert sum(split_rows) == len(skewed_log)
    assert max(split_rows) < 0.01 * len(skewed_log)
    # Each pair is in one shard, and no shard has much more than its share, of the hub's pairs either.
    pair_count = len(set().union(*expected.values()))
    assert sum(map(len, shard_pairs.values())) == pair_count
    assert max(map(len, shard_pairs.values())) < 1.5 * pair_count / PAIR_SHARDS
    assert all(any("0" in pair for pair in shard) for shard in shard_pairs.values())
    # Elements grow with the distinct pairs, at the rate that the limit on pairs allows for, not with events.
    assert max(sizes) < 2000 + 48 * pair_count / PAIR_SHARDS


def test_each_file_keeps_its_own_statistics_and_rejected_rows(tmp_path):
    (tmp_path / "a.csv").write_text("time,source,target\n" + "1,a,b\n" * 1000 + "1,,b\n")
    (tmp_path / "b.csv").write_text("time,source,target\n3,a,b\n4,c,c\n")
    a, b = (file.path for file in match_files([tmp_path]))

    def check_statistics(elements):
        totals = defaultdict(RowCounts)
        for path, counts, *_ in elements:
            totals[path] += counts
        assert totals == {a: RowCounts(read=1001, used=1000, rejected=1), b: RowCounts(read=2, used=2)}

    with beam.Pipeline("FnApiRunner") as pipeline:
        files = pipeline | beam.Create(match_files([tmp_path]))
        events = files | ReadEvents(ReadOptions(max_rejected=1), 1000)
        totals = (
            events.partials
            | BuildSnapshots(pair_shards=2)
            | beam.Map(lambda each: (each.events, each.self_events))
        )
        lines = events.rejected | beam.FlatMap(lambda table: table["line"].to_pylist())
        assert_that(totals, equal_to([(1001, 1)]), "snapshots")
        assert_that(lines, equal_to([1002]), "rejected")
        assert_that(events.counts, check_statistics, "statistics")


@pytest.mark.parametrize("split_bytes", [1000, 1 << 20])
def test_too_many_windows_are_refused_before_the_shuffle(split_bytes, tmp_path):
    rows = "".join(f"{second // 10**5},{second},a,b\n" for second in range(0, 10**6, 5000))
    (tmp_path / "log.csv").write_text(f"graph,time,source,target\n{rows}")

    def count_events(columns):
        options = ReadOptions(columns=columns, calendar=coterie.Calendar("1s"))
        with beam.Pipeline("FnApiRunner") as pipeline:
            events = pipeline | beam.Create(match_files([tmp_path])) | ReadEvents(options, split_bytes)
            counts = events.partials | BuildSnapshots(options.calendar) | beam.Map(lambda each: each.events)
            assert_that(counts, equal_to([1] * 200))

    with pytest.raises(coterie.CoterieError, match=r"line \d+ to .* the limit is 100,000"):
        count_events(coterie.EventColumns())
    count_events(coterie.EventColumns(graph="graph"))


def test_events_follow_the_local_clock_into_fixed_windows():
    calendar = coterie.Calendar(timezone="Europe/Berlin")
    times = ["2024-03-25 00:00", "2024-03-31 23:59", "2024-04-01 00:00", "2024-10-27 23:59"]
    events = pd.DataFrame({"time": times, "source": "b", "target": "a"})

    def describe_window(counts, window=beam.DoFn.WindowParam):
        [row] = counts.to_table().to_pylist()
        start, hours = window.start.to_rfc3339(), (window.end.micros - window.start.micros) / 3.6e9
        return start, hours, row["source"], row["target"], row["count"]

    expected = [
        ("2024-03-24T23:00:00Z", 168, 2),
        ("2024-03-31T23:00:00Z", 168, 1),
        ("2024-10-20T23:00:00Z", 168, 1),
    ]
    with beam.Pipeline("FnApiRunner") as pipeline:
        batches = (
            pipeline | beam.Create([events]) | beam.FlatMap(coterie.partials_from_frame, calendar=calendar)
        )
        windows = batches | BuildSnapshots(calendar) | beam.Map(describe_window)
        assert_that(windows, equal_to([(start, hours, "a", "b", count) for start, hours, count in expected]))


def test_events_that_were_read_with_another_calendar_are_refused():
    events = pd.DataFrame({"time": [0], "source": "b", "target": "a"})
    with pytest.raises(coterie.CoterieError, match="same calendar"), beam.Pipeline("FnApiRunner") as pipeline:
        frames = pipeline | beam.Create([events])
        frames | beam.FlatMap(coterie.partials_from_frame, calendar=coterie.Calendar("1d")) | BuildSnapshots()
